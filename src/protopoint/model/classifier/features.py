"""What a scan looks like if a given direction is up. Its heading and its origin make no difference.

Arrays have a row for each direction.
"""

import numpy as np
from numpy import ndarray

from protopoint.model.classifier.patches import Patches
from protopoint.support.threads import kernel

SIZES = 5  # the first features are logarithms of lengths, and no other depends on the unit
_QUANTILES = np.array([0.01, 0.04, 0.1, 0.25, 0.5, 0.75, 0.9, 0.96, 0.99])
_COLUMNS, _GRID = 12, 32  # across a square scan, and at most along a narrow one
_POINTS = 1280  # are enough for all but `_stacked`
_TINY, _STACK = 2e-3, 0.008  # of the radius


def features_of(patches: Patches, points: int, ups: ndarray) -> ndarray:
    """(D, F) float32. `points` is how many the whole scan has."""
    upright = _upright(patches.xyz, ups)
    along, across, height = np.ascontiguousarray(upright[:, :, :_POINTS])
    crowds = patches.crowds[:_POINTS]
    spans = [_quantiles(values) for values in (along, across, height)]
    length, width, tallness = (span[:, -1:] - span[:, :1] + _TINY for span in spans)
    level = (height - spans[2][:, :1]) / tallness
    side = np.maximum(np.sqrt(length * width) / _COLUMNS, length / _GRID)
    columns = _Columns((along - spans[0][:, :1]) / side, (across - spans[1][:, :1]) / side, height, crowds)

    area = columns.count * side**2
    thickness = _quantiles(columns.above + columns.below)[:, 2:7:2] + _TINY
    lengths = np.hstack([length, width, tallness, thickness[:, 1:2], np.sqrt(area / points)])
    distances = np.sqrt(along**2 + across**2)
    parts = [
        np.log(patches.radius * lengths),
        np.log(np.hstack([length, width, tallness, thickness, area / (length * width)])),
        *(((span - span[:, :1]) / (span[:, -1:] - span[:, :1] + _TINY))[:, 1:-1] for span in spans),
        _histograms(level, 1, 12),
        _histograms(level, crowds / crowds.mean(), 8),
        _histograms(distances / 2.5, 1, 8),
        columns.spread(side),
        *(_histograms(_stretched(depth / side), 1, 8) for depth in (columns.above, columns.below)),
        _stacked(upright[0], upright[1]),
        *_surfaces(patches, ups, level, columns.above / tallness, columns.below / tallness),
        np.tile(_overall(patches, points), (len(ups), 1)),
        _against_z(ups),
    ]
    return np.hstack(parts, dtype=np.float32)


def _upright(xyz: ndarray, ups: ndarray) -> ndarray:
    """(3, D, N): along the plan's longest direction, across it, and up."""
    near = xyz[np.einsum("ij,ij->i", xyz, xyz) < 9]
    near = near - near.mean(axis=0)
    flatten = np.eye(3) - ups[:, :, None] * ups[:, None]
    along = np.linalg.eigh(flatten @ (near.T @ near + np.eye(3)) @ flatten)[1][:, :, 2]
    axes = np.stack([along, np.cross(ups, along), ups])
    return axes.astype(np.float32) @ xyz.T.astype(np.float32)


class _Columns:
    """The points, gathered into the squares of a coarse plan."""

    def __init__(self, x: ndarray, y: ndarray, height: ndarray, crowds: ndarray) -> None:
        self.bottom, self.top, self.crowds, self.above, self.below = _gathered(x, y, height, crowds)
        self.count = np.count_nonzero(self.crowds, axis=(1, 2))[:, None]

    def spread(self, side: ndarray) -> ndarray:
        """How unevenly the points are shared, and how rough the bottom and the top are."""
        crowds = self.crowds.reshape(len(side), -1)
        shares = crowds * self.count / crowds.sum(axis=1, keepdims=True)
        unevenness = np.log(shares + 1e-9) / 8 + 0.5
        parts = [_histograms(unevenness, np.sign(crowds) * crowds.shape[1] / self.count, 9)]
        for surface in (self.bottom, self.top):
            bends = np.hstack([np.diff(surface, 2, axis).reshape(len(side), -1) for axis in (1, 2)])
            is_known = np.isfinite(bends)
            weights = is_known / (is_known.mean(axis=1, keepdims=True) + 1e-3)
            parts.append(_histograms(_stretched(np.abs(bends) / side), weights, 7))
        return np.hstack(parts)


