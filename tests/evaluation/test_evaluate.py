import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

from protopoint import io
from protopoint.errors import DataError, FileError
from protopoint.evaluation import Scores, evaluate, evaluate_predictions
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result


def test_a_models_codes_are_read_through_the_class_file(model, site, classes):
    scores = evaluate(model, site, classes=classes)
    assert scores.iou == approx({"ground": 100, "vegetation": 200 / 3, "building": 100 / 3})
    assert scores.closed_set_iou == approx({"ground": 100, "vegetation": 200 / 3, "building": 200 / 3})
    assert (scores.points, scores.oa, scores.miou) == approx((600, 400 / 6, 200 / 3))
    assert (scores.closed_set_oa, scores.calibration_error) == approx((500 / 6, 90 - 500 / 6))
    assert (scores.auroc, scores.false_alarm, scores.unknown_recall) == approx((100, 100 / 6, 100))
    assert (scores.terrain_rmse, scores.pq_things, scores.mprec, scores.mrec) == approx((0, 50, 50, 50))


def test_by_default_the_classes_are_the_models_own(model, site):
    scores = evaluate(model, site)
    assert scores.iou == {"ground": 100, "low-vegetation": None, "high-vegetation": 50, "building": approx(100 / 3)}
    assert scores.auroc is None


def test_a_file_is_scored_on_the_class_that_it_delivers(model, site, classes, tmp_path):
    site = site.select(slice(400))
    result = model.segment(replace(site, label=None, instance=None))
    result.label[:100] = 6  # as someone might edit it
    io.write(tmp_path / "edited.laz", site, result)
    scores = evaluate_predictions(tmp_path / "edited.laz", site, classes=classes)
    assert scores.iou == {"ground": 0, "vegetation": 100, "building": 50}
    assert (scores.miou, scores.closed_set_miou, scores.false_alarm) == (50, 100, 0)


