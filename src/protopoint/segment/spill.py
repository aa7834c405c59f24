"""Arrays put aside until a later pass: in memory while they fit, and then in a file."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from heapq import heappop, heappush
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from numpy import ndarray

from protopoint.errors import FileError
from protopoint.ops.memory import empty
from protopoint.segment.tiles import MARGIN, Grid, TileKey

MEMORY = 100_000_000  # bytes
Columns = dict[str, ndarray]


@dataclass(slots=True)
class Stored:
    shape: tuple[int, ...]
    dtype: np.dtype
    place: ndarray | int  # the array itself, or its position in the file


class Spill:
    """The file has no name, so even a killed process leaves nothing behind.

    It lies near `output` unless TMPDIR is set: the system's own temporary folder is often in memory.
    With no `output`, everything stays in memory.
    """

    def __init__(self, output: Path | None) -> None:
        near = output and next(parent for parent in output.absolute().parents if parent.exists())
        self.folder = near and (os.environ.get("TMPDIR") or near)
        self._file: IO[bytes] | None = None
        self._gaps: list[tuple[int, int]] = []  # left by what was taken: a heap of minus their size, and their place
        self._held, self._lock = 0, threading.Lock()

    def __enter__(self) -> "Spill":
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock, suppress(OSError):  # what a full disk left in the buffer is not needed
            if self._file:
                self._file.close()

    def put(self, array: ndarray) -> Stored:
        with self._lock:
            if self.folder is None or self._held + array.nbytes <= MEMORY:
                self._held += array.nbytes
                return Stored(array.shape, array.dtype, array)
            try:
                self._file = self._file or TemporaryFile(dir=self.folder)  # noqa: SIM115
                position = self._file.seek(0, os.SEEK_END)
                if self._gaps and -self._gaps[0][0] >= array.nbytes:
                    size, position = heappop(self._gaps)
                    heappush(self._gaps, (size + array.nbytes, self._file.seek(position) + array.nbytes))
                self._file.write(_bytes_of(np.ascontiguousarray(array)))
                self._file.flush()
            except OSError as error:
                raise FileError(
                    f"{self.folder}: can't hold temporary points ({error.strerror}); set TMPDIR to another"
                ) from None
            return Stored(array.shape, array.dtype, position)

    def take(self, parts: Sequence[Stored]) -> ndarray:
        """The arrays end to end. Each can be taken once."""
        first = parts[0]
        if len(parts) == 1 and isinstance(first.place, ndarray):
            return self._release(first)
        whole = empty((sum(stored.shape[0] for stored in parts), *first.shape[1:]), first.dtype)
        start = 0
        for stored in parts:
            part, start = _bytes_of(whole[start : start + stored.shape[0]]), start + stored.shape[0]
            if isinstance(stored.place, ndarray):
                part[:] = _bytes_of(self._release(stored))
            else:
                with self._lock:
                    self._file.seek(stored.place)  # type: ignore[union-attr]
                    self._file.readinto(part)  # type: ignore[union-attr]
                    heappush(self._gaps, (-len(part), stored.place))
        return whole

    def _release(self, stored: Stored) -> ndarray:
        array, stored.place = np.asarray(stored.place), -1
        with self._lock:
            self._held -= array.nbytes
        return array


def _bytes_of(array: ndarray) -> Any:
    return array.reshape(-1).view(np.uint8)


class Buckets:
    """Rows that come in any order, sorted by tile. With no grid there is one bucket."""

    def __init__(self, spill: Spill, grid: Grid | None, margin: int = MARGIN) -> None:
        self.spill, self.grid, self.margin = spill, grid, margin
        self._parts: defaultdict[TileKey, list[dict[str, Stored]]] = defaultdict(list)

    def add(self, metres: ndarray, columns: Columns) -> None:
        if self.grid is None:
            self._put((0, 0), columns)
            return
        for key, rows in self.grid.cut(metres, self.margin):
            self._put(key, {name: values.take(rows, axis=0) for name, values in columns.items()})

    def _put(self, key: TileKey, columns: Columns) -> None:
        self._parts[key].append({name: self.spill.put(values) for name, values in columns.items()})

    def counts(self) -> dict[TileKey, int]:
        """Rows by tile, in order of key."""
        return {
            key: sum(next(iter(part.values())).shape[0] for part in self._parts[key]) for key in sorted(self._parts)
        }

    def take(self, key: TileKey) -> Columns:
        """A tile's rows in the order they came; no columns if it has none."""
        parts = self._parts.pop(key, [{}])
        return {name: self.spill.take([part[name] for part in parts]) for name in parts[0]}

    def take_in_parts(self, key: TileKey) -> Iterator[Columns]:
        for part in self._parts.pop(key):
            yield {name: self.spill.take([stored]) for name, stored in part.items()}
