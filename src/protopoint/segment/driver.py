"""A file of any size and order: its points are sorted into tiles, and the answers back into its chunks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy import ndarray

from protopoint.cloud import PointCloud
from protopoint.ops.cpu.morton import cell_of
from protopoint.ops.voxels import voxelise
from protopoint.points import Points
from protopoint.progress import Report, silent
from protopoint.segment.answers import blank_answers
from protopoint.segment.label import Segmenter, Share
from protopoint.segment.spill import Buckets, Columns, Shelf, Ticket
from protopoint.segment.stitch import Pieces, merge
from protopoint.segment.tiles import MARGIN, POINTS_PER_TILE, Grid, Tile, TileKey, grid_for
from protopoint.survey.source import Source, ahead, box_of, inside
from protopoint.threads import kernel

OVERFULL = 2 * POINTS_PER_TILE  # such a tile is cut again, since a stream's density is only a guess
_FOREST = 4.0  # voxels in a column; a shuffled chunk is too thin to tell how many there are
_LENT = np.iinfo(np.uint32).max  # the row of a neighbour's point

_Work = tuple[Buckets, TileKey, Tile | None]


@dataclass(frozen=True)
class Labelled:
    answers: Iterator[ndarray]  # a chunk at a time, each with the number of its piece
    pieces: Pieces  # whole within the file


def label_file(
    source: Source,
    chunks: Iterator[PointCloud],
    segmenter: Segmenter,
    shelf: Shelf,
    lent: Iterable[Columns] | None = None,
    report: Report = silent,
) -> Labelled:
    """`lent` is the neighbours' points, for a file that is part of a survey."""
    buckets = Buckets(shelf, choose_grid(source, segmenter))
    area = _sort_into(buckets, source, chunks, segmenter, lent, report)
    work = list(_tiles(buckets, area, may_split=segmenter.fixed_grid is None))

    def label(job: _Work) -> tuple[Pieces, ndarray, dict[int, list[Ticket]]]:
        columns, tile = job[0].take(job[1]), job[2]
        rows = columns.pop("row")
        share = Share(area, rows != _LENT) if area else None
        found = segmenter.label_tile(Points(**columns), tile, share)
        parts = _by_chunk(rows.take(found.rows), found.answers, source.step)
        return found.pieces, found.at_edge, {chunk: list(map(shelf.put, part)) for chunk, *part in parts}

    pieces, at_edge = [], []
    waiting: defaultdict[int, list[tuple[int, Ticket, Ticket]]] = defaultdict(list)  # by chunk
    with segmenter.threads():
        for number, (found, edge, tickets) in enumerate(segmenter.run(label, work)):
            pieces.append(found)
            at_edge.append(edge)
            for chunk, (rows, part) in tickets.items():
                waiting[chunk].append((number, rows, part))
            report("Segmenting", number + 1, len(work))
    tables, whole = merge(pieces or [Pieces.none()], at_edge)

    def answers() -> Iterator[ndarray]:
        for chunk, start in enumerate(range(0, max(source.count, 1), source.step)):
            ordered = blank_answers(min(source.step, source.count - start))
            for number, rows, found in waiting.pop(chunk, ()):
                _place(ordered, start, shelf.take([rows]), shelf.take([found]), tables[number])
            yield ordered

    return Labelled(answers(), whole)


def choose_grid(source: Source, segmenter: Segmenter) -> Grid | None:
    """None for a file that is one tile. A file of one chunk is cut as `Model.segment` would cut it."""
    if segmenter.fixed_grid:
        return segmenter.fixed_grid
    xyz, voxel_size = source.first.metres(), segmenter.card.voxel_size
    if len(xyz) == source.count:
        return grid_for(xyz, voxel_size)
    # The first chunk tells the density of a file in spatial order, and the header that of a shuffled one.
    blocks = [rows for _, rows in Grid(voxel_size, MARGIN).cut(xyz, margin=0)]
    if not blocks:
        return Grid(voxel_size, 8 * MARGIN)
    points = len(xyz) / (len(blocks) * MARGIN**2)
    if (box := source.claimed_box()) is not None:
        points = max(points, source.count * voxel_size**2 / max(np.prod(box[1] - box[0]), 1))
    sample = xyz[np.concatenate(blocks[:: len(blocks) // 50 + 1])]
    voxels = points * len(voxelise(sample, voxel_size)) / len(sample)
    return Grid.of_density(voxel_size, points, min(voxels, _FOREST))


def columns_of(points: Points) -> Columns:
    return {name: getattr(points, name) for name in ("xyz", *points.attributes)}


def _sort_into(
    buckets: Buckets,
    source: Source,
    chunks: Iterator[PointCloud],
    segmenter: Segmenter,
    lent: Iterable[Columns] | None,
    report: Report,
) -> Tile | None:
    """Gives the file's area, if it is part of a survey and has one."""
    card, start, boxes = segmenter.card, 0, []
    for chunk in ahead(chunks):
        own = columns_of(Points.of(chunk, card.attributes))
        buckets.add(own["xyz"], own | {"row": np.arange(start, start + len(chunk), dtype=np.uint32)})
        boxes += [] if lent is None else [box_of(own["xyz"])]
        start += len(chunk)
        report("Reading", start, source.count)
    if lent is None:
        return None
    box = np.array([np.min(boxes, axis=0)[0], np.max(boxes, axis=0)[1]])
    if not np.isfinite(box).all():
        return None
    reach = box + np.array([[-MARGIN], [MARGIN]]) * card.voxel_size
    for theirs in lent:
        theirs = {"returns": np.zeros(len(theirs["xyz"]), np.uint8)} | theirs  # none means single echoes
        if set(own) <= set(theirs):
            near = inside(theirs["xyz"], reach) & np.isfinite(theirs["xyz"][:, 2])
            columns = {name: theirs[name][near] for name in own}
            buckets.add(columns["xyz"], columns | {"row": np.full(near.sum(), _LENT, np.uint32)})
    left, bottom, right, top = (cell_of(limit, 1 / card.voxel_size) for limit in box.ravel())
    return Tile((left, bottom), (right + 1, top + 1))


def _tiles(buckets: Buckets, within: Tile | None, may_split: bool) -> Iterator[_Work]:
    grid = buckets.grid
    for key, count in buckets.counts().items():
        tile = grid.tile(key).within(within) if grid else within
        if tile and tile.empty:
            buckets.take(key)
        elif grid and may_split and count > OVERFULL and grid.size > 2 * MARGIN:
            finer = Buckets(buckets.shelf, Grid(grid.voxel_size, -(-grid.size // (2 * MARGIN)) * MARGIN))
            for part in buckets.take_in_parts(key):
                finer.add(part["xyz"], part)
            yield from _tiles(finer, tile, may_split)
        else:
            yield buckets, key, tile


def _by_chunk(rows: ndarray, answers: ndarray, step: int) -> Iterator[tuple[int, ndarray, ndarray]]:
    chunks = rows // np.uint32(step)
    order = chunks.astype(np.min_scalar_type(chunks.max(initial=0))).argsort(kind="stable")  # a radix sort
    for chunk, (start, stop) in enumerate(pairwise([0, *np.bincount(chunks).cumsum()])):
        if stop > start:
            yield chunk, rows.take(order[start:stop]), answers.take(order[start:stop])


@kernel
def _place(ordered: ndarray, start: int, rows: ndarray, found: ndarray, numbers: ndarray) -> None:
    for i in range(len(rows)):
        ordered[rows[i] - start] = found[i]
        ordered[rows[i] - start]["piece"] = numbers[found[i]["piece"]]
