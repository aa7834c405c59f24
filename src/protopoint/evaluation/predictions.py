"""What was said of each scan: by a model, or in the file that some tool made of it."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

import numpy as np

from protopoint import io
from protopoint.datasets import Dataset, Scan
from protopoint.errors import DataError, FileError
from protopoint.evaluation.matching import in_order_of
from protopoint.io.files import walk, without_copies
from protopoint.io.formats import READERS, reading
from protopoint.io.kitti import labels_path, read_labels
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

log = logging.getLogger("protopoint")
_SUFFIXES = {*READERS, ".label"} - {".bin"}
_KITTI_FOLDERS = ("velodyne", "labels", "predictions")


@dataclass(frozen=True)
class SavedLabels:
    """Its codes are read through the classes to score, just as the truth's are."""

    label: np.ndarray  # the code that was delivered
    instance: np.ndarray | None = None
    unknown_score: np.ndarray | None = None
    nearest_class: np.ndarray | None = None
    confidence: np.ndarray | None = None  # in `nearest_class`
    marked_unknown: np.ndarray | None = None
    object_confidence: np.ndarray = field(default_factory=lambda: np.zeros(0))  # row id - 1

    @classmethod
    def of_result(cls, result: Result, classes: ClassSet) -> "SavedLabels":
        """Clutter is delivered as unclassified, and told apart where `classes` read its own codes."""
        label = np.where(classes.encode(result.class_code) >= 0, result.class_code, result.label)
        columns = label, result.instance, result.unknown_score, result.nearest_class, result.confidence
        return cls(*columns, result.unknown, result.object_confidence)

    def confidence_of(self, ids: np.ndarray) -> np.ndarray:
        """Each object's own confidence, or else the mean of its points', or else the same for all."""
        if ids.min(initial=0) >= 0 and ids.max(initial=0) <= len(self.object_confidence):
            return np.append(0, self.object_confidence)[ids]
        if self.confidence is None or self.instance is None:
            return np.ones(len(ids))
        found, row = np.unique(self.instance, return_inverse=True)
        mean = np.bincount(row, self.confidence) / np.bincount(row) / 100
        return mean[np.searchsorted(found, ids)]


def candidate_files(path: Path) -> list[Path]:
    return [file for file in walk(path) if file.suffix.lower() in _SUFFIXES] if path.is_dir() else [path]


class PredictedFiles:
    """Pairs every scan with its file at once, so that a missing one is reported before the work."""

    def __init__(self, path: Path, dataset: Dataset, field: str | None) -> None:
        self.classes, self.field = dataset.classes, field
        if not path.exists():
            raise FileError(f"{path}: no such file or folder")
        if path.is_file() and len(dataset) > 1:
            raise DataError(f"{path}: is one file, but there are {len(dataset)} scans; give a folder")
        by_stem = defaultdict(list)
        for file in candidate_files(path):
            by_stem[_parts(file)[0]].append(file)

        self.files: dict[int, Path] = {}
        scan_of: dict[Path, Scan] = {}
        for scan in dataset.scans:
            candidates = by_stem[_parts(Path(scan.name))[0]] if path.is_dir() else [path]
            file = self.files[id(scan)] = self._choose(path, scan, candidates)
            if (other := scan_of.setdefault(file, scan)) is not scan:
                raise DataError(f"{file}: is the only match for both {other.name} and {scan.name}")

    def _choose(self, path: Path, scan: Scan, candidates: list[Path]) -> Path:
        """Of the files with the scan's name, the one whose folders are named most like the scan's."""
        if scan.path and self.field is None:
            truth = {own.resolve() for own in (scan.path, labels_path(scan.path), *scan.files) if own}
            others = [file for file in candidates if file.resolve() not in truth]
            if candidates and not others:
                raise DataError(f"{candidates[0]}: is the truth itself, not a prediction")
            candidates = others
        if not candidates:
            raise FileError(f"{path}: has no file for {scan.name}")
        wanted = _parts(scan.path or Path(scan.name))
        likeness = [sum(takewhile(bool, map(str.__eq__, wanted, _parts(file)))) for file in candidates]
        best = [file for file, like in zip(candidates, likeness, strict=True) if like == max(likeness)]
        if len(best := without_copies(best)) > 1:
            raise DataError(f"{scan.name}: both {best[0]} and {best[1]} could be its prediction")
        return best[0]

    def read(self, scan: Scan, cloud: PointCloud) -> SavedLabels:
        path = self.files[id(scan)]
        if path.suffix.lower() == ".label":
            with reading(path):
                found = SavedLabels(*read_labels(path))
        else:
            found = self._read_cloud(path, scan, cloud)
        if len(found.label) != len(cloud):
            raise DataError(f"{path}: has {len(found.label):,} points, but {scan.name} has {len(cloud):,}")
        return found

    def _read_cloud(self, path: Path, scan: Scan, truth: PointCloud) -> SavedLabels:
        cloud = io.read(path, label_field=self.field)
        if len(cloud) == len(truth):
            cloud = in_order_of(truth, cloud, scan.name)
        label, fields = cloud.label, cloud.fields
        if label is None:
            raise DataError(f"{path}: has no labels; name their field with --prediction-field")
        if "nearest_class" not in fields or self.field is not None:
            # A tool that only classifies passes the true ids through, and must not be credited with them.
            passed_on = np.array_equal(cloud.instance, truth.instance)  # type: ignore[arg-type]
            return SavedLabels(label, None if passed_on else cloud.instance, fields.get("unknown_score"))

        # Our own output: a label differs from the nearest class where it is unknown, was kept, or was edited.
        nearest, classes = fields["nearest_class"], self.classes
        clutter = np.isin(nearest, [code for name in classes.clutter for code in classes.classes[name]])
        label = np.where(clutter & (label == classes.unknown_code), nearest, label)
        differs, as_before = label != nearest, label == fields.get("input_class")
        classed, unknown = classes.encode(label) >= 0, label == classes.unknown_code
        if kept := np.count_nonzero(differs & as_before & classed & ~unknown):
            log.warning("%s: %s points have their input's class, not the model's, and count as delivered", path, kept)
        marked = differs & (unknown | ~(classed | as_before))
        confidence = np.nan_to_num(fields["confidence"]).clip(0, 100) if "confidence" in fields else None
        return SavedLabels(label, cloud.instance, fields.get("unknown_score"), nearest, confidence, marked)


def _parts(path: Path) -> list[str]:
    """The name without its format's suffixes, then the folders from the nearest outwards."""
    while path.suffix.lower() in (*_SUFFIXES, ".bin", ".copc"):
        path = path.with_suffix("")
    return [part for part in reversed(path.absolute().parts) if part not in _KITTI_FOLDERS]
