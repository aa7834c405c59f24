"""Writing COPC 1.0: LAZ 1.4 with a block for each node of an octree, and an index of the blocks.

The octree needs the extent of all points. So the records first go to the file as they are, and at the end are read
back, sorted and compressed.
"""

import logging
import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import lazrs
import numpy as np

from protopoint.io.columns import blocks
from protopoint.io.las import octree
from protopoint.io.las.header import COPC_INFO, SOFTWARE, WAVEFORM_BITS, WAVEFORMS, LasHeader, Vlr
from protopoint.io.las.octree import CELL_BITS, Node, Octree, VoxelKey
from protopoint.io.las.splice import CompressedInput, SplicingWriter
from protopoint.io.las.writer import Writer
from protopoint.support.spill import Spill
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

log = logging.getLogger("protopoint")
_FORMATS = {0: 6, 1: 6, 2: 7, 3: 7, 4: 6, 5: 7, 6: 6, 7: 7, 8: 8, 9: 6, 10: 8}  # what they lack becomes extra fields
_HIERARCHY = (b"copc", 1000)
_INFO = struct.Struct("<5d2Q2d88x")  # centre, half the side, spacing; the index's position and size; range of GPS time
_ENTRY = struct.Struct("<4iQ2i")  # key; the block's position, bytes and points
_PAGE = -1  # in place of a count: the entry leads to another page of the index
_SAMPLED = 1 / 1024


