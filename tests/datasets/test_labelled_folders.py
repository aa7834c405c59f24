import os
import shutil
import sys

import numpy as np
import pytest

from protopoint import io
from protopoint.datasets import open_dataset
from protopoint.errors import DataError, SettingError
from protopoint.evaluation import evaluate_predictions
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud


def labelled(label, **more):
    return PointCloud(np.arange(3.0 * len(label)).reshape(-1, 3), label=label, **more)


def test_classes_come_from_the_labels_and_no_class_file_is_picked_up(tmp_path):
    io.write(tmp_path / "a.laz", labelled([0, 1, 2]))
    io.write(tmp_path / "north/b.laz", labelled([5, 5, 6], instance=[1, 2, 0]))
    (tmp_path / "classes.toml").write_text("[classes]\nground = [2]")
    dataset = open_dataset(tmp_path)
    assert [scan.name for scan in dataset.scans] == ["a.laz", "north/b.laz"]
    assert dataset.classes.names == ("ground", "high-vegetation", "building")
    assert (dataset.classes.things, dataset.classes.unknown_code) == (("high-vegetation",), 1)
    given = open_dataset(tmp_path, classes=tmp_path / "classes.toml").classes
    assert (given.names, given.asprs) == (("ground",), True)


def test_clouds_and_files_mix_and_a_file_counts_once(tmp_path):
    io.write(tmp_path / "a.ply", labelled([0, 1]))
    dataset = open_dataset([labelled([3]), tmp_path, tmp_path / "a.ply"])
    assert (len(dataset), dataset.classes.codes, dataset.classes.asprs) == (2, (0, 1, 3), False)
    assert len({scan.group for scan in dataset.scans}) == len({scan.digest() for scan in dataset.scans}) == 2


def test_a_digest_follows_the_content_and_not_the_name(tmp_path):
    io.write(tmp_path / "a.ply", labelled([0, 1]))
    io.write(tmp_path / "c.ply", labelled([0, 2]))
    shutil.copy(tmp_path / "a.ply", tmp_path / "b.ply")
    a, b, c = (scan.digest() for scan in open_dataset(tmp_path).scans)
    assert a == b != c


@pytest.mark.parametrize(("name", "cause"), [("a.ply", "has no labels"), ("a.laz", "no point is labelled")])
def test_data_with_no_labels_is_named(tmp_path, name, cause):
    io.write(tmp_path / name, PointCloud(np.eye(3)))
    with pytest.raises(DataError, match=f"{name}: {cause}"):
        open_dataset(tmp_path)


def test_a_plain_folder_has_no_splits(tmp_path):
    io.write(tmp_path / "a.ply", labelled([0, 1]))
    with pytest.raises(SettingError, match="only a benchmark"):
        open_dataset(tmp_path, split="val")


@pytest.mark.parametrize(
    ("name", "scans", "places"),
    [("aerial", 22, 22), ("trees", 13, 13), ("office", 26, 26), ("home", 16, 7), ("street", 36, 7)],
)
def test_the_real_slices_open(real_data, name, scans, places):
    dataset = open_dataset(real_data / name / "train", classes=real_data / name / "classes.toml")
    assert (len(dataset), len({scan.group for scan in dataset.scans})) == (scans, places)
    assert dataset.classes.asprs == (name in ("aerial", "trees"))
    assert (dataset.classes.encode(dataset.scans[0].load().label) >= 0).mean() > 0.5


def worded(path, *words, column="label"):
    path.write_text(f"x,y,z,{column}\n" + "".join(f"{row},0,0,{word}\n" for row, word in enumerate(words)))
    return path


def labels_of(dataset):
    return [scan.load().label.tolist() for scan in dataset.scans]


def test_labels_that_are_words_name_the_classes_alike_in_every_file(tmp_path):
    worded(tmp_path / "a.csv", "tree", "Ground", "", "unclassified")
    worded(tmp_path / "b.csv", "Low wall", "tree", column="Class")
    dataset = open_dataset(tmp_path)
    assert (dataset.classes.classes, dataset.classes.ground) == ({"ground": (1,), "low-wall": (2,), "tree": (3,)}, 0)
    assert labels_of(dataset) == [[3, 1, -1, -1], [2, 3]]


def test_words_take_the_codes_of_the_classes_given(tmp_path, caplog):
    path = worded(tmp_path / "a.csv", "High vegetation", "ground", "crane", column="kind")
    classes = ClassSet.from_labels([2, 5], asprs=True)
    assert labels_of(open_dataset(path, classes=classes, options=io.ReadOptions(label_field="kind"))) == [[5, 2, -1]]
    assert "labels crane are ignored" in caplog.text


def test_words_and_codes_mix_only_with_a_class_file(tmp_path):
    worded(tmp_path / "a.csv", "tree"), worded(tmp_path / "b.csv", 1)
    with pytest.raises(DataError, match="some labels are words and some are codes; --classes"):
        open_dataset(tmp_path)


def test_withheld_points_make_no_class():
    assert open_dataset(labelled([2, 6], fields={"withheld": [0, 1]})).classes.codes == (2,)


def test_predicted_codes_are_scored_against_words_only_through_classes(tmp_path):
    truth, predicted = worded(tmp_path / "a.csv", "ground", "building"), worded(tmp_path / "b.csv", 2, 6)
    with pytest.raises(DataError, match="its labels are words; --classes"):
        evaluate_predictions(predicted, truth)
    assert evaluate_predictions(predicted, truth, classes=ClassSet.from_labels([2, 6], asprs=True)).miou == 100


@pytest.mark.skipif(sys.platform != "linux", reason="other systems' file names are always Unicode")
def test_scores_can_name_a_file_whose_name_is_in_windows_1252(tmp_path):
    truth = worded(tmp_path / os.fsdecode(b"relev\xe9.csv"), 2, 6)
    assert "relev?.csv" in evaluate_predictions(worded(tmp_path / "b.csv", 2, 6), truth).model_dump_json()
