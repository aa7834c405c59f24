"""Pulses through worlds whose answers can be worked out on paper."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protopoint.simulation.cast import Beam, Caster
from protopoint.simulation.codes import BUILDING, GROUND, VEGETATION, WATER, WIRE
from protopoint.simulation.rng import Rng
from protopoint.simulation.world import DOME, Block, Crown, Plot, Rod, World

SHARP = Beam(footprint=0.0, bite=0.5, dead_zone=0.0, threshold=0.0, max_returns=7, leaf_shine=1.0)
MIDDLE = Plot(20, 20, 0.6, 8, 5)


@pytest.fixture
def world():
    return World(40, 0.25, Rng(0))


def cast(world, lean=(0.0, 0.0), beam=SHARP):
    rng = np.random.default_rng(0)
    through = rng.uniform([8, 8, 0], [32, 32, 0], (20_000, 3))
    direction = np.array([*lean, -1]) / np.hypot(1, np.hypot(*lean))
    return Caster.of(world).cast(through, np.tile(direction, (len(through), 1)), rng, beam)


@settings(max_examples=10, deadline=None)
@given(st.integers(0, 99), st.floats(-0.4, 0.4), st.floats(-0.4, 0.4))
def test_every_pulse_ends_on_rough_land(seed, east, north):
    world = World(40, 0.25, Rng(seed))
    world.height += 2 * world.field(20) + 0.2 * world.field(3)
    echoes = cast(world, (east, north))
    assert np.array_equal(echoes.ray, np.arange(20_000)) and (echoes.label == GROUND).all()
    assert np.abs(echoes.xyz[:, 2] - world.read(world.height, *echoes.xyz.T[:2])).max() < 0.02


def test_a_hipped_roof_has_its_pitch_and_hides_the_ground(world):
    world.add(Block(BUILDING, 9, 0.5, *MIDDLE, 0, 4, rise=10, pitch=0.5, hip=0.8))
    echoes = cast(world)
    u, v = np.abs(MIDDLE.local(*echoes.xyz.T[:2]))
    inside = (u < 8) & (v < 5)
    assert np.array_equal(echoes.label == BUILDING, inside) and np.array_equal(echoes.instance, 9 * inside)
    assert np.allclose(echoes.xyz[:, 2], inside * (4 + np.minimum(0.5 * (5 - v), 0.8 * (8 - u))), atol=0.005)


def test_oblique_pulses_see_the_wall_that_faces_them(world):
    world.add(Block(BUILDING, 1, 0.5, 20, 20, 0, 4, 4, 0, 10))
    echoes = cast(world, (0.3, 0))
    wall = echoes.xyz[(echoes.label == BUILDING) & (echoes.xyz[:, 2] < 9.99)]
    assert np.allclose(wall[:, 0], 16) and len(wall) == pytest.approx(20_000 * 8 * 3 / 24**2, rel=0.1)


def test_a_dome_is_round(world):
    world.add(Block(BUILDING, 1, 0.5, 20, 20, 0, 6, 6, 0, 6, curve=DOME))
    echoes = cast(world, (0.2, 0.1))
    assert np.allclose(np.linalg.norm(echoes.xyz[echoes.label == BUILDING] - [20, 20, 0], axis=1), 6, atol=0.005)


def test_glass_answers_as_often_as_its_opacity_and_shows_the_floor(world):
    world.add(Block(BUILDING, 1, 0.5, 20, 20, 0, 15, 15, 3, 0.05, opacity=0.3))
    label = cast(world).label
    assert (label == BUILDING).sum() == pytest.approx(6000, rel=0.05) and (label == GROUND).sum() > 14_000


def test_a_wire_is_seen_by_the_footprints_that_touch_it(world):
    world.add(Rod(WIRE, 0, 0.5, 0, 20, 10, 40, 20, 10, 0.01))
    echoes = cast(world, beam=SHARP._replace(footprint=0.29))
    assert (echoes.label == WIRE).sum() == pytest.approx(20_000 * 0.6 / 24, rel=0.12)
    assert (echoes.label == GROUND).sum() == 20_000


def test_water_is_level_over_its_bed(world):
    world.height += 0.1 * (world.x - 20)
    world.water[:] = 0
    echoes = cast(world, (0.1, 0.2))
    assert np.allclose(echoes.xyz[echoes.label == WATER, 2], 0) and (echoes.label == WATER).mean() > 0.48
    assert echoes.xyz[:, 2].min() > -1e-6


def test_echoes_in_foliage_keep_the_dead_zone_and_the_limit(world):
    world.add(Crown(VEGETATION, 1, 0.4, 20, 20, 0, 10, 10, 3, 20, 0.5))
    echoes = cast(world, beam=SHARP._replace(dead_zone=2.0, max_returns=3))
    assert np.bincount(echoes.ray).max() == 3
    assert -np.diff(echoes.xyz[:, 2])[np.diff(echoes.ray) == 0].max() > 2


def test_denser_crowns_let_fewer_pulses_reach_the_ground():
    reached = []
    for density in (0.05, 0.5, 5):
        world = World(40, 0.25, Rng(0))
        world.add(Crown(VEGETATION, 1, 0.4, 20, 20, 0, 19, 19, 3, 12, density))
        reached.append((cast(world).label == GROUND).sum() / 20_000)
    assert reached[0] > 0.95 and reached[0] > reached[1] > reached[2] and reached[2] < 0.15
