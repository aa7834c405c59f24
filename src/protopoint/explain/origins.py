"""Turns an exemplar's digest back into its file, for someone who has the training data."""

from collections.abc import Sequence
from pathlib import Path

from protopoint.classes import ClassSet
from protopoint.datasets import open_dataset
from protopoint.io import ReadOptions


def find_origins(
    wanted: Sequence[tuple[str, int]], data: Sequence[str | Path], classes: ClassSet, options: ReadOptions
) -> list[tuple[str, tuple[float, ...]] | None]:
    """For each (digest, point): the file's full name and the point's position there, or None."""
    found: list[tuple[str, tuple[float, ...]] | None] = [None] * len(wanted)
    for scan in open_dataset(list(data), classes=classes, options=options).scans:
        if all(found):
            break
        digest = scan.digest()
        for number, (sought, point) in enumerate(wanted):
            if digest == sought and scan.path:
                found[number] = str(scan.path.resolve()), tuple(scan.load().xyz[point].tolist())
    return found
