"""Doors and windows, with their frames, blinds and curtains."""

import math

import numpy as np

from protopoint.simulation.indoor import paints
from protopoint.simulation.indoor.fixtures import radiator
from protopoint.simulation.indoor.kinds import Kind
from protopoint.simulation.indoor.paints import Paint
from protopoint.simulation.indoor.room import Room, Wall
from protopoint.simulation.indoor.shell import OUTER
from protopoint.simulation.indoor.solids import (
    CLUTTER,
    CURTAIN,
    DOOR,
    DRUM,
    FLOOR,
    QUARTER,
    ROLL,
    WALL,
    WINDOW,
    Place,
    Span,
    about,
)
from protopoint.simulation.rng import Rng


def door(room: Room, walls: list[Wall] | None = None, shut: float = 0.45, packed: bool = False) -> Wall | None:
    """Puts one in some wall, and tells which."""
    rng = room.rng
    wide, high = rng.uniform(0.7, 1.12), min(rng.uniform(1.98, 2.25), room.height - 0.06)
    leaves = 2 if rng.chance(0.12) else 1
    light = rng.uniform(0.3, 0.65) * rng.chance(0.03 if room.home else 0.48)
    whole = wide * leaves + light
    clear = 0.1 if room.home and rng.chance(0.33) else 0.75  # things may stand before one that isn't used
    walls = walls or [wall for wall in room.walls if wall.outer]
    if not (found := room.on_wall(whole + 0.14, clear, (0, high), walls, packed)):
        return None
    wall, middle = found
    doorway(room, wall, middle, whole, high, light, leaves, shut)
    # What shows through it.
    beyond, far = wall.place.at(middle), -rng.uniform(1.2, 2.6)
    beyond.new(FLOOR).box(paints.flooring(rng), about(0, 2.4), (far, -OUTER), (-0.1, 0))
    beyond.new(WALL).box(room.plaster, about(0, 2.4), (far - 0.1, far), (0, room.height))
    return wall


def doorway(
    room: Room, wall: Wall, middle: float, whole: float, high: float, light: float = 0, leaves: int = 1, shut: float = 0
) -> None:
    """`light` is the width of a glazed panel beside the leaves. An open leaf is an object apart from its frame."""
    rng = room.rng
    is_shut = rng.chance(shut)
    place = wall.place.at(middle).new(DOOR, Kind.DOOR if is_shut else Kind.DOOR_FRAME)
    wall.holes.append((about(middle, whole), (0, high)))
    casing, proud, deep = (
        rng.uniform(0.04, 0.08 + 0.08 * room.home),
        rng.uniform(0.004, 0.03),
        OUTER if wall.outer else 0.17,
    )
    place.rim(room.trim, about(0, whole + 2 * casing - 0.03), (-deep, proud), (0, high + casing - 0.015), casing, False)
    side = rng.sign() if rng.chance(0.25) else 1 if middle > 0 else -1  # the hinge is mostly by the nearer corner
    if light:
        x = about(-side * (whole - light) / 2, light)
        pane = rng.choice([paints.grey(rng), room.plaster.times(rng.uniform(0.6, 1), 0.06)])._replace(
            grain=rng.scale(0.03, 0.2), lumps=rng.scale(0.0005, 0.015)
        )
        place.rim(room.trim, x, (-0.1, proud), (0, high), rng.uniform(0.02, 0.06))
        place.box(pane._replace(cover=rng.choice([1, 1, rng.random()])), x, (-0.1, -rng.uniform(0, 0.07)), (0, high))
    paint = paints.one_of(rng, paints.wood, paints.wood, paints.white if room.home else paints.wood, paints.veneer)
    paint = rng.choice([paint, paint, paint, room.trim, room.trim if room.home else paint, room.veneer])
    if rng.chance(0.2):
        paint = paints.one_of(rng, paints.dark, paints.dark, paints.grey, paints.coloured)
    if rng.chance(0.06):  # glazed
        paint = paint._replace(cover=rng.uniform(0.3, 0.8), lumps=0.006)
    angle = rng.choice([rng.gauss(1.55, 0.1), rng.gauss(1.55, 0.1), rng.uniform(0.1, 2.2), rng.uniform(-1.6, -0.6)])
    angle *= not is_shut
    recess = deep if angle < 0 else rng.choice([0.002, rng.scale(0.01, 0.14)]) * (angle == 0)
    wide, panels = (whole - light) / leaves, rng.chance(0.5 if room.home else 0.1)
    angle = min(angle, QUARTER + math.asin(min(1, max(0, (wall.length - whole) / 2 - side * middle - 0.06) / wide)))
    for hinge, way in [(side * whole / 2, -side), (side * (light - whole / 2), side)][:leaves]:
        leaf, x = place.at(hinge, -recess, 0, way * angle), (0, way * wide)
        _leaf(leaf if is_shut else leaf.new(DOOR, Kind.DOOR), paint, x, high, panels)
        if angle > 0:
            room.claim(leaf, x, (-0.04, 0), (0, high), force=True)


