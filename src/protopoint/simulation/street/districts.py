"""Kinds of neighbourhood, and how one is laid out and filled."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from protopoint.simulation.assets import fences, people, poles, vehicles
from protopoint.simulation.assets.thing import MATT, REFLECTOR, ROUGH, Thing
from protopoint.simulation.rng import Range, Rng
from protopoint.simulation.street import greenery, houses, lots, overhead
from protopoint.simulation.street.lots import USES, Lot, Section
from protopoint.simulation.street.place import ROAD, SIDEWALK, SIZE, Place
from protopoint.simulation.street.roads import REACH, Road, Side, Stretch, Strip, pave
from protopoint.simulation.world import BUILT, Plot


class District(NamedTuple):
    weight: float
    uses: Mapping[str, float]
    half: Range  # of the main road's width
    walks: float  # the chance of a pavement
    verges: float
    parked: float  # the chance that a side has parked cars
    life: float  # scales the number of people and bicycles
    junctions: float  # their mean number
    storeys: tuple[int, int] = (1, 3)
    hills: float = 0.6
    dual: float = 0.05  # the chance of a second carriageway
    guard_rails: float = 0.0
    trucks: float = 0.08  # their share of the vehicles, with buses
    wires: float = 0.3  # the chance that a road has some


_TOWN = {"terrace": 6, "forecourt": 1.5, "garden": 2.5, "drive": 1.2, "car park": 0.4, "meadow": 0.2}
_SUBURB = {"garden": 10, "drive": 2, "terrace": 1, "forecourt": 0.7, "meadow": 0.6, "wood": 0.6, "car park": 0.3}
_EDGE = {"meadow": 3, "wood": 2, "garden": 2, "car park": 1.5, "forecourt": 1.5, "drive": 1.2}
_COUNTRY = {"meadow": 3, "wood": 2.5, "garden": 0.4, "drive": 0.8}
_CITY = {"terrace": 6, "forecourt": 2, "drive": 0.4, "car park": 0.5, "meadow": 0.6}
DISTRICTS = {
    "city": District(2.2, _CITY, (4, 11), 1, 0.1, 0.85, 5, 1.5, (3, 9), 0.9, 0.15, trucks=0.14, wires=0.45),
    "town": District(2.2, _TOWN, (2.6, 6), 1, 0.12, 0.85, 2, 1.3, (2, 5), 0.4, 0.1),
    "suburb": District(4, _SUBURB, (2.2, 4.5), 0.9, 0.15, 0.7, 1, 1.2),
    "outskirts": District(2, _EDGE, (2.6, 7), 0.75, 0.55, 0.35, 1, 1, dual=0.25, guard_rails=0.08, trucks=0.18),
    "country": District(1.2, _COUNTRY, (1.8, 4), 0.25, 0.9, 0.05, 0.3, 0.7, hills=1.3, guard_rails=0.2, trucks=0.15),
    "motorway": District(0.6, {"meadow": 2, "wood": 3}, (3, 7), 0, 1, 0, 0, 0.4, hills=1, dual=0.8, guard_rails=0.85,
                         trucks=0.25),
}  # fmt: skip


class Route(NamedTuple):
    """The scanner's lane."""

    road: Road
    left: float


def build(place: Place, district: District, path: float) -> Route:
    """Keeps `path` metres of a lane clear, in the middle of the place."""
    rng = place.rng
    roads = _roads(rng, district)
    shine = rng.triangular(0.12, 0.34, 0.28) if rng.chance(0.75) else rng.scale(0.05, 0.55)  # new tarmac, or concrete
    tarmac = Strip(0, ROAD, shine, mottle=rng.uniform(0.005, 0.03))
    usual = _section(rng, district, tarmac)
    sides = [Side(road, sign) for road in roads for sign in (-1, 1)]
    sections = [usual if rng.chance(0.45) else _section(rng, district, tarmac) for _ in sides]
    rows = [list(_lots(rng, district, *pair)) for pair in zip(sides, sections, strict=True)]
    stretches = [Stretch(k, lot.start, lots.strips(lot, tarmac, rng)) for k, row in enumerate(rows) for lot in row]
    hills = district.hills * rng.scale(0.25, 2)
    pave(place, roads, tarmac, stretches, hills, max(section.width for section in sections[:2]))

    room = max(roads[0].half - 1.5, 0)
    route = Route(roads[0], rng.uniform(-room, 0.3 * room))
    for s in np.arange(-path / 2 - 2, path / 2 + 2.1, 2):
        place.claim(Plot(*route.road.at(float(s), route.left), 1.5, 1.05), BUILT)

    for lot, stretch in zip((lot for row in rows for lot in row), stretches, strict=True):
        middle = lot.side.plot((lot.start + lot.end) / 2, lot.section.width)
        if place.holds(middle, 15):
            _kerbs(place, lot, stretch.strips)
            USES[lot.use].furnish(place, lot)
    for row in rows:
        _roadside(place, district, row)
        _parked(place, district, row)
    for road in roads:
        _traffic(place, district, road)
        kerbside = sections[0].bay + rng.uniform(0.4, 1.5)
        if rng.chance(district.wires):
            overhead.string_wires(place, road, kerbside)
        for _ in rng.times(0.2 * district.life * (road.half > 3)):
            overhead.signals(place, road, kerbside)
    _backdrop(place, district)
    greenery.grow(place)
    return route


