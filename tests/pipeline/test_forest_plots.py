"""A forester's job, from a plot's file to a tree list."""

from dataclasses import replace

import numpy as np
import polars as pl
import pyogrio
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app
from protopoint.segment import records, tiling, trees
from protopoint.segment.thinning import thinned
from protopoint.simulation import simulate
from protopoint.simulation.street.place import Place
from protopoint.survey import objects, source

GROUND, WOOD, TRUNK = 2, 64, 71
CORNER = np.array([500_000.0, 6_700_000.0, 120.0])
MEASURES = "base_x", "base_y", "base_z", "height", "stem_diameter"
seeds = st.integers(0, 2**32 - 1)


@pytest.fixture(scope="module")
def model():
    return pp.load("forest", "cpu")


@pytest.fixture(scope="module")
def truth():
    choices = {"size": 12, "points": 120_000, "spacing": 0.02, "keeps_ground": True}
    plot = simulate("forest", 0, world="plantation", scanner="tripods", **choices)
    return replace(plot, xyz=(plot.xyz + CORNER).round(3))


@pytest.fixture(scope="module")
def plot(truth):
    return pp.PointCloud(truth.xyz, crs="EPSG:3067")


@pytest.fixture(scope="module")
def result(model, plot):
    return model.segment(plot)


def tree_list(table):
    return table.filter(pl.col("class") == "tree").sort("base_x")


def run(*arguments):
    CliRunner().invoke(app, ["segment", *map(str, arguments)], catch_exceptions=False)


def plain_stems(truth):
    """The id, base and diameter of each stem that shows well at breast height."""
    for number in np.unique(truth.instance[truth.label == WOOD]):
        wood = truth.xyz[(truth.instance == number) & (truth.label == WOOD)]
        heights = wood[:, 2] - wood[:, 2].min()
        diameter = truth.fields["stem_diameter"][truth.instance == number][0]
        if diameter > 0.07 and np.count_nonzero(np.abs(heights - 1.3) < 0.35) > 40:
            yield number, np.median(wood[heights < 0.5], axis=0), diameter


def assert_lists_every_plain_stem(table, truth):
    listed, errors = tree_list(table), []
    places = listed.select("base_x", "base_y").to_numpy()
    for _, base, diameter in plain_stems(truth):
        [row] = listed.filter(np.linalg.norm(places - base[:2], axis=1) < 0.4).to_dicts()
        errors.append(abs((row["stem_diameter"] or np.inf) - diameter))
        assert row["base_z"] == pytest.approx(base[2], abs=0.5) and row["crown_area"] > 0
        assert row["height"] == pytest.approx(row["top_z"] - row["base_z"], abs=0.01)
    assert len(errors) >= 5 and np.mean(np.less(errors, 0.02)) >= 0.8
    assert len(listed) <= len(np.unique(truth.instance))


def test_a_plot_needs_no_option_and_gives_its_trees_terrain_and_canopy(truth, plot, tmp_path, said):
    pp.write(tmp_path / "plot.laz", plot)
    rasters = "--dtm", tmp_path / "dtm.tif", "--chm", tmp_path / "chm.tif"
    run(tmp_path / "plot.laz", "-o", tmp_path / "out.laz", "--objects", tmp_path / "trees.gpkg", "--height", *rasters)

    meta, _, outlines, columns = pyogrio.raw.read(tmp_path / "trees.gpkg", layer="tree")
    table = pl.DataFrame(dict(zip(meta["fields"], map(list, columns), strict=True))).fill_nan(None)
    assert_lists_every_plain_stem(table, truth)
    assert meta["crs"] == "EPSG:3067" and all(outlines)
    written, is_ground = pp.read(tmp_path / "out.laz"), truth.label == GROUND
    assert np.mean(written.label == truth.label) > 0.85
    assert np.median(np.abs(written.fields["height_above_ground"][is_ground])) < 0.04
    with rasterio.open(tmp_path / "dtm.tif") as dtm, rasterio.open(tmp_path / "chm.tif") as chm:
        levels = np.ravel(list(dtm.sample(truth.xyz[is_ground][::50, :2])))
        assert np.median(np.abs(levels - truth.xyz[is_ground][::50, 2])) < 0.08
        assert chm.read(masked=True).max() == pytest.approx(table["height"].max(), abs=1)


def test_a_tree_has_one_id_from_its_base_to_its_top(truth, result):
    overlaps = []
    for number, *_ in plain_stems(truth):
        own = truth.instance == number
        found = result.instance == np.bincount(result.instance[own]).argmax()
        overlaps.append((own & found).sum() / (own | found).sum())
    assert np.mean(np.greater(overlaps, 0.5)) >= 0.8


def test_a_plot_whose_ground_was_removed(model, truth):
    cloud = pp.PointCloud(truth.xyz[truth.instance > 0])
    assert_lists_every_plain_stem(pp.object_table(cloud, model.segment(cloud)), truth)


def test_heights_that_rest_on_a_few_points_of_ground_come_with_a_warning(truth, tmp_path, said):
    rows = np.append(np.flatnonzero(truth.label == GROUND)[:3], np.flatnonzero(truth.instance > 0))
    label = np.where(np.arange(len(rows)) < 3, GROUND, 1).astype(np.uint8)
    pp.write(tmp_path / "plot.laz", pp.PointCloud(truth.xyz[rows], label=label, crs="EPSG:3067"))
    outputs = "-o", tmp_path / "out.laz", "--height", "--dtm", tmp_path / "dtm.tif"
    run(tmp_path / "plot.laz", *outputs, "--freeze", GROUND, "--model", "forest")
    assert said.text.count("only 3 points are ground") == 1


