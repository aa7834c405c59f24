import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scenes import BALL, QUICK, yard

import protopoint as pp
from protopoint import cli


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
    assert status == 0 and "patches of the training scans" in text
    assert {path.name for path in tmp_path.glob("m.*")} == {"m.safetensors", "m.curves.png"}
    assert "already exists" in run("train", "tiles é", "-o", "m.safetensors")[0]
    assert "patches of real training points" in run("info", "m.safetensors")[1]

    assert run("segment", "tiles é", "-o", "out", "--model", "m.safetensors", "--false-alarm", 0)[0] == 0
    assert run("evaluate", "tiles é", "--model", "m.safetensors", "--json", "a.json", "--report", "a.html")[0] == 0
    assert run("evaluate", "tiles é", "--predictions", "out", "--json", "b.json")[0] == 0
    direct, from_files = (json.loads((tmp_path / name).read_text())["miou"] for name in ("a.json", "b.json"))
    assert direct == pytest.approx(from_files) and direct > 50

    options = "--model", "m.safetensors", "--data", "tiles é", "--json", "why.json", "--picture", "why.png"
    status, text = run("explain", "site.ply", "--point", 7, *options)
    exemplar = json.loads((tmp_path / "why.json").read_text())["winner"]["exemplar"]
    assert status == 0 and exemplar["file"] in text and "[red]" in text
    assert pp.read(exemplar["file"]).xyz[exemplar["point"]].tolist() == exemplar["position"]
    assert run("explain", "--model", "m.safetensors", "--rules")[1].count("THEN") == 3

    assert run("teach", "site.ply", "--model", "m.safetensors", "--class", "shrub=64", "-o", "t.safetensors")[0] == 0
    assert np.mean(pp.load("t.safetensors").segment(site).label[site.label == BALL] == 64) > 0.85


def test_the_demo_labels_its_town_and_flags_the_crane(run, tmp_path):
    assert run("demo", "-o", "town")[0] == 0
    town = pp.read(tmp_path / "town" / "town.laz")
    truth = town.fields["input_class"]
    assert np.mean(town.label[truth == 6] == 6) > 0.85
    assert np.mean(town.label[truth == 64] == 1) > 10 * np.mean(town.label[truth != 64] == 1)
    assert (tmp_path / "town" / "town.png").read_bytes().startswith(b"\x89PNG")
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
        (["explain", "raw.ply", "--point", 0, "--device", "abacus"], "not available"),
        (["info", "absent.laz"], "absent.laz"),
    ],
)
def test_a_mistake_gets_one_line_and_a_failing_status(run, arguments, cause):
    pp.write("raw.ply", pp.PointCloud(yard(lots=1).xyz))
    message, _ = run(*arguments)
    assert isinstance(message, str) and cause in message and "\n" not in message
