"""CSV, XYZ, TXT and PTS."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from protopoint.errors import FileError
from protopoint.io import output
from protopoint.io.atomic import whole_file
from protopoint.io.columns import AXES, cloud_from_columns, unit_columns, unit_columns_among, usual_roles
from protopoint.io.delimited import LINE_END, MISSING, parse_rows, tidy_rows
from protopoint.io.options import ReadOptions
from protopoint.io.scans import check_count
from protopoint.io.text_layout import TextLayout, find_layout
from protopoint.io.unnamed import given_names, guess_names, named
from protopoint.support.safe_text import decoded, without_formulas
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

log = logging.getLogger("protopoint")
_KITTI_COMPANIONS = ("poses.txt", "calib.txt", "times.txt")


@dataclass(frozen=True)
class TextSource:
    unit_row: dict[str, str]
    units: object  # those that its header states

    def select(self, index: np.ndarray | slice) -> "TextSource":
        return self


def holds_points(path: Path, options: ReadOptions) -> bool:
    if path.suffix.lower() in (".xyz", ".pts"):
        return True
    try:
        layout = None if path.name in _KITTI_COMPANIONS else find_layout(path)
    except FileError as error:
        log.warning("%s (skipped)", error)
        return False
    if layout is None or options.columns:
        return layout is not None
    if layout.names:
        return set(AXES).issubset(usual_roles(layout.names))
    if "t" in layout.kinds[:3] or (layout.other_header and len(layout.kinds) > 3):
        log.warning("%s: skipped, as it has no x, y and z; --columns can name them", path)
        return False
    return True


def read(path: Path, options: ReadOptions) -> PointCloud:
    layout = find_layout(path)
    pts = path.suffix.lower() == ".pts"
    if layout is None:
        if path.stat().st_size < 100 and path.read_bytes().strip() in ((b"", b"0") if pts else (b"",)):
            log.warning("%s: is empty", path)
            return PointCloud(np.zeros((0, 3)), name=str(path))
        raise FileError(f"{path}: has no rows of three or more plain numbers (no thousands marks)")
    names = given_names(path, len(layout.kinds), options) or layout.names
    if names is None and layout.other_header and len(layout.kinds) > 3:
        raise FileError(f"{path}: has no x, y and z among {', '.join(layout.other_header)}; use --columns")

    kinds = list(layout.kinds)
    for axis, name in usual_roles(names or ()).items():  # so that a bad position is named by its line
        if names and axis in AXES:
            kinds[names.index(name)] = "f"
    columns = _read_rows(path, layout, "".join(kinds), pts)
    if pts:
        _check_counts(path, len(columns[0]))
    # A separator at the end of each line makes a column of nothing.
    while columns[-1].dtype == object and not (names and names[-1]) and pl.Series(columns[-1]).is_in(MISSING).all():
        columns, names = columns[:-1], names and names[:-1]
    names = [name or f"column_{index + 1}" for index, name in enumerate(names or guess_names(path, columns))]
    columns = [output.narrowed(column) for column in columns]
    unit_row = dict(zip(names, layout.unit_row.values(), strict=False))
    cloud = cloud_from_columns(path, named(path, names, columns), options, unit_row)
    cloud.source = TextSource(unit_row, None if unit_columns_among(names) else cloud.units)
    return cloud


def _read_rows(path: Path, layout: TextLayout, kinds: str, pts: bool) -> list[np.ndarray]:
    with path.open("rb") as file:  # polars is quickest on the file itself
        if layout.ends_in_lf and (columns := tidy_rows(file, kinds, layout.dialect, layout.lines_before)):
            return columns
    text = decoded(path.read_bytes())
    rows = re.split(LINE_END, text, maxsplit=layout.lines_before)[-1] if layout.lines_before else text
    return parse_rows(path, rows.encode(), kinds, layout.dialect, layout.lines_before, counts=pts)


def _check_counts(path: Path, found: int) -> None:
    """Each scan in a PTS file starts with its count."""
    with path.open("rb") as file:
        if (first := file.readline(100).strip(b"\xef\xbb\xbf \t\r\n")).isdigit() and int(first) != found:
            check_count(path, found, int(first) + sum(map(int, re.findall(rb"\n *(\d+)[ \r]*(?=\n)", file.read()))))


def write(path: Path, cloud: PointCloud, result: Result | None, overwrite: bool) -> None:
    source = cloud.source if isinstance(cloud.source, TextSource) else None
    columns = output.single_columns(output.table_of(cloud, result, source is not None, single=False))
    if not source or source.units != cloud.coordinate_units:
        columns |= unit_columns(cloud)
    table = without_formulas(pl.DataFrame({name: _printable(values) for name, values in columns.items()}))
    separator = {".csv": ",", ".tsv": "\t"}.get(path.suffix.lower(), " ")
    unit_row = source.unit_row if source else {}
    with whole_file(path, overwrite) as draft, draft.open("wb") as file:
        if unit_row:
            units = pl.DataFrame({name: [unit_row.get(name, "")] for name in columns})
            without_formulas(units).write_csv(file, separator=separator)
        table.write_csv(file, separator=separator, include_header=not unit_row)


def _printable(values: np.ndarray) -> pl.Series:
    if values.dtype.kind in "OUS":
        return pl.Series(values.astype(str) if values.dtype.kind == "S" else values, dtype=pl.String)
    return pl.Series(values.astype(np.uint8) if values.dtype == bool else values)
