"""Finding the table in a text file: its separator, decimal mark, header and first row."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

from protopoint.errors import FileError
from protopoint.io.columns import metres_per, usual_roles
from protopoint.io.delimited import LINE_END, MISSING, REMARK, SPREADSHEET_ERROR, Dialect
from protopoint.support.safe_text import decoded

_SAMPLE_BYTES, _SAMPLE_LINES = 1 << 18, 300
_SEPARATORS = ";\t|, "  # the first wins a tie
_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_INTEGER = re.compile(r"[+-]?\d{1,19}")


@dataclass(frozen=True)
class TextLayout:
    dialect: Dialect
    names: list[str] | None  # from a header that names x and y
    other_header: list[str] | None  # a line above the rows that could be a header, but doesn't
    lines_before: int  # the first row
    ends_in_lf: bool  # as every line must, for polars to count them
    unit_row: dict[str, str]  # by name, from a row of units under the header
    kinds: str  # see delimited.parse_rows


def find_layout(path: Path) -> TextLayout | None:
    """None when the file doesn't start with a table of at least three columns."""
    with path.open("rb") as file:
        start = file.read(_SAMPLE_BYTES)
    cut_short = len(start) == _SAMPLE_BYTES
    sample = decoded(start.rstrip(bytes(range(128, 256))) if cut_short else start)  # perhaps within a letter
    if "\0" in sample:
        raise FileError(f"{path}: not text; save it as UTF-8")
    lines = re.split(LINE_END, sample.rstrip("\x1a"), maxsplit=_SAMPLE_LINES)
    lines = lines[:-1] if cut_short or len(lines) > _SAMPLE_LINES else lines
    tables = {separator: [_cells(line, separator) for line in lines] for separator in _SEPARATORS}
    separator = max(tables, key=lambda separator: _evidence(tables[separator]))
    rows = tables[separator]
    data = [index for index, row in enumerate(rows) if len(row) > 1 and any(row) and not _remark(lines[index])]

    header = _header_line(rows, data)
    names = rows[header] if header >= 0 else None
    unit_row = dict(zip(names, rows[header + 1], strict=False)) if names and header + 1 < len(rows) else {}
    under_x = unit_row.get(usual_roles(names or ()).get("x", ""), "")
    if metres_per(under_x) is not None or (under_x.strip("[()]") == "-" and not _numbers(rows[header + 1])):
        header += 1
    else:
        unit_row = {}
    first = next((index for index in data if index > header), len(rows)) if header >= 0 else _first_row(rows, data)
    if first is None:
        return None
    if header >= 0:  # only a count of the points, as CloudCompare writes, may come between
        first = next((i for i in range(header + 1, first) if not re.fullmatch(r"[\d\s,;|]*", lines[i])), first)
    body = [rows[index] for index in data if index >= first]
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
    ends_in_lf = not re.search(r"\r[^\r\n]", sample)
    return TextLayout(Dialect(separator, decimal_comma), names, other_header, first, ends_in_lf, unit_row, kinds)


def _header_line(rows: list[list[str]], data: list[int]) -> int:
    """The last line that names x and y before the numbers start, or -1. Titles may hold a few numbers too."""
    numeric = [index for index in data if _numbers(rows[index]) >= 2]
    headers = [index for index, row in enumerate(rows) if _names_axes(row)]
    if not headers or sum(index < headers[0] for index in numeric) >= 10:
        return -1
    end = next((index for index in numeric if index > headers[0]), len(rows))
    return max(index for index in headers if index < end)


def _first_row(rows: list[list[str]], data: list[int]) -> int | None:
    """Without a header. A damaged first row counts, so that it is reported and not taken for a title."""
    for index, following in zip(data, [*data[1:], *data[-1:]], strict=True):
        row = rows[index]
        starts_well = _NUMBER.fullmatch(row[0]) and 2 * _numbers(row) > len(row)
        like_next = len(row) == len(rows[following]) and _numbers(rows[following]) >= 3
        if _numbers(row) >= 2 and (starts_well or like_next):
            return index
    return None


def _remark(line: str) -> re.Match[str] | None:
    return None if re.match(SPREADSHEET_ERROR, line) else re.match(REMARK, line)


def _cells(line: str, separator: str) -> list[str]:
    line = line[remark.end() :] if (remark := _remark(line)) else line
    line = line.replace("\t", " ").strip() if separator == " " else line
    cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _numbers(row: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in row)


def _names_axes(row: list[str]) -> bool:
    return len(row) >= 3 and _numbers(row) < 2 and {"x", "y"}.issubset(usual_roles(row))


def _evidence(rows: list[list[str]]) -> tuple[int, bool]:
    """How well a separator suits: the rows that it cuts into three numbers or more, then a header."""
    return sum(_numbers(row) >= 3 for row in rows), any(map(_names_axes, rows[:30]))


def _kind(cells: list[str]) -> str:
    filled = [cell for cell in cells if cell not in MISSING]
    if 2 * _numbers(filled) < len(filled) or (cells and not filled):
        return "t"
    return "i" if filled and all(map(_INTEGER.fullmatch, cells)) else "f"
