"""Bags, clothes and other soft things. Each stands about its place, and `make` draws what twins share."""

import math

from protopoint.simulation.indoor import paints
from protopoint.simulation.indoor.paints import Paint
from protopoint.simulation.indoor.solids import Place, about
from protopoint.simulation.rng import Rng


def _fabric(make: Rng, least: float, most: float) -> Paint:
    """With lumps between these sizes."""
    return paints.one_of(make, paints.cloth, paints.dark, paints.coloured)._replace(lumps=make.uniform(least, most))


def ottoman(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    paint, soft = paints.cloth(make), make.scale(0.02, 0.12)
    if make.chance(0.3):
        place.post(paint, 0, 0, (0, high), deep, (deep, deep, soft))
        return
    foot, legs = make.choice([0.02, make.uniform(0.04, 0.55 * high)]), paints.veneer(make)
    place.box(paint, about(0, wide - 0.02), about(0, deep - 0.02), (foot, high - 0.06), soft / 2)
    place.box(paint, about(0, wide), about(0, deep), (high - 0.14, high), soft)
    for x in about(0, wide - 0.12):
        for y in about(0, deep - 0.12):
            place.post(legs, x, y, (0, foot + 0.02), 0.045)


def backpack(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    """Upright, slumped or on its back."""
    paint, lean = _fabric(make, 0.008, 0.02), place.rng.choice([place.rng.uniform(0, 0.5)] * 2 + [1.45])
    cos, sin = math.cos(lean), math.sin(lean)
    middle = place.at(z=(high * cos + deep * sin) / 2 - 0.03)
    middle.box(paint, about(0, wide), about(0, deep * 0.85), about(0, high), (0.13, 0.09, 0.16), lean)
    pocket = middle.at(0, 0.4 * deep * cos + 0.15 * high * sin, 0.4 * deep * sin - 0.15 * high * cos)
    pocket.box(
        paint.times(make.uniform(0.6, 1.3)), about(0, wide * 0.75), about(0, 0.11), about(0, high / 2), 0.05, lean
    )
    for side in -1, 1:
        shoulder = side * 0.07, -0.4 * (deep * cos + high * sin), 0.35 * (high * cos - deep * sin)
        middle.rod(paint, shoulder, (side * wide / 2, -0.7 * deep, 0.04 - middle.z + place.z), 0.04)


def bag(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    """A handbag, a holdall or a shopping bag."""
    paint, body = _fabric(make, 0.004, 0.025), high * make.uniform(0.7, 0.9)
    if make.chance(0.35):
        paint = paints.one_of(make, paints.white, paints.wood, paints.printed)._replace(lumps=paint.lumps / 2)
        place.tub(paint, about(0, wide), about(0, deep), (0, body), 0.015, (0, body * make.uniform(0.3, 0.95)))
    else:
        corner = deep * make.uniform(0.2, 0.6)
        place.box(paint, about(0, wide), about(0, deep), (-0.02, body), corner, place.rng.gauss(0, 0.15))
    for y in about(0, deep * 0.6):
        for x in about(0, wide * 0.5):
            place.rod(paint, (x, y, body - 0.04), (0, y / 2, high), 0.02)


def suitcase(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    paint, corner = _fabric(make, 0.001, 0.007), make.uniform(0.03, 0.09)
    place.box(paint, about(0, wide), about(0, deep), (0.03, high), corner)
    place.box(paint, about(0, wide * 0.8), (0, deep / 2 + make.uniform(0, 0.04)), (0.1, high * 0.75), 0.03)
    handle, top = paints.dark(make), high + place.rng.choice([0.04, 0.04, 0.35])
    for x in about(0, 0.18):
        place.post(handle, x, 0.03 - deep / 2, (0, top), 0.02)
    place.box(handle, about(0, 0.2), about(0.03 - deep / 2, 0.03), about(top, 0.03))


def shoes(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    """A pair is one object."""
    paint = paints.anything(make)._replace(lumps=0.005)
    for x in about(0, wide / 2):
        shoe = place.at(x, place.rng.gauss(0, 0.025), 0, place.rng.gauss(0, 0.2))
        shoe.box(paint, about(0, 0.1), about(0, deep), (-0.01, 0.07), (0.05, 0.07, 0.035))
        shoe.box(paint, about(0, 0.09), (-deep / 2, 0), (0, high), (0.045, 0.05, 0.02))


def clothes(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    """A heap."""
    rng, usual = place.rng, _fabric(make, 0.012, 0.028)
    for _ in range(rng.randint(2, 5)):
        paint = usual if rng.chance(0.6) else _fabric(rng, 0.012, 0.028)
        fold = place.at(rng.uniform(-0.2, 0.2) * wide, rng.uniform(-0.2, 0.2) * deep, 0, rng.gauss(0, 0.6))
        x, y = (about(0, size * rng.uniform(0.45, 0.8)) for size in (wide, deep))
        fold.box(paint, x, y, (-0.02, high * rng.uniform(0.4, 1)), (0.2, 0.2, 0.12))


def folded_towel(place: Place, wide: float, deep: float, high: float, make: Rng) -> None:
    paint = paints.one_of(make, paints.white, paints.cloth)._replace(lumps=0.006)
    place.box(paint, about(0, wide), about(0, deep), (0, high), 0.035)
