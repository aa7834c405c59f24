"""Arrays put aside until a later pass: in memory while they fit, and then in a file."""

import os
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from heapq import heappop, heappush
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Self

import numpy as np
from numpy import empty, ndarray

from protopoint.errors import FileError

SCRATCH = "PROTOPOINT_SCRATCH"  # the environment variable that names a folder for temporary points
MEMORY = 100_000_000  # bytes


@dataclass(slots=True)
class Stored:
    shape: tuple[int, ...]
    dtype: np.dtype
    place: ndarray | int  # the array itself, or its position in the file
    file: str = ""  # the name of that file, if it has one


class Spill:
    """The file has no name, so even a killed process leaves nothing behind.

    It lies near `output`, since the system's own temporary folder is often in memory or on a small disk.
    With no `output`, everything stays in memory.
    """

    def __init__(self, output: Path | None) -> None:
        near = output and next(parent for parent in output.absolute().parents if parent.exists())
        self.folder = near and Path(os.environ.get(SCRATCH) or near)
        self._file: IO[bytes] | None = None
        self._gaps: list[tuple[int, int]] = []  # left by what was taken: a heap of minus their size, and their place
        self._held, self._lock = 0, threading.Lock()

    def __enter__(self) -> Self:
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
            with self._writing():
                self._file = self._file or TemporaryFile(dir=self.folder)  # noqa: SIM115
                position = self._file.seek(0, os.SEEK_END)
                if self._gaps and -self._gaps[0][0] >= array.nbytes:
                    size, position = heappop(self._gaps)
                    heappush(self._gaps, (size + array.nbytes, self._file.seek(position) + array.nbytes))
                self._file.write(_bytes_of(np.ascontiguousarray(array)))
                self._file.flush()
            return Stored(array.shape, array.dtype, position)

    def peek(self, stored: Stored, start: int = 0, stop: int | None = None) -> ndarray:
        """Some rows of an array that stays. They must not be changed."""
        if isinstance(stored.place, ndarray):
            return stored.place[start:stop]
        stop = stored.shape[0] if stop is None else stop
        rows = empty((stop - start, *stored.shape[1:]), stored.dtype)
        self.read_runs(stored, [start], [stop], rows)
        return rows

    def read_runs(self, stored: Stored, starts: Any, stops: Any, into: ndarray) -> None:
        """Fills `into` with these runs of an array's rows, end to end."""
        parts = np.split(into, np.cumsum(np.subtract(stops, starts), dtype=np.int64))
        if isinstance(stored.place, ndarray):
            for start, stop, part in zip(starts, stops, parts, strict=False):
                part[:] = stored.place[start:stop]
            return
        row_bytes = stored.dtype.itemsize * int(np.prod(stored.shape[1:]))
        with self._opened(stored) as file:
            for start, part in zip(starts, parts, strict=False):
                file.seek(stored.place + int(start) * row_bytes)
                file.readinto(_bytes_of(part))

    def take(self, parts: Sequence[Stored]) -> ndarray:
        """The arrays end to end. Each can be taken once."""
        whole = self.peek(parts[0]) if len(parts) == 1 else np.concatenate([self.peek(stored) for stored in parts])
        for stored in parts:
            self.discard(stored)
        return whole

    def discard(self, stored: Stored) -> None:
        size = stored.dtype.itemsize * int(np.prod(stored.shape))
        with self._lock:
            if isinstance(stored.place, ndarray):
                self._held, stored.place = self._held - size, -1
            else:
                heappush(self._gaps, (-size, stored.place))

    @contextmanager
    def _opened(self, stored: Stored) -> Iterator[Any]:
        with self._lock:
            yield self._file

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            advice = f"set {SCRATCH} to another folder"
            raise FileError(f"{self.folder}: can't hold temporary points ({error.strerror}); {advice}") from None


class SharedSpill(Spill):
    """In named files in a folder that other machines see too. Nothing goes until the folder does, so that a task
    which was killed can run again."""

    folder: Path

    def __init__(self, folder: Path) -> None:
        super().__init__(None)
        self.folder, self._name = folder, secrets.token_hex(8)

    def __reduce__(self) -> tuple[Any, ...]:
        """Each copy writes a file of its own."""
        return SharedSpill, (self.folder,)

    def put(self, array: ndarray) -> Stored:
        with self._lock, self._writing(), (self.folder / self._name).open("ab") as file:
            position = file.tell()
            file.write(_bytes_of(np.ascontiguousarray(array)))
        return Stored(array.shape, array.dtype, position, self._name)

    def discard(self, stored: Stored) -> None:
        pass

    @contextmanager
    def _opened(self, stored: Stored) -> Iterator[Any]:
        with (self.folder / stored.file).open("rb") as file:
            yield file


def _bytes_of(array: ndarray) -> Any:
    return array.reshape(-1).view(np.uint8)
