"""Lamps, signs and posts."""

import math

import numpy as np

from protopoint.simulation.assets.thing import GLOSS, MATT, REFLECTOR, Thing
from protopoint.simulation.world import Plot, World


def _pole(world: World, at: Plot, kind: str) -> Thing:
    rng = world.rng
    pole = Thing(world, at, world.codes.pole, rng.uniform(0.12, 0.6), rng.choice([MATT, MATT, GLOSS]), kind=kind)
    pole.lean, pole.slope = rng.gauss(0, 0.012), rng.gauss(0, 0.012)
    return pole


def _plates(pole: Thing, top: float, girth: float) -> None:
    """From the top down, facing along the heading or against it. Together they are one object."""
    rng = pole.world.rng
    u = rng.sign() * (girth + 0.02)
    number = pole.world.new_id("sign")
    for _ in range(rng.choice([1, 1, 1, 2, 2, 3])):
        half, shape = rng.uniform(0.2, 0.42), rng.pick({"round": 3, "triangle": 1.5, "square": 3, "slat": 2})
        looks = {"label": pole.world.codes.sign, "instance": number, "shine": rng.uniform(0.6, 1), "paint": REFLECTOR}
        if rng.chance(0.3):  # its back, or a faded face
            looks |= {"shine": rng.uniform(0.1, 0.45), "paint": MATT}
        tall = {"slat": rng.uniform(0.15, 0.35), "square": half * rng.uniform(1.6, 3)}.get(shape, 2 * half)
        if top - tall < 0.5:
            return
        if shape == "round":
            pole.box(u, 0, top - tall, top, 0.012, half, (0, half, half), **looks)
        elif shape == "triangle":
            pole.box(u, 0, top - tall, top, 0.015, 1.2 * half, taper=0.9, roll=rng.choice([0, math.pi]), **looks)
        else:
            aside = rng.chance(0.2) * rng.sign() * half
            pole.box(u, aside, top - tall, top, 0.012, half + abs(aside) / 2, heading=rng.gauss(0, 0.15), **looks)
        top -= tall + 0.03


def sign(world: World, at: Plot, low: float = 0.15) -> None:
    """`low` is the chance of a short post."""
    rng = world.rng
    if not world.take(at._replace(a=0.1, b=0.1)):
        return
    pole, girth = _pole(world, at, "sign post"), rng.uniform(0.025, 0.05)
    top = rng.uniform(1.1, 2.3) if rng.chance(low) else rng.uniform(2.3, 3.6)
    if rng.chance(0.85):
        pole.rod((0, 0, -0.2), (0, 0, top - 0.05), girth)
        return _plates(pole, top, girth)
    half, foot = rng.scale(0.5, 2.2), rng.uniform(0.6, 2.2)
    top = foot + half * rng.uniform(0.6, 1.8)
    for v in (-0.7 * half, 0.7 * half):
        pole.rod((0, v, -0.5), (0, v, top - 0.1), girth + 0.01, instance=world.new_id("sign post"))
    board = {"label": world.codes.sign, "instance": world.new_id("large sign")}
    pole.box(rng.sign() * 0.08, 0, foot, top, 0.02, half, **board, shine=rng.uniform(0.5, 1), paint=REFLECTOR)


def lamp(world: World, at: Plot, height: float, girth: float, arm: float) -> None:
    """Its arm reaches to the right. It may carry signs or traffic lights."""
    rng = world.rng
    if not world.take(at._replace(a=0.15, b=0.15)):
        return
    pole = _pole(world, at, "lamp")
    pole.rod((0, 0, -0.3), (0, 0, rng.uniform(0.8, 3)), girth * rng.uniform(1, 1.4))
    pole.rod((0, 0, 0), (0, 0, height), girth)
    if rng.chance(0.15):  # a box, a bin or a poster
        low = rng.uniform(0.5, 2)
        box = {"label": world.codes.clutter, "instance": world.new_id("box on a pole")}
        pole.box(girth + 0.08, 0, low, low + rng.uniform(0.25, 0.7), rng.scale(0.02, 0.15), 0.18, **box)
    pole.rod((0, 0, height), (0, -arm, height + 0.2 * arm), 0.6 * girth)
    pole.box(0, -arm, height + 0.2 * arm - 0.1, height + 0.2 * arm + 0.12, 0.17, 0.2 + 0.1 * arm, (0.1, 0.1, 0.1))
    if rng.chance(0.2):
        _plates(pole, rng.uniform(2.4, 3.4), girth)
    elif rng.chance(0.08):
        lights = {"label": world.codes.sign, "instance": world.new_id("traffic light")}
        pole.box(girth + 0.13, 0, 2.2, 3.15, 0.13, 0.15, (0.05, 0.05, 0.05), **lights)


def signal(world: World, at: Plot, arm: float) -> None:
    """Traffic lights and signs, on an arm that reaches to the right."""
    rng = world.rng
    if not world.take(at._replace(a=0.2, b=0.2)):
        return
    pole, girth, height = _pole(world, at, "signal pole"), rng.uniform(0.08, 0.2), rng.uniform(5, 7)
    pole.rod((0, 0, -0.3), (0, 0, height + rng.scale(0.1, 3)), girth)
    pole.rod((0, 0, height - rng.uniform(0, 1.2)), (0, -arm / 3, height), 0.6 * girth)
    pole.rod((0, -arm / 3, height), (0, -arm, height + 0.1), 0.45 * girth)
    for v in np.linspace(-arm, 0, rng.randint(2, 4)):
        is_light, level = rng.chance(0.7), height - rng.uniform(0, 0.5) if v else rng.uniform(2.6, 3.5)
        number = world.new_id("traffic light" if is_light else "sign")
        looks: dict[str, float] = {"label": world.codes.sign, "instance": number}
        if is_light:
            pole.box(girth + 0.1, v, level - 0.5, level + 0.5, 0.15, rng.uniform(0.15, 0.3), (0.05,) * 3, **looks)
        else:
            half, looks["shine"] = rng.uniform(0.2, 0.5), rng.uniform(0.5, 1)
            pole.box(girth, v, level - half, level + half, 0.015, rng.uniform(0.3, 0.9), paint=REFLECTOR, **looks)


def post(world: World, at: Plot, height: float, girth: float, kind: str = "bollard") -> None:
    """A bare pole, with a reflector."""
    if world.take(at._replace(a=0.1, b=0.1)):
        pole = _pole(world, at, kind)
        pole.rod((0, 0, -0.2), (0, 0, height - girth), girth)
        pole.rod((0, 0, 0.7 * height), (0, 0, 0.8 * height), girth + 0.003, paint=REFLECTOR, shine=0.7, opacity=0.5)
