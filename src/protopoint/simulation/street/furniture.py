"""Lamps, signs, posts, and the clutter of pavements."""

import math

from protopoint.simulation.street.place import CLUTTER, DRUM, GLOSS, MATT, POLE, REFLECTOR, SIDEWALK, SIGN, Place, Thing
from protopoint.simulation.world import BUILT, Plot


def _pole(place: Place, at: Plot, kind: str) -> Thing:
    pole = Thing(place, at, POLE, place.rng.uniform(0.12, 0.6), place.rng.choice([MATT, MATT, GLOSS]), kind=kind)
    pole.lean, pole.slope = place.rng.gauss(0, 0.012), place.rng.gauss(0, 0.012)
    return pole


def _plates(pole: Thing, top: float, girth: float) -> None:
    """From the top down, facing along the heading or against it. Together they are one object."""
    rng = pole.place.rng
    u = rng.sign() * (girth + 0.02)
    number = pole.place.new_id("sign")
    for _ in range(rng.choice([1, 1, 1, 2, 2, 3])):
        half, shape = rng.uniform(0.2, 0.42), rng.pick({"round": 3, "triangle": 1.5, "square": 3, "slat": 2})
        looks = {"label": SIGN, "instance": number, "shine": rng.uniform(0.6, 1), "paint": REFLECTOR}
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


def sign(place: Place, at: Plot, low: float = 0.15) -> None:
    """`low` is the chance of a short post."""
    rng = place.rng
    if not place.take(at._replace(a=0.1, b=0.1)):
        return
    pole, girth = _pole(place, at, "sign post"), rng.uniform(0.025, 0.05)
    top = rng.uniform(1.1, 2.3) if rng.chance(low) else rng.uniform(2.3, 3.6)
    if rng.chance(0.85):
        pole.rod((0, 0, -0.2), (0, 0, top - 0.05), girth)
        return _plates(pole, top, girth)
    half, foot = rng.scale(0.5, 2.2), rng.uniform(0.6, 2.2)
    top = foot + half * rng.uniform(0.6, 1.8)
    for v in (-0.7 * half, 0.7 * half):
        pole.rod((0, v, -0.5), (0, v, top - 0.1), girth + 0.01, instance=place.new_id("sign post"))
    board = {"label": SIGN, "instance": place.new_id("large sign")}
    pole.box(rng.sign() * 0.08, 0, foot, top, 0.02, half, **board, shine=rng.uniform(0.5, 1), paint=REFLECTOR)


def lamp(place: Place, at: Plot, height: float, girth: float, arm: float) -> None:
    """Its arm reaches to the right. It may carry signs or traffic lights."""
    rng = place.rng
    if not place.take(at._replace(a=0.15, b=0.15)):
        return
    pole = _pole(place, at, "lamp")
    pole.rod((0, 0, -0.3), (0, 0, rng.uniform(0.8, 3)), girth * rng.uniform(1, 1.4))
    pole.rod((0, 0, 0), (0, 0, height), girth)
    if rng.chance(0.15):  # a box, a bin or a poster
        low = rng.uniform(0.5, 2)
        box = {"label": CLUTTER, "instance": place.new_id("box on a pole")}
        pole.box(girth + 0.08, 0, low, low + rng.uniform(0.25, 0.7), rng.scale(0.02, 0.15), 0.18, **box)
    pole.rod((0, 0, height), (0, -arm, height + 0.2 * arm), 0.6 * girth)
    pole.box(0, -arm, height + 0.2 * arm - 0.1, height + 0.2 * arm + 0.12, 0.17, 0.2 + 0.1 * arm, (0.1, 0.1, 0.1))
    if rng.chance(0.2):
        _plates(pole, rng.uniform(2.4, 3.4), girth)
    elif rng.chance(0.08):
        lights = {"label": SIGN, "instance": place.new_id("traffic light")}
        pole.box(girth + 0.13, 0, 2.2, 3.15, 0.13, 0.15, (0.05, 0.05, 0.05), **lights)


def post(place: Place, at: Plot, height: float, girth: float) -> None:
    """A bollard, or a marker post with a reflector."""
    if place.take(at._replace(a=0.1, b=0.1)):
        pole = _pole(place, at, "bollard")
        pole.rod((0, 0, -0.2), (0, 0, height - girth), girth)
        pole.rod((0, 0, 0.7 * height), (0, 0, 0.8 * height), girth + 0.003, paint=REFLECTOR, shine=0.7, opacity=0.5)


def island(place: Place, at: Plot) -> None:
    rng = place.rng
    at = at._replace(a=rng.scale(1.5, 7), b=rng.uniform(0.6, 1.2))
    if place.span(place.use, at)[1] < BUILT:
        for u in (0.7 - at.a, at.a - 0.7):
            if rng.chance(0.7):
                sign(place, at.part(u, 0, 0, 0), low=0.6)
        place.claim(at, BUILT)
        kerb = Thing(place, at, SIDEWALK, rng.uniform(0.22, 0.38), rolls=True)
        kerb.box(0, 0, -0.3, rng.uniform(0.08, 0.16), at.a, at.b, (at.b, at.b, 0))


def clutter(place: Place, at: Plot) -> None:
    """A bin, a cabinet or a bench."""
    rng, about = place.rng, place.rng.uniform
    a, b, tall = rng.scale(0.2, 0.8), about(0.15, 0.4), about(0.5, 1.4)
    if not place.take(at._replace(a=a, b=b)):
        return
    shine = about(0.1, 0.55)
    box = "litter bin" if a < 0.3 else "cabinet"
    kind = "bench" if rng.chance(0.15) else box
    thing = Thing(place, at, CLUTTER, shine, kind=kind)
    if kind == "bench":
        thing.box(0, 0, 0.4, 0.46, a + 0.3, 0.22)
        thing.box(0, 0.22, 0.5, 0.85, a + 0.3, 0.02, opacity=0.8)
        for u in (-a, a):
            thing.box(u, 0, 0, 0.4, 0.03, 0.2)
    else:
        thing.box(0, 0, -0.1, tall, a, b, DRUM if a < 0.3 else (0.04, 0.04, 0.04))
