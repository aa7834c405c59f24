"""Tables of text, for the terminal and the report alike."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import RenderableType


@dataclass(frozen=True)
class Table:
    title: str
    headers: list[str]
    rows: list[list[str]]
    note: str = ""


def number(value: float | None, decimals: int = 1) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"


def for_terminal(tables: list[Table], totals: list[Table]) -> RenderableType:
    from rich import box, console, table, text

    shown: list[RenderableType] = []
    for source in tables:
        grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for index, header in enumerate(source.headers):
            grid.add_column(header, justify="right" if index else "left", overflow="fold")
        for row in source.rows:
            grid.add_row(*map(text.Text, row))  # Text, so that brackets in a name are no markup
        shown += [text.Text(source.title, "bold"), grid, *([text.Text(source.note, "dim")] if source.note else []), ""]

    lines = table.Table.grid(padding=(0, 2))
    for group in totals:
        pairs = zip(group.headers, group.rows[0], strict=True)
        figures = [text.Text.assemble(f"{label} ", (value, "bold")) for label, value in pairs]
        lines.add_row(text.Text(group.title, "bold"), text.Text(", ").join(figures))
        lines.add_row("", text.Text(group.note, "dim"))
    return console.Group(*shown, lines)
