"""What a room has before its furniture: floor, walls, ceiling, beams, columns, lights and stairs."""

import math

import numpy as np

from protopoint.simulation.indoor import paints
from protopoint.simulation.indoor.kinds import Kind
from protopoint.simulation.indoor.room import Room, Wall
from protopoint.simulation.indoor.solids import (
    BALL,
    BEAM,
    CEILING,
    CLUTTER,
    COLUMN,
    DRUM,
    FLOOR,
    QUARTER,
    ROLL,
    SHARP,
    STAIRS,
    WALL,
    Span,
    about,
    pierced,
)

THICKNESS = 0.08  # each room's half of a wall between two
OUTER = 0.3


def corner(room: Room) -> None:
    """Takes a corner away, to make an L or a slanting wall."""
    rng, wall = room.rng, room.rng.choice(room.walls)
    across = room.area / wall.length
    wide, deep = rng.uniform(0.9, max(1, wall.length / 2.2)), rng.uniform(0.3, across / 2.3)
    side, z = rng.sign(), (0, room.height)
    x = about(side * (wall.length - wide) / 2, wide)
    if wall.length > 2.2 and room.claim(wall.place, x, (0, deep), z):
        if rng.chance(0.8):
            wall.place.new(WALL).box(room.plaster, x, (0, deep), z)
        else:
            slant = wall.place.new(WALL).at(sum(x) / 2, deep / 2, 0, side * math.atan2(deep, wide))
            slant.box(room.plaster, about(0, math.hypot(wide, deep)), (-0.05, 0), z)


def leave_open(room: Room, wall: Wall) -> None:
    """As where a data set cuts a corridor or a hall into pieces."""
    spans = about(0, wall.length + 2 * THICKNESS), (0, room.height)
    wall.holes.append(spans)
    room.claim(wall.place, spans[0], (0, 0.15), spans[1], force=True)


def columns(room: Room) -> None:
    rng, z = room.rng, (0, room.height)
    paint = room.plaster if rng.chance(0.88) else paints.one_of(rng, paints.grey, paints.pale, paints.coloured)
    for _ in rng.times(0.04 if room.home else 0.7 + room.area / 60):
        wide, deep, wall = rng.uniform(0.22, 0.72), rng.triangular(0.08, 0.55, 0.22), rng.choice(room.walls)
        x = (wall.length - wide) / 2 * (rng.sign() if rng.chance(0.6) else rng.uniform(-1, 1))
        if room.claim(wall.place, about(x, wide), (0, deep), (rng.choice([0, 0.85]), z[1])):  # desks are cut to fit
            wall.place.new(COLUMN).box(paint, about(x, wide), (0, deep), z)
    wide, radius = rng.uniform(0.25, 0.7), rng.choice([SHARP, SHARP, DRUM])
    for _ in rng.times(room.area / 40 * (room.area > 30) * (room.width > 3.5) * rng.chance(0.5)):
        if place := room.anywhere(wide, wide, room.height, 0.5, askew=0):
            place.new(COLUMN).post(paint, 0, wide / 2, z, wide, radius)
    if rng.chance(0.2):  # a chimney breast or a shaft, too wide for a column
        wide, deep = rng.uniform(1, 2.2), rng.uniform(0.08, 0.5)
        if place := room.by_wall(wide, deep, z):
            place.new(WALL).box(room.plaster, about(0, wide), (0, deep), z)


def beams(room: Room, over_door: Wall) -> None:
    rng, top = room.rng, room.height
    paint = room.plaster if rng.chance(0.85) else paints.one_of(rng, paints.grey, paints.wood, paints.pale)
    for wall, chance in (over_door, 0.5), (rng.choice(room.walls), 0.15):
        if rng.chance(chance * (0.12 if room.home else 1)):
            x, y = about(0, wall.length), (0, min(rng.uniform(0.15, 0.8), room.area / wall.length / 3))
            z = max(top - rng.uniform(0.22, 0.8), rng.uniform(2.08, 2.25)), top
            room.claim(wall.place, x, y, z, force=True)
            wall.place.new(BEAM).box(paint, x, y, z)
    if top > 2.5 and rng.chance(0.06 if room.home else 0.18):
        wide, z = rng.uniform(0.15, 0.6), (max(top - rng.uniform(0.18, 0.6), 2.15), top)
        for x in np.arange(rng.uniform(0.8, 3), room.length - 0.5, rng.uniform(1.5, 5)) - room.length / 2:
            room.place.new(BEAM).box(paint, about(x, wide), about(0, room.width), z)


