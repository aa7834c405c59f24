"""Where the ground was seen, in square metres. It tells a courtyard from a part of a roof that is hidden."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.morton import cell_of, number_squares
from protopoint.products.cells import is_terrain
from protopoint.segment.blocks import Merger, keys_of
from protopoint.support.threads import kernel
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

_PATCH_BITS = 6
_PATCH = 1 << _PATCH_BITS  # squares along a patch's side, which are the bits of one number


class OpenGround(NamedTuple):
    keys: ndarray  # (P,) rising: the patches that hold ground points
    squares: ndarray  # (P, _PATCH) by x, with a bit for each y

    @staticmethod
    def none() -> "OpenGround":
        return OpenGround(np.zeros(0, np.int64), np.zeros((0, _PATCH), np.int64))

    @staticmethod
    def of(cloud: PointCloud, result: Result) -> "OpenGround":
        if result.classes.ground is None:
            return OpenGround.none()
        metres = cloud.metres().take(np.flatnonzero(is_terrain(cloud, result)), axis=0)
        places, patch_of = number_squares(metres, 1.0, _PATCH_BITS)
        keys, squares = keys_of(*places.T), np.zeros((len(places), _PATCH), np.int64)
        _mark(metres, patch_of, squares)
        return OpenGround(np.sort(keys), squares[keys.argsort()])

    @staticmethod
    def union(parts: Sequence["OpenGround"]) -> "OpenGround":
        merge = Merger([part.keys for part in parts])
        return OpenGround(merge.keys, merge(np.bitwise_or, [part.squares for part in parts]))

    def to_bytes(self) -> bytes:
        return np.column_stack(self).tobytes()

    @staticmethod
    def from_bytes(packed: bytes) -> "OpenGround":
        table = np.frombuffer(packed, np.int64).reshape(-1, 1 + _PATCH)
        return OpenGround(table[:, 0], table[:, 1:])

    def near(self, xy: ndarray) -> ndarray:
        """(2, N): the centres of those squares under these positions, which are (2, M), that hold ground."""
        x, y = squares = np.floor(xy).astype(np.int64)
        keys = keys_of(x >> _PATCH_BITS, y >> _PATCH_BITS)
        rows = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        is_marked = self.squares[rows, x % _PATCH] >> y % _PATCH & 1 > 0
        return squares[:, (self.keys[rows] == keys) & is_marked] + 0.5


@kernel
def _mark(metres: ndarray, patch_of: ndarray, squares: ndarray) -> None:
    for i, patch in enumerate(patch_of):
        if patch >= 0:
            squares[patch, cell_of(metres[i, 0], 1.0) % _PATCH] |= 1 << cell_of(metres[i, 1], 1.0) % _PATCH
