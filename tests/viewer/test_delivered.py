"""Checking a delivery: its own labels, the way to a place, and the errors against the producer's codes."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import BOX, FLOOR, POLE, yard

import protopoint as pp
from protopoint.viewer import Session
from protopoint.viewer.colourings import COLOURINGS
from protopoint.viewer.delivered import is_delivered
from protopoint.viewer.evidence import evidence
from protopoint.viewer.places import parse_place


def errors(session):
    key = COLOURINGS["error"](session)[1]
    return {entry["name"]: entry["count"] for entry in key["entries"]}, key.get("note", "")


@pytest.mark.parametrize("suffix", [".laz", ".ply"])
def test_a_delivered_file_shows_its_own_labels_objects_and_figures(view, yard_model, yard_model_file, tmp_path, suffix):
    cloud = replace(yard(50, strangers=True), label=None, instance=None)
    result = yard_model.segment(cloud, false_alarm=0.2)  # far from what the viewer's own run would give
    result.instance[result.instance > 0] += 1000
    pp.write(path := tmp_path / f"out{suffix}", cloud, result)
    session, afresh = (view(path, "--model", yard_model_file, *words) for words in ((), ("--labels", "model")))
    assert np.array_equal(session.labelling.codes, result.label)
    assert np.array_equal(session.labelling.instance, result.instance)
    differing = np.flatnonzero(afresh.labelling.codes != result.label)
    for point in differing[0], differing[-1], np.argmin(result.unknown):
        found = evidence(session, point)["model"]
        assert (found["unknown"], found["confidence"]) == (result.unknown[point], result.confidence[point])
        assert found["matches"][0]["code"] == result.nearest_class[point]
        assert found["unknown_score"] == pytest.approx(result.unknown_score[point], abs=0.01)


@pytest.mark.parametrize("unknown_code", [1, 99, 255])
def test_a_delivery_that_is_mostly_unknown_is_known_for_one_whatever_its_code_for_that(tmp_path, unknown_code):
    classes = pp.ClassSet(classes={"road": (40,), "car": (10,)}, unknown_code=unknown_code)
    nearest, zeros = np.resize([40, 10], 100), np.zeros(100, np.uint8)
    mostly_unknown = np.where(np.arange(100) < 70, unknown_code, nearest)
    for label, delivered in ((mostly_unknown, True), (nearest + 1, False)):  # the second is in other codes
        result = pp.Result(label, nearest, zeros, zeros.astype(np.float32), zeros.astype(np.uint32), classes)
        pp.write(tmp_path / "out.ply", pp.PointCloud(yard().xyz[:100]), result, overwrite=True)
        assert is_delivered(pp.read(tmp_path / "out.ply")) == delivered


def test_work_on_a_delivered_files_fresh_labels_still_comes_back(open_scan, yard_model, tmp_path):
    """That is how earlier releases opened such a file."""
    pp.write(path := tmp_path / "out.ply", cloud := yard(lots=2), yard_model.segment(cloud))
    open_scan(path, yard_model, labels="model").label(poles := cloud.label == POLE, BOX, teach=False)
    assert np.array_equal(open_scan(path, yard_model).labelling.own, poles)


def test_a_folder_opens_at_the_file_that_holds_the_place_though_boxes_overlap(view, yard_model_file, tmp_path):
    cloud = yard(lots=2)
    is_upper = cloud.xyz[:, 1] > cloud.xyz[:, 0]
    for name, rows in (("upper.laz", is_upper), ("lower.ply", ~is_upper)):
        pp.write(tmp_path / "in" / name, cloud.select(rows))
    for place, name in (("1,6", "upper.laz"), ("6, 1", "lower.ply")):
        assert view(tmp_path / "in", "--at", place, "--model", yard_model_file).name == name
    for words, cause in (
        ([], "is a folder"),
        (["--at", "-50,3"], "none of its 2 files"),
        (["--at", "1"], "not a place"),
    ):
        with pytest.raises((AssertionError, pp.ProtopointError), match=cause):
            view(tmp_path / "in", *words)
    with pytest.raises(pp.DataError, match="is outside"):
        Session(cloud, at=(60.0, 1.0), folder=tmp_path)


@given(st.lists(st.floats(-1e8, 1e8), min_size=2, max_size=3), st.sampled_from([",", ", ", " ", "\t", ";"]))
def test_coordinates_are_read_as_they_are_copied_from_a_table(place, between):
    assert parse_place(f" {between.join(map(repr, place))}\n") == tuple(place)


def test_errors_go_by_name_where_the_file_has_codes_of_its_own(yard_model, tmp_path):
    cloud = yard(50)
    usual, _ = errors(Session(cloud, yard_model, folder=tmp_path))
    foreign = replace(cloud, label=np.array([0, BOX, POLE, FLOOR])[cloud.label])
    counts, note = errors(Session(foreign, yard_model, folder=tmp_path))
    assert counts["wrong"] == counts["right"] == 0 and "--classes" in note
    names = pp.ClassSet(classes={"Floor": (BOX,), "box": (POLE,), "pole": (FLOOR,)})
    assert errors(Session(foreign, yard_model, classes=names, folder=tmp_path))[0] == usual


def test_a_label_that_a_not_code_rules_out_is_an_error(yard_model, tmp_path):
    cloud = yard(50)
    is_far = cloud.xyz[:, 0] > 6
    classes = yard_model.classes.model_copy(update={"negated": {"floor": (100,)}})
    session = Session(
        replace(cloud, label=np.where(is_far, 100, cloud.label)), yard_model, classes=classes, folder=tmp_path
    )
    codes = session.labelling.codes
    wrong = np.where(is_far, codes == FLOOR, (codes != cloud.label) & (codes != session.legend.blank))
    assert errors(session)[0]["wrong"] == wrong.sum() > 1000
