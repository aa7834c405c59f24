"""The kinds of landscape, and how one is put together."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from protopoint.simulation.aerial import buildings, sites, terrain, vegetation, ways
from protopoint.simulation.aerial.buildings import farm, houses, old_town, park, skyscrapers, towers, village, works
from protopoint.simulation.aerial.sites import car_park, solar_farm, yard
from protopoint.simulation.aerial.sports import pitch
from protopoint.simulation.aerial.terrain import (
    bank,
    bastion,
    cliff,
    dunes,
    gullies,
    platform,
    quarry,
    retaining_walls,
    rocks,
    terraces,
)
from protopoint.simulation.aerial.vegetation import orchard
from protopoint.simulation.assets import power
from protopoint.simulation.rng import Range, Rng
from protopoint.simulation.world import Plot, World

LandUse = Callable[[World, Plot], None]
Feature = Callable[[World], object]


@dataclass(frozen=True)
class Landscape:
    """A feature's number is how many there are, on average: 1 or more is certain."""

    weight: float  # how often it is drawn
    slope: Range
    landforms: Mapping[Feature, float] = field(default_factory=dict)
    uses: Mapping[LandUse | None, float] = field(default_factory=dict)  # of parcels; None stays wild
    parcel: Range = (50, 220)  # metres
    streets: float = 0.1  # the share of parcel edges
    woods: Range = (0.0, 0.5)  # the share of wild land
    species: Mapping[str, float] = field(default_factory=lambda: vegetation.USUAL)
    lushness: float = 0.8
    water: float = 0.27
    waters: Mapping[Feature, float] = field(
        default_factory=lambda: {terrain.river: 3, terrain.lake: 2, terrain.sea: 0.6}
    )
    bridges: float = 0.06  # over land; most rivers have one too
    roads: float = 0.5
    railways: float = 0.04
    pylons: float = 0.12
    poles: float = 0.12
    bare: float = 0.025  # the chance that there is nothing but the land and the great works
    matched: float = 0.0  # the chance that a drone's camera surveys it, whatever scanner was drawn
    roof: Range | None = None  # the length of one great roof


_TOWN: dict[LandUse | None, float] = {houses: 2, old_town: 1, towers: 1, works: 1, park: 0.6, car_park: 0.4, None: 0.5}
_COUNTRY: dict[LandUse | None, float] = {vegetation.field: 6, orchard: 1.6, farm: 1.5, solar_farm: 0.4, None: 2.5}
_REMOTE: dict[LandUse | None, float] = {None: 12, farm: 1, vegetation.field: 0.7, orchard: 0.4}
_DRAINS: dict[Feature, float] = {terrain.ditches: 3, terrain.lake: 1, terrain.river: 1}
_SHORE: dict[Feature, float] = {dunes: 0.3, rocks: 0.5, platform: 0.6, bastion: 0.3}
_SEA: dict[Feature, float] = {terrain.sea: 1, terrain.island: 0.6}
_BUILT_UP = {
    "parcel": (40, 130),
    "streets": 0.9,
    "roads": 0.1,
    "landforms": {bank: 0.7, platform: 0.2, bastion: 0.06, retaining_walls: 0.2},
}


def _town(weight: float, slope: Range, uses: Mapping[LandUse | None, float], **others: object) -> Landscape:
    return Landscape(weight, slope, uses={**_TOWN, **uses}, **{**_BUILT_UP, **others})  # type: ignore[arg-type]


