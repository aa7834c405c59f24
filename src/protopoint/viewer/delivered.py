"""What a file that `segment` wrote says of its points, beside their labels."""

import numpy as np

from protopoint.vocabulary.classes import ClassSet, spelling
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.kept import earlier_fields
from protopoint.vocabulary.result import TAUGHT_FIELD


def run_field(cloud: PointCloud, name: str) -> np.ndarray | None:
    """Another tool may have dropped it."""
    return cloud.fields.get(earlier_fields(cloud).get(name, ""))


def is_delivered(cloud: PointCloud) -> bool:
    """By `segment`, in the model's own codes: not with `--codes`, and not by the viewer."""
    nearest = run_field(cloud, "nearest_class")
    if cloud.label is None or nearest is None or TAUGHT_FIELD in cloud.fields:
        return False
    written = run_field(cloud, "written_class")
    labels = cloud.label if written is None else written
    agrees = labels == nearest
    # The file doesn't say which code is for unknown points. It is the commonest of those that aren't the nearest class.
    unknown = np.unique(labels[~agrees], return_counts=True)[1].max(initial=0)
    return bool(2 * np.count_nonzero(agrees) >= len(labels) - unknown)


def has_codes_of(cloud: PointCloud, classes: ClassSet) -> bool:
    """Whether the file's labels mean what these classes' codes do."""
    if cloud.asprs or not earlier_fields(cloud):
        return cloud.asprs and classes.asprs
    own = dict(zip(classes.codes, map(spelling, classes.names), strict=True))
    agree = [spelling(name) == own[code] for code, name in cloud.class_names.items() if code in own]
    return 2 * sum(agree) >= len(agree)


def threshold_between(scores: np.ndarray, is_unknown: np.ndarray, usual: float) -> float:
    """The file doesn't hold its threshold. Of those that best part its unknown points, this is nearest the `usual`."""
    scored = np.isfinite(scores)
    levels, level_of = np.unique(scores[scored], return_inverse=True)
    gains = np.bincount(level_of, np.where(is_unknown[scored], -1, 1), len(levels))
    best = int(np.append(0, gains.cumsum()).argmax())  # so many of the levels are known
    bounds = np.concatenate([[-np.inf], levels, [np.inf]]).astype(np.float32)
    return float(np.clip(np.float32(usual), bounds[best], np.nextafter(bounds[best + 1], np.float32(-np.inf))))
