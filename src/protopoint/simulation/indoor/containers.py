"""Bins, baskets, boxes and crockery. Each stands about its place, and `make` draws what twins share."""

import math

from protopoint.simulation.indoor import paints
from protopoint.simulation.indoor.paints import Paint
from protopoint.simulation.indoor.solids import BALL, Place, about
from protopoint.simulation.rng import Rng


def _round_tub(place: Place, paint: Paint, wide: float, high: float, filled: float, flare: float) -> None:
    """Staves that lean outwards, around contents that reach the height `filled`."""
    radius = (wide - flare * high) / 2
    place.post(paint, 0, 0, (0, filled), 2 * radius - 0.03)
    for n in range(10):
        stave = place.at(turn=n * math.tau / 10)
        stave.box(paint, about(0, 0.33 * wide), (radius - 0.025, radius), (0, high), lean=-flare)


def open_bin(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    paint = paints.one_of(make, paints.dark, paints.metal, paints.grey, paints.coloured)
    paint = (paint if place.rng.chance(0.65) else paints.coloured(place.rng))._replace(lumps=0.005)
    filled = high * make.choice([1, place.rng.uniform(0.05, 0.9), place.rng.uniform(0.05, 0.5)])
    if make.chance(0.45):
        _round_tub(place, paint, (wide + deep) / 2, high, filled, make.uniform(0, 0.1))
    else:
        place.tub(paint, about(0, wide), about(0, deep), (0, high), 0.025, (0, filled), 0.012)


def laundry_basket(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    rng, paint = place.rng, paints.one_of(make, paints.white, paints.wood, paints.coloured)._replace(speckle=0.2)
    if make.chance(0.4):
        wide = deep
        _round_tub(place, paint, wide, high, 0.05, make.uniform(0.03, 0.15))
    else:
        place.tub(paint, about(0, wide), about(0, deep), (0, high), 0.03, (0, 0.05), 0.015)
    for _ in rng.times(2):
        washing = paints.cloth(rng)._replace(lumps=0.02)
        z = about(high * rng.uniform(0.5, 0.95), 0.22)
        place.box(washing, about(rng.gauss(0, 0.03), 0.8 * wide), about(0, 0.8 * deep), z, BALL)


def carton(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    """Of cardboard or plastic, shut or with its flaps up."""
    cardboard = Paint(0.66, 0.5, 0.33, 0.06, 0.2, 0.1).times(make.uniform(0.65, 1.25))
    paint = cardboard if make.chance(0.6) else paints.one_of(make, paints.white, paints.printed, paints.coloured)
    if place.rng.chance(0.75):
        place.box(paint, about(0, wide), about(0, deep), (0, high), 0.01)
        return
    place.tub(paint, about(0, wide), about(0, deep), (0, high), 0.012, (0, high * place.rng.uniform(0.1, 0.9)))
    for turn in (0, math.pi) * place.rng.chance(0.6):
        flap, lean = 0.35 * deep, place.rng.uniform(0, 1.6)
        hinge = place.at(turn=turn).at(0, -(deep + flap * math.sin(lean)) / 2, high + flap * math.cos(lean) / 2)
        hinge.box(paint, about(0, wide), about(0, 0.012), about(0, flap), lean=lean)


def bottle(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    paint, shoulder = paints.anything(make), high * make.uniform(0.55, 0.85)
    place.post(paint, 0, 0, (0, shoulder), wide, (wide, wide, 0.025))
    place.post(paint, 0, 0, (shoulder - 0.02, high), wide * make.uniform(0.3, 0.6))


def cup(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    paint = paints.one_of(make, paints.white, paints.anything)
    place.post(paint, 0, 0, (0, high), wide)
    place.box(paint, (0, wide / 2 + 0.03), about(0, 0.015), (0.25 * high, 0.85 * high), 0.01)


def bowl(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    paint = paints.one_of(make, paints.white, paints.anything)
    _round_tub(place, paint, wide, high, high * make.uniform(0.2, 0.8), make.uniform(0.2, 0.6))
