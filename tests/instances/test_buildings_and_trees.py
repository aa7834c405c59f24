from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from shapely import affinity

from protopoint.instances.canopy import trees
from protopoint.instances.plan_view import COLUMN, Plan, roofs
from protopoint.instances.sizes import centres_of
from protopoint.products.buildings import building_of, roof_cells
from protopoint.products.parts import object_parts
from protopoint.products.rasters import heights_above_ground
from protopoint.products.table import join_parts, object_table
from protopoint.support.spill import Spill
from protopoint.survey.objects import ObjectCollector
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

CLASSES = ClassSet(classes={"ground": (2,), "arbre": (5,), "maison": (6,)}, things=("arbre", "maison"), asprs=True)
ELL = shapely.Polygon([(0, 0), (20, 0), (20, 8), (8, 8), (8, 20), (0, 20)])
COURT = shapely.box(0, 0, 22, 22) - shapely.box(6, 6, 16, 16)


def scanned(density, seed=0, half=32):
    side = int(2 * half * density**0.5)
    grid = np.indices((side, side)).reshape(2, -1).T
    return (grid + np.random.default_rng(seed).normal(0, 0.25, grid.shape)) / density**0.5 - half


def footprint_of(shape, density, seed=0):
    xy = scanned(density, seed)
    xy = xy[shapely.contains_xy(shape, *xy.T)]
    return building_of(roof_cells(np.pad(xy, [(0, 0), (0, 1)]), np.zeros(len(xy), int))).footprint


def turns(outline):
    """In degrees, at each corner."""
    edges = [np.diff(np.array(ring.coords) @ (1, 1j)) for ring in shapely.get_rings(outline)]
    return np.concatenate([abs(np.angle(edge / np.roll(edge, 1), deg=True)) for edge in edges])


def iou(a, b):
    return (a & b).area / (a | b).area


def labelled(xyz, label, instance):
    sure = np.full(len(xyz), 90, np.uint8)
    return PointCloud(xyz), Result(label, label, sure, np.zeros(len(xyz), "f4"), instance.astype("u4"), CLASSES)


@pytest.fixture(scope="module")
def garden():
    """A gabled house with walls and a chimney, a conical tree, and three scraps, on ground 100 m up."""
    x, y = scanned(12).T
    z, instance, reach = np.zeros(len(x)), np.zeros(len(x), int), np.hypot(x - 15, y - 1)
    things = [
        ((abs(x) < 7) & (abs(y) < 4), 9 - abs(y)),
        (reach < 3, 20 - 4 * reach),
        ((abs(x + 20) < 0.8) & (abs(y) < 0.8), 3 + 0 * x),  # small
        ((abs(x) < 15) & (abs(y - 20) < 0.15), 3 + 0 * x),  # thin
        ((abs(x) < 3) & (abs(y + 20) < 3), 0.6 + 0 * x),  # low
    ]
    for id, (inside, height) in enumerate(things, start=1):
        z[inside], instance[inside] = height[inside], id
    z[(instance == 1) & (abs(y) > 3.85)] = 2
    z[np.hypot(x - 2, y) < 0.4] = 11
    return labelled(np.column_stack([x, y, z + 100]), np.array([2, 6, 5, 6, 6, 6])[instance], instance)


@pytest.mark.parametrize("density", [3, 10, 30])
@pytest.mark.parametrize("angle", [0, 17, 45, 70])
@pytest.mark.parametrize(("shape", "corners"), [(shapely.box(0, 0, 12, 8), 4), (ELL, 6), (COURT, 8)])
def test_a_square_building_gets_its_own_corners_and_no_others(shape, corners, angle, density):
    shape = affinity.rotate(shape, angle)
    found = footprint_of(shape, density)
    assert turns(found) == approx([90] * corners)
    assert iou(found, shape) > 0.93 and found.area == approx(shape.area, rel=0.05)


def test_slanted_walls_and_curves_are_not_squared():
    wedge, tank = shapely.Polygon([(0, 0), (24, 0), (14, 10), (0, 10)]), shapely.Point(0, 0).buffer(12)
    assert sorted(turns(footprint_of(affinity.rotate(wedge, 20), 10))) == approx([45, 90, 90, 135], abs=2)
    found = footprint_of(tank, 10)
    assert turns(found).max() < 45 and iou(found, tank) > 0.96


