import re
import subprocess
import sys
import tomllib
from dataclasses import replace
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np
import pytest
from scenes import BALL, quick_train, sweep, yard
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app
from protopoint.export.graph import write_onnx

OnnxModel = pytest.importorskip("protopoint.export.runtime").OnnxModel
pytest.importorskip("onnxscript")


def export(*arguments):
    return CliRunner().invoke(app, ["export", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def onnx_file(yard_model_file, tmp_path_factory):
    path = tmp_path_factory.mktemp("onnx") / "yard.onnx"
    export("--model", yard_model_file, "-o", path, "--false-alarm", 0.05)
    return path


def assert_same_answers(found, expected):
    assert (found.nearest_class == expected.nearest_class).mean() > 0.9995
    assert (found.label == expected.label).mean() > 0.999
    np.testing.assert_allclose(found.unknown_score, expected.unknown_score, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("points", [1, 2, 3, 50, None])
def test_onnx_runtime_gives_the_models_answers_for_any_number_of_points(yard_model, onnx_file, points):
    whole = yard(30, strangers=True)
    cloud = pp.PointCloud(whole.xyz[:points] + 6e6, intensity=whole.intensity[:points])
    expected = yard_model.segment(cloud, false_alarm=0.05)
    assert_same_answers(OnnxModel(onnx_file).segment(cloud), expected)
    assert points or (expected.label != expected.nearest_class).any()


def test_tiles_and_points_without_a_position_are_treated_as_segment_treats_them(yard_model, onnx_file):
    cloud = yard(31, lots=4)
    cloud.xyz[5], cloud.xyz[9] = np.nan, 1e6
    expected = yard_model.segment(cloud, false_alarm=0.05, tile_size=8)
    assert_same_answers(OnnxModel(onnx_file).segment(cloud, tile_size=8), expected)
    assert OnnxModel(onnx_file).segment(pp.PointCloud(np.zeros((0, 3)))).label.shape == (0,)


def test_a_scan_that_is_not_upright_is_levelled_as_segment_levels_it(yard_model, onnx_file):
    cloud = pp.PointCloud(sweep(16) * [1, -1, -1])
    expected = yard_model.segment(cloud, false_alarm=0.05)
    assert expected.up == "-z"
    assert_same_answers(OnnxModel(onnx_file).segment(cloud), expected)


def test_a_taught_model_exports_with_its_lesson(yard_model, tmp_path):
    lesson, cloud = yard(32, strangers=True), replace(yard(33, strangers=True), label=None)
    taught = yard_model.teach(lesson, lesson.label == BALL, "shrub", BALL)
    write_onnx(taught, tmp_path / "taught.onnx")
    found = OnnxModel(tmp_path / "taught.onnx").segment(cloud)
    assert_same_answers(found, taught.segment(cloud))
    assert (found.label == BALL).any()


def test_an_exported_model_runs_without_pytorch_warnings_or_telemetry(onnx_file, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    script = (
        "import os, sys; sys.modules['torch'] = None; import numpy, protopoint as pp;"
        "loads = lambda event, about: event == 'import' and about[0] == 'onnxruntime';"
        "sys.addaudithook(lambda *call: loads(*call) and os.environ['ORT_DISABLE_TELEMETRY']);"
        "from protopoint.export.runtime import OnnxModel;"
        "print(len(OnnxModel(sys.argv[1]).segment(pp.PointCloud(numpy.eye(3))).label))"
    )
    run = subprocess.run([sys.executable, "-c", script, onnx_file], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("3\n", "")


def test_the_documented_packages_are_enough_to_run_an_exported_model(onnx_file, tmp_path):
    root = Path(__file__).parents[2]
    documented = re.search(r"pip install (onnxruntime .*)", (root / "docs/export.md").read_text("utf-8"))[1]
    required = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    absent = {re.match(r"[\w-]+", line)[0] for line in required} - set(re.findall(r"[\w-]+", documented))
    modules = [module for module, packages in packages_distributions().items() if absent.intersection(packages)]
    assert {"torch", "polars"} <= set(modules)
    pp.write(tmp_path / "a.laz", replace(cloud := yard(34), crs="EPSG:2154"))
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({modules})); import protopoint as pp;"
        "from protopoint.export.runtime import OnnxModel;"
        "print(len(OnnxModel(sys.argv[1]).segment(pp.read(sys.argv[2])).label))"
    )
    run = subprocess.run([sys.executable, "-c", script, onnx_file, tmp_path / "a.laz"], capture_output=True, text=True)
    assert run.stdout == f"{len(cloud)}\n", run.stderr


def test_an_onnx_file_holds_no_path_of_the_machine(onnx_file):
    content = onnx_file.read_bytes()
    assert b"graph.py" not in content
    assert sys.prefix.encode() not in content


def test_a_copy_without_exemplars_labels_alike(yard_model, yard_model_file, tmp_path):
    export("--model", yard_model_file, "-o", tmp_path / "whole.safetensors", "--exemplars")
    assert len(pp.load(tmp_path / "whole.safetensors", "cpu").exemplars()) == len(yard_model.exemplars()) > 0
    export("--model", yard_model_file, "-o", tmp_path / "shared.safetensors")
    shared, cloud = pp.load(tmp_path / "shared.safetensors", "cpu"), yard(34)
    assert (shared.exemplars(), shared.memory) == ([], None)
    np.testing.assert_array_equal(shared.segment(cloud).label, yard_model.segment(cloud).label)


def test_what_cannot_be_exported_is_refused_and_nothing_is_replaced(yard_model_file, onnx_file, tmp_path):
    for output, cause in ((tmp_path / "a.pt", "must end in"), (onnx_file, "already exists")):
        with pytest.raises(pp.FileError, match=cause):
            export("--model", yard_model_file, "-o", output)
    with pytest.raises(pp.FileError, match="is an input"):
        export("--model", yard_model_file, "-o", yard_model_file, "--no-exemplars", "--overwrite")
    with pytest.raises(pp.ModelError, match="not unet with linear"):
        write_onnx(quick_train(epochs=0.1, settings={"head.name": "linear"}), tmp_path / "linear.onnx")
    with pytest.raises(pp.ModelError, match="not an ONNX model"):
        OnnxModel(yard_model_file)
    assert not list(tmp_path.iterdir())
