"""Scanners on a vehicle: where their rays start, and where they point."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from protopoint.errors import SettingError
from protopoint.simulation.rng import Rng
from protopoint.simulation.street.carriers import distances_to_carrier
from protopoint.simulation.street.districts import Route
from protopoint.simulation.street.place import Place


@dataclass(frozen=True)
class Scanner:
    elevations: tuple[float, ...]  # of its beams, in degrees
    columns: int  # pulses of a beam in one turn
    height: float  # above the road
    noise: float  # of the range, in metres
    misfit: float  # the deviation of each beam's own error of range
    path: float = 0.0  # metres over which turns are built up
    turns: int = 1
    mounts: tuple[tuple[float, float], ...] = ((0.0, 0.0),)  # each head's pitch and heading, in degrees
    reach: float = 80.0
    intensity: str | None = "calibrated"  # or "raw", which fades with range and slant
    colour: bool = False
    view: float = 360.0  # degrees, from side to side
    petals: float = 0.0  # of the rosette that a pair of prisms draws; with 0, each beam sweeps a line
    spread: float = 0.0007  # of a pulse, in radians from its middle
    apart: float = 0.0  # metres between the heads
    drift: float = 0.0  # metres by which the poses of its turns and heads disagree
    sees_carrier: bool = False  # the echoes from its own vehicle were not removed
    dim_beams: tuple[float, ...] = ()  # the share of its light that each beam keeps, if any is dimmed
    blind: tuple[tuple[float, float], ...] = ()  # sectors with no echo: each one's start and width, in degrees

    def __post_init__(self) -> None:
        if self.intensity not in ("calibrated", "raw", None):
            raise SettingError(f"intensity must be 'calibrated', 'raw' or None, not {self.intensity!r}")
        for name in ("columns", "height", "turns", "reach", "view"):
            if not 0 < getattr(self, name) < math.inf:
                raise SettingError(f"{name} must be above 0, not {getattr(self, name)}")


class Rays(NamedTuple):
    origin: np.ndarray
    direction: np.ndarray
    beam: np.ndarray
    sweep: np.ndarray  # its turn and head, from 0
    aside: np.ndarray  # how far it points from the middle of a narrow view, as a share of that view
    own_echoes: np.ndarray  # (N, 3) from the carrier, for rays that are not among these


def _spinning(rng: Rng, elevations: np.ndarray, columns: float, calibrated: float = 0.4) -> Scanner:
    intensity = "calibrated" if rng.chance(calibrated) else "raw" if rng.chance(0.8) else None
    height = rng.uniform(*rng.pick({(1.6, 2.2): 0.72, (0.3, 1.3): 0.18, (2.2, 2.8): 0.1}))
    errors = rng.scale(0.005, 0.025), rng.scale(0.003, 0.025)
    scanner = Scanner(tuple(elevations), int(columns), height, *errors, intensity=intensity)
    return replace(scanner, spread=rng.scale(0.0003, 0.002), sees_carrier=rng.chance(0.5))


def _fan(rng: Rng, beams: int, low: float, high: float) -> np.ndarray:
    """Even, or crowded about the horizon. Then its top beams draw lone lines on walls and crowns, much like wires."""
    even = np.linspace(-1, 1, beams)
    if rng.chance(0.4):
        return (high + low) / 2 + even * (high - low) / 2
    middle = rng.uniform(0.15, 0.4)
    bunched = middle * even + (1 - middle) * even ** rng.choice([3, 7, 11, 15])
    return -2 + bunched * np.where(even < 0, -2 - low, high + 2)


def _sixteen(rng: Rng) -> Scanner:
    return _spinning(rng, np.linspace(-rng.uniform(15, 24), rng.uniform(2, 15), 16), rng.uniform(900, 2100), 0.6)


def _thirty_two(rng: Rng) -> Scanner:
    return _spinning(rng, _fan(rng, 32, -rng.uniform(16, 31), rng.uniform(2, 15)), rng.uniform(1000, 2200), 0.55)


def _sixty_four(rng: Rng) -> Scanner:
    return _spinning(rng, _fan(rng, 64, -rng.uniform(16, 25), rng.uniform(2, 22)), rng.uniform(1000, 2400))


def _two_blocks(rng: Rng) -> Scanner:
    """The 64 beams of the driving benchmarks: a fine block about the horizon, and a coarser one below."""
    top = rng.uniform(1.8, 3.2)
    elevations = np.append(top - np.arange(32) / 3, top - 10.85 - np.arange(32) / 2) + rng.many.normal(0, 0.04, 64)
    errors = rng.uniform(0.005, 0.014), rng.uniform(0.012, 0.04)
    return Scanner(tuple(elevations), rng.randint(1900, 2200), rng.uniform(1.62, 1.9), *errors)


def _hundred_and_twenty_eight(rng: Rng) -> Scanner:
    return _spinning(rng, _fan(rng, 128, -rng.uniform(20, 30), rng.uniform(10, 23)), rng.uniform(1000, 1600))


def _several(rng: Rng) -> Scanner:
    """Two or three heads on one vehicle, joined into one sweep."""
    mounts = ((0.0, 0.0), *((rng.choice([0, rng.uniform(-20, 5)]), rng.uniform(0, 360)) for _ in rng.times(0.3)))
    mounts += ((rng.gauss(0, 1), 180.0),)
    return replace(_thirty_two(rng), mounts=mounts, apart=rng.uniform(0.1, 0.8), drift=rng.scale(0.003, 0.03))


def _solid_state(rng: Rng) -> Scanner:
    """It looks ahead, in close lines that a mirror bends."""
    view, lines = rng.scale(50, 125), rng.randint(60, 150)
    elevations = _fan(rng, lines, -rng.uniform(8, 16), rng.uniform(5, 13))
    scanner = _spinning(rng, elevations, view / rng.uniform(0.08, 0.22), calibrated=0.2)
    return replace(scanner, view=view, misfit=rng.scale(0.002, 0.02), reach=120.0, sees_carrier=False)


def _rosette(rng: Rng) -> Scanner:
    """Prisms that never repeat their pattern, which is densest in its middle."""
    scanner = _spinning(rng, np.linspace(-1, 1, 6), rng.scale(4000, 20_000), calibrated=0.6)
    return replace(scanner, view=rng.uniform(38, 82), petals=rng.uniform(20, 90), misfit=0.003, sees_carrier=False)


def _profiler(rng: Rng) -> Scanner:
    """Mobile mapping: one or two heads, each sweeping a steep plane."""
    pitch, splay, path = rng.uniform(45, 90), rng.uniform(20, 45), rng.uniform(22, 40)
    mounts = ((pitch, splay), (pitch, -splay)) if rng.chance(0.6) else ((pitch, 0.0),)
    turns = int(path / rng.uniform(0.06, 0.13) / len(mounts))
    scanner = (0.0,), 260_000 // (turns * len(mounts)), rng.uniform(2, 2.8), rng.scale(0.002, 0.012), 0.0
    return Scanner(*scanner, path, turns, mounts, 45.0, rng.choice(["calibrated", "raw", None]), rng.chance(0.5))


def _sparse_profiler(rng: Rng) -> Scanner:
    """Mobile mapping with cheap scanners, whose lines and pulses lie decimetres apart."""
    mounts = ((90.0, rng.choice([0, rng.uniform(0, 45)])),) if rng.chance(0.7) else ((rng.uniform(30, 80), 0.0),)
    path, intensity = rng.uniform(60, 100), rng.choice(["raw", None, None])
    turns = int(path / rng.scale(0.07, 0.4))
    columns = min(int(rng.scale(300, 1200)), 290_000 // turns)
    scanner = (0.0,), columns, rng.uniform(1.2, 2.6), rng.scale(0.005, 0.03), 0.0
    return Scanner(*scanner, path, turns, mounts, rng.uniform(30, 60), intensity, spread=rng.scale(0.001, 0.008))


def _built_up(rng: Rng) -> Scanner:
    """Mobile mapping: many turns of a spinning head, level or tilted."""
    mounts = ((rng.choice([0, rng.uniform(15, 60)]), 0.0),)
    scanner = tuple(_fan(rng, 32, -rng.uniform(20, 31), rng.uniform(3, 15))), 300, rng.uniform(1.7, 2.6)
    errors, intensity = (rng.scale(0.006, 0.025), rng.scale(0.005, 0.025)), rng.choice(["calibrated", "raw", None])
    built = Scanner(*scanner, *errors, rng.uniform(12, 35), 26, mounts, rng.uniform(20, 50), intensity, rng.chance(0.3))
    return replace(built, drift=rng.scale(0.003, 0.04), sees_carrier=rng.chance(0.3))


def _stacked(rng: Rng) -> Scanner:
    """A few whole sweeps, joined by poses that disagree."""
    scanner, turns = rng.choice([_sixteen, _thirty_two, _two_blocks])(rng), rng.randint(3, 8)
    columns = min(scanner.columns, 260_000 // (turns * len(scanner.elevations)))
    return replace(scanner, columns=columns, turns=turns, path=turns * rng.scale(0.3, 3), drift=rng.scale(0.008, 0.05))


SCANNERS: dict[str, tuple[float, Callable[[Rng], Scanner]]] = {  # with their weights
    "16": (0.7, _sixteen),
    "32": (1.6, _thirty_two),
    "64": (2.4, _sixty_four),
    "64-blocks": (4.5, _two_blocks),
    "128": (0.5, _hundred_and_twenty_eight),
    "several": (0.5, _several),
    "solid-state": (1.6, _solid_state),
    "rosette": (0.5, _rosette),
    "profiler": (0.6, _profiler),
    "sparse-profiler": (1.8, _sparse_profiler),
    "built-up": (0.4, _built_up),
    "stacked": (0.5, _stacked),
}


def with_obstructions(scanner: Scanner, rng: Rng) -> Scanner:
    """A window or a bonnet dims a few beams that lie together, mostly the outermost. Masts, dirt and things that pass
    close by blind some sectors, which leaves slivers of what lies behind."""
    beams = len(scanner.elevations)
    if beams > 8 and rng.chance(0.2 if scanner.view == 360 else 0.7):
        power, count = np.ones(beams), max(1, round(beams * rng.scale(0.015, 0.08)))
        first = rng.choice([0, rng.randint(0, 2 * count), rng.randrange(beams)])
        power[first : first + count] = rng.uniform(0, 0.6)
        scanner = replace(scanner, dim_beams=tuple(power))
    if scanner.turns == 1 and rng.chance(0.25):
        sectors = ((rng.uniform(0, 360), rng.scale(1.5, 25)) for _ in range(rng.randint(3, 16)))
        scanner = replace(scanner, blind=tuple(sectors))
    return scanner


def aim(place: Place, route: Route, scanner: Scanner, rng: Rng) -> Rays:
    """Beam by beam, less the rays that the carrier is in the way of."""
    steps = scanner.turns * scanner.columns
    travel = scanner.path or rng.choice([0, rng.uniform(0, 1.3)])  # a single turn takes time too
    x, y, heading = route.road.at(np.linspace(-travel / 2, travel / 2, steps), route.left)
    path = np.column_stack([x, y, place.read(place.height, x, y) + scanner.height])
    ends = [route.road.at(s, route.left)[:2] for s in (-1.5, 1.5)]
    grade = (place.ground(*ends[1]) - place.ground(*ends[0])) / 3 + rng.gauss(0, 0.007)
    azimuth, elevation = _pattern(scanner, rng)
    flat = (np.cos(elevation) * np.exp(1j * azimuth)).astype(np.complex64).ravel()
    rise = np.broadcast_to(np.sin(elevation), azimuth.shape).astype("f4").ravel() + rng.gauss(0, 0.012) * flat.imag
    beam, step = np.divmod(np.arange(len(flat)), steps)
    aside = azimuth.ravel() / math.radians(scanner.view) * (scanner.view < 360)

    parts = []
    for head, (pitch, splay) in enumerate(np.radians(scanner.mounts)):
        cos, sin = math.cos(pitch + grade), math.sin(pitch + grade)
        plan, z = (cos * flat.real - sin * rise + 1j * flat.imag) * np.exp(1j * splay), sin * flat.real + cos * rise
        to_carrier = np.full(len(z), np.inf)
        if scanner.view == 360 and (scanner.sees_carrier or not pitch):
            to_carrier = distances_to_carrier(_unit(plan, z), scanner.height, rng)
        direction = _unit(plan * np.exp(1j * heading)[step], z)
        origin = (path + head * scanner.apart * np.array([rng.sign(), rng.gauss(0, 0.5), 0.2]))[step]
        free, blocked = np.flatnonzero(np.isinf(to_carrier)), np.flatnonzero(np.isfinite(to_carrier))
        own = _own_echoes(origin[blocked], direction[blocked], to_carrier[blocked], rng)
        sweep = step // scanner.columns * len(scanner.mounts) + head
        columns = (values.take(free, axis=0) for values in (origin, direction, beam, sweep, aside))
        parts.append((*columns, own if scanner.sees_carrier else own[:0]))
    return Rays(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _pattern(scanner: Scanner, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """Azimuths and elevations in radians, by beam and step."""
    steps, up = np.arange(scanner.turns * scanner.columns), np.radians(scanner.elevations)[:, None]
    if scanner.view == 360:
        lag = rng.many.uniform(0, 0.02, up.shape) * rng.chance(0.7)
        return steps * math.tau / (scanner.columns + 0.382 * (scanner.turns > 1)) + math.pi + lag, up
    half, along = math.radians(scanner.view) / 2, steps / scanner.columns
    if scanner.petals:
        turn = math.tau * scanner.petals * along
        spot = half / 2 * (np.exp(1j * turn) + np.exp(-1j * rng.uniform(0.55, 0.8) * turn))
        return spot.real + 0 * up, spot.imag * rng.choice([1, 0.35]) + up
    across = 2 * (along % 1) - 1 + 0 * up
    bend = rng.uniform(0, 0.04) * across**2 + rng.uniform(0, 0.002) * np.sin(across * rng.uniform(3, 15))
    return half * across, up + bend


def _unit(plan: np.ndarray, z: np.ndarray) -> np.ndarray:
    direction = np.column_stack([plan.real, plan.imag, z])
    return direction / np.sqrt(np.einsum("ij,ij->i", direction, direction))[:, None]


def _own_echoes(origin: np.ndarray, direction: np.ndarray, distance: np.ndarray, rng: Rng) -> np.ndarray:
    """Some are lost, and some are too near to be timed, so that they land on the scanner itself."""
    distance = distance + rng.many.normal(0, rng.scale(0.004, 0.03), len(distance))
    too_near = rng.many.random(len(distance)) < rng.choice([0, rng.uniform(0, 0.6)])
    distance[too_near] = 0
    xyz = origin + distance[:, None] * direction
    xyz[too_near, 0] += rng.many.uniform(-0.3, 0, too_near.sum())  # undoing its travel draws them out
    return xyz[rng.many.random(len(xyz)) < rng.uniform(0.3, 1)]