class CopcWriter(Writer):
    def __init__(self, file: BinaryIO, path: Path) -> None:
        super().__init__(file, path)
        self.random = np.random.default_rng(0)
        self.sample: list[np.ndarray] = []
        self.times = (np.inf, -np.inf)

    def _point_format(self, chunk: PointCloud, result: Result | None) -> int:
        return _FORMATS[super()._point_format(chunk, result)]

    def _open(self) -> None:
        _declare_copc(self.path, self.header)
        self.laszip = self._declare_laszip(variable_blocks=True)

    def _store(self, records: np.ndarray) -> None:
        self.file.write(records.view(np.uint8).data)
        self.sample.append(records[self.random.random(len(records)) < _SAMPLED])
        times = records["gps_time"][np.isfinite(records["gps_time"])]
        self.times = times.min(initial=self.times[0]), times.max(initial=self.times[1])

    def _close(self) -> None:
        tree = Octree.around(self.header, *self._bounds())
        sample = np.concatenate([np.empty(0, self.layout.dtype), *self.sample])
        with Spill(self.path) as spill:
            nodes = tree.nodes(self._stored(), sample, _SAMPLED, spill)
            self.file.truncate(self.file.seek(0))
            start = self.file.write(self.header.packed())
            counts = self._compress_nodes(nodes)

        self.file.seek(start)
        sizes = (size for _, size in lazrs.read_chunk_table(self.file, self.laszip))
        nodes_and_sizes = [(key, count, next(sizes) if count else 0) for key, count in counts.items()]
        half, times = tree.side / 2, self.times if np.isfinite(self.times[0]) else (0, 0)
        cube = (*(tree.corner + half), half, tree.side / 2**CELL_BITS)
        _add_index(self.header, nodes_and_sizes, start, self.file.seek(0, 2), cube, times)

    def _stored(self) -> Iterator[np.ndarray]:
        self.file.seek(0)
        dtype = self.layout.dtype
        for batch in blocks(self.count, octree.PILE_BYTES // dtype.itemsize):
            yield np.frombuffer(self.file.read((batch.stop - batch.start) * dtype.itemsize), dtype)

    def _compress_nodes(self, nodes: Iterator[Node]) -> dict[VoxelKey, int]:
        """The nodes' numbers of points, in the file's order. One with none is listed only to lead to others."""
        self.compressor = lazrs.ParLasZipCompressor(self.file, self.laszip)
        self._compress("reserve_offset_to_chunk_table")
        counts: dict[VoxelKey, int] = {}
        waiting: list[np.ndarray] = []
        waiting_bytes = 0
        for key, records in nodes:
            if len(records) or not key.level or any(child in counts for child in key.children()):
                counts[key] = len(records)
            if len(records):  # LAZ predicts each point from the one before
                waiting.append(records.take(np.argsort(records["gps_time"], kind="stable")).view(np.uint8))
                waiting_bytes += records.nbytes
            if waiting_bytes > octree.PILE_BYTES or not key.level:  # the root comes last
                self._compress("compress_chunks", waiting)
                waiting, waiting_bytes = [], 0
        self._compress("done")
        return counts


class SplicingCopcWriter(SplicingWriter):
    """Keeps the octree of a source that is COPC too."""

    def _declare(self) -> Any:
        _declare_copc(self.path, self.header)
        return self._declare_laszip(variable_blocks=True)

    def _close(self) -> None:
        super()._close()
        sizes = (size for _, size in self.table)
        nodes = [(key, count, next(sizes) if count else 0) for key, _, _, count in _entries(self.source.header)]
        info = _INFO.unpack(self.source.header.find(COPC_INFO)[0])
        _add_index(self.header, nodes, self.start, self.file.tell(), info[:5], info[7:])


def has_reusable_octree(source: CompressedInput) -> bool:
    """Whether it is COPC, with an index that lists each of its blocks once."""
    header = source.header
    if header.point_format not in _FORMATS.values() or list(map(len, header.find(COPC_INFO))) != [_INFO.size]:
        return False
    entries = _entries(header)
    listed = [[count, position, size] for _, position, size, count in entries if count]
    return listed == source.blocks and len({key for key, *_ in entries}) == len(entries)


def _entries(header: LasHeader) -> list[tuple[VoxelKey, int, int, int]]:
    """The nodes on all pages of the index, in the file's order: key, position, bytes and points."""
    pages = b"".join(header.find(_HIERARCHY))
    rows = _ENTRY.iter_unpack(pages[: len(pages) // _ENTRY.size * _ENTRY.size])
    entries = [(VoxelKey(*key), position, size, count) for *key, position, size, count in rows if count != _PAGE]
    return sorted(entries, key=lambda entry: entry[1])


def _declare_copc(path: Path, header: LasHeader) -> None:
    kept = [record for record in header.evlrs if record.kind != WAVEFORMS]
    if header.waveforms or kept != header.evlrs or header.fixed["encoding"] & WAVEFORM_BITS:
        log.warning("%s: COPC can't hold waveforms, so they are left out; plain .laz keeps them", path)
    header.evlrs, header.waveforms = kept, b""
    header.fixed["encoding"] &= 0xFFFF ^ WAVEFORM_BITS
    header.fixed["software"] = SOFTWARE  # which tells this file from the copy that QGIS makes of a LAZ
    # Readers look for the info record at byte 375.
    header.fixed["minor"], header.after_header, header.after_vlrs = 4, b"", header.after_header + header.after_vlrs
    header.vlrs.insert(0, Vlr(*COPC_INFO, bytes(_INFO.size), b"COPC info"))


def _add_index(
    header: LasHeader,
    nodes: list[tuple[VoxelKey, int, int]],
    start: int,
    end: int,
    cube: Sequence[float],
    times: Sequence[float],
) -> None:
    """`nodes` has the key, points and bytes of each, in the order in which they lie between `start` and `end`."""
    position, entries = start + 8, {}  # the points open with the position of LAZ's own table of blocks
    for key, count, size in nodes:
        entries[key] = _ENTRY.pack(*key, position if count else 0, size, count)
        position += size
    page = b"".join(entries[key] for key in sorted(entries))
    index = Vlr(*_HIERARCHY, page, b"COPC hierarchy")
    header.evlrs.insert(0, index)
    page_start = end + len(index.packed(extended=True)) - len(page)
    header.vlrs[0] = replace(header.vlrs[0], data=_INFO.pack(*cube, page_start, len(page), *times))
