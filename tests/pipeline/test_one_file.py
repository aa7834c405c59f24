import json
import os

import numpy as np
import polars as pl
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app
from protopoint.io import find_clouds, output_name
from protopoint.pipeline import segment_files
from protopoint.products.table import object_table
from protopoint.segment import tiling
from protopoint.segment.tiles import Grid
from protopoint.support import spill
from protopoint.survey import source
from protopoint.survey.buckets import Buckets


def assert_holds(path, result):
    cloud = pp.read(path)
    found = {**cloud.fields, "label": cloud.label, "instance": cloud.instance}
    for name in ("label", "nearest_class", "unknown_score", "instance"):
        np.testing.assert_array_equal(found[name], getattr(result, name), name)


@pytest.fixture
def streamed(monkeypatch):
    """Chunks and memory so small that a town goes the way of a huge file."""
    monkeypatch.setattr(source, "CHUNK", 30_000)
    monkeypatch.setattr(spill, "MEMORY", 1_000_000)


def test_a_file_gets_what_the_model_gives_in_memory(aerial, town, town_result, tmp_path):
    summary = segment_files(town.name, tmp_path / "out.laz", aerial)
    assert_holds(tmp_path / "out.laz", town_result)
    assert (summary.points, summary.objects) == (len(town), town_result.instance.max())
    assert summary.classes["building"] == (town_result.label == 6).sum()
    assert summary.unknown == town_result.unknown.sum()
    assert [path.name for path in tmp_path.iterdir()] == ["out.laz"]


def test_a_shuffled_file_streams_through_the_disk_to_the_same_result(aerial, town, tmp_path, streamed):
    pp.write(tmp_path / "in.laz", town.select(np.random.default_rng(0).permutation(len(town))))
    cloud = pp.read(tmp_path / "in.laz")
    segment_files(tmp_path / "in.laz", tmp_path / "out.laz", aerial, tile_size=64, objects=tmp_path / "o.csv")
    result = aerial.segment(cloud, tile_size=64)
    pp.write(tmp_path / "whole.laz", cloud, result)
    assert (tmp_path / "out.laz").read_bytes() == (tmp_path / "whole.laz").read_bytes()

    table, expected = pl.read_csv(tmp_path / "o.csv").sort("id"), object_table(cloud, result).sort("id")
    assert table.columns == expected.columns
    assert table.select("id", "class", "points").rows() == expected.select("id", "class", "points").rows()
    for name in ("x", "min_y", "max_z", "confidence", "unknown_score", "height"):
        np.testing.assert_allclose(table[name], expected[name], rtol=0, atol=0.11, err_msg=name)


