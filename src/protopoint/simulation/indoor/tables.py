"""Tables and desks, and the chairs that go with them."""

import math

import numpy as np

from protopoint.simulation.indoor import paints
from protopoint.simulation.indoor.clutter import computer, machine, oddment, table_lamp
from protopoint.simulation.indoor.kinds import Kind
from protopoint.simulation.indoor.paints import Paint
from protopoint.simulation.indoor.room import Room
from protopoint.simulation.indoor.seats import SIDES, chair
from protopoint.simulation.indoor.solids import BOOKCASE, CABINET, CLUTTER, DRUM, QUARTER, SHARP, TABLE, Place, about
from protopoint.simulation.indoor.storage import cupboard, shelves

_BUILDS = {"legs": 4.0, "apron": 2.0, "trestles": 1.5, "panels": 1.5}
_DESK_BUILDS = {"legs": 2.0, "apron": 0.7, "trestles": 1.5, "panels": 3.0, "drawers": 3.5}
_LOW_BUILDS = {"legs": 2.0, "apron": 3.0, "shelf": 3.0, "panels": 1.5, "block": 0.7}


def table(room: Room, place: Place, wide: float, deep: float, high: float, build: str, paint: Paint) -> None:
    """It is part of its place's object."""
    rng = room.rng
    under = high - rng.uniform(0.02, 0.07)
    corner = (
        9.0
        if build == "pedestal"
        else rng.choice([0, 0, 0.04, rng.uniform(0.05, 0.3)]) * (build in ("legs", "trestles"))
    )
    place.box(paint, about(0, wide), (0, deep), (under, high), (corner, corner, 0.01))
    if room.home and rng.chance(0.08):  # a cloth
        cloth, hem = paints.cloth(rng)._replace(lumps=0.008), high * rng.uniform(0.1, 0.8)
        place.box(cloth, about(0, wide + 0.02), (-0.01, deep + 0.01), (hem, high + 0.005), (corner, corner, 0.02))
    frame = paint if build != "trestles" and rng.chance(0.55) else paints.metal(rng)
    inset, thick = rng.uniform(0.035, 0.1) + corner / 4, rng.uniform(0.03, 0.075)
    ends = np.linspace(inset - wide / 2, wide / 2 - inset, 2 + int(wide / 2.2))
    if build == "pedestal":
        for x in [0] if wide < 1.5 else [-wide / 4, wide / 4]:
            place.post(frame, x, deep / 2, (0, under), rng.scale(0.06, 0.25))
            place.post(frame, x, deep / 2, (0, 0.04), deep * 0.55)
    elif build == "block":
        place.box(paint, about(0, wide - inset), (inset / 2, deep - inset / 2), (0, under))
    elif build == "trestles":
        for x in ends * rng.uniform(0.75, 1):
            place.box(frame, about(x, thick), about(deep / 2, 2 * thick), (0, under))
            place.box(frame, about(x, thick), (0.05, deep - 0.05), (0, 0.05), 0.02)
    elif build in ("panels", "drawers"):
        for x in ends:
            place.box(paint, about(x, 0.03), (0.02, deep * rng.choice([0.97, 0.97, 0.6])), (0, under))
        if rng.chance(0.6):
            place.box(
                paint,
                (ends[0], ends[-1]),
                about(rng.choice([0.04, 0.04, rng.uniform(0.1, 0.3)]), 0.02),
                (rng.choice([0.02, rng.uniform(0.15, 0.45)]), under),
            )
        for side in rng.sample(SIDES, rng.randint(1, 1 + (wide > 1.4))) * (build == "drawers"):
            cupboard(
                room,
                place.at(side * (wide / 2 - 0.23), 0.03),
                0.42,
                deep - 0.05,
                (0.03, under),
                paint,
                rng.randint(2, 3),
            )
    else:
        radius = rng.choice([SHARP, DRUM])
        for x in ends:
            for y in inset, deep - inset:
                place.post(frame, x, y, (0, under), thick, radius)
        if build != "legs":
            z = (under - rng.uniform(0.05, 0.13), under) if build == "apron" else about(high * 0.3, 0.025)
            place.box(frame, (ends[0], ends[-1]), (inset, deep - inset), z)


