"""Filters over squares of cells. Beyond the array's edge there is nothing."""

import numpy as np
from numpy import ndarray


def _spread(values: ndarray, radius: int, pick: np.ufunc) -> ndarray:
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


def dilated(values: ndarray, radius: int) -> ndarray:
    return _spread(values, radius, np.maximum)


def eroded(values: ndarray, radius: int) -> ndarray:
    return _spread(values, radius, np.minimum)


def closed(values: ndarray, radius: int) -> ndarray:
    """Hollows up to twice `radius` wide are filled to their brim. Peaks and outlines stay."""
    return eroded(dilated(values, radius), radius)


def pooled(values: ndarray, side: int, pick: np.ufunc) -> ndarray:
    """One value for each square of `side` cells."""
    if side == 1:
        return values
    rows = pick.reduce(values.reshape(-1, side, values.shape[1]), axis=1)
    return pick.reduce(rows.reshape(len(rows), -1, side), axis=2)


def trimmed(values: ndarray, rim: int) -> ndarray:
    return values[rim:-rim, rim:-rim]
