"""Sports fields, which are as level as water, and the stands around them."""

import math

import numpy as np

from protopoint.simulation.aerial import sites
from protopoint.simulation.codes import BUILDING
from protopoint.simulation.world import BUILT, PAVED, TENDED, Block, Plot, World


def pitch(world: World, plot: Plot) -> None:
    rng = world.rng
    field = plot.within(rng, min(rng.uniform(18, 60), 0.7 * plot.a), min(rng.uniform(10, 40), 0.7 * plot.b))
    if not world.is_free(field):
        return
    level = world.span(world.height, field)[0] - rng.choice([0, rng.uniform(0, 6)])
    world.grade(field.grown(3), level, bank=rng.scale(0.4, 3), reach=20)
    world.claim(field.grown(3), rng.choice([PAVED, TENDED]), rng.scale(0.02, 0.6))  # dark turf returns little
    if rng.chance(0.5):
        _stands(world, field.grown(rng.uniform(3, 10)), level)
    for side in field.grown(3).sides():
        sites.post(world, side.part(side.a, 0, 0, 0))
        if rng.chance(0.5):
            sites.fence(world, side, up_to=PAVED)


def _stands(world: World, inner: Plot, level: float) -> None:
    """Rows of seats that rise from a low wall, perhaps under a roof."""
    rng = world.rng
    depth, rake, wall = rng.scale(4, 35), rng.uniform(0.3, 0.7), rng.uniform(0.5, 3)
    paint = BUILDING, world.new_id("stand"), rng.scale(0.1, 0.7)
    sides, count = rng.sample(list(inner.sides()), rng.choice([1, 2, 4, 4])), math.ceil(depth / 0.9)
    for side in sides:
        out, long = depth * (np.arange(count) + 0.5) / count, side.a + depth * (len(sides) == 4)
        rows = side.part(0, -out, side.a + out * (len(sides) == 4), depth / count / 2)
        world.add_many(Block(*paint, *rows, level - 2, 2 + wall + rake * out))
        world.claim(side.part(0, -depth / 2, long, depth / 2), BUILT)
        if rng.chance(0.4):
            roof = side.part(0, -0.6 * depth, side.a, 0.45 * depth)
            world.add(Block(*paint, *roof, level + wall + rake * depth + 4, 0.5, tilt_b=rng.uniform(0, 0.15)))
