"""Rows in order of their group."""

import numpy as np


def order_by_group(groups: np.ndarray) -> np.ndarray:
    """Stable. Groups are numbered from 0; in 16 bits or fewer, NumPy sorts them by radix."""
    return groups.astype(np.min_scalar_type(groups.max(initial=0))).argsort(kind="stable")


def rows_by_group(groups: np.ndarray) -> list[np.ndarray]:
    """Each group's rows, rising. Groups are numbered from 0."""
    return np.split(order_by_group(groups), np.bincount(groups).cumsum())[:-1]


def commonest(groups: np.ndarray, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each of `count` groups, its commonest value and how many rows have it; 0 and 0 for an empty group.

    Groups and values are from 0 to 2**31.
    """
    pairs, times = np.unique(groups.astype(np.int64) << 32 | values, return_counts=True)
    order = np.argsort(times, kind="stable")  # so the commonest is written last
    best, most = np.zeros(count, np.int64), np.zeros(count, np.int64)
    best[pairs[order] >> 32], most[pairs[order] >> 32] = pairs[order] & 0xFFFFFFFF, times[order]
    return best, most
