"""Where trees, shrubs, hedges and herbs grow in a landscape."""

import math
from collections.abc import Mapping

import numpy as np

from protopoint.simulation.aerial.sites import free_pieces
from protopoint.simulation.assets import shrubs as bushes
from protopoint.simulation.assets.trees import SPECIES, Planting, crown_radius, plant
from protopoint.simulation.codes import VEGETATION
from protopoint.simulation.world import PAVED, TENDED, WILD, Plot, Rod, Values, World

USUAL = {"broadleaf": 5, "leafless": 2.5, "spruce": 3, "young conifer": 1.3, "pine": 2, "poplar": 0.5, "scrub": 1.3,
         "rainforest": 0.5, "palm": 0.7, "evergreen": 3, "old growth": 1, "gum": 1}  # fmt: skip


def trees(world: World, x: np.ndarray, y: np.ndarray, name: str, height: Values, spread: float | None = None) -> None:
    """One tree at each place where the land is free."""
    free = (world.read(world.use, x, y) < PAVED - 0.5) & (np.abs(np.array([x, y]) / world.size - 0.5) < 0.6).all(axis=0)
    plant(world, Planting(name, x[free], y[free], np.broadcast_to(height, free.shape)[free], spread))


def shrubs(world: World, x: np.ndarray, y: np.ndarray, height: float, up_to: int = TENDED) -> None:
    rng = world.rng
    free = world.read(world.use, x, y) < up_to + 0.5
    tall = height * rng.many.lognormal(0, 0.35, free.sum())
    wide = (0.2 + tall * rng.uniform(0.35, 0.8)) * rng.many.lognormal(0, 0.2, len(tall))
    bushes.shrubs(world, x[free], y[free], tall, wide)


def hedge(world: World, line: Plot, height: float, half_width: float) -> None:
    bushes.hedge(world, free_pieces(world, line, TENDED), height, half_width)


def _scattered(world: World, apart: float, cover: float, wavelength: float) -> tuple[np.ndarray, np.ndarray]:
    """Places about `apart` from each other, in patches that take up the share `cover` of the land."""
    rng, reach = world.rng, 0.75 * world.size
    land = Plot(world.size / 2, world.size / 2, rng.angle(), reach, reach)
    x, y = (place + rng.many.normal(0, 0.3 * apart, len(place)) for place in land.at(*land.rows(apart, apart)))
    near = (np.minimum(x, y) > -3) & (np.maximum(x, y) < world.size + 3)
    x, y = x[near], y[near]
    keenness = rng.patches(x, y, wavelength) + rng.many.normal(0, rng.scale(0.05, 0.8), len(x))
    grows = keenness >= np.quantile(keenness, 1 - min(cover, 1)) if len(x) else np.zeros(0, bool)
    return x[grows], y[grows]


def woods(world: World, cover: float, kinds: Mapping[str, float]) -> None:
    """A stand of one or two species on wild land, with younger trees beneath and a few giants above."""
    rng = world.rng
    name, other = rng.pick(kinds), rng.pick(kinds)
    height = (rng.scale(*SPECIES[name].height) + rng.uniform(*SPECIES[name].height)) / 2
    spread = rng.uniform(*SPECIES[name].spread)
    apart = max(crown_radius(spread, height) * rng.uniform(1.1, 1.9), 1.5 * world.detail, world.size / 150)
    x, y = _scattered(world, apart, cover, rng.scale(30, 250))
    wild = world.read(world.use, x, y) < WILD + 0.5
    x, y = x[wild], y[wild]
    tall = height * np.exp(rng.uniform(0, 0.25) * rng.field(x, y, rng.scale(30, 150)))
    tall *= rng.many.lognormal(0, rng.uniform(0.05, 0.25), len(x))
    tall = np.minimum(tall * np.where(rng.many.random(len(x)) < rng.choice([0, 0.03]), 1.45, 1), 70)
    mixed = rng.many.random(len(x)) < rng.choice([0, 0.15, 0.4])
    trees(world, x[~mixed], y[~mixed], name, tall[~mixed], spread)
    trees(world, x[mixed], y[mixed], other, np.minimum(tall[mixed], SPECIES[other].height[1]))
    if world.detail < 0.5 and rng.chance(0.3):  # fallen trunks
        fallen = rng.many.random(len(x)) < rng.scale(0.02, 0.4)
        start = np.array([x[fallen], y[fallen]]) + apart / 2
        end = start + rng.many.normal(0, height / 4, start.shape)
        butt, tip = ((x, y, world.read(world.height, x, y) + 0.3) for x, y in (start, end))
        world.add_many(Rod(VEGETATION, 0, 0.4, *butt, *tip, 0.05 + 0.006 * height))
    if height > 10 and (name == "rainforest" or rng.chance(0.55)):
        young = rng.many.random(len(x)) < rng.uniform(0.3, 1)
        x, y = (place[young] + rng.many.normal(0, apart / 2, young.sum()) for place in (x, y))
        trees(world, x, y, other, tall[young] * rng.many.uniform(0.15, 0.55, len(x)))


