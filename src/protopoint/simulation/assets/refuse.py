"""Bins, and what is dumped or dropped. Each builder fills its thing's plot, up to the height `tall`."""

import math
from itertools import pairwise

import numpy as np

from protopoint.simulation.assets.thing import BALL, DRUM, GLOSS, MATT, ROUGH, Thing
from protopoint.simulation.rng import Rng


def wheelie_bin(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    thing.box(0, 0, 0.04, tall - 0.05, a, b, (0.06, 0.06, 0), taper=rng.uniform(0.1, 0.3), roll=math.pi)
    ajar = rng.uniform(0.1, 0.4) * rng.chance(0.2)
    low = tall - 0.07 + ajar * b
    thing.box(0, 0, low, low + 0.07, a + 0.015, b + 0.02, (0.06, 0.06, 0.03), roll=ajar, shine=rng.uniform(0.05, 0.6))
    for u in (-0.85 * a, 0.85 * a):
        thing.box(u, -0.8 * b, 0, 0.2, 0.025, 0.1, (0, 0.1, 0.1), shine=0.04)


def litter_bin(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    """On the ground, or hung on a post."""
    radii = rng.choice([DRUM, DRUM, (0.04, 0.04, 0.02)])
    low = rng.uniform(0.3, 0.5) * tall * rng.chance(0.3)
    if low:
        thing.rod((0, -a, 0), (0, -a, tall), 0.03)
    thing.box(0, 0, low, 0.9 * tall, a, a, radii, opacity=rng.choice([1, 1, 0.7]))
    if rng.chance(0.5):
        thing.box(0, 0, 0.75 * tall, tall, a, a, BALL)


def dumpster(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    """On castors and under a lid, or an open skip."""
    if rng.chance(0.3):
        thing.box(0, 0, 0, tall, a, b, rake_front=0.35 * a, rake_back=0.35 * a, roll=math.pi)
        return
    thing.box(0, 0, 0.16, 0.85 * tall, a, b, (0.05, 0.05, 0), taper=rng.uniform(0, 0.15), roll=math.pi)
    thing.box(0, 0, 0.72 * tall, tall, a, b, (0.03, rng.uniform(0, b), 0.15), roll=rng.uniform(-0.15, 0))
    for u in (-0.75 * a, 0.75 * a):
        for v in (-0.7 * b, 0.7 * b):
            thing.disc(u, v, 0.09, 0.09, 0.03, shine=0.05)


def carton(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    thing.box(0, 0, 0, tall, a, b)
    for side in (-1, 1):
        if rng.chance(0.2):  # an open flap
            thing.box(0, side * b, tall - 0.02, tall + 0.6 * b, a, 0.005, roll=rng.gauss(0, 0.4))


def bag(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    paint = rng.choice([GLOSS, MATT, ROUGH])
    thing.box(0, 0, -0.1 * tall, 0.9 * tall, a, b, BALL, taper=rng.uniform(0, 0.3), paint=paint)
    thing.box(rng.gauss(0, 0.2 * a), 0, 0.6 * tall, tall, 0.3 * a, 0.3 * b, BALL, paint=paint)


def bale(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    """Round or square."""
    thing.box(0, 0, -0.05, tall, a, b, (0.1, b, tall) if rng.chance(0.7) else (0.1, 0.1, 0.1), paint=ROUGH)


def pallet(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    """One, a stack, or one with a load."""
    count = rng.choice([1, 1, 1, 2, 4])
    for top in tall * np.arange(1, count + 1):
        for v in (0.05 - b, 0, b - 0.05):
            thing.box(0, v, top - tall, top - 0.02, a, 0.05)
        for u in np.linspace(0.06 - a, a - 0.06, 6):
            thing.box(u, 0, top - 0.025, top, 0.06, b)
    if count == 1 and rng.chance(0.3):
        thing.box(0, 0, tall, rng.uniform(0.4, 1.3), 0.9 * a, 0.9 * b, shine=rng.uniform(0.1, 0.7))


def tyre(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    """Lying, stacked or upright."""
    tube = tall / 2
    ring = [((a - tube) * math.cos(turn), (a - tube) * math.sin(turn)) for turn in np.linspace(0, math.tau, 9)]
    shine = rng.uniform(0.02, 0.15)
    if rng.chance(0.2):
        for (u, w), (next_u, next_w) in pairwise(ring):
            thing.rod((u, 0, a + w), (next_u, 0, a + next_w), tube, shine=shine)
        return
    for level in range(rng.choice([1, 1, 1, 2, 4])):
        for start, end in pairwise(ring):
            thing.rod((*start, tube + level * tall), (*end, tube + level * tall), tube, shine=shine)


def rock(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    for _ in range(rng.randint(1, 3)):
        radii = [rng.uniform(0.3, 1) * half for half in (a, b, tall / 2)]
        turns = {name: rng.gauss(0, 0.25) for name in ("heading", "pitch", "roll")}
        thing.box(0, 0, -0.3 * tall, tall, a, b, radii, taper=rng.uniform(0.1, 0.5), paint=ROUGH, **turns)


def log(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    """Perhaps with the stubs of its branches."""
    thing.box(0, 0, -0.02, tall, a, tall / 2, (0, tall, tall), paint=ROUGH)
    for _ in rng.times(1):
        u = rng.uniform(-a, a)
        tip = u + rng.gauss(0, 0.3), rng.gauss(0, 0.3), tall + rng.uniform(0, 0.4)
        thing.rod((u, 0, tall / 2), tip, 0.15 * tall, paint=ROUGH)


def rubble(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    thing.box(0, 0, -0.1, tall, a, b, (a, b, 0.05), taper=rng.uniform(0.6, 0.9), paint=ROUGH)
    for _ in rng.times(rng.choice([0, 8, 16])):
        out, turn, half = rng.uniform(0.1, 0.9), rng.angle(), rng.scale(0.04, 0.2)
        u, v, w = out * a * math.cos(turn), out * b * math.sin(turn), (1 - out) * tall
        turns = {name: rng.angle() for name in ("heading", "pitch", "roll")}
        thing.box(u, v, w - half / 2, w + half / 2, 1.5 * half, half, shine=rng.uniform(0.1, 0.5), **turns)
