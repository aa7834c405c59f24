"""A LAS or LAZ file's point records, counted from what the file holds and not only from what its header claims."""

import logging
import struct
from bisect import bisect_left
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import lazrs
import numpy as np

from protopoint.errors import FileError
from protopoint.io.las.header import LASZIP, LasHeader

log = logging.getLogger("protopoint")
_SAMPLE_PLACES, _SAMPLE_RUN = 64, 1000
_MAX_PARALLEL_BLOCK = 5_000_000  # points; the parallel decompressor allocates a whole block up front
_MAX_POINTS_PER_BYTE = 2000  # identical points compress to about a quarter of this
_UNBLOCKED, _LAYERED = 1, 3  # LASzip's compressors: its first, and that of point formats from 6
_STRAY_EXTENTS = 10  # uncounted points lie within this many times the header's box


class PointStream:
    def __init__(self, path: Path, file: BinaryIO, header: LasHeader, dtype: np.dtype, layers: int) -> None:
        self.path, self.file, self.header, self.dtype = path, file, header, dtype
        self.layers = layers  # those that `read` decodes; the rest of each record means nothing
        self.start, self.size = int(header.fixed["points_start"]), path.stat().st_size
        self.blocks = np.zeros((0, 3), np.int64)  # of LAZ: points, position, bytes
        self.parallel = False
        self._decompressor: Any = None
        # LAS 1.4 counts its points twice, and either count may be unused or stale.
        self.claims = {int(header.fixed[name]) for name in ("count", "legacy_count")} - {0} or {0}
        self.end = int(header.fixed["evlr_start"]) if header.evlrs else self.size - len(header.waveforms)
        if self.end <= self.start and not (header.compressed and header.count):
            held = 0  # tools that strip a file's points leave its header as it was
            self._check_room(0 if self.size > self.start else max(self.claims))
        else:
            held = self._count_blocks() if header.compressed else self._count_records()
            self._check_room(held)
        if held not in self.claims:
            log.warning("%s: has %d points, though its header claims %d", path, held, header.count)
            header.fixed["max_min"] = 0  # as stale as the count
        header.fixed["count"], header.fixed["legacy_count"] = held, 0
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
        if self.header.compressed:
            return self._sample_blocks()
        runs = []
        for start in _spread(np.arange(0, self.header.count, _SAMPLE_RUN)).tolist():
            self.file.seek(self.start + start * self.dtype.itemsize)
            runs.append(self.read(min(_SAMPLE_RUN, self.header.count - start)))
        self.file.seek(self.start)
        return np.concatenate(runs)

    def _sample_blocks(self) -> np.ndarray:
        """lazrs's own seek goes astray among blocks of uneven size, as in COPC."""
        chosen = _spread(self.blocks).tolist()
        run = _SAMPLE_RUN * _SAMPLE_PLACES // len(chosen)
        return np.concatenate([self._decode(position, size, min(points, run)) for points, position, size in chosen])

    def _decode(self, position: int, size: int, count: int) -> np.ndarray:
        """The first records of the block in these bytes."""
        self.file.seek(position)
        records, settings = np.empty(count, self.dtype), self.header.find(LASZIP)[0]
        lazrs.decompress_points_with_chunk_table(
            self.file.read(size), settings, records.view(np.uint8), [(count, size)]
        )
        return records

    def _open(self) -> Any:
        self.file.seek(self.start)
        kind = lazrs.ParLasZipDecompressor if self.parallel else lazrs.LasZipDecompressor
        return kind(self.file, self.header.find(LASZIP)[0], lazrs.DecompressionSelection(self.layers))

    def _check_room(self, room: int) -> None:
        if max(self.claims) > room and room not in self.claims:
            claim = f"its header claims {max(self.claims):,} points"
            raise FileError(f"{self.path}: truncated or damaged: {claim}, and it holds at most {room:,}")

    def _count_records(self) -> int:
        room, spare = divmod(self.end - self.start, self.dtype.itemsize)
        claimed, fixed = max(self.claims), self.header.fixed
        if room <= claimed:
            return room
        rest = np.memmap(self.path, self.dtype, "r", self.start, room)[claimed:]
        opening = rest[:1].tobytes()
        if opening[2:6] in (b"LASF", b"LASt") or not rest.view(np.uint8).any():
            return claimed  # an extended record that the header doesn't list, or padding
        sample = _spread(rest)
        xyz = np.column_stack([sample[axis] for axis in "XYZ"]) * fixed["scales"] + fixed["offsets"]
        high, low = fixed["max_min"].T
        reach = _STRAY_EXTENTS * max(np.max(high - low), 100)
        near = (abs(xyz - low) <= reach).all(axis=1) | (not claimed)
        if spare and not near.any():
            return claimed  # whatever follows, it isn't points
        if spare or not near.all() or not rest[-1:].view(np.uint8).any():
            surplus = f"{rest.nbytes + spare:,} bytes follow its {claimed:,} points"
            raise FileError(f"{self.path}: damaged or unfinished: {surplus}, and they aren't all whole points")
        return room

    def _count_blocks(self) -> int:
        settings = next(iter(self.header.find(LASZIP)), None)
        if settings is None or (laszip := lazrs.LazVlr(settings)).item_size() != self.dtype.itemsize:
            raise FileError(f"{self.path}: damaged: its LASzip record is missing or doesn't match its points")
        most = self.size * _MAX_POINTS_PER_BYTE
        if settings[0] == _UNBLOCKED:
            table, first = [(min(max(*self.claims, self.size), most), self.end - self.start)], self.start
        else:
            table, first = self._block_table(laszip), self.start + 8
        points, sizes = np.array(table, np.float64).reshape(-1, 2).T
        if sizes.sum() > self.size or points[:-1].sum() > most:
            raise FileError(f"{self.path}: damaged: its compressed blocks claim more than it can hold")
        blocks = np.column_stack([np.minimum(points, most), first + np.cumsum(sizes) - sizes, sizes]).astype(np.int64)
        self.blocks = blocks[(points > 0) & (sizes > self.dtype.itemsize)]
        self.parallel = settings[0] != _UNBLOCKED and points.max(initial=0) <= _MAX_PARALLEL_BLOCK
        # A table of blocks of one size doesn't say how full the last is.
        if len(self.blocks) and (settings[0] == _UNBLOCKED or not laszip.uses_variable_size_chunks()):
            room, position, size = self.blocks[-1].tolist()
            if settings[0] == _LAYERED:
                self.blocks[-1, 0] = min(room, self._number_at(position + self.dtype.itemsize, "<I"))
            else:
                self.blocks[-1, 0] = self._count_by_decoding(room, position, size)
        return int(self.blocks[:, 0].sum())

    def _block_table(self, laszip: Any) -> list[tuple[int, int]]:
        table_start = self._number_at(self.start, "<q")
        if table_start == -1:  # written to a stream, which couldn't go back
            table_start = self._number_at(self.size - 8, "<q")
        # Each block opens with one whole record.
        if table_start <= self.start or self._number_at(table_start + 4, "<I") > self.size // 20:
            raise FileError(f"{self.path}: damaged or unfinished: it has no index of its compressed blocks")
        self.file.seek(self.start)
        return lazrs.read_chunk_table(self.file, laszip)

    def _count_by_decoding(self, room: int, position: int, size: int) -> int:
        """The right number of points uses up the last block's bytes, and asks for no more."""

        def runs_out(count: int, size: int) -> bool:
            try:
                self._decode(position, size, count)
            except lazrs.LazrsError:
                return True
            return False

        before = int(self.blocks[:-1, 0].sum())
        claims = sorted(claim - before for claim in self.claims if 0 < claim - before <= room)
        if len(self.claims) == len(claims) == 1 and (claims[0] == room or runs_out(claims[0], size - 1)):
            return claims[0]  # too many would fail when they are read
        counts = range(1, room + 1)
        fewest, beyond = (1 + bisect_left(counts, True, key=partial(runs_out, size=s)) for s in (size - 1, size))
        # Points that are nearly alike take less than a byte each, so several counts may fit.
        fitting = [claim for claim in claims if claim < beyond and runs_out(claim, size - 1)]
        if not fitting and beyond - fewest != 1:
            claim = f"its header's count of {self.header.count:,} points is wrong"
            raise FileError(f"{self.path}: damaged: {claim}, and the compressed data leave the right one in doubt")
        return fitting[-1] if fitting else fewest

    def _number_at(self, position: int, layout: str) -> int:
        if position + struct.calcsize(layout) > self.size:
            raise FileError(f"{self.path}: truncated: it ends before its compressed points do")
        self.file.seek(position)
        return int(struct.unpack(layout, self.file.read(struct.calcsize(layout)))[0])


def _spread(items: np.ndarray) -> np.ndarray:
    return items[np.unique(np.linspace(0, len(items) - 1, _SAMPLE_PLACES).astype(int))]
