"""Rows in order of their group."""

import numpy as np


def order_by_group(groups: np.ndarray) -> np.ndarray:
    """Stable. Groups are numbered from 0; in 16 bits or fewer, NumPy sorts them by radix."""
    return groups.astype(np.min_scalar_type(groups.max(initial=0))).argsort(kind="stable")


def rows_by_group(groups: np.ndarray) -> list[np.ndarray]:
    """Each group's rows, rising. Groups are numbered from 0."""
    return np.split(order_by_group(groups), np.bincount(groups).cumsum())[:-1]
