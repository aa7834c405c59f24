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
_SLABS = (0.35, 60), (0.9, 20)  # above and below breast height, with their fewest cells; for dense and sparse scans
_NOISES = 0.003, 0.04
_TRIES = 200  # cylinders that a fit may start from
_STEEPEST_LEAN = 0.8
# A diameter is given only within these limits.
_FEWEST_CELLS, _LEAST_SHARE = 20, 0.5  # on the cylinder
_LEAST_ARC, _WIDEST_GAP = np.radians([100, 35])
_LEAST_EVEN = 0.8
_ROUGHEST = 0.055, 0.4  # the cells' scatter about it: in metres, and as a share of the radius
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
    for half, fewest in _SLABS:
        slab = np.abs(xyz[:, 2]) < half
        if slab.sum() >= fewest and (cylinder := fit_cylinder(xyz[slab], cells["points"][slab])):
            x, y = foot + cylinder[:2] - BREAST_HEIGHT * np.array([cylinder.east, cylinder.north])
            return Stem(x, y, base, 2 * cylinder.radius)
    return Stem(foot[0], foot[1], base, np.nan)


def fit_cylinder(xyz: ndarray, points: ndarray) -> Cylinder | None:
    """Through cells about a height of 0, which hold so many `points`. None unless they plainly show one."""
    weights = np.sqrt(points / points.mean())
    cylinder, noise = _first_guess(xyz, weights), 0.015
    for _ in range(12):  # Gauss and Newton's steps, with Tukey's weights
        across = cylinder.across(xyz)
        distances = np.linalg.norm(across, axis=1).clip(1e-9)
        errors = distances - cylinder.radius
        near = np.abs(errors) < 4 * noise
        if near.sum() < _FEWEST_CELLS:
            return None
        scatter = 1.5 * float(np.median(np.abs(errors[near])))
        noise = float(np.clip(scatter, *_NOISES))
        trust = weights * (1 - (errors / (4 * noise)) ** 2).clip(0) ** 2
        outward = across[:, :2] / distances[:, None]
        slopes = np.column_stack([outward, outward * (xyz[:, 2] - across[:, 2])[:, None], np.ones(len(xyz))])
        inverse = np.linalg.inv(slopes.T * trust @ slopes + 1e-9 * np.eye(5))
        cylinder = Cylinder(*(cylinder + inverse @ (slopes.T @ (trust * errors))))

    radius, doubt = cylinder.radius, noise * np.sqrt(abs(inverse[4, 4]))
    is_stem = _RADII[0] < radius < _RADII[1] and np.hypot(cylinder.east, cylinder.north) < _STEEPEST_LEAN
    is_hollow = scatter < min(_ROUGHEST[0], _ROUGHEST[1] * radius) and np.average(near, weights=weights) > _LEAST_SHARE
    is_sure = doubt < max(_LARGEST_DOUBT[0], _LARGEST_DOUBT[1] * radius)
    if not (is_stem and is_hollow and is_sure and _is_wall(outward[near], xyz[near, 2])):
        return None
    return cylinder._replace(radius=radius - noise**2 / (2 * radius))  # noise along the bark swells a circle


def _is_wall(outward: ndarray, heights: ndarray) -> bool:
    """Whether cells in these directions from an axis make a surface. Twigs can lie on a cylinder too, but in lines."""
    turns = np.arctan2(outward[:, 1], outward[:, 0])
    thirds = np.array_split(turns[heights.argsort(kind="stable")], 3)
    is_wide = _arc(turns) > _LEAST_ARC and min(map(_arc, thirds)) > _LEAST_ARC / 2
    spans_breast_height = heights.min() < 0.15 and heights.max() > -0.15

    # On a wall, the direction of a cell says little of its height.
    counts = np.histogram2d(turns, heights, (12, np.arange(-1, 1.1, 0.2)), [(-np.pi, np.pi), (-1, 1)])[0]
    chances = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(turns) ** 2
    filled_by_chance = (1 - (1 - chances) ** len(turns)).sum()
    return is_wide and spans_breast_height and np.count_nonzero(counts) > _LEAST_EVEN * filled_by_chance


def _arc(turns: ndarray) -> float:
    """The angle that these directions cover, without the wide gaps between them."""
    gaps = np.diff(np.sort(turns), append=turns.min() + 2 * np.pi)
    return gaps[gaps < _WIDEST_GAP].sum()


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
    return Cylinder(centres[best].real, centres[best].imag, leans[best, 0], leans[best, 1], radii[best])
