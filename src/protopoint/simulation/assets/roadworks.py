"""Cones, barriers and temporary signs. Each builder fills its thing's plot, up to the height `tall`."""

import math
from typing import Any

from protopoint.simulation.assets.thing import DRUM, MATT, REFLECTOR, Thing
from protopoint.simulation.rng import Rng


def _sheeting(rng: Rng) -> dict[str, Any]:
    """Reflective, unless it is worn."""
    if rng.chance(0.8):
        return {"shine": rng.uniform(0.55, 1), "paint": REFLECTOR}
    return {"shine": rng.uniform(0.2, 0.6), "paint": MATT}


def cone(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    thing.box(0, 0, 0, rng.uniform(0.03, 0.08), a, a, shine=rng.uniform(0.03, 0.4))
    radius, taper = 0.75 * a, rng.uniform(0.65, 0.85)
    thing.box(0, 0, 0, tall, radius, radius, DRUM, taper=taper)
    low, high = rng.uniform(0.3, 0.55), rng.uniform(0.7, 0.9)
    foot, head = radius * (1 - taper * low) + 0.004, radius * (1 - taper * high) + 0.004
    thing.box(0, 0, low * tall, high * tall, foot, foot, DRUM, taper=1 - head / foot, **_sheeting(rng))


def barrel(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    """An oil drum, or a traffic drum with bands."""
    thing.box(0, 0, 0, tall, 0.9 * a, 0.9 * a, DRUM, taper=rng.uniform(0, 0.2))
    if rng.chance(0.7):
        thing.box(0, 0, 0, 0.1, a, a, DRUM, shine=0.05)
        bands = _sheeting(rng)
        for low in (0.35, 0.7):
            thing.box(0, 0, low * tall, (low + 0.18) * tall, 0.9 * a, 0.9 * a, DRUM, **bands)


def barricade(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    """Boards or a mesh, on trestles or on posts with feet."""
    trestle = rng.chance(0.5)
    for u in (-0.9 * a, 0.9 * a):
        if trestle:
            thing.rod((u, -b, 0), (u, 0, tall), 0.022)
            thing.rod((u, b, 0), (u, 0, tall), 0.022)
        else:
            thing.rod((u, 0, 0), (u, 0, tall), 0.022)
            thing.box(u, 0, 0, 0.1, 0.1, b, shine=0.06)
    boards, depth = _sheeting(rng), rng.uniform(0.1, 0.22) * tall
    for k in range(rng.randint(1, 3)):
        top = tall * (1 - 0.33 * k)
        thing.box(0, 0.02, top - depth, top, a, 0.015, **boards)
    if rng.chance(0.3):
        thing.box(0, 0, 0.15, tall, 0.9 * a, 0.01, opacity=rng.uniform(0.2, 0.6))


def beacon(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    """A narrow panel or a tube, on a heavy foot."""
    thing.box(0, 0, 0, rng.uniform(0.05, 0.13), a, b, (0.05, 0.05, 0.02), shine=0.06)
    if rng.chance(0.5):
        thing.box(0, 0, 0.05, tall, 0.025, 0.7 * b, **_sheeting(rng))
    else:
        thing.rod((0, 0, 0), (0, 0, tall), 0.045)
        thing.rod((0, 0, 0.7 * tall), (0, 0, 0.92 * tall), 0.05, **_sheeting(rng))


def concrete_barrier(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    thing.box(0, 0, 0, 0.3 * tall, a, b, (0, 0.5 * b, 0.1))
    thing.box(0, 0, 0, tall, a, b * rng.uniform(0.3, 0.6), (0.03, 0.03, 0.03))


def a_frame(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    looks = _sheeting(rng) if rng.chance(0.4) else {}
    lean, low = math.atan2(a, tall), rng.uniform(0, 0.35) * tall
    for end in (-1, 1):
        thing.box(end * a * (1 - low / tall) / 2, 0, low, tall, 0.012, b, pitch=end * lean, **looks)
        for v in (-b, b):
            thing.rod((end * a, v, 0), (0, v, tall), 0.015)


def warning_triangle(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    looks = _sheeting(rng)
    left, right, top = (0, b, 0.05), (0, -b, 0.05), (0, 0, tall)
    for start, end in ((left, right), (left, top), (right, top)):
        thing.rod(start, end, 0.025, **looks)
    thing.rod((-a, 0, 0.02), (a, 0, 0.02), 0.012)
