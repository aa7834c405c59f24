"""Blocks: the squares of one absolute grid, by which a survey's points are sorted and of which its tiles are made."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.context import CELL
from protopoint.ops.cpu.morton import GRID_SHIFT, number_squares
from protopoint.segment.sketch import REGISTERS, register_of
from protopoint.support.threads import kernel
from protopoint.vocabulary.frame import middle_of

_BLOCK_BITS, _STEP_BITS = 5, 11
BLOCK = 1 << _BLOCK_BITS  # voxels along a side
CELLS = BLOCK // CELL  # along a side, of the raster of lowest points
_STEPS = 1 << _STEP_BITS  # positions along a voxel
_FARTHEST = 1 << 30  # blocks from the origin; a point beyond has no position
_HIGHEST = 2.0**40  # voxels; a point beyond is put there
_TALLEST = (1 << 31) - 1  # steps above or below the usual height of a chunk; so is one beyond this


@dataclass(frozen=True)
class Blocks:
    """What some points hold in each block that they touch. Only `counts` depends on repeated points."""

    keys: ndarray  # (B,) int64, rising
    counts: ndarray  # (B,) of points
    sketches: ndarray  # (B, 2, REGISTERS): of the distinct points, and of the voxels
    marks: ndarray  # (B, CELLS, CELLS) uint8: a hash of each cell's lowest point; 0 where it has none

    @cached_property
    def box(self) -> ndarray:
        """(2, 2): the lowest x and y, and one more than the highest; inside out where there is no block."""
        places = places_of(self.keys).astype(float)
        return np.array([places.min(axis=0, initial=np.inf), places.max(axis=0, initial=-np.inf) + 1])

    @staticmethod
    def union(parts: Sequence["Blocks"]) -> "Blocks":
        if len(parts) == 1:
            return parts[0]
        merge = Merger([part.keys for part in parts])
        return Blocks(
            merge.keys,
            merge(np.add, [part.counts for part in parts]),
            merge(np.maximum, [part.sketches for part in parts]),
            merge(np.maximum, [part.marks for part in parts]),
        )


class Merger:
    """Joins tables that have a row for each key."""

    def __init__(self, keys: Sequence[ndarray]) -> None:
        self._parts, self.keys = keys, np.unique(np.concatenate(keys))

    def __call__(self, rule: np.ufunc, tables: Sequence[ndarray]) -> ndarray:
        """`rule` joins two rows of the same key."""
        merged = np.empty((len(self.keys), *tables[0].shape[1:]), tables[0].dtype)
        filled = np.zeros(len(self.keys), bool)
        for keys, table in zip(self._parts, tables, strict=True):
            rows = np.searchsorted(self.keys, keys)
            again = filled[rows]
            merged[rows[~again]] = table[~again]
            merged[rows[again]] = rule(merged[rows[again]], table[again])
            filled[rows] = True
        return merged


def keys_of(x: ndarray | int, y: ndarray | int) -> ndarray:
    """Keys sort by x, and then by y."""
    return (np.asarray(x, np.int64) << 32) + y + (1 << 31)


def places_of(keys: ndarray) -> ndarray:
    """(B, 2): each block's x and y."""
    return np.column_stack([keys >> 32, (keys & 0xFFFFFFFF) - (1 << 31)])


def overlapping(boxes: ndarray, box: ndarray) -> ndarray:
    """The rows of the (N, 2, 2) `boxes` that share a block with this one."""
    return np.flatnonzero(((boxes[:, 0] < box[1]) & (boxes[:, 1] > box[0])).all(axis=1))


def runs_within(keys: ndarray, low: ndarray, high: ndarray) -> tuple[ndarray, ndarray]:
    """Where the blocks from `low` up to but not including `high` are among rising keys: the runs' starts and stops."""
    columns = np.arange(low[0], high[0])
    starts, stops = np.searchsorted(keys, keys_of(columns, low[1])), np.searchsorted(keys, keys_of(columns, high[1]))
    starts, stops = starts[stops > starts], stops[stops > starts]
    is_gap = starts[1:] != stops[:-1]
    return np.append(starts[:1], starts[1:][is_gap]), np.append(stops[:-1][is_gap], stops[-1:])


class ByBlock(NamedTuple):
    """The points that have a position, block by block."""

    rows: ndarray  # (N,) uint32: where each was among those given
    steps: ndarray  # (N, 3) int32: x and y, which wrap around, and z from the floor. `positions` reads them
    floor: int  # in steps
    blocks: Blocks
    lows: ndarray  # (B, CELLS, CELLS) float32: the lowest point in each cell; inf where it has none


