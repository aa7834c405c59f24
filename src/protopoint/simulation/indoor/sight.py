"""Points on the solids' surfaces, and which of them a station sees."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.simulation.cast import Caster
from protopoint.simulation.indoor.solids import Solids
from protopoint.simulation.world import Rounded
from protopoint.support.threads import inlined, kernel

_CELL = 0.4  # metres, of the caster's grid
_FLUSH = 0.0004  # metres; a surface no further in front hides nothing
_GOLDEN = (5**0.5 - 1) / 2


class Samples(NamedTuple):
    xyz: ndarray
    normals: ndarray
    owners: ndarray  # each one's solid
    ragged: ndarray  # how far it frays the limits of a view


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


class Sight:
    """Which points on an interior's solids can be seen from where."""

    def __init__(self, solids: Solids, opaque: ndarray, rng: np.random.Generator) -> None:
        self.caster, self.rng = Caster({Rounded: solids.records[opaque]}, _CELL), rng
        self.numbers = np.flatnonzero(opaque)

    def visible(self, points: Samples, rows: ndarray, station: ndarray, view: View) -> ndarray:
        """A bool for each of these `rows`."""
        facing, directions, distances = _in_view(points, rows, station, view)
        hits = self.caster.cast(station, directions, self.rng, reach=distances - _FLUSH)
        is_another = self.numbers[hits.solid] != points.owners[rows[facing[hits.ray]]]
        seen = np.zeros(len(rows), bool)
        seen[facing] = True
        seen[facing[hits.ray[is_another]]] = False
        return seen


@kernel
def _in_view(points: Samples, rows: ndarray, station: ndarray, view: View) -> tuple[ndarray, ndarray, ndarray]:
    """Those of the rows that face the station and lie within its view, and the direction and distance to each."""
    xyz, normals, _, ragged = points
    chosen, directions, distances = np.empty(len(rows), np.int64), np.empty((len(rows), 3)), np.empty(len(rows))
    count, cos, sin = 0, math.cos(view.heading), math.sin(view.heading)
    for n, row in enumerate(rows):
        x, y, z = xyz[row, 0] - station[0], xyz[row, 1] - station[1], xyz[row, 2] - station[2]
        distance, fray = math.sqrt(x * x + y * y + z * z), ragged[row]
        facing = -(x * normals[row, 0] + y * normals[row, 1] + z * normals[row, 2])
        if facing <= distance * view.grazing * max(1 + 8 * fray, 0.0) or distance > view.reach * (1 + fray):
            continue
        if not view.lowest * distance < z + fray * distance < view.highest * distance:
            continue
        if x * cos + y * sin < (view.sweep + fray) * math.sqrt(x * x + y * y):
            continue
        chosen[count], distances[count] = n, distance
        directions[count, 0], directions[count, 1], directions[count, 2] = x / distance, y / distance, z / distance
        count += 1
    return chosen[:count], directions[:count], distances[:count]
