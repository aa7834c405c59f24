"""An input file, which is gone through a chunk at a time."""

from collections.abc import Callable, Collection, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from protopoint import io
from protopoint.errors import FileError
from protopoint.io.las.header import LasHeader
from protopoint.io.relabel import attributes_to_cache, write_labelled
from protopoint.io.sidecars import LAS_SUFFIXES
from protopoint.model.verdict import Verdict
from protopoint.support.threads import T, thread_count
from protopoint.survey.plan import FilePair
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

CHUNK = 1_200_000  # points; a whole number of LAZ's usual blocks
MOST_POINTS = 4_000_000_000  # in a file: rows are 32-bit


@dataclass
class Source:
    item: FilePair
    options: io.ReadOptions
    meridian: int | None = None  # of its survey's projection to metres, where one is needed
    holds_on: bool = False  # to a format that is read whole, so that it is read once
    up: str | None = None  # what its chunks are levelled to, once that has been found from its points
    _whole: PointCloud | None = field(default=None, init=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, (self.item, self.options, self.meridian, False, self.up)

    @property
    def streams(self) -> bool:
        return self.item.scan is None and self.item.path.suffix.lower() in LAS_SUFFIXES

    def chunks(
        self, attributes: Collection[str] | None = (), cache: Path | None = None, points: int | None = None
    ) -> Iterator[PointCloud]:
        """At least one. `attributes` and `cache` are as in `io.read_chunks`."""
        if not self.streams:
            yield self._in_survey(self._read_whole())
            return
        for chunk in io.read_chunks(self.item.path, self.options, points or CHUNK, attributes=attributes, cache=cache):
            if (count := count_of(chunk)) > MOST_POINTS:
                raise FileError(f"{self.item.path}: has {count:,} points; the limit is {MOST_POINTS:,} a file")
            yield self._in_survey(chunk)

    def to_cache(self, attributes: Collection[str]) -> Collection[str] | None:
        """What to read beside these, so that `write` can use the cache."""
        return attributes_to_cache(self.item.path, self.item.output, attributes)

    def verdict(self, first: PointCloud | None = None, expected: str | None = None) -> Verdict:
        """On its kind and pose. Should that take more than the `first` chunk, the file is opened again."""
        if first is None:
            return Verdict.of(self.chunks(), expected)
        rest = islice(self.chunks(), 1, None) if count_of(first) > len(first) else ()
        return Verdict.of(chain([first], rest), expected)

    def write(self, path: Path, result_of: Callable[[PointCloud], Result], overwrite: bool, cache: Path | None) -> None:
        def of_chunk(chunk: PointCloud) -> Result:
            return result_of(self._in_survey(chunk))

        if self.streams:
            write_labelled(self.item.path, path, of_chunk, self.options, overwrite=overwrite, points=CHUNK, cache=cache)
        else:
            io.write(path, cloud := self._read_whole(), of_chunk(cloud), overwrite=overwrite)

    def _read_whole(self) -> PointCloud:
        if (cloud := self._whole) is None:
            cloud = self.item.scan.load() if self.item.scan else io.read(self.item.path, self.options)
            cloud.traits = cloud.find_traits()
        self._whole = cloud if self.holds_on else None
        return cloud

    def _in_survey(self, chunk: PointCloud) -> PointCloud:
        if self.meridian is not None:
            chunk.traits = replace(chunk.find_traits(), meridian=self.meridian)
        return chunk.with_up(self.up)


def count_of(chunk: PointCloud) -> int:
    """The points in its whole file."""
    return chunk.source.count if isinstance(chunk.source, LasHeader) else len(chunk)


def ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """Makes each item in another thread, while the one before is in use."""
    if thread_count() == 1:
        yield from items
        return
    with ThreadPoolExecutor(1, "protopoint-ahead") as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