def _roads(rng: Rng, district: District) -> list[Road]:
    def bend() -> float:
        return rng.sign() * (rng.scale(1e-4, 2e-3) if rng.chance(0.6) else rng.scale(2e-3, 0.025))

    main = Road(SIZE / 2, SIZE / 2, rng.gauss(0, 0.03), bend(), rng.scale(*district.half))
    roads = [main]
    if rng.chance(district.dual):
        left = 2 * main.half + rng.scale(1, 8)
        roads.append(Road(*main.at(0.0, left), main.bend / (1 - main.bend * left), main.half))
    for s in rng.sample([-38, -18, 0, 18, 38], min(len(rng.times(district.junctions)), 3)):
        x, y, heading = main.at(s + rng.uniform(-5, 5), 0.0)
        turn = rng.sign() * (math.pi / 2 + rng.gauss(0, 0.08 if rng.chance(0.65) else 0.5))
        roads.append(
            Road(
                x,
                y,
                heading + turn,
                bend(),
                rng.uniform(2, max(4.2, 0.8 * main.half)),
                rng.scale(2, 10),
                rng.chance(0.35),
            )
        )
    return roads


def _section(rng: Rng, district: District, tarmac: Strip) -> Section:
    walk = rng.scale(1.1, 4) * (1 + district.life / 12) * rng.chance(district.walks)
    bay = rng.choice([2.0, 2.2, 2.4, 4.9]) * rng.chance(0.5 * district.parked)
    verge = rng.scale(0.7, 4.5) * (rng.chance(district.verges) or not walk)
    kerb = rng.uniform(0.06, 0.15) if rng.chance(0.65) else rng.uniform(0.015, 0.06)
    kerb = kerb if (walk and (verge < 2 or rng.chance(0.5))) or rng.chance(0.35) else rng.uniform(-0.05, 0.01)
    paving = max(tarmac.shine + rng.gauss(0.04, 0.035), 0.1)
    grass = lots.grass(rng, 0.15 if walk else 0.45)
    return Section(
        bay,
        verge,
        walk,
        kerb,
        paving,
        rng.gauss(0.022, 0.018),
        grass,
        rng.scale(2, 10),
        rng.randint(*district.storeys),
    )


def _lots(rng: Rng, district: District, side: Side, section: Section) -> Iterator[Lot]:
    """Neighbours tend to be alike."""
    weights = {use: weight * rng.scale(0.15, 3) for use, weight in district.uses.items()}
    s, use = -REACH if side.road.through else -10.0, ""
    while s < REACH:
        use = "drive" if use == "garden" and rng.chance(0.5) else rng.pick(weights)
        end = s + rng.uniform(*USES[use].length)
        raised = rng.scale(0.15, 1.1) * (use == "garden" and rng.chance(0.25))
        yield Lot(side, section, s, end, use, bool(section.bay) and use != "drive" and rng.chance(0.85), raised)
        s = end


def _kerbs(place: Place, lot: Lot, strips: list[Strip]) -> None:
    """Stones give a kerb the upright face that a raster can't."""
    out, strip = (lot.section.bay, strips[1]) if lot.has_bay else (0.0, strips[0])
    if lot.section.kerb > 0.05 and strip.step > 0.05 and lot.start < 35 and lot.end > -35:
        pieces = lot.side.line(place, max(lot.start, -35), min(lot.end, 35), out, 1.2)
        if len(pieces):
            run = fences.Run(place, pieces)
            middle = run.middle + 0.22 * lot.side.sign * np.array([np.sin(run.heading), -np.cos(run.heading)])
            run.level, run.shine = place.read(place.height, *middle), lot.section.paving + 0.02
            run.climb = place.read(place.height, *(middle + run.span / 2)) - place.read(
                place.height, *(middle - run.span / 2)
            )
            run.label = int(strip.label)
            run.sheet(-0.1, lot.section.kerb, 0.13)


def _along(rng: Rng, side: Side, apart: float) -> Iterator[float]:
    s = (-60 if side.road.through else 0) + rng.uniform(0, apart)
    while s < 60:
        yield s
        s += apart * rng.uniform(0.9, 1.1)


