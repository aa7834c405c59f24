"""Finding the table in a text file: its separator, decimal mark, header and first row."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

from ..errors import FileError
from .columns import usual_roles
from .delimited import MISSING, Dialect

_SAMPLE_BYTES, _SAMPLE_LINES = 1 << 18, 300
_SEPARATORS = ";\t|, "  # the first wins a tie
_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_INTEGER = re.compile(r"[+-]?\d{1,19}")
_REMARK = re.compile(r"\s*(#|//)+")


@dataclass(frozen=True)
class TextLayout:
    dialect: Dialect
    names: list[str] | None  # from a header that names x and y
    other_header: list[str] | None  # a line above the rows that could be a header, but doesn't
    skip_lines: int
    kinds: str  # see delimited.parse_rows


def find_layout(path: Path) -> TextLayout | None:
    """None when the file doesn't start with a table of at least three columns."""
    with path.open("rb") as file:
        start = file.read(_SAMPLE_BYTES)
    if b"\0" in start:
        raise FileError(f"{path}: not UTF-8 text; save it as UTF-8")
    lines = re.split(r"\r+\n?|\n", start.decode("utf-8-sig", errors="replace").rstrip("\x1a"))
    lines = lines[: min(_SAMPLE_LINES, max(1, len(lines) - (len(start) == _SAMPLE_BYTES)))]
    tables = {separator: [_cells(line, separator) for line in lines] for separator in _SEPARATORS}
    separator = max(tables, key=lambda separator: _evidence(tables[separator]))
    rows = tables[separator]

    is_data = [_numbers(row) >= 2 and not _REMARK.match(line) for line, row in zip(lines, rows, strict=True)]
    headers = [index for index, row in enumerate(rows) if _names_axes(row)]
    # A title may hold numbers too, so a header counts from anywhere near the top.
    if headers and sum(is_data[: headers[0]]) < 10:
        # CloudCompare and PTS put the number of points on a line of its own.
        headers = [index for index in headers if not any(is_data[headers[0] : index])]
        names, first = rows[headers[-1]], headers[-1] + 1
        while first < len(rows) and (not any(rows[first]) or lines[first].strip().isdecimal()):
            first += 1
    else:
        numeric = [data and 2 * _numbers(row) > len(row) for data, row in zip(is_data, rows, strict=True)]
        starts = [
            i
            for i, row in enumerate(rows)
            if numeric[i] and (_NUMBER.fullmatch(row[0]) or _like_next(rows, i))
        ]
        if not starts:
            return None
        names, first = None, starts[0]

    body = [
        row
        for line, row in zip(lines[first:], rows[first:], strict=True)
        if len(row) > 1 and not _REMARK.match(line)
    ]
    body = [row for row in body if any(row)]
    widths = [len(row) for row in body]
    width = len(names) if names else max(widths, key=widths.count)
    if names and width > 3 and not names[-1] and all(count < width for count in widths):
        names, width = names[:-1], width - 1  # only the header ends with a separator
    if width < 3:
        return None
    above = next((row for row in reversed(rows[:first]) if any(row)), [])
    columns = [[row[index] for row in body if len(row) >= width] for index in range(width)]
    kinds = "".join(map(_kind, columns))
    numbers = [cell for kind, column in zip(kinds, columns, strict=True) if kind != "t" for cell in column]
    decimal_comma = sum("," in cell for cell in numbers) > sum("." in cell for cell in numbers)
    other_header = above if not names and len(above) == width and not _numbers(above) else None
    return TextLayout(Dialect(separator, decimal_comma), names, other_header, first, kinds)


def _cells(line: str, separator: str) -> list[str]:
    line = line[remark.end() :] if (remark := _REMARK.match(line)) else line
    line = line.replace("\t", " ").strip() if separator == " " else line
    cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _numbers(row: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in row)


def _names_axes(row: list[str]) -> bool:
    return len(row) >= 3 and _numbers(row) < 2 and {"x", "y"}.issubset(usual_roles(row))


def _like_next(rows: list[list[str]], index: int) -> bool:
    return (
        index + 1 < len(rows)
        and len(rows[index + 1]) == len(rows[index])
        and not _NUMBER.fullmatch(rows[index + 1][0])
    )


def _evidence(rows: list[list[str]]) -> tuple[int, bool]:
    """How well a separator suits: the rows that it cuts into three numbers or more, then a header."""
    return sum(_numbers(row) >= 3 for row in rows), any(map(_names_axes, rows[:30]))


def _kind(cells: list[str]) -> str:
    filled = [cell for cell in cells if cell not in MISSING]
    if 2 * _numbers(filled) < len(filled) or (cells and not filled):
        return "t"
    return "i" if filled and all(map(_INTEGER.fullmatch, cells)) else "f"