def _surfaces(patches: Patches, ups: ndarray, level: ndarray, above: ndarray, below: ndarray) -> list[ndarray]:
    """How planes and lines lean, and where they lie."""
    count = len(patches.flat)
    facing, running = np.abs(ups @ patches.normals.T), np.abs(ups @ patches.lines.T)
    lying = patches.flat * (facing > 0.85)
    walls = patches.flat * (facing < 0.25)
    stems = patches.long * (running > 0.9)
    rough = (1 - patches.flat) * (1 - patches.long)
    parts = [
        _histograms(_leaning(facing), patches.flat, 18),
        _histograms(_leaning(running), patches.long, 14),
        _histograms(facing, 1 - patches.flat, 6),
        _histograms(running, 1 - patches.long, 6),
        *(_histograms(level[:, :count], weights, 7) for weights in (lying, walls, stems, rough)),
        *(_histograms(np.sqrt(depth[:, :count]), lying, 6) for depth in (above, below)),
    ]
    # Walls that are parallel agree in twice their heading, and those at right angles in four times it.
    first = np.cross(ups, [0.36, 0.48, 0.8])
    headings = np.arctan2(first @ patches.normals.T, np.cross(ups, first) @ patches.normals.T).astype(np.float32)
    for times in (2, 4):
        sums = [(walls * wave(times * headings)).sum(axis=1, keepdims=True) for wave in (np.cos, np.sin)]
        parts.append(np.hypot(*sums) / (walls.sum(axis=1, keepdims=True) + 3))
    return parts


def _overall(patches: Patches, points: int) -> ndarray:
    """What is the same from every direction."""
    crowds = patches.crowds[: len(patches.flat)]
    return np.hstack(
        [
            np.log([min(points, 8192), len(patches.xyz), patches.cubes, np.mean(patches.crowds**2.0)]),
            np.log(_quantiles(patches.sizes[None])[0, 2:7] + _TINY),
            [patches.flat.mean(), patches.long.mean(), np.average(patches.flat, weights=crowds)],
        ]
    )


def _against_z(ups: ndarray) -> ndarray:
    """Most scans are upright already, and most others have another axis up."""
    is_axis = np.abs(ups) == 1
    return np.column_stack([ups[:, 2] == 1, ups[:, 2] == -1, is_axis[:, 1], is_axis[:, 0], ups[:, 2], ups[:, 2] ** 8])


def _stacked(x: ndarray, y: ndarray) -> ndarray:
    """The share of points that stand over another. Walls and stems raise it only when they are upright."""
    keys = np.sort(np.rint(x / _STACK).astype(np.int32) * 2**15 + np.rint(y / _STACK).astype(np.int32))
    return np.sqrt(np.mean(keys[:, 1:] == keys[:, :-1], axis=1, keepdims=True))


def _quantiles(values: ndarray) -> ndarray:
    return np.sort(values)[:, (_QUANTILES * values.shape[1]).astype(int)]


def _stretched(ratios: ndarray) -> ndarray:
    """From 0 to 1, with a half for a ratio of a half."""
    roots = np.sqrt(ratios)
    return roots / (roots + 0.7)


def _leaning(cosines: ndarray) -> ndarray:
    """Angles as 0 to 1, spread out near 0 and 90 degrees, where one degree matters."""
    off_middle = np.arccos(cosines.clip(0, 1)) * (4 / np.pi) - 1
    return 0.5 + 0.5 * np.sign(off_middle) * (1 - np.sqrt(np.abs(1 - np.abs(off_middle))))


def _histograms(values: ndarray, weights: ndarray | int, bins: int) -> ndarray:
    """Of values from 0 to 1. The square root lets a rare thing count."""
    spread = np.full(values.shape, weights, np.float32)
    return np.sqrt(_binned(np.ascontiguousarray(values, np.float32), spread, bins) / values.shape[1])


@kernel
def _binned(values: ndarray, weights: ndarray, bins: int) -> ndarray:
    """Each value is shared between two bins, so that their edges hardly matter."""
    sums = np.zeros((len(values), bins), np.float32)
    for i in range(values.shape[1]):
        for row in range(len(values)):
            if weights[row, i] > 0:
                place = min(max(values[row, i], 0), 0.9999) * (bins - 1)
                share = place - int(place)
                sums[row, int(place)] += weights[row, i] * (1 - share)
                sums[row, int(place) + 1] += weights[row, i] * share
    return sums


@kernel
def _gathered(x: ndarray, y: ndarray, height: ndarray, crowds: ndarray) -> tuple[ndarray, ...]:
    """Each column's bottom, top and crowd; and how far each point is above that bottom, and below that top."""
    shape = len(x), _GRID + 1, _COLUMNS + 1
    bottom, top = np.full(shape, np.nan, np.float32), np.full(shape, np.nan, np.float32)
    totals, above, below = np.zeros(shape, np.float32), np.empty_like(height), np.empty_like(height)
    cells = np.empty((x.shape[1], 2), np.uint32)
    for row in range(len(x)):
        for i in range(len(cells)):
            u, v = int(min(max(x[row, i], 0), _GRID)), int(min(max(y[row, i], 0), _COLUMNS))
            is_first = totals[row, u, v] == 0
            bottom[row, u, v] = height[row, i] if is_first else min(bottom[row, u, v], height[row, i])
            top[row, u, v] = height[row, i] if is_first else max(top[row, u, v], height[row, i])
            totals[row, u, v] += crowds[i]
            cells[i, 0], cells[i, 1] = u, v
        for i in range(len(cells)):
            above[row, i] = height[row, i] - bottom[row, cells[i, 0], cells[i, 1]]
            below[row, i] = top[row, cells[i, 0], cells[i, 1]] - height[row, i]
    return bottom, top, totals, above, below