def test_an_overfull_tile_is_cut_again(aerial, town, town_result, tmp_path, streamed, monkeypatch):
    monkeypatch.setattr(tiling, "MOST_ALONE", 0)
    monkeypatch.setattr(tiling, "MOST_POINTS", len(town) // 8)
    segment_files(town.name, tmp_path / "out.laz", aerial)
    found = pp.read(tmp_path / "out.laz")
    assert np.isfinite(found.fields["unknown_score"]).all()
    assert (found.label == town_result.label).mean() > 0.98


def test_an_outline_that_tiles_cut_is_one_shape(aerial, town, town_result, tmp_path):
    shapes = []
    for name, size in (("whole", None), ("cut", 48)):
        path = tmp_path / f"{name}.geojson"
        segment_files(town.name, tmp_path / f"{name}.las", aerial, tile_size=size, objects=path)
        features = json.loads(path.read_text())["features"]
        assert len({feature["id"] for feature in features}) == len(features)
        shapes.append(shapely.geometry.shape(max(features, key=lambda f: f["properties"]["points"])["geometry"]))
    assert shapely.intersection(*shapes).area > 0.85 * shapely.union(*shapes).area


@given(st.integers(0, 2**32 - 1), st.integers(0, 3000))
def test_buckets_give_back_each_tiles_rows_in_order(tmp_path_factory, seed, memory):
    rng, grid = np.random.default_rng(seed), Grid(1.0, 64)
    xyz = rng.uniform(-100, 100, (200, 3))
    with pytest.MonkeyPatch.context() as patch, spill.Spill(tmp_path_factory.getbasetemp() / "x") as store:
        patch.setattr(spill, "MEMORY", memory)
        buckets = Buckets(store, grid)
        for part in np.split(xyz, np.sort(rng.integers(0, 200, 3))):
            buckets.add(part, {"xyz": part})
        taken = [(len(batch), buckets.take(batch)["xyz"]) for batch in buckets.batches(30)]
        in_order = np.concatenate([rows for _, rows in grid.cut(xyz, margin=0)])
        np.testing.assert_array_equal(np.concatenate([rows for _, rows in taken]), xyz[in_order])
        assert all(parts == 1 or len(rows) <= 30 for parts, rows in taken) and not list(buckets.batches(30))


def test_a_spill_reuses_the_room_of_what_was_taken(tmp_path, monkeypatch):
    monkeypatch.setattr(spill, "MEMORY", 0)
    with spill.Spill(tmp_path / "x") as store:
        taken, kept = store.put(np.zeros(100)), store.put(np.ones(10))
        store.take([taken])
        later = [store.put(np.full(40, value, float)) for value in (2, 3, 4)]
        assert [stored.place for stored in later] == [0, 320, 880]
        np.testing.assert_array_equal(store.take([kept, *later]), np.repeat([1, 2, 3, 4], [10, 40, 40, 40]))


@pytest.mark.parametrize("suffix", [".laz", ".ply"])
@pytest.mark.parametrize(
    "xyz", [np.zeros((0, 3)), [[1, 2, 3]], [[np.nan] * 3], [[0, 0, 0], [np.nan, 1, 1], [1e6, 0, 0]]]
)
def test_empty_lone_and_unplaced_points_pass_through(aerial, tmp_path, xyz, suffix):
    pp.write(tmp_path / "in" / "a.ply", pp.PointCloud(xyz))
    summary = segment_files(tmp_path / "in" / "a.ply", tmp_path / f"out{suffix}", aerial, objects=tmp_path / "a.csv")
    assert summary.ignored == np.isnan(xyz).any(axis=1).sum() <= summary.points - summary.unknown
    assert not segment_files(tmp_path / "in", tmp_path / "folder", aerial, objects=tmp_path / "b.csv").failed
    for path in (tmp_path / f"out{suffix}", tmp_path / "folder" / "a.ply"):
        np.testing.assert_array_equal(np.isnan(pp.read(path).fields["unknown_score"]), np.isnan(xyz).any(axis=1))


def test_our_own_output_can_be_segmented_again(aerial, small, tmp_path):
    paths = [small, *(tmp_path / f"{number}.laz" for number in range(3))]
    for before, after in zip(paths, paths[1:], strict=False):  # noqa: RUF007
        segment_files(before, after, aerial)
    assert paths[1].read_bytes() == paths[3].read_bytes()


def test_outputs_are_refused_before_the_model_is_loaded(small, tmp_path):
    (broken := tmp_path / "broken.safetensors").write_text("never read")
    (taken := tmp_path / "taken.laz").write_text("mine")
    os.link(small, tmp_path / "link.laz")
    pp.write(twin := tmp_path / "other" / small.name, pp.read(small))
    for inputs, output, options, message in [
        (small, taken, {}, "already exists"),
        (small, small, {"overwrite": True}, "is an input"),
        (small, tmp_path / "link.laz", {"overwrite": True}, "is an input"),
        (small, taken / "a.laz", {}, "not a folder"),
        (small, tmp_path / "a.doc", {}, "can't write this kind"),
        (small, tmp_path / "a.csv", {"objects": tmp_path / "a.csv"}, "two outputs"),
        (small, tmp_path / "a.laz", {"objects": tmp_path / "a.shp"}, "as .csv or .geojson"),
        (small.parent, small.parent / "out", {}, "outside the input folder"),
        (small.parent, tmp_path / "a.laz", {}, "is a folder, not a file"),
        ([small, twin], tmp_path / "out", {}, "two outputs"),
        ([small, tmp_path / "absent.laz"], tmp_path / "out", {}, "no such file"),
    ]:
        with pytest.raises(pp.ProtopointError, match=message):
            segment_files(inputs, output, broken, **options)
    assert taken.read_text() == "mine"
    assert not (tmp_path / "out").exists()


def test_the_command_prints_a_summary_and_keeps_classes(small, tmp_path):
    cloud = pp.read(small)
    cloud.label[:100] = 5
    pp.write(small, cloud, overwrite=True)
    run = CliRunner().invoke(app, ["segment", str(small), "-o", str(tmp_path / "o.laz"), "--keep-classes", "5,9"])
    assert run.exit_code == 0
    assert all(word in run.stdout for word in (f"{len(cloud):,} points", "ground", "unknown", "Objects: "))
    assert (pp.read(tmp_path / "o.laz").label[:100] == 5).all()


def test_copc_has_the_same_labels_and_can_be_segmented_again_in_a_folder(aerial, small, tmp_path):
    for origin, output in (small, "a.laz"), (small, "in/a.copc.laz"), (tmp_path / "in", "out"):
        segment_files(origin, tmp_path / output, aerial)
    plain, *others = (pp.read(tmp_path / name) for name in ("a.laz", "in/a.copc.laz", "out/a.copc.laz"))
    for cloud in others:
        assert cloud.source.description.startswith("COPC") and list(cloud.fields) == list(others[0].fields)
        np.testing.assert_array_equal(cloud.label[np.lexsort(cloud.xyz.T)], plain.label[np.lexsort(plain.xyz.T)])


def test_every_real_format_keeps_its_points(aerial, real_data, tmp_path):
    pytest.importorskip("pye57")
    folder = real_data / "formats"
    inputs = sorted(folder.glob("*/*"))
    copy = folder / "las/laspy_simple.copc.laz"  # it has the points of laspy_simple.las
    assert set(inputs) - set(find_clouds(folder)) == {copy}
    summary = segment_files(inputs, tmp_path, aerial)
    segment_files(copy, tmp_path / copy.name, aerial)
    assert not summary.failed
    for path in inputs:
        before, after = pp.read(path), pp.read(tmp_path / output_name(path).name)
        placed = np.isfinite(before.xyz).all(axis=1)
        assert len(after) == len(before) and "nearest_class" in after.fields, path
        if path.name.endswith(".copc.laz"):
            assert after.source.description.startswith("COPC")
            before, after = (cloud.select(np.lexsort(cloud.xyz.T)) for cloud in (before, after))
        np.testing.assert_allclose(after.xyz[placed], before.xyz[placed], rtol=0, atol=1e-5, err_msg=str(path))
