"""A roof as an image: its heights, its outline with the gaps between the points closed, and its eave and ridge."""

import numpy as np
from numpy import ndarray

from protopoint.ops.morphology import closed, dilated
from protopoint.support.threads import kernel

_CLOSING = 4  # pixels, each half a point spacing or more
BORDER = 2 * _CLOSING + 1
_STRIPED = 1.2  # closing twice as far gains this much only where scan lines lie far apart
_MOST_PIXELS = 2000  # across
_WALL_DROP = 1.5  # metres below a steep roof's fall
_EAVE, _RIDGE = 0.25, 0.98  # quantiles of the roof's rim, which gables raise, and of all of it, with its chimneys


def spacing_of(xy: ndarray) -> float:
    """In cells: from how many lie in the squares around them, in squares large enough to hold several."""
    keys = np.sort(xy[0] << 32 | xy[1])
    taken = keys[np.append(True, keys[1:] > keys[:-1])]  # a cell on a tile's edge may come twice
    for shift in range(2, 7):
        counts = np.unique(taken >> 32 + shift << 32 | (taken & 0xFFFFFFFF) >> shift, return_counts=True)[1]
        others = counts @ (counts - 1) / len(taken)
        if others >= 6:
            break
    return float((1 << shift) / np.sqrt(others + 1))


def drawn(xy: ndarray, z: ndarray, spacing: float) -> tuple[ndarray, ndarray, int]:
    """The tops, in pixels large enough to close the gaps between the points; the closed outline; a pixel's cells."""
    scale = int(max(np.ceil(spacing / 2), xy.max() // _MOST_PIXELS + 1))
    while True:
        tops = np.full(xy.max(1)[::-1] // scale + 2 * BORDER + 1, -np.inf)
        np.maximum.at(tops, tuple(xy[::-1] // scale + BORDER), z)
        seen = tops > -np.inf
        outline = closed(seen, _CLOSING, octagon=True)
        if scale > 1:
            return tops, outline, scale
        wider = closed(seen, 2 * _CLOSING, octagon=True)
        if np.count_nonzero(wider) < _STRIPED * np.count_nonzero(outline):
            return tops, outline, scale
        scale = 2


def shaved(outline: ndarray) -> ndarray:
    """Without the walls and fences that lead away."""
    return ~closed(~outline, 1)


def eave_and_ridge(tops: ndarray, outline: ndarray, pixel: float) -> tuple[float, float]:
    roof = _without_walls(tops, _WALL_DROP + 2 * pixel)
    rim = roof & dilated(~outline, 2, octagon=True)
    eave, ridge = _quantile(tops[rim if rim.any() else roof], _EAVE), _quantile(tops[roof], _RIDGE)
    return min(eave, ridge), ridge


def _quantile(values: ndarray, share: float) -> float:
    """NumPy's own takes longer to start than this does to finish."""
    return float(np.interp(share * (len(values) - 1), np.arange(len(values)), np.sort(values)))


@kernel
def _without_walls(tops: ndarray, drop: float) -> ndarray:
    """The pixels with a point that lies no further below the highest within two pixels. The border is empty."""
    roof = np.zeros(tops.shape, np.bool_)
    for row in range(2, tops.shape[0] - 2):
        for column in range(2, tops.shape[1] - 2):
            if tops[row, column] > -np.inf:
                highest = -np.inf
                for near in range(25):
                    highest = max(highest, tops[row + near // 5 - 2, column + near % 5 - 2])
                roof[row, column] = tops[row, column] >= highest - drop
    return roof
