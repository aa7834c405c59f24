"""Arrays put aside until a later pass: in memory while they fit, and then in a file."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from heapq import heappop, heappush
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from numpy import empty, ndarray

from protopoint.errors import FileError

MEMORY = 100_000_000  # bytes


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

    def peek(self, stored: Stored) -> ndarray:
        """An array that stays, and must not be changed."""
        if isinstance(stored.place, ndarray):
            return stored.place
        array = empty(stored.shape, stored.dtype)
        self._read(stored.place, _bytes_of(array))
        return array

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
                self._read(stored.place, part)
                with self._lock:
                    heappush(self._gaps, (-len(part), stored.place))
        return whole

    def _read(self, position: int, into: Any) -> None:
        with self._lock:
            self._file.seek(position)  # type: ignore[union-attr]
            self._file.readinto(into)  # type: ignore[union-attr]

    def _release(self, stored: Stored) -> ndarray:
        array, stored.place = np.asarray(stored.place), -1
        with self._lock:
            self._held -= array.nbytes
        return array


def _bytes_of(array: ndarray) -> Any:
    return array.reshape(-1).view(np.uint8)
