from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import cKDTree

from protopoint.datasets.s3dis import NAMES
from protopoint.errors import SettingError
from protopoint.simulation import class_file, simulate
from protopoint.simulation.indoor import LAYOUTS, SCANNERS, solids
from protopoint.simulation.indoor.fields import local_means
from protopoint.simulation.indoor.kinds import Kind
from protopoint.simulation.indoor.layouts import build, draw_plan
from protopoint.simulation.indoor.paints import Paint
from protopoint.simulation.indoor.room import Room
from protopoint.simulation.indoor.sight import Samples, Sight, View, sample
from protopoint.simulation.indoor.solids import BALL, DRUM, SHARP, Interior, Place, about, pierced
from protopoint.simulation.rng import Rng
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.object_kinds import FAMILIES, FIRST_FAMILY, KIND_FIELD, KINDS

CLASSES = ClassSet.read(class_file("indoor"))
GREY = Paint(0.5, 0.5, 0.5)


def surfaces(interior, density):
    shapes = interior.as_arrays()
    areas = np.repeat(4 * shapes.halves.prod(axis=1, keepdims=True) / shapes.halves, 2, axis=1)
    return shapes, *sample(shapes, (areas * density).astype(np.int64), 1.0, np.random.default_rng(0))


def test_the_codes_start_with_those_of_s3dis():
    assert CLASSES.names[:13] == tuple(NAMES)
    assert list(CLASSES.codes) == [getattr(solids, name.upper()) for name in CLASSES.names]


@settings(max_examples=40, deadline=None)
@given(st.integers(), st.sampled_from(list(LAYOUTS)), st.sampled_from(list(SCANNERS)), st.integers(1, 3))
def test_any_scanner_sees_any_rooms(seed, world, scanner, rooms):
    scan = simulate("indoor", seed, world=world, scanner=scanner, rooms=rooms, spacing=0.12)
    assert np.isfinite(scan.xyz).all() and solids.WALL in scan.label and set(scan.label) <= set(CLASSES.codes)
    things = [CLASSES.classes[name][0] for name in CLASSES.things]
    assert np.array_equal(scan.instance > 0, np.isin(scan.label, things))
    kinds = scan.fields[KIND_FIELD]
    assert kinds.dtype == np.uint16 and kinds.max() < KINDS and np.array_equal(kinds > 0, scan.instance > 0)
    assert np.all(scan.label[kinds >= FIRST_FAMILY] == solids.CLUTTER)
    objects = np.unique(np.column_stack([scan.instance, scan.label, kinds])[scan.instance > 0], axis=0)
    assert len(objects) == len(np.unique(objects[:, 0]))  # an object has one class and one kind


@pytest.fixture(scope="module")
def interiors():
    drawn = [(layout, Rng(f"{name} {seed}")) for name, layout in LAYOUTS.items() for seed in range(15)]
    return [build(draw_plan(layout, 1, rng), rng) for layout, rng in drawn]


def test_every_named_kind_is_built(interiors):
    built = {interior.kinds[solid.instance] for interior in interiors for solid in interior.solids}
    assert {kind for kind in built if kind < FIRST_FAMILY} == set(Kind)


def test_all_things_and_no_surfaces_have_ids(interiors):
    things = {CLASSES.classes[name][0] for name in CLASSES.things}
    assert all((solid.instance > 0) == (solid.label in things) for each in interiors for solid in each.solids)


def test_a_family_keeps_to_floors_or_to_tops(interiors):
    on_floors, on_tops = [], []
    for interior in interiors:
        shapes = interior.as_arrays()
        kinds = np.array(interior.kinds)[shapes.records["instance"].astype(int)]
        feet = shapes.centres[:, 2] - (np.abs(shapes.axes[:, :, 2]) * shapes.halves).sum(axis=1)
        for kind in np.unique(kinds[kinds >= FIRST_FAMILY]):
            (on_floors if kind < FIRST_FAMILY + FAMILIES // 2 else on_tops).append(feet[kinds == kind].min())
    assert max(on_floors) < 0.01 and min(on_tops) > 0.15


def test_fitted_units_that_adjoin_are_one_object():
    room = Room(Place(Interior(Rng(0))), 6, 4, 2.5, home=True)

    def unit(x, level=0):
        return room.unit(room.place.at(x), solids.CABINET, Kind.KITCHEN_CABINET, 1, 0.6, level).instance

    first, next_to_it, apart, above = unit(0), unit(1.05), unit(-1.5), unit(0, level=1.4)
    assert first == next_to_it and len({first, apart, above}) == 3


def test_storeys_stand_on_each_other_with_objects_of_their_own():
    one, two = (simulate("indoor", 2, world="office", scanner="fused", spacing=0.08, storeys=n) for n in (1, 2))
    assert 2 < np.ptp(two.xyz[:, 2]) / np.ptp(one.xyz[:, 2]) < 2.4
    heights = [np.ptp(two.xyz[two.instance == number, 2]) for number in np.unique(two.instance)[1:]]
    assert max(heights) < np.ptp(one.xyz[:, 2])


def test_every_class_is_simulated():
    scans = (simulate("indoor", seed, world=world, spacing=0.1) for world in LAYOUTS for seed in range(3))
    assert set(np.concatenate([scan.label for scan in scans])) == set(CLASSES.codes)


def test_a_seed_gives_the_same_scan_on_any_thread():
    def scan(seed):
        cloud = simulate("indoor", seed, spacing=0.1, colour=True)
        return cloud.xyz.tobytes(), cloud.rgb.tobytes(), cloud.label.tobytes(), cloud.instance.tobytes()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(scan, [1, 2])) == [scan(1), scan(2)] != [scan(2), scan(1)]