def _leaf(place: Place, paint: Paint, x: Span, high: float, panels: bool) -> None:
    rng = place.rng
    place.box(paint, x, (-0.04, 0), (0.01, high))
    for z in [(0.01, 0.45 * high), (0.45 * high, high)] * panels:
        place.rim(paint.times(1.05), (min(x), max(x)), (-0.05, 0.01), z, 0.11)
    place.box(paints.metal(rng), (0.8 * x[1], 0.93 * x[1]), (-0.1, 0.06), about(1.0, 0.04), 0.02)
    if rng.chance(0.08):  # a coat or a towel
        hung = about(x[1] / 2, rng.uniform(0.25, 0.5)), (0, rng.uniform(0.04, 0.15)), (rng.uniform(0.7, 1.3), 1.8)
        place.new(CLUTTER, Kind.CLOTHES).box(paints.cloth(rng)._replace(lumps=0.015), *hung, 0.1)
    if rng.chance(0.2):  # a pane, a notice or a poster
        size = about(x[1] * rng.uniform(0.45, 0.6), abs(x[1]) * rng.uniform(0.15, 0.75))
        place.box(paints.anything(rng), size, (-0.043, 0.012), (rng.uniform(0.8, 1.5), 1.8))


def closet(room: Room) -> None:
    """Sliding or folding doors, shut."""
    rng, count = room.rng, room.rng.choice([2, 2, 3, 4])
    wide, high = rng.uniform(1.1, 2.4), min(rng.uniform(1.95, 2.3), room.height - 0.1)
    if not (found := room.on_wall(wide + 0.14, 0.1, (0, high), [wall for wall in room.walls if wall.outer])):
        return
    found[0].holes.append((about(found[1], wide), (0, high)))
    place, panels = found[0].place.at(found[1]).new(DOOR, Kind.DOOR), rng.chance(0.4)
    paint, stagger = rng.choice([room.trim, paints.veneer(rng)]), rng.choice([0, 0.04])
    place.rim(room.trim, about(0, wide + 0.12), (-0.15, 0.015), (0, high + 0.06), 0.07, sill=False)
    for n in range(count):
        leaf = place.at((n / count - 0.5) * wide, -0.015 - stagger * (n % 2))
        _leaf(leaf, paint, (0, wide / count - 0.01), high, panels)


def windows(room: Room, wall: Wall, count: int) -> None:
    """A row of alike ones."""
    rng = room.rng
    wide = min(rng.uniform(0.6, 2.2) if room.home else rng.uniform(1, 3), wall.length - rng.uniform(0.3, 1.1))
    low = rng.uniform(0.6, 1.15) if rng.chance(0.87) else rng.uniform(0.05, 0.6)
    high = rng.uniform(1, 2.3)
    if rng.chance(0.15 if room.home else 0.04):  # above a sink or a desk
        low, high = rng.uniform(1.05, 1.5), rng.uniform(0.5, 1)
    z = low, min(low + high, room.height - rng.uniform(0.1, 0.45))
    draped, make = rng.chance(0.35 if room.home else 0.03), rng.getrandbits(32)
    for _ in range(count):
        if wide < 0.4 or not (found := room.on_wall(wide + 0.2, 0.4, (max(low, 1.02), z[1]), [wall])):
            return
        wall.holes.append((about(found[1], wide), z))
        place = wall.place.at(found[1]).new(WINDOW, Kind.WINDOW)
        _window(room, place, wide, z, Rng(make))
        if draped:
            _drapes(place, wide, (rng.choice([0.04, max(low - 0.15, 0.04)]), min(z[1] + 0.2, room.height)))
        if low > 0.6 and rng.chance(0.27) and room.claim(place, about(0, wide * 0.8), (0, 0.2), (0, low)):
            heater = (
                about(0, wide * 0.8),
                (0.03, rng.uniform(0.1, 0.22)),
                (0.1, min(low, 1.1) - rng.uniform(0.08, 0.25)),
            )
            radiator(place, *heater)


def glazing(room: Room, wall: Wall) -> None:
    """A wall of glass from near the floor, of which a scanner gets mostly the frames."""
    rng, wide = room.rng, (wall.length - 0.1) * min(room.rng.uniform(0.55, 1.2), 1)
    z = rng.scale(0.03, 0.5), room.height - rng.scale(0.05, 0.5)
    if not (found := room.on_wall(wide, 0.1, z, [wall])):
        return
    wall.holes.append((about(found[1], wide), z))
    place, frame = (
        wall.place.at(found[1]).new(WINDOW, Kind.WINDOW),
        paints.one_of(rng, paints.metal, paints.white, paints.dark),
    )
    x, y, bar = about(0, wide), (-0.2, -rng.uniform(0, 0.12)), rng.uniform(0.04, 0.12)
    pane = paints.outdoors(rng)._replace(cover=rng.uniform(0.1, 1), lumps=rng.scale(0.003, 0.05))
    place.box(pane, x, (-0.21, -0.2), z)
    place.rim(frame, x, y, z, bar)
    if rng.chance(0.5):  # a ledge, or the casing of a heater
        ledge = rng.choice([0, z[0] - 0.03]), z[0] + rng.uniform(0.03, 0.2)
        place.box(frame, x, (-0.2, rng.uniform(0, 0.15)), ledge)
    for u in np.linspace(*x, max(2, round(wide / rng.uniform(0.8, 1.8)) + 1))[1:-1]:
        place.box(frame, about(u, bar), y, z)
    for _ in rng.times(1):
        place.box(frame, x, y, about(rng.uniform(0.4, 2.1), bar))


