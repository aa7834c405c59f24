"""Wash basins and their mirrors, and the rest of a public washroom."""

from protopoint.simulation.indoor import paints
from protopoint.simulation.indoor.containers import open_bin
from protopoint.simulation.indoor.fixtures import toilet_roll
from protopoint.simulation.indoor.kinds import Kind
from protopoint.simulation.indoor.room import Room
from protopoint.simulation.indoor.solids import (
    BALL,
    CLUTTER,
    DOOR,
    QUARTER,
    SINK,
    TABLE,
    TOILET,
    WALL,
    Place,
    about,
    pierced,
)
from protopoint.simulation.rng import Rng


def basin(place: Place, wide: float, deep: float, high: float, make: Rng, sunk: bool = False) -> None:
    """On the wall, on a pedestal, or `sunk` in a counter."""
    place, china, tap = place.new(SINK, Kind.SINK), paints.white(make), paints.grey(make)._replace(speckle=0.2)
    ledge, rim, soft = make.uniform(0.05, 0.14), make.uniform(0.035, 0.09), make.uniform(0.01, 0.05)
    under = high - make.uniform(0.12, 0.22)
    place.box(china, about(0, wide), (0, ledge + rim), (high - 0.1, high + make.choice([0, 0, 0.08])), soft)
    place.tub(
        china, about(0, wide), (ledge, deep), (high - make.uniform(0.06, 0.2), high), rim, about(under, 0.04), soft
    )
    place.tub(
        china, about(0, wide - rim), (ledge + rim / 2, deep - rim / 2), (under, high - 0.04), rim, about(under, 0.04)
    )
    place.rod(tap, (0, ledge / 2, high), (0, ledge + 0.07, high + make.uniform(0.06, 0.2)), 0.04)
    for x in (-0.1, 0.1) * make.chance(0.6):
        place.post(tap, x, ledge / 2, (high, high + 0.06), 0.05)
    if not sunk and make.chance(0.25):
        place.post(china, 0, 0.4 * deep, (0, under), make.uniform(0.15, 0.22))
    elif not sunk:  # its trap
        bend = 0, deep / 2, under - make.uniform(0.12, 0.25)
        for end in (0, deep / 2, under), (0, 0, bend[2]):
            place.rod(tap, bend, end, 0.05)


def mirror(room: Room, place: Place, wide: float, low: float) -> None:
    """It sends back little, or a rough ghost of the room."""
    rng, z = room.rng, (low, min(low + room.rng.uniform(0.5, 1.1), room.height - 0.1))
    glass = rng.choice([paints.grey(rng), room.plaster.times(rng.uniform(0.6, 1))])
    glass = glass._replace(cover=rng.random(), grain=0.3, lumps=rng.scale(0.003, 0.06))
    if room.claim(place, about(0, wide), (0, 0.1), z):
        place.new(CLUTTER, Kind.MIRROR).box(glass, about(0, wide), (0, rng.scale(0.01, 0.14)), z)


def basins(room: Room) -> None:
    """A row of alike ones."""
    rng, count, seed = room.rng, room.rng.randint(1, 4), room.rng.getrandbits(32)
    wide, deep, high = rng.uniform(0.42, 0.65), rng.uniform(0.38, 0.56), rng.uniform(0.76, 0.9)
    pitch, sunk = wide + rng.uniform(0.08, 0.45), rng.chance(0.25)
    count = min(count, int((room.length - 0.2) / pitch))
    if not (row := room.by_wall(count * pitch, deep + 0.4, (0, high))):
        return
    middles = [(n + 0.5 - count / 2) * pitch for n in range(count)]
    for x in middles:
        basin(row.at(x), wide, deep, high, Rng(seed), sunk)
        if rng.chance(0.85):
            mirror(room, row.at(x), pitch * rng.choice([1, 0.65]), high + rng.uniform(0.15, 0.35))
        if rng.chance(0.5):  # soap
            spans = about(x + rng.sign() * wide / 2, 0.12), (0, 0.11), about(high + rng.uniform(0.15, 0.35), 0.2)
            row.new(CLUTTER, Kind.DISPENSER).box(paints.metal(rng), *spans, 0.02)
    if sunk:
        counter, top = row.new(TABLE, Kind.COUNTER), paints.one_of(rng, paints.pale, paints.metal, paints.veneer)
        whole = about(0, count * pitch), (0, deep + 0.08)
        for part in pierced(whole, [(about(x, wide - 0.04), (0.03, deep - 0.02)) for x in middles]):
            counter.box(top, *part, (high - 0.05, high - 0.01))
        counter.box(top, whole[0], (deep + 0.05, deep + 0.08), (high - rng.uniform(0.08, 0.25), high - 0.01))
        room.offer(row.at(z=high), whole[0], (0, 0.12), Kind.SINK, 0.5)