def test_scanners_differ_as_in_life():
    def scans(scanner):
        return [simulate("indoor", seed, world="office", scanner=scanner, rooms=1, spacing=0.03) for seed in range(3)]

    def ceiling(clouds):
        return np.mean([np.mean(cloud.label == solids.CEILING) for cloud in clouds])

    def unevenness(clouds):
        gaps = (cKDTree(cloud.xyz).query(cloud.xyz[::50], 30)[0][:, -1] for cloud in clouds)
        return np.mean([np.divide(*np.percentile(each, [90, 10])) for each in gaps])

    fused = scans("fused")
    assert ceiling(scans("hand-held")) < 0.5 * ceiling(fused)
    assert unevenness(scans("tripod")) > unevenness(fused)


@pytest.mark.parametrize(("radius", "area"), [(SHARP, 6), (DRUM, 1.5 * np.pi), (BALL, np.pi)])
def test_points_cover_a_solid_evenly(radius, area):
    interior = Interior(Rng(0))
    Place(interior, heading=0.4).box(GREY, *[about(0, 1)] * 3, radius, lean=0.3)
    _, xyz, normals, _ = surfaces(interior, 5000)
    assert len(xyz) == pytest.approx(5000 * area, rel=0.02)
    away = np.einsum("ij,ij->i", xyz, normals)  # tangent planes touch one ball, but near edges, which are never sharp
    assert np.quantile(away, [0, 0.9]) == pytest.approx(0.5, abs=1e-3)


@settings(max_examples=25, deadline=None)
@given(st.integers())
def test_what_is_seen_agrees_with_stepping_along_each_ray(seed):
    rng = Rng(seed)
    interior = Interior(rng)
    for _ in range(8):
        place = Place(interior, heading=rng.angle()).at(rng.uniform(1, 2), 0, rng.uniform(-1.5, 1.5), rng.angle())
        x, y, z = (about(0, rng.uniform(0.2, 1)) for _ in "xyz")
        place.box(GREY, x, y, z, rng.choice([SHARP, DRUM, BALL, 0.08]), rng.angle())
    shapes, xyz, normals, owners = surfaces(interior, 15)
    points = Samples(xyz, normals, owners, np.zeros(len(xyz), np.float32))
    seen = Sight(shapes, np.ones(8, bool), rng.many).visible(points, np.arange(len(xyz)), np.zeros(3), View())

    steps = np.linspace(0, 0.999, 150)[:, None, None, None] * xyz[:, None] - shapes.centres
    local = np.abs(steps[..., None, :] @ shapes.axes.transpose(0, 2, 1))[..., 0, :]
    inside = np.linalg.norm((local - shapes.halves + shapes.radii).clip(0) / shapes.radii, axis=-1) < 1
    expected = ~inside.any(axis=(0, 2)) & (np.einsum("ij,ij->i", xyz, normals) < 0)
    assert np.mean(seen == expected) > 0.97


def test_blurring_rounds_an_edge_and_leaves_a_plane():
    interior = Interior(Rng(0))
    Place(interior).box(GREY, *[about(0, 1)] * 3)
    _, xyz, normals, _ = surfaces(interior, 2000)
    sunk = np.einsum("ij,ij->i", xyz - local_means(xyz / np.float32(0.04), xyz), normals)
    to_edge = 0.5 - np.sort(np.abs(xyz))[:, 1]
    assert np.abs(sunk[to_edge > 0.1]).max() < 1e-4 and sunk[to_edge < 0.01].mean() > 0.004


@given(st.lists(st.tuples(*[st.integers(-2, 9), st.integers(1, 6)] * 2), max_size=5))
def test_a_pierced_wall_covers_all_but_its_holes_once(holes):
    expected, covered = np.ones((10, 10), int), np.zeros((10, 10), int)
    holes = [((x, x + wide), (z, z + high)) for x, wide, z, high in holes]
    for hole in holes:
        expected[tuple(slice(*np.clip(span, 0, 10)) for span in hole)] = 0
    for x, z in pierced(((0, 10), (0, 10)), holes):
        covered[slice(*x), slice(*z)] += 1
    assert np.array_equal(covered, expected)


@pytest.mark.parametrize("choice", [{"world": "cave"}, {"scanner": "sonar"}, {"rooms": 0}, {"spacing": 0}])
def test_bad_choices_are_refused(choice):
    with pytest.raises(SettingError, match=next(iter(choice))):
        simulate("indoor", 0, **choice)
