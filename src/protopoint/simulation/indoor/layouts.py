"""Kinds of room, and whole interiors."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from protopoint.simulation.indoor import (
    belongings,
    clutter,
    fixtures,
    household,
    kitchens,
    openings,
    paints,
    seats,
    shell,
    storage,
    strays,
    tables,
    washrooms,
)
from protopoint.simulation.indoor.kinds import Kind
from protopoint.simulation.indoor.room import Room, Wall
from protopoint.simulation.indoor.solids import CABINET, FLOOR, TABLE, Interior, Place, Span, about
from protopoint.simulation.rng import Rng


def _some(room: Room, furnish: Callable[[Room], object], mean: float) -> None:
    """The mean, rounded up or down by chance."""
    for _ in range(int(mean + room.rng.random())):
        furnish(room)


def _spare_chair(room: Room) -> None:
    if place := room.somewhere(0.55, 0.6, 0.85, free=0.35):
        seats.chair(room, place.at(y=0.33, turn=room.rng.gauss(0, 0.3)), 0.2 if room.home else 0.45)


def _armchair(room: Room) -> None:
    wide, deep = room.rng.uniform(0.6, 1.08), room.rng.uniform(0.6, 0.95)
    if place := room.somewhere(wide, deep, 0.9, free=0.5):
        seats.sofa(room, place, wide, deep)
        beside = place.at(-wide - room.rng.scale(0.02, 0.3))
        if room.rng.chance(0.3) and room.claim(beside, about(0, wide), (0, deep), (0, 0.9)):
            seats.sofa(room, beside, wide, deep)
        if room.rng.chance(0.35):
            tables.low_table(room, place.at(wide / 2 + 0.33, 0.1), 0.55, 0.55, room.rng.uniform(0.42, 0.62))
        if room.rng.chance(0.2):
            belongings.footstool(room, place.at(y=deep + room.rng.scale(0.02, 0.35)))


def _row_of_armchairs(room: Room) -> None:
    """As in a waiting room: so close that they could pass for a sofa."""
    rng, count = room.rng, room.rng.randint(2, 4)
    wide, deep, gap = rng.uniform(0.58, 0.9), rng.uniform(0.6, 0.85), rng.scale(0.01, 0.15)
    if place := room.somewhere(count * (wide + gap), deep, 0.9, free=0.3):
        seed = rng.getrandbits(32)
        for n in range(count):
            spot = place.at((n + 0.5 - count / 2) * (wide + gap), abs(rng.gauss(0, 0.03)), 0, rng.gauss(0, 0.04))
            seats.sofa(room, spot, wide, deep, seed)


def _coffee_table(room: Room) -> None:
    wide, deep, high = room.rng.uniform(0.45, 1.4), room.rng.uniform(0.45, 0.75), room.rng.uniform(0.35, 0.6)
    if place := room.somewhere(wide, deep, high, free=0.6):
        place = place.new(TABLE, Kind.END_TABLE if wide < 0.7 else Kind.COFFEE_TABLE)
        tables.table(room, place, wide, deep, high, room.rng.choice(["legs", "apron", "pedestal"]), room.finish())


def _suite(room: Room) -> None:
    """A sofa with its tables."""
    rng = room.rng
    wide, deep = rng.uniform(1.25, 2.7), rng.uniform(0.72, 1.05)
    if not (place := room.somewhere(wide, deep, 0.9, free=0.3)):
        return
    seats.sofa(room, place, wide, deep)
    if rng.chance(0.7):
        front = place.at(rng.gauss(0, 0.15), deep + rng.uniform(0.25, 0.55))
        tables.low_table(room, front, rng.uniform(0.7, 1.4), rng.uniform(0.45, 0.8), rng.uniform(0.33, 0.52))
    elif rng.chance(0.6):
        belongings.footstool(room, place.at(rng.uniform(-0.3, 0.3) * wide, deep + rng.scale(0.03, 0.5)))
    for side in seats.SIDES:
        if rng.chance(0.35):
            size = rng.uniform(0.4, 0.68)
            tables.low_table(
                room, place.at(side * (wide / 2 + size / 2 + 0.05), 0.1), size, size, rng.uniform(0.42, 0.66)
            )


def _television(room: Room) -> None:
    rng = room.rng
    wide, high = rng.uniform(0.9, 1.8), rng.uniform(0.4, 1.1)
    if place := room.somewhere(wide, 0.45, high + 0.8, free=0):
        stand = place.new(CABINET, Kind.TELEVISION_STAND)
        storage.cupboard(room, stand, wide, 0.45, (0, high), room.finish(), rng.randint(1, 2))
        clutter.screen(place.at(0, 0.2, high, rng.gauss(0, 0.15)), wide * rng.uniform(0.5, 0.9), Kind.TELEVISION)


def _stools(room: Room) -> None:
    count, seed = room.rng.randint(1, 3), room.rng.getrandbits(32)
    if place := room.on_floor(count * 0.44, 0.44, 0.75):
        for n in range(count):
            seats.stool(place.at((n + 0.5 - count / 2) * 0.44, turn=room.rng.gauss(0, 0.2)), Rng(seed))


def _mirror(room: Room) -> None:
    wide, low = room.rng.uniform(0.35, 1.1), room.rng.uniform(0.6, 1.3)
    wall = room.rng.choice(room.walls)
    washrooms.mirror(room, wall.place.at(room.rng.uniform(-0.4, 0.4) * wall.length), wide, low)


def _copier(room: Room) -> None:
    wide, deep, high = room.rng.uniform(0.5, 1.3), room.rng.uniform(0.5, 0.75), room.rng.uniform(0.7, 1.3)
    if place := room.somewhere(wide, deep, high):
        clutter.machine(place, wide, deep, high)


def _rug(room: Room) -> None:
    rng = room.rng
    x, y = (about(size * rng.uniform(-0.1, 0.1), size * rng.uniform(0.25, 0.7)) for size in (room.length, room.width))
    room.place.new(FLOOR).box(paints.one_of(rng, paints.cloth, paints.printed), x, y, (0, rng.uniform(0.004, 0.02)))


def _small_meeting(room: Room) -> None:
    tables.meeting(room, room.rng.uniform(0.9, 2.2), 0.05 if room.home else 0.35)


def _large_meeting(room: Room) -> None:
    tables.meeting(room, min(room.length - 1.9, 5), 0.6)


class Layout(NamedTuple):
    weight: float
    home: bool
    length: Span  # metres
    width: Span
    furniture: dict[Callable[[Room], object], float]  # how many of each in 15 m², in the order of placing
    glazed: float = 0.1  # the chance of a wall of glass
    lofty: float = 0.07  # the chance of a high ceiling


LAYOUTS = {
    "office": Layout(30, False, (3.2, 8), (2.5, 5.2), {
        clutter.board: 0.6, storage.bookcases: 1.0, tables.desk: 2.8, _suite: 0.15, _small_meeting: 0.3,
        storage.cabinet: 0.5, _spare_chair: 1.7, _armchair: 0.1, tables.side_table: 0.2, shell.partition: 0.08}),
    "meeting-room": Layout(7, False, (4, 9), (3.2, 6), {
        _large_meeting: 1.0, clutter.board: 1, _spare_chair: 1, storage.cabinet: 0.2, tables.side_table: 0.2,
        storage.bookcases: 0.2}),
    "classroom": Layout(2, False, (5, 10), (4, 7), {clutter.board: 0.6, tables.rows: 0.5, storage.bookcases: 0.2}),
    "library": Layout(2, False, (3, 8), (2.2, 5.5), {
        storage.bookcases: 4.5, _small_meeting: 0.4, storage.cabinet: 0.7, _armchair: 0.3}),
    "corridor": Layout(8, False, (3.5, 14), (1.4, 3), {
        openings.door: 2, clutter.board: 0.25, _spare_chair: 0.2, storage.cabinet: 0.15, _suite: 0.1,
        storage.bookcases: 0.1, shell.partition: 0.2, _copier: 0.1}),
    "hall": Layout(6, False, (5, 12), (4, 8), {
        shell.stairs: 0.08, openings.door: 0.3, _suite: 0.7, _armchair: 0.9, _small_meeting: 0.35, tables.desk: 0.15,
        clutter.board: 0.15, shell.partition: 0.15, storage.bookcases: 0.15}),
    "pantry": Layout(5, False, (3, 6), (2.3, 4), {
        kitchens.kitchen: 1, _copier: 1, tables.side_table: 0.8, storage.bookcases: 0.5, _small_meeting: 0.3,
        clutter.board: 0.2}),
    "shop": Layout(2, False, (5, 11), (3.5, 7), {
        storage.bookcases: 2, storage.racks: 0.7, tables.side_table: 0.5, kitchens.sales_counter: 0.3,
        openings.door: 0.15}, glazed=0.7, lofty=0.5),
    "workshop": Layout(2, False, (4, 11), (3.5, 7), {
        tables.side_table: 1.2, storage.racks: 0.3, storage.bookcases: 0.8, storage.cabinet: 0.8, _copier: 1,
        _stools: 0.5, shell.services: 0.8, openings.door: 0.2}, lofty=0.7),
    "stairwell": Layout(1.5, False, (4, 7), (2.2, 4), {shell.stairs: 3, openings.door: 0.7}),
    "living-room": Layout(18, True, (3.6, 8), (3, 6), {
        openings.wall_of_drapes: 0.3, storage.wall_unit: 0.3,
        shell.stairs: 0.03, _suite: 1.1, _television: 0.55, _armchair: 0.8, storage.bookcases: 0.7, _small_meeting: 0.4,
        storage.cabinet: 0.4, tables.desk: 0.25, kitchens.kitchen: 0.1, _spare_chair: 0.4, _rug: 0.4,
        openings.door: 0.6, tables.side_table: 0.3, shell.partition: 0.2}),
    "bedroom": Layout(18, True, (3, 6.5), (2.6, 4.8), {
        openings.wall_of_drapes: 0.4, storage.wall_unit: 0.3,
        household.bed: 1.3, openings.closet: 0.4, tables.desk: 0.8, storage.cabinet: 1.3, storage.bookcases: 0.6,
        _armchair: 0.3, _suite: 0.15, _television: 0.4, _spare_chair: 0.3, _rug: 0.25, openings.door: 0.7}),
    "lounge": Layout(6, True, (4, 9), (3.2, 7), {
        openings.wall_of_drapes: 0.2,
        _suite: 1.1, _armchair: 2, _small_meeting: 0.5, _spare_chair: 0.8, storage.bookcases: 0.3,
        tables.side_table: 0.3, shell.partition: 0.15, openings.door: 0.3}),
    "study": Layout(5, True, (2.8, 6), (2.4, 4.5), {
        storage.bookcases: 2, tables.desk: 1.6, storage.cabinet: 0.7, _armchair: 0.3, _spare_chair: 0.7, _suite: 0.2,
        openings.closet: 0.2, _rug: 0.2}),
    "kitchen": Layout(11, True, (3, 6.5), (2.3, 4.8), {
        shell.partition: 0.4, kitchens.kitchen: 1.2, _small_meeting: 1, storage.cabinet: 0.3, storage.bookcases: 0.2,
        openings.door: 0.4, kitchens.laundry: 0.12}),
    "bathroom": Layout(7, True, (2.2, 3.8), (1.6, 2.8), {
        household.bathroom: 2.5, storage.cabinet: 0.4, _rug: 0.6, washrooms.waste_bin: 1,
        kitchens.laundry: 0.5}),
    "washroom": Layout(7, True, (3, 8), (1.8, 4.2), {
        shell.partition: 0.5, washrooms.basins: 1.7, washrooms.cubicles: 0.7, washrooms.urinal: 0.6, openings.door: 0.7,
        washrooms.fittings: 1.8}, glazed=0),
    "waiting-room": Layout(7, True, (4.5, 11), (2, 6), {
        _row_of_armchairs: 0.9, _armchair: 1.2, _coffee_table: 1, _spare_chair: 0.8, _suite: 0.15, openings.door: 0.3,
        washrooms.waste_bin: 0.3}, glazed=0.6),
}  # fmt: skip
_IN_ANY_HOME = {  # in a room
    _stools: 0.1, _mirror: 0.25, fixtures.wall_radiator: 0.15, fixtures.towel_rail: 0.05, kitchens.lone_fridge: 0.08,
    clutter.row_of_pictures: 0.3,
}  # fmt: skip
_AT_ANY_WORK = {_stools: 0.03, fixtures.wall_radiator: 0.05}
_ONCE = _large_meeting, tables.rows, kitchens.kitchen, household.bathroom, shell.stairs


class Plan(NamedTuple):
    """What the storeys of a building share: a row of rooms that open into each other."""

    height: float
    layouts: list[Layout]
    sizes: list[tuple[float, float]]  # lengths and widths


def draw_plan(layout: Layout, rooms: int, rng: Rng) -> Plan:
    """The first room has this layout, and the others suit it."""
    height = rng.uniform(2.3, 3.1) if layout.home else rng.uniform(2.45, 3.3)
    height *= rng.uniform(1.1, 1.7) if rng.chance(layout.lofty) else 1
    alike = [other for other in LAYOUTS.values() if other.home == layout.home]
    layouts = [layout, *rng.choices(alike, [other.weight for other in alike], k=rooms - 1)]
    sides = [(rng.scale(*each.length), rng.scale(*each.width)) for each in layouts]
    return Plan(height, layouts, [(max(pair), min(pair)) for pair in sides])


def build(plan: Plan, rng: Rng) -> Interior:
    interior, row, x = Interior(rng), [], 0.0
    for each, (length, width) in zip(plan.layouts, plan.sizes, strict=True):
        row.append(Room(Place(interior, x + length / 2, width / 2), length, width, plan.height, each.home))
        x += length + 2 * shell.THICKNESS
    interior.extent[1] = x - 2 * shell.THICKNESS, max(room.width for room in row)
    for west, east in pairwise(row):
        _connect(west, east)
    for room, each in zip(row, plan.layouts, strict=True):
        _furnish(room, each)
        interior.standpoints.append(room.standpoints())
    return interior


def _connect(west: Room, east: Room) -> None:
    """By a door or a wide opening."""
    rng, shared = west.rng, min(west.width, east.width)
    wide = rng.uniform(0.75, 1) if (hung := rng.chance(0.6)) else rng.uniform(0.9, shared - 0.25)
    y, high = rng.uniform(0.1 + wide / 2, shared - 0.1 - wide / 2), rng.uniform(2, 2.2 if hung else west.height)
    for room, wall, x in (west, west.walls[1], y - west.width / 2), (east, east.walls[3], east.width / 2 - y):
        wall.outer = False
        room.claim(wall.place, about(x, wide + 0.15), (0, 0.7), (0, high), force=True)
        if hung and room is west:
            openings.doorway(room, wall, x, wide, high)
        else:
            wall.holes.append((about(x, wide), (0, high)))


def _door_by_shelves(room: Room) -> Wall | None:
    """It opens against a bookcase in the corner."""
    rng, side = room.rng, room.rng.randrange(4)
    wide, deep, z = rng.uniform(0.7, 2), rng.uniform(0.27, 0.4), (0, rng.uniform(1.7, 2.25))
    place, wall = room.walls[side - 1].place.at((room.walls[side - 1].length - wide) / 2), room.walls[side]
    if not (wall.outer and room.claim(place, about(0, wide), (0, deep), z)):
        return None
    storage.shelves(room, place, wide, deep, z, room.finish())
    return openings.door(room, [wall], shut=0.05, packed=True)


def _furnish(room: Room, layout: Layout) -> None:
    rng, outer = room.rng, [wall for wall in room.walls if wall.outer]
    for wall in outer:
        if wall.length == room.width and rng.chance(0.45 if layout is LAYOUTS["corridor"] else 0.04):
            shell.leave_open(room, wall)
    if rng.chance(0.4 if room.home else 0.2) and layout is not LAYOUTS["meeting-room"]:
        shell.corner(room)
    shell.columns(room)
    entrance = _door_by_shelves(room) if room.width > 2.4 and rng.chance(0.05 if room.home else 0.2) else None
    entrance = entrance or openings.door(room, shut=0.55 if room.home else 0.2) or outer[0]
    facing = room.walls[(room.walls.index(entrance) + 2) % 4]
    for _ in rng.times(0.35):
        openings.door(room, shut=0.85)
    if rng.chance(layout.glazed):
        openings.glazing(room, max(outer, key=lambda wall: (wall is not entrance) * wall.length * rng.uniform(0.6, 1)))
    for wall in outer:
        if rng.chance((0.65 if wall is facing else 0.17 * (wall is not entrance)) * (1 if room.width > 2.4 else 0.3)):
            openings.windows(room, wall, max(1, round(wall.length / rng.uniform(2, 4))))
    shell.beams(room, entrance)
    shell.services(room)
    crowding = rng.uniform(0.65, 1.35 + 0.35 * room.home) * (room.area / 15) ** 0.8
    for furnish, mean in layout.furniture.items():
        _some(room, furnish, min(mean * crowding, 1) if furnish in _ONCE else mean * crowding)
    for furnish, mean in (_IN_ANY_HOME if room.home else _AT_ANY_WORK).items():
        _some(room, furnish, mean)
    amount = 1 if room.width > 2.4 else 0.4
    strays.scatter(room, amount)
    belongings.on_floor(room, amount)
    clutter.litter(room, amount)
    belongings.on_tops(room)
    clutter.hangings(room)
    shell.enclose(room)
