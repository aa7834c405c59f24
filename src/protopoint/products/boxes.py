"""The upright box of each object. Lengths are in metres.

A box is fitted to the cells of a fine grid on the map that the object's points stand in. Parts of an object in several
tiles or files add up to the same cells, so no seam can show.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.support.threads import kernel

CELL = 0.02
_RECORD = np.dtype([("x", "i4"), ("y", "i4"), ("points", "f4"), ("lowest", "f4")])
_FOOT = 1.0  # of a pole, from its lowest point up
_SAMPLED = 400  # cells of an object, that its heading is found from
_BINS = 48  # across an object
_COARSE, _FINE = np.radians(3.0), np.radians(0.25)  # steps between the headings that are tried


class Boxes(NamedTuple):
    """A row for each."""

    middle: ndarray  # (O, 2)
    length: ndarray
    width: ndarray  # never more than the length
    heading: ndarray  # of its long side, from x towards y: above -90 degrees, and up to 90

    @staticmethod
    def _of(table: ndarray) -> "Boxes":
        """From rows of x, y, the extents along and across a heading, and that heading in radians."""
        along, across = table[:, 2], table[:, 3]
        degrees = np.degrees(table[:, 4]) + 90 * (across > along)
        return Boxes(table[:, :2], np.maximum(along, across), np.minimum(along, across), 90 - (90 - degrees) % 180)

    @staticmethod
    def around_rings(corners: ndarray, ring_of: ndarray, count: int) -> "Boxes":
        """The smallest around each convex ring, whose `corners` come in order. NaN for one that has none."""
        return Boxes._of(_smallest(corners, np.searchsorted(ring_of, np.arange(count + 1))))

    def corners(self) -> ndarray:
        """(O, 4, 2), anticlockwise. A box of no width is drawn one cell wide."""
        along = np.column_stack([np.cos(np.radians(self.heading)), np.sin(np.radians(self.heading))])
        halves = [side.clip(CELL)[:, None] / 2 for side in (self.length, self.width)]
        ahead, left = along * halves[0], along[:, ::-1] * (-1, 1) * halves[1]
        return self.middle[:, None] + np.stack([ahead + left, left - ahead, -ahead - left, ahead - left], axis=1)


class PlanCells(NamedTuple):
    """Object by object."""

    records: ndarray
    starts: ndarray  # (O + 1,)

    @staticmethod
    def of(xyz: ndarray, objects: ndarray) -> "PlanCells":
        """`objects` numbers each point's from 0, with none left out."""
        records = np.ones(len(xyz), _RECORD)
        records["x"], records["y"] = np.floor(xyz[:, :2] / CELL).clip(-(2**31), 2**31 - 1).T
        records["lowest"] = xyz[:, 2]
        return PlanCells._merged(records, objects)

    @staticmethod
    def joined(objects: Sequence[Sequence[bytes]]) -> "PlanCells":
        """From each object's `packed` parts."""
        packed = [b"".join(parts) for parts in objects]
        sizes = np.array(list(map(len, packed)), np.int64) // _RECORD.itemsize
        return PlanCells._merged(np.frombuffer(b"".join(packed), _RECORD), np.arange(len(packed)).repeat(sizes))

    @staticmethod
    def _merged(records: ndarray, objects: ndarray) -> "PlanCells":
        keys = records["x"].astype(np.int64) * 2**32 + records["y"]
        order = np.lexsort([keys, objects])
        records, keys, objects = records[order], keys[order], objects[order]
        firsts = np.flatnonzero(np.append(len(keys) > 0, (keys[1:] != keys[:-1]) | (objects[1:] != objects[:-1])))
        cells = records[firsts]
        cells["points"] = np.add.reduceat(records["points"], firsts)
        cells["lowest"] = np.minimum.reduceat(records["lowest"], firsts)
        return PlanCells(cells, np.append(0, np.bincount(objects[firsts]).cumsum()))

    def packed(self) -> list[bytes]:
        return [self.records[start:stop].tobytes() for start, stop in pairwise(self.starts)]

    @property
    def xy(self) -> ndarray:
        return (np.column_stack([self.records["x"], self.records["y"]]) + 0.5) * CELL

    def boxes(self) -> Boxes:
        """Each along its object's flat sides, where it has any."""
        return Boxes._of(_along_sides(self.xy, np.sqrt(self.records["points"]), self.starts))

    def feet(self) -> ndarray:
        """(O, 2): the middle of each one's lowest part."""
        lowest, owner = self.records["lowest"], np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))
        is_low = lowest <= np.minimum.reduceat(lowest, self.starts[:-1])[owner] + _FOOT
        weights = self.records["points"].astype(float) * is_low
        sums = np.column_stack([np.bincount(owner, weights * axis) for axis in self.xy.T])
        return sums / np.bincount(owner, weights)[:, None]


