"""Writing LAZ by reusing the compressed layers of the file that the points came from.

From point format 6, a block of LAZ is its first record, its count, the sizes of its layers, and the layers: one for
each group of dimensions, and one for each extra byte. Labelling changes only the class, the flags and our own fields.
Their coders look at nothing else but the returns and the scanner channel. So we compress stubs that hold just
these, and put the stubs' layers among the input's.
"""

import struct
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, BinaryIO

import lazrs
import numpy as np

from protopoint.errors import FileError
from protopoint.io.las.header import LASZIP, LasHeader, read_header
from protopoint.io.las.layers import ALL_LAYERS
from protopoint.io.las.plan import Content
from protopoint.io.las.point_format import PointFormat, byte_range
from protopoint.io.las.points import PointStream
from protopoint.io.las.reader import LasFields, as_stored
from protopoint.io.las.writer import Writer
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

_POINT_LAYERS = 9
_STANDARD_LAYERS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}  # colour, infrared and waveforms add one each
_CHANGED_LAYERS = slice(2, 4)  # the class, and the flags
_STUB_FORMAT, _STUB_BYTES = 6, 30
_CODED = slice(14, 17)  # the bytes of a record that hold its returns, flags, channel and class
_CODER, _BLOCK_SIZE, _ITEMS = slice(4), slice(12, 16), slice(32, None)  # in the LASzip record


@dataclass(frozen=True)
class CompressedInput:
    path: Path
    header: LasHeader
    blocks: list[list[int]]  # the points, position and bytes of each


def reusable_blocks(path: Path, variable: bool) -> CompressedInput | None:
    """None unless the file was compressed as we would compress it: with the same coders and size of block."""
    with path.open("rb") as file:
        header = read_header(path, file)
        layout = PointFormat.of(path, header)
        if not header.compressed or layout.number < 6 or not header.count:
            return None
        extra_bytes = layout.dtype.itemsize - layout.standard_size
        ours = bytes(lazrs.LazVlr.new_for_compression(layout.number, extra_bytes, variable).record_data())
        theirs = next(iter(header.find(LASZIP)), b"")
        if any(ours[part] != theirs[part] for part in (_CODER, _BLOCK_SIZE, _ITEMS)):
            return None
        return CompressedInput(path, header, PointStream(path, file, header, layout.dtype, ALL_LAYERS).blocks.tolist())


@dataclass
class CompressedBlock:
    first: bytes  # its first record, which isn't compressed
    points: int
    layers: list[memoryview]

    @classmethod
    def unpacked(cls, data: memoryview, record_size: int, layers: int) -> "CompressedBlock":
        counts = struct.Struct(f"<{1 + layers}I")
        points, *sizes = counts.unpack_from(data, record_size)
        edges = list(accumulate(sizes, initial=record_size + counts.size))
        if edges[-1] > len(data):
            raise ValueError("a block's layers are longer than the block")
        return cls(bytes(data[:record_size]), points, [data[start:end] for start, end in pairwise(edges)])

    def packed(self) -> bytes:
        counts = struct.pack(f"<{1 + len(self.layers)}I", self.points, *map(len, self.layers))
        return b"".join([self.first, counts, *self.layers])


