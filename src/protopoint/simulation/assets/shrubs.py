"""Shrubs and hedges."""

import math

import numpy as np
from numpy import ndarray

from protopoint.simulation.assets.fences import Run
from protopoint.simulation.assets.thing import CLIPPED, LEAVES
from protopoint.simulation.world import Crown, Rounded, World

_TOPIARY = 0.2  # the coarsest detail at which some shrubs and hedges are clipped, in metres


def shrubs(world: World, x: ndarray, y: ndarray, tall: ndarray, wide: ndarray, variety: float = 0.2) -> None:
    """`wide` is their radius. A `variety` of 0 makes them all alike, and 1 draws each by itself."""
    rng, count = world.rng, len(x)

    def alike(low: float, high: float) -> ndarray:
        return rng.alike((low, high), count, variety)

    foot, heading = world.read(world.height, x, y), rng.many.uniform(0, math.tau, count)
    looks = world.codes.leaves, 0, alike(0.25, 0.52)
    is_clipped = (tall < 2.5) & (world.detail_at(x, y) < _TOPIARY) & (alike(0, 1) < 0.15)
    shape = x, y, foot + tall / 2 - 0.1, wide, wide, tall / 2 + 0.1
    corner = alike(0.5, 1) * wide
    radii = corner, corner, alike(0.2, 0.5) * tall
    world.add_many(Rounded(*looks, *shape, *radii, heading, taper=alike(0, 0.5), paint=CLIPPED), is_clipped)

    outline = x, y, heading, wide * rng.many.uniform(1, 1.4, count), wide, foot - 0.2 * tall, 1.2 * tall
    density = np.exp(alike(math.log(0.55), math.log(7)))
    leaves = density, alike(0.25, 0.55), alike(-0.28, 0.45), alike(0.05, 0.28), alike(-2, 0.2)
    world.add_many(Crown(*looks, *outline, *leaves, paint=LEAVES), ~is_clipped)


def hedge(world: World, pieces: ndarray, tall: float, half_width: float) -> None:
    """Along the `pieces` of a line, as in `Run`."""
    if not (count := len(pieces)):
        return
    rng, run, about = world.rng, Run(world, pieces), world.rng.uniform
    looks = world.codes.leaves, 0, about(0.27, 0.52)
    if world.detail < _TOPIARY and rng.chance(0.4):  # clipped so hard that no pulse gets in
        half, soft = tall * rng.many.normal(0.5, about(0, 0.02), count), about(0.1, 0.7) * half_width
        (x, y), size = run.middle, (run.half + soft, half_width, half + 0.2)
        box = Rounded(*looks, x, y, run.level + half - 0.2, *size, soft, soft, soft, run.heading)
        return world.add_many(box._replace(taper=about(0, 0.05), paint=CLIPPED))
    unevenness = rng.scale(0.02, 0.2)
    leaves = rng.scale(1.2, 15), about(0.3, 0.5), about(-0.6, -0.1), unevenness, about(-2.5, -0.4)
    x, y = run.start[:, None] + np.array([[0.17], [0.5], [0.83]]) * run.span[:, None]
    wide, high = rng.many.lognormal(0, unevenness, (2, *x.shape))
    outline = x, y, run.heading, 0.3 + 0.5 * run.half, half_width * wide, run.level - 0.4, tall * high + 0.4
    world.add_many(Crown(*looks, *outline, *leaves, paint=LEAVES))