@kernel
def _box(xy: ndarray, heading: float) -> tuple[float, float, float, float, float]:
    cos, sin = np.cos(heading), np.sin(heading)
    back = front = right = left = 0.0
    for i in range(len(xy)):
        x, y = xy[i, 0] - xy[0, 0], xy[i, 1] - xy[0, 1]
        u, v = x * cos + y * sin, y * cos - x * sin
        back, front, right, left = min(back, u), max(front, u), min(right, v), max(left, v)
    u, v = (back + front) / 2, (right + left) / 2
    return xy[0, 0] + u * cos - v * sin, xy[0, 1] + u * sin + v * cos, front - back, left - right, heading


@kernel
def _smallest(corners: ndarray, starts: ndarray) -> ndarray:
    """The smallest box lies along one of a ring's edges."""
    table = np.full((len(starts) - 1, 5), np.nan)
    for number in range(len(table)):
        ring, least = corners[starts[number] : starts[number + 1]], np.inf
        for i in range(len(ring)):
            box = _box(ring, np.arctan2(ring[i, 1] - ring[i - 1, 1], ring[i, 0] - ring[i - 1, 0]))
            area = (box[2] + CELL) * (box[3] + CELL)
            if area < least - 1e-6:  # of equals the first, however they are rounded
                table[number] = box
                least = area
    return table


@kernel
def _along_sides(xy: ndarray, weights: ndarray, starts: ndarray) -> ndarray:
    """The smallest box around a car that is seen from one corner may lie along its diagonal. So the heading is
    the one at which the cells crowd most into a few lines, along it and across it."""
    table, crowds = np.empty((len(starts) - 1, 5)), np.empty((2, _BINS + 2))
    for number in range(len(table)):
        own = slice(starts[number], starts[number + 1])
        stride = (own.stop - own.start) // _SAMPLED + 1
        x, y, _, _, _ = _box(xy[own], 0.0)
        east, north, some = xy[own][::stride, 0] - x, xy[own][::stride, 1] - y, weights[own][::stride]
        radius = max(np.hypot(east, north).max(), _BINS * CELL / 2)
        east, north = east * (_BINS / 2 / radius), north * (_BINS / 2 / radius)
        best = _most_crowded(east, north, some, np.arange(0, np.pi / 2, _COARSE), crowds)
        best = _most_crowded(east, north, some, best + np.arange(-_COARSE, _COARSE, _FINE), crowds)
        table[number] = _box(xy[own], best)
    return table


@kernel
def _most_crowded(east: ndarray, north: ndarray, weights: ndarray, headings: ndarray, crowds: ndarray) -> float:
    """Positions are in bins, from the middle. Each is shared between two bins, so that their edges hardly matter."""
    best, most = 0.0, -1.0
    for heading in headings:
        cos, sin, crowds[:] = np.cos(heading), np.sin(heading), 0.0
        for i in range(len(east)):
            for axis, place in enumerate((east[i] * cos + north[i] * sin, north[i] * cos - east[i] * sin)):
                place = min(max(place + _BINS / 2, 0.0), _BINS)
                crowds[axis, int(place)] += weights[i] * (1 - place % 1)
                crowds[axis, int(place) + 1] += weights[i] * (place % 1)
        crowding = 0.0
        for axis in range(2):
            for k in range(_BINS + 1):
                crowding += (crowds[axis, k] + crowds[axis, k + 1]) ** 2
        if crowding > most:
            best, most = heading, crowding
    return best
