"""The furniture of sidewalks. Each builder fills its thing's plot, up to the height `tall`, and faces left."""

from itertools import pairwise

import numpy as np

from protopoint.simulation.assets.thing import BALL, DRUM, GLASS, LEAVES, WIRY, Thing
from protopoint.simulation.rng import Rng


def bench(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    seat, slats = rng.uniform(0.4, 0.5), rng.choice([1, rng.uniform(0.55, 0.9)])
    backed, armed = rng.chance(0.75), rng.chance(0.4)
    thing.box(0, 0, seat - 0.05, seat, a, b)
    if backed:
        thing.box(0, -b, seat + 0.08, tall, a, 0.02, roll=rng.uniform(0, 0.25), opacity=slats)
    leg = rng.scale(0.02, 0.12)
    for u in (-0.85 * a, 0.85 * a):
        thing.box(u, 0, 0, seat, leg, 0.9 * b, opacity=1 if leg > 0.05 else 0.5)
        if backed:
            thing.rod((u, -b, 0), (u, -b, tall), 0.025)
        if armed:
            thing.rod((u, -b, seat + 0.2), (u, b, seat + 0.2), 0.025)
            thing.rod((u, b, seat), (u, b, seat + 0.2), 0.025)


def low_bench(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    """A slab on blocks, or a block."""
    thing.box(0, 0, rng.choice([-0.1, tall - rng.uniform(0.06, 0.2)]), tall, a, b, (0.03, 0.03, 0.03))
    for u in np.linspace(-0.8 * a, 0.8 * a, 2 + int(a)):
        thing.box(u, 0, -0.1, tall, rng.uniform(0.04, 0.15), 0.85 * b)


def shelter(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    """At a bus stop."""
    glass = {"paint": GLASS, "shine": 0.08, "opacity": rng.uniform(0.05, 0.7)}
    thing.box(0, 0, tall - rng.uniform(0.05, 0.25), tall, a, b, (0, 0.5 * b, 0.1))
    _legs(thing, 0.95 * a, 0.9 * b, tall - 0.1, 0.04)
    thing.box(0, -0.9 * b, 0.15, tall - 0.3, 0.95 * a, 0.01, **glass)
    thing.box(0.95 * a, 0, 0.2, tall - 0.3, 0.07, 0.85 * b, **rng.choice([glass, {}]))
    thing.box(0, -0.6 * b, 0.42, 0.48, 0.6 * a, 0.18)


def hydrant(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    girth, outlet = 0.55 * a, rng.uniform(0.55, 0.7) * tall
    thing.rod((0, 0, 0), (0, 0, tall - girth), girth)
    for low in (0, 0.75 * tall):
        thing.box(0, 0, low, low + 0.04, 1.35 * girth, 1.35 * girth, DRUM)
    thing.rod((0.05 - a, 0, outlet), (a - 0.05, 0, outlet), 0.05)
    thing.rod((0, 0, outlet), (0, girth, outlet), 0.06)


def cabinet(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    thing.box(0, 0, -0.1, tall, a, b, (0.02, 0.02, 0.02))
    if rng.chance(0.5):
        thing.box(0, 0, tall - 0.04, tall, a + 0.03, b + 0.03)
    if rng.chance(0.4):
        thing.box(0, 0, -0.1, rng.uniform(0.08, 0.25), a + 0.05, b + 0.05, shine=rng.uniform(0.2, 0.4))


def mailbox(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    """On a post, on four short legs, or a pillar."""
    form = rng.choice(["post", "post", "legs", "pillar"])
    if form == "post":
        thing.rod((0, 0, 0), (0, 0, tall - 0.2), rng.uniform(0.025, 0.06))
        thing.box(0, 0, tall - rng.uniform(0.2, 0.55), tall, rng.uniform(0.4, 1) * a, b, (0.08, 0, 0.08))
    elif form == "legs":
        thing.box(0, 0, 0.2, tall, a, b, (0, b, b))
        thing.box(0, 0, 0.2, tall - b, a, b)
        _legs(thing, a - 0.02, b - 0.02, 0.25, 0.02)
    else:
        thing.box(0, 0, 0, tall - 0.1, a, a, DRUM)
        thing.box(0, 0, tall - 0.22, tall, a + 0.03, a + 0.03, BALL)


def parking_meter(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    """A head on a post, or a ticket machine."""
    if rng.chance(0.35):
        thing.box(0, 0, 0, tall + 0.2, a + 0.06, b + 0.06, (0.04, 0.04, 0.06))
    else:
        thing.rod((0, 0, 0), (0, 0, tall - 0.2), rng.uniform(0.025, 0.04))
        thing.box(0, 0, tall - rng.uniform(0.25, 0.45), tall, a, b, (0.08, 0.04, 0.1))


def newspaper_box(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    low = rng.uniform(0.1, 0.5) * tall
    thing.box(0, 0, low, tall, a, b, (0.02, 0.02, 0.02), shine=rng.uniform(0.05, 0.7))
    stand = rng.uniform(0.3, 0.95)
    thing.box(0, 0, 0, low, stand * a, stand * b)


def planter(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    """Its flowers are part of it."""
    radii = DRUM if a < 1.5 * b and rng.chance(0.7) else (0.02, 0.02, 0)
    thing.box(0, 0, 0, tall, a, b, radii, taper=rng.uniform(0, 0.35), roll=np.pi)
    if rng.chance(0.6):
        top = tall + rng.uniform(0.1, 0.4)
        thing.box(0, 0, tall - 0.15, top, 0.9 * a, 0.9 * b, BALL, shine=0.38, paint=LEAVES, opacity=0.7)


def bike_rack(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    """One hoop, across the sidewalk."""
    corner = min(b, 0.25)
    hoop = [
        (-b, 0),
        (-b, tall - corner),
        (0.7 * corner - b, tall),
        (b - 0.7 * corner, tall),
        (b, tall - corner),
        (b, 0),
    ]
    for start, end in pairwise(hoop):
        thing.rod((0, *start), (0, *end), a, paint=WIRY)


def _legs(thing: Thing, a: float, b: float, top: float, girth: float) -> None:
    for u in (-a, a):
        for v in (-b, b):
            thing.rod((u, v, 0), (u, v, top), girth)


def table(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    thing.box(0, 0, tall - 0.035, tall, a, b, rng.choice([DRUM, (0, 0, 0)]))
    if rng.chance(0.5):
        _legs(thing, 0.7 * a, 0.7 * b, tall - 0.02, 0.018)
    else:
        thing.rod((0, 0, 0), (0, 0, tall - 0.04), 0.03)
        thing.box(0, 0, 0, 0.03, 0.22, 0.22, DRUM)


def chair(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    seat = rng.uniform(0.42, 0.48)
    thing.box(0, 0, seat - 0.03, seat, a, b, (0.08, 0.08, 0))
    thing.box(0, -b, seat + rng.uniform(0, 0.2), tall, a, 0.015, roll=0.1, opacity=rng.uniform(0.5, 1.3))
    _legs(thing, 0.9 * a, 0.9 * b, seat, 0.014)
    for u in (-0.9 * a, 0.9 * a):
        thing.rod((u, -b, seat), (u, -b, tall), 0.014)
