"""Each step of the user's work, on disk before it is on the page. Opening the same scan again replays them."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from protopoint.errors import FileError

Act = Literal["add", "rename", "edit", "teach", "erase", "learn"]
_FORMAT = 1
_TABLES = (
    "CREATE TABLE IF NOT EXISTS steps (number INTEGER PRIMARY KEY, act TEXT, name TEXT, code INTEGER, data BLOB)",
    "CREATE TABLE IF NOT EXISTS state (format INTEGER, done INTEGER, changes INTEGER)",
)
_INSERT = "INSERT INTO steps VALUES (?, ?, ?, ?, ?)"


@dataclass(frozen=True)
class Step:
    act: Act
    name: str = ""  # of the class; it means nothing for `learn`
    code: int = 0
    data: bytes = field(default=b"", repr=False)  # the points, the name before a `rename`, or a model file

    @staticmethod
    def on_points(act: Act, name: str, code: int, mask: np.ndarray) -> "Step":
        return Step(act, name, code, zlib.compress(np.diff(np.flatnonzero(mask), prepend=0).astype("<u4").data, 1))

    @property
    def has_points(self) -> bool:
        return self.act in ("edit", "teach", "erase")

    @property
    def rows(self) -> np.ndarray:
        return np.frombuffer(zlib.decompress(self.data), "<u4").cumsum(dtype=np.int64)


class Journal:
    """An SQLite file, made at the first step. The first `done` steps are in force, and the rest have been undone.

    Until then it has the steps of the `older` journal, which stays as it is.
    """

    def __init__(self, path: Path, older: Path | None = None) -> None:
        self.path, self._older = path, older
        self.steps, self.done, self._changes = _read(path)
        if older and not self._changes:
            self.steps, self.done, _ = _read(older)

    @property
    def files(self) -> list[Path]:
        """Those that a scan's work would come back from, the one in use first."""
        return [path for path in (self.path, self._older) if path and path.exists()]

    def add(self, step: Step) -> None:
        """In place of whatever has been undone."""
        with self._change(self.done + 1) as database:
            database.execute("DELETE FROM steps WHERE number >= ?", [self.done])
            database.execute(_INSERT, [self.done, *astuple(step)])
        self.steps[self.done - 1 :] = [step]

    def move_to(self, done: int) -> None:
        with self._change(done):
            pass

    @contextmanager
    def _change(self, done: int) -> Iterator[sqlite3.Connection]:
        with _transaction(self.path) as database:
            if _state(database)[2] != self._changes:
                raise FileError(f"another viewer has worked on this scan since, or {self.path} was moved; start again")
            if not self._changes:
                database.executemany(_INSERT, [(number, *astuple(step)) for number, step in enumerate(self.steps)])
            yield database
            database.execute("DELETE FROM state")
            database.execute("INSERT INTO state VALUES (?, ?, ?)", [_FORMAT, done, self._changes + 1])
        self.done, self._changes = done, self._changes + 1


def _read(path: Path) -> tuple[list[Step], int, int]:
    """The steps, how many are in force, and how often the file was changed."""
    if not path.exists():
        return [], 0, 0
    with _transaction(path) as database:
        version, done, changes = _state(database)
        steps = [Step(*row) for row in database.execute("SELECT act, name, code, data FROM steps ORDER BY number")]
    if version != _FORMAT or any(step.act not in get_args(Act) for step in steps):
        raise FileError(f"{path}: this journal needs a newer protopoint")
    return steps, done, changes


def _state(database: sqlite3.Connection) -> tuple[int, int, int]:
    return database.execute("SELECT * FROM state").fetchone() or (_FORMAT, 0, 0)


@contextmanager
def _transaction(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("BEGIN IMMEDIATE")
            for table in _TABLES:
                database.execute(table)
            yield database
    except (sqlite3.Error, OSError) as error:
        raise FileError(f"{path}: can't keep the journal of your work in it: {error}") from None
