"""Points on the solids' surfaces, and which of them a station sees."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.simulation.indoor.solids import Solids
from protopoint.simulation.shapes import enter_rounded
from protopoint.support.threads import inlined, kernel

_SIDE, _DEEPEST = 24, 96  # cells along a face of the cube around a station, and solids in a cell
_FLUSH = 0.0004  # metres; a surface no further in front hides nothing
_GOLDEN = (5**0.5 - 1) / 2


class View(NamedTuple):
    """What can be seen from a station, where nothing is in the way. By default, all."""

    heading: float = 0.0
    sweep: float = -9.0  # the cosine of the widest angle from the heading
    lowest: float = -9.0  # sines of elevations
    highest: float = 9.0
    reach: float = 99.0  # metres
    grazing: float = 0.0  # the least cosine of incidence


@inlined
def _past(value: float, half: float, radius: float) -> float:
    """How far into the rounded edge, from -1 to 1."""
    return math.copysign(max(abs(value) - half + radius, 0.0), value) / radius


@kernel
def sample(solids: Solids, counts: ndarray, disorder: float, rng: np.random.Generator) -> tuple:
    """Points, normals and solids. `counts` (N, 6) are drawn on each face of a solid's box, and dropped onto it.

    Keeping each with the cosine of its fall makes the density even, as the three squared cosines add up to 1.
    """
    centres, axes, halves, radii, _ = solids
    total, kept = counts.sum(), 0
    xyz, normals, owners = np.empty((total, 3), np.float32), np.empty((total, 3), np.float32), np.empty(total, np.int32)
    for s in range(len(counts)):
        for face in range(6):
            k, i, j, count = face // 2, (face // 2 + 1) % 3, (face // 2 + 2) % 3, counts[s, face]
            side, start = face % 2 * 2 - 1, rng.random()
            shake = disorder * math.sqrt(count * halves[s, j] / halves[s, i])  # in points along i
            for n in range(count):
                u = (2 * ((n + 0.5 + shake * rng.random()) / count % 1) - 1) * halves[s, i]
                v = (2 * ((start + n * _GOLDEN + disorder**4 * rng.random()) % 1) - 1) * halves[s, j]
                p, q = _past(u, halves[s, i], radii[s, i]), _past(v, halves[s, j], radii[s, j])
                r = math.sqrt(max(1 - p * p - q * q, 0.0))
                w = side * (halves[s, k] - radii[s, k] * (1 - r))
                p, q, r = p / radii[s, i], q / radii[s, j], r / radii[s, k]
                length = math.sqrt(p * p + q * q + r * r)
                if r < length and rng.random() * length >= r:
                    continue
                for c in range(3):
                    xyz[kept, c] = centres[s, c] + u * axes[s, i, c] + v * axes[s, j, c] + w * axes[s, k, c]
                    normals[kept, c] = (p * axes[s, i, c] + q * axes[s, j, c] + side * r * axes[s, k, c]) / length
                owners[kept] = s
                kept += 1
    return xyz[:kept], normals[:kept], owners[:kept]


@inlined
def _cell(slope: float) -> int:
    return int(min(max((slope + 1) * (_SIDE / 2), 0.0), _SIDE - 1.0))


@kernel
def _sort_by_direction(low: ndarray, high: ndarray, order: ndarray) -> tuple[ndarray, ndarray]:
    """The solids whose bounds show in each cell of a cube around the origin, and their number."""
    members, counts = np.empty((6, _SIDE, _SIDE, _DEEPEST), np.int32), np.zeros((6, _SIDE, _SIDE), np.int32)
    for s in order:
        for face in range(6):
            k, i, j = face // 2, (face // 2 + 1) % 3, (face // 2 + 2) % 3
            near, far = (low[s, k], high[s, k]) if face % 2 else (-high[s, k], -low[s, k])
            if far <= max(0.0, low[s, i], -high[s, i], low[s, j], -high[s, j]):
                continue
            a, b = 1 / max(near, 1e-6), 1 / far
            left, right = _cell(min(low[s, i] * a, low[s, i] * b)), _cell(max(high[s, i] * a, high[s, i] * b))
            bottom, top = _cell(min(low[s, j] * a, low[s, j] * b)), _cell(max(high[s, j] * a, high[s, j] * b))
            for u in range(left, right + 1):
                for v in range(bottom, top + 1):
                    if counts[face, u, v] < _DEEPEST:
                        members[face, u, v, counts[face, u, v]] = s
                        counts[face, u, v] += 1
    return members, counts


@kernel
def _look(
    solids: ndarray,
    gaps: ndarray,
    cube: tuple,
    points: tuple,
    rows: ndarray,
    station: ndarray,
    view: View,
) -> ndarray:
    (members, counts), (xyz, normals, owners, ragged) = cube, points
    seen, cos, sin = np.zeros(len(rows), np.bool_), math.cos(view.heading), math.sin(view.heading)
    for n in range(len(rows)):
        row = rows[n]
        x, y, z = xyz[row, 0] - station[0], xyz[row, 1] - station[1], xyz[row, 2] - station[2]
        distance, fray = math.sqrt(x * x + y * y + z * z), ragged[row]
        facing = -(x * normals[row, 0] + y * normals[row, 1] + z * normals[row, 2])
        if facing <= distance * view.grazing * max(1 + 8 * fray, 0.0) or distance > view.reach * (1 + fray):
            continue
        if not view.lowest * distance < z + fray * distance < view.highest * distance:
            continue
        if x * cos + y * sin < (view.sweep + fray) * math.sqrt(x * x + y * y):
            continue
        if abs(x) >= max(abs(y), abs(z)):
            face, i, j = int(x > 0), _cell(y / abs(x)), _cell(z / abs(x))
        elif abs(y) >= abs(z):
            face, i, j = 2 + int(y > 0), _cell(z / abs(y)), _cell(x / abs(y))
        else:
            face, i, j = 4 + int(z > 0), _cell(x / abs(z)), _cell(y / abs(z))
        ray, seen[n] = (station[0], station[1], station[2], x / distance, y / distance, z / distance), True
        for m in range(counts[face, i, j]):
            s = members[face, i, j, m]
            if gaps[s] > distance:
                break
            if s != owners[row] and 0 < enter_rounded(solids[s], ray)[0] < distance - _FLUSH:
                seen[n] = False
                break
    return seen


def visible(solids: Solids, opaque: ndarray, points: tuple, rows: ndarray, station: ndarray, view: View) -> ndarray:
    """Which `rows` of `points` (places, normals, solids, and how far each frays the view's limits) are seen."""
    offsets, extents = solids.centres - station, np.einsum("nij,ni->nj", np.abs(solids.axes), solids.halves)
    gaps = np.linalg.norm((np.abs(offsets) - extents).clip(0), axis=1)
    order = np.argsort(gaps, kind="stable")
    cube = _sort_by_direction(offsets - extents, offsets + extents, order[opaque[order]])
    return _look(solids.records, gaps, cube, points, rows, station, view)
