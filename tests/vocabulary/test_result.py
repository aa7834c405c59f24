import numpy as np
import pytest

from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

CLASSES = {"ground": (2,), "vegetation": (5, 3), "building": (6,)}


def all_building(labels, dtype="u1", asprs=True, fields=None, **rules):
    points = len(labels)
    cloud = PointCloud(np.zeros((points, 3)), label=np.array(labels, dtype), asprs=asprs, fields=fields or {})
    six = np.full(points, 6, np.uint8)
    result = Result(six, six, six, six, np.ones(points, np.uint32), ClassSet(classes=CLASSES, asprs=asprs))
    kept = result.keeping(cloud, **rules)
    assert set(result.label) == set(kept.nearest_class) == {6}
    return kept


@pytest.mark.parametrize("dtype", ["u1", "i8"])
def test_noise_and_classes_the_model_lacks_keep_their_class(dtype):
    result = all_building([0, 1, 2, 3, 7, 12, 14, 18], dtype)
    assert result.label.tolist() == [6, 6, 6, 6, 7, 6, 14, 18]
    assert result.input_class.tolist() == [0, 1, 2, 3, 7, 12, 14, 18]


@pytest.mark.parametrize("asprs", [True, False])
def test_a_withheld_point_keeps_its_label_and_an_overlap_point_gets_a_class(asprs):
    flags = {"withheld": [1, 0, 0], "overlap": [0, 1, 0]}
    assert all_building([1, 2, 2], asprs=asprs, fields=flags).label.tolist() == [1, 6, 6]


def test_other_codes_keep_nothing_unless_asked():
    assert all_building([7, 300], "u2", asprs=False).label.tolist() == [6, 6]
    assert all_building([7, 300], "u2", asprs=False, keep_classes=[300]).label.tolist() == [6, 300]


def test_only_unclassified_points_can_be_the_ones_labelled():
    result = all_building([0, 1, 2, 6], only_unclassified=True)
    assert result.label.tolist() == [6, 6, 2, 6]
    assert all_building([-1, 0, 1, 255], "i2", asprs=False, only_unclassified=True).label.tolist() == [6, 6, 1, 6]


def test_an_existing_input_class_stays():
    assert all_building([6, 6], fields={"input_class": [2, 5]}).input_class.tolist() == [2, 5]
