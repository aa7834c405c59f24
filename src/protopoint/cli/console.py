"""Results go to standard output; notes and progress bars to standard error. Users' text is never markup."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

from protopoint.progress import Report
from protopoint.safe_text import printable

out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
notes = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notes.print(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def show_log() -> None:
    log = logging.getLogger("protopoint")
    log.handlers, log.propagate = [_Notes()], False
    log.setLevel(logging.INFO)


@contextmanager
def progress_bars() -> Iterator[Report]:
    """A bar for each stage under way. Off a terminal there are none."""
    from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    tasks: dict[str, TaskID] = {}
    with Progress(*columns, console=notes, transient=True, refresh_per_second=4, disable=not notes.is_terminal) as bars:

        def report(stage: str, done: float, total: float) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total, visible=done < total)

        yield report


def print_facts(facts: dict[str, object]) -> None:
    """Names and values in two columns; empty values are left out."""
    shown = {name: str(value) for name, value in facts.items() if value not in (None, "")}
    width = max(map(len, shown)) + 2
    for name, value in shown.items():
        lines = map(printable, value.split("\n"))
        out.print(name.ljust(width) + ("\n" + " " * width).join(lines))
