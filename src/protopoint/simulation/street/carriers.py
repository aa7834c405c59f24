"""What carries a scanner. It hides a part of the street, and many recordings hold its own echoes."""

import math

import numpy as np

from protopoint.simulation.assets.thing import FULL
from protopoint.simulation.cast import Caster
from protopoint.simulation.rng import Rng
from protopoint.simulation.street.place import CARRIER
from protopoint.simulation.world import Rounded, records_of

_REACH = 4.0  # metres
_HIGHEST_ROBOT = 1.3


def _part(x: float, y: float, low: float, high: float, a: float, b: float, radius: float, **more: float) -> Rounded:
    """From the scanner, with x ahead."""
    return Rounded(CARRIER, 0, 0.2, x, y, (low + high) / 2, a, b, (high - low) / 2, radius, radius, radius, **more)


def _car(rng: Rng, height: float) -> list[Rounded]:
    about = rng.uniform
    roof, middle, half = -about(0.25, 0.55), about(-0.5, 0.3), about(0.55, 1.1)
    belt = roof - about(0.45, 0.6)
    return [
        _part(middle, 0, belt, roof, half + 0.4, about(0.6, 0.8), about(0.1, 0.3), rake_front=0.6, rake_back=0.3),
        _part(middle + 0.3, 0, min(0.2 - height, belt - 0.3), belt, about(1.6, 2.3), about(0.75, 0.95), 0.25),
    ]


def _robot(rng: Rng, height: float) -> list[Rounded]:
    deck = -height * rng.uniform(0.2, 0.7)
    return [_part(rng.uniform(-0.3, 0.1), 0, 0.05 - height, deck, rng.uniform(0.25, 0.7), rng.uniform(0.2, 0.5), 0.04)]


def _operator(rng: Rng, height: float) -> list[Rounded]:
    """Who has it on their back, or holds it before them."""
    x, top = rng.sign() * rng.uniform(0.3, 0.6), rng.uniform(1.55, 1.9) - height
    return [_part(x, 0, top - 0.25, top, 0.1, 0.09, FULL), _part(x, 0, 0.1 - height, top - 0.27, 0.14, 0.24, 0.12)]


def _fitting(rng: Rng) -> Rounded:
    """A mast, an aerial, or a box on the rack."""
    angle, out = rng.angle(), rng.uniform(0.3, 0.9)
    is_mast = rng.chance(0.25)
    top = rng.uniform(-0.1, 0.4) if is_mast else -out * rng.uniform(0.2, 0.42)
    half = rng.uniform(0.004, 0.02) if is_mast else out * rng.uniform(0.02, 0.15)
    return _part(out * math.cos(angle), out * math.sin(angle), -0.6, top, half, half, half)


def distances_to_carrier(direction: np.ndarray, height: float, rng: Rng) -> np.ndarray:
    """For each ray from a scanner at this height, how far it gets; infinite if the carrier is not in its way."""
    build = _robot if height < _HIGHEST_ROBOT else _operator if rng.chance(0.1) else _car
    parts = build(rng, height) + [_fitting(rng) for _ in rng.times(2.5)]
    hits = Caster({Rounded: records_of(Rounded, parts)}, _REACH).cast(np.zeros(3), direction, rng.many, reach=_REACH)
    distances = np.full(len(direction), np.inf)
    distances[hits.ray] = hits.distance
    return distances
