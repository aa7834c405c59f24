"""Where a tree's stem stands, and its diameter at breast height. Lengths are in metres.

A tile keeps the mean of the low wood in each cell of a fixed grid. Those join exactly, so no seam can show.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.support.sorting import rows_by_group

BREAST_HEIGHT = 1.3
_CELL = np.array([0.02, 0.02, 0.1])
_RECORD = np.dtype([("cell", "i4", 3), ("points", "i4"), ("offset", "f4", 3), ("ground", "f4")])
_KEPT = 2.6  # of the wood, from the ground or from its lowest point up
_BURIED = 0.6  # a terrain this far above the lowest wood is no ground of this tree's
_SLABS = 0.35, 0.9  # above and below breast height; the second is for sparse scans
_TRIES = 200  # cylinders that a fit may start from
_STEEPEST_LEAN = 0.8
# A diameter is given only within these limits.
_FEWEST_CELLS, _LEAST_SHARE, _LEAST_ARC = 16, 0.5, np.radians(100)
_RADII = 0.015, 2.0
_LARGEST_DOUBT = 0.005, 0.04  # the radius's standard error: in metres, or as a share of it


class Stem(NamedTuple):
    x: float
    y: float
    z: float  # its base
    diameter: float  # NaN where it can't be measured


class Cylinder(NamedTuple):
    x: float  # of its axis, at a height of 0
    y: float
    east: float  # its lean, for each metre of height
    north: float
    radius: float

    def across(self, xyz: ndarray) -> ndarray:
        """(N, 3) from the axis to each point."""
        axis = np.array([self.east, self.north, 1.0])
        offsets = xyz - [self.x, self.y, 0.0]
        return offsets - np.outer(offsets @ axis / (axis @ axis), axis)


def stem_cells(metres: ndarray, heights: ndarray, tree: ndarray, trees: int) -> list[bytes]:
    """For each tree, packed, from the points of its wood. Their `heights` above the terrain may be NaN."""
    lowest = np.full(trees, np.inf)
    np.minimum.at(lowest, tree, metres[:, 2])
    low = np.flatnonzero((heights < _KEPT) | (metres[:, 2] < lowest[tree] + _KEPT))
    records, cells = np.ones(len(low), _RECORD), np.floor(metres[low] / _CELL)
    records["cell"], records["offset"] = cells.clip(-(2**31), 2**31 - 1), metres[low] - cells * _CELL
    records["ground"] = metres[low, 2] - heights[low]
    packed = [_merged(records[rows]).tobytes() for rows in rows_by_group(tree[low])]
    return packed + [b""] * (trees - len(packed))


def _merged(records: ndarray) -> ndarray:
    if not len(records):
        return records
    keys = (records["cell"] - records["cell"].min(axis=0).astype(np.int64)) @ [1 << 42, 1 << 21, 1]
    _, firsts, cell_of = np.unique(keys, return_index=True, return_inverse=True)
    cells, weights = records[firsts], records["points"].astype(float)
    cells["points"] = np.bincount(cell_of, weights)
    cells["ground"] = np.bincount(cell_of, weights * records["ground"]) / cells["points"]
    for axis in range(3):
        cells["offset"][:, axis] = np.bincount(cell_of, weights * records["offset"][:, axis]) / cells["points"]
    return cells


def stem_of(parts: Sequence[bytes]) -> Stem:
    """From a tree's `stem_cells`. All is NaN for one with no wood."""
    if not len(cells := _merged(np.frombuffer(b"".join(parts), _RECORD))):
        return Stem(np.nan, np.nan, np.nan, np.nan)
    xyz = cells["cell"] * _CELL + cells["offset"].astype(float).round(4)
    lowest = xyz[:, 2].min()
    is_low = xyz[:, 2] < lowest + BREAST_HEIGHT
    foot, grounds = np.median(xyz[is_low, :2], axis=0), cells["ground"][is_low]
    base = lowest
    if np.isfinite(grounds).any():
        ground = round(float(np.nanmedian(grounds)), 3)
        base = ground if ground < lowest + _BURIED else lowest

    xyz -= [*foot, base + BREAST_HEIGHT]
    for half in _SLABS:
        slab = np.abs(xyz[:, 2]) < half
        if cylinder := fit_cylinder(xyz[slab], cells["points"][slab]):
            x, y = foot + cylinder[:2] - BREAST_HEIGHT * np.array([cylinder.east, cylinder.north])
            return Stem(x, y, base, 2 * cylinder.radius)
    return Stem(*foot, base, np.nan)


