import numpy as np
import pytest

from protopoint.explain.exemplars import Exemplar
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result


class ByHeight:
    """Ground below 1 m, low vegetation below 2, high below 5, then building; unknown above 20 m."""

    classes = ClassSet.from_labels([2, 3, 5, 6], asprs=True)

    def segment(self, cloud, unknown_above=20):
        assert cloud.label is None and cloud.instance is None
        x, _, z = cloud.xyz.T
        nearest = np.array([2, 3, 5, 6], np.uint8)[np.digitize(z, [1, 2, 5])]
        instance = np.where(nearest == 6, np.nan_to_num(x) // 100 + 1, 0).astype(np.uint32)
        label, confidence = np.where(z > unknown_above, 1, nearest), np.full(len(z), 90, np.uint8)
        return Result(label, nearest, confidence, z.astype(np.float32), instance, self.classes)

    def exemplars(self):
        xyz = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)
        return [Exemplar("ground", xyz, None, xyz[:, 2] < 0)] * 2


@pytest.fixture
def model():
    return ByHeight()


@pytest.fixture
def classes():
    table = {"ground": (2,), "vegetation": (5, 3, 4), "building": (6,)}
    return ClassSet(classes=table, things=("building",), unseen=(64,), asprs=True)


@pytest.fixture
def site():
    """Patches of 100 points, 100 m apart."""
    z, label, instance = np.repeat(
        [
            (0, 2, 0),
            (1.5, 4, 0),  # right only once vegetation is merged
            (3, 5, 0),
            (8, 6, 1),
            (25, 6, 2),  # a false alarm
            (9, 5, 0),  # a tree that the model takes for a building
            (30, 64, 0),
            (0, 1, 0),
        ],
        100,
        axis=0,
    ).T
    index = np.arange(800)
    xyz = np.column_stack([index // 100 * 100 + index % 10, index % 100 // 10, z])
    return PointCloud(xyz, label=label, instance=instance, asprs=True)
