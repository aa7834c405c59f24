"""What lies beside a road: its kerb, bays, verge and pavement, and the lots behind them."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from protopoint.simulation.assets import catalogue, fences, people, vehicles
from protopoint.simulation.assets.thing import Thing
from protopoint.simulation.rng import Rng
from protopoint.simulation.street import greenery, houses
from protopoint.simulation.street.place import BUILDING, ROAD, SIDEWALK, TERRAIN, VEGETATION, Place
from protopoint.simulation.street.roads import Side, Strip
from protopoint.simulation.world import Plot


class Section(NamedTuple):
    """Widths in metres, from the carriageway outwards; 0 for what is absent."""

    bay: float
    verge: float
    walk: float
    kerb: float  # its height
    paving: float  # its shine
    fall: float  # its slope
    grass: Strip
    setback: float  # of houses
    storeys: int

    @property
    def width(self) -> float:
        return self.bay + self.verge + self.walk


class Lot(NamedTuple):
    side: Side
    section: Section
    start: float
    end: float
    use: str
    has_bay: bool
    raised: float = 0.0  # behind a retaining wall

    def anywhere(self, rng: Rng, near: float, far: float, turn: float = 0.0) -> Plot:
        """Between these distances behind the pavement."""
        return self.side.plot(
            rng.uniform(self.start, self.end), self.section.width + rng.uniform(near, far), 0, 0, turn
        )

    def scatter(self, rng: Rng, per_metre: float, near: float, far: float) -> Iterator[Plot]:
        return (self.anywhere(rng, near, far) for _ in rng.times(per_metre * (self.end - self.start)))

    def front(self, place: Place, behind: float) -> np.ndarray:
        return self.side.line(place, self.start, self.end, self.section.width + behind)

    def flank(self, place: Place, depth: float, s: float) -> np.ndarray:
        """The pieces of its border with a neighbour."""
        out = self.section.width + np.linspace(0.15, depth, math.ceil(depth / 2.5) + 1)
        x, y, _ = self.side.at(np.full(len(out), s), out)
        clear = place.read(place.away, x, y) > self.section.width - 0.2
        return np.column_stack([x[:-1], y[:-1], x[1:], y[1:]])[clear[:-1] & clear[1:]]


def grass(rng: Rng, tallest: float) -> Strip:
    tall = rng.scale(0.012, tallest)
    lumps, depth = 0.002 + tall * rng.uniform(0.05, 0.2), 0.011 + tall * rng.uniform(0.2, 0.6)
    return Strip(0, TERRAIN, rng.uniform(0.27, 0.43), 0.6 * tall, 0, lumps, depth, rng.uniform(0.01, 0.04))


def _ground_cover(rng: Rng) -> Strip:
    tall = rng.scale(0.13, 0.55)
    return Strip(0, VEGETATION, rng.uniform(0.27, 0.44), tall, 0, tall * rng.uniform(0.15, 0.4), rng.scale(0.05, 0.3))


def strips(lot: Lot, tarmac: Strip, rng: Rng) -> list[Strip]:
    """The lot's ground, from the carriageway outwards."""
    section, rows = lot.section, list[Strip]()
    paved = Strip(0, SIDEWALK, section.paving + rng.gauss(0, 0.008), 0, section.fall, 0.001)
    driven = lot.use in ("drive", "car park")
    rise, below = min(section.kerb, rng.uniform(0.01, 0.05)) if driven or rng.chance(0.1) else section.kerb, 0.0

    def add(strip: Strip, width: float) -> None:
        """Plants stand on the ground, so the strip after them steps down again."""
        nonlocal rise, below
        if width:
            rows.append(strip._replace(outer=width + (rows[-1].outer if rows else 0), step=strip.step + rise - below))
            rise, below = 0.0, strip.step

    if lot.has_bay:
        shine = rng.choice([tarmac.shine, section.paving])
        step = rng.choice([0, 0.02, 0.03, 0.6 * max(rise, 0)])
        rows.append(Strip(section.bay, ROAD, shine, step, section.fall))
        rise -= step * rng.chance(0.5)
    else:
        add(paved if driven else rng.choice([paved, section.grass, _ground_cover(rng)]), section.bay)
    add(paved if driven else section.grass if rng.chance(0.88) else _ground_cover(rng), section.verge)
    if driven and not rows and section.kerb > rise and section.walk:  # a ramp, where the kerb is dropped
        add(paved._replace(slope=(section.kerb - rise) / section.walk + section.fall), section.walk)
    else:
        add(paved, section.walk)
    if lot.use == "car park":
        add(tarmac._replace(shine=rng.uniform(0.18, 0.34)), 20)
    elif lot.use in ("drive", "forecourt", "terrace"):
        add(paved._replace(shine=paved.shine + rng.gauss(0, 0.03), slope=rng.gauss(0.01, 0.025)), rng.uniform(12, 30))
    elif lot.use == "garden":
        rise += lot.raised + rng.uniform(-0.02, 0.08)
        if rng.chance(0.5):
            add(_ground_cover(rng), rng.scale(0.6, 5))
        add(grass(rng, 0.12)._replace(slope=rng.gauss(0.01, 0.03)), 8)
    elif lot.use == "wood":
        add(section.grass, rng.scale(0.3, 4))
        add(_ground_cover(rng) if rng.chance(0.65) else grass(rng, 0.3), 60)
    else:
        if not section.walk and rng.chance(0.5):  # a ditch
            fall, width = rng.uniform(0.1, 0.45), rng.uniform(0.8, 2.5)
            add(section.grass._replace(slope=-fall), width)
            add(section.grass._replace(slope=fall * rng.uniform(0.5, 1.1)), width)
        if rng.chance(0.25):  # weeds
            add(_ground_cover(rng), rng.scale(0.5, 2.5))
        add(section.grass._replace(slope=rng.gauss(0, 0.06)), rng.scale(1, 8))
        if rng.chance(0.2):
            add(_ground_cover(rng), rng.scale(0.6, 4))
        add(section.grass if rng.chance(0.5) else grass(rng, 0.55), 60)
    add(section.grass, 1)
    return rows