def _window(room: Room, place: Place, wide: float, z: Span, make: Rng) -> None:
    rng, x, high = room.rng, about(0, wide), z[1] - z[0]
    frame, pane = room.trim if make.chance(0.6) else paints.metal(make), paints.outdoors(make)
    recess, bar, proud = make.uniform(0.05, 0.24), make.uniform(0.035, 0.09), make.uniform(0.003, 0.03)
    hung, bars, drawn = make.uniform(0.02, min(recess, 0.08)), 0.04, make.chance(0.35 if room.home else 0.65)
    if make.chance(0.1 if room.home else 0.3):  # open slats stop the scanner, and let the camera through
        recess, bars, frame = hung, 0.002, paints.grey(make)._replace(speckle=0.15)
        pane = pane._replace(cover=1, lumps=make.scale(0.0003, 0.01), speckle=make.uniform(0.08, 0.3))
    cased = make.chance(0.7 if room.home else 0.2)
    lining = frame if cased else room.plaster
    place.rim(lining, about(0, wide + 0.002), (-OUTER, -0.002), (z[0] - 0.001, z[1] + 0.001), 0.006)
    if cased:
        place.rim(frame, about(0, wide + 0.14), (0, proud), (z[0] - 0.07, z[1] + 0.07), 0.075)
        place.box(frame, about(0, wide + 0.16), (-recess, 3 * proud), (z[0] - 0.02, z[0] + 0.012))
    y = -recess - 0.01, -recess - 0.01 + bars
    place.box(pane, x, (y[0] - 0.01, y[0]), z)
    place.rim(frame, x, y, z, bar)
    for u in np.linspace(*x, max(2, round(wide / make.uniform(0.5, 1.3)) + 1))[1:-1]:
        place.box(frame, about(u, bar), y, z)
    for _ in make.times(0.7):
        place.box(frame, x, y, about(z[0] + high * make.uniform(0.25, 0.8), bar))
    if drawn:
        blind = room.plaster.times(make.uniform(0.8, 1.1), make.uniform(-0.03, 0.06))
        blind = (blind if make.chance(0.65) else paints.pale(make))._replace(
            glow=make.random() ** 3, lumps=make.scale(0.0002, 0.005), speckle=make.scale(0.025, 0.18)
        )
        hem = z[0] + high * rng.choice([0, 0, rng.uniform(0, 0.3), rng.uniform(0.2, 0.85)])
        front = -hung if make.chance(0.88) else 0.03
        place.box(blind, about(0, wide - 0.03), (front - 0.005, front), (hem, z[1] - 0.01))
        gap = blind.times(make.uniform(0.45, 0.95))
        place.rim(gap, x, (front - 0.005, front + 0.001), (hem, z[1]), make.uniform(0.015, 0.04))


def _drapes(place: Place, wide: float, z: Span) -> None:
    rng, place = place.rng, place.new(CURTAIN, Kind.CURTAIN)
    paint, share = paints.one_of(rng, paints.cloth, paints.pale), rng.choice([0.5, rng.uniform(0.12, 0.4)])
    for side in -1, 1:
        curtain(place.at(side * (wide + 0.3) * (1 - share) / 2, 0.12), (wide + 0.3) * share, z, paint)
    place.box(paint, about(0, wide + 0.3), (0.1, 0.13), (z[1] - 0.03, z[1]), ROLL)


def wall_of_drapes(room: Room) -> None:
    """Drawn across much of a wall, from floor to ceiling. Low furniture may stand against them."""
    rng = room.rng
    wide, top = rng.uniform(0.5, 0.98) * rng.choice([room.length, room.width]), room.height - rng.uniform(0.02, 0.4)
    if place := room.by_wall(wide, 0.25, (1.3, top)):
        paint = paints.one_of(rng, paints.cloth, paints.pale, paints.printed, paints.dark)
        place = place.new(CURTAIN, Kind.CURTAIN).at(y=rng.uniform(0.08, 0.2))
        curtain(place, wide, (rng.choice([0.03, 0.03, rng.uniform(0.1, 0.9)]), top), paint)


def curtain(place: Place, wide: float, z: Span, paint: Paint) -> None:
    """It is part of its place's object."""
    rng, x = place.rng, -wide / 2
    fold, deep = rng.uniform(0.08, 0.28), rng.uniform(0.03, 0.14)
    while x < wide / 2:
        size = fold * rng.uniform(0.6, 1.4)
        y = about(rng.gauss(0, 0.015), deep)
        place.box(paint.times(rng.uniform(0.85, 1.1))._replace(lumps=0.004), (x, x + 1.1 * size), y, z, DRUM)
        x += size
