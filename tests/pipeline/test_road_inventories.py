"""A street's terrain, poles and ASPRS codes, through the command."""

from dataclasses import replace

import laspy
import numpy as np
import polars as pl
import pytest
import rasterio
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app
from protopoint.simulation import class_file, simulate
from protopoint.vocabulary.asprs import in_codes, nearest_codes

GROUND, POLE = (40, 48, 72), 80


def run(*arguments):
    CliRunner().invoke(app, ["segment", *map(str, arguments), "--model", "street"], catch_exceptions=False)


@pytest.fixture(scope="module")
def truth():
    return simulate("street", 5, world="suburb", scanner="profiler", intensity="calibrated", colour=False)


@pytest.fixture(scope="module")
def folder(truth, tmp_path_factory):
    folder = tmp_path_factory.mktemp("road")
    pp.write(folder / "in.laz", pp.PointCloud(truth.xyz, intensity=truth.intensity))
    products = "--dtm", folder / "dtm.tif", "--objects", folder / "poles.csv", "--report", folder / "qa.html"
    run(folder / "in.laz", "-o", folder / "out.laz", "--height", "--codes", "asprs", *products)
    return folder


def test_a_street_has_terrain_heights_and_maps(truth, folder):
    is_ground = np.isin(truth.label, GROUND)
    assert np.quantile(np.abs(pp.read(folder / "out.laz").fields["height_above_ground"][is_ground]), 0.9) < 0.05
    with rasterio.open(folder / "dtm.tif") as raster:
        found = np.ravel(list(raster.sample(truth.xyz[is_ground][::200, :2])))
    assert np.median(np.abs(found - truth.xyz[is_ground][::200, 2])) < 0.02
    assert 'alt="Terrain"' in (folder / "qa.html").read_text()


def test_poles_have_a_base_and_a_height():
    model, matched = pp.load("street", "cpu"), []
    for seed in range(1, 9):
        truth = simulate("street", seed, world="suburb", scanner="profiler", intensity="calibrated", colour=False)
        cloud = pp.PointCloud(truth.xyz, intensity=truth.intensity)
        listed = pp.object_table(cloud, model.segment(cloud)).filter(pl.col("class") == "pole")
        bases, heights = listed.select("base_x", "base_y", "base_z").to_numpy(), listed["height"].to_numpy()
        for number in np.flatnonzero(np.bincount(truth.instance * (truth.label == POLE)) > 100)[1:]:
            xyz = truth.xyz[truth.instance == number]
            is_there = np.linalg.norm(bases - xyz[xyz[:, 2].argmin()], axis=1) < 0.5
            matched.append((np.abs(heights[is_there] - np.ptp(xyz[:, 2])) < 0.8).any())
    assert len(matched) >= 2 and np.mean(matched) >= 0.5


def test_asprs_codes_are_written_and_a_second_run_takes_none_for_an_edit(folder):
    written = laspy.read(folder / "out.laz")
    label, nearest = np.asarray(written.classification), np.asarray(written["nearest_class"])
    for own, asprs in {40: 11, 48: 2, 50: 6, 70: 5, 10: 1}.items():
        assert np.mean(label[nearest == own] == asprs) > 0.9
    assert set(label) <= {1, 2, 5, 6, 11} and pp.read(folder / "out.laz").asprs
    run(folder / "out.laz", "-o", folder / "again.laz")
    again = pp.read(folder / "again.laz")
    assert not again.asprs and np.mean(again.label == nearest) > 0.9


def test_a_producers_kept_code_is_not_taken_for_the_models():
    classes = pp.ClassSet.read(class_file("street"))
    cloud = pp.PointCloud(np.eye(3), label=np.array([11, 0, 0]), asprs=True)
    result = pp.Result(np.array([11, 11, 40]), np.array([40, 11, 40]), *np.zeros((3, 3)), classes)
    assert in_codes("asprs", cloud, result).label.tolist() == [11, 1, 11]
    assert dict(zip(classes.names, nearest_codes(classes), strict=True))["terrain"] == 2
    with pytest.raises(pp.SettingError, match="only be asprs"):
        in_codes("kitti", cloud, result)


def test_sweeps_in_frames_of_their_own_make_no_one_raster(tmp_path):
    for seed in range(2):
        sweep = simulate("street", seed, scanner="16", columns=300)
        pp.write(tmp_path / "in" / f"{seed}.ply", replace(sweep, label=None, instance=None))
    with pytest.raises(pp.SettingError, match="coordinates of their own"):
        run(tmp_path / "in", "--dtm", tmp_path / "dtm.tif")
    run(tmp_path / "in", "--report", tmp_path / "qa.html")
    assert "no maps" in (tmp_path / "qa.html").read_text()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('terrain = ["mud"]\n[classes]\nsand = [1]', "not a class"),
        ('[classes]\nsand = [1]\nterrain = ["sand"]', "before"),
        ('trees = ["bark"]\n[classes]\nleaf = [1]', "not a class"),
        ('trees = ["leaf"]\nthings = ["leaf"]\n[classes]\nleaf = [1]', "already"),
        ('[classes]\nleaf = [1]\ntrees = ["leaf"]', "before"),
    ],
)
def test_a_wrong_list_of_terrain_or_trees_is_refused(tmp_path, text, words):
    (tmp_path / "classes.toml").write_text(text)
    with pytest.raises(pp.SettingError, match=words):
        pp.ClassSet.read(tmp_path / "classes.toml")