def services(room: Room) -> None:
    """Cable trays, ducts and pipes."""
    rng = room.rng
    for _ in rng.times(0.05 if room.home else 0.55):
        wall, top = rng.choice(room.walls), room.height - rng.uniform(0.06, 0.3)
        high, deep = rng.uniform(0.08, 0.32), rng.uniform(0.08, 0.28)
        gap = 0 if rng.chance(0.75) else rng.uniform(0.05, 0.8)
        paint = room.plaster.times(rng.uniform(0.85, 1.05)) if rng.chance(0.7) else paints.metal(rng)
        spans = about(0, wall.length), (gap, gap + deep), (top - high, top)
        if top - high > 2.02:
            room.claim(wall.place, *spans, force=True)
            wall.place.new(CLUTTER, Kind.PIPE).box(paint, *spans, rng.choice([SHARP, ROLL]) if gap else 0.02)
    for _ in rng.times(0.1):
        if place := room.by_wall(0.15, 0.15, (0, room.height)):
            place.new(CLUTTER, Kind.PIPE).post(paints.metal(rng), 0, 0.08, (0, room.height), rng.uniform(0.04, 0.12))


def _lights(room: Room) -> list[tuple[Span, Span]]:
    """Fits the lights, and tells which holes they need in the ceiling."""
    rng, place, top, holes = room.rng, room.place, room.height, []
    paint, drop = paints.lamplight(rng), rng.uniform(0.25, max(0.3, min(0.9, top - 2.1)))
    kind = rng.pick({"sunk": 0.3 if room.home else 4, "flat": 1.5, "hung": 1.5, "round": 5 if room.home else 0.7})
    long, wide = rng.choice([(0.6, 0.6), (0.6, 0.6), (1.2, 0.6), (1.2, 0.3), (0.6, 1.2)])
    if kind == "hung":
        long, wide = rng.uniform(1, max(1.2, room.length * 0.7)), rng.uniform(0.08, 0.35)
    pitch, deep = long + rng.uniform(0.5, 1.8) + 2 * room.home, rng.uniform(0.05, 0.18)
    along, across = max(1, int(room.length / pitch - 0.3)), max(1, int(room.width / rng.uniform(2.2, 3.5)))
    for i, j in np.ndindex(along, across):
        u, v = (i - (along - 1) / 2) * pitch, ((j + 0.5) / across - 0.5) * room.width
        x, y = about(u, long), about(v, wide)
        place = place.new(CLUTTER, Kind.CEILING_LIGHT)
        if kind == "sunk":
            holes.append((x, y))
            place.tub(paint, x, y, (top + 0.004, top + deep), 0.02, (top + deep, top + deep + 0.01))
            if deep > 0.1:
                place.box(paint, x, about(v, wide / 3), (top - 0.02, top + deep), ROLL)
        elif kind == "flat":
            place.box(paint, x, y, (top - deep + 0.04, top), 0.02)
        elif kind == "hung":
            place.box(paint, x, y, (top - drop, top - drop + deep / 2), 0.04)
            for end in x:
                place.post(paint._replace(cover=0.4), 0.8 * end + 0.2 * u, v, (top - drop, top), 0.01)
        else:
            place.post(paint, u, v, about(top - drop * (deep > 0.12), 0.25), 0.25 + deep, BALL)
    for _ in rng.times(room.area / 14 * (not room.home)):  # vents, detectors and projectors
        u, v = rng.uniform(-0.4, 0.4) * room.length, rng.uniform(-0.4, 0.4) * room.width
        place = place.new(CLUTTER, Kind.VENT)
        place.post(paints.metal(rng), u, v, (top - rng.scale(0.015, 0.25), top), rng.scale(0.1, 0.5), 0.03)
    for side in -1, 1:
        u, v = side * rng.uniform(0.05, 0.3) * room.length, rng.uniform(-0.2, 0.2) * room.width
        place.interior.lamps.append(place.point(u, v, top - rng.uniform(0.35, 0.7)))
    return holes


