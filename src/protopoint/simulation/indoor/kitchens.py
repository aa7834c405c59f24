"""Fitted units, and the large appliances that stand among them."""

from protopoint.simulation.indoor import paints
from protopoint.simulation.indoor.devices import microwave
from protopoint.simulation.indoor.kinds import Kind
from protopoint.simulation.indoor.paints import Paint
from protopoint.simulation.indoor.room import Room
from protopoint.simulation.indoor.seats import stool
from protopoint.simulation.indoor.solids import (
    BOOKCASE,
    CABINET,
    CLUTTER,
    ROLL,
    SINK,
    TABLE,
    WALL,
    Place,
    Span,
    about,
    pierced,
)
from protopoint.simulation.indoor.storage import cupboard, fronts
from protopoint.simulation.rng import Rng

_DISHWASHER = 0.6  # metres wide


def _enamel(rng: Rng) -> Paint:
    return paints.one_of(rng, paints.white, paints.metal)


def counter(
    room: Room, place: Place, wide: float, deep: float, high: float, paint: Paint, kind: Kind, sink: bool = False
) -> None:
    """Base units of this kind under a worktop."""
    rng = room.rng
    label = CABINET if room.home else rng.choice([TABLE, TABLE, TABLE, CLUTTER])
    free, units = wide, place
    if sink and room.home and wide > 1.7 and rng.chance(0.45):
        side, free = rng.sign(), wide - _DISHWASHER
        _dishwasher(place.at(side * free / 2), deep - 0.02, high - 0.04)
        units = place.at(-side * _DISHWASHER / 2)
    units = room.unit(units, label, kind, free, deep)
    units.box(paint.times(0.5), about(0, free), (0, deep - 0.1), (0, 0.1))
    units.tub(paint, about(0, free), (0, deep - 0.04), (0.1, high - 0.04), 0.02, (0.1, 0.12))
    fronts(units, paint, about(0, free), deep - 0.04, (0.1, high - 0.05), rng.choice([1, 1, 3]))

    worktop = room.unit(place, label, Kind.COUNTER, wide, deep)
    stone = paints.one_of(rng, paints.pale, paints.metal, paints.veneer)
    stone = stone._replace(grain=rng.scale(0.02, 0.2), grain_size=0.08)
    middle = rng.uniform(-1, 1) * max(free / 2 - 0.45 - (wide - free) / 2, 0)
    bowl = about(middle, min(rng.uniform(0.4, 0.75), wide - 0.1)), (0.1, deep - 0.08)
    for x, y in pierced((about(0, wide), (0, deep)), [bowl] * sink):
        worktop.box(stone, x, y, (high - 0.04, high))
    if sink:
        room.claim(place, *bowl, (high, high + 0.1), force=True)
        _sink(place.new(SINK if room.home else CLUTTER, Kind.SINK), *bowl, high)
    use = Kind.COUNTER if kind == Kind.KITCHEN_CABINET else Kind.SINK
    room.offer(place.at(z=high), about(0, wide), (0, deep * 0.75), use)


def _sink(place: Place, x: Span, y: Span, high: float) -> None:
    rng, middle = place.rng, sum(x) / 2
    steel = paints.one_of(rng, paints.white, paints.grey)
    place.tub(steel, x, y, (high - 0.17, high + 0.006), 0.03, (high - 0.19, high - 0.17), 0.01)
    place.rod(steel, (middle, 0.05, high), (middle, 0.16, high + rng.uniform(0.1, 0.3)), 0.035)


def _dishwasher(place: Place, deep: float, high: float) -> None:
    rng, place = place.rng, place.new(CLUTTER, Kind.DISHWASHER)
    place.box(_enamel(rng), about(0, _DISHWASHER), (0, deep), (0.05, high), 0.01)
    place.box(paints.metal(rng), about(0, _DISHWASHER - 0.03), (0, deep + 0.02), (high - 0.13, high - 0.03), 0.01)


def _stove(room: Room, place: Place, wide: float, high: float) -> None:
    rng, place = room.rng, place.new(CLUTTER, Kind.STOVE)
    paint, black, x = _enamel(rng), paints.dark(rng), about(0, wide)
    place.box(paint, x, (0, 0.66), (0, high), 0.01)
    place.box(black, about(0, wide * 0.75), (0, 0.665), (0.3, high - 0.25))
    place.box(paint, about(0, wide * 0.85), (0.68, 0.71), about(high - 0.18, 0.03), ROLL)
    for u in about(0, wide / 2):
        for v in 0.22, 0.5:
            place.post(black, u, v, (high, high + 0.02), 0.2)
    if rng.chance(0.6):
        place.box(paint, x, (0, 0.08), (high, high + rng.uniform(0.1, 0.28)), 0.02)
    low, deep = rng.uniform(1.45, 1.7), rng.uniform(0.35, 0.52)
    z = low, low + rng.uniform(0.12, 0.3)
    if rng.chance(0.5) and room.claim(place, x, (0, deep), z):
        place.new(CLUTTER, Kind.COOKER_HOOD).box(paint, x, (0, deep), z, 0.03)


def lone_fridge(room: Room) -> None:
    wide, high = room.rng.uniform(0.48, 0.9), room.rng.choice([room.rng.uniform(0.8, 1), room.rng.uniform(1.4, 1.9)])
    if place := room.somewhere(wide, 0.7, high, free=0):
        _fridge(room, place, wide, high)


def sales_counter(room: Room) -> None:
    wide, high = room.rng.uniform(1.2, 3), room.rng.uniform(0.85, 1.15)
    if place := room.anywhere(wide, 0.65, high, 0.5, askew=0):
        counter(room, place, wide, 0.65, high, room.finish(), Kind.CABINET)


