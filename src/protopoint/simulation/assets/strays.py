"""What is pushed or led along. Each builder fills its thing's plot, up to the height `tall`."""

import math

from protopoint.simulation.assets.thing import BALL, ROUGH, WIRY, Thing
from protopoint.simulation.rng import Rng


def _chassis(thing: Thing, a: float, b: float, tall: float, wheel: float) -> None:
    """Four wheels, and a handle at the back."""
    for v in (-b, b):
        for u in (-0.65 * a, 0.65 * a):
            thing.disc(u, v, wheel, wheel, 0.02, shine=0.05)
        thing.rod((0.65 * a, v, wheel), (-a, v, tall), 0.014)
        thing.rod((-0.65 * a, v, wheel), (0, v, 0.55 * tall), 0.014)
    thing.rod((-a, -b, tall), (-a, b, tall), 0.018)


def pram(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    _chassis(thing, a, b, tall, rng.uniform(0.08, 0.16))
    thing.box(0.1 * a, 0, 0.42 * tall, 0.7 * tall, 0.8 * a, b, (0.15, 0.1, 0.1), pitch=-rng.uniform(0, 0.6))
    thing.box(rng.sign() * 0.3 * a, 0, 0.55 * tall, tall, 0.5 * a, b, BALL)


def trolley(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    _chassis(thing, a, b, tall, 0.06)
    mesh = {"opacity": rng.uniform(0.3, 0.9), "paint": WIRY}
    thing.box(0, 0, 0.45 * tall, 0.93 * tall, 0.9 * a, b, taper=0.15, roll=math.pi, **mesh)
    thing.box(0, 0, 0.13, 0.16, 0.7 * a, b, **mesh)


def dog(thing: Thing, rng: Rng, a: float, b: float, tall: float) -> None:
    thing.looks["paint"] = ROUGH
    back = 0.75 * tall
    thing.box(-0.1 * a, 0, 0.5 * back, back, 0.65 * a, b, (b, b, b))
    for u in (-0.6 * a, 0.4 * a):
        for v in (-0.55 * b, 0.55 * b):
            thing.rod((u, v, 0.65 * back), (u + rng.gauss(0, 0.12 * a), v, 0), 0.28 * b)
    head = rng.uniform(0.55, 0.92) * tall
    thing.rod((0.4 * a, 0, 0.8 * back), (0.68 * a, 0, head), 0.55 * b)
    thing.box(0.75 * a, 0, head - 0.6 * b, head + 0.6 * b, 0.25 * a, 0.6 * b, BALL)
    thing.rod((-0.7 * a, 0, 0.9 * back), (-a, 0, rng.uniform(0.4, 1) * tall), 0.2 * b)
