from functools import cache
from itertools import cycle

import numpy as np
import pytest

from protopoint.errors import SettingError
from protopoint.simulation import class_file, simulate
from protopoint.simulation.rng import Rng
from protopoint.simulation.street import DISTRICTS, SCANNERS
from protopoint.simulation.street.place import CAR, CARRIER, CLUTTER, GHOST, ROAD, SIDEWALK, Place
from protopoint.simulation.street.roads import Road, Side, Stretch, Strip, pave
from protopoint.training.recipe import load_recipe
from protopoint.vocabulary.classes import ClassSet

CLASSES = ClassSet.read(class_file("street"))
PAIRS = list(zip(cycle(DISTRICTS), SCANNERS))


@cache
def scan(world, scanner):
    return simulate("street", 3, world=world, scanner=scanner)


@pytest.mark.parametrize(("world", "scanner"), PAIRS)
def test_every_scanner_sees_the_road_below_it_and_things_with_ids(world, scanner):
    cloud = scan(world, scanner)
    assert 10_000 < len(cloud) < 300_000
    assert np.isfinite(cloud.xyz).all()
    road = cloud.xyz[cloud.label == ROAD]
    assert -3 < road[np.hypot(road[:, 0], road[:, 1]).argmin(), 2] < -0.4
    things = [CLASSES.classes[name][0] for name in CLASSES.things]
    assert np.array_equal(cloud.instance > 0, np.isin(cloud.label, things))
    pairs = np.unique(np.column_stack([cloud.instance, cloud.label])[cloud.instance > 0], axis=0)
    assert len(pairs) == len(set(pairs[:, 0]))


def test_the_scans_hold_every_class_and_no_other():
    seen = set(np.concatenate([scan(*pair).label for pair in PAIRS]).tolist())
    assert seen == {codes[0] for codes in CLASSES.classes.values()} | {GHOST}


def test_no_car_is_larger_than_a_pick_up():
    clouds = [scan(world, "profiler") for world in ("town", "suburb", "outskirts")]
    cars = [
        cloud.xyz[cloud.instance == car] for cloud in clouds for car in np.unique(cloud.instance[cloud.label == CAR])
    ]
    assert len(cars) > 2
    assert max(np.linalg.norm(np.ptp(car, axis=0)) for car in cars) < 7


@pytest.mark.parametrize("scanner", ["solid-state", "rosette"])
def test_a_narrow_scanner_sees_only_what_is_ahead(scanner):
    cloud = simulate("street", 3, world="city", scanner=scanner, view=60)
    far = cloud.xyz[np.hypot(*cloud.xyz[:, :2].T) > 15]
    azimuths = np.degrees(np.arctan2(far[:, 1], far[:, 0]))
    assert 40 < np.ptp(azimuths) < 66


@pytest.mark.parametrize("height", [0.5, 1.8])
def test_the_carrier_is_seen_close_by_unless_its_echoes_are_removed(height):
    beams = {"scanner": "16", "elevations": tuple(np.linspace(-45, 0, 16)), "height": height}
    seen, removed = (simulate("street", 3, sees_carrier=flag, **beams) for flag in (True, False))
    own = seen.xyz[seen.label == CARRIER]
    assert len(own) > 100 and np.linalg.norm(own, axis=1).max() < 4
    assert np.array_equal(seen.xyz[seen.label != CARRIER], removed.xyz)


def test_a_seed_repeats_and_another_differs():
    again, other = (simulate("street", seed, world="town", scanner="16") for seed in (3, 4))
    assert np.array_equal(again.xyz, scan("town", "16").xyz)
    assert len(other) != len(again)


def test_a_scanner_can_be_set():
    cloud = simulate("street", 1, scanner="16", elevations=(-12.0,), intensity=None, colour=True)
    assert cloud.intensity is None
    assert cloud.rgb.shape == (len(cloud), 3)
    assert np.median(cloud.xyz[:, 2] / np.linalg.norm(cloud.xyz, axis=1)) == pytest.approx(-0.208, abs=0.03)


@pytest.mark.parametrize("choice", [{"world": "moon"}, {"scanner": "7"}, {"intensity": True}, {"height": -1}])
def test_a_wrong_choice_is_named(choice):
    with pytest.raises(SettingError, match=next(iter(choice))):
        simulate("street", 1, **choice)


@pytest.mark.parametrize("bend", [-0.015, 1e-4, 0.01])
def test_a_pavement_follows_its_road_behind_a_kerb(bend):
    place, road = Place(Rng(0)), Road(60, 60, 0.3, bend, 3)
    strips = [Strip(2, SIDEWALK, 0.3, step=0.5), Strip(3, CLUTTER, 0.3)]
    pave(place, [road], Strip(0, ROAD, 0.2), [Stretch(side, -90, strips) for side in (0, 1)], hills=0, verge=3)
    for sign in (-1, 1):
        heights = []
        for out, label in ((-0.3, ROAD), (0.3, SIDEWALK), (2.3, CLUTTER)):
            x, y, _ = Side(road, sign).at(np.linspace(-40, 40, 30), out)
            assert place.read(place.away, x, y) == pytest.approx(out, abs=0.01)
            rows = place.strip[np.rint(x / place.step).astype(int), np.rint(y / place.step).astype(int)]
            assert set(place.strips["label"][rows]) == {label}
            heights.append(place.read(place.height, x, y))
        assert heights[1] - heights[0] == pytest.approx(0.5, abs=0.04)


def test_the_recipe_draws_streets():
    assert load_recipe("street").simulate.kind == "street"
