"""Each object's upright box, and where it stands."""

import json
from dataclasses import replace

import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from protopoint.products.export import write_objects
from protopoint.products.parts import object_parts
from protopoint.products.table import join_parts, object_table
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.points import turning
from protopoint.vocabulary.result import Result

ROAD, CAR, POLE = 40, 10, 80
CLASSES = ClassSet(classes={"road": (ROAD,), "car": (CAR,), "pole": (POLE,)}, things=("car", "pole"), terrain=("road",))
BOX = ["length", "width", "heading", "base_x", "base_y", "base_z", "height"]
headings = st.floats(-180, 180)


def filled(low, high, count=1500, seed=0):
    return np.random.default_rng(seed).uniform(low, high, (count, 3))


def scene(*things):
    """Each is a code and its points."""
    label = np.concatenate([np.full(len(xyz), code) for code, xyz in things])
    instance = np.concatenate(
        [np.full(len(xyz), n * (code != ROAD), np.uint32) for n, (code, xyz) in enumerate(things, 1)]
    )
    scores = np.full(len(label), 90, np.uint8), np.zeros(len(label), np.float32)
    return PointCloud(np.vstack([xyz for _, xyz in things])), Result(label, label, *scores, instance, CLASSES)


def degrees_apart(one, other):
    return abs((one - other + 90) % 180 - 90)


def corner_of_a_car():
    return np.vstack([filled((-2.2, -0.92, 0.3), (2.2, -0.88, 1.4)), filled((2.18, -0.9, 0.3), (2.22, 0.9, 1.4), 600)])


def street():
    lamp = [filled((9.95, 4.95, 1.6), (10.05, 5.05, 8), 400), filled((10, 4.97, 7.9), (12, 5.03, 8), 300)]
    return scene((ROAD, filled((-8, -8, 0), (16, 8, 0), 9000)), (CAR, corner_of_a_car()), (POLE, np.vstack(lamp)))


@given(headings)
def test_a_window_keeps_its_size_when_its_room_is_turned(heading):
    window = filled((-1.15, -0.1, 1), (1.15, 0.1, 2.2)) @ turning(np.radians(heading)) + (30, -7, 0)
    row = object_table(*scene((CAR, window))).row(0, named=True)
    assert (row["length"], row["width"], row["height"]) == approx((2.3, 0.2, 1.2), abs=0.06)
    assert degrees_apart(row["heading"], heading) < 1.5 and -90 <= row["heading"] <= 90
    assert (row["base_x"], row["base_y"], row["base_z"]) == approx((30, -7, 1), abs=0.03)


@given(headings)
def test_a_car_that_is_seen_from_one_corner_has_the_heading_of_its_sides(heading):
    row = object_table(*scene((CAR, corner_of_a_car() @ turning(np.radians(heading))))).row(0, named=True)
    assert degrees_apart(row["heading"], heading) < 1
    assert (row["length"], row["width"]) == approx((4.42, 1.82), abs=0.08)


def test_a_lamp_stands_on_the_road_at_its_foot_though_a_car_hides_that():
    car, lamp = object_table(*street()).select(BOX).rows(named=True)
    assert (lamp["base_x"], lamp["base_y"], lamp["base_z"], lamp["height"]) == approx((10, 5, 0, 8), abs=0.02)
    assert (car["base_z"], car["height"]) == approx((0.3, 1.1), abs=0.01)


@given(st.integers(0, 999), st.integers(2, 5))
def test_boxes_show_no_seam_between_parts(seed, count):
    cloud, result = street()
    result.height_above_ground = cloud.xyz[:, 2].astype(np.float32)
    share = np.random.default_rng(seed).integers(count, size=len(cloud))
    parts = [object_parts(cloud.select(share == n), result.select(share == n)) for n in range(count)]
    assert join_parts(parts)[0].select(BOX).to_numpy() == approx(object_table(cloud, result).select(BOX).to_numpy())


@given(st.integers(0, 10_000), st.integers(1, 12), st.sampled_from([(1, 1), (1, 0), (0, 0), (40, 1)]))
def test_any_points_get_a_valid_box_around_them(seed, count, spread):
    rng = np.random.default_rng(seed)
    clumps = [rng.normal(size=(rng.integers(1, 7) ** 3, 3)) * (*spread, 1) + 1000 * n for n in range(count)]
    _, outlines = join_parts([object_parts(*scene(*((CAR, xyz) for xyz in clumps)))], outlines=True)
    assert shapely.is_valid(outlines).all() and (shapely.get_num_coordinates(outlines) == 5).all()
    for outline, xyz in zip(outlines, clumps, strict=True):
        assert shapely.distance(outline, shapely.points(xyz[:, :2])).max() < 0.015


def in_crs(crs):
    move = pyproj.Transformer.from_crs(2154, crs, always_xy=True)
    return lambda xyz: np.column_stack(move.transform(*(xyz + np.array([650_000, 6_860_000, 30])).T))


@pytest.mark.parametrize(
    ("move", "said", "within"),
    [
        (lambda xyz: xyz / 0.3048, {"units": "ft"}, 0.1),
        (lambda xyz: xyz[:, [0, 2, 1]] * (1, 1, -1), {"up": "y"}, 0.03),
        (in_crs(4326), {"crs": "EPSG:4326"}, [5e-7, 5e-7, 0.03]),
        (in_crs(4978), {"crs": "EPSG:4978"}, 0.03),
    ],
)
def test_sizes_are_in_metres_and_bases_in_the_inputs_coordinates(move, said, within):
    cloud, result = street()
    plain, moved = object_table(cloud, result), object_table(PointCloud(move(cloud.xyz), **said), result)
    assert moved["length"].to_numpy() == approx(plain["length"].to_numpy(), abs=0.04)
    assert (abs(moved.select(BOX[3:6]).to_numpy() - move(plain.select(BOX[3:6]).to_numpy())) < within).all()


def test_geojson_draws_the_box(tmp_path):
    cloud, result = scene((CAR, corner_of_a_car() @ turning(0.5)))
    write_objects(tmp_path / "a.geojson", replace(cloud, xyz=in_crs(2154)(cloud.xyz), crs="EPSG:2154"), result)
    box = shapely.geometry.shape(json.loads((tmp_path / "a.geojson").read_text())["features"][0]["geometry"])
    assert pyproj.Geod(ellps="WGS84").geometry_area_perimeter(box)[0] == approx(4.42 * 1.82, rel=0.05)
