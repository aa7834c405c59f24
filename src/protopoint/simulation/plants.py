"""Trees, shrubs, hedges and herbs."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from protopoint.simulation.world import PAVED, TENDED, VEGETATION, WILD, Crown, Plot, Rod, World

Range = tuple[float, float]


class Species(NamedTuple):
    height: Range
    spread: Range  # the crown's radius, as a share of the height at 15 m
    bole: Range  # the share of the height that is bare trunk
    density: Range
    waist: Range = (0.25, 0.55)
    taper: Range = (-0.2, 0.3)
    lumps: Range = (0.08, 0.22)
    fronds: int = 0


SPECIES = {
    "broadleaf": Species((5, 38), (0.16, 0.38), (0.08, 0.55), (0.25, 2.2)),
    "leafless": Species((6, 35), (0.16, 0.36), (0.15, 0.5), (0.06, 0.3)),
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
USUAL = {"broadleaf": 5, "leafless": 2.5, "spruce": 3, "young conifer": 1.3, "pine": 2, "poplar": 0.5, "scrub": 1.3,
         "rainforest": 0.5, "palm": 0.7, "evergreen": 3, "old growth": 1, "gum": 1}  # fmt: skip
_IN_SPRAYS = {"old growth": 0.75, "gum": 0.75, "pine": 0.25, "spruce": 0.12, "broadleaf": 0.1, "rainforest": 0.25}


def _sprays(world: World, crowns: Crown) -> Crown:
    """Each crown as separate boughs, often flat, with open air between them."""
    rng = world.rng
    up, out, turn, size = rng.many.random((4, rng.randint(10, 28), len(crowns.x)))
    up[0] = 1  # the leader
    reach = crowns.a * np.minimum(1.05 - up, 0.5 + 2 * up) ** np.clip(0.4 + 0.6 * crowns.taper, 0.2, 1)
    radius, turn = (0.3 + 0.35 * size) * reach + 0.3, math.tau * turn
    away, thick = np.sqrt(out) * (reach - 0.5 * radius), radius * rng.scale(0.2, 1.6)
    place = {"x": crowns.x + away * np.cos(turn), "y": crowns.y + away * np.sin(turn), "heading": turn}
    shape = {"a": radius, "b": radius * rng.uniform(0.45, 1), "height": thick, "taper": rng.uniform(-0.2, 0.6)}
    return crowns._replace(**place, **shape, z=crowns.z + up * crowns.height - thick, density=rng.scale(0.6, 8))


def _radius(spread: float, height: np.ndarray | float) -> np.ndarray | float:
    return spread * 15 * (height / 15) ** 0.7


def trees(world: World, x: np.ndarray, y: np.ndarray, name: str, height: np.ndarray | float, spread: float = 0) -> None:
    """One tree at each place where the land is free."""
    rng, species = world.rng, SPECIES[name]
    free = (world.read(world.use, x, y) < PAVED - 0.5) & (np.abs(np.array([x, y]) / world.size - 0.5) < 0.6).all(axis=0)
    x, y, height = x[free], y[free], np.broadcast_to(height, free.shape)[free]
    if not (count := len(x)):
        return

    def alike(limits: Range) -> np.ndarray:
        """Trees of one stand differ less than stands do."""
        return 0.65 * rng.uniform(*limits) + 0.35 * rng.many.uniform(*limits, count)

    def about(deviation: float) -> np.ndarray:
        return rng.many.lognormal(0, deviation, count)

    ids, foot = world.new_id(name, count) + np.arange(count), world.read(world.height, x, y)
    radius, bole = _radius(spread or rng.uniform(*species.spread), height) * about(0.13), alike(species.bole) * height
    top_x, top_y = (place + rng.many.normal(0, 0.025, count) * height for place in (x, y))
    oval, shine = about(0.1), rng.uniform(0.3, 0.5) * about(0.15)
    outline = top_x, top_y, rng.many.uniform(0, math.tau, count), radius * oval, radius / oval, foot + bole
    leaves = rng.scale(*species.density) * about(0.3), alike(species.waist), alike(species.taper), alike(species.lumps)
    crowns = Crown(VEGETATION, ids, shine, *outline, height - bole, *leaves, rng.uniform(-1.2, 0.5), species.fronds)
    world.add_many(_sprays(world, crowns) if count < 1500 and rng.chance(_IN_SPRAYS.get(name, 0)) else crowns)
    if world.detail < 0.7:
        girth, top = 0.04 + 0.008 * height, foot + 0.85 * height
        world.add_many(Rod(VEGETATION, ids, 0.3, x, y, foot, top_x, top_y, top, girth, 0.6))
    if world.detail < 0.35 and name in ("leafless", "broadleaf"):
        turn, reach, fork = rng.many.random((3, 5, count))
        start = (x + top_x) / 2, (y + top_y) / 2, foot + bole + 0.3 * fork * (height - bole)
        end = top_x + radius * reach * np.cos(math.tau * turn), top_y + radius * reach * np.sin(math.tau * turn)
        tip = foot + height - (0.1 + 0.5 * reach**2) * (height - bole)
        world.add_many(Rod(VEGETATION, ids, 0.3, *start, *end, tip, 0.3 * girth, 0.5))


def shrubs(world: World, x: np.ndarray, y: np.ndarray, height: float, up_to: int = TENDED) -> None:
    rng = world.rng
    free = world.read(world.use, x, y) < up_to + 0.5
    x, y, count = x[free], y[free], int(free.sum())
    tall = height * rng.many.lognormal(0, 0.35, count)
    a, b = (0.2 + tall * rng.uniform(0.4, 0.9)) * rng.many.lognormal(0, 0.22, (2, count))
    outline = x, y, rng.many.uniform(0, math.tau, count), a, b, world.read(world.height, x, y) - 0.15 * tall
    leaves = rng.scale(0.5, 7), 0.35, rng.uniform(-0.28, 0.3), rng.uniform(0.05, 0.22), rng.uniform(-2, 0.2)
    world.add_many(Crown(VEGETATION, 0, rng.uniform(0.3, 0.55), *outline, 1.15 * tall, *leaves))


def hedge(world: World, line: Plot, height: float, half_width: float) -> None:
    rng = world.rng
    count = max(1, round(line.a / 2))
    shine, clipped = rng.uniform(0.3, 0.55), rng.chance(0.6)
    leaves = rng.scale(1.2, 25), 0.4, -0.6 if clipped else -0.31, 0.03 if clipped else 0.18, rng.uniform(-2.5, -0.3)
    for k in range(count):
        piece = line.part(line.a * ((2 * k + 1) / count - 1), 0, 1.2 * line.a / count, half_width)
        if world.holds(piece, 3) and world.is_free(piece._replace(a=0.5, b=0.0)):
            tall = height * rng.gauss(1, 0.02 if clipped else 0.12)
            world.add(Crown(VEGETATION, 0, shine, *piece, world.ground(piece.x, piece.y) - 0.2, tall + 0.2, *leaves))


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
    apart = max(float(_radius(spread, height)) * rng.uniform(1.1, 1.9), 1.5 * world.detail, world.size / 150)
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
    apart = max(float(_radius(spread, height)) * rng.uniform(1.5, 3), 2 * world.detail)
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