def fit_cylinder(xyz: ndarray, points: ndarray) -> Cylinder | None:
    """Through cells about a height of 0, which hold so many `points`. None unless they plainly show one."""
    if len(xyz) < _FEWEST_CELLS:
        return None
    weights = np.sqrt(points / points.mean())
    cylinder, noise = _first_guess(xyz, weights), 0.015
    for _ in range(12):  # Gauss and Newton's steps, with Tukey's weights
        across = cylinder.across(xyz)
        distances = np.linalg.norm(across, axis=1).clip(1e-9)
        errors = distances - cylinder.radius
        near = np.abs(errors) < 4 * noise
        if near.sum() < _FEWEST_CELLS:
            return None
        noise = float(np.clip(1.5 * np.median(np.abs(errors[near])), 0.003, 0.04))
        trust = weights * (1 - (errors / (4 * noise)) ** 2).clip(0) ** 2
        outward = across[:, :2] / distances[:, None]
        slopes = np.column_stack([outward, outward * (xyz[:, 2] - across[:, 2])[:, None], np.ones(len(xyz))])
        inverse = np.linalg.inv(slopes.T * trust @ slopes + 1e-9 * np.eye(5))
        cylinder = Cylinder(*(cylinder + inverse @ (slopes.T @ (trust * errors))))

    turns = np.sort(np.arctan2(outward[near, 1], outward[near, 0]))
    arc = 2 * np.pi - np.diff(turns, append=turns[0] + 2 * np.pi).max()
    radius, doubt = cylinder.radius, noise * np.sqrt(inverse[4, 4])
    is_stem = _RADII[0] < radius < _RADII[1] and np.hypot(cylinder.east, cylinder.north) < _STEEPEST_LEAN
    is_hollow = noise < 0.45 * radius and np.average(near, weights=weights) > _LEAST_SHARE
    is_sure = arc > _LEAST_ARC and doubt < max(_LARGEST_DOUBT[0], _LARGEST_DOUBT[1] * radius)
    spans_it = xyz[near, 2].min() < 0.15 and xyz[near, 2].max() > -0.15
    return cylinder if is_stem and is_hollow and is_sure and spans_it else None


def _first_guess(xyz: ndarray, weights: ndarray) -> Cylinder:
    """Of circles through three cells each, the one that most cells lie on. Half of them lean as the cells do."""
    rng = np.random.default_rng(0)
    lower, upper = (np.median(half, axis=0) for half in np.array_split(xyz[xyz[:, 2].argsort(kind="stable")], 2))
    lean = (upper - lower)[:2] / max(upper[2] - lower[2], 0.1)
    leans = np.outer(np.arange(_TRIES) % 2, lean)
    some = xyz[rng.choice(len(xyz), 200, p=weights / weights.sum())]
    flat = (some[:, :2] @ [1, 1j]) - np.outer(leans @ [1, 1j], some[:, 2])  # (tries, cells), as complex numbers
    a, b, c = flat[np.arange(_TRIES), rng.integers(len(some), size=(3, _TRIES))]
    u, v = b - a, c - a
    centres = a + (u * abs(v) ** 2 - v * abs(u) ** 2) / (2j * (u * v.conj()).imag + 1e-12)
    radii = abs(a - centres)
    errors = abs(flat - centres[:, None]) - radii[:, None]
    support = np.exp(-((errors / 0.02) ** 2)).sum(axis=1) - (errors < -0.04).sum(axis=1)  # a stem is hollow
    best = np.where((radii > _RADII[0]) & (radii < _RADII[1]), support, -np.inf).argmax()
    return Cylinder(centres[best].real, centres[best].imag, *leans[best], radii[best])
