"""Bookcases, shelves and cupboards."""

import math

import numpy as np

from protopoint.simulation.indoor import paints
from protopoint.simulation.indoor.clutter import oddment, screen
from protopoint.simulation.indoor.kinds import Kind
from protopoint.simulation.indoor.paints import Paint
from protopoint.simulation.indoor.room import Room
from protopoint.simulation.indoor.solids import BOOKCASE, CABINET, Place, Span, about, pierced


def shelves(room: Room, place: Place, wide: float, deep: float, z: Span, paint: Paint) -> None:
    rng, place = room.rng, place.new(BOOKCASE, Kind.SHELF)
    plank, full = rng.uniform(0.018, 0.04), rng.choice([rng.random(), rng.random(), 1])
    bays = np.linspace(-wide / 2, wide / 2, max(1, round(wide / rng.uniform(0.5, 1.1))) + 1)
    levels = np.linspace(
        z[0] + (0.08 if z[0] == 0 else 0), z[1], max(1, round((z[1] - z[0]) / rng.uniform(0.28, 0.44))) + 1
    )
    sided = rng.chance(0.85 if z[0] == 0 else 0.4)
    for x in bays:
        if sided:
            place.box(paint, about(x, plank), (0, deep), z)
        for y in () if sided else (0.015, deep - 0.015)[: 1 + (z[0] == 0)]:
            place.post(paint, x, y, z, 0.03, 0)
    if sided and rng.chance(0.8):
        place.box(paint, about(0, wide), (0, 0.015), z)
    for level in levels:
        place.box(paint, about(0, wide), (0, deep - 0.003), (0 if level < 0.1 else level - plank, level))
    if sided and z[0] == 0 and len(levels) > 4 and rng.chance(0.15):
        fronts(place, paint, about(0, wide), deep, (0.08, levels[2]), 1)
    for level in levels[:-1]:
        for left in bays[:-1]:
            _books(
                place.at(z=level),
                (left + plank, left + bays[1] - bays[0] - plank),
                deep,
                levels[1] - levels[0] - plank,
                full,
            )
    if z[1] < room.height - 0.4:
        room.offer(place.at(z=z[1]), about(0, wide), (0, deep), Kind.SHELF, 0.8)


def _books(place: Place, span: Span, deep: float, clear: float, full: float) -> None:
    rng, x = place.rng, span[0]
    while x < span[1] - 0.05:
        end = min(x + rng.uniform(0.06, 0.32), span[1])
        if rng.chance(full):
            paint = paints.printed(rng)._replace(grain_size=rng.uniform(0.05, 0.14))
            high = clear * (rng.uniform(0.55, 0.95) if rng.chance(0.75) else rng.uniform(0.1, 0.5))
            place.box(paint, (x, end), (0.02, deep * rng.uniform(0.6, 1)), (0, high), 0.0, rng.gauss(0, 0.03))
        x = end


def fronts(place: Place, paint: Paint, x: Span, y: float, z: Span, rows: int) -> None:
    """Doors or drawers, with their handles."""
    rng = place.rng
    columns = max(1, round((x[1] - x[0]) / rng.uniform(0.4, 0.6 if rows == 1 else 0.9)))
    wide, high, handle = (x[1] - x[0]) / columns, (z[1] - z[0]) / rows, paints.metal(rng)
    panelled = rows == 1 and rng.chance(0.3)
    for i, j in np.ndindex(columns, rows):
        u, v = x[0] + (i + 0.5) * wide, z[0] + (j + 0.5) * high
        face = about(u, wide - 0.015), about(v, high - 0.015)
        place.box(paint.times(rng.uniform(0.95, 1.05)), face[0], (y, y + 0.015), face[1])
        if panelled:
            place.rim(paint, face[0], (y, y + 0.025), face[1], 0.06)
        grip = (
            (about(u, 0.13), about(v, 0.02)) if rows > 1 else (about(u + (-1) ** i * 0.38 * wide, 0.02), about(v, 0.13))
        )
        place.box(handle, grip[0], (y, y + 0.04), grip[1])


def cupboard(room: Room, place: Place, wide: float, deep: float, z: Span, paint: Paint, rows: int = 1) -> None:
    """It is part of its place's object."""
    place.box(paint, about(0, wide), (0, deep - 0.02), z)
    fronts(place, paint, about(0, wide), deep - 0.02, (z[0] + 0.07 * (z[0] == 0), z[1] - 0.02), rows)
    rng, high = room.rng, z[1] - z[0]
    if rng.chance(0.3):  # a cornice, or a top of its own
        top, thick = rng.choice([paint, paints.veneer(rng)]), rng.uniform(0.02, 0.1)
        place.box(top, about(0, wide + 0.05), (0, deep + rng.uniform(0.01, 0.05)), (z[1] - thick, z[1]))
    for _ in rng.times(0.5 * wide * high * room.home * rng.chance(0.4)):  # posters, mirrors and panes
        x = about(rng.uniform(-0.25, 0.25) * wide, wide * rng.uniform(0.15, 0.5))
        level = about(z[0] + high * rng.uniform(0.35, 0.7), high * rng.uniform(0.2, 0.5))
        place.box(paints.anything(rng), x, (0, deep + 0.003), level)


