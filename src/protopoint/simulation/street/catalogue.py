"""The named things of no class: how each is built, its size, and where and in what company it stands."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from protopoint.simulation.rng import Rng
from protopoint.simulation.street import fixtures, refuse, roadworks, strays
from protopoint.simulation.street.place import Thing

Range = tuple[float, float]


class Entry(NamedTuple):
    weight: float
    build: Callable[[Thing, Rng, float, float, float], None]
    length: Range  # metres
    width: Range | None  # None for a round thing
    height: Range
    settings: Mapping[str, float]  # those of `spots`, with their weights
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
    "rubble": Entry(0.6, refuse.rubble, (0.9, 3.5), (0.8, 2.5), (0.25, 1.2), _WILD, tidy=False),
    "bench": Entry(1.3, fixtures.bench, (1.1, 2.6), (0.38, 0.65), (0.7, 1.05), _WALL, 2, (0.3, 3)),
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
