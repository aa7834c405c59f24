"""Each point's answer: packed by the tile that gives it, and put back in the order of its file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.instances.components import looked_up
from protopoint.segment.labels import NO_CLASS, Facts, TileLabels
from protopoint.segment.records import TileRecords
from protopoint.segment.stitch import Pieces
from protopoint.segment.trees import TreeCells, cells_of
from protopoint.support.spill import Spill, Stored
from protopoint.support.threads import kernel
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.kept import FREE
from protopoint.vocabulary.result import Result

Columns = dict[str, ndarray]
UNKNOWN, UNCLASSIFIED, REPEAT = 1, 2, 4  # flags. A repeat is a point that an earlier file holds too
# The answer of a point with no position
_BLANK = {
    "nearest": np.int16(NO_CLASS),
    "confidence": np.uint8(0),
    "score": np.float32(np.nan),
    "flags": np.uint8(UNKNOWN),
    "piece": np.uint32(0),
}


class Span(NamedTuple):
    """The answers that one tile has for one chunk of a file."""

    file: int
    chunk: int
    start: int
    stop: int


@dataclass(frozen=True)
class TileAnswers:
    """For the records in a tile's core."""

    columns: dict[str, Stored]  # those of _BLANK, `row`, and a prediction's details
    spans: list[Span]
    pieces: Pieces
    tree_cells: TreeCells | None  # in the column `piece`, their numbers follow those of the pieces


def pack(records: TileRecords, parts: Sequence[tuple[Facts, TileLabels]], store: Spill) -> TileAnswers:
    """`parts` share out the tile's core: there is one, unless the tile overflowed a GPU."""
    place_of, by_part, pieces, start = np.full(len(records.points), -1, np.int32), [], Pieces.none(), 0
    for facts, labels in parts:
        prediction = facts.prediction
        _place_core(prediction.rows, prediction.voxel_of, prediction.depth, start, place_of)
        by_part.append(_columns(facts, labels, earlier_pieces=len(pieces)))
        pieces = pieces.followed_by(labels.pieces) if start else labels.pieces
        start += len(labels.piece)

    tree_cells = _with_tree_cells(by_part, parts, len(pieces), store)
    own, places = _answered(records.point_of, place_of)
    columns = {"row": store.put(looked_up(records.rows, own))}
    for name in by_part[0]:  # one at a time, since a thinned tile answers for very many records
        by_point = reduce(_joined, (part[name] for part in by_part))
        values = looked_up(by_point, places) if name in _BLANK else by_point.take(places, axis=0)
        if name == "flags" and records.repeats is not None:
            values |= records.repeats.take(own) * np.uint8(REPEAT)
        columns[name] = store.put(values)
    spans, stops = [], np.searchsorted(own, records.ends.astype(own.dtype)).tolist()
    for (file, chunk), start, stop in zip(records.chunks, [0, *stops], stops, strict=False):
        if stop > start:
            spans.append(Span(file, chunk, start, stop))
    pieces = replace(pieces, signs=pieces.signs[:0])  # only calibration reads them
    return TileAnswers(columns, spans, pieces, tree_cells)


def _with_tree_cells(
    by_part: list[Columns], parts: Sequence[tuple[Facts, TileLabels]], pieces: int, store: Spill
) -> TreeCells | None:
    """If trees are wanted, it notes each of their points' cell in the columns."""
    rules = parts[0][0].rules
    if not (rules.classes.trees and rules.gives_ids):
        return None
    cells = list[ndarray]()
    for columns, (facts, labels) in zip(by_part, parts, strict=True):
        cell_of, own = cells_of(facts, labels)
        first = pieces + sum(map(len, cells)) + 1
        columns["piece"] = np.where(cell_of < 0, columns["piece"], (cell_of + first).astype(np.uint32))
        cells.append(own)
    return TreeCells.of(np.concatenate(cells), rules.classes, store)


def _joined(first: ndarray, second: ndarray) -> ndarray:
    return np.concatenate([first, second])