def _workplaces(room: Room, place: Place, wide: float, deep: float, high: float) -> None:
    """What is on, under and in front of a desk."""
    rng, count = room.rng, max(1, round(wide / room.rng.uniform(1.1, 1.8)))
    room.offer(place.at(z=high), about(0, wide), (0, deep * 0.85), Kind.DESK)
    if room.home and rng.chance(0.15):  # a low rack along its back
        rack = about(0, wide * 0.8), (0, 0.22), (high, high + rng.uniform(0.1, 0.35))
        room.claim(place, *rack, force=True)
        place.new(CLUTTER, Kind.SHELF).box(room.finish(), *rack)
    for n in range(count):
        spot = place.at(((n + 0.5) / count - 0.5) * wide + rng.gauss(0, 0.1))
        if rng.chance(0.45 if room.home else 0.7):
            computer(room, spot.at(z=high), deep)
        elif rng.chance(0.3):
            room.claim(spot, about(0, 0.5), (0.05, 0.45), (high, high + 0.14), force=True)
            machine(spot.at(0, 0.05, high), rng.uniform(0.35, 0.55), 0.4, rng.uniform(0.2, 0.45))
        if rng.chance(0.15):
            table_lamp(room, spot.at(0.4, 0.15, high), rng.uniform(0.35, 0.6))
        for _ in range(rng.pick({0: 1, 1: 7, 2: 1.5})):
            turn = math.pi + rng.gauss(0, rng.choice([0.15, 0.5, 1.5]))
            chair(
                room,
                spot.at(rng.gauss(0, 0.3), deep + rng.uniform(-0.15, 0.55), 0, turn),
                0.55 if room.home else 0.85,
            )
        below = spot.at(rng.sign() * max(wide / count / 2 - 0.35, 0.1), deep - rng.uniform(0.5, 0.6))
        match rng.pick({"drawers": 0.3 if room.home else 2.2, "computer": 1.5, "oddment": room.mess, "nothing": 4}):
            case "drawers":
                drawers = below.new(CABINET if room.home else BOOKCASE, Kind.FILING_CABINET)
                cupboard(room, drawers, 0.4, 0.53, (0, high - rng.uniform(0.06, 0.15)), paints.metal(rng), 3)
            case "computer":
                tower = below.new(CLUTTER, Kind.COMPUTER)
                tower.box(paints.metal(rng), about(0, 0.2), (0, 0.45), (0, rng.uniform(0.35, 0.5)), 0.015)
            case "oddment":
                oddment(below.at(y=0.3), rng.uniform(0.25, 0.42))


def desk(room: Room) -> None:
    rng = room.rng
    long = not room.home and rng.chance(0.4)
    wide, deep = (
        rng.uniform(2, max(2.2, min(room.length, 6))) if long else rng.uniform(1, 2),
        rng.uniform(0.55, 0.92),
    )
    high, build, paint = rng.uniform(0.69, 0.8), rng.pick(_DESK_BUILDS), room.finish()
    if not (place := room.somewhere(wide, deep, high, free=0.27)):
        return
    place = place.new(TABLE, Kind.DESK)
    table(room, place, wide, deep, high, build, paint)
    if rng.chance(0.1 if room.home else 0.45):  # a return makes an L
        side, length, narrow = rng.sign(), rng.uniform(0.7, 1.9), rng.uniform(0.5, 0.8)
        wing = place.at(side * wide / 2, deep + length / 2, 0, side * QUARTER)
        if room.claim(wing, about(0, length - 0.03), (0, narrow), (0, high)):
            table(room, wing, length, narrow, high, build, paint)
            room.offer(wing.at(z=high), about(0, length), (0, narrow), Kind.DESK)
    if rng.chance(0.1) and room.claim(place, about(0, wide), (0, 0.33), (high + 0.45, high + 1.1)):
        shelves(room, place, wide, 0.3, (high + 0.45, high + rng.uniform(0.8, 1.1)), paint)
    _workplaces(room, place, wide, deep, high)


