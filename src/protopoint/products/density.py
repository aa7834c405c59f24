"""A survey's density of pulses. It doesn't depend on the points' order, on repeats, or on which file holds them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.morton import cell_of, number_squares
from protopoint.products.lattice import first_returns, map_stretch
from protopoint.segment.blocks import Merger, keys_of, places_of
from protopoint.segment.sketch import REGISTERS, distinct, register_of
from protopoint.support.threads import kernel
from protopoint.vocabulary import frame
from protopoint.vocabulary.cloud import PointCloud

_SIDE = 1.0  # metres, of a square
_PATCH_BITS, _PATCHES = 5, 64  # only so many patches, of 32 x 32 squares, are kept: those with the lowest hashes
_PATCH = 1 << _PATCH_BITS
_ENOUGH = 32  # pulses in a square that spans several scan lines
_FARTHEST = 1 << 25  # patches


class Pulses(NamedTuple):
    """How many distinct pulses there are in each square of a sample of patches."""

    keys: ndarray  # (P,) rising
    sketches: ndarray  # (P, _PATCH, _PATCH, REGISTERS)
    stretch: float = 1.0  # square metres of the ground in one of the map

    @staticmethod
    def none() -> "Pulses":
        return Pulses(np.zeros(0, np.int64), np.zeros((0, _PATCH, _PATCH, REGISTERS), np.uint8))

    @staticmethod
    def of(cloud: PointCloud, xyz: ndarray | None = None) -> "Pulses":
        """`xyz` are its `positions`, where they are at hand."""
        xyz = cloud.positions() if xyz is None else xyz
        places, patch_of = number_squares(xyz, 1 / _SIDE, _PATCH_BITS)
        near = np.flatnonzero(np.abs(places).max(axis=1, initial=0) < _FARTHEST)
        keys = keys_of(*places[near].T)
        chosen = np.flatnonzero(_sampled(keys))
        chosen = chosen[keys[chosen].argsort()]
        row_of = np.full(len(places) + 1, -1, np.int32)  # the last is for the points in no patch
        row_of[near[chosen]] = np.arange(len(chosen))
        sketches = np.zeros((len(chosen), _PATCH, _PATCH, REGISTERS), np.uint8)
        _count(xyz, first_returns(cloud), patch_of, row_of, sketches)
        return Pulses(keys[chosen], sketches, map_stretch(cloud, frame.middle_of(cloud.xyz)[0]))

    @staticmethod
    def union(parts: Sequence["Pulses"]) -> "Pulses":
        if not (parts := [part for part in parts if len(part.keys)]):
            return Pulses.none()
        merge = Merger([part.keys for part in parts])
        kept, sketches = _sampled(merge.keys), merge(np.maximum, [part.sketches for part in parts])
        return Pulses(merge.keys[kept], sketches[kept], float(max(parts, key=lambda part: len(part.keys)).stretch))

    def density(self) -> float:
        """Pulses a square metre of the map, which in Web Mercator or in degrees is less than one of the ground."""
        counts = distinct(self.sketches)
        held = np.argwhere(counts > 0)  # the patch, and the square's x and y in it
        places = places_of(self.keys)[held[:, 0]] * _PATCH + held[:, 1:]
        counts, side = counts[counts > 0], _SIDE
        if not len(counts):
            return 0.0
        for _ in range(_PATCH_BITS):
            if np.average(counts, weights=counts) >= _ENOUGH:
                break
            keys, parent = np.unique(keys_of(*(places >> 1).T), return_inverse=True)
            places, counts, side = places_of(keys), np.bincount(parent, counts), 2 * side
        usual = max(counts.mean(), np.median(counts))  # the squares on a small cloud's rim lower the mean
        return float(usual) / side**2 * self.stretch


def _sampled(keys: ndarray) -> ndarray:
    hashes = (keys ^ keys >> 29) * 0x2545F4914F6CDD1D
    return hashes <= np.unique(hashes)[:_PATCHES].max(initial=np.iinfo(np.int64).min)


@kernel
def _count(xyz: ndarray, is_pulse: ndarray, patch_of: ndarray, row_of: ndarray, sketches: ndarray) -> None:
    for i in range(len(xyz)):
        row = row_of[patch_of[i]]
        if row >= 0 and is_pulse[i]:
            register, value = register_of(cell_of(xyz[i, 0], 1e3), cell_of(xyz[i, 1], 1e3), cell_of(xyz[i, 2], 1e3))
            at = row, cell_of(xyz[i, 0], 1 / _SIDE) % _PATCH, cell_of(xyz[i, 1], 1 / _SIDE) % _PATCH, register
            sketches[at] = max(sketches[at], value)
