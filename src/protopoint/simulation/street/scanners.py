"""Scanners on a vehicle: where their rays start, and where they point."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from protopoint.errors import SettingError
from protopoint.simulation.rng import Rng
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

    def __post_init__(self) -> None:
        if self.intensity not in ("calibrated", "raw", None):
            raise SettingError(f"intensity must be 'calibrated', 'raw' or None, not {self.intensity!r}")
        for name in ("columns", "height", "turns", "reach"):
            if not 0 < getattr(self, name) < math.inf:
                raise SettingError(f"{name} must be above 0, not {getattr(self, name)}")


class Rays(NamedTuple):
    origin: np.ndarray
    direction: np.ndarray
    beam: np.ndarray


def _spinning(rng: Rng, elevations: np.ndarray, columns: float, calibrated: float = 0.4) -> Scanner:
    intensity = "calibrated" if rng.chance(calibrated) else "raw" if rng.chance(0.8) else None
    height = rng.uniform(1.6, 2.2) if rng.chance(0.8) else rng.uniform(0.6, 2.8)
    errors = rng.scale(0.005, 0.025), rng.scale(0.003, 0.025)
    return Scanner(tuple(elevations), int(columns), height, *errors, intensity=intensity)


def _fan(rng: Rng, beams: int, low: float, high: float) -> np.ndarray:
    """Even, or crowded about the horizon."""
    even = np.linspace(-1, 1, beams)
    if rng.chance(0.55):
        return (high + low) / 2 + even * (high - low) / 2
    bunched = 0.35 * even + 0.65 * even**3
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
    return Scanner(*scanner, path, turns, mounts, rng.uniform(30, 60), intensity)


def _built_up(rng: Rng) -> Scanner:
    """Mobile mapping: many turns of a spinning head, level or tilted."""
    mounts = ((rng.choice([0, rng.uniform(15, 60)]), 0.0),)
    scanner = tuple(_fan(rng, 32, -rng.uniform(20, 31), rng.uniform(3, 15))), 300, rng.uniform(1.7, 2.6)
    errors, intensity = (rng.scale(0.006, 0.025), rng.scale(0.005, 0.025)), rng.choice(["calibrated", "raw", None])
    return Scanner(*scanner, *errors, rng.uniform(12, 35), 26, mounts, rng.uniform(20, 50), intensity, rng.chance(0.3))


SCANNERS: dict[str, tuple[float, Callable[[Rng], Scanner]]] = {  # with their weights
    "16": (0.9, _sixteen),
    "32": (1.3, _thirty_two),
    "64": (0.8, _sixty_four),
    "64-blocks": (5.0, _two_blocks),
    "128": (0.7, _hundred_and_twenty_eight),
    "profiler": (0.8, _profiler),
    "sparse-profiler": (2.0, _sparse_profiler),
    "built-up": (0.5, _built_up),
}


def aim(place: Place, route: Route, scanner: Scanner, rng: Rng) -> Rays:
    """Beam by beam, less the rays that the vehicle itself is in the way of."""
    beams, steps = len(scanner.elevations), scanner.turns * scanner.columns
    travel = scanner.path or rng.choice([0, rng.uniform(0, 1.3)])  # a single turn takes time too
    x, y, heading = route.road.at(np.linspace(-travel / 2, travel / 2, steps), route.left)
    origin = np.column_stack([x, y, place.read(place.height, x, y) + scanner.height])
    ends = [route.road.at(s, route.left)[:2] for s in (-1.5, 1.5)]
    grade = (place.ground(*ends[1]) - place.ground(*ends[0])) / 3 + rng.gauss(0, 0.007)
    turned = np.exp(1j * (np.arange(steps) * math.tau / (scanner.columns + 0.382 * (scanner.turns > 1)) + math.pi))
    lag = np.exp(1j * rng.many.uniform(0, 0.02, beams) * rng.chance(0.7))
    up, roll = np.radians(scanner.elevations)[:, None], rng.gauss(0, 0.012)
    flat = (np.cos(up) * lag[:, None] * turned).astype(np.complex64)
    body = rng.uniform(1.2, 2.6), rng.uniform(0.6, 1.0), rng.uniform(0.7, 1.1)

    parts = []
    for pitch, splay in np.radians(scanner.mounts):
        cos, sin, rise = math.cos(pitch + grade), math.sin(pitch + grade), np.sin(up).astype("f4") + roll * flat.imag
        plan, z = (cos * flat.real - sin * rise + 1j * flat.imag) * np.exp(1j * splay), sin * flat.real + cos * rise
        hidden = (np.abs(plan.real) * body[2] < -z * body[0]) & (np.abs(plan.imag) * body[2] < -z * body[1])
        hidden &= not pitch
        for _ in rng.times(2.5 * (not scanner.path)):  # racks and aerials
            centre, width, low = turned[rng.randrange(steps)], rng.uniform(0.02, 0.15), rng.uniform(-0.4, -0.22)
            ragged = np.abs(np.angle(turned / centre)) < width * rng.many.uniform(0.5, 1.3, (beams, 1))
            hidden |= ragged & (np.abs(up - low) < rng.uniform(0.02, 0.07))
        beam, step = np.nonzero(~hidden)
        plan = (plan * np.exp(1j * heading))[~hidden]
        direction = np.column_stack([plan.real, plan.imag, z[~hidden]])
        direction /= np.sqrt(np.einsum("ij,ij->i", direction, direction))[:, None]
        parts.append((origin.take(step, axis=0), direction, beam))
    return Rays(*(np.concatenate(column) for column in zip(*parts, strict=True)))
