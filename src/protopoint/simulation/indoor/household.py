"""Beds, kitchens and bathrooms."""

from protopoint.simulation.indoor import paints
from protopoint.simulation.indoor.clutter import lamp, machine, oddment, scatter
from protopoint.simulation.indoor.openings import curtain
from protopoint.simulation.indoor.room import Room
from protopoint.simulation.indoor.seats import SIDES, pillow, stool
from protopoint.simulation.indoor.solids import (
    BATHTUB,
    BED,
    BOOKCASE,
    CABINET,
    CLUTTER,
    QUARTER,
    SINK,
    TABLE,
    WALL,
    Place,
    about,
    pierced,
)  # fmt: skip
from protopoint.simulation.indoor.storage import cupboard, fronts
from protopoint.simulation.indoor.washrooms import basin, mirror, toilet


def bed(room: Room) -> None:
    rng = room.rng
    wide, long, top = rng.uniform(0.9, 2), rng.uniform(1.9, 2.2), rng.uniform(0.38, 0.78)
    if rng.chance(0.25):
        found = room.by_wall(long, wide, (0, top))
        found = found and found.at(long / 2, wide / 2, 0, QUARTER)
    else:
        found = room.by_wall(wide, long, (0, top))
    if not found:
        return
    place, frame, x = found.new(BED), room.finish(), about(0, wide)
    cover = paints.one_of(rng, paints.cloth, paints.white)._replace(lumps=rng.scale(0.003, 0.02))
    place.box(frame, about(0, wide - 0.06), (0.03, long - 0.03), (rng.choice([0, 0.2]), top - 0.2))
    place.box(cover, x, (0.05, long), (top - rng.uniform(0.2, top - 0.05), top), rng.uniform(0.05, 0.15))
    for y, high, chance in (
        ((0, 0.06), top + rng.uniform(0.2, 0.75), 0.75),
        ((long - 0.03, long + 0.02), top + 0.1, 0.2),
    ):
        if rng.chance(chance):
            place.box(frame, x, y, (0, high), 0.02)
    for _ in rng.times(1):  # a duvet, thrown back
        spans = (
            about(0, wide * rng.uniform(0.5, 0.95)),
            about(0, rng.uniform(0.4, 1.2)),
            about(0, rng.uniform(0.1, 0.3)),
        )
        place.at(0, rng.uniform(1, 1.5), top, rng.gauss(0, 0.2)).box(cover._replace(lumps=0.025), *spans, 0.15)
    for u in [0] if wide < 1.3 else [-wide / 4, wide / 4]:
        pillow(place.at(u, 0.3, top, rng.gauss(0, 0.1)), rng.uniform(0.5, 0.72), rng.uniform(0.5, 1.55))
    for _ in rng.times(room.mess * 0.7):
        oddment(place.at(rng.uniform(-0.3, 0.3) * wide, rng.uniform(0.7, 1.7), top, rng.angle()), rng.uniform(0.2, 0.5))
    size, high = rng.uniform(0.38, 0.6), rng.uniform(0.45, 0.72)
    for side in SIDES:
        stand = found.at(side * ((wide + size) / 2 + 0.05), 0.02)
        if rng.chance(0.65) and room.claim(stand, about(0, size), (0, 0.42), (0, high)):
            cupboard(room, stand.new(CABINET), size, 0.42, (0, high), frame, 2)
            scatter(stand.at(z=high), about(0, size), (0, 0.4), room.mess)
            if rng.chance(0.5):
                lamp(stand.at(0, 0.2, high), rng.uniform(0.35, 0.7))


