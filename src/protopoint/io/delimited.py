"""Rows of numbers in text, parsed by polars: the bodies of CSV, XYZ, PTS, and of ASCII PLY and PCD."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from protopoint.errors import FileError
from protopoint.support.safe_text import decoded

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None"]
REMARK = r"^\s*(#|//)+"
LINE_END = r"\r*\n|\r"
SPREADSHEET_ERROR = r"^#(N/A|[A-Z/0]+[!?])"  # such as #DIV/0!, which is a cell and no remark


@dataclass(frozen=True)
class Dialect:
    separator: str = " "  # a space stands for any run of spaces and tabs
    decimal_comma: bool = False


def parse_rows(
    path: Path, text: bytes, kinds: str, dialect: Dialect, lines_before: int = 0, counts: bool = False
) -> list[np.ndarray]:
    """A column for each letter of `kinds`: i for integers as far as is known, f for numbers, t for text.

    Blank lines and remarks are passed over, and with `counts` so are lines of one integer. `lines_before`
    is where `text` starts in its file, for naming a bad line.
    """
    if (columns := tidy_rows(text, kinds, dialect) or _padded_rows(text, kinds, dialect)) is not None:
        return columns
    lines, line = numbered_lines(text, lines_before), pl.col("text").str
    if kinds[0] != "t":
        lines = lines.filter(~line.contains(REMARK) | line.contains(SPREADSHEET_ERROR))
    return parse_lines(path, lines.filter(~line.contains(r"^\s*\d+\s*$")) if counts else lines, kinds, dialect)


def tidy_rows(text: bytes | BinaryIO, kinds: str, dialect: Dialect, skip_lines: int = 0) -> list[np.ndarray] | None:
    """The quick way, or None if the text needs more care."""
    # With a decimal comma, polars would take 1.234 for a fraction too.
    if dialect.decimal_comma and (not isinstance(text, bytes) or b"." in text):
        return None
    types = {"i": pl.Int64, "f": pl.Float64, "t": pl.String}
    schema = {f"column_{index}": types[kind] for index, kind in enumerate(kinds)}
    try:
        table = pl.read_csv(
            text,
            has_header=False,
            schema=schema,
            separator=dialect.separator,
            decimal_comma=dialect.decimal_comma,
            skip_lines=skip_lines,
        )
    except pl.exceptions.PolarsError:
        return None
    if any(column.has_nulls() for column in table):
        table = table.filter(~pl.all_horizontal(pl.all().is_null()))  # blank lines
    # Any other gap may be a short row.
    tidy = len(table) and not any(column.has_nulls() for column in table)
    tidy = tidy and not any((c.str.strip_chars() != c).any() for c in table if c.dtype == pl.String)
    small = (column.shrink_dtype() if column.dtype.is_integer() else column for column in table)
    return [column.to_numpy(writable=True) for column in small] if tidy else None


def _padded_rows(text: bytes, kinds: str, dialect: Dialect) -> list[np.ndarray] | None:
    """Numbers lined up with runs of spaces, which polars can't split."""
    if dialect != Dialect() or "t" in kinds or not text or text.isspace():
        return None
    try:
        records = np.loadtxt(io.BytesIO(text), ",".join(f"{kind}8" for kind in kinds), comments=None, ndmin=1)
    except ValueError:
        return None
    return [records[name] for name in records.dtype.names or ()] or None


def numbered_lines(text: bytes, lines_before: int = 0) -> pl.DataFrame:
    lines = pl.Series("text", [decoded(text).rstrip("\x1a")]).str.replace_all(LINE_END, "\n").str.split("\n").explode()
    return lines.to_frame().with_row_index("line", lines_before + 1)


def parse_lines(path: Path, lines: pl.DataFrame, kinds: str, dialect: Dialect) -> list[np.ndarray]:
    """The careful way, for untidy spacing and gaps, and to name the line that is wrong."""
    text, separator = pl.col("text"), dialect.separator
    lines = lines.filter(text.str.contains(r'[^\s,;|"]'))
    if separator == " ":
        lines = lines.with_columns(text.str.extract_all(r'"[^"]*"|\S+').alias("cells"))
    else:  # each cell with the separator after it
        mark = f"\\x{ord(separator):02x}"
        cells = (text + separator).str.extract_all(f' *"(?:[^"]|"")*" *{mark}|[^{mark}]*{mark}')
        lines = lines.with_columns(cells.alias("cells"))

    def cell(values: pl.Expr) -> pl.Expr:
        bare = values.str.strip_suffix(separator).str.strip_chars()
        unquoted = bare.str.slice(1).str.strip_suffix('"').str.replace_all('""', '"', literal=True)
        return pl.when(bare.str.starts_with('"')).then(unquoted).otherwise(bare)

    counts = pl.col("cells").list.len()
    beyond = pl.col("cells").list.slice(len(kinds)).list.join("").str.contains(r'[^\s,;|"]')
    if len(ragged := lines.filter(counts != len(kinds)).filter((counts < len(kinds)) | beyond)):
        line, count = ragged["line"][0], len(ragged["cells"][0])
        raise FileError(f"{path}: line {line} has {count} values, where {len(kinds)} are expected")
    table = lines.select(cell(pl.col("cells").list.get(i)).alias(str(i)) for i in range(len(kinds)))
    return [
        column.to_numpy() if kind == "t" else _numbers(path, column, lines["line"], dialect)
        for kind, column in zip(kinds, table, strict=True)
    ]


def _numbers(path: Path, cells: pl.Series, line_numbers: pl.Series, dialect: Dialect) -> np.ndarray:
    cells = cells.str.strip_chars().str.replace("\N{MINUS SIGN}", "-", literal=True)
    if not (integers := cells.cast(pl.Int64, strict=False)).has_nulls():
        return integers.to_numpy()
    spelt = cells.str.replace_many([".", ","], ["?", "."]) if dialect.decimal_comma else cells
    numbers = spelt.cast(pl.Float64, strict=False)
    if len(bad := (numbers.is_null() & ~cells.is_in(MISSING)).arg_true()):
        mark = "comma" if dialect.decimal_comma else "point"
        raise FileError(
            f"{path}: line {line_numbers[bad[0]]}: {cells[bad[0]][:40]!r} is not a plain number with a decimal {mark}"
        )
    return numbers.to_numpy()


def typed_rows(path: Path, text: bytes, types: dict[str, np.dtype], lines_before: int) -> dict[str, np.ndarray]:
    """Space-separated rows whose header declares their types. A value that its type can't hold widens it."""
    kinds = "".join("f" if dtype.kind == "f" else "i" for dtype in types.values())
    columns = parse_rows(path, text, kinds, Dialect(), lines_before)
    for index, (values, dtype) in enumerate(zip(columns, types.values(), strict=True)):
        with np.errstate(invalid="ignore", over="ignore"):
            declared = values.astype(dtype)
            # Survey coordinates are often declared as float, which would round them to half a metre.
            if not (np.abs(declared - values) > 1e-6).any() and (dtype.kind == "f" or np.isfinite(values).all()):
                columns[index] = declared
    return dict(zip(types, columns, strict=True))
