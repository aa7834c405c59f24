"""Small patches of a sampled scan, and the directions that they suggest may be up."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.morton import mix
from protopoint.ops.normals import fit_planes
from protopoint.support.threads import kernel

LEVEL = 4.0  # degrees; a direction that is this close to an axis is that axis
AXES = np.array([[0.0, 0, 1], [0, 1, 0], [1, 0, 0]])
_CUBES = 48  # along the radius; one point of each is kept
_POINTS, _PATCHES, _NEIGHBOURS = 3072, 512, 10
_MODES, _SEEDS = 3, 96
_MODE_WIDTHS, _APART = (9.0, 6.0, 4.5), 12.0  # degrees


@dataclass(frozen=True)
class Patches:
    """Lengths are shares of the radius, so that nothing but `radius` depends on the unit."""

    radius: float  # nine in ten points are this close to the middle
    xyz: ndarray  # (N, 3) evenly thinned, around the middle; the first few have a patch each
    crowds: ndarray  # (N,) the sampled points that each stands for
    cubes: float  # that hold points, as a share of the sampled points
    normals: ndarray  # (P, 3)
    lines: ndarray  # (P, 3) the directions in which they are longest
    sizes: ndarray  # (P,)
    flat: ndarray  # (P,) from 0 to 1
    long: ndarray  # likewise

    @staticmethod
    def of(xyz: ndarray) -> "Patches":
        """`xyz` has dozens of distinct points or more, in random order."""
        xyz = xyz - np.sort(xyz[:1024], axis=0)[min(len(xyz), 1024) // 2]
        distances = np.sqrt(np.einsum("ij,ij->i", xyz, xyz))
        radius = max(float(np.sort(distances)[int(0.9 * len(xyz))]), 1e-9)
        xyz = (xyz / radius).clip(-100, 100)
        crowds = _crowds(xyz * _CUBES)
        rows = np.flatnonzero(crowds)
        cubes = len(rows) / len(xyz)
        # A crowded cube is met early, so the first rows would favour those.
        rows = np.random.default_rng(0).permutation(rows)[:_POINTS]
        xyz = xyz[rows]

        near = _neighbours(xyz)
        planes = fit_planes(xyz, lambda values: values.take(near.T, axis=0).mean(axis=0))
        thickness, width, length = np.sqrt(planes.variances.clip(1e-12)).T
        flat = (1.5 - 5 * thickness / width).clip(0, 1) * (6 * width / length - 1).clip(0, 1)
        long = (2 - 4 * width / length).clip(0, 1)
        return Patches(radius, xyz, crowds[rows], cubes, planes.normals, planes.lengthwise, length, flat, long)

    def directions(self) -> ndarray:
        """(D, 3), z first: the axes, the commonest normals, and the line that the first two surfaces share."""
        modes = _modes(self.normals, self.flat)
        if len(modes) > 1:
            shared = np.cross(modes[0], modes[1])
            modes.append(shared / np.linalg.norm(shared))
        kept = list(AXES)
        for mode in modes:
            if np.abs(np.array(kept) @ mode).max() < _cosine(LEVEL):
                kept.append(mode)
        return np.vstack([kept, np.negative(kept)])


def _cosine(degrees: float) -> float:
    return float(np.cos(np.radians(degrees)))


def _modes(normals: ndarray, weights: ndarray) -> list[ndarray]:
    """By mean shift, from the normal that has the most others near it."""
    normals, weights = normals[weights > 0], weights[weights > 0]
    modes: list[ndarray] = []
    while len(modes) < _MODES and len(normals) > 3:
        support = (np.abs(normals[:_SEEDS] @ normals.T) > _cosine(_MODE_WIDTHS[1])) @ weights
        mode = normals[support.argmax()]
        for width in _MODE_WIDTHS:
            cosines = normals @ mode
            pull = weights * np.sign(cosines) * np.exp((np.abs(cosines) - 1) / (1 - _cosine(width)))
            mode = pull @ normals
            mode /= np.linalg.norm(mode)
        modes.append(mode)
        others = np.abs(normals @ mode) < _cosine(_APART)
        normals, weights = normals[others], weights[others]
    return modes


@kernel
def _crowds(xyz: ndarray) -> ndarray:
    """For the first point in each unit cube, how many the cube holds; 0 for the others."""
    slots = 1 << 15
    keys, firsts, crowds = np.zeros(slots, np.int64), np.full(slots, -1, np.int32), np.zeros(len(xyz), np.int32)
    for i in range(len(xyz)):
        key = int(xyz[i, 0] + 8000.5) << 32 | int(xyz[i, 1] + 8000.5) << 16 | int(xyz[i, 2] + 8000.5)
        slot = mix(0, key) % slots
        while firsts[slot] >= 0 and keys[slot] != key:
            slot = (slot + 1) % slots
        if firsts[slot] < 0:
            keys[slot], firsts[slot] = key, i
        crowds[firsts[slot]] += 1
    return crowds


def _neighbours(xyz: ndarray) -> ndarray:
    """(P, K) rows. SciPy's tree would take longer to import than a sweep takes to label."""
    axis = int(np.abs(xyz[:_PATCHES]).mean(axis=0).argmax())
    order = np.argsort(xyz[:, axis])
    places = np.argsort(order)[:_PATCHES]
    return order[_nearest(xyz[order], axis, places, min(_NEIGHBOURS, len(xyz)))]


@kernel
def _nearest(xyz: ndarray, axis: int, places: ndarray, count: int) -> ndarray:
    """The points are sorted along `axis`, so the search goes both ways until none can be nearer."""
    nearest, squares = np.zeros((len(places), count), np.int64), np.empty(count)
    for patch, place in enumerate(places):
        squares[:] = np.inf
        for step in range(2 * len(xyz)):
            offset = (step + 1) // 2
            if step % 16 == 0:
                below, above = max(place - offset, 0), min(place + offset, len(xyz) - 1)
                behind = xyz[place, axis] - xyz[below, axis] if below > 0 else np.inf
                ahead = xyz[above, axis] - xyz[place, axis] if above < len(xyz) - 1 else np.inf
                if offset > count and min(behind, ahead) ** 2 >= squares[-1]:
                    break
            other = place + offset if step % 2 else place - offset
            if not 0 <= other < len(xyz):
                continue
            square = 0.0
            for column in range(3):
                square += (xyz[other, column] - xyz[place, column]) ** 2
            if square < squares[-1]:
                rank = count - 1
                while rank and squares[rank - 1] > square:
                    squares[rank], nearest[patch, rank] = squares[rank - 1], nearest[patch, rank - 1]
                    rank -= 1
                squares[rank], nearest[patch, rank] = square, other
    return nearest
