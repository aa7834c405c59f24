import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from protopoint.simulation.cast import LAND, Caster
from protopoint.simulation.rng import Rng
from protopoint.simulation.world import NO_LAND, SHAPES, TANK, Block, Crown, Rod, Rounded, World

CENTRE, EYE = np.array([5.0, 5.0, 2.0]), np.array([1.0, 2.0, 3.0])
TARGETS = CENTRE + np.random.default_rng(0).uniform(-1.2, 1.2, (3000, 3))
RAYS = (TARGETS - EYE) / np.linalg.norm(TARGETS - EYE, axis=1, keepdims=True)
angles, halves = st.floats(-3, 3), st.floats(0.3, 1)


def trace(*solids, land=False, reach=30.0, eye=EYE):
    world = World(10, 0.1, Rng(0), cell=0.4)
    for solid in solids:
        world.add(solid)
    caster = Caster({shape: world.table(shape) for shape in SHAPES}, world.cell, world.land if land else NO_LAND)
    return caster.cast(eye, RAYS, np.random.default_rng(0), reach=reach)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.tuples(halves, halves, halves), angles, angles, angles)
def test_a_fully_rounded_box_is_an_ellipsoid(half, heading, pitch, roll):
    hits = trace(Rounded(1, 1, 0.5, *CENTRE, *half, 9, 9, 9, heading, pitch, roll))
    turn = Rotation.from_euler("ZYX", [heading, -pitch, roll]).as_matrix()
    start, rate = (EYE - CENTRE) @ turn / half, RAYS @ turn / half
    closest = start @ start - (rate @ start) ** 2 / (rate**2).sum(axis=1)
    assert set(np.flatnonzero(closest < 0.99)) <= set(hits.ray) <= set(np.flatnonzero(closest < 1.01))
    inside = (hits.xyz - CENTRE) @ turn / half
    assert np.linalg.norm(inside, axis=1) == pytest.approx(1, abs=2e-3)
    outward = inside / half @ turn.T
    assert (np.abs((outward * hits.normal).sum(axis=1)) / np.linalg.norm(outward, axis=1)).min() > 0.999


@pytest.mark.parametrize(("radius", "curve"), [(0, 0), (9, TANK)])
def test_boxes_and_cylinders_agree_with_blocks(radius, curve):
    one = trace(Rounded(1, 1, 0.5, *CENTRE, 0.9, 0.5, 0.6, radius, radius, heading=0.4))
    other = trace(Block(1, 1, 0.5, 5, 5, 0.4, 0.9, 0.5, 1.4, 1.2, curve=curve))
    both, here, there = np.intersect1d(one.ray, other.ray, return_indices=True)
    assert len(both) > 0.99 * max(len(one.ray), len(other.ray), 300)
    assert np.quantile(np.abs(one.distance[here] - other.distance[there]), 0.99) < 0.01
    assert np.quantile((one.normal[here] * other.normal[there]).sum(axis=1), 0.02) > 0.99


def test_a_tapered_cylinder_is_a_cone():
    xyz = trace(Rounded(1, 1, 0.5, *CENTRE, 1, 1, 1, 1, 1, taper=0.8), eye=EYE - [0, 0, 0.5]).xyz
    assert np.hypot(*(xyz - CENTRE).T[:2]) == pytest.approx(1 - 0.4 * (xyz[:, 2] - 1), abs=0.01)


def test_a_rod_is_hit_on_its_near_side():
    hits = trace(Rod(1, 1, 0.5, 5, 5, -5, 5, 5, 9, 0.4))
    assert (hits.xyz - CENTRE)[:, :2] == pytest.approx(0.4 * hits.normal[:, :2], abs=2e-3)


def test_rays_stop_at_the_nearest_thing_ahead_and_within_reach():
    room = Rounded(1, 1, 0.1, *EYE, 0.5, 0.5, 0.5)
    pane = Rounded(2, 2, 0.2, 3, 5, 2, 0.01, 5, 5, opacity=0.25, paint=7)
    wall, behind = Rounded(3, 3, 0.3, 4, 5, 2, 0.01, 5, 5, paint=8), Rounded(4, 4, 0.4, 0.2, 5, 2, 0.01, 5, 5)
    hits = trace(room, pane, wall, behind, Crown(5, 5, 0.5, 6, 5, 0, 1, 1, 1, 2, 9))
    assert len(hits.ray) == len(RAYS)
    assert set(zip(hits.solid, hits.label, hits.paint, strict=True)) == {(2, 2, 7), (3, 3, 8)}
    assert (hits.label == 2).mean() == pytest.approx(0.25, abs=0.03)
    assert len(trace(wall, reach=2.9).ray) == 0


def test_only_a_world_with_land_has_ground():
    hits = trace(land=True)
    assert set(hits.solid) == {LAND}
    assert hits.xyz[:, 2] == pytest.approx(0, abs=3e-3)
    assert hits.normal[:, 2] == pytest.approx(1)
    assert len(trace().ray) == 0


def test_pulses_from_afar_meet_rounded_boxes_too():
    world = World(10, 0.1, Rng(0))
    world.add(Rounded(9, 1, 0.5, *CENTRE, 1, 1, 1, 1, 1, 1))
    echoes = Caster.of(world).cast(CENTRE, np.array([[0, 0, -1.0]]), np.random.default_rng(0))
    assert echoes.xyz[0] == pytest.approx([5, 5, 3], abs=2e-3)
