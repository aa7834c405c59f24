import numpy as np
import pytest
from scenes import BOX, FLOOR, shell, sweep
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app
from protopoint.survey import source

pytestmark = pytest.mark.usefixtures("stand_ins")


def room(seed=0):
    xyz = shell(8000, [5, 4, 2.7], seed)
    return pp.PointCloud(xyz, label=np.where(xyz[:, 2] > 0, BOX, FLOOR))


@pytest.mark.parametrize(
    ("kind", "suffix"), [("indoor", "ply"), ("indoor", "laz"), ("street", "pcd"), ("street", "xyz")]
)
def test_a_file_gets_the_model_of_its_kind_and_the_run_says_so(tmp_path, said, kind, suffix):
    pp.write(path := tmp_path / f"scan.{suffix}", pp.PointCloud(room().xyz if kind == "indoor" else sweep(16)))
    summary = pp.segment_files(path, tmp_path / "out.ply")
    assert summary.ready_model == kind and f"Model: {kind}" in said.text
    assert set(summary.classes) == set(pp.load_for(path).classes.names) == {"floor", "box", "pole"}


def test_an_object_is_refused_unless_a_model_is_named(tmp_path):
    pp.write(path := tmp_path / "vase.ply", pp.PointCloud(shell(5000, [0.2, 0.2, 0.4])))
    for given, output in ((path, tmp_path / "out.ply"), (tmp_path, tmp_path.with_name("vases"))):
        with pytest.raises(
            pp.DataError, match=r"vase.ply: .*--units.*protopoint train.*--model aerial\|indoor\|street"
        ):
            pp.segment_files(given, output)
    assert pp.segment_files(path, tmp_path / "out.ply", "indoor").ready_model is None


def test_in_a_folder_the_odd_one_fails_and_a_scrap_follows_the_others(tmp_path):
    clouds = {"a": room(0), "b": pp.PointCloud(sweep(16)), "c": room(1), "d": room(2).select(slice(50))}
    for name, cloud in clouds.items():
        pp.write(tmp_path / "in" / f"{name}.ply", cloud)
    summary = pp.segment_files(tmp_path / "in", tmp_path / "out")
    assert summary.ready_model == "indoor" and [path.stem for path in summary.written] == ["a", "c", "d"]
    assert "b.ply: looks like a street scan, unlike the others" in summary.failed[tmp_path / "in" / "b.ply"]


def test_a_streamed_file_that_begins_with_its_floor_is_read_further(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "CHUNK", 5000)
    monkeypatch.setattr("protopoint.model.verdict._LARGE", 5000)
    xyz = shell(24_000, [5, 4, 2.7])
    pp.write(tmp_path / "room.laz", pp.PointCloud(xyz[np.argsort(xyz[:, 2])]))
    summary = pp.segment_files(tmp_path / "room.laz", tmp_path / "out.laz")
    assert (summary.ready_model, summary.points) == ("indoor", 24_000)


@pytest.mark.parametrize(
    "command", [["explain", "--point", "3"], ["explain", "--rules"], ["evaluate"], ["teach", "--class", "box=2", "-o"]]
)
def test_the_other_commands_choose_too(tmp_path, said, command):
    pp.write(tmp_path / "room.ply", room())
    output = [str(tmp_path / "new.safetensors")] * (command[-1] == "-o")
    ran = CliRunner().invoke(app, [command[0], str(tmp_path / "room.ply"), *command[1:], *output])
    assert ran.exit_code == 0 and "Model: indoor" in said.text and "box" in ran.output


def test_scans_of_two_kinds_are_not_scored_by_one_model(tmp_path):
    pp.write(tmp_path / "room.ply", room())
    pp.write(tmp_path / "road.ply", pp.PointCloud(xyz := sweep(16), label=np.ones(len(xyz), int)))
    assert "unlike the others" in str(CliRunner().invoke(app, ["evaluate", str(tmp_path)]).exception)
