"""A scan's work comes back whatever has happened to its file, and whichever model it is opened with."""

import shutil
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scenes import BALL, BOX, CONE, FLOOR, POLE, yard
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app
from protopoint.viewer import Viewer
from protopoint.viewer.journal import Step
from protopoint.viewer.journal_files import digest_of
from protopoint.viewer.legend import Legend
from protopoint.viewer.reconcile import reconciled

# Written by an earlier release, with a model that is gone. Never write it again: a new format adds its own.
STORED = Path(__file__).parent / "stored"
STORED_NAMES = {FLOOR: "floor", BOX: "box", POLE: "pole", 20: "shrub", 21: "cone", 255: "", -1: None}


def own_names(session):
    """Each point's class as the user gave it: empty for no class, and None where they gave none."""
    names = session.legend.names | {session.legend.blank: "", -1: None}
    return [names[code] for code in session.labelling.marks.codes.tolist()]


@pytest.fixture(scope="module")
def other_model():
    """It has ASPRS classes, and 64 is a barn."""
    return pp.load(Path(__file__).parents[1] / "model/stored/format-3.safetensors", "cpu")


@pytest.fixture
def stored(tmp_path):
    """The scan, under a new name, and its journal."""
    shutil.copytree(STORED, tmp_path / "saved")
    return Path(shutil.move(tmp_path / "saved/yard.npz", tmp_path / "renamed.npz"))


@pytest.mark.parametrize(("labels", "with_model"), [(None, True), (None, False), ("none", True), ("file", False)])
def test_an_earlier_releases_journal_keeps_every_label(open_scan, stored, other_model, labels, with_model):
    expected, model = np.load(STORED / "labels.npz"), other_model if with_model else None
    names = [STORED_NAMES[code] for code in expected["own"].tolist()]
    session = open_scan(stored, model, labels=labels)
    assert np.array_equal(session.labelling.marks.codes, expected["own"]) and own_names(session) == names
    assert np.array_equal(session.labelling.marks.taught, expected["taught"])
    assert np.mean(session.labelling.codes == expected["shown"]) > 0.97  # those are its Learn's
    assert any("the model that Learn made" in note for note in session.notes)

    session.redo()
    assert (session.labelling.codes[session.cloud.label == FLOOR] == POLE).all()
    for _ in range(3):  # to before Learn, where the model that it is opened with gives the codes other meanings
        session.undo()
    after_learn = (session.cloud.label == BOX) & (expected["own"] == 20)
    assert own_names(open_scan(stored, model, labels=labels)) == np.where(after_learn, None, names).tolist()
    [older] = STORED.glob("*.journal")
    assert (session.folder / older.name).read_bytes() == older.read_bytes()


def test_the_digest_that_names_stored_journals_stays():
    cloud = pp.read(STORED / "yard.npz")
    assert (digest_of(cloud, False)[:8], digest_of(cloud, True)[:8]) == ("06e6de49", "ab1628ab")


@pytest.mark.parametrize("change", ["name", "header", "offset", "format", "classification"])
def test_work_follows_the_points(open_scan, tmp_path, change):
    cloud = yard(1, lots=2)
    pp.write(path := tmp_path / "a [1].laz", replace(cloud, xyz=cloud.xyz.round(3) + np.array([650_000, 6_860_000, 0])))
    session = open_scan(path, None)
    session.label(cloud.label == POLE, session.add_class("mast"), teach=False)
    las = laspy.read(path)
    match change:
        case "name":
            path = path.rename(tmp_path / "b.laz")
        case "header":
            las.header.generating_software = "another"
            las.write(path)
        case "offset":
            las.change_scaling(offsets=[600_000, 6_000_000, -100])
            las.write(path)
        case "format":
            pp.write(path := tmp_path / "c.las", session.cloud)
        case "classification":
            las.classification[:] = 2
            las.write(path)
    again = open_scan(path, None)
    assert own_names(again) == own_names(session) and again.journal.path == session.journal.path