def wall_unit(room: Room) -> None:
    """A fitted wardrobe, or cupboards around a niche for a television."""
    rng, paint = room.rng, room.finish()
    wide, deep = rng.uniform(1.4, min(3.8, room.length)), rng.uniform(0.4, 0.7)
    high = min(rng.uniform(1.7, 2.4), room.height - 0.03)
    if not (place := room.by_wall(wide, deep, (0, high))):
        return
    has_niche = rng.chance(0.55)
    place = place.new(CABINET, Kind.CABINET if has_niche else Kind.WARDROBE)
    low = rng.uniform(0.45, 1)
    niche = about(rng.uniform(-0.1, 0.1) * wide, wide * rng.uniform(0.4, 0.6)), (low, low + rng.uniform(0.55, 0.9))
    for x, z in pierced((about(0, wide), (0, high)), [niche] * has_niche):
        cupboard(room, place.at(sum(x) / 2), x[1] - x[0], deep, z, paint, rng.choice([1, 1, 2]))
    if has_niche:
        place.box(paint, niche[0], (0, 0.02), niche[1])
        size = min(0.9 * (niche[0][1] - niche[0][0]), 1.3 * (niche[1][1] - low))
        screen(place.at(sum(niche[0]) / 2, deep * rng.uniform(0.4, 0.8), low), size, Kind.TELEVISION)
    if high < room.height - 0.3:
        room.offer(place.at(z=high), about(0, wide), (0, deep), Kind.SHELF)


def racks(room: Room) -> None:
    """Shelves that stand back to back in the open."""
    rng = room.rng
    wide, deep, high = rng.uniform(1, 3), rng.uniform(0.3, 0.55), rng.uniform(1.2, min(2.6, room.height - 0.2))
    if place := room.anywhere(wide, 2 * deep, high, 0.5, askew=0):
        for turn in 0, math.pi:
            shelves(room, place.at(y=deep, turn=turn), wide, deep, (0, high), room.veneer)


def bookcases(room: Room) -> None:
    """One, or a few in a row."""
    rng = room.rng
    wide, deep = rng.uniform(0.55, 1.1) * rng.choice([1, 1, 1, 2, 2, 3]), rng.uniform(0.25, 0.42)
    high = min(rng.uniform(1.6, 2.4) if rng.chance(0.68) else rng.uniform(0.7, 1.5), room.height - 0.1)
    if rng.chance(0.18):
        z = (low := rng.uniform(1.05, 1.6)), min(low + rng.uniform(0.35, 1.1), room.height - 0.1)
        if place := room.by_wall(wide, deep, z):
            shelves(room, place, wide, deep * 0.9, z, room.finish())
    elif place := room.somewhere(wide, deep, high, free=0.08):
        shelves(room, place, wide, deep, (0, high), room.finish())


def cabinet(room: Room) -> None:
    """A chest of drawers, a sideboard, a filing cabinet or a wardrobe."""
    rng, tall = room.rng, room.rng.chance(0.3)
    wide, deep = rng.uniform(0.7, 1.8) if tall else rng.scale(0.38, 1.6), rng.uniform(0.38, 0.65)
    high = min(rng.uniform(1.7, 2.2), room.height - 0.05) if tall else rng.uniform(0.6, 1.4)
    paint = room.finish() if room.home or rng.chance(0.3) else paints.metal(rng)
    if place := room.somewhere(wide, deep, high, free=0.04):
        rows = 1 if tall or rng.chance(0.3) else max(2, round(high / rng.uniform(0.2, 0.36)))
        with_drawers = Kind.DRESSER if room.home else Kind.FILING_CABINET
        with_doors = Kind.WARDROBE if tall and room.home else Kind.CABINET
        place = place.new(CABINET if room.home else BOOKCASE, with_drawers if rows > 1 else with_doors)
        cupboard(room, place, wide, deep, (0, high), paint, rows)
        if high < 1.5:
            room.offer(place.at(z=high), about(0, wide), (0, deep), Kind.SHELF)
        elif high < room.height - 0.5 and rng.chance(0.4):
            oddment(place.at(0, deep / 2, high), 0.35)
