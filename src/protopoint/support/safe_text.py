"""Users' text stays text, in a terminal and in a spreadsheet."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
# Control codes, line breaks, marks that turn the writing's direction, and a file name's undecodable bytes.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def decoded(content: bytes) -> str:
    """From UTF-8, UTF-16 with its byte-order mark, or Windows-1252: the ways that spreadsheets save."""
    if content.isascii():  # as nearly every table is; far quicker
        return content.decode()
    from ftfy import guess_bytes

    return guess_bytes(content)[0].removeprefix("\ufeff")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("?", text)


def without_formulas(table: "pl.DataFrame") -> "pl.DataFrame":
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    import polars as pl

    table = table.rename(lambda name: re.sub(_FORMULA, r"'\1", name))
    return table.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'${1}"))