class SplicingWriter(Writer):
    """Takes all the points of `source`, in order. Dimensions that labelling leaves alone need not be decoded."""

    def __init__(self, file: BinaryIO, path: Path, source: CompressedInput) -> None:
        super().__init__(file, path)
        self.source = source
        self.unwritten = deque(source.blocks)
        self.table: list[tuple[int, int]] = []  # each written block's points and bytes

    def _content(self, chunk: PointCloud, result: Result | None) -> Content:
        content = super()._content(as_stored(chunk), result)
        self.shared_bytes = content.shared_bytes
        # The extra bytes that follow the shared ones are compressed again, so they must have been decoded.
        assert isinstance(chunk.fields, LasFields) and chunk.fields.skipped.isdisjoint(content.columns)
        return content

    def _open(self) -> None:
        self.laszip = self._declare()
        self.new_bytes = self.layout.dtype.itemsize - self.shared_bytes
        self.stubs = np.zeros(0, f"V{_STUB_BYTES + self.new_bytes}")
        self.waiting = 0  # the stubs, at the front, of a block that isn't whole yet
        self.start = self.file.write(self.header.packed())
        self.file.write(bytes(8))  # for the position of the table of blocks

    def _declare(self) -> Any:
        return self._declare_laszip()

    def _store(self, records: np.ndarray) -> None:
        count = self.waiting + len(records)
        if len(self.stubs) < count:
            room = np.zeros(count + len(records) // 8, self.stubs.dtype)
            room[: self.waiting] = self.stubs[: self.waiting]
            self.stubs = room
        new = self.stubs[self.waiting : count]
        byte_range(new, _CODED)[:] = byte_range(records, _CODED)
        byte_range(new, slice(_STUB_BYTES, None))[:] = byte_range(records, slice(self.shared_bytes, None))

        old_blocks, blocks_of_stubs, rest = [], [], self.stubs[:count]
        while self.unwritten and (points := self.unwritten[0][0]) <= len(rest):
            old_blocks.append(self._old_block(*self.unwritten.popleft()))
            blocks_of_stubs.append(rest[:points].view(np.uint8))
            rest = rest[points:]
        for old, stub in zip(old_blocks, self._compressed(blocks_of_stubs), strict=True):
            self.table.append((old.points, self.file.write(self._spliced(old, stub).packed())))
        self.waiting = len(rest)
        self.stubs[: self.waiting] = rest

    def _close(self) -> None:
        if self.unwritten or self.waiting:
            raise FileError(f"{self.source.path}: changed while it was being read")
        end = self.file.tell()
        self.file.seek(self.start)
        self.file.write(struct.pack("<q", end))
        self.file.seek(end)
        table = BytesIO()
        lazrs.write_chunk_table(table, self.table, self.laszip)
        self.file.write(table.getbuffer())

    def _old_block(self, points: int, position: int, size: int) -> CompressedBlock:
        record_size = int(self.source.header.fixed["record_size"])
        layers = _STANDARD_LAYERS[self.layout.number] + record_size - self.layout.standard_size
        data = np.fromfile(self.source.path, np.uint8, size, offset=position).data
        try:
            block = CompressedBlock.unpacked(data, record_size, layers)
        except (ValueError, struct.error) as error:
            raise FileError(f"{self.source.path}: damaged: {error}") from None
        if block.points != points:
            raise FileError(f"{self.source.path}: damaged: a block and the table of blocks differ in their counts")
        return block

    def _compressed(self, blocks_of_stubs: list[np.ndarray]) -> Iterator[CompressedBlock]:
        if not blocks_of_stubs:
            return
        laszip = lazrs.LazVlr.new_for_compression(_STUB_FORMAT, self.new_bytes, True)
        compressor = lazrs.ParLasZipCompressor(stream := BytesIO(), laszip)
        compressor.reserve_offset_to_chunk_table()
        compressor.compress_chunks(blocks_of_stubs)
        compressor.done()
        stream.seek(0)
        sizes = [size for _, size in lazrs.read_chunk_table(stream, laszip)]
        data = memoryview(stream.getvalue())
        for start, end in pairwise(accumulate(sizes, initial=8)):
            yield CompressedBlock.unpacked(
                data[start:end], _STUB_BYTES + self.new_bytes, _POINT_LAYERS + self.new_bytes
            )

    def _spliced(self, old: CompressedBlock, stub: CompressedBlock) -> CompressedBlock:
        first = bytearray(old.first[: self.shared_bytes] + stub.first[_STUB_BYTES:])
        first[_CODED] = stub.first[_CODED]
        shared_layers = _STANDARD_LAYERS[self.layout.number] + self.shared_bytes - self.layout.standard_size
        layers = old.layers[:shared_layers] + stub.layers[_POINT_LAYERS:]
        layers[_CHANGED_LAYERS] = stub.layers[_CHANGED_LAYERS]
        return CompressedBlock(bytes(first), old.points, layers)