def meeting(room: Room, longest: float, swivel: float) -> None:
    """A table with chairs around it."""
    rng, high = room.rng, room.rng.uniform(0.7, 0.78)
    deep, oval = rng.uniform(0.7, min(1.6, 0.5 + longest / 3)), rng.chance(0.3)
    wide = deep if rng.chance(0.7 if oval else 0.15) and longest < 3 else max(deep, longest * rng.uniform(0.55, 1))
    if not (place := room.anywhere(wide, deep, high, rng.uniform(0.25, 0.6), askew=0.08)):
        return
    place = place.new(TABLE, Kind.DINING_TABLE)
    table(room, place, wide, deep, high, "pedestal" if oval else rng.pick(_BUILDS), room.finish())
    room.offer(place.at(z=high), about(0, wide * 0.7), about(deep / 2, deep * 0.7), mess=0.35)
    taken, pitch, untidy = rng.uniform(0.5, 1), rng.uniform(0.52, 0.85), rng.scale(0.05, 0.5)
    tucked = rng.uniform(0.05, 0.2)  # how far under the top a seat's middle can be
    for side, (along, across) in enumerate([(wide, deep), (deep, wide)] * 2):
        count, edge = max(1, int(along / pitch)), place.at(0, deep / 2, 0, side * QUARTER).at(y=-across / 2)
        for n in range(count):
            if rng.chance(taken):
                x, y = ((n + 0.5) / count - 0.5) * along, tucked - abs(rng.gauss(0, 0.1 + untidy / 2))
                chair(room, edge.at(x, y, 0, rng.gauss(0, untidy)), swivel, matching=0.88)


def low_table(room: Room, place: Place, wide: float, deep: float, high: float) -> None:
    if room.claim(place, about(0, wide), (0, deep), (0, high)):
        build = "pedestal" if room.rng.chance(0.15) else room.rng.pick(_LOW_BUILDS)
        place = place.new(TABLE, Kind.END_TABLE if wide < 0.7 else Kind.COFFEE_TABLE)
        table(room, place, wide, deep, high, build, room.finish())
        room.offer(place.at(z=high), about(0, wide * 0.8), about(deep / 2, deep * 0.8), mess=0.7)
        if wide < 0.7 and room.rng.chance(0.35):
            table_lamp(room, place.at(0, deep / 2, high), room.rng.uniform(0.4, 0.7))


def side_table(room: Room) -> None:
    rng = room.rng
    wide, deep, high = rng.uniform(0.5, 1.8), rng.uniform(0.4, 0.8), rng.uniform(0.55, 0.92)
    if place := room.somewhere(wide, deep, high):
        table(room, place.new(TABLE, Kind.TABLE), wide, deep, high, rng.pick(_BUILDS), room.finish())
        room.offer(place.at(z=high), about(0, wide), (0, deep))


def rows(room: Room) -> None:
    """Chairs that face one way, with or without tables."""
    rng, paint, build = room.rng, room.finish(), room.rng.pick(_BUILDS)
    wide, deep = rng.uniform(1.2, 2), rng.uniform(0.45, 0.7) * rng.chance(0.65)
    for x in np.arange(1 - room.length / 2, room.length / 2 - 1.8, deep + rng.uniform(0.9, 1.3)):
        for y in np.arange(0.3 + (wide - room.width) / 2, (room.width - wide) / 2, wide + rng.choice([0.03, 0.6])):
            place = room.place.at(x + deep, y, 0, QUARTER)
            if deep and room.claim(place, about(0, wide), (0, deep), (0, 0.75)):
                table(room, place.new(TABLE, Kind.DESK), wide, deep, 0.74, build, paint)
            for u in np.arange(0.3, wide - 0.2, 0.6) - wide / 2:
                chair(room, place.at(u, deep + rng.uniform(0, 0.3), 0, math.pi + rng.gauss(0, 0.12)), 0.25)
