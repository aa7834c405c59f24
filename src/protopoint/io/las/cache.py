"""A LAZ file's decoded records, kept on disk so that a second pass need not decode them again."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from protopoint.errors import FileError
from protopoint.io.las.points import PointStream

_STAMP = struct.Struct("<QqI")  # the LAZ file's size and time of change, and the layers that were decoded
Read = Callable[[int], np.ndarray]


@contextmanager
def cached(stream: PointStream, cache: Path | None) -> Iterator[Read]:
    """Yields what reads the next records. It fills a cache that doesn't exist, and uses one that holds them."""
    if cache is None or not stream.header.compressed:
        yield stream.read
    elif not cache.exists():
        with cache.open("wb") as file:
            file.write(_STAMP.pack(stream.size, stream.path.stat().st_mtime_ns, stream.layers))
            yield partial(_read_and_keep, stream, file)
    elif _holds_records(cache, stream):
        with cache.open("rb") as file:
            file.seek(_STAMP.size)
            yield partial(np.fromfile, file, stream.dtype)
    else:
        yield stream.read


def _read_and_keep(stream: PointStream, file: BinaryIO, count: int) -> np.ndarray:
    records = stream.read(count)
    try:
        file.write(records.view(np.uint8).data)
        file.flush()
    except OSError as error:
        raise FileError(f"{stream.path}: its points can't be kept in {file.name}: {error.strerror}") from None
    return records


def _holds_records(cache: Path, stream: PointStream) -> bool:
    if cache.stat().st_size != _STAMP.size + stream.header.count * stream.dtype.itemsize:
        return False
    with cache.open("rb") as file:
        size, changed, layers = _STAMP.unpack(file.read(_STAMP.size))
    same_file = (size, changed) == (stream.size, stream.path.stat().st_mtime_ns)
    return same_file and layers & stream.layers == stream.layers