def _roadside(place: Place, district: District, row: list[Lot]) -> None:
    rng, side, section = place.rng, row[0].side, row[0].section
    kerbside, about = section.bay + (0.35 if section.walk else 0.8), rng.uniform

    def spots(places: Iterator[float], near: float, far: float, turn: float = 0.0) -> Iterator[Plot]:
        for s in places:
            at = side.plot(s, out := about(near, far), turn=rng.gauss(0, turn))
            if place.holds(at) and place.span(place.away, at)[0] > min(out - 0.1, 0.25):
                yield at

    def some(mean: float) -> Iterator[float]:
        return (rng.gauss(0, 25) for _ in rng.times(mean))

    if rng.chance(district.guard_rails):
        start, end = (-70, 70) if rng.chance(0.6) else sorted([about(-70, 0), about(0, 70)])
        fences.fence(place, side.line(place, start, end, about(0.4, 1.3), 4), "guard rail")
        if rng.chance(0.2):
            fences.fence(place, side.line(place, start, end, about(2.5, 6), 4), rng.choice(["noise wall", "wall"]))
    if rng.chance(0.25 + 0.5 * district.walks):
        out, shape = rng.choice([kerbside, section.width - 0.2]), (about(3.5, 10), rng.scale(0.04, 0.16), about(0, 2))
        for at in spots(_along(rng, side, about(16, 38)), out, out):
            poles.lamp(place, at, *shape)
    for at in spots(some(about(0.5, 4)), kerbside, max(kerbside, section.width) + 0.3, 0.4):
        poles.sign(place, at)
    if rng.chance(0.2 if section.walk else 0.7):
        start, apart, size = about(-25, 15), about(1.3, 3), (about(0.7, 1.2), about(0.035, 0.08))
        places = (
            iter(start + apart * np.arange(rng.randint(2, 8))) if section.walk else _along(rng, side, about(12, 40))
        )
        for at in spots(places, kerbside, kerbside):
            poles.post(place, at, *size)
    if rng.chance(0.55 if section.verge > 1 else 0.35 if section.bay or section.walk > 2.5 else 0.03):
        out = section.bay + section.verge / 2 if section.verge else max(section.bay / 2, 0.7)
        for at in spots(_along(rng, side, about(6, 18)), out, out + 0.1):
            greenery.tree(place, at, pruned=True)
    if section.bay and rng.chance(0.5):  # beds between the bays
        for at in spots(_along(rng, side, about(8, 20)), section.bay / 2, section.bay / 2):
            greenery.bed(place, at._replace(a=about(0.7, 1.8), b=section.bay / 2))
    if section.walk:
        life, near, far = district.life * rng.scale(0.15, 1.8), section.width - section.walk + 0.3, section.width - 0.3
        for at in spots(some(1.7 * life), near, far, 2):
            people.person(place, at)
            if rng.chance(0.3):
                people.person(place, at.part(rng.gauss(0, 0.3), 0.65, 0, 0))
        for at in spots(some(0.12 * life), near, far):  # a crowd
            for _ in range(rng.randint(3, 10)):
                people.person(place, at.part(rng.gauss(0, 1.3), rng.gauss(0, 0.5), 0, 0, rng.angle()))
        for at in spots(some(0.9 * min(life, 3)), near, far, 0.6):
            for k in range(rng.choice([1, 1, 2, 3])):
                people.bicycle(place, at.part(rng.gauss(0, 0.2), 0.5 * k, 0, 0))
        for at in spots(some(0.5 * min(life, 3)), -1, far, 1.2):
            for k in range(rng.choice([1, 1, 1, 3])):
                people.motorcycle(place, at.part(rng.gauss(0, 0.2), 0.9 * k, 0, 0))
        for at in spots(some(1.5), far, far):
            lots.furnish(place, at)


def _parked(place: Place, district: District, row: list[Lot]) -> None:
    """In bays, on the road, or with two wheels on the pavement."""
    rng, side, section = place.rng, row[0].side, row[0].section
    if not section.bay and not rng.chance(0.8 * district.parked):
        return
    full, across, s = rng.uniform(0.1, 0.95), section.bay > 3, row[0].start
    out = section.bay / 2 or (rng.uniform(-0.5, 0.8) if section.walk > 1.8 and rng.chance(0.4) else -1.05)
    turn = rng.choice([math.pi / 2, math.pi / 2, 1.1]) if across else math.pi * rng.chance(0.5)
    for lot in row:
        s = max(s, lot.start)
        while s < lot.end - 1.5 and (lot.has_bay if section.bay else lot.use != "drive"):
            vehicle = vehicles.draw(rng, 0 if across else district.trucks)
            half = vehicle.b + 0.15 if across else vehicle.a
            at = side.plot(
                s + half, out + rng.gauss(0, 0.1), turn=turn + rng.gauss(0, 0.03) + math.pi * rng.chance(0.2)
            )
            if rng.chance(full) and place.holds(at) and place.span(place.away, at)[0] > out - 0.6:
                lots.park(place, vehicle, at)
            s += 2 * half + rng.scale(0.35, 1.0 if across else 2.5)


