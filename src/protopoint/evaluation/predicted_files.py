"""Finding and reading the file that some tool made of each scan."""

from collections import defaultdict
from itertools import takewhile
from pathlib import Path

import numpy as np

from protopoint import io
from protopoint.cloud import PointCloud
from protopoint.datasets import Dataset, Scan
from protopoint.errors import DataError, FileError
from protopoint.evaluation.prediction import Prediction
from protopoint.io.files import walk
from protopoint.io.formats import READERS
from protopoint.io.kitti import labels_path

_SUFFIXES = {*READERS, ".label"} - {".bin"}
_KITTI_FOLDERS = ("velodyne", "labels", "predictions")
_ROUNDING = 0.011  # a tool may store centimetres


class PredictedFiles:
    """Pairs every scan with its file at once, so that a missing one is reported before the work."""

    def __init__(self, path: Path, dataset: Dataset, field: str | None) -> None:
        self.classes, self.field = dataset.classes, field
        if not path.exists():
            raise FileError(f"{path}: no such file or folder")
        if path.is_file() and len(dataset) > 1:
            raise DataError(f"{path}: is one file, but there are {len(dataset)} scans; give a folder")
        by_stem = defaultdict(list)
        for file in walk(path) if path.is_dir() else []:
            if file.suffix.lower() in _SUFFIXES:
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
        if len(best) > 1:
            raise DataError(f"{scan.name}: both {best[0]} and {best[1]} could be its prediction")
        return best[0]

    def read(self, scan: Scan, cloud: PointCloud) -> Prediction:
        path = self.files[id(scan)]
        found = io.read_result(path, io.ReadOptions(label_field=self.field))
        if len(found.label) != len(cloud):
            raise DataError(f"{path}: has {len(found.label):,} points, but {scan.name} has {len(cloud):,}")
        if found.xyz is not None and not _same_points(found.xyz, cloud.xyz):
            raise DataError(f"{path}: its points are not those of {scan.name} in the same order")

        if found.nearest_class is None or self.field is not None:
            # A tool that only classifies passes the true ids through, and must not be credited with them.
            passed_on = found.xyz is not None and np.array_equal(found.instance, cloud.instance)  # type: ignore[arg-type]
            instance = None if passed_on else found.instance
            return Prediction(found.label, None, found.unknown_score, None, instance)

        # Our own output: a label differs from the nearest class where it is unknown, or was kept.
        kept = (found.label == found.input_class) & (found.label != self.classes.unknown_code)
        marked = (found.label != found.nearest_class) & ~kept
        confidence = None if found.confidence is None else np.nan_to_num(found.confidence).clip(0, 100)
        return Prediction(found.nearest_class, marked, found.unknown_score, confidence, found.instance)


def _parts(path: Path) -> list[str]:
    """The name without its format's suffixes, then the folders from the nearest outwards."""
    while path.suffix.lower() in (*_SUFFIXES, ".bin", ".copc", ".plain"):
        path = path.with_suffix("")
    return [part for part in reversed(path.absolute().parts) if part not in _KITTI_FOLDERS]


def _same_points(theirs: np.ndarray, ours: np.ndarray) -> bool:
    """On a sample, and allowing for a shifted origin and for float32."""
    sample = slice(None, None, len(ours) // 10_000 + 1)
    theirs, shift = theirs[sample], theirs[sample] - ours[sample]
    placed = np.isfinite(shift).all(axis=1)
    if not placed.any():
        return True
    theirs, shift = theirs[placed], shift[placed]
    tolerance = _ROUNDING + 2 * np.abs(np.spacing(theirs.astype(np.float32)))
    return bool((np.abs(shift - np.median(shift, axis=0)) <= tolerance).all(axis=1).mean() >= 0.99)
