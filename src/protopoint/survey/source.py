"""An input file as chunks, which can be gone through twice while decompressing once."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np

from protopoint import io
from protopoint.cloud import PointCloud
from protopoint.errors import FileError
from protopoint.io.las.header import LasHeader
from protopoint.io.las.reader import LasFields, chunk_like
from protopoint.model.choice import Verdict
from protopoint.products.lattice import pulse_density
from protopoint.segment.tiles import Grid, box_of
from protopoint.spill import Spill, Stored
from protopoint.survey.plan import FilePair
from protopoint.threads import T, thread_count

if TYPE_CHECKING:
    from protopoint.segment.label import Segmenter

CHUNK = 1_200_000  # points; a whole number of LAZ's usual blocks
MOST_POINTS = 4_000_000_000  # in a file: rows are 32-bit


class Source:
    """Opening it reads the first chunk, so that a damaged or unsuitable file is refused at once."""

    def __init__(self, item: FilePair, options: io.ReadOptions, chunk: int | None = None) -> None:
        self._rest = iter([item.scan.load()]) if item.scan else io.read_chunks(item.path, options, chunk or CHUNK)
        self.first, self._path, self._options = next(self._rest), item.path, options
        self.header = self.first.source if isinstance(self.first.source, LasHeader) else None
        self.count = self.header.count if self.header else len(self.first)
        self.step = max(len(self.first), 1)  # points in every chunk but the last
        self._kept: list[Stored] = []
        self._grid: list[Grid | None] = []  # once chosen
        if self.count > MOST_POINTS:
            raise FileError(f"{item.path}: has {self.count:,} points; the limit is {MOST_POINTS:,} a file")

    def chunks(self, keep_on: Spill | None = None) -> Iterator[PointCloud]:
        yield self.first
        for chunk in self._rest:
            if keep_on:
                assert isinstance(chunk.fields, LasFields)
                self._kept.append(keep_on.put(chunk.fields.records))
            yield chunk

    def again(self, kept_on: Spill, last_time: bool = True) -> Iterator[PointCloud]:
        yield self.first
        for stored in self._kept:
            yield chunk_like(self.first, kept_on.take([stored]) if last_time else kept_on.peek(stored))

    @cached_property
    def verdict(self) -> Verdict:
        """On its kind. Should that take more chunks, the file is opened again."""
        later = islice(io.read_chunks(self._path, self._options, self.step), 1, None) if self.count > self.step else ()
        return Verdict.of(chain([self.first], later))

    def grid(self, segmenter: Segmenter) -> Grid | None:
        """Its tiles, which both the labels and the table of objects go by."""
        from protopoint.segment.driver import choose_grid

        if not self._grid:
            self._grid = [choose_grid(segmenter, self.first.metres(), self.count, self.claimed_box())]
        return self._grid[0]

    def density(self) -> float:
        """Pulses a square metre."""
        return pulse_density(self.first, self.count, self.claimed_box() if self.count > self.step else None)

    def claimed_box(self) -> np.ndarray | None:
        """The header's box in metres, unless the first chunk belies it."""
        if self.header is None or not len(self.first):
            return None
        first, limits = self.first, self.header.fixed["max_min"]
        corners = np.stack(np.meshgrid(*limits), axis=-1).reshape(-1, 3)
        frame = PointCloud(corners, crs=first.crs, units=first.units, up=first.up, traits=first.find_traits())
        box = box_of(frame.metres())
        seen = box_of(first.select(slice(None, None, len(first) // 1000 + 1)).metres())
        return box if (box[0] - 1 <= seen[0]).all() and (seen[1] <= box[1] + 1).all() else None


def ahead(items: Iterator[T]) -> Iterator[T]:
    """Makes each item in another thread, while the one before is in use."""
    if thread_count() == 1:
        yield from items
        return
    with ThreadPoolExecutor(1, "protopoint-ahead") as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
