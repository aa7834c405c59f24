"""Scanners on a vehicle: where their rays start, and where they point."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from protopoint.errors import SettingError
from protopoint.simulation.dice import Dice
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


def _spinning(dice: Dice, elevations: np.ndarray, columns: float, calibrated: float = 0.4) -> Scanner:
    intensity = "calibrated" if dice.chance(calibrated) else "raw" if dice.chance(0.8) else None
    height = dice.uniform(1.6, 2.2) if dice.chance(0.8) else dice.uniform(0.6, 2.8)
    errors = dice.scale(0.005, 0.025), dice.scale(0.003, 0.025)
    return Scanner(tuple(elevations), int(columns), height, *errors, intensity=intensity)


def _fan(dice: Dice, beams: int, low: float, high: float) -> np.ndarray:
    """Even, or crowded about the horizon."""
    even = np.linspace(-1, 1, beams)
    if dice.chance(0.55):
        return (high + low) / 2 + even * (high - low) / 2
    bunched = 0.35 * even + 0.65 * even**3
    return -2 + bunched * np.where(even < 0, -2 - low, high + 2)


def _sixteen(dice: Dice) -> Scanner:
    return _spinning(dice, np.linspace(-dice.uniform(15, 24), dice.uniform(2, 15), 16), dice.uniform(900, 2100), 0.6)


def _thirty_two(dice: Dice) -> Scanner:
    return _spinning(dice, _fan(dice, 32, -dice.uniform(16, 31), dice.uniform(2, 15)), dice.uniform(1000, 2200), 0.55)


def _sixty_four(dice: Dice) -> Scanner:
    return _spinning(dice, _fan(dice, 64, -dice.uniform(16, 25), dice.uniform(2, 22)), dice.uniform(1000, 2400))


def _two_blocks(dice: Dice) -> Scanner:
    """The 64 beams of the driving benchmarks: a fine block about the horizon, and a coarser one below."""
    top = dice.uniform(1.8, 3.2)
    elevations = np.append(top - np.arange(32) / 3, top - 10.85 - np.arange(32) / 2) + dice.many.normal(0, 0.04, 64)
    errors = dice.uniform(0.005, 0.014), dice.uniform(0.012, 0.04)
    return Scanner(tuple(elevations), dice.randint(1900, 2200), dice.uniform(1.62, 1.9), *errors)


def _hundred_and_twenty_eight(dice: Dice) -> Scanner:
    return _spinning(dice, _fan(dice, 128, -dice.uniform(20, 30), dice.uniform(10, 23)), dice.uniform(1000, 1600))


def _profiler(dice: Dice) -> Scanner:
    """Mobile mapping: one or two heads, each sweeping a steep plane."""
    pitch, splay, path = dice.uniform(45, 90), dice.uniform(20, 45), dice.uniform(22, 40)
    mounts = ((pitch, splay), (pitch, -splay)) if dice.chance(0.6) else ((pitch, 0.0),)
    turns = int(path / dice.uniform(0.06, 0.13) / len(mounts))
    scanner = (0.0,), 260_000 // (turns * len(mounts)), dice.uniform(2, 2.8), dice.scale(0.002, 0.012), 0.0
    return Scanner(*scanner, path, turns, mounts, 45.0, dice.choice(["calibrated", "raw", None]), dice.chance(0.5))


def _built_up(dice: Dice) -> Scanner:
    """Mobile mapping: many turns of a spinning head, level or tilted."""
    mounts = ((dice.choice([0, dice.uniform(15, 60)]), 0.0),)
    scanner = tuple(_fan(dice, 32, -dice.uniform(20, 31), dice.uniform(3, 15))), 300, dice.uniform(1.7, 2.6)
    errors, intensity = (dice.scale(0.006, 0.025), dice.scale(0.005, 0.025)), dice.choice(["calibrated", "raw", None])
    return Scanner(
        *scanner, *errors, dice.uniform(12, 35), 26, mounts, dice.uniform(20, 50), intensity, dice.chance(0.3)
    )


SCANNERS: dict[str, tuple[float, Callable[[Dice], Scanner]]] = {  # with their weights
    "16": (0.9, _sixteen),
    "32": (1.3, _thirty_two),
    "64": (0.8, _sixty_four),
    "64-blocks": (5.0, _two_blocks),
    "128": (0.7, _hundred_and_twenty_eight),
    "profiler": (0.8, _profiler),
    "built-up": (0.5, _built_up),
}


def aim(place: Place, route: Route, scanner: Scanner, dice: Dice) -> Rays:
    """Beam by beam, less the rays that the vehicle itself is in the way of."""
    beams, steps = len(scanner.elevations), scanner.turns * scanner.columns
    travel = scanner.path or dice.choice([0, dice.uniform(0, 1.3)])  # a single turn takes time too
    x, y, heading = route.road.at(np.linspace(-travel / 2, travel / 2, steps), route.left)
    origin = np.column_stack([x, y, place.read(place.height, x, y) + scanner.height])
    ends = [route.road.at(s, route.left)[:2] for s in (-1.5, 1.5)]
    grade = (place.ground(*ends[1]) - place.ground(*ends[0])) / 3 + dice.gauss(0, 0.007)
    turned = np.exp(1j * (np.arange(steps) * math.tau / (scanner.columns + 0.382 * (scanner.turns > 1)) + math.pi))
    lag = np.exp(1j * dice.many.uniform(0, 0.02, beams) * dice.chance(0.7))
    up, roll = np.radians(scanner.elevations)[:, None], dice.gauss(0, 0.012)
    flat = (np.cos(up) * lag[:, None] * turned).astype(np.complex64)
    body = dice.uniform(1.2, 2.6), dice.uniform(0.6, 1.0), dice.uniform(0.7, 1.1)

    parts = []
    for pitch, splay in np.radians(scanner.mounts):
        cos, sin, rise = math.cos(pitch + grade), math.sin(pitch + grade), np.sin(up).astype("f4") + roll * flat.imag
        plan, z = (cos * flat.real - sin * rise + 1j * flat.imag) * np.exp(1j * splay), sin * flat.real + cos * rise
        hidden = (np.abs(plan.real) * body[2] < -z * body[0]) & (np.abs(plan.imag) * body[2] < -z * body[1])
        hidden &= not pitch
        for _ in dice.times(2.5 * (not scanner.path)):  # racks and aerials
            centre, width, low = turned[dice.randrange(steps)], dice.uniform(0.02, 0.15), dice.uniform(-0.4, -0.22)
            ragged = np.abs(np.angle(turned / centre)) < width * dice.many.uniform(0.5, 1.3, (beams, 1))
            hidden |= ragged & (np.abs(up - low) < dice.uniform(0.02, 0.07))
        beam, step = np.nonzero(~hidden)
        plan = (plan * np.exp(1j * heading))[~hidden]
        direction = np.column_stack([plan.real, plan.imag, z[~hidden]])
        direction /= np.sqrt(np.einsum("ij,ij->i", direction, direction))[:, None]
        parts.append((origin.take(step, axis=0), direction, beam))
    return Rays(*(np.concatenate(column) for column in zip(*parts, strict=True)))