@settings(max_examples=40, deadline=None)
@given(st.integers(0, 10_000), st.integers(1, 3000), st.floats(0.01, 60), st.floats(0, 1))
def test_any_points_give_a_valid_footprint_near_them(seed, count, spread, flatness):
    rng = np.random.default_rng(seed)
    xyz = (rng.normal(size=(count, 3)) + rng.integers(0, 2, (count, 3)) * 4) * (spread, spread * flatness, 1)
    found = building_of(roof_cells(xyz, np.zeros(count, int)))
    assert found.footprint.is_valid and found.footprint.geom_type in ("Polygon", "MultiPolygon")
    if not found.footprint.is_empty:
        assert found.footprint.within(shapely.multipoints(xyz[:, :2]).convex_hull.buffer(3 * spread + 1))
        assert xyz[:, 2].min() - 0.02 <= found.eave <= found.ridge <= xyz[:, 2].max()


def test_a_house_and_a_tree_are_measured_and_scraps_get_no_footprint(garden):
    house, tree, *scraps = object_table(*garden).rows(named=True)
    assert [scrap["footprint_area"] for scrap in scraps] == [None] * 3
    assert len(join_parts([object_parts(*garden)], outlines=True)[0]) == 2
    assert (house["height"], house["crown_area"], tree["footprint_area"]) == (11, None, None)
    assert house["footprint_area"] == approx(112, rel=0.03)
    assert (house["eave_height"], house["ridge_height"]) == approx((5, 9), abs=0.4)
    assert (tree["top_x"], tree["top_y"], tree["top_z"], tree["height"]) == approx((15, 1, 119.5, 19.5), abs=0.5)
    # The cone is 4.6 m across at 55% of its height. A cell that reaches that high counts whole, which adds half a cell.
    assert (tree["crown_area"], tree["crown_diameter"]) == approx((np.pi * 2.5**2, 5), rel=0.1)


@pytest.mark.parametrize("density", [12, 50])
def test_a_round_tree_that_is_all_crown_keeps_its_width(density):
    xy = scanned(density, half=8)
    z = np.where(np.hypot(*xy.T) < 3, 12 - 0.3 * (xy**2).sum(1), 0)
    tree = object_table(*labelled(np.column_stack([xy, z]), np.where(z > 0, 5, 2), z > 0)).row(0, named=True)
    assert (tree["crown_area"], tree["crown_diameter"]) == approx((np.pi * 9, 6), rel=0.1)


def dome_with_skirt_and_sprig():
    """One tree at (0, 0), with a crown of radius 4 m, a skirt of 7 m, and a high sprig 9 m to the east."""
    x, y = scanned(12, half=12).T
    reach = np.hypot(x, y)
    is_sprig = np.hypot(x - 9, y) < 0.3
    z = np.select([reach < 4, is_sprig, reach < 7], [20 - 0.2 * reach**2, 15, 5], 0)
    return labelled(np.column_stack([x, y, z]), np.where(z > 0, 5, 2), z > 0)


@pytest.mark.parametrize(("units", "size"), [("m", 1), ("ft", 0.3048)])
@pytest.mark.parametrize("origin", [(0, 0, 0), (-4096, 39_500_000, 4090)])
def test_a_trees_box_and_outline_are_its_crowns_though_its_row_counts_every_point(units, size, origin):
    cloud, result = dome_with_skirt_and_sprig()
    moved = PointCloud((cloud.xyz + origin) / size, units=units)
    table, (outline,) = join_parts([object_parts(moved, result)], outlines=True)
    box = table.select("min_x", "min_y", "max_x", "max_y").to_numpy()[0] * size
    expected = np.array([-4, -4, 4, 4]) + np.tile(origin[:2], 2)
    assert box == approx(expected, abs=0.75) and outline.bounds == approx(expected, abs=0.75)
    assert 8 < table["crown_diameter"][0] < 8 + 2 * 0.75
    assert table["points"][0] == result.instance.sum() and table["min_z"][0] * size == approx(origin[2] + 5)


def test_where_y_is_up_a_trees_box_holds_all_its_points():
    cloud, result = dome_with_skirt_and_sprig()
    xyz = cloud.xyz[:, [0, 2, 1]] * (1, 1, -1)
    tree = object_table(PointCloud(xyz, up="y"), result).row(0, named=True)
    assert [tree[f"max_{axis}"] for axis in "xyz"] == xyz[result.instance > 0].max(0).tolist()
    assert 8 < tree["crown_diameter"] < 8 + 2 * 0.75


