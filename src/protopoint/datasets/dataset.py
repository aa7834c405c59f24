"""A list of scans that load when asked, with the classes that their labels mean."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from protopoint import io
from protopoint.io.formats import reading
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud


@dataclass(frozen=True)
class Scan:
    name: str  # relative to the folder that was given
    path: Path | None  # None for a cloud in memory
    group: str  # the place; scans of one place must not be split between training and calibration
    load: Callable[[], PointCloud] = field(repr=False)
    files: tuple[Path, ...] = ()  # those that hold its points, where `path` alone doesn't
    labelled: bool = True  # False where a benchmark's layout shows that it has no labels
    splits: frozenset[str] = frozenset()  # of its benchmark, those that it is in

    def digest(self) -> str:
        """SHA-256 of the content, in hex. It says nothing of the scan's name or place."""
        if self.path is None:
            return hashlib.sha256(np.ascontiguousarray(self.load().xyz).view(np.uint8).ravel().data).hexdigest()
        digest = hashlib.sha256()
        for path in self.files or (self.path,):
            with reading(path), path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        return digest.hexdigest()


@dataclass(frozen=True)
class Dataset:
    classes: ClassSet
    scans: list[Scan]
    benchmark: str | None = None  # semantickitti, scannet or s3dis, when all the scans are from one
    made_up_codes: bool = False  # the labels are words, and were numbered here

    def __len__(self) -> int:
        return len(self.scans)


@dataclass(frozen=True)
class Benchmark:
    name: str
    classes: ClassSet
    splits: tuple[str, ...]
    scans: Callable[[Path, io.ReadOptions], list[Scan]]  # of a folder; none if it isn't laid out as this benchmark
