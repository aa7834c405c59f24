"""Loose things of no class: the named ones, with their sizes and places, and members of the random families."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from protopoint.simulation.assets import fixtures, refuse, roadworks, strays
from protopoint.simulation.assets.families import Part, footprint, member
from protopoint.simulation.assets.thing import GLOSS, MATT, REFLECTOR, ROUGH, WIRY, Thing
from protopoint.simulation.rng import Range, Rng
from protopoint.simulation.world import Plot, World

Looks = dict[str, Any]


class Entry(NamedTuple):
    weight: float
    build: Callable[[Thing, Rng, float, float, float], None]
    length: Range  # metres
    width: Range | None  # None for a round thing
    height: Range
    settings: Mapping[str, float]  # those of `street.spots`, with their weights
    most: int = 1  # in a group
    gap: Range = (0.02, 0.4)  # between those of a group
    tidy: bool = True  # in rows, and square to the road or the wall


_WORKS = {"kerb": 3, "lane": 2, "road": 1, "sidewalk": 2, "grass": 0.5, "car": 0.5}
_WALK = {"sidewalk": 5, "pole": 1, "grass": 0.7, "wall": 1}
_WALL = {"wall": 5, "sidewalk": 3, "grass": 0.7, "pole": 0.5, "kerb": 0.3}
_DUMPED = {"wall": 2, "sidewalk": 2, "lane": 1.5, "kerb": 1, "grass": 1.5, "thing": 2, "pole": 0.5}
_WILD = {"grass": 5, "lane": 1, "kerb": 0.7, "sidewalk": 0.7}

CATALOGUE = {
    "cone": Entry(2.2, roadworks.cone, (0.24, 0.5), None, (0.3, 1.05), _WORKS, 7, (0.3, 4)),
    "barrel": Entry(0.9, roadworks.barrel, (0.45, 0.8), None, (0.7, 1.2), _WORKS, 4, (0.05, 4)),
    "barricade": Entry(1, roadworks.barricade, (0.6, 2.8), (0.35, 0.8), (0.7, 1.6), _WORKS, 3),
    "beacon": Entry(0.8, roadworks.beacon, (0.3, 0.8), (0.25, 0.45), (0.7, 1.4), _WORKS, 5, (0.5, 4)),
    "concrete barrier": Entry(0.4, roadworks.concrete_barrier, (0.9, 2.5), (0.4, 0.7), (0.5, 1.0), _WORKS, 3, (0.1, 1)),
    "A-frame sign": Entry(1, roadworks.a_frame, (0.35, 0.8), (0.4, 1.0), (0.6, 1.4), _WALK | {"kerb": 2}),
    "warning triangle": Entry(0.2, roadworks.warning_triangle, (0.2, 0.5), (0.4, 0.9), (0.35, 0.8), _WORKS),
    "wheelie bin": Entry(2.2, refuse.wheelie_bin, (0.42, 0.75), (0.5, 0.85), (0.85, 1.25), _WALL, 4),
    "litter bin": Entry(1.8, refuse.litter_bin, (0.3, 0.75), None, (0.6, 1.3), _WALK, 2),
    "dumpster": Entry(0.8, refuse.dumpster, (1.1, 3), (0.75, 1.7), (1, 1.7), _WALL, 2),
    "carton": Entry(0.8, refuse.carton, (0.25, 1), (0.2, 0.7), (0.15, 0.9), _DUMPED, 3, tidy=False),
    "bag": Entry(0.8, refuse.bag, (0.3, 0.8), (0.25, 0.6), (0.25, 0.8), _DUMPED, 4, (0.01, 0.1), False),
    "pallet": Entry(0.6, refuse.pallet, (0.8, 1.4), (0.6, 1.2), (0.12, 0.18), _DUMPED, 2, tidy=False),
    "tyre": Entry(0.6, refuse.tyre, (0.55, 1.15), None, (0.15, 0.28), _DUMPED, 2, tidy=False),
    "rock": Entry(0.9, refuse.rock, (0.3, 1.4), (0.3, 1), (0.15, 0.8), _WILD, 4, (0.1, 2), False),
    "log": Entry(0.6, refuse.log, (0.7, 4), (0.3, 0.5), (0.14, 0.55), _WILD, 2, tidy=False),
    "bale": Entry(0.1, refuse.bale, (1.1, 1.3), (1.2, 1.6), (1.2, 1.6), {"grass": 1}, 4, (0.05, 3)),
    "rubble": Entry(0.6, refuse.rubble, (0.9, 3.5), (0.8, 2.5), (0.25, 1.2), _WILD, tidy=False),
    "bench": Entry(3, fixtures.bench, (1.1, 3.5), (0.38, 0.8), (0.7, 1.1), _WALL | {"grass": 3}, 4, (0.02, 3)),
    "low bench": Entry(1.2, fixtures.low_bench, (1.2, 5), (0.35, 0.8), (0.38, 0.7), _WALK | {"grass": 3}, 3, (0.02, 2)),
    "shelter": Entry(0.3, fixtures.shelter, (2.5, 5), (1.1, 1.7), (2.2, 2.7), {"sidewalk": 3, "grass": 1}),
    "booth": Entry(0.3, fixtures.cabinet, (0.8, 1.5), (0.3, 1.3), (1.9, 2.8), _WALK),
    "hydrant": Entry(1.3, fixtures.hydrant, (0.26, 0.48), None, (0.5, 1.1), _WALK),
    "cabinet": Entry(1.5, fixtures.cabinet, (0.35, 1.9), (0.22, 0.8), (0.6, 1.9), _WALL, 2),
    "mailbox": Entry(1, fixtures.mailbox, (0.3, 0.65), (0.28, 0.6), (1, 1.6), _WALK, 2),
    "parking meter": Entry(1, fixtures.parking_meter, (0.15, 0.4), (0.12, 0.25), (1.15, 1.65), _WALK, 3, (3, 7)),
    "newspaper box": Entry(0.6, fixtures.newspaper_box, (0.35, 0.6), (0.3, 0.55), (0.8, 1.35), _WALK, 4, (0.02, 0.2)),
    "planter": Entry(1.2, fixtures.planter, (0.4, 1.6), (0.35, 0.9), (0.3, 0.95), _WALL, 3, (0.2, 3)),
    "bike rack": Entry(0.8, fixtures.bike_rack, (0.04, 0.08), (0.4, 1.1), (0.65, 1.05), _WALK, 5, (0.6, 1.3)),
    "table": Entry(0.5, fixtures.table, (0.55, 1.3), (0.55, 0.85), (0.68, 1.1), _WALL, 3, (1.2, 2)),
    "chair": Entry(0.4, fixtures.chair, (0.38, 0.58), (0.38, 0.55), (0.72, 1), _WALL, 3, tidy=False),
    "pram": Entry(0.4, strays.pram, (0.75, 1.15), (0.42, 0.65), (0.9, 1.15), _WALK | {"lane": 1}, tidy=False),
    "trolley": Entry(0.4, strays.trolley, (0.7, 1.15), (0.42, 0.65), (0.9, 1.15), _DUMPED, tidy=False),
    "dog": Entry(0.6, strays.dog, (0.55, 1.2), (0.15, 0.3), (0.35, 0.85), _WALK | {"lane": 2}, tidy=False),
}


class Item(NamedTuple):
    """A thing that has yet to find its place."""

    kind: str | int
    a: float
    b: float
    tall: float
    build: Callable[[Thing], None]
    looks: Looks

    def stand(self, world: World, at: Plot, label: int | None = None) -> None:
        """As clutter, unless it is given a `label`."""
        plot, label = at._replace(a=self.a, b=self.b), label or world.codes.clutter
        self.build(Thing(world, plot, label, **self.looks, rolls=self.a > 0.4, kind=self.kind))


def draw(rng: Rng, kind: str) -> Item:
    entry = CATALOGUE[kind]
    a = rng.scale(*entry.length) / 2
    b = rng.scale(*entry.width) / 2 if entry.width else a
    tall = rng.scale(*entry.height)
    looks = {"shine": rng.uniform(0.04, 0.65), "paint": rng.choice([MATT, MATT, MATT, GLOSS])}
    return Item(kind, a, b, tall, lambda thing: entry.build(thing, rng, a, b, tall), looks)


def add(world: World, at: Plot, kind: str) -> None:
    """Where there is room."""
    item = draw(world.rng, kind)
    if world.take(at._replace(a=item.a, b=item.b)):
        item.stand(world, at)


def members(rng: Rng, family: int, sizes: Range, count: int) -> list[Item]:
    """Of a family of random shapes, all in the same paints."""
    tones = [_looks(rng)] * 3 if rng.chance(0.5) else [_looks(rng) for _ in range(3)]
    drawn = [member(family, rng, sizes) for _ in range(count)]
    return [Item(family, *footprint(parts), partial(_build_member, parts, tones), tones[0]) for parts in drawn]


def _looks(rng: Rng) -> Looks:
    paint = rng.pick({MATT: 6, ROUGH: 1.5, GLOSS: 1.2, WIRY: 0.4, REFLECTOR: 0.8})
    if paint == REFLECTOR:
        return {"shine": rng.uniform(0.55, 1), "paint": paint}
    return {"shine": rng.uniform(0.02, 0.45 if rng.chance(0.7) else 0.9), "paint": paint}


def _build_member(parts: list[Part], tones: list[Looks], thing: Thing) -> None:
    for part in parts:
        u, v, w = part.centre
        a, b, c = part.halves
        turns = {"heading": part.heading, "pitch": part.pitch, "roll": part.roll}
        thing.box(u, v, w - c, w + c, a, b, part.radii, **turns, **tones[part.tone % len(tones)])
