"""The top of the canopy, without the holes that sampling leaves in it and with the gaps that are really there.

Heights are -inf where no plant stands, so that a gap counts among a cell's neighbours as the lowest of all.
"""

from itertools import product

import numpy as np
from numpy import ndarray

from protopoint.ops.morphology import closed, dilated
from protopoint.products.cells import HALO, Cells
from protopoint.support.threads import kernel


def canopy_surface(cells: Cells, spacing: int) -> ndarray:
    """For a block with its halo. `spacing` cells across hold a few pulses."""
    spacing = min(spacing, (HALO - 2) // 3)  # the steps below then look no farther than the halo
    heights, is_hit = cells.canopy.copy(), cells.top > -np.inf
    # A later return may have come through a crown at a slant, so it shows a gap only where no plant is near.
    is_open = is_hit & (dilated(cells.canopy, spacing // 2) == -np.inf)
    known = (cells.pulses > 0) | is_open
    for _ in range(spacing):
        known = _fill_unknown(heights, known)
    heights[~closed(is_hit, spacing)] = -np.inf  # no crown grows out over water, or past the survey's edge
    # A pit is one low cell, or two side by side. Three or more together are a gap.
    _, second_lowest = _lowest_neighbours(heights, spacing)
    is_pit = heights < second_lowest
    heights = np.maximum(heights, second_lowest)
    _fill_unknown(heights, ~is_pit)
    lowest, _ = _lowest_neighbours(heights, 1)  # filling a pit can leave the cell beside it as a new one
    return np.maximum(heights, lowest)


@kernel
def _fill_unknown(heights: ndarray, known: ndarray) -> ndarray:
    """Raises each unknown cell to the median of its known neighbours, and returns the cells that are now known."""
    grown, around = known.copy(), np.empty(8, heights.dtype)  # the neighbours' heights, kept in order
    for row in range(1, heights.shape[0] - 1):
        for column in range(1, heights.shape[1] - 1):
            if known[row, column]:
                continue
            count = 0
            for y in range(row - 1, row + 2):
                for x in range(column - 1, column + 2):
                    if known[y, x]:
                        place, count = count, count + 1
                        while place and around[place - 1] > heights[y, x]:
                            around[place] = around[place - 1]
                            place -= 1
                        around[place] = heights[y, x]
            if count:
                heights[row, column] = max(heights[row, column], around[count // 2])
                grown[row, column] = True
    return grown


def _lowest_neighbours(heights: ndarray, step: int) -> tuple[ndarray, ndarray]:
    """The lowest and the second lowest of the 8 cells that lie `step` away."""
    rows, columns = heights.shape
    padded = np.pad(heights, step, constant_values=-np.inf)
    lowest, second = np.full((2, rows, columns), np.inf, heights.dtype)
    for y, x in product((0, step, 2 * step), repeat=2):
        if (y, x) != (step, step):
            neighbour = padded[y : y + rows, x : x + columns]
            np.minimum(second, np.maximum(lowest, neighbour), out=second)
            np.minimum(lowest, neighbour, out=lowest)
    return lowest, second
