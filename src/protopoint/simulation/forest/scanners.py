"""Scanners in and over a wood, and what is done to their clouds before anyone gets them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray

from protopoint.errors import SettingError
from protopoint.simulation.assets.thing import LEAVES
from protopoint.simulation.cast import LAND, Beam, Caster, Hits
from protopoint.simulation.codes import GROUND, LOW_VEGETATION
from protopoint.simulation.forest.floor import FALLEN_WOOD
from protopoint.simulation.forest.stands import Wood
from protopoint.simulation.rng import Rng
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.object_kinds import KIND_FIELD

_TRIAL = 4000  # pulses that show how many are needed
_LITTER = 0.06  # metres; lower herbs count as ground
_MOST_PULSES = 2.5  # for each point


@dataclass(frozen=True)
class Scanner:
    stations: int  # places from which it looks
    height: float  # above the ground; for a drone, above the trees
    noise: float  # of the range, in metres
    drift: float  # metres by which its stations disagree
    spread: float  # of a pulse, in radians from its middle
    points: int  # about as many echoes, before they are thinned
    flies: bool = False
    in_lines: bool = False  # its pulses keep to a lattice of angles
    max_returns: int = 1
    spacing: float = 0.0  # it is thinned to one point in each cube of this side
    keeps_ground: bool = True  # or else only the trees are left

    def __post_init__(self) -> None:
        for name in ("stations", "height", "points", "max_returns"):
            if not 0 < getattr(self, name) < math.inf:
                raise SettingError(f"{name} must be above 0, not {getattr(self, name)}")


def _tripod(rng: Rng) -> Scanner:
    errors = rng.scale(0.001, 0.008), 0.0, rng.scale(0.0001, 0.0006)
    scanner = Scanner(1, rng.uniform(1.2, 1.9), *errors, round(rng.uniform(90e3, 200e3)), in_lines=rng.chance(0.7))
    return replace(scanner, spacing=rng.choice([0, rng.scale(0.01, 0.05), rng.scale(0.02, 0.1)]))


def _tripods(rng: Rng) -> Scanner:
    return replace(_tripod(rng), stations=rng.randint(3, 12), drift=rng.scale(0.001, 0.012))


def _backpack(rng: Rng) -> Scanner:
    errors = rng.scale(0.008, 0.035), rng.scale(0.004, 0.04), rng.scale(0.0005, 0.002)
    scanner = Scanner(60, rng.uniform(1.0, 2.2), *errors, round(rng.scale(50e3, 180e3)))
    return replace(scanner, spacing=rng.choice([0, rng.scale(0.02, 0.12)]))


def _drone(rng: Rng) -> Scanner:
    errors = rng.scale(0.008, 0.04), rng.scale(0.005, 0.04), rng.scale(0.0001, 0.0005)
    points = round(rng.scale(50e3, 200e3))
    return Scanner(rng.randint(6, 40), rng.uniform(15, 50), *errors, points, True, rng.chance(0.5), rng.randint(1, 4))


SCANNERS: dict[str, tuple[float, Callable[[Rng], Scanner]]] = {  # with their weights
    "tripod": (1.0, _tripod),
    "tripods": (3.5, _tripods),
    "backpack": (2.5, _backpack),
    "drone": (1.8, _drone),
}


def record(wood: Wood, scanner: Scanner, rng: Rng) -> PointCloud:
    caster, stations = Caster.of(wood), _stations(wood, scanner, rng)
    beam = Beam(spread=scanner.spread, bite=1.0)
    if scanner.max_returns > 1:
        beam = Beam(scanner.max_returns, bite=0.5, footprint=rng.scale(0.005, 0.03), dead_zone=rng.uniform(0.4, 1.5))
    evenness = rng.uniform(0.6, 0.95) if len(wood.stems) == 1 else rng.choice([0.1, rng.random(), 0.8])

    def fire(pulses: int) -> tuple[Hits, ndarray, ndarray]:
        station = np.arange(pulses) * len(stations) // pulses
        direction = _aim(wood, caster, stations[station], evenness, scanner, rng)
        hits = caster.cast(stations[station], direction, rng.many, beam, reach=200.0)
        if not scanner.keeps_ground:
            hits = hits.select(hits.instance > 0)
        return hits, station[hits.ray], direction[hits.ray]

    echoes = max(len(fire(_TRIAL)[0].ray) / _TRIAL, 1 / _MOST_PULSES)
    hits, station, direction = fire(math.ceil(scanner.points / echoes))
    xyz = hits.xyz + _range_errors(hits, scanner, rng)[:, None] * direction
    xyz += _drift(wood, hits, station, scanner, rng)

    is_undergrowth = (hits.instance == 0) & ~np.isin(hits.label, (GROUND, FALLEN_WOOD))
    label = np.where(is_undergrowth, np.uint8(LOW_VEGETATION), hits.label)
    above = hits.xyz[:, 2] - wood.read(wood.height, hits.xyz[:, 0], hits.xyz[:, 1])
    label[is_undergrowth & (above < _LITTER)] = GROUND
    diameters = np.array(wood.diameters, np.float32)
    fields = {KIND_FIELD: wood.kinds_of(hits.instance), "stem_diameter": diameters[hits.instance]}
    cloud = PointCloud(xyz, label=label, instance=hits.instance, fields=fields, asprs=True)
    if rng.chance(0.6):
        cloud.intensity = (20_000 * hits.shine * rng.many.lognormal(0, 0.3, len(xyz))).clip(0, 65535).astype(np.uint16)
    if scanner.max_returns > 1:
        cloud.return_number = (1 + np.arange(len(xyz)) - np.searchsorted(hits.ray, hits.ray)).astype(np.uint8)
        cloud.number_of_returns = np.bincount(hits.ray)[hits.ray].astype(np.uint8)
    return cloud.select(_kept(wood, hits, xyz, scanner, rng))


def _stations(wood: Wood, scanner: Scanner, rng: Rng) -> ndarray:
    """Some stand outside the plot, and none against a stem."""
    if scanner.flies:
        margin = 0.6 * scanner.height + 10
    elif scanner.stations > 1:
        margin = rng.uniform(-1, 6)
    else:
        margin = -2
    places = rng.many.uniform(-margin, wood.size + margin, (8 * scanner.stations, 2))
    room = np.linalg.norm(places[:, None] - np.reshape(wood.stems, (-1, 2)), axis=2).min(axis=1, initial=1.2)
    x, y = places[np.argsort(-room, kind="stable")[: scanner.stations]].T
    return np.column_stack([x, y, wood.read(wood.height, x, y) + scanner.height + scanner.flies * wood.top])


def _aim(wood: Wood, caster: Caster, origin: ndarray, evenness: float, scanner: Scanner, rng: Rng) -> ndarray:
    """Into the plot. A share `evenness` of the pulses seek out the trees, as if a far denser scan had been thinned."""
    count, many = len(origin), rng.many
    boxes = caster.bounds.view("f4").reshape(-1, 2, 3)[caster.instances[: len(caster.bounds)] > 0]
    x, y = many.uniform(0, wood.size, (2, count))
    up = np.maximum(many.uniform(-0.3, 1, count), 0) * (not scanner.flies)
    target = np.column_stack([x, y, wood.read(wood.height, x, y) + wood.top * up])
    if not scanner.flies and len(boxes):
        seeking = np.flatnonzero(many.random(count) < evenness)
        low, high = boxes[many.integers(len(boxes), size=len(seeking))].transpose(1, 0, 2)
        target[seeking] = low + (high - low) * many.random(low.shape)
    dx, dy, dz = (target - origin).T
    if scanner.in_lines and scanner.flies:  # square to its course
        step = rng.scale(0.002, 0.008)
        dx = np.round(dx / dz / step) * step * dz
    elif scanner.in_lines:
        step = min(0.5 * (scanner.stations / scanner.points) ** 0.5, 0.003)
        turn, rise = (np.round(angle / step) * step for angle in (np.arctan2(dy, dx), np.arctan2(dz, np.hypot(dx, dy))))
        dx, dy, dz = np.cos(turn) * np.cos(rise), np.sin(turn) * np.cos(rise), np.sin(rise)
    return np.column_stack([dx, dy, dz]) / np.sqrt(dx * dx + dy * dy + dz * dz)[:, None]


def _range_errors(hits: Hits, scanner: Scanner, rng: Rng) -> ndarray:
    """The scanner's noise, the relief of bark and litter, and echoes that trail behind an edge."""
    (x, y, z), count, many = hits.xyz.T, len(hits.ray), rng.many
    error = scanner.noise * many.standard_normal(count)
    error += rng.scale(0.001, 0.008) * rng.field(x + 0.2 * z, y - 0.15 * z, rng.scale(0.08, 0.5))
    error -= (hits.solid == LAND) * rng.scale(0.002, 0.06) * many.standard_exponential(count)
    trails = (hits.solid != LAND) & (many.random(count) < rng.scale(0.001, 0.04) * (1 + (hits.paint == LEAVES)))
    error[trails] += rng.scale(0.03, 0.3) * many.standard_exponential(trails.sum())
    return error


