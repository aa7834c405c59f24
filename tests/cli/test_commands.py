import json
import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scenes import BALL, QUICK, yard

import protopoint as pp
from protopoint import cli
from protopoint.model.choice import ready_model_for


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs the command in this process; gives its exit status, or its one-line error, and its output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("protopoint.cli.console.show_log", lambda: None)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["protopoint", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, capsys.readouterr().out

    return command


def test_help_loads_nothing_heavy():
    code = "import sys, protopoint.cli.app; print({'torch', 'numba', 'numpy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"


def test_from_a_folder_of_tiles_to_an_explained_and_taught_model(run, tmp_path):
    for seed in range(3):
        pp.write(tmp_path / "tiles é" / f"[red]{seed}.ply", yard(seed))
    pp.write("site.ply", replace(site := yard(9, strangers=True), label=np.where(site.label == BALL, 64, 0)))
    quick = [f"--set={key}={value}" for key, value in QUICK.items()]

    status, text = run("train", "tiles é", "-o", "m.safetensors", "--epochs", 10, *quick)
    assert status == 0 and "holds no points of your scans" in text
    (private,) = tmp_path.glob("m.*.private")
    assert {path.name for path in tmp_path.glob("m.*")} == {"m.safetensors", private.name, "m.curves.png"}
    assert "already exists" in run("train", "tiles é", "-o", "m.safetensors")[0]
    assert "patches of training points" in run("info", "m.safetensors")[1]

    assert run("segment", "tiles é", "-o", "out", "--model", "m.safetensors", "--false-alarm", 0)[0] == 0
    options = "--model", "m.safetensors", "--false-alarm", 0, "--json", "a.json", "--report", "a.html"
    assert run("evaluate", "tiles é", *options)[0] == 0
    assert run("evaluate", "tiles é", "--predictions", "out", "--json", "b.json")[0] == 0
    direct, from_files = (json.loads((tmp_path / name).read_text())["miou"] for name in ("a.json", "b.json"))
    assert "Prototypes" not in (tmp_path / "a.html").read_text()  # they would show the training data
    assert direct == pytest.approx(from_files) and direct > 50

    options = "--model", "m.safetensors", "--data", "tiles é", "--json", "why.json", "--picture", "why.png"
    status, text = run("explain", "site.ply", "--point", 7, *options)
    exemplar = json.loads((tmp_path / "why.json").read_text())["winner"]["exemplar"]
    assert status == 0 and exemplar["file"] in text and "[red]" in text
    assert pp.read(exemplar["file"]).xyz[exemplar["point"]].tolist() == exemplar["position"]
    assert run("explain", "--model", "m.safetensors", "--rules")[1].count("THEN") == 3

    assert run("teach", "site.ply", "--model", "m.safetensors", "--class", "shrub=64", "-o", "t.safetensors")[0] == 0
    assert np.mean(pp.load("t.safetensors").segment(site).label[site.label == BALL] == 64) > 0.85


@pytest.mark.usefixtures("stand_ins")
@pytest.mark.parametrize(("kind", "name"), [("street", "street"), ("indoor", "room")])
def test_the_demo_shows_the_other_kinds(run, tmp_path, kind, name):
    assert run("demo", kind, "-o", "demo")[0] == 0
    labelled = pp.read(tmp_path / "demo" / f"{name}.laz")
    assert set(labelled.fields["nearest_class"]) <= set(pp.load(kind).classes.codes)
    assert ready_model_for([labelled]) == kind  # as the command that it suggests next will find
    assert (tmp_path / "demo" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "demo" / f"{name}-objects.csv").read_text().startswith('"id"')


def test_the_demo_labels_its_town(run, tmp_path):
    assert run("demo", "-o", "town")[0] == 0
    town = pp.read(tmp_path / "town" / "town.laz")
    truth = town.fields["input_class"]
    assert np.mean(town.label[truth == 6] == 6) > 0.85
    assert all((tmp_path / "town" / name).read_bytes().startswith(b"\x89PNG") for name in ("town.png", "hillshade.png"))
    assert (tmp_path / "town" / "objects.csv").read_text().count('"high-vegetation"') > 20
    assert "building" in run("info", "town/town.laz")[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "raw.ply", "-o", "m.safetensors"], "raw.ply"),
        (["train", "raw.ply", "-o", "raw.ply", "--overwrite"], "must end in .safetensors"),
        (["train", "raw.ply", "-o", "m.safetensors", "--resume"], "no checkpoint"),
        (["train", "raw.ply", "-o", "m.safetensors", "--minutes", 1, "--epochs", 1], "not both"),
        (["evaluate", "raw.ply", "--model", "raw.ply"], "not a protopoint model"),
        (["teach", "raw.ply", "--class", "crane", "-o", "m.safetensors"], "NAME=CODE"),
        (["explain", "raw.ply"], "--point"),
        (["explain", "raw.ply", "--point", 0, "--model", "aerial", "--device", "abacus"], "not available"),
        (["info", "absent.laz"], "absent.laz"),
    ],
)
def test_a_mistake_gets_one_line_and_a_failing_status(run, arguments, cause):
    pp.write("raw.ply", pp.PointCloud(yard(lots=1).xyz))
    message, _ = run(*arguments)
    assert isinstance(message, str) and cause in message and "\n" not in message


