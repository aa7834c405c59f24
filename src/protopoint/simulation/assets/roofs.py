"""Roofs, and what stands on them."""

import math

import numpy as np

from protopoint.simulation.world import BARREL, SHEER, Block, Crown, Plot, World

HOUSE_ROOFS = {"gable": 5, "hipped": 3, "flat": 2, "mansard": 0.7, "lean-to": 0.7}
HALL_ROOFS = {"flat": 7, "gable": 2, "saw-tooth": 0.8, "spans": 1, "vaulted": 0.7, "lean-to": 0.5}
Paint = tuple[int, int, float]  # label, instance and shine


def flat_roof(world: World, paint: Paint, plot: Plot, z: float) -> None:
    """What stands on walls that end at `z`."""
    rng = world.rng
    if rng.chance(0.4):
        world.add(Block(*paint, *plot, z - 0.1, 0.1, 0.03 * plot.b, rng.uniform(0.01, 0.03), rng.choice([0.03, SHEER])))
    if rng.chance(0.6):
        parapet, half_width = rng.scale(0.15, 1.3), rng.uniform(0.1, 0.3)
        for side in plot.sides():
            world.add(Block(*paint, *side.part(0, half_width, side.a, half_width), z, parapet))
    small = min(plot.a, plot.b)
    for _ in rng.times(min(25, plot.a * plot.b / 25) * rng.random() ** 2 if small > 2.5 else 0):  # vents and plant
        unit = plot.within(rng, min(rng.scale(0.3, 4), small / 2), min(rng.scale(0.3, 2.5), small / 2))
        world.add(Block(*paint[:2], rng.scale(0.1, 0.8), *unit, z, rng.scale(0.4, 3)))
    if small > 4 and rng.chance(0.35):  # a higher storey
        upper = plot.within(rng, plot.a * rng.uniform(0.2, 0.9), plot.b * rng.uniform(0.3, 1))
        world.add(Block(*paint, *upper, z, rng.scale(1, 9)))
    if small > 4 and rng.chance(0.25):  # solar panels, or roof lights
        area = plot.within(rng, plot.a * rng.uniform(0.4, 0.9), plot.b * rng.uniform(0.4, 0.85))
        rows = area.part(0, np.arange(-area.b, area.b, rng.scale(2, 12)), area.a, 0.7)
        world.add_many(Block(*paint[:2], rng.scale(0.02, 0.4), *rows, z + 0.5, 0.1, tilt_b=rng.uniform(0, 0.4)))
    elif small > 3 and rng.chance(0.1):  # a green roof
        garden = plot.within(rng, 0.8 * plot.a, 0.75 * plot.b)
        world.add(Crown(*paint[:2], 0.45, *garden, z - 0.2, rng.uniform(0.4, 1), 3, 0.4, -0.6, 0.03, 0))


def pitched_roof(world: World, paint: Paint, plot: Plot, z: float, roof: str, **ends: float) -> None:
    """Its eaves are the plot's edges, at `z`. `ends` are the skews of a Block."""
    rng = world.rng
    pitch = rng.uniform(0.25, 1.3) if plot.b < 8 else rng.scale(0.04, min(0.7, 9 / plot.b + 0.04))
    if roof in ("gable", "hipped"):
        hip = pitch * rng.uniform(0.9, 1.4) if roof == "hipped" else SHEER
        world.add(Block(*paint, *plot, z - 0.1, 0.15, pitch * plot.b, pitch, hip, **ends))
        for _ in rng.times(1.5 if world.detail < 0.8 and 3 < plot.b < 9 else 0):
            u, v = plot.a * rng.uniform(-0.6, 0.6), plot.b * rng.uniform(-0.6, 0.6)
            up = pitch * (plot.b - abs(v))
            if rng.chance(0.55):  # a chimney
                world.add(Block(*paint, *plot.part(u, v, rng.uniform(0.2, 0.6), 0.3), z, up + rng.uniform(0.6, 1.8)))
            else:
                dormer = plot.part(
                    u, math.copysign(0.45 * plot.b, v), 0.35 * plot.b, rng.uniform(0.6, 1.6), math.pi / 2
                )
                world.add(Block(*paint, *dormer, z, 0.6 * pitch * plot.b, rng.choice([0, 0.5]), 0.6))
    elif roof == "mansard":
        world.add(Block(*paint, *plot, z, 0.05, 2.5, 2.5, rng.choice([2.5, SHEER]), **ends))
        world.add(Block(*paint, *plot.grown(-1), z, 2.5, 0.3 * plot.b, 0.3, 0.3, **ends))
    elif roof == "vaulted":
        world.add(Block(*paint, *plot, z, min(plot.b * rng.uniform(0.15, 0.8), 15), curve=BARREL))
    else:
        count = 1 if roof == "lean-to" else max(2, round(plot.b / rng.uniform(2, 9)))
        bays = plot.part(0, plot.b * ((2 * np.arange(count) + 1) / count - 1), plot.a, plot.b / count)
        pitch = min(rng.uniform(0.1, 0.55), 2 / bays.b)
        if roof == "spans":
            world.add_many(Block(*paint, *bays, z, 0.05, pitch * bays.b, pitch))
        else:
            world.add_many(Block(*paint, *bays, z - pitch * bays.b, 2 * pitch * bays.b + 0.05, tilt_b=pitch))
