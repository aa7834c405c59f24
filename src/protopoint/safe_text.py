"""Users' text stays text, in a terminal and in a spreadsheet."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def printable(text: str) -> str:
    """A name may hold a terminal's control codes."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def without_formulas(table: "pl.DataFrame") -> "pl.DataFrame":
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    import polars as pl

    table = table.rename(lambda name: re.sub(_FORMULA, r"'\1", name))
    return table.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'${1}"))
