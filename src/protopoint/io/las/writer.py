"""Writing chunks to one LAS or LAZ file. The first chunk decides the header and the dimensions."""

import filecmp
import shutil
from pathlib import Path
from typing import Any, BinaryIO

import lazrs
import numpy as np

from protopoint.errors import FileError
from protopoint.io import output
from protopoint.io.atomic import whole_file
from protopoint.io.columns import blocks
from protopoint.io.las.header import COMPRESSED_BIT, LASZIP, WAVEFORM_FILE_BIT, WAVEFORMS, LasHeader, Vlr
from protopoint.io.las.new_header import header_for
from protopoint.io.las.plan import Content, content_of, point_format_for
from protopoint.io.las.point_format import PointFormat, byte_range
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

_BATCH_POINTS = 1_600_000  # 32 of LAZ's blocks, which are compressed side by side
_WAVEFORM_BYTES = 29  # which end the standard part of a record
_INT32 = np.iinfo(np.int32)


class Writer:
    header: LasHeader
    layout: PointFormat

    def __init__(self, file: BinaryIO, path: Path) -> None:
        self.file, self.path = file, path
        self.started = False
        self.compressor: Any = None
        self.buffer = np.empty(0)
        self.count = 0
        self.channels: set[int] = set()
        self.by_return = np.zeros(16, np.int64)
        self.low, self.high = np.full(3, np.inf), np.full(3, -np.inf)

    def add(self, chunk: PointCloud, result: Result | None = None) -> None:
        content = self._content(chunk, result)
        if self.started:
            self._check_like_first(content)
        else:
            self.header, self.layout = header_for(self.path, chunk, result, content), content.layout
            self.origin, self.started = Path(chunk.name), True
            self._open()
        if len(self.buffer) < min(len(chunk), _BATCH_POINTS):
            self.buffer = np.empty(min(len(chunk), _BATCH_POINTS), self.layout.dtype)
        for batch in blocks(len(chunk), _BATCH_POINTS):
            records = self.buffer[: batch.stop - batch.start]
            for block in blocks(len(records)):
                self._fill(records[block], content, slice(batch.start + block.start, batch.start + block.stop))
            self._store(records)
        self.count += len(chunk)

    def finish(self) -> None:
        if not self.started:
            raise FileError(f"{self.path}: nothing was given to write")
        self._close()
        fixed, end = self.header.fixed, self.file.seek(0, 2)
        modern = fixed["minor"] >= 4
        fixed["waveform_start"] = end if self.header.waveforms else 0
        fixed["evlr_count"] = len(self.header.evlrs) + bool(self.header.waveforms)
        fixed["evlr_start"] = end if fixed["evlr_count"] else 0
        self.file.write(self.header.waveforms)
        for record in self.header.evlrs:
            if record.kind == WAVEFORMS:
                fixed["waveform_start"] = self.file.tell()
            self.file.write(record.packed(extended=True))

        legacy = self.layout.number < 6 and self.count < 2**32
        if not (legacy or modern):
            raise FileError(f"{self.path}: LAS before 1.4 can't hold {self.count:,} points")
        fixed["count"], fixed["by_return"] = self.count, self.by_return[1:]
        fixed["legacy_count"], fixed["legacy_by_return"] = self.count * legacy, self.by_return[1:6] * legacy
        fixed["max_min"] = self._bounds()[::-1].T if self.count else 0
        self.file.seek(0)
        self.file.write(self.header.packed())
        if fixed["encoding"] & WAVEFORM_FILE_BIT:
            self._copy_waveform_files()

    def _copy_waveform_files(self) -> None:
        """The points hold offsets into a file of their own file's name."""
        for suffix in (".wdp", ".wdz", ".WDP"):
            old, new = self.origin.with_suffix(suffix), self.path.with_suffix(suffix)
            if old.is_file() and not (new.is_file() and filecmp.cmp(old, new)):
                with whole_file(new, overwrite=self.path.exists()) as draft:
                    shutil.copyfile(old, draft)

    def _bounds(self) -> np.ndarray:
        """The lowest and the highest corner."""
        steps = np.array([self.low, self.high]) if self.count else np.zeros((2, 3))
        return np.sort(steps * self.header.fixed["scales"] + self.header.fixed["offsets"], axis=0)

    # The writers of COPC and of reused layers have their own forms of the next five steps.
    def _content(self, chunk: PointCloud, result: Result | None) -> Content:
        point_format = self.layout.number if self.started else self._point_format(chunk, result)
        same_grid = isinstance(chunk.source, LasHeader) and (not self.started or self.header.grid == chunk.source.grid)
        return content_of(self.path, chunk, result, point_format, same_grid)

    def _point_format(self, chunk: PointCloud, result: Result | None) -> int:
        return point_format_for(chunk, result)

    def _open(self) -> None:
        laszip = self._declare_laszip() if self.path.suffix.lower() == ".laz" else None
        self.file.write(self.header.packed())
        if laszip:
            self.compressor = lazrs.ParLasZipCompressor(self.file, laszip)

    def _store(self, records: np.ndarray) -> None:
        if self.compressor:
            self._check_waveforms(records)
            self._compress("compress_many", records.view(np.uint8))
        else:
            self.file.write(records.view(np.uint8).data)

    def _close(self) -> None:
        if self.compressor:
            self._compress("done")

    def _declare_laszip(self, variable_blocks: bool = False) -> Any:
        extra_bytes = self.layout.dtype.itemsize - self.layout.standard_size
        laszip = lazrs.LazVlr.new_for_compression(self.layout.number, extra_bytes, variable_blocks)
        self.header.vlrs.append(Vlr(*LASZIP, bytes(laszip.record_data()), b"LASzip"))
        self.header.fixed["point_format"] |= COMPRESSED_BIT
        return laszip

    def _compress(self, step: str, *data: Any) -> None:
        try:
            getattr(self.compressor, step)(*data)
        except lazrs.LazrsError as error:  # it stands for the file's own error, such as a full disk
            raise FileError(f"{self.path}: can't be written; is the disk full? ({error})") from None

    def _check_waveforms(self, records: np.ndarray) -> None:
        """lazrs 0.8 garbles the waveform fields after a change of scanner channel, and says nothing."""
        if self.layout.number in (9, 10):
            self.channels.update(np.unique(self.layout.get(records, "scanner_channel")).tolist())
            end = self.layout.standard_size
            waveforms = byte_range(records, slice(end - _WAVEFORM_BYTES, end))
            if len(self.channels) > 1 and waveforms.copy().view(np.uint8).any():
                raise FileError(f"{self.path}: can't compress the waveforms of several scanner channels; write .las")

    def _check_like_first(self, content: Content) -> None:
        if list(content.layout.extras) != list(self.layout.extras):
            raise FileError(f"{self.path}: a chunk has other fields than the first")
        for name in self.layout.extras:
            dtype = self.layout.dtype[name].base
            if not np.can_cast(content.layout.dtype[name].base, dtype):
                if name not in content.columns or dtype.kind == "f":
                    raise FileError(f"{self.path}: {name} has another type than in the first chunk")
                output.check_fits(self.path, name, content.columns[name], np.iinfo(dtype).min, np.iinfo(dtype).max)

    def _fill(self, records: np.ndarray, content: Content, rows: slice) -> None:
        if content.records is None or content.shared_bytes < self.layout.standard_size:
            records.view(np.uint8)[:] = 0  # for the dimensions that the cloud lacks
        if content.records is not None:
            shared = slice(content.shared_bytes)
            byte_range(records, shared)[:] = byte_range(content.records[rows], shared)
        for axis, (name, scale, offset) in enumerate(zip("XYZ", *self.header.grid, strict=True)):
            # NumPy finds a range several times faster in a copy than between the other dimensions.
            steps = records[name].copy() if content.xyz is None else np.rint((content.xyz[rows, axis] - offset) / scale)
            low, high = steps.min(), steps.max()
            if low < _INT32.min or high > _INT32.max:
                raise FileError(f"{self.path}: some points lie beyond what the header's scale and offset reach")
            self.low[axis], self.high[axis] = min(self.low[axis], low), max(self.high[axis], high)
            if content.xyz is not None:
                records[name] = steps
        for name, values in content.columns.items():
            self.layout.put(records, name, values[rows])
        returns = self.layout.get(records, "return_number")
        for number in range(1, int(returns.max()) + 1):  # faster than bincount, as there are few
            self.by_return[number] += np.count_nonzero(returns == number)
