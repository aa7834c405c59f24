"""LightGBM on pgeof's geometric features and local heights, at five scales."""

import time
from dataclasses import dataclass

import lightgbm
import numpy as np
import pgeof

from peers.points import Points, class_weights, result_of, training_points, voxel_size_for, voxelise
from protopoint.datasets import Dataset
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

_SCALES = (1, 2, 4, 8, 16)  # in voxels
_NEIGHBOURS = 12
_TRAINING_POINTS = 400_000
_MOST_ROUNDS = 150


@dataclass
class Forest:
    booster: lightgbm.Booster
    classes: ClassSet
    voxel_size: float

    def segment(self, cloud: PointCloud) -> Result:
        points = Points.of(cloud)
        kept, voxel = voxelise(points.xyz, self.voxel_size)
        probabilities = self.booster.predict(_features(points[kept], slice(None), self.voxel_size))
        return result_of(probabilities[:, : len(self.classes)], voxel, self.classes)


def train(dataset: Dataset, minutes: float) -> Forest:
    """Stops at 150 rounds, or sooner when the time is up."""
    deadline = time.monotonic() + 60 * minutes
    rng = np.random.default_rng(0)
    scans = training_points(dataset)
    size = voxel_size_for(scans)
    features, targets = [], []
    for scan in scans:
        voxels = scan[voxelise(scan.xyz, size)[0]]
        rows = rng.permutation(np.flatnonzero(voxels.target >= 0))[: _TRAINING_POINTS // len(scans)]
        features.append(_features(voxels, rows, size))
        targets.append(voxels.target[rows])
    target = np.concatenate(targets)

    def stop_in_time(state: lightgbm.callback.CallbackEnv) -> None:
        if time.monotonic() > deadline:
            raise lightgbm.callback.EarlyStopException(state.iteration, [])

    settings = {
        "objective": "multiclass",
        "num_class": max(2, len(dataset.classes)),
        "num_leaves": 63,
        "feature_fraction": 0.5,
        "lambda_l2": 10,  # without it, the leaves of rare classes blow up
        "verbose": -1,
    }
    table = lightgbm.Dataset(np.vstack(features), target, weight=class_weights(target, dataset.classes)[target])
    return Forest(lightgbm.train(settings, table, _MOST_ROUNDS, callbacks=[stop_in_time]), dataset.classes, size)


def _features(points: Points, rows: np.ndarray | slice, voxel_size: float) -> np.ndarray:
    """Each scale is computed on the cloud thinned to it, and a point takes the values of its voxel."""
    z = points.xyz[rows, 2]
    columns = [points.attributes[rows]]
    for scale in _SCALES:
        kept, voxel = voxelise(points.xyz, scale * voxel_size)
        xyz, voxel = points.xyz[kept], voxel[rows]
        k = min(_NEIGHBOURS, len(xyz))
        near = pgeof.knn_search(xyz, xyz, k)[0]
        shape = pgeof.compute_features(xyz, near.ravel(), np.arange(0, near.size + 1, k, dtype=np.uint32))
        column = voxelise(xyz * np.float32([1, 1, 0]), 4 * scale * voxel_size)[1]
        floor = np.full(column.max() + 1, np.inf, np.float32)
        np.minimum.at(floor, column, xyz[:, 2])
        levels = np.column_stack([xyz[near, 2].min(axis=1), xyz[near, 2].max(axis=1), floor[column]])
        columns += [shape[voxel], z[:, None] - levels[voxel]]
    return np.hstack(columns)