def _fridge(room: Room, place: Place, wide: float, high: float) -> None:
    rng, place = place.rng, place.new(CLUTTER, Kind.FRIDGE)
    room.offer(place.at(z=high), about(0, wide), (0, 0.6), Kind.SHELF, 0.7)
    paint, soft = _enamel(rng), rng.scale(0.005, 0.04)
    place.box(paint, about(0, wide), (0, 0.63), (0, high), 0.01)
    split, grip = high * rng.choice([0.35, 0.68, 0.03]), rng.sign() * (wide / 2 - 0.06)
    for low, top in (0.03, split), (split + 0.015, high):
        place.box(paint, about(0, wide), (0.63, 0.7), (low, top), soft)
        place.post(paint.times(0.8), grip, 0.73, about((low + top) / 2, (top - low) / 2), 0.03)
    for _ in rng.times(rng.choice([1, 8])):  # notes and magnets
        x, z = about(rng.uniform(-0.3, 0.3) * wide, 0.18), about(high * rng.uniform(0.45, 0.85), 0.22)
        place.box(paints.printed(rng), x, (0.7, 0.702), z)


def _beside(room: Room, run: Place | None, long: float, wide: float, high: float) -> Place | None:
    """At an end of a run of units that is this long, or else by any wall."""
    side = room.rng.sign()
    for end in (side, -side) if room.rng.chance(0.7) else ():
        place = run and run.at(end * (long + wide + 0.02) / 2, 0.02)
        if place and room.claim(place, about(0, wide), (0, 0.7), (0, high)):
            return place
    return room.somewhere(wide, 0.7, high, free=0)


def _wall_units(room: Room, place: Place, wide: float, z: Span, paint: Paint) -> None:
    rng = room.rng
    if rng.chance(0.8) and room.claim(place, about(0, wide), (0, 0.34), z):
        units = room.unit(place, CABINET if room.home else BOOKCASE, Kind.KITCHEN_CABINET, wide, 0.34, z[0])
        cupboard(room, units, wide, 0.34, z, paint)
    if room.home and rng.chance(0.4) and room.claim(place, about(0, wide), (0, 0.37), (z[1], room.height)):
        place.new(WALL).box(room.plaster, about(0, wide), (0, 0.37), (z[1], room.height))


def kitchen(room: Room) -> None:
    rng, paint = room.rng, room.finish()
    high, deep, upper = rng.uniform(0.85, 0.95), rng.uniform(0.56, 0.68), rng.uniform(1.35, 1.55)
    last, long = None, 0.0
    for run in range(rng.randint(1, 3)):
        wide = rng.uniform(1.1, max(1.3, room.length * 0.8))
        if not (place := room.by_wall(wide, deep, (0, high))):
            continue
        last, long = place, wide
        counter(room, place, wide, deep, high, paint, Kind.KITCHEN_CABINET, sink=run == 0)
        _wall_units(room, place, wide, (upper, min(upper + rng.uniform(0.6, 0.95), room.height - 0.02)), paint)
        size = rng.uniform(0.42, 0.62), rng.uniform(0.3, 0.44), rng.uniform(0.24, 0.36)
        if rng.chance(0.45) and (spot := room.on_top(room.tops[-1], *size)):
            microwave(spot.new(CLUTTER, Kind.MICROWAVE), *size, rng)
    wide = rng.uniform(0.55, 0.85)
    if rng.chance(0.7 * room.home) and (place := _beside(room, last, long, wide, high)):
        _stove(room, place, wide, high)
    wide, tall = rng.uniform(0.55, 0.92), rng.uniform(1.4, 1.95) if rng.chance(0.87) else rng.uniform(0.8, 1.2)
    if rng.chance(0.85) and (place := _beside(room, last, long, wide, tall)):
        _fridge(room, place, wide, tall)
    if room.home and rng.chance(0.3):
        _island(room, high, paint)


def _island(room: Room, high: float, paint: Paint) -> None:
    rng, wide, seed = room.rng, room.rng.uniform(1, 2), room.rng.getrandbits(32)
    if not (place := room.anywhere(wide, 0.75, high, 0.6, 0)):
        return
    counter(room, place, wide, 0.75, high, paint, Kind.KITCHEN_CABINET)
    count = rng.randint(0, int(wide / 0.48))
    for n in range(count):
        spot = place.at(((n + 0.5) / count - 0.5) * wide, -0.25)
        room.claim(spot, about(0, 0.4), about(0, 0.4), (0, 0.75), force=True)
        stool(spot.at(turn=rng.gauss(0, 0.2)), Rng(seed))


def laundry(room: Room) -> None:
    """A washing machine, often beside its twin."""
    rng, count = room.rng, room.rng.randint(1, 2)
    wide, deep, high = rng.uniform(0.57, 0.72), rng.uniform(0.55, 0.72), rng.uniform(0.82, 1.02)
    if not (row := room.somewhere(count * (wide + 0.02), deep, high, free=0)):
        return
    paint, glass, porthole = _enamel(rng), paints.dark(rng), rng.chance(0.7)
    for n in range(count):
        place = row.at((n + 0.5 - count / 2) * (wide + 0.02)).new(CLUTTER, Kind.WASHING_MACHINE)
        place.box(paint, about(0, wide), (0, deep - 0.03), (0, high), 0.025)
        if porthole:
            place.box(glass, about(0, 0.42), (deep - 0.1, deep + 0.02), about(high / 2, 0.42), (9, 0.03, 9))
        else:
            place.box(paint, about(0, wide), (0, 0.14), (high - 0.05, high + 0.15), 0.03)
