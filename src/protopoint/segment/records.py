"""A survey's points, read once into records that are sorted by block, from which any tile can be put together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.context import CELL, REACH
from protopoint.ops.memory import empty
from protopoint.ops.storeys import storeys_of
from protopoint.segment.blocks import (
    BLOCK,
    CELLS,
    Blocks,
    Merger,
    overlapping,
    places_of,
    positions,
    runs_within,
    sort_by_block,
)
from protopoint.segment.repeats import drop_repeats
from protopoint.segment.thinning import MOST_LOADED, thinned
from protopoint.segment.tiles import MARGIN
from protopoint.segment.tiling import PlannedTile
from protopoint.support.spill import Spill, Stored
from protopoint.vocabulary.kept import FREE
from protopoint.vocabulary.points import ATTRIBUTES, Points

_UNMERGED = 16  # chunks whose tables of blocks may wait to be merged
_MOSTLY = 0.9  # of a tile's points must have colour or intensity, for the network to be shown it


class ReceptiveField(NamedTuple):
    """How finely and how far a network sees."""

    voxel_size: float
    wide_context: bool
    by_storey: bool = False  # it sees each storey of a building by itself

    @property
    def reach(self) -> int:
        """In voxels: how far from a tile's core a point can matter to it."""
        return MARGIN + REACH * self.wide_context

    def views(self, points: Points) -> list[tuple[ndarray | None, Points]]:
        """The parts of a tile that go through the network one by one, with their rows unless they are all."""
        storeys = storeys_of(points.xyz) if self.by_storey else []
        return [(rows, points.take(rows)) for rows in storeys] if len(storeys) > 1 else [(None, points)]


class Chunk(NamedTuple):
    """Consecutive points of a file."""

    points: Points
    locked: ndarray | None = None  # (N,) int32: the code that each point must keep, or FREE


@dataclass(frozen=True)
class ChunkRecords:
    file: int  # its number in the survey
    number: int  # in that file
    keys: ndarray  # (B,) of its blocks
    box: ndarray  # (2, 2) around them
    starts: ndarray  # (B + 1,) where each block's records start
    floor: int  # of their steps
    columns: dict[str, Stored]  # `steps`, `row` (in the file), the attributes of `Points` and perhaps `locked`


Run = tuple[ChunkRecords, ndarray, ndarray]  # a chunk, and where the records that a tile sees start and stop in it


@dataclass(frozen=True)
class FileRecords:
    sizes: list[int]  # of its chunks, with the points that have no position
    chunks: list[ChunkRecords]  # those that hold any point
    keys: ndarray  # (B,) of its blocks
    lows: Stored  # (B, CELLS, CELLS)
    barred: bool = False  # its free points may not join a frozen class

    def discard(self, store: Spill) -> None:
        """Later stages then use their room, which is quicker than making more."""
        for chunk in self.chunks:
            for stored in chunk.columns.values():
                store.discard(stored)


def read_records(
    chunks: Iterable[Chunk], voxel_size: float, store: Spill | None, file: int = 0
) -> tuple[Blocks, FileRecords | None]:
    """With no `store`, only the table of blocks is made."""
    sizes, sorted_chunks, tables, lows = list[int](), [], [], []
    for points, locked in chunks:
        found = sort_by_block(points.xyz, voxel_size)
        if store and len(found.rows):
            given = points.columns | ({} if locked is None else {"locked": locked})
            columns = {name: values.take(found.rows, axis=0) for name, values in given.items() if name != "xyz"}
            columns |= {"steps": found.steps, "row": found.rows + np.uint32(sum(sizes))}
            starts = np.append(0, found.blocks.counts.cumsum()).astype(np.uint32)
            stored = {name: store.put(values) for name, values in columns.items()}
            keys, box = found.blocks.keys, found.blocks.box
            sorted_chunks.append(ChunkRecords(file, len(sizes), keys, box, starts, found.floor, stored))
        sizes.append(len(points))
        tables.append(found.blocks)
        lows.append(found.lows)
        if len(tables) > _UNMERGED:
            tables, lows = [Blocks.union(tables)], [_lowest(tables, lows)]
    blocks = Blocks.union(tables)
    if store is None:
        return blocks, None
    return blocks, FileRecords(sizes, sorted_chunks, blocks.keys, store.put(_lowest(tables, lows)))


