"""An airborne laser scanner: two flight lines from opposite sides, with several echoes a pulse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from protopoint.classes import ASPRS_GROUND
from protopoint.cloud import PointCloud
from protopoint.demo.shapes import Ellipsoid, Polyhedron

_PULSES_PER_SQUARE_METRE = 6.5  # on each line
_LINES = ((0.24, 0.10), (-0.20, -0.14))  # the rays' slopes at the tile's middle: about 15 degrees off nadir
_ALTITUDE = 1500.0
_OVERSHOOT = 14.0  # rays that land outside the tile still cross tall things in it
_DEAD_ZONE = 0.9  # closer echoes blend into one
_RANGE_NOISE = 0.018
_MAX_ECHOES = 5

Field = Callable[[np.ndarray, np.ndarray], np.ndarray]  # a value at each x, y
_ECHO = np.dtype([("pulse", int), ("z", float), ("stops", bool), ("shine", float), ("solid", int)])


@dataclass(frozen=True)
class Solid:
    shape: Polyhedron | Ellipsoid
    label: int
    reflectance: float
    instance: int = 0
    free_path: float = 0.0  # how far a pulse gets inside, on average, before an echo
    passes: float = 0.0  # the chance that a pulse goes on after an echo


def scan(
    solids: Sequence[Solid], height: Field, reflectance: Field, size: float, rng: np.random.Generator
) -> PointCloud:
    """The square from 0 to `size` of some solids on a ground with a height and a reflectance."""
    ticks = np.arange(-_OVERSHOOT, size + _OVERSHOOT, _PULSES_PER_SQUARE_METRE**-0.5)
    origin, slope = _pulses(ticks, size, rng)
    numbers = np.arange(len(origin)).reshape(len(_LINES), len(ticks), len(ticks))

    found = [_ground_echoes(origin, slope, height, reflectance)]
    for index, solid in enumerate(solids):
        pulse = _pulses_near(solid.shape, ticks, numbers)
        top, bottom = solid.shape.span(origin[pulse], slope[pulse])
        z = top - rng.exponential(solid.free_path, len(pulse))
        hit = z > bottom
        found.append(_echoes(pulse[hit], z[hit], rng.random(hit.sum()) >= solid.passes, solid.reflectance, index))
    echoes = _detected(np.concatenate(found))

    pulse = echoes["pulse"]
    number = _rank_in_pulse(pulse) + 1
    count = np.bincount(pulse)[pulse]
    xyz = origin[pulse] + slope[pulse] * rng.normal(echoes["z"], _RANGE_NOISE)[:, None]
    intensity = 3000 * echoes["shine"] / count**0.7 * rng.lognormal(0, 0.1 + 0.15 * (count > 1))
    return PointCloud(
        xyz.round(3),
        intensity=intensity.astype(np.uint16),
        return_number=number.astype(np.uint8),
        number_of_returns=count.astype(np.uint8),
        label=np.array([*(solid.label for solid in solids), ASPRS_GROUND], np.uint8)[echoes["solid"]],
        instance=np.array([*(solid.instance for solid in solids), 0], np.uint32)[echoes["solid"]],
        asprs=True,
    ).select(((xyz[:, :2] >= 0) & (xyz[:, :2] < size)).all(axis=1))


def _pulses(ticks: np.ndarray, size: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    line, x, y = (grid.ravel() for grid in np.meshgrid(range(len(_LINES)), ticks, ticks, indexing="ij"))
    x, y = rng.normal(x, 0.11), rng.normal(y + 0.15 * np.sin(0.2 * x + 3 * line), 0.06)
    lean = np.array(_LINES)[line]
    slope = np.column_stack([lean[:, 0] - (x - size / 2) / _ALTITUDE, lean[:, 1], np.ones_like(x)])
    return np.column_stack([x, y, np.zeros_like(x)]), slope


def _pulses_near(shape: Polyhedron | Ellipsoid, ticks: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    near = []
    for lean, grid in zip(np.array(_LINES), numbers, strict=True):
        middle = shape.centre[:2] - lean * shape.centre[2]
        wander = 0.5 + (shape.centre[2] + shape.reach[2]) * ticks[-1] / 2 / _ALTITUDE
        reach = shape.reach[:2] + np.abs(lean) * shape.reach[2] + wander
        low, high = np.searchsorted(ticks, [middle - reach, middle + reach])
        near.append(grid[low[0] : high[0], low[1] : high[1]].ravel())
    return np.concatenate(near)


def _ground_echoes(origin: np.ndarray, slope: np.ndarray, height: Field, reflectance: Field) -> np.ndarray:
    z = np.zeros(len(origin))
    for _ in range(2):  # the ground is gentle, so this settles at once
        x, y = origin[:, 0] + slope[:, 0] * z, origin[:, 1] + slope[:, 1] * z
        z = height(x, y)
    return _echoes(np.arange(len(z)), z, True, reflectance(x, y), -1)


def _echoes(pulse: np.ndarray, *columns: np.ndarray | float) -> np.ndarray:
    echoes = np.empty(len(pulse), _ECHO)
    for name, values in zip(_ECHO.names or (), (pulse, *columns), strict=True):
        echoes[name] = values
    return echoes


def _detected(echoes: np.ndarray) -> np.ndarray:
    """In each pulse's own order, the echoes that the receiver tells apart before the pulse is spent."""
    echoes = echoes[np.argsort(echoes["pulse"] * 1000 - echoes["z"], kind="stable")]
    rank = _rank_in_pulse(echoes["pulse"])
    stopped = np.cumsum(echoes["stops"]) - echoes["stops"]
    alive = stopped == stopped[np.arange(len(rank)) - rank]
    apart = (rank == 0) | (-np.diff(echoes["z"], prepend=0) > _DEAD_ZONE)
    echoes = echoes[alive & apart]
    return echoes[_rank_in_pulse(echoes["pulse"]) < _MAX_ECHOES]


def _rank_in_pulse(pulse: np.ndarray) -> np.ndarray:
    index = np.arange(len(pulse))
    return index - np.maximum.accumulate(np.where(np.diff(pulse, prepend=-1) != 0, index, 0))