@settings(max_examples=30, deadline=None)
@given(st.integers(0, 10_000), st.integers(1, 500), st.sampled_from([0, 0.3, 5, 300]), st.integers(2, 5))
def test_any_trees_have_the_same_crowns_however_their_points_are_shared_out(seed, count, spread, shares):
    rng = np.random.default_rng(seed)
    xyz = rng.normal(size=(count, 3)) * (spread, spread, 5) + rng.uniform(-1e6, 1e6, 3) * (1, 1, 1e-3)
    cloud, result = labelled(xyz, np.full(count, 5), rng.integers(1, 6, count))
    result.height_above_ground = (xyz[:, 2] - xyz[:, 2].min()).astype("f4")
    share = rng.integers(0, shares, count)
    parts = [object_parts(cloud.select(share == n), result.select(share == n)) for n in np.unique(share)]
    cut, outlines = join_parts(parts, outlines=True)
    whole, expected = join_parts([object_parts(cloud, result)], outlines=True)
    assert cut.drop("x", "y", "z", "plane").rows() == whole.drop("x", "y", "z", "plane").rows()
    assert shapely.equals_exact(outlines, expected).all()
    assert shapely.is_valid(outlines).all() and (whole["crown_area"] > 0).all()
    assert (whole["min_x"] <= whole["max_x"]).all() and (whole["min_y"] <= whole["max_y"]).all()


@pytest.fixture(scope="module")
def measured_garden(garden):
    cloud, result = garden
    return cloud, replace(result, height_above_ground=heights_above_ground(cloud, result))


@settings(max_examples=10, deadline=None)
@given(st.floats(-6, 17), st.floats(-4, 4))
def test_rows_and_outlines_are_the_same_wherever_tiles_cut_them(measured_garden, x, y):
    cloud, result = measured_garden
    tile = (cloud.xyz[:, :2] > (x, y)) @ np.array([1, 2])
    rows = [tile == number for number in range(4)]
    cut, outlines = join_parts([object_parts(cloud.select(own), result.select(own)) for own in rows], outlines=True)
    whole, expected = join_parts([object_parts(cloud, result)], outlines=True)
    assert cut.drop("x", "y", "z", "plane").rows() == whole.drop("x", "y", "z", "plane").rows()
    assert shapely.equals_exact(outlines, expected).all()


def block_with_a_hole(inside, density, seed):
    """A roof 8 m up, whose hole shows the ground, a tree's crown, or nothing. It is turned and moved at random."""
    rng = np.random.default_rng(seed)
    xy = scanned(density, seed, half=16) + 11
    on_roof, in_hole = shapely.contains_xy(COURT, *xy.T), (abs(xy - 11) <= 5).all(axis=1)
    instance = on_roof + 2 * (in_hole & (inside == "tree"))
    xy = (xy @ (1, 1j) * np.exp(1j * rng.uniform(0, 7)))[:, None].view(float) + rng.uniform(-1e4, 1e4, 2)
    xyz = np.column_stack([xy, np.array([0, 8, 14])[instance]])
    seen = ~in_hole | (inside != "nothing")
    return labelled(xyz[seen], np.array([2, 6, 5])[instance[seen]], instance[seen])


@pytest.mark.parametrize(("density", "seed"), [(2, 0), (10, 1), (25, 2)])
@pytest.mark.parametrize(("inside", "holes"), [("ground", 1), ("tree", 0), ("nothing", 0)])
def test_a_hole_is_a_courtyard_only_where_the_ground_shows_in_it(inside, holes, density, seed):
    table, outlines = join_parts([object_parts(*block_with_a_hole(inside, density, seed))], outlines=True)
    assert len(outlines[0].interiors) == holes
    assert table["footprint_area"][0] == approx(22 * 22 - 100 * holes, rel=0.04)


@pytest.mark.parametrize(("inside", "area"), [("ground", 384), ("nothing", 484)])
def test_a_courtyards_ground_may_be_in_another_file_but_not_in_another_scan(inside, area, tmp_path):
    def parts_of(cloud, result, chosen, scope):
        collector = ObjectCollector(tmp_path / "objects.csv", Spill(None), 0.5, len(cloud))
        result = replace(result, height_above_ground=cloud.xyz[:, 2].astype("f4"))
        for rows in np.array_split(np.flatnonzero(chosen), 3):
            collector.add(cloud.select(rows), result.select(rows))
        return collector.parts(np.array([1]), np.array([0.9])).with_columns(scope=scope)

    cloud, result = block_with_a_hole(inside, 10, 0)
    parts = [parts_of(cloud, result, result.label == code, scope=0) for code in (2, 6)]
    cloud, result = block_with_a_hole("ground", 10, 0)
    parts.append(parts_of(cloud, result, result.label == 2, scope=1))
    assert join_parts(parts, keys=("scope", "id"))[0]["footprint_area"].to_list() == approx([area], rel=0.04)


