"""A scan that is not upright gets the answers of the upright one, in its own coordinates, by every way in."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app
from protopoint.simulation import simulate
from protopoint.survey import source
from protopoint.viewer import Session

POSES = {"is tilted by 2": (5, 25), "is upside down": (180, 0), "has y up": (-90, 0)}
AS_UPRIGHT = 0.9  # the share of labels; voxels fall differently once a scan has been turned


@pytest.fixture(scope="module")
def model():
    return pp.load("street", "cpu")


@pytest.fixture(scope="module")
def upright():
    scan = simulate("street", 9001, world="town", scanner="32", columns=600, intensity="calibrated")
    return pp.PointCloud(scan.xyz, intensity=scan.intensity, label=scan.label)


@pytest.fixture(scope="module")
def expected(model, upright):
    return model.segment(replace(upright, label=None))


def posed(cloud, angles):
    return replace(cloud, xyz=Rotation.from_euler("xy", angles, degrees=True).apply(cloud.xyz), label=None)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@settings(max_examples=5)
@given(st.sampled_from([0, 180]), st.floats(-8, 8), st.floats(8, 35))
def test_the_api_levels_a_sweep_and_leaves_it_unchanged(model, upright, expected, flip, roll, pitch):
    cloud = posed(upright, (flip + roll, pitch))
    result = model.segment(cloud)
    assert np.mean(result.label == expected.label) > AS_UPRIGHT
    assert result.up and cloud.up is None and expected.up is None


@pytest.mark.parametrize(("pose", "suffix"), list(zip(POSES, ["laz", "pcd", "ply"], strict=True)))
def test_the_command_says_so_and_keeps_the_coordinates(tmp_path, monkeypatch, said, upright, expected, pose, suffix):
    monkeypatch.setattr(source, "CHUNK", len(upright) - 500)
    pp.write(path := tmp_path / f"sweep.{suffix}", posed(upright, POSES[pose]))
    run("segment", path, "-o", tmp_path / f"out.{suffix}", "--objects", tmp_path / "objects.csv")
    given, written = pp.read(path), pp.read(tmp_path / f"out.{suffix}")
    assert said.text.count("levelled for the network") == 1 and pose in said.text and "Model: street" in said.text
    assert np.array_equal(written.xyz, given.xyz) and written.up is None
    assert np.mean(written.label == expected.label) > AS_UPRIGHT

    car = pl.read_csv(tmp_path / "objects.csv").filter(pl.col("class") == "car").sort("points").row(-1, named=True)
    centre = written.xyz[written.instance == car["id"]].mean(axis=0)
    assert [car[f"base_{axis}"] for axis in "xyz"] == approx(centre, abs=2) and car["height"] < 2.3


def test_each_sweep_of_a_folder_has_its_own_pose_unless_up_is_given(tmp_path, said, upright, expected):
    for name, angles in {"a": (0, 0), "b": (0, 25), "c": (180, 0)}.items():
        pp.write(tmp_path / "in" / f"{name}.ply", posed(upright, angles))
    summary = pp.segment_files(tmp_path / "in", tmp_path / "out")
    assert len(summary.written) == 3 and said.text.count("levelled for the network") == 2
    assert all(np.mean(pp.read(path).label == expected.label) > AS_UPRIGHT for path in summary.written)

    run("segment", tmp_path / "in" / "c.ply", "-o", tmp_path / "c.ply", "--model", "street", "--up", "z")
    assert said.text.count("levelled for the network") == 2
    assert np.mean(pp.read(tmp_path / "c.ply").label == expected.label) < 0.7


def test_explain_evaluate_and_the_viewer_level_too(tmp_path, model, upright, expected):
    pp.write(path := tmp_path / "sweep.ply", posed(upright, (180, 0)))
    cloud = pp.read(path)
    result, point = model.segment(cloud), len(cloud) // 2
    assert np.mean(result.label == expected.label) > 0.99

    run("explain", path, "--point", point, "--json", tmp_path / "why.json")
    why = json.loads((tmp_path / "why.json").read_text())
    assert why["label"] == result.label[point] and why["position"] == approx(cloud.xyz[point])

    scores = [pp.evaluate(model, replace(one, label=upright.label)).miou for one in (cloud, upright)]
    assert scores[0] == approx(scores[1], rel=0.02)

    session = Session(cloud, model, source=path, folder=tmp_path / "saved")
    session.save_cloud()
    [saved] = map(pp.read, (tmp_path / "saved").glob("*.ply"))
    assert np.array_equal(saved.xyz, cloud.xyz) and saved.up is None and np.array_equal(saved.label, result.label)


def test_every_use_of_a_model_refuses_millimetres(tmp_path, model, upright):
    cloud = replace(upright, xyz=upright.xyz * 1000)
    pp.write(tmp_path / "a.ply", cloud)
    for use in (
        lambda: model.segment(cloud),
        lambda: model.explain(cloud, 0),
        lambda: model.teach(cloud, np.arange(99), "crane", 98),
        lambda: pp.evaluate(model, cloud),
        lambda: pp.segment_files(tmp_path / "a.ply", tmp_path / "b.ply", model),
        lambda: Session(cloud, model, folder=tmp_path),
    ):
        with pytest.raises(pp.DataError, match="--units mm"):
            use()