LANDSCAPES = {
    "suburb": _town(10, (0.004, 0.12), {houses: 14}, poles=0.3),
    "hillside": _town(
        9, (0.15, 0.6), {houses: 14, None: 5}, landforms={terraces: 0.3, retaining_walls: 0.6, bank: 1, cliff: 0.15}
    ),
    "village": Landscape(
        20, (0.004, 0.15), {bank: 0.3}, {village: 5, park: 1}, streets=0.35, water=0.08, roads=0.1, matched=0.8
    ),
    "old-town": _town(8, (0.004, 0.14), {old_town: 16}, water=0.3, pylons=0.02, poles=0.05),
    "city": _town(4, (0.004, 0.08), {towers: 7}, bridges=0.15, pylons=0.03),
    "downtown": _town(2, (0.004, 0.06), {skyscrapers: 8, towers: 3}, bridges=0.15, pylons=0, poles=0),
    "stadium": _town(2.5, (0.004, 0.1), {pitch: 12, car_park: 2}, parcel=(90, 260), pylons=0.02),
    "industry": _town(5, (0.003, 0.05), {works: 10, yard: 1, solar_farm: 0.5}, parcel=(60, 220), railways=0.15),
    "station": _town(2.5, (0.003, 0.06), {old_town: 3, works: 2}, railways=1, bridges=0.4),
    "interchange": _town(4, (0.004, 0.12), {None: 8, vegetation.field: 3}, streets=0.3, bridges=1.4, water=0.1),
    "hall": _town(7, (0.002, 0.04), {vegetation.field: 8, None: 3}, streets=0.3, roof=(35, 300), water=0.05, bare=0.3),
    "farmland": Landscape(8, (0.003, 0.18), {bank: 1.2, terraces: 0.1, platform: 0.15}, _COUNTRY, poles=0.2),
    "polder": Landscape(4, (0.0005, 0.003), {}, _COUNTRY, water=1.3, waters=_DRAINS, pylons=0.3),
    "coast": Landscape(4, (0.005, 0.2), _SHORE, {**_TOWN, None: 10}, water=1, waters=_SEA),
    "fort": Landscape(
        5, (0.005, 0.2), {bastion: 1.2, bank: 1, rocks: 0.3}, {None: 8, park: 2, houses: 1}, water=0.5, waters=_SEA
    ),
    "corridor": Landscape(4, (0.005, 0.3), {bank: 0.7}, {**_COUNTRY, None: 9}, woods=(0.1, 1.2), pylons=1),
    "forest": Landscape(10, (0.02, 0.45), {bank: 0.7, gullies: 0.3, rocks: 0.3}, _REMOTE, woods=(0.6, 1.5), lushness=1),
    "mountain": Landscape(
        10, (0.4, 1.2), {gullies: 0.6, rocks: 0.5, cliff: 0.35}, woods=(0.3, 1.6), lushness=1.2, water=0.06,
        railways=0,
    ),
    "rainforest": Landscape(
        4, (0.08, 1.0), {gullies: 0.7}, woods=(1, 2), species={"rainforest": 6, "scrub": 1, "palm": 1}, lushness=2,
        water=0.1, roads=0.15, railways=0,
    ),
    "old-growth": Landscape(
        3.5, (0.15, 0.9), {gullies: 0.6}, woods=(0.5, 1.5), species={"old growth": 3, "spruce": 1, "gum": 1.5},
        lushness=2.2, water=0.05, railways=0, pylons=0.03, poles=0.02,
    ),
    "thicket": Landscape(3, (0.1, 1.1), {gullies: 0.6}, woods=(0.7, 2), species={"thicket": 1}, lushness=1.6),
    "cliffs": Landscape(5, (0.01, 0.4), {cliff: 1.4, rocks: 0.5, platform: 0.5}, _REMOTE, woods=(-0.4, 0.9), bare=0.2),
    "quarry": Landscape(5, (0.02, 0.3), {quarry: 1.3, platform: 0.6}, {**_REMOTE, works: 1}, woods=(-0.1, 0.9)),
    "terraces": Landscape(4, (0.12, 0.6), {terraces: 1, bank: 0.5}, {**_COUNTRY, None: 6, houses: 1}, water=0.05),
    "desert": Landscape(
        3, (0.005, 0.4), {dunes: 0.4, rocks: 0.6, platform: 1, gullies: 0.6}, {None: 14, solar_farm: 1, farm: 1},
        woods=(-0.1, 0.1), species={"scrub": 3, "young conifer": 2, "palm": 1}, lushness=0.6, water=0.03,
    ),
}  # fmt: skip


