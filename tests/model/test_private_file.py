"""What a model holds of the user's scans stays out of the file that they share."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from scenes import BALL, yard
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app
from protopoint.model.storage import private_file

STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def model():
    return pp.load(STORED / "format-3.safetensors", "cpu")


@pytest.fixture(scope="module")
def other():
    return pp.load(STORED / "format-2.safetensors", "cpu")


def points_of(model):
    return [exemplar.point for exemplar in model.exemplars()]


def test_a_model_finds_its_private_file_when_renamed_or_linked(model, tmp_path):
    private = model.save(tmp_path / "site [1].safetensors")
    assert {name.partition(".")[0] for name in load_file(private)} == {"exemplars", "memory"}
    renamed = (tmp_path / "site [1].safetensors").rename(tmp_path / "best.safetensors")
    (link := tmp_path / "links" / "latest.safetensors").parent.mkdir()
    link.symlink_to(renamed)
    for path in (renamed, link):
        loaded = pp.load(path, "cpu")
        assert points_of(loaded) == points_of(model) and torch.equal(loaded.memory.rows, model.memory.rows)


@pytest.mark.parametrize("fault", ["missing", "foreign", "cut", "flipped"])
def test_a_private_file_that_is_not_the_models_own_is_never_shown(model, other, tmp_path, fault):
    private = model.save(path := tmp_path / "site.safetensors")
    content = private.read_bytes()
    match fault:
        case "missing":
            private.unlink()
        case "foreign":
            other.save(tmp_path / "other.safetensors").replace(private)
        case "cut":
            private.write_bytes(content[:1000])
        case "flipped":
            private.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    loaded = pp.load(path, "cpu")
    assert (loaded.exemplars(), loaded.memory, loaded.card) == ([], None, model.card)


def test_overwriting_removes_the_old_private_file_unless_a_backup_needs_it(model, other, tmp_path):
    path = tmp_path / "site.safetensors"
    model.save(tmp_path / "draft.safetensors")
    (tmp_path / "draft.safetensors").rename(path)
    private = other.save(path)
    assert set(tmp_path.iterdir()) == {path, private}
    assert other.save(path) == private and points_of(pp.load(path, "cpu")) == points_of(other)

    backup = shutil.copy(path, tmp_path / "site.safetensors.bak")
    model.save(path)
    assert points_of(pp.load(backup, "cpu")) == points_of(other)
    assert model.save(path, exemplars=False) is None
    assert set(tmp_path.iterdir()) == {path, backup, private}


def test_a_refused_save_changes_nothing(model, other, tmp_path):
    private = model.save(path := tmp_path / "site.safetensors")
    with pytest.raises(pp.FileError, match="already exists"):
        other.save(path, overwrite=False)
    assert set(tmp_path.iterdir()) == {path, private}


@pytest.mark.skipif(sys.platform == "win32", reason="it has no modes")
def test_the_private_file_is_no_more_readable_than_the_model(model, tmp_path):
    (path := tmp_path / "site.safetensors").touch(0o600)
    assert model.save(path).stat().st_mode & 0o777 == 0o600


def test_a_received_model_cannot_point_outside_its_folder(model, tmp_path):
    model.save(path := tmp_path / "site.safetensors")
    with safe_open(path, "pt") as file:
        metadata = file.metadata() | {"private-sha256": "/../**/*"}
    save_file(load_file(path), received := tmp_path / "received.safetensors", metadata)
    assert private_file(received) is None
    assert model.save(received).parent == tmp_path


def test_an_embedded_model_is_one_whole_file(model, tmp_path):
    assert model.save(path := tmp_path / "ready.safetensors", embed=True) is None
    assert list(tmp_path.iterdir()) == [path] and points_of(pp.load(path, "cpu")) == points_of(model)


def test_a_shared_model_can_be_taught_and_explained_and_its_new_file_holds_no_points(model, tmp_path):
    model.save(shared := tmp_path / "shared.safetensors").unlink()
    cloud, taught = yard(50, strangers=True), tmp_path / "taught.safetensors"
    balls = cloud.label == BALL
    pp.write(scan := tmp_path / "scan.ply", replace(cloud, label=np.where(balls, 77, 0)))

    def run(*words):
        done = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        return " ".join(done.output.split())

    said = run("teach", scan, "--model", shared, "--class", "another=77", "-o", taught)
    assert private_file(taught).name in said
    assert all(name.startswith("network.") for name in load_file(taught))
    answers = pp.load(taught, "cpu").segment(cloud).nearest_class
    assert np.mean(answers[balls] == 77) > 0.85 and np.mean(answers[~balls] == 77) < 0.02
    point = np.flatnonzero(balls & (answers == 77))[0]
    assert "exemplar: point" in run("explain", scan, "--model", taught, "--point", point)
    assert "without its exemplars" in run("explain", scan, "--model", shared, "--point", point)
