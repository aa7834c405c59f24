"""Beds and bathrooms."""

from protopoint.simulation.indoor import paints
from protopoint.simulation.indoor.clutter import table_lamp
from protopoint.simulation.indoor.fixtures import toilet_roll, towel_rail
from protopoint.simulation.indoor.kinds import Kind
from protopoint.simulation.indoor.kitchens import counter
from protopoint.simulation.indoor.openings import curtain
from protopoint.simulation.indoor.room import Room
from protopoint.simulation.indoor.seats import SIDES, pillow
from protopoint.simulation.indoor.solids import BATHTUB, BED, CABINET, CURTAIN, QUARTER, TABLE, Place, about
from protopoint.simulation.indoor.storage import cupboard
from protopoint.simulation.indoor.tables import table
from protopoint.simulation.indoor.washrooms import basin, mirror, toilet
from protopoint.simulation.rng import Rng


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
    place, frame, x = found.new(BED, Kind.BED), room.finish(), about(0, wide)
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
    _pillows(place.at(z=top), wide)
    room.offer(place.at(z=top), about(0, wide * 0.8), (0.7, long - 0.15), Kind.BED, 0.2)
    size, high, has_drawers = rng.uniform(0.38, 0.65), rng.uniform(0.45, 0.75), rng.chance(0.7)
    for side in SIDES:
        stand = found.at(side * ((wide + size) / 2 + 0.05), 0.02)
        if rng.chance(0.65) and room.claim(stand, about(0, size), (0, 0.42), (0, high)):
            if has_drawers:
                cupboard(room, stand.new(CABINET, Kind.NIGHTSTAND), size, 0.42, (0, high), frame, 2)
            else:
                table(room, stand.new(TABLE, Kind.NIGHTSTAND), size, 0.42, high, "shelf", frame)
            room.offer(stand.at(z=high), about(0, size), (0, 0.4))
            if rng.chance(0.6):
                table_lamp(room, stand.at(0, 0.2, high), rng.uniform(0.35, 0.7))


def _pillows(place: Place, wide: float) -> None:
    """One for each sleeper, and often a second that leans on it."""
    rng, seed = place.rng, place.rng.getrandbits(32)
    middles = [0] if wide < 1.3 else [-wide / 4, wide / 4]
    size, lean = min(rng.uniform(0.5, 0.78), wide / len(middles)), rng.uniform(0.5, 1.55)
    doubled = rng.chance(0.35)
    for x in middles:
        pillow(place.at(x, 0.27, 0, rng.gauss(0, 0.1)), BED, size, lean, Rng(seed))
        if doubled:
            spot = place.at(x + rng.gauss(0, 0.05), 0.36 + 0.13 * lean, 0.04, rng.gauss(0, 0.15))
            pillow(spot, BED, size * rng.uniform(0.65, 1), min(lean, 0.9), Rng(seed + 1))


def bathroom(room: Room) -> None:
    rng, china = room.rng, paints.white(room.rng)
    long, wide, high = min(rng.uniform(1.4, 1.8), room.width - 0.02), rng.uniform(0.7, 0.85), rng.uniform(0.38, 0.6)
    if rng.chance(0.7) and (place := room.by_wall(long, wide, (0, high))):
        bath = place.new(BATHTUB, Kind.BATHTUB)
        bath.tub(china, about(0, long), (0, wide), (0, high), rng.uniform(0.07, 0.12), (0, 0.1), 0.035)
        if rng.chance(0.65):
            drawn = long * rng.uniform(0.25, 1)
            rail = place.at(rng.sign() * (long - drawn) / 2, wide).new(CURTAIN, Kind.SHOWER_CURTAIN)
            curtain(rail, drawn - 0.1, (0.25, 1.95), paints.cloth(rng))
    if place := room.by_wall(0.6, 0.75, (0, 0.8)):
        toilet(place)
        if rng.chance(0.7):
            toilet_roll(place.at(rng.sign() * 0.33))
    wide, high = rng.uniform(0.5, 1.4), rng.uniform(0.78, 0.9)
    if place := room.by_wall(wide, 0.55, (0, high)):
        if wide > 0.8:
            counter(room, place, wide, 0.55, high, room.finish(), Kind.BATHROOM_CABINET, sink=True)
        else:
            basin(place, wide, rng.uniform(0.38, 0.52), high, rng)
        mirror(room, place, wide, 1.1)
    for _ in rng.times(1.3):
        towel_rail(room)
