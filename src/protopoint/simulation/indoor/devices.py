"""Small appliances and instruments. Each stands about its place, and `make` draws what twins share."""

import math

from protopoint.simulation.indoor import paints
from protopoint.simulation.indoor.paints import Paint
from protopoint.simulation.indoor.solids import Place, about
from protopoint.simulation.rng import Rng


def _casing(make: Rng) -> Paint:
    return paints.one_of(make, paints.dark, paints.white, paints.metal, paints.anything)


def microwave(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    place.box(_casing(make), about(0, wide), about(0, deep), (0.01, high), 0.015)
    place.box(paints.dark(make), (-0.45 * wide, 0.22 * wide), (0, deep / 2 + 0.005), (0.15 * high, 0.85 * high))


def kettle(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    paint = _casing(make)
    place.post(paint, 0, 0, (-0.02, high), wide, (wide, wide, make.uniform(0.02, 0.1)))
    place.rod(paint, (0, 0, 0.55 * high), (0.65 * wide, 0, 0.9 * high), 0.04)
    place.box(paints.dark(make), (-wide / 2 - 0.05, 0), about(0, 0.03), (0.2 * high, 0.95 * high), 0.02)


def toaster(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    place.box(_casing(make), about(0, wide), about(0, deep), (0, high), make.uniform(0.02, 0.06))
    for y in about(0, deep * 0.35):
        place.box(paints.dark(make), about(0, wide * 0.6), about(y, 0.03), (high / 2, high + 0.002))


def coffee_machine(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    paint, x = _casing(make), about(0, wide)
    place.box(paint, x, (-deep / 2, 0), (0, high), 0.025)
    for z in (0, 0.04), (high * make.uniform(0.6, 0.75), high):
        place.box(paint, x, about(0, deep), z, 0.025)
    if make.chance(0.6):  # a jug
        place.post(paints.dark(make), 0, deep / 4, (0.04, high * 0.55), wide * 0.7, (wide, wide, 0.04))


def laptop(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    paint, lean = paints.metal(make), place.rng.uniform(0.1, 0.55)
    place.box(paint, about(0, wide), about(0, deep), (0, 0.025), 0.008)
    if place.rng.chance(0.8):
        lid = place.at(0, -(deep + high * math.sin(lean)) / 2, 0.02 + high * math.cos(lean) / 2)
        lid.box(paints.dark(make), about(0, wide), about(0, 0.015), about(0, high), 0.005, lean)


def fan(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    paint, hub = _casing(make), high - wide / 2
    place.post(paint, 0, 0, (0, 0.04), deep)
    place.post(paint, 0, -0.05, (0, hub), 0.045)
    place.box(paint, about(0, 0.12), (-0.15, 0), about(hub, 0.12), 0.05)
    cage = paint._replace(cover=make.uniform(0.6, 1), lumps=0.008)
    place.box(cage, about(0, wide), (0, 0.12), about(hub, wide), (wide, 0.05, wide))


def guitar(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    """It leans backwards, as on a stand."""
    paint, thick = paints.one_of(make, paints.wood, paints.wood, paints.dark, paints.coloured), make.uniform(0.05, 0.13)
    lean = 0.7 * deep / high
    for middle, across, long in (0.16, wide, 0.33), (0.36, 0.75 * wide, 0.26), (0.7, 0.06, 0.5), (0.94, 0.09, 0.14):
        y = about((0.5 - middle) * high * lean, thick if across > 0.1 else 0.035)
        corners = (wide, 0.01, wide) if across > 0.1 else 0.015
        place.box(paint, about(0, across), y, about(middle * high, long * high), corners, lean)
