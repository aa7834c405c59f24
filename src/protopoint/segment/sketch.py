"""Counts distinct things in a few bytes, by HyperLogLog (Flajolet et al., 2007).

Two sketches merge by their maximum. So a count doesn't depend on the things' order, on repeats, or on which file
held them. One count is within about a quarter; a sum of many is far closer.
"""

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.morton import mix
from protopoint.ops.cpu.simd import lowest_bit
from protopoint.support.threads import kernel

REGISTERS = 16  # bytes of a sketch
_BIAS = 0.673  # the paper's correction for so many registers
_WEIGHTS = np.append(0, np.exp2(-np.arange(1.0, 256)))  # by a register's value
_SHARES = np.arange(REGISTERS) / REGISTERS
# By the number of unused registers: Ertl's sigma
_UNUSED_WEIGHTS = np.append(REGISTERS * (_SHARES + sum(_SHARES**2**k * 2 ** (k - 1) for k in range(1, 10))), np.inf)


@kernel
def register_of(x: int, y: int, z: int) -> tuple[int, int]:
    """Which byte of a sketch counts this thing, and the value that the byte must at least have."""
    hashed = mix(mix(mix(mix(1, x), y), z), 0)
    return hashed & REGISTERS - 1, lowest_bit(hashed >> 4 | 1 << 50) + 1


def distinct(sketches: ndarray) -> ndarray:
    """The count of each sketch along the last axis. Unused registers are weighed as in Ertl (2017)."""
    weights = _WEIGHTS.take(sketches).sum(axis=-1) + _UNUSED_WEIGHTS.take(np.count_nonzero(sketches == 0, axis=-1))
    return _BIAS * REGISTERS**2 / weights