def toilet(place: Place) -> None:
    rng, place = place.rng, place.new(TOILET, Kind.TOILET)
    china, long, seat = paints.white(rng), rng.uniform(0.62, 0.76), rng.uniform(0.39, 0.46)
    place.box(china, about(0, 0.24), (0.1, long - 0.12), (0, 0.3), (0.1, 0.12, 0))
    place.box(china, about(0, 0.38), (0.17, long), (0.18, seat), (0.19, 0.24, rng.uniform(0.03, 0.1)))
    if rng.chance(0.8):
        place.box(china, about(0, rng.uniform(0.36, 0.5)), (0.01, 0.21), (0.36, rng.uniform(0.7, 0.85)), 0.04)
    if rng.chance(0.35):
        place.box(china, about(0, 0.36), (0.21, 0.25), (seat, seat + 0.43), (0.16, 0.02, 0.16), 0.1)


def cubicles(room: Room) -> None:
    rng, wide, deep = room.rng, room.rng.uniform(0.85, 1.15), room.rng.uniform(1.25, 1.55)
    count, z = (
        rng.randint(1, max(1, int(room.length / wide / 1.5))),
        (rng.uniform(0.05, 0.32), rng.uniform(1.7, 2.1)),
    )
    if room.width < deep + 1 or not (row := room.by_wall(count * wide, deep, (0, z[1]))):
        return
    paint, panels = paints.one_of(rng, paints.pale, paints.metal, paints.coloured, paints.veneer), row.new(WALL)
    for n in range(count + 1):
        x = (n - count / 2) * wide
        panels.box(paint, about(x, 0.03), (0, deep), z)
        panels.box(paint, about(x, 0.22), (deep - 0.03, deep), (0, z[1]))
        if n < count:
            toilet(row.at(x + wide / 2))
            swing = rng.choice([0, rng.uniform(-1.5, 0), rng.uniform(-1.5, 1)])
            toilet_roll(row.at(x + 0.015, 0.8, 0, -QUARTER))
            row.at(x + 0.115, deep, 0, swing).new(DOOR, Kind.DOOR).box(paint, (0, wide - 0.23), (-0.03, 0), z)


def urinal(room: Room) -> None:
    rng = room.rng
    if found := room.by_wall(0.7, 0.7, (0, 1.3)):
        place, china, lip = found.new(TOILET, Kind.URINAL), paints.white(rng), rng.uniform(0.45, 0.65)
        place.box(china, about(0, 0.36), (0, 0.13), (lip - 0.1, lip + rng.uniform(0.35, 0.55)), 0.06)
        place.box(china, about(0, 0.34), (0, 0.36), (lip - 0.22, lip), BALL)
        if rng.chance(0.5):
            found.at(0.35, 0, 0, QUARTER).new(WALL).box(paints.metal(rng), (0, 0.5), about(0, 0.03), (0.4, 1.4))


def fittings(room: Room) -> None:
    """A dryer or a box of towels, and a bin."""
    rng = room.rng
    wide, deep, high = rng.uniform(0.25, 0.4), rng.uniform(0.1, 0.25), rng.uniform(0.25, 0.45)
    if place := room.by_wall(wide, deep, z := about(rng.uniform(1.1, 1.45), high)):
        place.new(CLUTTER, Kind.DISPENSER).box(paints.metal(rng), about(0, wide), (0, deep), z, rng.scale(0.01, 0.1))
    waste_bin(room)


def waste_bin(room: Room) -> None:
    rng = room.rng
    wide, high = rng.uniform(0.28, 0.58), rng.uniform(0.35, 0.9)
    if place := room.somewhere(wide, wide, high, free=0.05):
        open_bin(place.at(y=wide / 2).new(CLUTTER, Kind.BIN), wide, wide * rng.uniform(0.55, 1), high, rng)
