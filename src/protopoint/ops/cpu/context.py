"""The wide context: a voxel's heights above the terrain as it looks from up to 250 voxels away. Lengths are in voxels.

Every value depends only on what lies within REACH, so it is the same in any tile.
"""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu import features
from protopoint.ops.cpu.morton import GRID_SHIFT, cell_of
from protopoint.ops.cpu.simd import LANES, fma, full, inverse_root, load, maximum, minimum, store, times
from protopoint.ops.voxels import Voxels
from protopoint.support.threads import inlined, kernel

WIDTH = 13
CELL = 4  # voxels across a cell of the raster of lowest points
RIM = 64  # cells
REACH = CELL * (RIM + 1)
_HEIGHTS = 11  # of the inputs are heights above a surface; the others are the cell's own
LEAST_STEP = 1.2
SIGHT = 48  # cells along a line
OPENINGS = (1, 3), (6, 14, 30)  # radii in cells: of the lowest points, and of those with their pits filled
VALLEY, BANK = 14, 3  # radii within which the lowest cell is looked for
_EMPTY = np.float32(np.inf)
HIGHEST = 1e6


def surfaces_of(surround: ndarray | None, voxels: Voxels, bottoms: ndarray) -> tuple[ndarray, ndarray]:
    """What `heights` reads: a raster of surfaces, and its first cell. `bottoms` is each voxel's lowest point."""
    per_metre, cells = 1 / voxels.size, voxels.cells
    first, last = (np.array([bound(cells[:, axis]) for axis in (0, 1)]) // CELL for bound in (np.min, np.max))
    first, shape = first - RIM, last - first + 2 * RIM + 1
    lowest, origin = np.full(shape, _EMPTY), voxels.corner + np.append(first * CELL, 0)
    if surround is not None:
        _lower(lowest, surround, per_metre, origin)
    _lower_by_voxels(lowest, cells, bottoms, first)
    return _surfaces(lowest), first + RIM


def _around(raster: ndarray, radius: int, extreme: Callable[..., ndarray]) -> ndarray:
    """The least or greatest value in a square. The raster loses `radius` cells on each side."""
    width = 1
    while step := min(width, 2 * radius + 1 - width):
        raster = extreme(raster[step:], raster[:-step])
        raster, width = extreme(raster[:, step:], raster[:, :-step]), width + step
    return raster


def _middle(raster: ndarray, like: ndarray) -> ndarray:
    rim = (len(raster) - len(like)) // 2
    return raster[rim : rim + like.shape[0], rim : rim + like.shape[1]]


def _greatest(raster: ndarray, radius: int) -> ndarray:
    """Of the cells that are not empty."""
    top = _around(np.where(raster < _EMPTY, raster, -_EMPTY), radius, np.maximum)
    return np.where(top > -_EMPTY, top, _EMPTY)


def _surfaces(lowest: ndarray) -> ndarray:
    """(X, Y, LANES) for the cells within the rim. The first WIDTH layers are filled."""
    inner = lowest[RIM:-RIM, RIM:-RIM]
    # Low outliers would pull a wide opening down with them, so pits are filled first.
    closed = _around(_greatest(lowest, 1), 1, np.minimum)
    layers = [closed]
    for surface, radii in zip((lowest, closed), OPENINGS, strict=True):
        layers += [_greatest(_around(surface, radius, np.minimum), radius) for radius in radii]
    layers.append(_around(closed, VALLEY, np.minimum))
    # Shadows beside walls, and water, take the level of their lower bank.
    bank = _around(closed, BANK, np.minimum)
    filled = np.where(_middle(closed, bank) < _EMPTY, _middle(closed, bank), bank)
    out = np.zeros((*inner.shape, LANES), np.float32)
    out[..., : len(layers)] = np.stack([_middle(layer, inner) for layer in layers], axis=2)
    _look_around(filled, lowest[RIM - 3 : 3 - RIM, RIM - 3 : 3 - RIM].copy(), out[..., len(layers) :])
    return out


@kernel
def _look_around(surface: ndarray, lowest: ndarray, out: ndarray) -> None:
    """A roof has a step down in every direction, a bridge in two opposite ones, a terrace in half, and a hill in none.

    `out` gets the levels that steps lead down to in 8, 6 and 4 directions and on both sides of a line,
    and how full of gaps and how uneven the surface is nearby.
    """
    rim, across, flat = (len(surface) - len(out)) // 2, surface.shape[1], surface.ravel()
    strides, edge = (1, across, across + 1, across - 1), 3 * across + 3
    steps = np.zeros((4, len(flat)), np.float32)
    for line in range(4):
        _find_steps(flat, strides[line], edge, steps[line])
    length = out.shape[1]
    drops, level = np.empty((8, length), np.float32), np.empty(length, np.float32)
    for x in range(len(out)):
        start = (x + rim) * across + rim
        drops[:] = 0
        for way in range(8):
            sign, stride = np.float32(1 - 2 * (way & 1)), strides[way >> 1]
            level[:] = 0
            for far in range(SIGHT if way < 4 else int(SIGHT / 2**0.5)):
                at = start - (far + 1) * stride if way & 1 else start + far * stride
                change, drop = steps[way >> 1, at:], drops[way]
                for y in range(length):
                    level[y] += sign * change[y]
                    drop[y] = max(drop[y], -level[y])
        for y in range(length):
            both_sides = np.float32(0)
            for line in range(4):
                both_sides = max(both_sides, min(drops[2 * line, y], drops[2 * line + 1, y]))
            out[x, y, 3] = flat[start + y] - both_sides
            out[x, y, 4], out[x, y, 5] = _texture(lowest, x + 3, y + 3)
        for upper in range(7, 0, -1):  # sorts all the columns side by side
            for way in range(upper):
                low, high = drops[way], drops[way + 1]
                for y in range(length):
                    low[y], high[y] = min(low[y], high[y]), max(low[y], high[y])
        for y in range(length):
            for rank in range(3):
                out[x, y, rank] = flat[start + y] - drops[2 * rank, y]


@inlined
def _texture(lowest: ndarray, x: int, y: int) -> tuple[float, float]:
    """Water has many gaps and is level."""
    own, found, uneven = lowest[x, y], 0, 0.0
    for a, b in ((0, 1), (1, 0), (1, 1), (1, -1)):
        for far in (-3, -1, 1, 3):
            other = lowest[x + far * a, y + far * b]
            if other < _EMPTY:
                found, uneven = found + 1, uneven + min(abs(other - own), 2)
    return 2 - found / 8, 2.5 * np.sqrt(np.sqrt(uneven / max(found, 1))) - 1.5


@kernel
def _find_steps(flat: ndarray, stride: int, edge: int, out: ndarray) -> None:
    """How much more the surface rises to the next cell than the slope around would have it."""
    rise = np.zeros(len(flat), np.float32)
    here, there = flat[:-stride], flat[stride:]
    for i in range(len(here)):
        rise[i] = there[i] - here[i] if max(here[i], there[i]) < _EMPTY else 0
    a, b, c, d, e = (
        rise[edge - 2 * stride :], rise[edge - stride :], rise[edge:], rise[edge + stride :], rise[edge + 2 * stride :],
    )  # fmt: skip
    inner = out[edge:-edge]
    for i in range(len(inner)):
        low, high = max(min(a[i], b[i]), min(d[i], e[i])), min(max(a[i], b[i]), max(d[i], e[i]))
        step = c[i] - max(min(low, high), min(max(low, high), c[i]))  # less the median of the five
        inner[i] = step if abs(step) > LEAST_STEP else 0


@kernel
def _lower(raster: ndarray, xyz: ndarray, per_metre: float, origin: ndarray) -> None:
    for i in range(len(xyz)):
        x, y = (cell_of(xyz[i, 0], per_metre) - origin[0]) // CELL, (cell_of(xyz[i, 1], per_metre) - origin[1]) // CELL
        z = xyz[i, 2] * per_metre + GRID_SHIFT - origin[2]
        if 0 <= x < raster.shape[0] and 0 <= y < raster.shape[1] and abs(z) < HIGHEST:
            raster[x, y] = min(raster[x, y], z)


@kernel
def _lower_by_voxels(raster: ndarray, cells: ndarray, bottoms: ndarray, first: ndarray) -> None:
    for v in range(len(cells)):
        x, y = cells[v, 0] // CELL - first[0], cells[v, 1] // CELL - first[1]
        raster[x, y] = min(raster[x, y], cells[v, 2] + 0.5 + bottoms[v, 2])


@kernel
def heights(first: int, stop: int, cells: ndarray, surfaces: ndarray, origin: ndarray, inputs: ndarray) -> None:
    """Fills the WIDTH columns that follow a voxel's own inputs, and overwrites the rest of their vector."""
    layers, one, minus_one = surfaces.reshape(-1, LANES), full(1.0), full(-1.0)
    for v in range(np.uintp(first), np.uintp(stop)):
        z = np.float32(cells[v, 2] + 0.5 + inputs[v, features.MEAN + 2] * (1 / features.OFFSET_GAIN))
        cell = (cells[v, 0] // CELL - origin[0]) * surfaces.shape[1] + cells[v, 1] // CELL - origin[1]
        height = minimum(maximum(fma(load(layers, cell, 0), minus_one, full(z)), full(-100.0)), full(100.0))
        size = maximum(fma(height, one, one), fma(height, minus_one, one))  # |height| + 1
        store(inputs, v, features.VOXEL_WIDTH, times(times(height, inverse_root(size)), full(0.4)))
        for k in range(_HEIGHTS, WIDTH):
            inputs[v, features.VOXEL_WIDTH + k] = layers[np.uintp(cell), k]