def test_withheld_points_count_in_no_score(model, site, classes):
    withheld = np.isin(np.arange(800) // 100, (4, 5))
    flagged = evaluate(model, replace(site, fields={"withheld": withheld}), classes=classes)
    assert flagged.miou == 100
    assert flagged.model_dump() == evaluate(model, site.select(~withheld), classes=classes).model_dump()


def test_a_class_that_a_label_rules_out_is_a_false_positive_and_other_answers_are_not_scored(model):
    table = {"classes": {"ground": [2], "building": [6], "vegetation": [5]}}
    table["not"] = {"ground": [100, 101], "building": [101]}
    # Ground, a building, then "not ground" called ground, building and ground but withheld; "neither" called building
    z, label = np.array([(0, 2), (8, 6), (0.5, 100), (8, 100), (0.9, 100), (8, 101), (3, 101)]).T
    xyz = np.column_stack([np.arange(7) * 10, np.zeros(7), z])
    cloud = PointCloud(xyz, label=label, fields={"withheld": np.arange(7) == 4})
    scores = evaluate(model, cloud, classes=ClassSet.model_validate(table))
    assert scores.iou == scores.closed_set_iou == scores.precision | {"vegetation": None}
    assert scores.iou == {"ground": 50, "building": 50, "vegetation": None}
    assert (scores.ruled_out, scores.oa, scores.macc, scores.scans[0].miou) == ([1, 1, 0], 50, 100, 50)
    assert scores.terrain_mae == approx(0.25)


def test_clutter_is_scored_by_its_own_code_and_is_no_false_alarm(tmp_path):
    classes = ClassSet(classes={"ground": (2,), "car": (64,)}, clutter=("car",), asprs=True)
    cloud, zeros = PointCloud(np.eye(3), label=[2, 64, 64], asprs=True), np.zeros(3, np.uint8)
    result = Result(np.array([2, 1, 1]), cloud.label, zeros, zeros, zeros, classes, flagged=zeros > 0)
    io.write(tmp_path / "a.laz", cloud, result)
    direct = evaluate(SimpleNamespace(classes=classes, segment=lambda cloud: result), cloud)
    for scores in (direct, evaluate_predictions(tmp_path / "a.laz", cloud, classes=classes)):
        assert (scores.iou, scores.false_alarm) == ({"ground": 100, "car": 100}, 0)


def test_each_scan_has_its_own_scores_and_options_reach_the_model(model, site, classes):
    calls = []
    scans = [site.select(slice(300)), site]
    scores = evaluate(model, scans, classes=classes, unknown_above=5, report=lambda _, *call: calls.append(call))
    assert [(scan.oa, scan.false_alarm) for scan in scores.scans] == [(100, 0), approx((50, 50))]
    assert [sample.scores.name for sample in scores.worst] == ["cloud-1", "cloud-0"]
    assert calls == [(0, 2), (1, 2), (2, 2)]


def test_objects_are_scored_only_where_the_truth_has_ids(model, site, classes):
    for instance in (None, np.zeros(800, int)):
        scores = evaluate(model, replace(site, instance=instance), classes=classes)
        assert (scores.pq, scores.map, scores.mcov) == (None, None, None)


def test_points_without_a_position_and_empty_scans_are_left_out(model, site, classes):
    site.xyz[500:600] = np.nan
    assert evaluate(model, [site, site.select(slice(0))], classes=classes).closed_set_miou == 100


def test_scores_survive_json(model, site, classes, tmp_path):
    scores = evaluate(model, site, classes=classes)
    scores.write_json(tmp_path / "scores.json")
    text = (tmp_path / "scores.json").read_text()
    assert json.loads(text)["miou"] == scores.miou
    assert Scores.model_validate_json(text).model_dump() == scores.model_dump()


def test_data_that_cannot_be_scored_is_refused(model, site):
    with pytest.raises(DataError, match="no labels"):
        evaluate(model, replace(site, label=None))
    with pytest.raises(DataError, match="no point has a label"):
        evaluate(model, replace(site, label=np.ones(800, int)))
    with pytest.raises(DataError, match="none of the codes"):
        evaluate(model, site, classes=ClassSet(classes={"chair": (40,)}))


def test_our_output_files_score_as_the_model_does(model, site, classes, tmp_path):
    for name, cloud in (("north/a", site), ("south/a", site.select(slice(400)))):
        io.write(tmp_path / f"truth/{name}.ply", cloud)
        result = model.segment(replace(cloud, label=None, instance=None))
        io.write(tmp_path / f"out/{name}.laz", cloud, result.keeping(replace(cloud, asprs=False)))
    from_files = evaluate_predictions(tmp_path / "out", tmp_path / "truth", classes=classes)
    assert from_files == evaluate(model, tmp_path / "truth", classes=classes)


def test_another_tools_unclassified_points_are_wrong_and_ids_passed_through_earn_nothing(site, classes, tmp_path):
    theirs = replace(site, xyz=site.xyz + 1000, label=np.where(site.label == 2, 1, site.label))
    io.write(tmp_path / "theirs.ply", theirs)
    scores = evaluate_predictions(tmp_path / "theirs.ply", site, classes=classes)
    assert scores.iou == {"ground": 0, "vegetation": 100, "building": 100}
    assert (scores.pq, scores.false_alarm, scores.calibration_error) == (None, None, None)


def test_a_prediction_may_be_a_field_of_the_true_file(site, classes, tmp_path):
    io.write(tmp_path / "a.ply", replace(site, fields={"guess": np.full(800, 6, np.uint8)}))
    scores = evaluate_predictions(tmp_path, tmp_path, classes=classes, prediction_field="guess")
    assert scores.oa == approx(100 / 3)


def test_a_kitti_submission_is_scored_with_raw_labels_as_segments(tmp_path):
    sequence = tmp_path / "sequences/08"
    truth = np.repeat([40, 60, 10 | 1 << 16], [500, 200, 100]).astype("<u4")
    for name, values in {
        "velodyne/000000.bin": np.ones((800, 4), "<f4"),
        "labels/000000.label": truth,
        "predictions/000000.label": np.where(truth == 60, 40, truth).astype("<u4"),
    }.items():
        (sequence / name).parent.mkdir(parents=True)
        values.tofile(sequence / name)
    scores = evaluate_predictions(tmp_path, tmp_path)
    assert (scores.miou, scores.miou_all_classes) == approx((100, 200 / 19))
    assert (scores.class_pq["car"], scores.class_pq["road"]) == approx((100, 100 * (5 / 7) / 1.5))
    truth.tofile(sequence / "predictions/000000.label")
    assert evaluate_predictions(tmp_path, tmp_path).pq == 100


@pytest.mark.parametrize(
    ("names", "points", "error", "words"),
    [
        (["b.ply"], slice(None), FileError, "no file for a.ply"),
        (["a.ply", "a.laz"], slice(None), DataError, "could be its prediction"),
        (["a.ply"], slice(700), DataError, "has 700 points"),
        (["a.ply"], np.arange(800) // 2, DataError, "not those of a.ply"),
    ],
)
def test_files_that_do_not_match_the_truth_are_refused(site, tmp_path, names, points, error, words):
    io.write(tmp_path / "truth/a.ply", site)
    for name in names:
        io.write(tmp_path / "out" / name, site.select(points))
    with pytest.raises(error, match=words):
        evaluate_predictions(tmp_path / "out", tmp_path / "truth")


def test_the_truth_is_not_taken_for_its_own_prediction(site, tmp_path):
    io.write(tmp_path / "a.ply", site)
    with pytest.raises(DataError, match="the truth itself"):
        evaluate_predictions(tmp_path, tmp_path)