def _traffic(place: Place, district: District, road: Road) -> None:
    rng, room = place.rng, max(road.half - 1.4, 0.1)

    def anywhere(left: float) -> Plot:
        s = rng.gauss(0, 26)
        x, y, heading = road.at(s if road.through else abs(s), left)
        return Plot(x, y, heading + math.pi * (left > 0) + rng.gauss(0, 0.03), 0, 0)

    for _ in rng.times(0.7 * (road.half > 3.8)):
        _island(place, anywhere(0.0))
    for _ in rng.times(road.half * rng.scale(0.1, 1.5)):
        lots.park(place, vehicles.draw(rng, 1.5 * district.trucks), anywhere(rng.uniform(-room, room)))
    for _ in rng.times(0.2 * district.life):
        people.bicycle(place, anywhere(rng.sign() * (room + 0.5)), ridden=True)
    for _ in rng.times(0.1 * district.life):
        people.motorcycle(place, anywhere(rng.uniform(-room, room)), ridden=True)
    for _ in rng.times(0.3 * district.life):
        people.person(place, anywhere(rng.uniform(-road.half, road.half))._replace(heading=rng.angle()))
    for _ in rng.times(rng.choice([0, 3, 25])):
        _hump(place, anywhere(rng.uniform(-road.half, road.half)))
    if rng.chance(0.8 if road.half > 3 else 0.15):
        _markings(place, road)


def _island(place: Place, at: Plot) -> None:
    rng = place.rng
    at = at._replace(a=rng.scale(1.5, 7), b=rng.uniform(0.6, 1.2))
    if place.span(place.use, at)[1] < BUILT:
        for u in (0.7 - at.a, at.a - 0.7):
            if rng.chance(0.7):
                poles.sign(place, at.part(u, 0, 0, 0), low=0.6)
        place.claim(at, BUILT)
        kerb = Thing(place, at, SIDEWALK, rng.uniform(0.22, 0.38), rolls=True)
        kerb.box(0, 0, -0.3, rng.uniform(0.08, 0.16), at.a, at.b, (at.b, at.b, 0))


def _hump(place: Place, at: Plot) -> None:
    """A repair, a cover or a speed cushion. It is too low to be a thing."""
    rng = place.rng
    at = at._replace(a=rng.scale(0.15, 1.5), b=rng.scale(0.15, 1.5))
    tall, hump = rng.scale(0.015, 0.07), Thing(place, at, ROAD, rng.uniform(0, 0.5), ROUGH, rolls=True)
    hump.box(0, 0, -tall, tall, at.a, at.b, (rng.uniform(0.1, 1) * at.a, rng.uniform(0.1, 1) * at.b, tall))


def _markings(place: Place, road: Road) -> None:
    rng, lanes = place.rng, max(round(2 * road.half / 3.4), 2)
    side, shine, paint = Side(road, 1), rng.uniform(0.3, 0.7), rng.choice([MATT, REFLECTOR])
    for lane, out in enumerate(np.linspace(-0.3, 0.3 - 2 * road.half, lanes + 1)):
        edge = lane in (0, lanes)
        x, y, _ = side.at(np.arange(-45.0 * road.through, 45, 1.5), out)
        pieces = np.column_stack([x[:-1], y[:-1], x[1:], y[1:]])
        if not edge or rng.chance(0.5):
            run = fences.Run(place, pieces if edge else pieces[np.arange(len(pieces)) % 6 < 2])
            run.label, run.shine = ROAD, shine
            run.sheet(-0.02, 0.004, rng.uniform(0.05, 0.12), paint=paint)


def _backdrop(place: Place, district: District) -> None:
    """What shows between and behind the lots."""
    rng = place.rng
    for _ in rng.times(25 * district.walks**2):
        plot = place.anywhere(rng.uniform(4, 10), rng.uniform(4, 7), 0)._replace(heading=rng.gauss(0, 0.2))
        houses.house(place, plot, rng.randint(*district.storeys), 17)
    for _ in rng.times(rng.scale(20, 150)):
        at = place.anywhere(0, 0, 0)
        if place.span(place.away, at)[0] > 14:
            greenery.tree(place, at) if rng.chance(0.6) else greenery.shrub(place, at, rng.scale(1.5, 6))
