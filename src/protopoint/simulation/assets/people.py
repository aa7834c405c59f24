"""People, bicycles and motorcycles."""

import math
from itertools import pairwise

from protopoint.simulation.assets.thing import BALL, DRUM, GLOSS, MATT, ROUGH, WIRY, Thing
from protopoint.simulation.world import Plot, World


def person(world: World, at: Plot, riding: bool = False) -> None:
    rng, about = world.rng, world.rng.uniform
    if not riding and not world.take(at._replace(a=0.2, b=0.25)):
        return
    kind = "cyclist" if riding else "person"
    body = Thing(world, at, world.codes.person, about(0.12, 0.62), rng.choice([MATT, ROUGH, ROUGH]), kind=kind)
    tall, stout = about(1.52, 1.95) if riding or rng.chance(0.9) else about(1.0, 1.5), about(0.85, 1.45)
    hip, shoulder, wide = 0.52 * tall, 0.82 * tall, 0.115 * tall * stout**0.5
    stoop, stride = about(0.2, 0.45) if riding else about(-0.02, 0.1), about(0, 0.42) * rng.chance(0.7) * rng.sign()
    back, legs = -0.2 * riding, {"shine": about(0.1, 0.55)}
    torso = back + stoop / 2, 0, hip - about(0.08, 0.3), shoulder + 0.05, 0.125 * stout, 0.88 * wide, (0.12, 0.15, 0.14)
    body.box(*torso, pitch=-1.6 * stoop)
    body.box(back + 1.2 * stoop + 0.02, 0, 0.85 * tall, tall, 0.1, 0.085, BALL, shine=about(0.1, 0.45))
    for side in (-1, 1):
        knee = (0.55 * side * stride + 0.05 + 0.1 * riding, side * 0.1, (0.28 + 0.08 * riding) * tall)
        foot = (side * stride * (1 - 0.6 * riding), side * 0.11, 0.06 + 0.25 * riding)
        body.rod((back, side * 0.085, hip), knee, 0.08 * stout, **legs)
        body.rod(knee, foot, 0.058 * stout, **legs)
        body.rod(foot, (foot[0] + 0.15, *foot[1:]), 0.045, **legs)
        elbow = (back + stoop - 0.3 * side * stride, side * (wide + 0.03), 0.64 * tall)
        hand = (0.4, side * 0.25, 1.0) if riding else (elbow[0] + about(0, 0.25), side * wide, about(0.47, 0.62) * tall)
        body.rod((back + stoop, side * (wide - 0.02), shoulder - 0.03), elbow, 0.05 * stout)
        body.rod(elbow, hand, 0.04 * stout)
    if not riding and rng.chance(0.25):  # a coat, or a skirt
        body.box(0, 0, about(0.15, 0.35) * tall, hip + 0.1, 0.2 * stout, 1.15 * wide, DRUM, taper=0.25)
    if rng.chance(0.4):
        u, v, low = (back - 0.2, 0.0, hip + 0.08) if rng.chance(0.5) else (0.0, rng.sign() * 0.3, about(0.3, 0.8))
        body.box(u, v, low, low + about(0.25, 0.45), 0.12, 0.13, (0.08, 0.08, 0.08), **legs)


def bicycle(world: World, at: Plot, ridden: bool = False) -> None:
    rng, about = world.rng, world.rng.uniform
    if not world.take(at._replace(a=0.7, b=0.12)):
        return
    bike = Thing(world, at, world.codes.bicycle, about(0.12, 0.55), WIRY, kind="bicycle")
    bike.looks["opacity"] = about(0.55, 1.2)
    bike.lean = 0.0 if ridden else rng.gauss(0, 0.1)
    wheel, axle, thick = about(0.29, 0.36), about(0.5, 0.58), about(0.015, 0.04)
    for u in (-axle, axle):
        rim = [(u + wheel * math.cos(k * math.pi / 4), 0.0, wheel * (1 + math.sin(k * math.pi / 4))) for k in range(9)]
        for start, end in pairwise(rim):
            bike.rod(start, end, thick, shine=about(0.05, 0.45))
        bike.disc(u, 0, wheel, wheel, 0.01, opacity=about(0.08, 0.35))
    crank, seat, stem = (-0.08, 0.0, 0.3), (-0.26, 0.0, about(0.82, 1.02)), (axle - 0.2, 0.0, about(0.92, 1.1))
    rear, head, lug = (-axle, 0.0, wheel), (axle - 0.15, 0.0, 0.8), (-0.22, 0.0, 0.75)
    for ends in ((crank, seat), (crank, head), (lug, head), (rear, crank), (rear, lug), ((axle, 0.0, wheel), stem)):
        bike.rod(*ends, thick)
    steer = rng.gauss(0, 0.1)
    bike.rod((stem[0] + steer, -0.29, stem[2]), (stem[0] - steer, 0.29, stem[2]), thick)
    bike.box(seat[0], 0, seat[2] - 0.03, seat[2] + 0.05, 0.14, 0.08, BALL)
    if rng.chance(0.6):  # a rack, or a basket
        u = rng.choice([-axle, -axle, axle])
        bike.box(u, 0, 0.72, 0.72 + rng.scale(0.03, 0.3), 0.19, about(0.07, 0.17), opacity=0.75)
    if ridden:
        person(world, at, riding=True)


def motorcycle(world: World, at: Plot, ridden: bool = False) -> None:
    rng, about = world.rng, world.rng.uniform
    if not world.take(at._replace(a=0.85, b=0.2)):
        return
    is_scooter = rng.chance(0.45)
    kind = "scooter" if is_scooter else "motorcycle"
    bike = Thing(world, at, world.codes.motorcycle, rng.scale(0.04, 0.5), rng.choice([GLOSS, MATT]), kind=kind)
    bike.lean = 0.0 if ridden else rng.gauss(0.08, 0.08)
    wheel, axle = (about(0.2, 0.27), about(0.6, 0.7)) if is_scooter else (about(0.29, 0.35), about(0.68, 0.82))
    seat, wide, bars = about(0.72, 0.88), about(0.16, 0.27), about(1.0, 1.18)
    for u in (-axle, axle):
        bike.disc(u, 0, wheel, wheel, about(0.05, 0.09), shine=0.05, paint=WIRY, opacity=0.85)
    bike.box(-0.5 * axle, 0, 0.4 if is_scooter else seat - 0.22, seat, 0.7 * axle, wide, (0.2, 0.12, 0.12))
    if is_scooter:  # a footboard, and a shield for the legs
        bike.box(0.1, 0, 0.2, 0.32, 0.4, wide)
        bike.box(0.7 * axle, 0, 0.25, bars - 0.1, 0.12, wide + 0.03, (0.1, 0.15, 0.2), pitch=0.25)
    else:  # an engine, a tank and perhaps a fairing
        bike.box(0, 0, 0.18, 0.65, 0.35, wide, (0.1, 0.1, 0.1), paint=WIRY)
        bike.box(0.3 * axle, 0, seat - 0.2, seat + 0.15, 0.32, 0.18, BALL)
        bike.box(0.75 * axle, 0, about(0.4, 0.85), bars + about(-0.1, 0.25), 0.18, wide, BALL, pitch=0.4)
    bike.rod((axle, 0, wheel), (axle - 0.3, 0, bars), 0.05)
    bike.rod((axle - 0.35, -0.35, bars), (axle - 0.35, 0.35, bars), 0.025)
    if rng.chance(0.35):  # a top case
        bike.box(-axle - 0.05, 0, seat, seat + 0.32, 0.2, 0.22, (0.1, 0.1, 0.1))
    if ridden:
        person(world, at, riding=True)
