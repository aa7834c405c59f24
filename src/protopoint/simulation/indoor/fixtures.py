"""Radiators, towels and toilet rolls, which hang on walls."""

from protopoint.simulation.indoor import paints
from protopoint.simulation.indoor.kinds import Kind
from protopoint.simulation.indoor.room import Room
from protopoint.simulation.indoor.solids import CLUTTER, ROLL, Place, Span, about


def radiator(place: Place, x: Span, y: Span, z: Span) -> None:
    """A plain casing, or a row of ribs."""
    rng, place = place.rng, place.new(CLUTTER, Kind.RADIATOR)
    paint = paints.one_of(rng, paints.pale, paints.pale, paints.white, paints.metal)
    if rng.chance(0.55):
        place.box(paint, x, y, z, 0.02)
        return
    count = max(2, round((x[1] - x[0]) / rng.uniform(0.07, 0.12)))
    pitch = (x[1] - x[0]) / count
    for n in range(count):
        place.box(paint, about(x[0] + (n + 0.5) * pitch, 0.7 * pitch), y, z, 0.03)
    place.box(paint.times(0.6), x, about(sum(y) / 2, 0.03), (z[0] + 0.04, z[1] - 0.04))


def wall_radiator(room: Room) -> None:
    rng = room.rng
    wide, deep, high = rng.uniform(0.5, 1.7), rng.uniform(0.09, 0.25), rng.uniform(0.4, 1)
    if place := room.by_wall(wide, deep, (0, high)):
        radiator(place, about(0, wide), (0.03, deep), (rng.uniform(0.02, 0.16), high))


def towel_rail(room: Room) -> None:
    """With a towel or a few. The rail counts as part of the towel that hides it."""
    rng, count = room.rng, room.rng.choice([1, 1, 2, 2, 3])
    wide, long, top = rng.uniform(0.2, 0.55), rng.uniform(0.3, 0.85), rng.uniform(1, 1.65)
    pitch = wide + rng.uniform(0.02, 0.12)
    if not (place := room.by_wall(count * pitch, 0.14, (top - long, top))):
        return
    rail, paint = paints.metal(rng), paints.one_of(rng, paints.white, paints.cloth, paints.coloured)
    for n in range(count):
        towel = place.at((n + 0.5 - count / 2) * pitch).new(CLUTTER, Kind.TOWEL)
        paint = (paint if rng.chance(0.7) else paints.cloth(rng))._replace(lumps=rng.uniform(0.004, 0.015))
        z = top - long * rng.uniform(0.75, 1), top
        towel.box(paint, about(0, wide), (0.02, rng.uniform(0.07, 0.14)), z, 0.035)
        towel.box(rail, about(0, pitch), about(0.06, 0.02), about(top - 0.03, 0.02), ROLL)


def toilet_roll(place: Place) -> None:
    rng, place = place.rng, place.new(CLUTTER, Kind.TOILET_ROLL)
    size = rng.uniform(0.1, 0.17)
    z = about(rng.uniform(0.55, 0.85), size)
    place.box(paints.white(rng), about(0, rng.uniform(0.1, 0.14)), (0.015, 0.015 + size), z, ROLL)
