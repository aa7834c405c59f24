"""A tree's crown as it shows from above: without its skirt, the undergrowth beside it, or boughs that straggle.

A tile keeps the box and the top of a tree's points in each cell of a fixed grid. Those join exactly, so the crown,
chosen once they are joined, is the same however the survey was cut.
"""

from __future__ import annotations

import math
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.support.sorting import order_by_group
from protopoint.support.threads import inlined, kernel

if TYPE_CHECKING:
    import polars as pl

_STEP = 0.125  # metres, to which a cell's box and top are kept
_CELL = 6  # steps
_FIELDS = 5  # of a cell: least x and y, and greatest x, y and z
_CROWN_BASE = 0.55  # of the tree's height
_CORNERS = 16
_COMPASS = np.stack([f(np.arange(_CORNERS) * 2 * np.pi / _CORNERS + 1e-3) for f in (np.cos, np.sin)])  # off any grid


class Crowns(NamedTuple):
    corners: ndarray  # (T, _CORNERS, 2) in metres, anticlockwise
    margins: ndarray  # (T, 4) the shares of the whole tree's box that lie west, south, east and north of the crown


def crown_cells(metres: ndarray, tree: ndarray) -> list[bytes]:
    """For each tree, packed. `tree` numbers each point's tree from 0, with no gaps."""
    cells, tree = _merged(metres, metres, tree, 1 / _STEP)
    packed = cells.take(order_by_group(tree), axis=0).tobytes()
    ends = np.bincount(tree).cumsum() * _FIELDS * cells.itemsize
    return [packed[start:end] for start, end in pairwise([0, *ends.tolist()])]


