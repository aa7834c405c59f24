"""A short table, as a notebook shows it."""

from collections.abc import Iterable, Sequence
from html import escape

from protopoint.support.safe_text import printable


def html_table(caption: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def tagged(tag: str, value: object) -> str:
        return f"<{tag}>{escape(printable(str(value)))}</{tag}>"

    lines = ["".join(tagged("th", header) for header in headers)]
    lines += ["".join(tagged("td", cell) for cell in row) for row in rows]
    return f"<table>{tagged('caption', caption)}{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"