def park(place: Place, vehicle: vehicles.Vehicle, at: Plot, away: float = -math.inf) -> None:
    """Where there is room, at least this far from the carriageway."""
    if place.take(at._replace(a=vehicle.a, b=vehicle.b), away):
        vehicles.build(place, vehicle, at)


def furnish(place: Place, at: Plot) -> None:
    catalogue.add(place, at, place.rng.pick({"cabinet": 6, "litter bin": 2.5, "bench": 1.5}))


def _build(place: Place, lot: Lot, setback: float, gap: float, storeys: int, blank: float = 0.15) -> None:
    """As long a house as fits, at a corner too."""
    deep, width = place.rng.uniform(3.5, 7), lot.section.width
    for lost_start, lost_end in ((0, 0), (0.25, 0), (0, 0.25), (0.55, 0), (0, 0.55)):
        length = lot.end - lot.start - gap
        start, end = lot.start + gap / 2 + lost_start * length, lot.end - gap / 2 - lost_end * length
        plot = lot.side.plot((start + end) / 2, width + setback + deep, (end - start) / 2, deep)
        if setback > 3 and place.rng.chance(0.25):
            plot = plot.part(0, 1.5, 0.9 * plot.a, plot.b, place.rng.gauss(0, 0.3))
        if houses.house(place, plot, storeys, 0.8 * width, blank):
            return


def _terrace(place: Place, lot: Lot) -> None:
    _build(place, lot, place.rng.choice([0, 0, 0.2]), 0, lot.section.storeys + place.rng.randint(0, 1))
    for at in lot.scatter(place.rng, 0.03, -0.35, -0.25):
        people.bicycle(place, at)


def _forecourt(place: Place, lot: Lot) -> None:
    rng, depth = place.rng, lot.section.setback
    _build(place, lot, depth, rng.uniform(0, 3), lot.section.storeys)
    for add, rate in ((people.person, 0.08), (furnish, 0.1), (greenery.tree, 0.04)):
        for at in lot.scatter(rng, rate, 0, depth - 0.5):
            add(place, at)
    if rng.chance(0.5):
        rack, turn = lot.anywhere(rng, 0.5, max(depth - 1, 0.5)), rng.uniform(0.8, 2.3)
        for k in range(rng.randint(1, 7)):
            people.bicycle(place, rack.part(0.75 * k, rng.gauss(0, 0.1), 0, 0, turn + rng.gauss(0, 0.08)))


def _border(place: Place, line: Callable[[float], np.ndarray], fenced: float, hedged: float) -> None:
    rng, wide = place.rng, place.rng.uniform(0.22, 0.8)
    if has_fence := rng.chance(fenced):
        fences.fence(place, line(0.1))
    if rng.chance(hedged * (0.7 if has_fence else 1.5)):
        greenery.hedge(place, line(wide + rng.uniform(-0.15, 0.4) + 0.15 * has_fence), wide)


def _garden(place: Place, lot: Lot) -> None:
    rng = place.rng
    depth = lot.section.setback * rng.uniform(0.85, 1.25)
    _build(place, lot, depth, rng.uniform(0, 6), max(lot.section.storeys - rng.randint(0, 1), 1))
    if lot.raised:
        for line in (lot.front(place, 0.0), lot.flank(place, depth, lot.start), lot.flank(place, depth, lot.end)):
            fences.retaining_wall(place, line)
    if rng.chance(0.2):  # a shed, or a wing of the house
        shed = lot.anywhere(rng, 2.5, depth + 3)._replace(a=rng.uniform(1.3, 3), b=rng.uniform(1.3, 2.5))
        houses.house(place, shed, 1, lot.section.width, blank=0.7)
    _border(place, lambda behind: lot.front(place, behind), 0.6, 0.47)
    for at in lot.scatter(rng, rng.choice([0, 0.15, 0.8]), -0.1, 0.5):  # weeds and flowers, through the fence
        greenery.shrub(place, at, rng.scale(0.15, 0.9))
    _border(place, lambda _: lot.flank(place, depth + rng.uniform(0, 10), rng.choice([lot.start, lot.end])), 0.35, 0.35)
    for at in lot.scatter(rng, rng.scale(0.08, 0.9), 0.8, depth):
        greenery.shrub(place, at, rng.scale(0.4, 3.5))
    for at in lot.scatter(rng, 0.012, -0.4, -0.2):
        people.bicycle(place, at)
    for at in lot.scatter(rng, 0.07, 0.7, depth + 2):
        greenery.tree(place, at)


