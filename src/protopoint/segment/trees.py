"""Trees that are found by their stems. A tree is wider than a tile's margin, so tiles only reduce their points to
cells. Those are grouped afterwards, in windows that follow from the cells alone.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.instances.components import looked_up, parts_of
from protopoint.instances.stems import CELL, CROWN, GROUND, STEM, stems_of
from protopoint.segment.blocks import keys_of, places_of
from protopoint.segment.labels import Facts, TileLabels
from protopoint.segment.stitch import Objects
from protopoint.support.spill import Spill, Stored
from protopoint.support.threads import kernel
from protopoint.vocabulary.classes import ClassSet

_RECORD = np.dtype([("xyz", "f8", 3), ("kind", "u1"), ("confidence", "f4")])
_NEITHER = 3  # among the kinds of cell
_SQUARE = 16.0  # metres. Windows are made of these, and look one further on each side
_MOST_CELLS = 1_000_000  # in a window; each takes about 400 bytes


class TreeCells(NamedTuple):
    """One tile's."""

    records: Stored
    squares: ndarray  # (S, 2) that hold any
    counts: ndarray  # (S,)
    stem_class: int

    @staticmethod
    def of(records: ndarray, classes: ClassSet, store: Spill) -> "TreeCells":
        keys, counts = np.unique(keys_of(*_squares_of(records).T), return_counts=True)
        return TreeCells(store.put(records), places_of(keys), counts, classes.names.index(classes.trees[0]))


def cells_of(facts: Facts, labels: TileLabels) -> tuple[ndarray, ndarray]:
    """Each point's cell or -1, and the cells' records. They hold the core's wood, foliage and terrain."""
    found, classes = facts.prediction, facts.rules.classes
    kind_of = dict.fromkeys(classes.terrain_names, GROUND) | dict.fromkeys(classes.trees, CROWN)
    kind_of[classes.trees[0]] = STEM
    kinds = looked_up(np.array([kind_of.get(name, _NEITHER) for name in (*classes.names, "")], "u1"), labels.classes)
    kinds[(labels.piece > 0) | labels.unknown | looked_up(found.depth < 0, found.voxel_of)] = _NEITHER

    # Voxels come in Morton order, so those of a cube are together.
    shift = min(max(round(math.log2(CELL / facts.rules.voxel_size)), 0), 5)
    x, y, z = (np.diff(axis >> shift) for axis in found.voxels.cells.T)
    cube_of = np.append(0, ((x | y | z) != 0).cumsum()).astype(np.int32)
    is_kept = np.arange(_NEITHER + 1) != _NEITHER
    cell_of, _, kind, points, sure = parts_of(looked_up(cube_of, found.voxel_of), kinds, labels.confidence, is_kept)
    records = np.empty(len(kind), _RECORD)
    records["xyz"] = _millimetres(facts.xyz, found.rows, cell_of, len(kind)) / points[:, None] / 1000
    records["kind"], records["confidence"] = kind, sure / points / 100
    return cell_of, records


@kernel
def _millimetres(xyz: ndarray, rows: ndarray, cell_of: ndarray, cells: int) -> ndarray:
    """Summed by cell. Whole numbers add up alike in any order."""
    sums = np.zeros((cells, 3))
    for i, cell in enumerate(cell_of):
        if cell >= 0:
            for axis in range(3):
                sums[cell, axis] += np.rint(1000 * xyz[rows[i], axis])
    return sums


def with_trees(
    tables: list[ndarray], objects: Objects, tiles: Sequence[TreeCells | None], store: Spill
) -> tuple[list[ndarray], Objects]:
    """What `stitch` gave, with the trees after the other objects. In a tile's table, its cells follow its pieces."""
    if not (held := [tile for tile in tiles if tile is not None]):
        return tables, objects
    firsts = np.cumsum([0, *(tile.counts.sum() for tile in held)])
    squares, counts = np.concatenate([tile.squares for tile in held]), np.concatenate([tile.counts for tile in held])
    stem_of, stems = np.full(firsts[-1], -1, np.min_scalar_type(-firsts[-1] - 1)), [np.zeros(0, np.int64)]
    for low, high in _windows(squares, counts):
        cells, numbers = _cells_within(low - 1, high + 1, held, firsts, store)
        xyz = np.ascontiguousarray(cells["xyz"])
        found = np.append(numbers, -1)[stems_of(xyz, cells["kind"].copy())]
        in_core = _is_within(_squares_of(cells), low, high)
        stem_of[numbers[in_core]] = found[in_core]
        roots = np.flatnonzero(in_core & (found == numbers))
        stems.append(numbers[roots[np.lexsort(xyz[roots].T)]])

    # A stem counts only if the window that holds it found it.
    listed = np.concatenate(stems)
    count, order = len(listed), np.append(np.argsort(listed), len(listed))
    in_order = np.append(listed, -2)[order]
    sums, ids = np.zeros((2, count + 1)), []
    for tile, (first, stop) in zip(held, pairwise(firsts), strict=True):
        places = np.searchsorted(in_order[:-1], stem_of[first:stop])
        tree = np.where(in_order[places] == stem_of[first:stop], order[places], count)
        sums += [np.bincount(tree, weights, count + 1) for weights in (store.peek(tile.records)["confidence"], None)]
        ids.append(np.where(tree < count, tree + len(objects.scores) + 1, 0).astype(np.uint32))
    return list(map(np.append, tables, ids)), objects._replace(
        classes=np.append(objects.classes, np.full(count, held[0].stem_class)),
        scores=np.append(objects.scores, (sums[0, :-1] / sums[1, :-1]).astype(np.float32)),
        embeddings=np.pad(objects.embeddings, ((0, count), (0, 0))),
    )


def _squares_of(records: ndarray) -> ndarray:
    """(N, 2), stored by column, which is far quicker to compare."""
    return np.floor(np.stack([records["xyz"][:, 0], records["xyz"][:, 1]]) / _SQUARE).astype(np.int64).T


def _is_within(squares: ndarray, low: ndarray, high: ndarray) -> ndarray:
    x, y = squares.T
    return (x >= low[0]) & (x < high[0]) & (y >= low[1]) & (y < high[1])


def _windows(squares: ndarray, counts: ndarray, core: ndarray | None = None) -> Iterator[tuple[ndarray, ndarray]]:
    """Halves the `core` squares, or all, until each part and the squares around it hold few enough cells."""
    core = squares if core is None else core
    if not len(core):
        return
    low, high = core.min(axis=0), core.max(axis=0) + 1
    seen, axis = _is_within(squares, low - 1, high + 1), (high - low).argmax()
    if counts[seen].sum() <= _MOST_CELLS or high[axis] - low[axis] == 1:
        yield low, high
        return
    is_first = core[:, axis] < (low[axis] + high[axis]) // 2
    for half in (core[is_first], core[~is_first]):
        yield from _windows(squares[seen], counts[seen], half)


def _cells_within(
    low: ndarray, high: ndarray, tiles: list[TreeCells], firsts: ndarray, store: Spill
) -> tuple[ndarray, ndarray]:
    """And their numbers among all tiles' cells."""
    cells, numbers = [], []
    for tile, first in zip(tiles, firsts, strict=False):
        if _is_within(tile.squares, low, high).any():
            records = store.peek(tile.records)
            rows = np.flatnonzero(_is_within(_squares_of(records), low, high))
            cells.append(records.take(rows))
            numbers.append(rows + first)
    return np.concatenate(cells), np.concatenate(numbers)
