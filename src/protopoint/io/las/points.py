"""A LAS or LAZ file's point records, after checking that the file can hold what its header claims."""

import logging
import struct
from pathlib import Path
from typing import Any, BinaryIO

import lazrs
import numpy as np

from protopoint.errors import FileError
from protopoint.io.las.header import LASZIP, Header

log = logging.getLogger("protopoint")
_SAMPLE_PLACES, _SAMPLE_RUN = 64, 1000
_MAX_PARALLEL_BLOCK = 5_000_000  # points; the parallel decompressor allocates a whole block up front
_MAX_POINTS_PER_BYTE = 2000  # identical points compress to about a quarter of this
_UNBLOCKED = b"\x01\x00"  # the first LAZ files have no blocks


class PointStream:
    def __init__(self, path: Path, file: BinaryIO, header: Header, dtype: np.dtype) -> None:
        self.path, self.file, self.header, self.dtype = path, file, header, dtype
        self.start, self.size = int(header.fixed["points_start"]), path.stat().st_size
        self.blocks = np.zeros((0, 3), np.int64)  # of LAZ: points, position, bytes
        self.parallel = False
        self._decompressor: Any = None
        if header.compressed and header.count:
            self._check_blocks()
        elif header.count and self.size == self.start:
            # Tools that strip a file's points leave its header as it was.
            log.warning("%s: has no points, though its header claims %d", path, header.count)
            header.fixed["count"] = header.fixed["legacy_count"] = 0
        else:
            end = int(header.fixed["evlr_start"]) if header.evlrs else self.size - len(header.waveforms)
            self._check_room(max(0, end - self.start) // dtype.itemsize)
        file.seek(self.start)

    def read(self, count: int) -> np.ndarray:
        """The next `count` records."""
        records = np.empty(count, self.dtype)
        if count and self.header.compressed:
            self._decompressor = self._decompressor or self._open()
            self._decompressor.decompress_many(records.view(np.uint8))
        elif count and self.file.readinto(records.view(np.uint8)) < records.nbytes:  # type: ignore[attr-defined]
            raise FileError(f"{self.path}: truncated while it was being read")
        return records

    def sample(self) -> np.ndarray:
        """Short runs from all over the file. Call it before `read`."""
        if self.header.compressed and len(self.blocks):
            return self._sample_blocks()
        if self.header.compressed:  # with no blocks, only the start can be reached
            runs = [self.read(min(self.header.count, _SAMPLE_PLACES * _SAMPLE_RUN))]
        else:
            runs = []
            for start in _spread(np.arange(0, self.header.count, _SAMPLE_RUN)).tolist():
                self.file.seek(self.start + start * self.dtype.itemsize)
                runs.append(self.read(min(_SAMPLE_RUN, self.header.count - start)))
        self._decompressor = None
        self.file.seek(self.start)
        return np.concatenate(runs)

    def _sample_blocks(self) -> np.ndarray:
        """lazrs's own seek goes astray among blocks of uneven size, as in COPC."""
        chosen, runs = _spread(self.blocks), []
        for points, position, size in chosen.tolist():
            self.file.seek(position)
            records = np.empty(min(points, _SAMPLE_RUN * _SAMPLE_PLACES // len(chosen)), self.dtype)
            settings, table = self.header.find(LASZIP)[0], [(len(records), size)]
            lazrs.decompress_points_with_chunk_table(self.file.read(size), settings, records.view(np.uint8), table)
            runs.append(records)
        return np.concatenate(runs)

    def _open(self) -> Any:
        self.file.seek(self.start)
        kind = lazrs.ParLasZipDecompressor if self.parallel else lazrs.LasZipDecompressor
        return kind(self.file, self.header.find(LASZIP)[0])

    def _check_room(self, room: int) -> None:
        if self.header.count > room:
            claim = f"its header claims {self.header.count:,} points"
            raise FileError(f"{self.path}: truncated or damaged: {claim}, and it holds at most {room:,}")

    def _check_blocks(self) -> None:
        settings = next(iter(self.header.find(LASZIP)), None)
        if settings is None or (laszip := lazrs.LazVlr(settings)).item_size() != self.dtype.itemsize:
            raise FileError(f"{self.path}: damaged: its LASzip record is missing or doesn't match its points")
        self._check_room(self.size * _MAX_POINTS_PER_BYTE)
        if settings.startswith(_UNBLOCKED):
            return
        table_start = self._number_at(self.start, "<q")
        if table_start == -1:  # written to a stream, which couldn't go back
            table_start = self._number_at(self.size - 8, "<q")
        # Each block opens with one whole record.
        if table_start <= self.start or self._number_at(table_start + 4, "<I") > self.size // 20:
            raise FileError(f"{self.path}: damaged or unfinished: it has no index of its compressed blocks")
        self.file.seek(self.start)
        points, sizes = np.array(lazrs.read_chunk_table(self.file, laszip), np.float64).reshape(-1, 2).T
        if sizes.sum() > self.size:
            raise FileError(f"{self.path}: damaged: its compressed blocks claim more bytes than it has")
        self._check_room(int(points.sum()))
        held = np.minimum(points, self.header.count - (np.cumsum(points) - points))  # the last is part full
        positions = self.start + 8 + np.cumsum(sizes) - sizes
        self.blocks = np.column_stack([held, positions, sizes])[held > 0].astype(np.int64)
        self.parallel = points.max() <= _MAX_PARALLEL_BLOCK

    def _number_at(self, position: int, layout: str) -> int:
        if position + struct.calcsize(layout) > self.size:
            raise FileError(f"{self.path}: truncated: it ends before its compressed points do")
        self.file.seek(position)
        return int(struct.unpack(layout, self.file.read(struct.calcsize(layout)))[0])


def _spread(items: np.ndarray) -> np.ndarray:
    return items[np.unique(np.linspace(0, len(items) - 1, _SAMPLE_PLACES).astype(int))]