@pytest.mark.parametrize(
    "command",
    [
        "evaluate data/a.ply --json data/a.ply",
        "evaluate data --report link/a.ply",
        "evaluate data --json hard.json",
        "evaluate data --json data/000000.label",
        "evaluate data --model m.safetensors --json m.safetensors",
        "evaluate data --classes c.toml --json c.toml",
        "evaluate data --predictions out --json out/a.ply",
        "evaluate data --json new.json --report NEW.json",
        "evaluate data --json new --report new/a.html",
        "explain data/a.ply --point 0 --picture data/a.ply",
        "explain --rules --data data --json data/a.ply",
        "explain data/a.ply --point 0 --json new.png --picture ./new.png",
        "teach data --class crane=64 --model m.safetensors -o m.safetensors",
        "train data --from m.safetensors -o m.safetensors",
        "train data --recipe c.toml -o linked.safetensors",
        "train data --classes c.toml -o linked.safetensors",
        "train data --val out -o scan.safetensors",
        "export --model m.safetensors -o m.safetensors",
        "segment data/a.ply --model m.safetensors -o model.ply",
        "segment data/000000.bin -o data/000000.label",
        "segment data/000000.bin -o data --submission semantickitti-semantic",
        "segment out/a.ply -o new.csv --objects New.csv",
    ],
)
def test_no_output_replaces_an_input_or_another_output(run, tmp_path, command):
    for name in ("data/a.ply", "out/a.ply", "data/000000.bin"):
        pp.write(name, pp.PointCloud(np.eye(3), label=[1, 2, 3]))
    for name in ("m.safetensors", "c.toml"):
        (tmp_path / name).write_text("never read")
    links = {
        "link": "data",
        "linked.safetensors": "c.toml",
        "scan.safetensors": "out/a.ply",
        "model.ply": "m.safetensors",
    }
    for link, target in links.items():
        (tmp_path / link).symlink_to(target)
    os.link("data/a.ply", "hard.json")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    message, _ = run(*command.split(), "--overwrite")
    assert any(cause in message for cause in ("is an input", "two outputs", "new is not a folder"))
    assert before == {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}


def test_an_earlier_output_inside_a_data_folder_can_be_replaced(run, tmp_path):
    for name in ("data/a.ply", "out/a.ply"):
        pp.write(name, pp.PointCloud(np.eye(3), label=[1, 2, 3]))
    (tmp_path / "data" / "scores.json").write_text("old")
    command = "evaluate", "data", "--predictions", "out", "--json", "data/scores.json"
    assert "already exists" in run(*command)[0]
    assert run(*command, "--overwrite")[0] == 0
    assert json.loads((tmp_path / "data" / "scores.json").read_text())["miou"] == 100


def test_sigterm_stops_a_command_and_leaves_no_draft(run, tmp_path, monkeypatch):
    pp.write("a.ply", pp.PointCloud(np.eye(3)))
    monkeypatch.setattr(os, "fsync", lambda file: signal.raise_signal(signal.SIGTERM))
    assert run("segment", "a.ply", "-o", "b.laz")[0] == 130
    assert [path.name for path in tmp_path.iterdir()] == ["a.ply"]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_checkpoint_given_in_python_replaces_no_input(tmp_path):
    pp.write(tmp_path / "a.ply", yard(lots=1))
    with pytest.raises(pp.FileError, match="is an input"):
        pp.train(tmp_path, epochs=1, checkpoint=tmp_path / "a.ply")


def test_explain_says_where_segment_keeps_the_files_label(run, yard_model, yard_model_file, tmp_path):
    pp.write("out.ply", cloud := yard(5, lots=2), yard_model.segment(cloud))
    edited = pp.read("out.ply")
    edited.label[7] = 77
    pp.write("edited.ply", edited)
    written = yard_model.segment(pp.read("edited.ply")).label
    for point in (7, 8):
        _, text = run("explain", "edited.ply", "--model", yard_model_file, "--point", point, "--json", f"{point}.json")
        assert ("segment writes 77 here" in text) == (point == 7)
        assert json.loads((tmp_path / f"{point}.json").read_text())["written_label"] == written[point]