def undergrowth(world: World, lushness: float) -> None:
    """Shrubs, and a layer of grass, heath or ferns, on wild land."""
    rng = world.rng
    for _ in rng.times(1.6 * lushness):
        height = rng.scale(0.4, 3.5)
        apart = max((0.6 + height) * rng.scale(0.8, 4), 1.5 * world.detail, world.size / 110)
        shrubs(world, *_scattered(world, apart, rng.scale(0.03, 0.8) * lushness, rng.scale(10, 90)), height, WILD)
    for _ in rng.times(lushness**2):
        height = rng.scale(0.1, 1.8)
        tall = height * np.clip(world.patches(rng.scale(4, 60)) + rng.uniform(-0.8, 1.4), 0, 1.2)
        grows = (world.use == WILD) & (tall > world.herbs)
        world.herbs[grows], world.herb_density[grows] = tall[grows], rng.scale(0.15, 7) / height


def orchard(world: World, plot: Plot) -> None:
    """Fruit trees, a plantation or vines, in rows."""
    rng = world.rng
    world.claim(plot, TENDED, rng.uniform(0.25, 0.55), rng.choice([0, 0.15, 0.3]), 3)
    if rng.chance(0.3) and plot.a * plot.b < 2500:
        height, half_width = rng.uniform(1.1, 3), rng.uniform(0.2, 0.5)
        for v in np.arange(1 - plot.b, plot.b, rng.uniform(2, 4)):
            hedge(world, plot.part(0, v, plot.a - 1, 0), height, half_width)
        return
    name = rng.choice(
        ["broadleaf", "scrub", "young conifer", "spruce", "palm", "poplar", "leafless", "gum", "evergreen"]
    )
    height, spread = min(rng.scale(*SPECIES[name].height), rng.uniform(4, 25)), rng.uniform(*SPECIES[name].spread)
    apart = max(crown_radius(spread, height) * rng.uniform(1.5, 3), 2 * world.detail)
    x, y = plot.at(*plot.rows(apart, apart * rng.uniform(1, 1.7)))
    trees(world, x, y, name, height * rng.many.lognormal(0, 0.1, len(x)), spread)


def field(world: World, plot: Plot) -> None:
    """A meadow, a crop or ploughed earth."""
    rng = world.rng
    crop = rng.scale(0.15, 2.8) if rng.chance(0.35) else 0
    world.claim(plot, TENDED, rng.uniform(0.2, 0.65), crop, rng.scale(0.3, 3) / max(crop, 0.5))
    if rng.chance(0.5):
        u, v = plot.local(world.x, world.y)
        inside = (np.abs(u) < plot.a) & (np.abs(v) < plot.b) & (world.use == TENDED)
        rows = np.sin(v[inside] * math.tau / max(rng.scale(0.7, 4), 2.6 * world.step))
        world.height[inside] += rng.scale(0.02, 0.13) * rows
        world.herbs[inside] *= rows > rng.uniform(-1.5, 0)
