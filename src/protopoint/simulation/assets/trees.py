"""Trees: a stem, limbs and a crown of foliage. Many are built at once, so most values here are arrays."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.simulation.assets.thing import FULL, LEAVES, ROUGH
from protopoint.simulation.rng import Range, Rng
from protopoint.simulation.world import Crown, Rod, Rounded, Values, World

# The coarsest detail at which each part is built, in metres
_STEMS, _LIMBS, _BOUGHS = 0.7, 0.35, 0.12
_MOST_IN_SPRAYS = 1500  # trees


class Species(NamedTuple):
    height: Range
    spread: Range  # the crown's radius, as a share of the height at 15 m
    bole: Range  # the share of the height that is bare trunk
    density: Range
    waist: Range = (0.25, 0.55)
    taper: Range = (-0.2, 0.3)
    lumps: Range = (0.08, 0.25)
    fronds: int = 0


SPECIES = {
    "broadleaf": Species((5, 38), (0.16, 0.38), (0.08, 0.55), (0.25, 2.4)),
    "leafless": Species((6, 35), (0.16, 0.36), (0.15, 0.5), (0.04, 0.3)),
    "spruce": Species((6, 55), (0.075, 0.22), (0.03, 0.5), (0.4, 3.0), (0.04, 0.2), (0.65, 1), (0.05, 0.16)),
    "young conifer": Species((1.8, 8), (0.1, 0.22), (0.0, 0.12), (1.0, 5.0), (0.05, 0.25), (0.4, 1), (0.03, 0.12)),
    "pine": Species((7, 42), (0.1, 0.28), (0.3, 0.72), (0.3, 1.6), (0.2, 0.45), (0.1, 0.7)),
    "poplar": Species((8, 32), (0.07, 0.15), (0.04, 0.2), (0.5, 3.0), (0.2, 0.4), (0, 0.4)),
    "rainforest": Species((14, 48), (0.2, 0.38), (0.45, 0.72), (0.6, 5.0), (0.25, 0.45), (-0.25, 0.1)),
    "scrub": Species((2, 9), (0.25, 0.45), (0.0, 0.25), (0.6, 4.0)),
    "thicket": Species((2.5, 12), (0.22, 0.4), (0.1, 0.55), (1.5, 7.0), (0.3, 0.6), (-0.28, 0), (0.05, 0.15)),
    "evergreen": Species((2.5, 14), (0.18, 0.4), (0.0, 0.12), (5.0, 25.0), (0.05, 0.4), (-0.3, 0.7), (0.03, 0.15)),
    "old growth": Species((35, 70), (0.09, 0.17), (0.2, 0.55), (0.1, 2.0), (0.04, 0.3), (0.3, 1), (0.2, 0.5)),
    "gum": Species((12, 50), (0.09, 0.24), (0.55, 0.82), (0.15, 1.0), (0.4, 0.75), (-0.2, 0.2), (0.2, 0.4)),
    "palm": Species((5, 24), (0.17, 0.27), (0.68, 0.82), (1.5, 4.0), (0.05, 0.15), (0, 0.1), (0, 0), 13),
}
_FORKED = "broadleaf", "leafless", "scrub"
_IN_SPRAYS = {"old growth": 0.75, "gum": 0.75, "pine": 0.25, "spruce": 0.12, "broadleaf": 0.1, "rainforest": 0.25}


class Planting(NamedTuple):
    """Trees of one species."""

    name: str
    x: ndarray
    y: ndarray
    height: ndarray
    spread: Values = None  # as in Species, from which these two are drawn if they are not given
    bole: Values = None  # metres
    variety: float = 0.35  # 0 makes them all alike, and 1 draws each by itself


def crown_radius(spread: Values, height: Values) -> Values:
    return spread * 15 * (height / 15) ** 0.7


def plant(world: World, trees: Planting) -> None:
    rng, species, height = world.rng, SPECIES[trees.name], trees.height
    if not (count := len(height)):
        return

    def alike(limits: Range) -> ndarray:
        return rng.alike(limits, count, trees.variety)

    def about(deviation: float) -> ndarray:
        return rng.many.lognormal(0, deviation, count)

    ids = world.new_id(trees.name, count) + np.arange(count) if world.numbers_trees else np.zeros(count)
    foot = np.array([trees.x, trees.y, world.read(world.height, trees.x, trees.y)])
    lean = np.vstack([rng.many.normal(0, 0.025, (2, count)), np.ones(count)])
    bole = alike(species.bole) * height if trees.bole is None else trees.bole
    radius = crown_radius(rng.uniform(*species.spread) if trees.spread is None else trees.spread, height) * about(0.13)

    x, y, _ = foot + lean * height
    oval, shine = about(0.1), alike((0.25, 0.5)) * about(0.1)
    outline = x, y, rng.many.uniform(0, math.tau, count), radius * oval, radius / oval, foot[2] + bole, height - bole
    density = np.exp(alike((math.log(species.density[0]), math.log(species.density[1])))) * about(0.2)
    leaves = density, alike(species.waist), alike(species.taper), alike(species.lumps), alike((-1.2, 0.5))
    crowns = Crown(world.codes.leaves, ids, shine, *outline, *leaves, species.fronds, LEAVES)
    in_sprays = count < _MOST_IN_SPRAYS and rng.chance(_IN_SPRAYS.get(trees.name, 0))
    world.add_many(_sprays(rng, crowns) if in_sprays else crowns)

    wood = _Wood(world, ids, alike((0.15, 0.45)), 0.03 + alike((0.005, 0.024)) * 15 * (height / 15) ** 0.8)
    fork = _stem(wood, foot, lean, bole, height)
    if trees.name in _FORKED:
        _limbs(wood, fork, crowns)


def _sprays(rng: Rng, crowns: Crown) -> Crown:
    """Each crown as separate boughs, often flat, with open air between them."""
    up, out, turn, size = rng.many.random((4, rng.randint(10, 28), len(crowns.x)))
    up[0] = 1  # the leader
    reach = crowns.a * np.minimum(1.05 - up, 0.5 + 2 * up) ** np.clip(0.4 + 0.6 * crowns.taper, 0.2, 1)
    radius, turn = (0.3 + 0.35 * size) * reach + 0.3, math.tau * turn
    away, thick = np.sqrt(out) * (reach - 0.5 * radius), radius * rng.scale(0.2, 1.6)
    place = {"x": crowns.x + away * np.cos(turn), "y": crowns.y + away * np.sin(turn), "heading": turn}
    shape = {"a": radius, "b": radius * rng.uniform(0.45, 1), "height": thick, "taper": rng.uniform(-0.2, 0.6)}
    return crowns._replace(**place, **shape, z=crowns.z + up * crowns.height - thick, density=rng.scale(0.6, 8))


class _Wood(NamedTuple):
    """By tree."""

    world: World
    ids: ndarray
    shine: ndarray
    girth: ndarray  # the stem's radius

    def add(self, label: int, start: Values, end: Values, thickness: float, where: Values) -> None:
        """Each end is x, y and z. `thickness` is a share of the stem's."""
        (x, y, z), (to_x, to_y, to_z) = start, end
        rods = Rod(label, self.ids, self.shine, x, y, z, to_x, to_y, to_z, thickness * self.girth, paint=ROUGH)
        self.world.add_many(rods, where)