def _drive(place: Place, lot: Lot) -> None:
    rng, depth = place.rng, place.rng.uniform(4.5, 14)
    if rng.chance(0.65 if lot.section.walk else 0.1):
        _build(place, lot, depth, 0, 1, blank=0.9)
    if rng.chance(0.35):
        fences.fence(place, lot.front(place, rng.choice([0.1, rng.uniform(0, 4)])))
    if rng.chance(0.45):
        out, turn = lot.section.width + rng.uniform(2.4, max(depth - 2.5, 2.4)), rng.sign() * math.pi / 2
        park(place, vehicles.draw(rng, 0), lot.side.plot((lot.start + lot.end) / 2, out, turn=turn), 0)
    for add, rate in ((furnish, 0.12), (people.bicycle, 0.03)):
        for at in lot.scatter(rng, rate, 0.4, depth - 1):
            add(place, at._replace(heading=rng.angle()))


def _huts(place: Place, lot: Lot) -> None:
    """Kiosks, substations and bin stores: as small as a van."""
    rng, about = place.rng, place.rng.uniform
    for at in lot.scatter(rng, 0.015, 2, 22):
        at, tall = at._replace(a=about(1, 3), b=about(0.7, 1.5)), about(1.5, 2.8)
        if place.take(at, lot.section.width):
            hut, eaves = Thing(place, at, BUILDING, about(0.15, 0.6)), rng.scale(0.01, 0.25)
            hut.box(0, 0, -0.5, tall, at.a, at.b)
            hut.box(0, 0, tall, tall + about(0.05, 0.2), at.a + eaves, at.b + eaves)


def _car_park(place: Place, lot: Lot) -> None:
    rng, full = place.rng, place.rng.uniform(0.2, 0.9)
    _build(place, lot, rng.uniform(8, 22), 0, rng.randint(1, 3), blank=0.5)
    _border(place, lambda behind: lot.front(place, behind), 0.3, 0.2)
    _huts(place, lot)
    for out in (rng.uniform(3.3, 5), rng.uniform(13, 16)):
        for s in np.arange(lot.start + 1.3, lot.end - 1, rng.uniform(2.4, 2.9)):
            if rng.chance(full):
                vehicle, turn = vehicles.draw(rng, 0.08), rng.sign() * math.pi / 2 + rng.gauss(0, 0.04)
                park(place, vehicle, lot.side.plot(s, lot.section.width + out + vehicle.a - 2, turn=turn), 0)


def _meadow(place: Place, lot: Lot) -> None:
    rng = place.rng
    if rng.chance(0.3):
        fences.fence(place, lot.front(place, rng.scale(0.3, 6)), rng.choice(["wire", "mesh", "rails", None]))
    if rng.chance(0.2):
        greenery.hedge(place, lot.front(place, rng.uniform(1.5, 10)), rng.uniform(0.5, 1.3))
    _huts(place, lot)
    for at in lot.scatter(rng, rng.scale(0.02, 0.35), 0.7, 22):
        greenery.tree(place, at, pruned=rng.chance(0.6))
    for at in lot.scatter(rng, rng.scale(0.01, 0.3), 1.5, 22):
        greenery.shrub(place, at, rng.scale(0.5, 4.5))


def _wood(place: Place, lot: Lot) -> None:
    rng, edge = place.rng, place.rng.uniform(1.5, 6)
    if rng.chance(0.2):
        fences.fence(place, lot.front(place, rng.uniform(0.1, edge)))
    for at in lot.scatter(rng, rng.uniform(0.2, 0.7), edge - 1, 20):
        greenery.tree(place, at, pruned=rng.chance(0.5))
    for near, far in ((edge, edge + 2.5), (edge, 18)):
        for at in lot.scatter(rng, rng.scale(0.1, 1), near, far):
            greenery.shrub(place, at, rng.scale(0.8, 5.5))


class Use(NamedTuple):
    length: tuple[float, float]
    furnish: Callable[[Place, Lot], None]


USES = {
    "terrace": Use((8, 28), _terrace),
    "forecourt": Use((8, 25), _forecourt),
    "garden": Use((7, 24), _garden),
    "drive": Use((2.6, 8), _drive),
    "car park": Use((10, 30), _car_park),
    "meadow": Use((20, 70), _meadow),
    "wood": Use((15, 50), _wood),
}
