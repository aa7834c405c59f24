"""Results go to standard output; notes and progress bars to standard error. Users' text is never markup."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.text import Text

from protopoint.support.progress import Report
from protopoint.support.safe_text import printable


class _PlainConsole(Console):
    """Every string printed passes here, so that no name can hold a code that the terminal would obey."""

    def render_str(self, text: str, **style: Any) -> Text:
        lines = [text] if self.stderr else text.split("\n")  # a note is one line
        return super().render_str("\n".join(map(printable, lines)), **style)


out = _PlainConsole(markup=False, emoji=False, highlight=False, soft_wrap=True)
notes = _PlainConsole(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


class _Notes(logging.Handler):
    """A note that holds for every scan of a run is shown once."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno >= logging.WARNING:
            notes.print(f"Warning: {message}")
        elif message not in self._shown:
            self._shown.add(message)
            notes.print(message)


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
                tasks[stage] = bars.add_task(printable(stage))
            bars.update(tasks[stage], completed=done, total=total, visible=done < total)

        yield report


def print_facts(facts: dict[str, object]) -> None:
    """Names and values in two columns; empty values are left out."""
    shown = {name: str(value) for name, value in facts.items() if value not in (None, "")}
    width = max(map(len, shown)) + 2
    for name, value in shown.items():
        out.print(name.ljust(width) + value.replace("\n", "\n" + " " * width))
