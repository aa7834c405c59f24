"""Labels a cloud of any size and order: its points are sorted into tiles, and the answers back into its chunks.

A cloud in memory is one chunk.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.morton import cell_of
from protopoint.ops.surround import Surround
from protopoint.ops.voxels import voxelise
from protopoint.points import Points
from protopoint.progress import Report, silent
from protopoint.result import Result
from protopoint.segment.answers import as_result, blank_answers
from protopoint.segment.buckets import Buckets
from protopoint.segment.label import Look, Segmenter, Share
from protopoint.segment.stitch import Pieces, merge
from protopoint.segment.tiles import MARGIN, POINTS_PER_TILE, Grid, Tile, TileKey, box_of, grid_for, inside, widened
from protopoint.sorting import order_by_group
from protopoint.spill import Spill, Stored
from protopoint.threads import kernel
from protopoint.unknown.calibration import Threshold

OVERFULL = 2 * POINTS_PER_TILE  # such a tile is cut again, since a stream's density is only a guess
_FOREST = 4.0  # voxels in a column; a shuffled chunk is too thin to tell how many there are
_LENT = np.iinfo(np.uint32).max  # the row of a neighbour's point

_Work = tuple[Buckets, TileKey, Tile | None, int]  # and its count of points


@dataclass(frozen=True)
class CloudAnswers:
    chunks: Iterator[ndarray]  # each answer with the number of its piece
    pieces: Pieces  # whole within the cloud
    threshold: float  # of the unknown score


def label_points(
    segmenter: Segmenter,
    chunks: Iterable[Points],
    grid: Grid | None,
    spill: Spill,
    lent: Iterable[Points] | None = None,
    report: Report = silent,
    standard: Threshold | None = None,
) -> CloudAnswers:
    """Chunks are of one size, but for the last. A file in a survey is `lent` its neighbours' points, and shares
    their `standard` for unknown ones."""
    # Sort the points into tiles, each with a margin, and keep the lowest for the wide context
    card, sizes, boxes = segmenter.card, list[int](), []
    buckets, surround = Buckets(spill, grid), Surround(card.voxel_size)
    wide = card.wide_context and (grid is not None or lent is not None)
    for chunk in chunks:
        rows = np.arange(sum(sizes), sum(sizes) + len(chunk), dtype=np.uint32)
        buckets.add(chunk.xyz, chunk.columns | {"row": rows})
        sizes.append(len(chunk))
        boxes += [] if lent is None else [box_of(chunk.xyz)]
        if wide:
            surround.add(chunk.xyz)
    area = None if lent is None else _borrow(lent, tuple(chunk.columns), np.concatenate(boxes), buckets, surround)
    work = list(_tiles(buckets, area, may_split=len(sizes) > 1 and segmenter.fixed_grid is None))

    def look(number: int) -> list[Look]:
        columns, tile = work[number][0].take(work[number][1]), work[number][2]
        rows = columns.pop("row")
        points = Points(**columns, surround=surround.around(tile.box(card.voxel_size)) if wide and tile else None)
        looks = segmenter.look(points, tile, Share(area, rows != _LENT) if area else None)
        return [replace(part, rows=rows.take(part.rows)) for part in looks]

    # Look at a few tiles first, to learn what is ordinary in this scan
    with segmenter.threads():
        sample = [] if standard else segmenter.sample([job[3] for job in work])
        seen = dict(zip(sample, segmenter.run(look, sample), strict=True))
    held_to = standard or segmenter.standard(seen.values())

    # Label the tiles side by side, and put each one's answers aside by chunk
    def label(number: int) -> tuple[Pieces, ndarray, dict[int, list[Stored]]]:
        found = segmenter.answer(seen.pop(number) if number in seen else look(number), held_to)
        parts = {chunk: list(map(spill.put, part)) for chunk, *part in _by_chunk(found.rows, found.answers, sizes)}
        return found.pieces, found.at_edge, parts

    pieces, at_edge = [Pieces.none()] * len(work), [np.zeros(0, np.int64)] * len(work)
    waiting: defaultdict[int, list[tuple[int, Stored, Stored]]] = defaultdict(list)  # by chunk
    order = sorted(range(len(work)), key=lambda number: number not in seen)  # which frees those soonest
    with segmenter.threads():
        for done, (number, found) in enumerate(zip(order, segmenter.run(label, order), strict=True), 1):
            pieces[number], at_edge[number], parts = found
            for index, (stored_rows, stored) in parts.items():
                waiting[index].append((number, stored_rows, stored))
            report("Segmenting", done, len(work))

    # Join the objects that the tiles cut, and put the answers back in the points' order
    tables, whole = merge(pieces or [Pieces.none()], at_edge)

    def answers() -> Iterator[ndarray]:
        for index, size in enumerate(sizes):
            ordered = blank_answers(size, segmenter.dtype)
            for number, rows, found in waiting.pop(index, ()):
                _place(
                    _words(ordered), index * sizes[0], spill.take([rows]), _words(spill.take([found])), tables[number]
                )
            yield ordered

    return CloudAnswers(answers(), whole, held_to.value)


def label_cloud(segmenter: Segmenter, points: Points, report: Report = silent) -> Result:
    grid = choose_grid(segmenter, points.xyz, len(points))
    labelled = label_points(segmenter, [points.only(segmenter.card.attributes)], grid, Spill(None), report=report)
    (ids,), confidence = segmenter.stitch([labelled.pieces])
    result = as_result(next(labelled.chunks), segmenter.card.classes, ids, confidence)
    return replace(result, threshold=labelled.threshold)


def choose_grid(segmenter: Segmenter, xyz: ndarray, count: int, box: ndarray | None = None) -> Grid | None:
    """From the first chunk of `count` points, and the box that they are said to fill. None makes them one tile."""
    voxel_size = segmenter.card.voxel_size
    if segmenter.fixed_grid or len(xyz) == count:
        return segmenter.fixed_grid or grid_for(xyz, voxel_size)
    # The first chunk tells the density of a file in spatial order, and the header that of a shuffled one.
    blocks = [rows for _, rows in Grid(voxel_size, MARGIN).cut(xyz, margin=0)]
    if not blocks:
        return Grid(voxel_size, 8 * MARGIN)
    points = len(xyz) / (len(blocks) * MARGIN**2)
    if box is not None:
        points = max(points, count * voxel_size**2 / max(np.prod(box[1] - box[0]), 1))
    sample = xyz[np.concatenate(blocks[:: len(blocks) // 50 + 1])]
    voxels = points * len(voxelise(sample, voxel_size)) / len(sample)
    return Grid.of_density(voxel_size, points, min(voxels, _FOREST))


def _borrow(
    lent: Iterable[Points], names: tuple[str, ...], corners: ndarray, buckets: Buckets, surround: Surround
) -> Tile | None:
    """Adds the neighbours' points. Gives the file's own area, if it has one."""
    box, voxel_size = np.array([corners[::2].min(0), corners[1::2].max(0)]), surround.voxel_size
    if not np.isfinite(box).all():
        return None
    for theirs in lent:
        if theirs.surround is not None:
            surround.add(theirs.surround)
        near = theirs.take(np.flatnonzero(inside(theirs.xyz, widened(box, MARGIN * voxel_size))))
        columns = {"returns": np.zeros(len(near), np.uint8)} | near.columns  # none means single echoes
        if set(names) <= set(columns):
            columns = {name: columns[name] for name in names} | {"row": np.full(len(near), _LENT, "u4")}
            placed = np.isfinite(near.xyz[:, 2])
            buckets.add(near.xyz[placed], {name: values[placed] for name, values in columns.items()})
    left, bottom, right, top = (cell_of(limit, 1 / voxel_size) for limit in box.ravel())
    return Tile((left, bottom), (right + 1, top + 1))


def _tiles(buckets: Buckets, within: Tile | None, may_split: bool) -> Iterator[_Work]:
    grid = buckets.grid
    for key, count in buckets.counts().items():
        tile = grid.tile(key).within(within) if grid else within
        if tile and tile.empty:
            buckets.take(key)
        elif grid and may_split and count > OVERFULL and grid.size > 2 * MARGIN:
            finer = Buckets(buckets.spill, Grid(grid.voxel_size, -(-grid.size // (2 * MARGIN)) * MARGIN))
            for part in buckets.take_in_parts(key):
                finer.add(part["xyz"], part)
            yield from _tiles(finer, tile, may_split)
        else:
            yield buckets, key, tile, count


def _by_chunk(rows: ndarray, answers: ndarray, sizes: list[int]) -> Iterator[tuple[int, ndarray, ndarray]]:
    if len(sizes) == 1:
        yield 0, rows, answers
        return
    chunks = rows // np.uint32(sizes[0])
    order = order_by_group(chunks)
    for chunk, (start, stop) in enumerate(pairwise([0, *np.bincount(chunks).cumsum()])):
        if stop > start:
            yield chunk, rows.take(order[start:stop]), answers.take(order[start:stop])


def _words(answers: ndarray) -> ndarray:
    return answers.view(np.uint32).reshape(-1, answers.itemsize // 4)


@kernel
def _place(ordered: ndarray, start: int, rows: ndarray, found: ndarray, numbers: ndarray) -> None:
    """An answer's second word is its piece."""
    for i in range(len(rows)):
        for word in range(found.shape[1]):
            ordered[rows[i] - start, word] = numbers[found[i, 1]] if word == 1 else found[i, word]
