"""What a user and a producer gave survives later runs, and what follows from it is made again."""

from dataclasses import replace

import laspy
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app

GROUND, BUILDING, NOISE, RAIL = 2, 6, 7, 10
OURS = ("nearest_class", "confidence", "unknown_score", "instance", "input_class")


def segment(source, output, *options):
    run = CliRunner().invoke(app, ["segment", str(source), "-o", str(output), "--overwrite", *map(str, options)])
    assert run.exit_code == 0, run.output or run.exception
    return pp.read(output) if output.suffix else None


def edit(path, rows=(), label=0, drop=()):
    """As another tool would."""
    cloud = laspy.read(path)
    cloud.classification[rows] = label
    if drop:
        cloud.remove_extra_dims(list(drop))
    cloud.write(path)


@pytest.fixture(scope="module")
def corner(town):
    return town.select((town.xyz - town.xyz.min(axis=0))[:, :2].max(axis=1) < 55)


@pytest.fixture(scope="module")
def delivered(corner, tmp_path_factory):
    """The bytes of our output for a file whose producer marked 40 points as rail and 10 as noise."""
    folder, label = tmp_path_factory.mktemp("delivered"), np.ones(len(corner), np.uint8)
    label[:40], label[40:50] = RAIL, NOISE
    pp.write(folder / "in.laz", replace(corner, label=label))
    segment(folder / "in.laz", folder / "out.laz")
    return (folder / "out.laz").read_bytes()


@settings(max_examples=6)
@given(drop=st.sets(st.sampled_from(OURS)), only_unclassified=st.booleans())
def test_edits_and_a_producers_classes_survive_dropped_fields(delivered, tmp_path_factory, drop, only_unclassified):
    (path := tmp_path_factory.mktemp("dropped") / "a.laz").write_bytes(delivered)
    ground = np.flatnonzero(pp.read(path).label == GROUND)
    edit(path, ground[:20], BUILDING)
    edit(path, ground[20:40], 1, drop)
    before = pp.read(path).label
    for name in ("b.laz", "c.laz"):
        after = segment(path, path := path.with_name(name), *["--only-unclassified"] * only_unclassified)
        np.testing.assert_array_equal(after.label[ground[:40]], before[ground[:40]])
        assert after.label[:50].tolist() == [RAIL] * 40 + [NOISE] * 10
        assert not after.instance[[*range(50), *ground[20:40]]].any()


def test_a_producers_classes_come_back_after_another_model(delivered, yard_model_file, tmp_path):
    (tmp_path / "a.laz").write_bytes(delivered)
    between = segment(tmp_path / "a.laz", tmp_path / "b.laz", "--model", yard_model_file)
    assert RAIL not in between.label
    np.testing.assert_array_equal(segment(between.name, tmp_path / "c.laz").label, pp.read(tmp_path / "a.laz").label)


@pytest.mark.parametrize("route", [["a.laz", "b.laz"], ["a.ply", "b.laz", "c.laz"]])
def test_an_inputs_own_codes_are_never_taken_for_a_producers(corner, tmp_path, route):
    pp.write(path := tmp_path / "in.ply", pp.PointCloud(corner.xyz, label=np.full(len(corner), RAIL)))
    for name in route:
        after = segment(path, path := tmp_path / name)
        assert RAIL not in after.label and (after.fields["input_class"] == RAIL).all()


def test_a_correction_to_building_is_an_object_with_a_footprint(delivered, tmp_path):
    (path := tmp_path / "a.laz").write_bytes(delivered)
    cloud = pp.read(path)
    gaps = KDTree(cloud.xyz[cloud.label == BUILDING, :2]).query(cloud.xyz[:, :2])[0]
    stands_apart = (cloud.label == 5) & ~np.isin(cloud.instance, cloud.instance[gaps < 2])  # or it would join a house
    tree = np.flatnonzero(cloud.instance == np.bincount(cloud.instance[stands_apart]).argmax())
    edit(path, tree, BUILDING)
    after = segment(path, tmp_path / "b.laz", "--objects", tmp_path / "o.csv")
    number = np.bincount(after.instance[tree]).argmax()
    row = pl.read_csv(tmp_path / "o.csv").row(by_predicate=pl.col("id") == number, named=True)
    assert np.mean(after.instance[tree] == number) > 0.9
    assert row["class"] == "building" and row["nearest_class"] == "high-vegetation" and row["footprint_area"] > 5


def test_heights_follow_an_edit_though_the_next_run_does_not_ask_for_them(aerial, corner, tmp_path):
    pp.write(tmp_path / "in.laz", corner)
    first = segment(tmp_path / "in.laz", tmp_path / "a.laz", "--height")
    roof = np.flatnonzero(first.label == BUILDING)
    edit(first.name, roof, GROUND)
    in_memory = aerial.segment(pp.read(first.name)).height_above_ground
    for heights in (segment(first.name, tmp_path / "b.laz").fields["height_above_ground"], in_memory):
        assert np.median(first.fields["height_above_ground"][roof]) > 3 and abs(np.median(heights[roof])) < 0.2


def test_freezing_leaves_a_wholly_unclassified_tile_to_the_model(aerial, corner, tmp_path, said):
    west, checked = corner.xyz[:, 0] < corner.xyz[:, 0].mean(), aerial.segment(corner).label == GROUND
    checked[::2] = False
    cloud = replace(corner, label=np.where(west & checked, GROUND, 1).astype("u1"))
    for name, side in ("west", west), ("east", ~west):
        pp.write(tmp_path / "in" / f"{name}.laz", cloud.select(side))
    segment(tmp_path / "in", tmp_path / "out", "--freeze", "2,9")
    assert "east.laz: has no classes to freeze" in said.text and "west.laz: has no" not in said.text
    np.testing.assert_array_equal(pp.read(tmp_path / "out" / "west.laz").label == GROUND, checked[west])
    assert np.mean(pp.read(tmp_path / "out" / "east.laz").label[checked[~west]] == GROUND) > 0.99
    assert np.mean(aerial.segment(cloud.select(~west), freeze=[2, 9]).label[checked[~west]] == GROUND) > 0.99