def crowns_of(parts: pl.Series, tops: ndarray, grounds: ndarray) -> Crowns:
    """From each tree's list of `crown_cells`, its highest point, and the level of the ground beneath that, or NaN."""
    origins = (tops // (_CELL * _STEP)).astype(np.int64) * _CELL
    cells, tree = _unpacked(parts, origins)
    depths = (1 - _CROWN_BASE) * (tops[:, 2] - grounds).clip(0) / _STEP
    corners, margins = _crowns(cells, np.bincount(tree), np.nan_to_num(depths, nan=np.inf))
    return Crowns((corners + origins[:, None, :2]) * _STEP, margins)


def _unpacked(parts: pl.Series, origins: ndarray) -> tuple[ndarray, ndarray]:
    """The cells, tree by tree, in steps from their tree's origin; and each one's tree."""
    packed, part_counts = parts.list.explode(), parts.list.len().to_numpy()
    cells = np.frombuffer(b"".join(packed.to_list()), np.int16).reshape(-1, _FIELDS)
    tree_of_part = np.arange(len(parts), dtype=np.int32).repeat(part_counts)
    tree = tree_of_part.repeat(packed.bin.size().to_numpy() // (_FIELDS * cells.itemsize))
    cells = cells - origins[:, [0, 1, 0, 1, 2]].astype(np.int16).take(tree, axis=0)
    if part_counts.max() == 1:
        return cells, tree
    return _merged(cells[:, :2], cells[:, 2:], tree, 1.0)  # two parts may share a cell


@kernel
def _merged(low: ndarray, high: ndarray, tree: ndarray, scale: float) -> tuple[ndarray, ndarray]:
    """A row for each cell of each tree, and its tree. `low` and `high` are corners of boxes; `scale` gives steps.

    Only the low 16 bits are kept. A tree's top gives back the rest, for any cell within 4 km of it.
    """
    # Each tree has its own part of a hash table, so that neighbouring points find theirs in the cache
    room = 2 * np.bincount(tree)
    starts = room.cumsum() - room
    table = np.full(room.sum(), -1, np.int32)
    cells, keys, tree_of = np.empty((len(tree), _FIELDS), np.int16), np.empty(len(tree), np.uint32), np.empty_like(tree)
    count = 0
    for i, t in enumerate(tree):
        west, south = math.floor(low[i, 0] * scale), math.floor(low[i, 1] * scale)
        east, north, top = (
            math.floor(high[i, 0] * scale),
            math.floor(high[i, 1] * scale),
            math.floor(high[i, 2] * scale),
        )
        key = (west // _CELL << 16 | south // _CELL & 0xFFFF) * 0x9E3779B1 & 0xFFFFFFFF
        slot = key * room[t] >> 32
        row = table[starts[t] + slot]
        while row >= 0 and keys[row] != key:
            slot = slot + 1 if slot + 1 < room[t] else 0
            row = table[starts[t] + slot]
        if row < 0:
            table[starts[t] + slot], keys[count], tree_of[count] = count, key, t
            for field, steps in enumerate((west, south, east, north, top)):
                cells[count, field] = steps
            count += 1
        else:
            for field, steps in enumerate((west, south, east, north, top)):
                beyond = np.int16(steps - cells[row, field])
                cells[row, field] += min(beyond, 0) if field < 2 else max(beyond, 0)
    return cells[:count], tree_of[:count]


@kernel
def _crowns(cells: ndarray, counts: ndarray, depths: ndarray) -> tuple[ndarray, ndarray]:
    """Corners in steps, and margins. Each tree has `counts` cells, and its crown reaches `depths` below its top."""
    corners, margins = np.empty((len(counts), _CORNERS, 2)), np.empty((len(counts), 4))
    end = 0
    for t, count in enumerate(counts):
        own = cells[end : end + count]
        end += count
        high = np.flatnonzero(own[:, 4] >= own[:, 4].max() - depths[t])
        crown = _within_disc(own, high)
        whole, kept = _box(own, np.arange(count)), _box(own, crown)
        for side in range(4):
            width = whole[side % 2 + 2] - whole[side % 2] + 1
            margins[t, side] = abs(kept[side] - whole[side]) / width
        _draw_outline(own, crown, corners[t])
    return corners, margins


@inlined
def _box(cells: ndarray, rows: ndarray) -> tuple[float, float, float, float]:
    west = south = np.inf
    east = north = -np.inf
    for i in rows:
        west, south = min(west, cells[i, 0]), min(south, cells[i, 1])
        east, north = max(east, cells[i, 2]), max(north, cells[i, 3])
    return west, south, east, north


@inlined
def _within_disc(cells: ndarray, rows: ndarray) -> ndarray:
    """Those of the rows that lie in the disc with their centre and their spread."""
    sum_x = sum_y = sum_squares = 0  # whole numbers add up alike in any order
    for i in rows:
        x, y = cells[i, 0] // _CELL, cells[i, 1] // _CELL
        sum_x += x
        sum_y += y
        sum_squares += x * x + y * y
    centre_x, centre_y = sum_x / len(rows), sum_y / len(rows)
    squared_radius = 2 * (sum_squares / len(rows) - centre_x**2 - centre_y**2)
    within, count = np.empty_like(rows), 0
    for i in rows:
        within[count] = i  # kept only if the count moves on: no branch to mispredict
        count += (cells[i, 0] // _CELL - centre_x) ** 2 + (cells[i, 1] // _CELL - centre_y) ** 2 <= squared_radius
    return within[:count]


@inlined
def _draw_outline(cells: ndarray, rows: ndarray, corners: ndarray) -> None:
    """Each corner is on the ellipse that fills the box of the outermost cell in its direction."""
    for k in range(_CORNERS):
        reach, outermost = -np.inf, 0
        for i in rows:
            along = (cells[i, 0] + cells[i, 2]) * _COMPASS[0, k] + (cells[i, 1] + cells[i, 3]) * _COMPASS[1, k]
            outermost = i if along > reach else outermost
            reach = max(reach, along)
        for axis in range(2):
            low, high = cells[outermost, axis], cells[outermost, 2 + axis] + 1
            corners[k, axis] = (low + high + (high - low) * _COMPASS[axis, k]) / 2
