"""Reading back what a segmenter wrote: ours, or any other tool's."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from protopoint.errors import DataError
from protopoint.io import kitti
from protopoint.io.formats import read, reading
from protopoint.io.options import ReadOptions


@dataclass(frozen=True)
class Predictions:
    """The output fields that a file has."""

    label: np.ndarray
    instance: np.ndarray | None = None
    nearest_class: np.ndarray | None = None
    confidence: np.ndarray | None = None
    unknown_score: np.ndarray | None = None
    input_class: np.ndarray | None = None
    xyz: np.ndarray | None = None  # None for a .label file


def read_result(path: str | Path, options: ReadOptions | None = None) -> Predictions:
    path = Path(path)
    if path.suffix.lower() == ".label":
        with reading(path):
            return Predictions(*kitti.read_labels(path))
    cloud = read(path, options)
    if cloud.label is None:
        raise DataError(f"{path}: has no labels; name their field with --label-field")
    names = ("nearest_class", "confidence", "unknown_score", "input_class")
    return Predictions(cloud.label, cloud.instance, xyz=cloud.xyz, **{n: cloud.fields.get(n) for n in names})
