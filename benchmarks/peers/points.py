"""What all the peers are given, and how their answers become a `Result`."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from protopoint.datasets import Dataset
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

ATTRIBUTES = 6  # colour, intensity, and two for returns


@dataclass(frozen=True)
class Points:
    xyz: np.ndarray  # (N, 3) float32 metres from the lowest corner
    attributes: np.ndarray  # (N, ATTRIBUTES) float32; zero where the cloud lacks one
    target: np.ndarray  # class index; negative for none

    @classmethod
    def of(cls, cloud: PointCloud, classes: ClassSet | None = None) -> "Points":
        attributes = np.zeros((len(cloud), ATTRIBUTES), np.float32)
        if (colour := cloud.colour()) is not None:
            attributes[:, :3] = colour / 127.5 - 1
        if (brightness := cloud.brightness()) is not None:
            attributes[:, 3] = np.minimum(brightness / brightness.mean(), 4) - 1
        if (returns := cloud.returns()) is not None:
            attributes[:, 4], attributes[:, 5] = returns[0] < returns[1], returns[1] > 1
        labelled = classes is not None and cloud.label is not None
        target = classes.encode(cloud.label) if labelled else np.full(len(cloud), -1, np.int16)
        metres = cloud.metres()
        return cls((metres - metres.min(axis=0)).astype(np.float32), attributes, target)

    def __getitem__(self, index: np.ndarray) -> "Points":
        return Points(self.xyz[index], self.attributes[index], self.target[index])


def training_points(dataset: Dataset) -> list[Points]:
    scans = (Points.of(scan.load(), dataset.classes) for scan in dataset.scans)
    return [points for points in scans if (points.target >= 0).any()]


def voxel_size_for(scans: list[Points]) -> float:
    """The usual distance to a point's fourth neighbour."""
    distances = []
    for points in scans[:: len(scans) // 8 + 1]:
        tree = KDTree(points.xyz, balanced_tree=False, compact_nodes=False)
        distances.append(np.median(tree.query(points.xyz[::100], k=[5])[0]))
    return float(np.median(distances))


def voxelise(xyz: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """A point of each voxel, and each point's voxel. No coordinate is negative."""
    cell = (xyz / np.float32(size)).astype(np.int64)
    key = np.ravel_multi_index(cell.T, cell.max(axis=0) + 1)
    return np.unique(key, return_index=True, return_inverse=True)[1:]


def class_weights(targets: np.ndarray, classes: ClassSet) -> np.ndarray:
    """Inverse square root of the frequency, which mIoU rewards."""
    frequency = np.bincount(targets[targets >= 0], minlength=len(classes)) / (targets >= 0).sum()
    weights = (frequency + 1e-3) ** -0.5
    return (weights / (weights @ frequency)).astype(np.float32)


def result_of(probabilities: np.ndarray, voxel: np.ndarray, classes: ClassSet) -> Result:
    """Each point takes its voxel's class. The unknown score is MSP, and nothing is marked unknown."""
    code = np.array(classes.codes, np.uint16)[probabilities.argmax(axis=1)][voxel]
    best = probabilities.max(axis=1).astype(np.float32)[voxel]
    return Result(code, code, (100 * best).round().astype(np.uint8), -best, np.zeros(len(code), np.uint32), classes)