def _drift(wood: Wood, hits: Hits, station: ndarray, scanner: Scanner, rng: Rng) -> ndarray:
    """Each station is out of place, and finds the crowns where the wind has them."""
    shifts, gusts = rng.many.normal(0, 1, (2, scanner.stations, 3))
    up = np.maximum(hits.xyz[:, 2] - wood.read(wood.height, hits.xyz[:, 0], hits.xyz[:, 1]), 0) / wood.top
    return scanner.drift * shifts[station] + (rng.scale(0.003, 0.08) * up**2)[:, None] * (gusts * [1, 1, 0.2])[station]


def _kept(wood: Wood, hits: Hits, xyz: ndarray, scanner: Scanner, rng: Rng) -> ndarray:
    """The rows that are left once weak echoes are lost, and the plot is cut out and thinned."""
    count = len(xyz)
    heard = np.where(hits.solid == LAND, rng.choice([1, 1, rng.scale(0.02, 0.6)]), 1.0)
    if rng.chance(0.15):  # smooth surfaces were thinned the most
        heard *= np.where(hits.paint == LEAVES, 1, rng.uniform(0.2, 0.7))
    if not scanner.flies and rng.chance(0.3):  # its reach is short
        heard *= np.minimum(rng.uniform(5, 15) / hits.distance, 1) ** 2
    kept = rng.many.random(count) < heard
    if scanner.keeps_ground and rng.chance(0.2):
        kept &= np.hypot(*(xyz[:, :2] - wood.size / 2).T) < wood.size / 2
    rows = np.flatnonzero(kept)
    if not (scanner.spacing and len(rows)):
        return rows
    rows = rng.many.permutation(rows)
    cubes = np.floor(xyz[rows] / scanner.spacing).astype(np.int64) @ [1 << 40, 1 << 20, 1]
    return np.sort(rows[np.unique(cubes, return_index=True)[1]])