def test_other_points_get_no_work_but_a_word_on_where_it_is(open_scan, source, tmp_path):
    session = open_scan(source, None)
    session.label(session.cloud.label == BALL, session.add_class("ball"), teach=False)
    pp.write(source, replace(session.cloud, xyz=session.cloud.xyz + 0.001), overwrite=True)
    moved = open_scan(source, None)
    [hint] = moved.notes
    assert not moved.steps and str(session.journal.path) in hint and moved.journal.path.name in hint
    session.journal.path.rename(moved.journal.path)
    assert own_names(open_scan(source, None)) == own_names(session)

    pp.write(source, session.cloud.select(slice(100)), overwrite=True)
    moved.journal.path.rename(open_scan(source, None).journal.path)
    with pytest.raises(pp.FileError, match="a scan with more points"):
        open_scan(source, None)


def test_the_command_keeps_each_start_apart_and_says_where_the_work_is(session, source, yard_model_file, monkeypatch):
    monkeypatch.setattr(Viewer, "serve", lambda viewer: None)
    monkeypatch.chdir(session.folder.parent)

    def view(*words):
        words = ["view", source, "--model", yard_model_file, "--no-browser", *words]
        return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).output

    session.label(session.cloud.label == BALL, BOX, teach=False)
    assert f"Carrying on from {session.journal.path}" in view("-o", "saved", "--labels", "model")
    said = view("-o", "saved", "--labels", "none")
    assert "Carrying on" not in said and f"--labels model is kept apart, in {session.journal.path}" in said
    monkeypatch.chdir(session.folder)
    assert f"Give -o {session.folder} to carry on" in view("-o", "elsewhere")


def test_a_scan_opens_with_a_model_that_was_saved_before_or_after_a_renaming(session, open_scan, source):
    session.label(session.cloud.label == BALL, code := session.add_class("ball"), teach=True)
    before = session.model
    session.rename(code, "shrub")
    session.save_model()
    for model in (pp.load(session.folder / "taught.safetensors"), before):
        again = open_scan(source, model)
        assert again.legend.names == session.legend.names and own_names(again) == own_names(session)
    again.save_model()
    renamed = pp.load(session.folder / "taught-2.safetensors")
    assert renamed.classes == session.model.classes and renamed.exemplars()[-1].class_name == "shrub"


def test_a_class_whose_code_another_model_has_taken_keeps_its_points(
    session, open_scan, source, yard_model, other_model
):
    cloud = session.cloud
    session.label(cloud.label == BALL, session.add_class("ball", 64), teach=True)
    session.label(cloud.label == POLE, BOX, teach=False)
    other = open_scan(source, other_model)
    assert own_names(other) == own_names(session) and other.legend.has(other_model.classes)
    assert "Your class ball had code 64, and has 65 here." in other.notes
    other.rename(other.legend.code_of("ball"), "shrub")
    other.label(cloud.label == CONE, other.legend.code_of("box"), teach=False)
    back = open_scan(source, yard_model)
    assert own_names(back) == own_names(other) and back.legend.code_of("box") == BOX


NAMES = st.sampled_from(["a", "b", "c", "d", "ground"])
CODES = st.sampled_from([2, 3, 64, 65])
CLASSES = st.lists(st.tuples(NAMES, CODES), min_size=1, unique_by=(lambda one: one[0], lambda one: one[1]))


def legend_of(classes):
    return Legend.of(pp.ClassSet(classes={name: (code,) for name, code in classes}), asprs=False)


@example([("a", 2), ("c", 3)], [("a", 2), ("c", 3), ("b", 64)], [("rename", "b", 2), ("rename", "a", 3)])
@given(CLASSES, CLASSES, st.lists(st.tuples(st.sampled_from(["add", "rename", "edit"]), NAMES, CODES), max_size=20))
def test_any_adding_and_renaming_is_replayed_as_it_was_and_fits_any_model(classes, others, wishes):
    start = legend = legend_of(classes)
    steps = []
    for act, name, code in wishes:
        if act == "add" and legend.is_free(code) and legend.code_of(name) is None:
            steps.append(Step(act, name, code))
            legend = legend.with_class(name, code)
        elif act == "rename" and code in legend.names and legend.code_of(name) is None:
            steps.append(Step(act, name, code, legend.names[code].encode()))
            legend = legend.renamed({code: name})
        elif act == "edit" and code in legend.names:
            steps.append(Step(act, legend.names[code], code))
    replayed, fitted = reconciled(start, steps, (), ())
    assert replayed == legend and [step.code for step in fitted] == [step.code for step in steps]
    _, fitted = reconciled(other := legend_of(others), steps, other.names, ())
    assert [step.name for step in fitted] == [legend.names[step.code] for step in steps]
