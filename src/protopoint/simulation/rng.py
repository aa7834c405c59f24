"""The simulator's random number generator: single numbers, arrays, and smooth fields."""

import math
import random
from collections.abc import Mapping
from functools import cache
from typing import TypeVar

import numpy as np
from scipy.ndimage import gaussian_filter

from protopoint.support.threads import kernel

T = TypeVar("T")
Range = tuple[float, float]


class Rng(random.Random):
    """Python's generator, which is the quicker for one number, with NumPy's as `many`."""

    def __init__(self, seed: int | str) -> None:
        super().__init__(str(seed))
        self.many = np.random.default_rng(self.getrandbits(64))

    def scale(self, low: float, high: float) -> float:
        """Uniform in its logarithm."""
        return low * (high / low) ** self.random()

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def sign(self) -> int:
        return 1 if self.chance(0.5) else -1

    def angle(self) -> float:
        return self.uniform(0, math.tau)

    def times(self, mean: float) -> range:
        return range(self.many.poisson(mean))

    def pick(self, weights: Mapping[T, float]) -> T:
        return self.choices(list(weights), list(weights.values()))[0]

    def alike(self, limits: Range, count: int, variety: float) -> np.ndarray:
        """So many uniform numbers: all the same for a `variety` of 0, and independent for 1."""
        return (1 - variety) * self.uniform(*limits) + variety * self.many.uniform(*limits, count)

    def field(self, x: np.ndarray, y: np.ndarray, wavelength: float) -> np.ndarray:
        """A new smooth pattern, of mean 0 and deviation 1, read at each x, y."""
        angle, rate = self.angle(), 22 / wavelength
        turn = rate * math.cos(angle), rate * math.sin(angle), self.uniform(0, 512), self.uniform(0, 512)
        x, y = np.ascontiguousarray(x, np.float32), np.ascontiguousarray(y, np.float32)
        return _read(texture(512, 2, 3.5), x.ravel(), y.ravel(), *turn).reshape(x.shape)

    def patches(self, x: np.ndarray, y: np.ndarray, wavelength: float) -> np.ndarray:
        """A `field` with ragged outlines."""
        return 0.92 * self.field(x, y, wavelength) + 0.38 * self.field(x, y, wavelength / 3.7)


@cache
def texture(side: int, dimensions: int, blur: float) -> np.ndarray:
    """Smooth noise that repeats at its edges."""
    smooth = gaussian_filter(np.random.default_rng(0).normal(size=(side,) * dimensions), blur, mode="wrap")
    return ((smooth - smooth.mean()) / smooth.std()).astype(np.float32)


@kernel
def _read(table: np.ndarray, x: np.ndarray, y: np.ndarray, cos: float, sin: float, du: float, dv: float) -> np.ndarray:
    values = np.empty(len(x), np.float32)
    for k in range(len(x)):
        u, v = x[k] * cos + y[k] * sin + du + 2.0**24, y[k] * cos - x[k] * sin + dv + 2.0**24
        i, j = int(u), int(v)
        u, v = u - i, v - j
        i, j, m, n = i & 511, j & 511, (i + 1) & 511, (j + 1) & 511
        values[k] = (table[i, j] * (1 - v) + table[i, n] * v) * (1 - u) + (table[m, j] * (1 - v) + table[m, n] * v) * u
    return values
