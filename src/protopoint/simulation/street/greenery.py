"""Where trees, shrubs and hedges stand in a street. Trees and shrubs are noted as they come, and built together."""

import math
from itertools import groupby

import numpy as np

from protopoint.simulation.assets import shrubs, trees
from protopoint.simulation.assets.thing import ROUGH, Thing
from protopoint.simulation.street.place import CLUTTER, Place, Shrub, Tree
from protopoint.simulation.world import BUILT, Plot

_USUAL = {"broadleaf": 10, "leafless": 1, "spruce": 1.5, "pine": 1, "poplar": 0.5, "scrub": 2, "palm": 0.2}


def tree(place: Place, at: Plot, pruned: bool = False) -> None:
    """A `pruned` one leaves headroom."""
    rng, about = place.rng, place.rng.uniform
    if not place.take(at._replace(a=0.25, b=0.25), 0.1):
        return
    name = rng.pick(_USUAL)
    species = trees.SPECIES[name]
    height, spread = rng.scale(max(species.height[0] - 1, 3.5), min(species.height[1], 22)), about(*species.spread)
    bole = min(about(1.9, 4) if pruned else about(0.7, 3.2), 0.55 * height)
    if name in ("pine", "palm"):
        bole = about(*species.bole) * height
    if place.remoteness(at.x, at.y) < 1.4 * trees.crown_radius(spread, height) + 1.5:
        bole = max(bole, 3.2)  # or the scanner would be among its leaves
        height = max(height, bole + 2)
    place.trees.append(Tree(name, at.x, at.y, height, spread, bole))
    if pruned and height < 8 and rng.chance(0.3):
        stakes = Thing(place, at._replace(heading=rng.angle()), CLUTTER, about(0.15, 0.45), ROUGH, kind="tree stakes")
        for turn in (0, 2.1, 4.2):
            u, v = 0.4 * math.cos(turn), 0.4 * math.sin(turn)
            stakes.rod((u, v, 0), (0.8 * u, 0.8 * v, bole - 0.2), 0.04)


def bed(place: Place, plot: Plot) -> None:
    """Low shrubs, often round a tree."""
    rng = place.rng
    if rng.chance(0.75):
        tree(place, plot, pruned=True)
    place.claim(plot, BUILT)
    tall = rng.scale(0.25, 0.9)
    for _ in range(round(7 * plot.a * plot.b)):
        shrub(place, plot.within(rng, 0.3, 0.3), tall * rng.uniform(0.7, 1.2), wide=rng.uniform(0.4, 0.7))


def shrub(place: Place, at: Plot, tall: float, wide: float = 0.0) -> None:
    about = place.rng.uniform
    wide = wide or (0.15 + tall * about(0.15, 0.65)) * about(0.85, 1.2)
    if place.holds(at) and place.span(place.away, at._replace(a=0.7 * wide, b=0.7 * wide))[0] >= 0.5 * tall - 0.3:
        place.overgrow(at._replace(a=0.85 * wide, b=0.85 * wide))
        place.shrubs.append(Shrub(at.x, at.y, tall, wide))


def hedge(place: Place, pieces: np.ndarray, half_width: float) -> None:
    for x0, y0, x1, y1 in pieces.tolist():
        place.overgrow(Plot.between(x0, y0, x1, y1, half_width + 0.2))
    shrubs.hedge(place, pieces, place.rng.scale(0.6, 3.0), half_width)


def grow(place: Place) -> None:
    """Builds all that were noted."""
    for name, alike in groupby(sorted(place.trees), key=lambda tree: tree.name):
        x, y, height, spread, bole = np.array([tree[1:] for tree in alike]).T
        trees.plant(place, trees.Planting(name, x, y, height, spread, bole, variety=1))
    x, y, tall, wide = np.reshape(place.shrubs, (-1, len(Shrub._fields))).T
    shrubs.shrubs(place, x, y, tall, wide, variety=1)
