"""The user's labels are never lost."""

import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scenes import BALL, BOX, CONE, FLOOR, POLE, yard

import protopoint as pp
from protopoint.demo.town import CRANE, make_town
from protopoint.viewer.legend import SETTINGS, UNKNOWN_NAME, UNLABELLED_NAME, Legend


def state(session):
    labelling = session.labelling
    arrays = labelling.codes, labelling.marks.codes, labelling.marks.taught
    return session.legend.names, *(array.tolist() for array in arrays)


@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 10**6), st.sampled_from([".ply", ".laz", ".csv", ".pcd", ".npz"]))
def test_any_work_is_kept_through_undoing_redoing_a_crash_and_saving(open_scan, yard_model, tmp_path, seed, suffix):
    rng, source = np.random.default_rng(seed), tmp_path / f"scan{suffix}"
    shutil.rmtree(tmp_path / "saved", ignore_errors=True)
    pp.write(source, yard(seed, lots=2), overwrite=True)
    session = open_scan(source, yard_model)
    states, mine = [state(session)], np.full(len(session.cloud), -1)
    codes = [FLOOR, BOX, POLE, session.add_class('a "new" één')]
    for _ in range(5):
        states.append(state(session))
        mask = np.linalg.norm(session.cloud.xyz - rng.choice(session.cloud.xyz), axis=1) < rng.uniform(0.1, 2)
        teach, code = rng.random() < 0.6, int(rng.choice(codes))
        mine[mask] = code = code if teach or rng.random() < 0.7 else session.legend.blank
        session.label(mask, code, teach)
        assert np.array_equal(session.labelling.codes[mine >= 0], mine[mine >= 0])
    states.append(state(session))

    for before in states[-2::-1]:
        session.undo()
        assert state(session) == before
    session = open_scan(source, yard_model)  # as after a crash
    for after in states[1:]:
        session.redo()
        assert state(session) == after

    session.save_cloud()
    saved = tmp_path / "saved" / f"scan-labelled{suffix}"
    assert np.array_equal(pp.read(saved).label, session.labelling.codes)
    assert state(open_scan(saved, yard_model)) == state(open_scan(saved, None)) == states[-1]
    assert np.array_equal(yard_model.segment(pp.read(saved)).label[mine >= 0], mine[mine >= 0])
    assert np.array_equal(open_scan(saved, yard_model, labels="model").labelling.marks.codes, mine)


def test_editing_changes_only_the_selection_and_teaching_changes_its_like(session):
    before, ball = session.labelling.codes, session.cloud.label == BALL
    few, code = ball & (np.arange(len(ball)) % 25 == 0), session.add_class("shrub")
    session.label(few, code, teach=False)
    assert np.array_equal(session.labelling.codes != before, few)
    assert "shrub" not in session.model.classes.names
    session.label(few, code, teach=True)
    assert np.mean(session.labelling.codes[ball] == code) > 0.9
    assert np.array_equal(session.labelling.codes[session.cloud.label <= POLE], before[session.cloud.label <= POLE])
    spread = session.labelling.codes
    session.label(few, POLE, teach=False)
    assert np.array_equal(session.labelling.codes != spread, few)
    session.erase(ball)
    assert np.array_equal(session.labelling.codes, before)


def test_a_saved_cloud_is_worked_on_and_saved_again(session, open_scan, yard_model):
    ball, cone = (session.cloud.label == code for code in (BALL, CONE))
    session.label(ball, session.add_class("ball"), teach=True)
    session.save_cloud()
    again = open_scan(session.folder / "yard-labelled.ply", yard_model)
    again.label(cone, POLE, teach=False)
    again.erase(ball)
    again.save_cloud()
    first, second = (pp.read(session.folder / f"yard-labelled{end}.ply") for end in ("", "-2"))
    assert set(first.fields) == set(second.fields) and np.array_equal(second.fields["input_class"], session.cloud.label)
    assert np.array_equal(second.label != second.fields["written_class"], cone)


def test_a_survey_is_saved_as_it_is_shown_with_the_producers_own_classes(open_scan, tmp_path):
    pp.write(tmp_path / "town.laz", town := make_town(size=30))
    session = open_scan(tmp_path / "town.laz", model := pp.load("aerial"))
    assert (session.labelling.codes[town.label == CRANE] == CRANE).all()
    session.rename(CRANE, "crane")
    car = (town.label == 2) & (np.arange(len(town)) % 500 == 0)
    session.label(car, 70, teach=False)
    session.save_cloud()
    saved = session.folder / "town-labelled.laz"
    assert np.array_equal(pp.read(saved).label, np.where(car, 70, model.segment(pp.read(tmp_path / "town.laz")).label))
    assert state(open_scan(saved, model)) == state(session)
    with pytest.raises(pp.SettingError, match="from 0 to 255"):
        session.add_class("mast", 300)


def test_a_code_that_the_file_uses_is_neither_offered_nor_taken_unasked(client, session):
    for name in "abcdef":
        assert client.act("add-class", name=name).json()["added"] not in session.cloud.label
    assert "code 8 to 500 points" in client.act("add-class", name="ball", code=BALL).json()["doubt"]
    assert BALL not in session.legend.names
    assert client.act("add-class", name="ball", code=BALL, insist=True).json()["added"] == BALL


@given(st.lists(st.text(min_size=1, max_size=20), min_size=1, max_size=4), st.booleans())
def test_any_names_come_back_from_the_class_file(tmp_path_factory, names, asprs):
    legend, path = Legend.of(None, asprs).with_class("first", 2), tmp_path_factory.mktemp("names") / "classes.toml"
    for name in filter(str.isprintable, {name.casefold(): name for name in names}.values()):
        if name.casefold() in ("first", UNKNOWN_NAME, UNLABELLED_NAME, *SETTINGS):
            with pytest.raises(pp.SettingError):
                legend.with_class(name, legend.free_code(()))
        else:
            legend = legend.with_class(name, legend.free_code(()))
    path.write_text(legend.as_class_file(), "utf-8")
    assert pp.ClassSet.read(path) == legend.classes


