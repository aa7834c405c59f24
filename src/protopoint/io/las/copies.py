"""Telling, from their headers, whether a COPC file is a copy of another file."""

from pathlib import Path

import numpy as np

from protopoint.errors import FileError
from protopoint.io.las.header import COPC_INFO, EXTRA_BYTES, SOFTWARE, LasHeader, read_header

_SLACK = 1.0  # between two boxes, in the files' own units; a copy may be rounded to another grid


def holds_same_points(copy: Path, original: Path) -> bool:
    header = _header_of(original)
    return header is not None and is_copc_of(copy, header.count, header.fixed["max_min"].T[::-1])


def is_copc_of(copy: Path, count: int, corners: np.ndarray) -> bool:
    """Whether it has this many points, in a box that meets the one with these corners (2, 3)."""
    header = _header_of(copy)
    if header is None or not header.find(COPC_INFO) or header.count != count:
        return False
    high, low = header.fixed["max_min"].T
    return bool((low <= corners[1] + _SLACK).all() and (corners[0] <= high + _SLACK).all())


def is_viewers_copy(copy: Path, original: Path) -> bool:
    """Whether another program made it from `original`. It isn't one if only one of the two is segmented."""
    first, second = _header_of(copy), _header_of(original)
    if first is None or second is None or first.fixed["software"] == SOFTWARE:
        return False
    return _is_segmented(first) == _is_segmented(second) and holds_same_points(copy, original)


def _is_segmented(header: LasHeader) -> bool:
    return any(b"nearest_class\0" in record for record in header.find(EXTRA_BYTES))


def _header_of(path: Path) -> LasHeader | None:
    """Whoever reads a damaged file reports it."""
    try:
        with path.open("rb") as file:
            return read_header(path, file)
    except (FileError, OSError):
        return None
