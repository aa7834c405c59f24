"""The ready models find every thing, name it or call it unknown, and learn a kind from one example."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app
from protopoint.export.graph import write_onnx
from protopoint.export.runtime import OnnxModel
from protopoint.simulation import simulate
from protopoint.simulation.indoor.kinds import Kind
from protopoint.support.sorting import commonest
from protopoint.vocabulary.object_kinds import KIND_FIELD

NO_CLASS, FLOOR, WINDOW, CHAIR, BOARD, SEAT = 99, 1, 5, 8, 11, 64


def bare(scan):
    return replace(scan, label=None, instance=None, fields={})


def matches(truth, found, fewest):
    """The points of each true object that is large enough, and whether it was found at an IoU of 0.5."""
    for number in np.flatnonzero(np.bincount(truth) >= fewest)[1:]:
        own = truth == number
        theirs = found == np.bincount(found[own], minlength=2)[1:].argmax() + 1
        yield own, (own & theirs).sum() > 0.5 * (own | theirs).sum()


def meeting_room(seed):
    return simulate("indoor", seed, world="meeting-room", scanner="fused", rooms=1, spacing=0.05)


@pytest.fixture(scope="module")
def indoor():
    return pp.load("indoor", "cpu")


@pytest.fixture(scope="module")
def room():
    return meeting_room(200)


@pytest.fixture(scope="module")
def result(indoor, room):
    return indoor.segment(bare(room))


@pytest.fixture(scope="module")
def chair(room):
    return room.instance == np.bincount(room.instance[room.label == CHAIR]).argmax()


@pytest.fixture(scope="module")
def taught(indoor, room, chair):
    return indoor.teach(bare(room), chair, "seat", SEAT)


def test_things_of_no_class_on_a_street_become_clutter_or_unknown_objects():
    model, found = pp.load("street", "cpu"), []
    for seed in (200, 201, 202):
        scan = simulate("street", seed, scanner="64-blocks", dim_beams=(), blind=())
        result = model.segment(bare(scan))
        loose, unnamed = scan.instance * (scan.label == NO_CLASS), result.unknown | (result.label == NO_CLASS)
        found += [hit and unnamed[own].mean() > 0.5 for own, hit in matches(loose, result.instance, 40)]
        assert unnamed[np.isin(scan.label, model.classes.codes) & (loose == 0)].mean() < 0.02
    assert len(found) > 20 and np.mean(found) > 0.5


def test_a_rooms_furniture_and_clutter_are_found_and_each_object_has_one_label(room, result):
    assert np.mean([hit for _, hit in matches(room.instance, result.instance, 100)]) > 0.7
    rows = np.flatnonzero(result.instance)
    label = commonest(result.instance[rows], result.label[rows], result.instance.max() + 1)[0]
    assert np.array_equal(label[result.instance[rows]], result.label[rows])
    assert np.mean(result.instance[room.label == FLOOR] > 0) < 0.02


def test_objects_of_one_kind_lie_closer_than_others(room, result):
    rows = np.flatnonzero(result.instance)
    kinds = commonest(result.instance[rows] - 1, room.fields[KIND_FIELD][rows], result.instance.max())[0]
    is_chair, cosines = (
        np.isin(kinds, [Kind.CHAIR, Kind.OFFICE_CHAIR]),
        result.object_embeddings @ result.object_embeddings.T,
    )
    assert is_chair.sum() >= 4 and cosines[is_chair][:, is_chair].mean() > cosines[is_chair][:, ~is_chair].mean() + 0.4


def test_leaving_out_the_ids_changes_no_label(indoor, room, result):
    without = indoor.segment(bare(room), objects=False)
    assert np.array_equal(without.label, result.label) and not without.instance.any()


@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_no_object_changes_a_label_that_is_kept(indoor, room, seed):
    kept = np.random.default_rng(seed).random(len(room)) < 0.2
    cloud = replace(bare(room), label=np.where(kept, FLOOR, 255).astype("u1"))
    result = indoor.segment(cloud, keep_classes=[FLOOR])
    assert (result.label[kept] == FLOOR).all() and not result.instance[kept].any()


@pytest.mark.parametrize("marks", ["outline", "click"])
def test_one_example_teaches_its_like_with_no_lesson_on_points(indoor, room, result, chair, taught, marks):
    if marks == "click":
        taught = indoor.teach(bare(room), [np.flatnonzero(chair)[room.xyz[chair, 2].argmax()]], "seat", SEAT)
    assert taught.card.lessons == 0 and taught.card.catalogue.prototypes[-1].reach > 0
    after = taught.segment(bare(room))
    is_seat, others = after.label == SEAT, (room.label == CHAIR) & ~chair
    assert is_seat[chair].mean() > 0.8 and is_seat[others].mean() > 0.6
    assert np.mean(room.label[is_seat] == CHAIR) > 0.85 and (after.instance[is_seat] > 0).all()
    assert np.array_equal(after.label[~is_seat], result.label[~is_seat])


def test_an_object_that_is_labelled_as_another_class_stays_out_of_reach(indoor, room, result, chair):
    chairs = [own for own, hit in matches(room.instance * (room.label == CHAIR), result.instance, 100) if hit]
    other = next(own for own in chairs if not own[chair].any())
    cloud = replace(bare(room), label=np.where(other, CHAIR, 255).astype("u1"))
    after = indoor.teach(cloud, chair, "seat", SEAT).segment(bare(room))
    assert np.mean(after.label[chair] == SEAT) > 0.8 and np.mean(after.label[other] == SEAT) < 0.1


def test_a_taught_kind_leaves_the_other_classes_that_are_much_like_it(indoor, room, result):
    window = room.instance == np.bincount(room.instance[room.label == WINDOW]).argmax()
    label = indoor.teach(bare(room), window, "glazing", SEAT).segment(bare(room)).label
    is_board = (room.label == BOARD) & (result.label == BOARD)
    assert np.mean(label[window] == SEAT) > 0.7 and is_board.sum() > 100 and (label[is_board] == BOARD).all()


def test_a_surface_gets_a_lesson_on_points_and_a_later_one_overrules_a_taught_kind(indoor, room, chair, taught):
    patch = (room.label == FLOOR) & (room.xyz[:, 0] < np.quantile(room.xyz[:, 0], 0.3))
    rug = indoor.teach(bare(room), patch, "rug", 65)
    assert rug.card.lessons == 1 and rug.card.catalogue == indoor.card.catalogue
    corrected = taught.teach(bare(room), chair, "sofa").segment(bare(room))
    assert np.mean(corrected.label[chair] == 9) > 0.9


def test_an_exported_model_finds_a_taught_kind_too(room, taught, tmp_path):
    write_onnx(taught, tmp_path / "taught.onnx")
    label = OnnxModel(tmp_path / "taught.onnx").segment(bare(room)).label
    assert (label == SEAT).any() and np.mean(label == taught.segment(bare(room)).label) > 0.998


def test_the_command_teaches_from_a_field_of_zeros_and_explains_by_the_taught_object(
    room, chair, tmp_path, monkeypatch
):
    def run(*arguments):
        outcome = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.output
        return outcome.stdout

    monkeypatch.chdir(tmp_path)
    pp.write(tmp_path / "room.ply", replace(bare(room), label=(SEAT * chair).astype("u1")))
    run("teach", "room.ply", "--model", "indoor", "--class", f"seat={SEAT}", "-o", "seat.safetensors")
    found = pp.load(tmp_path / "seat.safetensors", "cpu").segment(bare(room)).label == SEAT
    assert found[(room.label == CHAIR) & ~chair].mean() > 0.6
    point = np.flatnonzero(found & ~chair)[0]
    said = run(
        "explain", "room.ply", "--model", "seat.safetensors", "--point", point, "--json", "a.json", "--picture", "a.png"
    )
    told = json.loads((tmp_path / "a.json").read_text())
    assert told["label"] == told["winner"]["code"] == SEAT and chair[told["winner"]["exemplar"]["point"]]
    assert len(told["object"]["nearest"]) == 2 and "Nearest object" in said and (tmp_path / "a.png").stat().st_size