def test_a_step_that_cannot_be_journalled_is_not_taken(session, open_scan, source, yard_model):
    other, before = open_scan(source, yard_model), state(session)
    other.label(other.cloud.label == BALL, BOX, teach=False)
    with pytest.raises(pp.FileError, match="another viewer"):
        session.label(session.cloud.label == CONE, POLE, teach=False)
    assert state(session) == before and state(open_scan(source, yard_model)) == state(other)
    session.journal.path.write_text("not a journal, but long enough to be taken for one")
    with pytest.raises(pp.FileError, match="journal"):
        open_scan(source, yard_model)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGKILL")
def test_the_command_loses_nothing_when_it_is_killed(open_scan, yard_model, source, tmp_path, connect):
    command = [sys.executable, "-m", "protopoint", "view", source, "-o", "saved", "--labels", "none", "--no-browser"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            with connect(process.stdout.readline().split()[-1]) as client:
                client.act("add-class", name="corner", code=20)
                own = client.lasso(left=120, bottom=80, act="teach", code=20).json()["own"]
        finally:
            process.send_signal(signal.SIGKILL)
    session = open_scan(source, yard_model, labels="none")
    assert session.legend.names[20] == "corner" and (session.labelling.marks.codes == 20).sum() == own > 0


@pytest.mark.parametrize("labels", ["model", "file", "none"])
def test_erasing_in_a_reopened_cloud_gives_what_it_would_have_before_saving(open_scan, yard_model, source, labels):
    model = yard_model if labels == "model" else None
    session = open_scan(source, model, labels=labels)
    cloud, before = session.cloud, session.labelling
    half_a_box = (cloud.instance == 1) & (cloud.xyz[:, 2] > 0.7)
    mine = half_a_box | (cloud.label == BALL)
    session.label(mine, code := session.add_class("mine"), teach=False)
    session.save_cloud()

    again = open_scan(session.folder / "yard-labelled.ply", model)
    again.erase(mine)
    assert np.array_equal(again.labelling.codes, before.codes) and not again.labelling.own.any()
    pairs = np.unique([again.labelling.instance, before.instance], axis=1)
    assert len(set(pairs[0])) == len(set(pairs[1])) == pairs.shape[1] or labels == "file"  # the same objects
    again.save_cloud()
    assert np.array_equal(pp.read(session.folder / "yard-labelled-2.ply").label, before.codes)
    again.undo()
    assert np.array_equal(again.labelling.codes == code, mine)


def test_erase_says_how_many_points_changed_class(client, session):
    client.lasso(left=100, act="edit", code=FLOOR)
    changed = np.count_nonzero(session.labelling.changed)
    assert f"{changed:,} of them changed class" in client.lasso(act="erase").json()["message"] and changed


@pytest.mark.parametrize("labels", ["model", "file"])
def test_another_programs_edits_get_objects_of_their_new_class_and_can_be_erased(
    open_scan, yard_model, tmp_path, labels
):
    cloud = yard(50)
    pp.write(path := tmp_path / "out.ply", cloud, result := yard_model.segment(cloud))
    edited = pp.read(path)
    to_box, to_floor = (cloud.label == POLE) & (result.label == POLE), (cloud.instance == 1) & (result.label == BOX)
    edited.label[to_box], edited.label[to_floor] = BOX, FLOOR
    pp.write(path := tmp_path / "edited.ply", edited)
    session = open_scan(path, yard_model, labels=labels)
    session.save_cloud()
    instance = pp.read(session.folder / "edited-labelled.ply").instance
    assert instance[to_box].all() and not instance[to_floor].any()
    session.erase(to_box | to_floor)
    assert np.array_equal(session.labelling.codes, result.label)


@pytest.mark.parametrize("labels", ["model", "file", "none"])
def test_a_point_that_is_labelled_building_is_in_a_building_when_saved(open_scan, tmp_path, labels):
    pp.write(tmp_path / "town.laz", town := replace(make_town(size=30), instance=None))
    session = open_scan(tmp_path / "town.laz", pp.load("aerial") if labels == "model" else None, labels=labels)
    if labels == "none":
        session.add_class("building", 6, insist=True)
    mine = np.isin(town.label, (5, 6)) | (np.arange(len(town)) % 500 == 0)
    session.label(mine, 6, teach=False)
    session.save_cloud()
    saved = pp.read(session.folder / "town-labelled.laz")
    assert saved.instance[mine].all() and (saved.label[np.isin(saved.instance, saved.instance[mine])] == 6).all()
    assert "building" in session.legend.classes.things  # so Learn keeps them


def test_heights_above_the_ground_follow_a_corrected_ground(open_scan, tmp_path):
    town, model = make_town(size=30), pp.load("aerial")
    pp.write(tmp_path / "town.laz", town, before := model.segment(town, height=True))
    session = open_scan(tmp_path / "town.laz", None, labels="file")
    roofs = before.label == 6
    session.label(roofs, 2, teach=False)
    session.save_cloud()
    heights = pp.read(session.folder / "town-labelled.laz").fields["height_above_ground"]
    assert np.median(before.height_above_ground[roofs]) > 2 and np.median(np.abs(heights[roofs])) < 0.5
    session.label(session.labelling.codes == 2, 6, teach=False)
    session.save_cloud()
    assert np.isnan(pp.read(session.folder / "town-labelled-2.laz").fields["height_above_ground"]).all()
