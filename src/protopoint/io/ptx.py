"""Leica's PTX: scans one after another, each a header of ten lines and a row for every cell of its grid."""

import re
from io import BytesIO
from pathlib import Path

import numpy as np

from protopoint.errors import FileError
from protopoint.io.columns import AXES, CHANNELS, cloud_from_columns
from protopoint.io.delimited import Dialect, parse_rows
from protopoint.io.options import ReadOptions
from protopoint.io.output import Columns, narrowed
from protopoint.io.scans import check_count, joined, posed
from protopoint.vocabulary.cloud import PointCloud

_GRID_SIZE = re.compile(rb"\n *\d+[ \r]*\n *\d+[ \r]*\n")
_NAMES = (*AXES, "intensity", *CHANNELS, "nx", "ny", "nz")


def read(path: Path, options: ReadOptions) -> PointCloud:
    content = b"\n" + path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    starts = [found.start() + 1 for found in _GRID_SIZE.finditer(content)]
    if not starts or content[: starts[0]].strip():
        raise FileError(f"{path}: not a PTX file: it doesn't start with its numbers of columns and rows")
    scans, lines_before = [], starts[0] - 1
    for start, end in zip(starts, [*starts[1:], len(content)], strict=True):
        scans.append(_read_scan(path, BytesIO(content[start:end]), lines_before))
        lines_before += content.count(b"\n", start, end)
    return cloud_from_columns(path, joined(scans), options)


def _read_scan(path: Path, file: BytesIO, lines_before: int) -> Columns:
    # After the grid's size come the scanner's position and axes, and then the matrix, which alone moves the points.
    header, rows = [file.readline().split() for _ in range(10)], file.read()
    if [len(line) for line in header] != [1, 1, 3, 3, 3, 3, 4, 4, 4, 4]:
        raise FileError(f"{path}: damaged: lines {lines_before + 1} to {lines_before + 10} aren't a scan's header")
    matrix = np.array(header[6:], np.float64)  # for row vectors, so the translation is its last row
    width = len(rows[:1000].lstrip().partition(b"\n")[0].split()) or 3
    if width not in (3, 4, 7, 10):
        raise FileError(f"{path}: line {lines_before + 11} has {width} values, where PTX has 4 or 7")
    columns = parse_rows(path, rows, "ffffiiifff"[:width], Dialect(), lines_before + 10)
    check_count(path, len(columns[0]), int(header[0][0]) * int(header[1][0]))
    no_return = (columns[0] == 0) & (columns[1] == 0) & (columns[2] == 0)
    return posed(dict(zip(_NAMES, map(narrowed, columns), strict=False)), matrix[:3, :3].T, matrix[3, :3], no_return)