def _columns(facts: Facts, labels: TileLabels, earlier_pieces: int) -> Columns:
    prediction, nearest, confidence = facts.prediction, labels.classes, labels.confidence
    flags = labels.unknown.view(np.uint8)
    if facts.locked is not None or facts.barred is not None:
        # Beside a kept label, or none, the network's own view is worth having. A frozen label is its class.
        unclassified = nearest == NO_CLASS
        kept = False if facts.locked is None else (facts.locked != FREE) & ~np.isin(facts.locked, facts.rules.freeze)
        rows = np.flatnonzero(unclassified | kept)
        nearest, confidence, flags = nearest.copy(), confidence.copy(), flags | unclassified * np.uint8(UNCLASSIFIED)
        nearest[rows] = prediction.nearest[rows]
        confidence[rows] = facts.rules.calibration.confidence(prediction.margin[rows])
    piece = labels.piece + np.uint32(earlier_pieces) * (labels.piece > 0) if earlier_pieces else labels.piece
    columns = {"nearest": nearest, "confidence": confidence, "score": labels.score, "flags": flags, "piece": piece}
    return columns | prediction.details


@kernel
def _place_core(rows: ndarray, voxel_of: ndarray, depth: ndarray, start: int, place_of: ndarray) -> None:
    """Notes where the answer of each of the core's points is."""
    for place, row in enumerate(rows):
        if depth[voxel_of[place]] >= 0:
            place_of[row] = start + place


@kernel
def _answered(point_of: ndarray, place_of: ndarray) -> tuple[ndarray, ndarray]:
    """The records that have an answer, and where it is."""
    records, places, count = np.empty(len(point_of), np.int32), np.empty(len(point_of), np.int32), 0
    for record, point in enumerate(point_of):
        records[count], places[count] = record, place_of[point]
        count += place_of[point] >= 0
    return records[:count], places[:count]


@dataclass(frozen=True)
class FileAnswers:
    """Where all the answers for one file are."""

    sizes: list[int]  # of its chunks
    parts: list[list[tuple[dict[str, Stored], Span, ndarray]]]  # by chunk; the last gives each piece's object

    def chunks(self, store: Spill, details: dict[str, int] | None = None) -> Iterator[Columns]:
        """In the file's order, with each point's object in place of its piece. `details` has columns' widths."""
        first_row = 0
        for size, parts in zip(self.sizes, self.parts, strict=True):
            columns = {name: np.full(size, blank) for name, blank in _BLANK.items()}
            columns |= {name: np.full((size, width), np.nan, np.float32) for name, width in (details or {}).items()}
            for stored, span, object_of in parts:
                rows = np.subtract(store.peek(stored["row"], span.start, span.stop), first_row, dtype=np.intp)
                for name, column in columns.items():
                    values = store.peek(stored[name], span.start, span.stop)
                    column[rows] = object_of.take(values) if name == "piece" else values
            first_row += size
            yield columns


def by_file(
    tiles: Sequence[TileAnswers], ids: Sequence[ndarray], sizes: dict[int, list[int]]
) -> dict[int, FileAnswers]:
    """For the files whose chunks have these `sizes`. `ids` has a table for each tile, from piece to object."""
    files = {file: FileAnswers(chunks, [[] for _ in chunks]) for file, chunks in sizes.items()}
    for tile, table in zip(tiles, ids, strict=True):
        for span in tile.spans:
            if span.file in files:
                files[span.file].parts[span.chunk].append((tile.columns, span, table))
    return files


def as_result(answers: Columns, classes: ClassSet) -> Result:
    codes = np.array([*classes.codes, classes.unknown_code])  # NO_CLASS takes the last
    codes = codes.astype(np.min_scalar_type(codes.max()))
    written = np.array([*classes.written_codes, classes.unknown_code], codes.dtype)
    nearest, flags = answers["nearest"].astype(np.intp), answers["flags"]
    label = written.take(nearest)
    label[flags & UNKNOWN + UNCLASSIFIED > 0] = classes.unknown_code
    details: dict[str, Any] = {name: values for name, values in answers.items() if name not in _BLANK}
    scores = answers["confidence"], answers["score"]
    return Result(
        label, codes.take(nearest), *scores, answers["piece"], classes, flagged=flags & UNKNOWN > 0, **details
    )