def test_a_single_tree(model, truth):
    number, _, diameter = max(plain_stems(truth), key=lambda stem: stem[2])
    cloud = pp.PointCloud(truth.xyz[truth.instance == number])
    result = model.segment(cloud)
    [row] = tree_list(pp.object_table(cloud, result)).to_dicts()
    assert row["stem_diameter"] == pytest.approx(diameter, abs=0.02) and row["points"] > 0.95 * len(cloud)
    assert row["height"] == pytest.approx(np.ptp(cloud.xyz[:, 2]), abs=0.5)


@pytest.mark.parametrize("points", [1, 3, 500])
def test_a_scrap_has_no_trees(model, truth, points):
    cloud = pp.PointCloud(truth.xyz[truth.label == GROUND][:points])
    assert tree_list(pp.object_table(cloud, model.segment(cloud))).is_empty()


@settings(max_examples=2)
@given(seeds)
def test_the_tree_list_is_the_same_from_shuffled_files_that_cut_the_plot(plot, result, tmp_path_factory, seed):
    folder, rng = tmp_path_factory.mktemp("cut"), np.random.default_rng(seed)
    shuffled = plot.select(rng.permutation(len(plot)))
    is_west = shuffled.xyz[:, 0] < CORNER[0] + rng.uniform(4, 8)
    pp.write(folder / "in/west.laz", shuffled.select(is_west))
    pp.write(folder / "in/east.laz", shuffled.select(~is_west))
    with pytest.MonkeyPatch.context() as patch:  # as for large files
        patch.setattr(source, "CHUNK", 20_000)
        patch.setattr(objects, "_AT_ONCE", 0)
        patch.setattr(objects, "_BATCH", 10_000)
        run(folder / "in", "--objects", folder / "trees.csv", "--model", "forest")
    found, expected = (tree_list(table) for table in (pl.read_csv(folder / "trees.csv"), pp.object_table(plot, result)))
    np.testing.assert_allclose(found.select(MEASURES), expected.select(MEASURES), rtol=0, atol=0.01)


def test_small_tiles_windows_and_thinning_leave_the_trees_whole(model, truth, plot, result, monkeypatch):
    monkeypatch.setattr(tiling, "MOST_ALONE", 0)
    monkeypatch.setattr(tiling, "MOST_POINTS", 1000)
    monkeypatch.setattr(records, "MOST_LOADED", 1000)
    monkeypatch.setattr(trees, "_MOST_CELLS", 1000)
    monkeypatch.setattr(trees, "_SQUARE", 7.0)
    cut = model.segment(plot)
    assert np.mean(cut.label == result.label) > 0.95
    assert_lists_every_plain_stem(pp.object_table(plot, cut), truth)


@given(seeds, st.integers(1, 5))
def test_thinning_keeps_the_same_point_of_each_tiny_cube_in_any_order(seed, parts):
    rng = np.random.default_rng(seed)
    xyz, locked = rng.uniform(0, 0.2, (2000, 3)), rng.integers(2, size=2000, dtype=np.int32)

    def stand_ins(order):
        chunks = ({"xyz": xyz[rows], "locked": locked[rows]} for rows in np.array_split(order, parts))
        kept, point_of = thinned(chunks, len(xyz), voxel_size=0.2)
        assert len(kept["xyz"]) <= 2 * 4**3 and np.array_equal(kept["locked"][point_of], locked[order])
        return kept["xyz"][point_of][order.argsort()]

    found = stand_ins(np.arange(len(xyz)))
    assert np.abs(found - xyz).max() < 0.2 / 3
    np.testing.assert_array_equal(stand_ins(rng.permutation(len(xyz))), found)


def test_a_taught_model_still_lists_its_trees(model, truth, plot):
    sphere = np.random.default_rng(0).normal(size=(1500, 3))
    ground = truth.xyz[truth.label == GROUND]
    bases = np.array([base for _, base, _ in plain_stems(truth)])
    clearing = ground[np.linalg.norm(ground[:, None] - bases, axis=2).min(axis=1).argmax()]
    target = clearing + [0, 0, 1] + 0.3 * sphere / np.linalg.norm(sphere, axis=1, keepdims=True)
    cloud, is_target = pp.PointCloud(np.vstack([plot.xyz, target])), np.arange(len(plot) + len(target)) >= len(plot)
    result = model.teach(cloud, is_target, "target", 70).segment(cloud)
    assert np.mean(result.label[is_target] == 70) > 0.8 and np.mean(result.label[~is_target] == 70) < 0.01
    table = pp.object_table(cloud, result)
    assert "target" in table["class"]
    assert_lists_every_plain_stem(table, truth)


def test_street_trees_have_a_base_and_a_height(monkeypatch):
    monkeypatch.setattr(Place, "numbers_trees", True)
    model, matched = pp.load("street", "cpu"), []
    for seed in (0, 2):
        street = simulate("street", seed, world="suburb", scanner="profiler")
        cloud, is_trunk = pp.PointCloud(street.xyz, intensity=street.intensity), street.label == TRUNK
        listed = tree_list(pp.object_table(cloud, model.segment(cloud)))
        bases, heights = listed.select("base_x", "base_y", "base_z").to_numpy(), listed["height"].to_numpy()
        for number in np.flatnonzero(np.bincount(street.instance * is_trunk) > 100)[1:]:
            xyz = street.xyz[street.instance == number]
            is_there = np.linalg.norm(bases - xyz[xyz[:, 2].argmin()], axis=1) < 0.8
            matched.append((np.abs(heights[is_there] - np.ptp(xyz[:, 2])) < 1).any())
    assert len(matched) >= 2 and np.mean(matched) >= 0.5