def _repeats(rng: Rng, mean: float) -> range:
    return range(int(mean + rng.random()))


def _parcels(rng: Rng, plot: Plot, size: float, edges: list[Plot]) -> Iterator[Plot]:
    """Halves a plot until its parts are about `size` long, and notes the cuts in `edges`."""
    if plot.b > plot.a:
        plot = plot.part(0, 0, plot.b, plot.a, math.pi / 2)
    if 2 * plot.a < size * rng.uniform(0.9, 1.6):
        yield plot
        return
    cut, gap = plot.a * rng.uniform(-0.3, 0.3), rng.uniform(2.2, 6)
    edges.append(plot.part(cut, 0, plot.b + 3, gap, math.pi / 2))
    for side in (-1, 1):
        half = (plot.a - side * cut - gap - 1) / 2
        yield from _parcels(rng, plot.part(side * (plot.a - half), 0, half, plot.b), size, edges)


def build(world: World, landscape: Landscape, roof_size: float | None = None) -> None:
    rng, middle = world.rng, world.size / 2
    land = Plot(middle + rng.uniform(-20, 20), middle + rng.uniform(-20, 20), rng.angle(), 0, 0)
    land = land.grown(1.5 * middle + 30)

    # The land and its waters.
    level = landscape.slope[0] <= 0.01 and rng.chance(0.13)  # as an airfield or a salt pan is, yet no water
    terrain.relief(world, 0 if level else rng.scale(*landscape.slope))
    for landform, mean in landscape.landforms.items():
        for _ in _repeats(rng, mean):
            landform(world)
    for _ in _repeats(rng, landscape.water):
        course = rng.pick(landscape.waters)(world)
        if isinstance(course, Plot) and rng.chance(0.65):
            ways.bridge(world, course)
        sites.boats(world, course.heading if isinstance(course, Plot) else rng.angle())

    # Great works, which all else makes room for.
    if roof_size:
        site = world.anywhere(roof_size / 2, roof_size * rng.uniform(0.25, 0.5), rng.choice([0.42, 0.42, 0.15]))
        site = site._replace(heading=land.heading)
        (buildings.greenhouse if rng.chance(0.25) else buildings.hall)(world, site)
    for _ in _repeats(rng, landscape.railways):
        ways.railway(world)
    for _ in _repeats(rng, landscape.bridges):
        ways.bridge(world, None)
    for _ in _repeats(rng, landscape.roads):
        ways.road(world)

    if rng.chance(landscape.bare):
        return

    # Parcels, and what runs between them.
    edges: list[Plot] = []
    length = min(rng.scale(*landscape.parcel), max(0.7 * world.size, 40))
    parcels = list(_parcels(rng, land, length, edges)) if landscape.uses else []
    edges = [edge for edge in edges if world.holds(edge, edge.a)]
    for edge in edges:
        if rng.chance(landscape.streets):
            ways.street(world, edge)
        elif vegetation.field in landscape.uses and rng.chance(landscape.uses[vegetation.field] / 10):
            ways.boundary(world, edge)
    for _ in _repeats(rng, landscape.pylons):
        power.transmission(world)
    for parcel in parcels:
        if world.holds(parcel, parcel.a) and (use := rng.pick(landscape.uses)):
            use(world, parcel)
    if rng.chance(landscape.poles):
        along = rng.sample(edges, min(len(edges), rng.choice([0, 2, 5])))
        for edge in along or [world.anywhere(world.size, 0)]:
            power.distribution(world, edge.part(0, edge.b, edge.a, 0))

    # Nature takes the rest.
    if (cover := rng.uniform(*landscape.woods)) > 0:
        vegetation.woods(world, cover, landscape.species)
    vegetation.undergrowth(world, landscape.lushness)
    world.shine *= 1.2 ** (rng.random() * world.patches(rng.scale(2, 20)))  # stains and wear
