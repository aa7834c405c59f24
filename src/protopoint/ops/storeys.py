"""Parts a building into its storeys, so that a network's heights and its view end at the slabs."""

import numpy as np
from numpy import ndarray

from protopoint.ops.voxels import voxelise

# Lengths are in metres
_LEVEL, _CELL = 0.05, 0.1  # the height and width of the cells that are counted
_BLOCK, _WINDOW = 16, 5  # cells across a block, and blocks across the window in which its slabs are sought
_SURFACE = 0.15  # the thickness within which a scanned floor lies
_THICKEST_SLAB, _LOWEST_STOREY, _HIGHEST_STOREY, _HEADROOM = 1.2, 2.0, 8.0, 1.5
_TALLEST = 300.0  # points farther from the middle are strays
_LEAST_FLOOR, _LEAST_WALLS = 0.15, 0.005  # shares of a window's area
_DIP = 0.6  # within a slab, at most this share of the walls above it go on
_MOST_COUNTS = 30_000_000  # of blocks and levels; a larger place is no building


def storeys_of(xyz: ndarray) -> list[ndarray]:
    """The rows of each storey, from the lowest. A place with no slab is one storey."""
    whole = [np.arange(len(xyz))]
    if not len(xyz) or np.ptp(xyz[:, 2]) < _LOWEST_STOREY + _HEADROOM:
        return whole
    middle = np.median(xyz[:: len(xyz) // 1000 + 1, 2])
    heights = xyz[:, 2].clip(middle - _TALLEST, middle + _TALLEST)
    voxels = voxelise(np.column_stack([xyz[:, :2], heights * (_CELL / _LEVEL)]), _CELL)
    cells = voxels.cells + np.append(voxels.corner[:2] % _BLOCK, _levels(_SURFACE))  # room under the lowest floor
    x, y, level = cells[:, 0] // _BLOCK, cells[:, 1] // _BLOCK, cells[:, 2]
    shape = int(x.max()) + 1, int(y.max()) + 1, int(level.max()) + 1
    if shape[0] * shape[1] * shape[2] > _MOST_COUNTS:
        return whole

    is_slab = _slabs(_cover(cells, shape))
    if not is_slab.any():
        return whole
    # Slabs at about one height are one slab, whichever blocks show them.
    levels = np.flatnonzero(is_slab.any(axis=(0, 1)))
    number_at = np.zeros(shape[2], np.int16)
    number_at[levels] = np.cumsum(np.diff(levels, prepend=-np.inf) > _levels(_LOWEST_STOREY / 2))
    slab_below = np.maximum.accumulate(is_slab * number_at, axis=2)
    storey = np.empty(len(xyz), np.int16)
    storey[voxels.order] = slab_below[x, y, level].take(voxels.voxel_of)
    return [np.flatnonzero(storey == number) for number in np.unique(storey)]


def _levels(metres: float) -> int:
    return round(metres / _LEVEL)


def _cover(cells: ndarray, shape: tuple[int, int, int]) -> ndarray:
    """By block and level: the share of the scanned area around the block that holds points at that level."""
    from scipy.ndimage import uniform_filter

    def around(places: ndarray, grid: tuple[int, ...]) -> ndarray:
        counts = np.bincount(np.ravel_multi_index(tuple(places.T), grid), minlength=np.prod(grid))
        return uniform_filter(counts.reshape(grid).astype(np.float32), _WINDOW, mode="constant", axes=(0, 1))

    columns = np.column_stack(np.divmod(np.unique(cells[:, 0] << 32 | cells[:, 1]), 1 << 32))
    area = around(columns // _BLOCK, shape[:2])
    return around(cells // [_BLOCK, _BLOCK, 1], shape) / area[..., None].clip(1e-3)


def _slabs(cover: ndarray) -> ndarray:
    """Marks the levels just under a floor at which the walls stop, with a room above and another floor below."""
    from scipy.ndimage import maximum_filter1d, uniform_filter1d

    def over(values: ndarray, low: float, high: float, most: bool = False) -> ndarray:
        """The mean or the most, from `low` to `high` metres above each level."""
        first, size, depth = _levels(low), _levels(high - low), _levels(_HIGHEST_STOREY)
        padded = np.pad(values, [(0, 0), (0, 0), (depth, depth)])
        filtered = (maximum_filter1d if most else uniform_filter1d)(padded, size, axis=2)
        start = depth + first + size // 2
        return filtered[..., start : start + values.shape[2]]

    walls = over(cover, 0.9, _HEADROOM)  # above the tables
    surface = _levels(_SURFACE) * over(cover, _LEVEL, _LEVEL + _SURFACE)
    thin_floor = over(cover, _LEVEL, 2 * _LEVEL) - walls  # it still shows where furniture hides most of it
    floor = np.maximum(surface - _levels(_SURFACE) * walls, thin_floor)
    ceiling = over(surface, -_THICKEST_SLAB, -_SURFACE, most=True)
    lower_floor = over(floor, -_HIGHEST_STOREY, -_LOWEST_STOREY, most=True)
    is_possible = (np.minimum(floor, lower_floor) > _LEAST_FLOOR) & (walls > _LEAST_WALLS) & (cover <= _DIP * walls)

    # The level under a ceiling or a table may pass too, but has less of a slab about it.
    rising = 1e-6 * np.arange(cover.shape[2])
    score = np.where(is_possible, floor + ceiling + rising, 0)
    return is_possible & (score == over(score, -_LOWEST_STOREY, _LOWEST_STOREY, most=True))