def _counter(room: Room, place: Place, wide: float, deep: float, high: float, paint: paints.Paint, sink: bool) -> None:
    rng, place = room.rng, place.new(CABINET if room.home else room.rng.choice([TABLE, TABLE, TABLE, CLUTTER]))
    top = paints.one_of(rng, paints.pale, paints.metal, paints.veneer)._replace(
        grain=rng.scale(0.02, 0.2), grain_size=0.08
    )
    bowl = (
        about(rng.uniform(-1, 1) * max(wide / 2 - 0.45, 0), min(rng.uniform(0.4, 0.75), wide - 0.1)),
        (0.1, deep - 0.08),
    )
    place.box(paint.times(0.5), about(0, wide), (0, deep - 0.1), (0, 0.1))
    place.tub(paint, about(0, wide), (0, deep - 0.04), (0.1, high - 0.04), 0.02, (0.1, 0.12))
    fronts(place, paint, about(0, wide), deep - 0.04, (0.1, high - 0.05), rng.choice([1, 1, 3]))
    for x, y in pierced((about(0, wide), (0, deep)), [bowl] * sink):
        place.box(top, x, y, (high - 0.04, high))
    if sink:
        tub, steel = place.new(SINK if room.home else CLUTTER), paints.one_of(rng, paints.white, paints.grey)
        tub.tub(steel, *bowl, (high - 0.17, high + 0.006), 0.03, (high - 0.19, high - 0.17), 0.01)
        tub.rod(steel, (sum(bowl[0]) / 2, 0.05, high), (sum(bowl[0]) / 2, 0.16, high + rng.uniform(0.1, 0.3)), 0.035)
    scatter(place.at(z=high), about(0, wide), (0, 0.12 if sink and wide < 1.3 else deep * 0.6), room.mess)


def kitchen(room: Room) -> None:
    rng, paint = room.rng, room.finish()
    high, deep, upper = rng.uniform(0.85, 0.95), rng.uniform(0.56, 0.68), rng.uniform(1.35, 1.55)
    for run in range(rng.randint(1, 3)):
        wide = rng.uniform(1.1, max(1.3, room.length * 0.8))
        if not (place := room.by_wall(wide, deep, (0, high))):
            continue
        _counter(room, place, wide, deep, high, paint, sink=run == 0)
        z = upper, min(upper + rng.uniform(0.6, 0.95), room.height - 0.02)
        if rng.chance(0.8) and room.claim(place, about(0, wide), (0, 0.34), z):
            cupboard(room, place.new(CABINET if room.home else BOOKCASE), wide, 0.34, z, paint)
        if room.home and rng.chance(0.4) and room.claim(place, about(0, wide), (0, 0.37), (z[1], room.height)):
            place.new(WALL).box(room.plaster, about(0, wide), (0, 0.37), (z[1], room.height))
        if rng.chance(0.4):
            machine(place.at(rng.sign() * (wide / 2 - 0.3), 0.05, high), 0.5, 0.38, 0.32)
    for tall, chance in (rng.uniform(1.4, 1.9), 0.85), (high, 0.6 * room.home):  # a fridge and a cooker
        wide = rng.uniform(0.55, 0.9)
        if rng.chance(chance) and (place := room.somewhere(wide, 0.7, tall, free=0)):
            cupboard(room, place.new(CLUTTER), wide, 0.7, (0, tall), paints.one_of(rng, paints.white, paints.metal), 2)
    if room.home and rng.chance(0.3) and (place := room.anywhere(wide := rng.uniform(1, 2), 0.75, high, 0.6, 0)):
        _counter(room, place, wide, 0.75, high, paint, sink=False)
        for _ in rng.times(1.5):
            stool(place.at(rng.uniform(-0.5, 0.5) * wide, -0.25))


def bathroom(room: Room) -> None:
    rng, china = room.rng, paints.white(room.rng)
    long, wide, high = min(rng.uniform(1.4, 1.8), room.width - 0.02), rng.uniform(0.7, 0.85), rng.uniform(0.38, 0.6)
    if rng.chance(0.7) and (place := room.by_wall(long, wide, (0, high))):
        place.new(BATHTUB).tub(china, about(0, long), (0, wide), (0, high), rng.uniform(0.07, 0.12), (0, 0.1), 0.035)
        if rng.chance(0.65):
            drawn = long * rng.uniform(0.25, 1)
            curtain(place.at(rng.sign() * (long - drawn) / 2, wide), drawn - 0.1, (0.25, 1.95), paints.cloth(rng))
    if place := room.by_wall(0.6, 0.75, (0, 0.8)):
        toilet(place)
    wide, high = rng.uniform(0.5, 1.4), rng.uniform(0.78, 0.9)
    if place := room.by_wall(wide, 0.55, (0, high)):
        if wide > 0.8:
            _counter(room, place, wide, 0.55, high, room.finish(), sink=True)
        else:
            basin(place, wide, rng.uniform(0.38, 0.52), high, rng)
        mirror(room, place, wide, 1.1)
