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


@dataclass(frozen=True)
class Step:
    act: Act
    name: str = ""  # of the class; for `learn`, it stands for the labels that the work started from
    code: int = 0
    data: bytes = field(default=b"", repr=False)  # the points, or a model file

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
    """An SQLite file, made at the first step. The first `done` steps are in force, and the rest have been undone."""

    def __init__(self, path: Path) -> None:
        self.path, self.steps, self.done, self._changes = path, list[Step](), 0, 0
        if path.exists():
            with self._transaction() as database:
                version, self.done, self._changes = self._state(database)
                rows = database.execute("SELECT act, name, code, data FROM steps ORDER BY number")
                self.steps = [Step(*row) for row in rows]
            if version != _FORMAT or any(step.act not in get_args(Act) for step in self.steps):
                raise FileError(f"{path}: this journal needs a newer protopoint")

    def add(self, step: Step) -> None:
        """In place of whatever has been undone."""
        with self._change(self.done + 1) as database:
            database.execute("DELETE FROM steps WHERE number >= ?", [self.done])
            database.execute("INSERT INTO steps VALUES (?, ?, ?, ?, ?)", [self.done, *astuple(step)])
        self.steps[self.done - 1 :] = [step]

    def move_to(self, done: int) -> None:
        with self._change(done):
            pass

    @contextmanager
    def _change(self, done: int) -> Iterator[sqlite3.Connection]:
        with self._transaction() as database:
            if self._state(database)[2] != self._changes:
                raise FileError(f"another viewer has worked on this scan since, or {self.path} was moved; start again")
            yield database
            database.execute("DELETE FROM state")
            database.execute("INSERT INTO state VALUES (?, ?, ?)", [_FORMAT, done, self._changes + 1])
        self.done, self._changes = done, self._changes + 1

    @staticmethod
    def _state(database: sqlite3.Connection) -> tuple[int, int, int]:
        return database.execute("SELECT * FROM state").fetchone() or (_FORMAT, 0, 0)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path)) as database, database:
                database.execute("BEGIN IMMEDIATE")
                for table in _TABLES:
                    database.execute(table)
                yield database
        except (sqlite3.Error, OSError) as error:
            raise FileError(f"{self.path}: can't keep the journal of your work in it: {error}") from None