def sort_by_block(xyz: ndarray, voxel_size: float) -> ByBlock:
    """Positions are rounded to a tiny step within their voxel. That halves their size, and a point that two files
    hold is then the same point, however each of them scales its coordinates."""
    places, square_of = number_squares(xyz, 1 / voxel_size, _BLOCK_BITS)
    near = np.flatnonzero(np.abs(places).max(axis=1, initial=0) < _FARTHEST)
    keys = keys_of(*places[near].T)
    order = keys.argsort()
    block_of_square = np.full(len(places) + 1, -1, np.int32)  # the last is for the points in no square
    block_of_square[near[order]] = np.arange(len(near))

    counts = _count(square_of, block_of_square, len(near))
    rows, steps = np.empty(counts.sum(), np.uint32), np.empty((counts.sum(), 3), np.int32)
    floor = _step_of(middle_of(xyz[:: len(xyz) // 100 + 1])[0, 2], 1 / voxel_size)
    sketches = np.zeros((len(near), 2, REGISTERS), np.uint8)
    lows = np.full((len(near), CELLS, CELLS), np.inf, np.float32)
    starts = counts.cumsum() - counts
    _deal(xyz, voxel_size, floor, square_of, block_of_square, starts, rows, steps, sketches, lows)
    marks = (lows.view(np.uint32) % np.uint32(251) + 1).astype(np.uint8) * (lows < np.inf)
    return ByBlock(rows, steps, floor, Blocks(keys[order], counts, sketches, marks), lows)


@kernel
def positions(steps: ndarray, floor: int, near: ndarray, voxel_size: float, xyz: ndarray) -> None:
    """Fills `xyz` in metres, for points of a tile that has the block `near`."""
    west, south = near[0] * BLOCK * _STEPS, near[1] * BLOCK * _STEPS
    for i in range(len(steps)):
        xyz[i, 0] = _metres(west + np.int32(steps[i, 0] - west), voxel_size)
        xyz[i, 1] = _metres(south + np.int32(steps[i, 1] - south), voxel_size)
        xyz[i, 2] = _metres(floor + steps[i, 2], voxel_size)


@kernel
def _metres(step: int, voxel_size: float) -> float:
    return ((step + 0.5) / _STEPS - GRID_SHIFT) * voxel_size


@kernel
def _count(square_of: ndarray, block_of_square: ndarray, blocks: int) -> ndarray:
    counts = np.zeros(blocks + 1, np.int64)
    for square in square_of:
        counts[block_of_square[square]] += 1
    return counts[:blocks]


@kernel
def _step_of(coordinate: float, per_metre: float) -> int:
    """Its voxel is the one that `cell_of` gives."""
    return int(np.floor(min(max(coordinate * per_metre + GRID_SHIFT, -_HIGHEST), _HIGHEST) * _STEPS))


@kernel
def _deal(
    xyz: ndarray,
    voxel_size: float,
    floor: int,
    square_of: ndarray,
    block_of_square: ndarray,
    next_place: ndarray,
    rows: ndarray,
    sorted_steps: ndarray,
    sketches: ndarray,
    lows: ndarray,
) -> None:
    per_metre = 1 / voxel_size
    for i in range(len(xyz)):
        block = block_of_square[square_of[i]]
        if block < 0:
            continue
        place = next_place[block]
        next_place[block] += 1
        steps = _step_of(xyz[i, 0], per_metre), _step_of(xyz[i, 1], per_metre), _step_of(xyz[i, 2], per_metre)
        rows[place] = i
        sorted_steps[place, 0], sorted_steps[place, 1] = steps[0], steps[1]
        sorted_steps[place, 2] = min(max(steps[2] - floor, -_TALLEST), _TALLEST)

        x, y, z = steps[0] >> _STEP_BITS, steps[1] >> _STEP_BITS, steps[2] >> _STEP_BITS
        register, value = register_of(*steps)
        sketches[block, 0, register] = max(sketches[block, 0, register], value)
        register, value = register_of(x, y, z)
        sketches[block, 1, register] = max(sketches[block, 1, register], value)
        cell = block, (x & BLOCK - 1) // CELL, (y & BLOCK - 1) // CELL
        lows[cell] = min(lows[cell], _metres(steps[2], voxel_size))