def _stem(wood: _Wood, foot: ndarray, lean: ndarray, bole: ndarray, height: ndarray) -> ndarray:
    """Flared at its foot and a little crooked. Within the crown it counts as foliage. Returns where it forks."""
    world, many, count = wood.world, wood.world.rng.many, len(height)
    trunk, detail = world.codes.trunk, world.detail_at(foot[0], foot[1])
    aside = np.array([[1], [1], [0]]) * many.normal(size=(3, 3, count))
    fork = foot + lean * (bole + many.uniform(0, 0.4, count)) + 0.03 * bole * aside[0]
    fork += 0.03 * np.minimum(bole, 3) * aside[0] ** 3  # a few lean or bend far more than the rest
    knee = (foot + fork) / 2 + 0.035 * (aside[1] + aside[1] ** 3)
    heart, top = foot + lean * (bole + 0.25 * (height - bole)), foot + lean * (bole + 0.8 * (height - bole))
    for start, end, thickness in ((foot, knee, 1.0), (knee, fork, 0.9), (fork, heart, 0.7)):
        wood.add(trunk, start, end, thickness, detail < _STEMS)
    wood.add(world.codes.leaves, heart, top, 0.35, detail < _STEMS)
    has_twin = (detail < _LIMBS) & (many.random(count) < 0.15)
    wood.add(trunk, foot, foot + lean * (bole + 0.5) + 0.25 * np.minimum(bole, 3) * aside[2], 0.7, has_twin)

    wide, half = 1.6 * wood.girth, many.uniform(0.25, 0.5, count)
    shape = foot[0], foot[1], foot[2] + half - 0.3, wide, wide, half, FULL, FULL
    world.add_many(Rounded(trunk, wood.ids, wood.shine, *shape, taper=0.4, paint=ROUGH), detail < _BOUGHS)
    return fork


def _limbs(wood: _Wood, fork: ndarray, crowns: Crown) -> None:
    """Up to five. Seen from close by, each carries a bough of its own."""
    world, detail = wood.world, wood.world.detail_at(fork[0], fork[1])
    turn, out, up, size, luck = world.rng.many.random((5, 5, len(wood.ids)))
    reach, grown = (0.4 + 0.45 * out) * crowns.a, luck < 0.7
    x, y = crowns.x + reach * np.cos(math.tau * turn), crowns.y + reach * np.sin(math.tau * turn)
    z = crowns.z + (0.15 + 0.45 * up) * crowns.height
    elbow = 0.6 * fork[0] + 0.4 * x, 0.6 * fork[1] + 0.4 * y, (fork[2] + z) / 2
    wood.add(world.codes.trunk, fork, elbow, 0.5, grown & (detail < _LIMBS))
    wood.add(world.codes.leaves, elbow, (x, y, z), 0.25, grown & (detail < _LIMBS))

    wide = (0.3 + 0.2 * size) * crowns.a
    low = np.maximum(z - 1.4 * wide, crowns.z - 0.5)
    world.add_many(crowns._replace(x=x, y=y, a=wide, b=wide, z=low, height=2 * wide), grown & (detail < _BOUGHS))
