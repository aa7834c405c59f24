"""Ratios that may be undefined: NaN inside the meters, None in the scores."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike


def share(part: ArrayLike, whole: ArrayLike, empty: float = np.nan) -> np.ndarray:
    part, whole = np.broadcast_arrays(part, whole)
    return np.divide(part, whole, out=np.full(whole.shape, empty, float), where=whole > 0)


def percent(shares: ArrayLike) -> float | None:
    """The mean of the shares that are defined."""
    values = np.asarray(shares, dtype=float)
    defined = values[~np.isnan(values)]
    return float(100 * defined.mean()) if defined.size else None


def percent_by_name(names: Sequence[str], shares: np.ndarray) -> dict[str, float | None]:
    return {name: percent(value) for name, value in zip(names, shares, strict=True)}
