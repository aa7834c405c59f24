"""Searches among evenly spaced cells, on grids. For a sweep, importing and building k-d trees would take far longer."""

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.hash_table import number_keys, scattered
from protopoint.support.threads import kernel

_X, _Y = 1 << 42, 1 << 21  # a step in a cube's key. Far cubes may share one, which only gives a search more to check


def nearest(xyz: ndarray, count: int, reach: float, to: ndarray | None = None) -> ndarray:
    """(N, count): each one's neighbours, or those of the places `to`, nearest first. `len(xyz)` stands for none."""
    xyz = np.ascontiguousarray(xyz)
    keys = _keys(xyz, reach)
    first = keys[:1].sum()  # from which keys are counted, so that those of map coordinates don't overflow
    keys -= first
    order = keys.argsort()
    if to is None:
        return _search(xyz, keys, order, xyz, keys, order, count + 1, reach)[:, 1:]
    to = np.ascontiguousarray(to)
    asked = _keys(to, reach) - first
    return _search(xyz, keys, order, to, asked, asked.argsort(), count, reach)


def lowest_in_cubes(xyz: ndarray, side: float, as_columns: bool = False) -> tuple[ndarray, ndarray]:
    """The row of the lowest cell of each cube, or of each column; and each row's cube."""
    xyz = np.ascontiguousarray(xyz)
    keys = _keys(flattened(xyz) if as_columns else xyz, side)
    cube_of, cubes = number_keys(scattered(keys))
    return _lowest(xyz, cube_of, cubes), cube_of


def flattened(xyz: ndarray) -> ndarray:
    flat = xyz.copy()
    flat[:, 2] = 0
    return flat


@kernel
def _keys(xyz: ndarray, side: float) -> ndarray:
    keys = np.empty(len(xyz), np.int64)
    for i in range(len(xyz)):
        x, y, z = np.floor(xyz[i, 0] / side), np.floor(xyz[i, 1] / side), np.floor(xyz[i, 2] / side)
        keys[i] = np.int64(x) * _X + np.int64(y) * _Y + np.int64(z)
    return keys


@kernel
def _lowest(xyz: ndarray, cube_of: ndarray, cubes: int) -> ndarray:
    lowest = np.full(cubes, -1)
    for i, cube in enumerate(cube_of):
        if lowest[cube] < 0 or xyz[i, 2] < xyz[lowest[cube], 2]:
            lowest[cube] = i
    return lowest


@kernel
def _search(
    xyz: ndarray, keys: ndarray, order: ndarray, to: ndarray, asked: ndarray, turns: ndarray, count: int, reach: float
) -> ndarray:
    """In the 27 cubes around each place. Places come in order of key, so the nine runs of cubes only move forwards."""
    found, squares = np.full((len(to), count), len(xyz), np.int32), np.empty(count)
    x, y, z, keys = xyz[order, 0], xyz[order, 1], xyz[order, 2], keys[order]
    starts, stops = np.zeros(9, np.int64), np.zeros(9, np.int64)
    for i in turns:
        squares[:] = reach * reach
        for step in range(9):
            run = (4 + 2 * step) % 9  # its own column first, which soon rules most others out
            middle = asked[i] + (run // 3 - 1) * _X + (run % 3 - 1) * _Y
            while starts[run] < len(keys) and keys[starts[run]] < middle - 1:
                starts[run] += 1
            while stops[run] < len(keys) and keys[stops[run]] <= middle + 1:
                stops[run] += 1
            for j in range(starts[run], stops[run]):
                square = (x[j] - to[i, 0]) ** 2 + (y[j] - to[i, 1]) ** 2 + (z[j] - to[i, 2]) ** 2
                if square < squares[count - 1]:
                    rank = count - 1
                    while rank > 0 and squares[rank - 1] > square:
                        squares[rank], found[i, rank] = squares[rank - 1], found[i, rank - 1]
                        rank -= 1
                    squares[rank], found[i, rank] = square, order[j]
    return found
