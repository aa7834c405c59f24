"""A tree's crown on the map: its outermost points in 16 directions, which join exactly across tiles."""

import numpy as np
from numpy import ndarray

from protopoint.support.threads import kernel

CORNERS = 16
_COMPASS = np.stack([f(np.arange(CORNERS) * 2 * np.pi / CORNERS + 1e-3) for f in (np.cos, np.sin)])  # off any grid


@kernel
def outermost(xy: ndarray, row: ndarray, count: int) -> ndarray:
    """(count, CORNERS, 2), anticlockwise. `row` gives each point's tree."""
    reach, corners = np.full((count, CORNERS), -np.inf), np.zeros((count, CORNERS, 2))
    for i, tree in enumerate(row):
        for k in range(CORNERS):
            along = xy[i, 0] * _COMPASS[0, k] + xy[i, 1] * _COMPASS[1, k]
            if along > reach[tree, k]:
                reach[tree, k], corners[tree, k, 0], corners[tree, k, 1] = along, xy[i, 0], xy[i, 1]
    return corners