def view_of(xyz, label, code):
    """The view of one class's voxels, and each of its points' voxel."""
    columns = (xyz - xyz.min(0)) / COLUMN
    own = columns[label == code]
    voxel = np.unique(own.astype(int), axis=0, return_inverse=True)[1].ravel()
    plan = Plan.of(columns.astype("i4"), np.zeros(3, int), COLUMN)
    return plan.view(centres_of(own, voxel).astype("f4")), voxel


@pytest.mark.parametrize(("density", "stretch", "alley"), [(20, 1, 1.6), (4, 1, 2), (0.5, 1, 4), (3, 3.5, 4)])
def test_a_house_with_its_low_annex_is_one_building_and_the_house_across_the_alley_another(density, stretch, alley):
    """`stretch` puts the points on scan lines that lie far apart."""
    x, y = (scanned(density, half=60) * (1 / stretch, stretch)).T
    y = np.round(y / 2) * 2 if stretch > 1 else y
    house = np.where((abs(y) < 9) & (abs(x) > alley / 2) & (abs(x) < alley / 2 + 12), 1 + (x > 0), 0)
    xyz = np.column_stack([x, y, (house > 0) * np.where(y > 3, 3, 12)])
    view, voxel = view_of(xyz, house > 0, True)
    found = roofs(view)[voxel]
    assert set(zip(found, house[house > 0], strict=True)) in ({(0, 1), (1, 2)}, {(1, 1), (0, 2)})
    outline = building_of(roof_cells(xyz[house > 0], found)[:1]).footprint
    assert outline.geom_type == "Polygon" and outline.area == approx(12 * 18, rel=0.15)


@pytest.mark.parametrize("density", [2, 6, 25])
def test_touching_crowns_are_parted_a_lumpy_one_is_not_and_no_voxel_is_left_out(density):
    xy = scanned(density, half=20)
    stems = np.array([(-8, 0), (2, 0), (7, 0), (7, 5), (-15, 15)])  # a broad crown, three spires and a bush
    reach = np.linalg.norm(xy[:, None] - stems, axis=2)
    heights = np.where(
        reach < (7.5, 3, 3, 3, 1.5), (20, 24, 18, 21, 2) - reach ** (2, 1, 1, 1, 1) * (0.12, 3, 2.5, 3, 0), 0
    )
    heights[:, 0] += (heights[:, 0] > 0) * 0.8 * np.sin(1.6 * xy).prod(1)
    truth, z = np.where(heights.any(1), heights.argmax(1), -1), heights.max(1)
    z[(z == 0) & (reach[:, 2] < 6)] = 2.2  # undergrowth
    truth, (view, voxel) = truth[z > 0], view_of(np.column_stack([xy, z]), z > 0, True)
    offsets = np.where(truth[:, None] >= 0, stems[truth] - xy[z > 0], 0) * 0.6 / COLUMN  # votes fall short
    offsets = centres_of(offsets, voxel).astype("f4")
    found = trees(view, offsets)[voxel]
    assert (found >= 0).all()
    own = [np.bincount(found[truth == tree]).argmax() for tree in range(5)]
    assert len(set(own)) == 5 and all((found[truth == tree] == own[tree]).mean() > 0.8 for tree in range(5))


@settings(max_examples=40, deadline=None)
@given(st.integers(0, 10_000), st.integers(1, 400), st.floats(0, 60))
def test_any_voxels_and_votes_give_groups_numbered_without_gaps(seed, count, spread):
    rng = np.random.default_rng(seed)
    view = view_of(rng.random((count, 3)) * spread, np.ones(count), 1)[0]
    offsets = (rng.normal(size=(len(view.xyz), 2)) * spread).astype("f4")
    for groups in roofs(view), trees(view, offsets):
        assert np.unique(groups).tolist() == list(range(groups.max() + 1))
        assert len(set(zip(view.column_of, groups, strict=True))) == len(view.cells)