def enclose(room: Room) -> None:
    """Comes last, when the walls' holes are known."""
    rng, place, top = room.rng, room.place, room.height
    south, east, north, west = (OUTER if wall.outer else THICKNESS for wall in room.walls)
    x, y = (-room.length / 2 - west, room.length / 2 + east), (-room.width / 2 - south, room.width / 2 + north)
    place.new(FLOOR).box(paints.flooring(rng), x, y, (-0.1, 0))
    paint = room.plaster.times(rng.uniform(0.8, 1.05)) if rng.chance(0.6) else paints.pale(rng)
    for u, v in pierced((x, y), _lights(room)):
        place.new(CEILING).box(paint, u, v, (top, top + 0.25))
    if rng.chance(0.08 if room.home else 0.03):  # under the roof
        lean, long = rng.uniform(0.7, 1.25), rng.uniform(1.5, 4)
        for wall in room.walls[rng.randrange(2) :: rng.choice([2, 4])]:
            middle = wall.place.at(0, 0.4 * long * math.sin(lean), top - 0.4 * long * math.cos(lean)).new(CEILING)
            middle.box(paint, about(0, wall.length), about(0, 0.05), about(0, long), lean=-lean)

    skirting = room.trim if rng.chance(0.6) else paints.dark(rng), rng.uniform(0.06, 0.16), rng.uniform(0.004, 0.02)
    dado = paints.one_of(rng, paints.wood, paints.pale, paints.grey), rng.uniform(0.8, 1.5), rng.uniform(0.004, 0.02)
    cornice = rng.uniform(0.05, 0.16) * rng.chance(0.25 * room.home)
    rail = rng.choice([rng.uniform(0.35, 1.1), top - 0.4]) * rng.chance(0.13)
    bands = [band for band, chance in ((skirting, 0.7), (dado, 0.1 + 0.1 * room.home)) if rng.chance(chance)]
    for wall in room.walls:
        built, thickness = wall.place.new(WALL), OUTER if wall.outer else THICKNESS
        paint = room.plaster if rng.chance(0.93) else paints.one_of(rng, paints.coloured, paints.pale, paints.wood)
        for u, z in pierced((about(0, wall.length + 2 * THICKNESS), (0, top)), wall.holes):
            built.box(paint, u, (-thickness, 0), z)
            if cornice and z[1] == top:
                built.box(room.trim, u, (0, cornice * 0.6), (max(top - cornice, z[0]), top))
            if rail and z[0] < rail < z[1]:
                built.box(room.trim, u, (0, 0.025), about(rail, 0.07))
            for band, high, deep in bands * (z[0] == 0):
                built.box(band, u, (0, deep), (0, min(high, z[1])))


def stairs(room: Room) -> None:
    rng = room.rng
    rise, going, wide = rng.uniform(0.15, 0.2), rng.uniform(0.23, 0.32), rng.uniform(0.8, 1.5)
    steps = int(min(room.height / rise, (room.length - 1.2) / going, rng.uniform(4, 24)))
    if steps < 3 or room.width < wide + 0.9 or not (foot := room.by_wall(steps * going, wide, (0, room.height))):
        return
    place, side, solid, paint = foot.new(STAIRS), rng.sign(), rng.chance(0.6), paints.flooring(rng)
    for step in range(steps):
        x, top = side * (step + 0.5 - steps / 2) * going, (step + 1) * rise
        place.box(paint, about(x, going), (0, wide), (0 if solid else top - 0.06, top))
        place.post(room.trim, x, wide - 0.03, (top, top + 0.9), 0.025)
    end = side * (steps - 1) * going / 2
    place.rod(room.trim, (-end, wide - 0.03, rise + 0.9), (end, wide - 0.03, steps * rise + 0.9), 0.05)


def partition(room: Room) -> None:
    """A stub of wall, or a screen between desks."""
    rng = room.rng
    long, thick, high = (
        rng.uniform(0.5, 1.8),
        rng.uniform(0.05, 0.16),
        rng.choice([room.height, room.height, rng.uniform(0.9, 1.8)]),
    )
    if long < room.width - 1.2 and (place := room.by_wall(thick, long, (0, high))):
        paint = room.plaster if high > 2 else paints.one_of(rng, paints.grey, paints.pale)
        place.at(turn=QUARTER).new(WALL).box(paint, (0, long), about(0, thick), (0, high))
