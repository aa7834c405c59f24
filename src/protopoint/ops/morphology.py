"""Filters over squares or octagons of cells. Beyond the array's edge there is nothing."""

import numpy as np
from numpy import ndarray


def _over_square(values: ndarray, radius: int, pick: np.ufunc) -> ndarray:
    """The window doubles at each step, which is many times faster than SciPy's filters."""
    reached = 0
    while reached < radius:
        step = min(reached + 1, radius - reached)
        for _ in range(2):
            values, before = values.T.copy("K"), values.T
            pick(values[step:], before[:-step], out=values[step:])
            pick(values[:-step], before[step:], out=values[:-step])
        reached += step
    return values


def _over_cross(values: ndarray, pick: np.ufunc) -> ndarray:
    after = values.copy()
    for before, out in ((values, after), (values.T, after.T)):
        pick(out[1:], before[:-1], out=out[1:])
        pick(out[:-1], before[1:], out=out[:-1])
    return after


def _spread(values: ndarray, radius: int, pick: np.ufunc, octagon: bool) -> ndarray:
    """An octagon is a square of half the radius, grown by a cross for the other half."""
    crosses = radius // 2 if octagon else 0
    values = _over_square(values, radius - crosses, pick)
    for _ in range(crosses):
        values = _over_cross(values, pick)
    return values


def dilated(values: ndarray, radius: int, octagon: bool = False) -> ndarray:
    return _spread(values, radius, np.maximum, octagon)


def eroded(values: ndarray, radius: int, octagon: bool = False) -> ndarray:
    return _spread(values, radius, np.minimum, octagon)


def closed(values: ndarray, radius: int, octagon: bool = False) -> ndarray:
    """Hollows up to twice `radius` wide are filled to their brim. Peaks and outlines stay."""
    return eroded(dilated(values, radius, octagon), radius, octagon)


def pooled(values: ndarray, side: int, pick: np.ufunc) -> ndarray:
    """One value for each square of `side` cells."""
    if side == 1:
        return values
    for _ in range(2):  # NumPy is slow along a short last axis, so the columns are pooled as rows
        values = pick.reduce(values.reshape(-1, side, values.shape[1]), axis=1).T.copy()
    return values


def trimmed(values: ndarray, rim: int) -> ndarray:
    return values[rim:-rim, rim:-rim]