def _lowest(tables: list[Blocks], lows: list[ndarray]) -> ndarray:
    return Merger([table.keys for table in tables])(np.minimum, lows) if lows[1:] else lows[0]


@dataclass(frozen=True)
class TileRecords:
    """A tile's records with its margin, chunk after chunk. A point that is recorded twice is in `points` once.

    In a very dense tile, one point stands for the records around it too.
    """

    points: Points
    locked: ndarray | None  # by point
    barred: ndarray | None  # by point, bool
    point_of: ndarray  # by record
    repeats: ndarray | None  # by record, bool: an earlier file holds the same point
    rows: ndarray  # by record: its row in its file
    chunks: list[tuple[int, int]]  # the numbers of each one's file, and of the chunk in that file
    ends: ndarray  # where each chunk's records end


class Records:
    """The records of some of a survey's files."""

    def __init__(
        self, files: dict[int, FileRecords], store: Spill, receptive_field: ReceptiveField, has_returns: bool = False
    ) -> None:
        """Where the survey `has_returns`, the points of a file with none are single echoes."""
        self.files, self.store, self.receptive_field, self.has_returns = files, store, receptive_field, has_returns
        self._chunks = [chunk for _, file in sorted(files.items()) for chunk in file.chunks]
        self._boxes = np.reshape([chunk.box for chunk in self._chunks], (-1, 2, 2))
        self._known_runs: dict[PlannedTile, list[Run]] = {}

    def near(self, tiles: Sequence[PlannedTile]) -> "Records":
        """Only what these tiles need, which is little enough to send to another machine."""
        reach = self.receptive_field.reach
        touched = {(chunk.file, chunk.number): chunk for tile in tiles for chunk in self._touching(tile, reach)}
        chunks: dict[int, list[ChunkRecords]] = {}
        for (file, _), chunk in sorted(touched.items()):
            chunks.setdefault(file, []).append(chunk)
        files = {file: replace(self.files[file], chunks=own) for file, own in chunks.items()}
        near = Records(files, self.store, self.receptive_field, self.has_returns)
        near._known_runs = {tile: self._known_runs[tile] for tile in tiles if tile in self._known_runs}
        return near

    def is_dense(self, tile: PlannedTile) -> bool:
        """It will be thinned, and even so takes more memory than other tiles."""
        return _sizes_of(self._runs(tile)).sum() > MOST_LOADED

    def load(self, tile: PlannedTile) -> TileRecords:
        runs, (low, _) = self._runs(tile), tile.blocks(MARGIN)
        sizes = _sizes_of(runs)
        ends = sizes.cumsum()
        shown, files = _shown_columns(runs, sizes), [chunk.file for chunk, *_ in runs]
        is_barred = any(self.files[file].barred for file in files)
        rows, repeats = self._column("row", shown.pop("row"), runs), None
        if self.is_dense(tile):
            parts = (self._columns(shown, [run], low, is_barred) for run in runs)
            columns, point_of = thinned(parts, len(rows), self.receptive_field.voxel_size)
        else:
            columns = self._columns(shown, runs, low, is_barred)
            point_of, count = drop_repeats(list(columns.values()))
            columns = {name: values[:count] for name, values in columns.items()}
            if count < len(rows) and files[0] != files[-1]:
                first_of_file = (ends - sizes)[np.searchsorted(files, files)]
                points_before = np.append(0, np.maximum.accumulate(point_of) + 1)[first_of_file]
                repeats = point_of < points_before.repeat(sizes)

        locked, barred = columns.pop("locked", None), columns.pop("barred", None)
        surround = self._surround(tile) if self.receptive_field.wide_context and not tile.alone else None
        chunks = [(chunk.file, chunk.number) for chunk, *_ in runs]
        points = Points(**columns, surround=surround)
        return TileRecords(points, locked, barred, point_of, repeats, rows, chunks, ends)

    def _runs(self, tile: PlannedTile) -> list[Run]:
        if tile not in self._known_runs:
            self._known_runs[tile] = self._find_runs(tile)
        return self._known_runs[tile]

    def _find_runs(self, tile: PlannedTile) -> list[Run]:
        runs, (low, high) = [], tile.blocks(MARGIN)
        for chunk in self._touching(tile, MARGIN):
            first, stop = runs_within(chunk.keys, low, high)
            if len(first):
                runs.append((chunk, chunk.starts[first].astype(np.int64), chunk.starts[stop].astype(np.int64)))
        return runs

    def _touching(self, tile: PlannedTile, margin: int) -> list[ChunkRecords]:
        return [self._chunks[number] for number in overlapping(self._boxes, np.array(tile.blocks(margin)))]

    def _columns(self, shown: dict[str, Stored], runs: list[Run], low: ndarray, is_barred: bool) -> dict[str, ndarray]:
        """For a tile whose lowest block is `low`."""
        columns, sizes = {name: self._column(name, like, runs) for name, like in shown.items()}, _sizes_of(runs)
        xyz = columns["xyz"] = empty((sizes.sum(), 3), np.float64)
        cuts = sizes.cumsum()[:-1]
        for (chunk, *_), own, part in zip(runs, np.split(columns.pop("steps"), cuts), np.split(xyz, cuts), strict=True):
            positions(own, chunk.floor, low, self.receptive_field.voxel_size, part)
        if self.has_returns and "returns" not in columns:
            columns["returns"] = np.zeros(len(xyz), np.uint8)
        if is_barred:
            columns["barred"] = np.repeat([self.files[chunk.file].barred for chunk, *_ in runs], sizes)
        return columns

    def _column(self, name: str, like: Stored, runs: list[Run]) -> ndarray:
        sizes = _sizes_of(runs)
        column = np.empty((sizes.sum(), *like.shape[1:]), like.dtype)
        for (chunk, starts, stops), part in zip(runs, np.split(column, sizes.cumsum()[:-1]), strict=True):
            if name in chunk.columns:
                self.store.read_runs(chunk.columns[name], starts, stops, part)
            else:
                part.fill(FREE if name == "locked" else 0)
        return column

    def _surround(self, tile: PlannedTile) -> ndarray:
        """(M, 3): the lowest point of each cell within reach, as if it were in the cell's middle."""
        low, high = tile.blocks(self.receptive_field.reach)
        parts = []
        for file in self.files.values():
            starts, stops = runs_within(file.keys, low, high)
            lows = np.empty(((stops - starts).sum(), CELLS, CELLS), np.float32)
            self.store.read_runs(file.lows, starts, stops, lows)
            keys = np.concatenate([file.keys[:0], *map(file.keys.__getitem__, map(slice, starts, stops))])
            block, x, y = np.nonzero(lows < np.inf)
            voxels = places_of(keys).take(block, axis=0) * BLOCK + (np.column_stack([x, y]) + 0.5) * CELL
            parts.append(np.column_stack([voxels * self.receptive_field.voxel_size, lows[block, x, y]]))
        return np.concatenate(parts)


def _sizes_of(runs: list[Run]) -> ndarray:
    return np.array([(stops - starts).sum() for _, starts, stops in runs])


def _shown_columns(runs: list[Run], sizes: ndarray) -> dict[str, Stored]:
    """Each with one chunk's, to show its type. A few points that lack an attribute get zeros."""
    shown = {}
    for name in ("steps", *ATTRIBUTES, "locked", "row"):
        held = sizes[[name in chunk.columns for chunk, *_ in runs]].sum()
        if held > (_MOSTLY * sizes.sum() if name in ("colour", "intensity") else 0):
            shown[name] = next(chunk.columns[name] for chunk, *_ in runs if name in chunk.columns)
    return shown
