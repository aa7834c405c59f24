"""Loose things: on tables, on floors and on walls."""

from protopoint.simulation.indoor import paints
from protopoint.simulation.indoor.kinds import Kind
from protopoint.simulation.indoor.room import Room
from protopoint.simulation.indoor.solids import BALL, BOARD, CLUTTER, DRUM, Place, about
from protopoint.simulation.rng import Rng

_ODDMENTS = {Kind.BOX: 3, Kind.PILE: 2, Kind.BAG: 2.5, Kind.POT: 1.5, Kind.BIN: 1, Kind.JUMBLE: 1}
_HANGINGS = {
    Kind.PICTURE: 5, Kind.NOTICE: 2.5, Kind.WALL_FITTING: 3, Kind.CLOTHES: 0.8, Kind.TELEVISION: 0.8,
    Kind.PINBOARD: 0.7,
}  # fmt: skip


def oddment(place: Place, size: float) -> None:
    """One thing, about this wide."""
    rng, kind = place.rng, place.rng.pick(_ODDMENTS)
    place = place.new(CLUTTER, kind)
    paint, x, y = paints.anything(rng), about(0, size), about(0, size * rng.uniform(0.45, 1))
    high = size * rng.uniform(0.4, 1.4)
    match kind:
        case Kind.BOX:
            place.box(paint, x, y, (0, high), rng.choice([0, 0.03]))
        case Kind.PILE:
            z = 0.0
            for _ in range(rng.randint(1, 4)):
                top = z + size * rng.scale(0.06, 0.6)
                layer = place.new(CLUTTER, Kind.BOX) if top - z > 0.12 else place
                layer.at(turn=rng.gauss(0, 0.2)).box(paints.one_of(rng, paints.white, paints.anything), x, y, (z, top))
                z = top
        case Kind.BAG:
            paint = paint._replace(lumps=size * rng.uniform(0.02, 0.06))
            place.box(paint, x, y, (-0.02, high), size * rng.uniform(0.2, 0.5), rng.gauss(0, 0.3))
        case Kind.POT:
            place.post(paint, 0, 0, (0, high), size * rng.uniform(0.3, 0.9))
        case Kind.BIN:
            place.tub(paint, x, y, (0, high), 0.015, (0, high * rng.uniform(0.05, 0.8)))
        case _:
            for _ in range(rng.randint(3, 6)):
                u, v = (rng.uniform(-0.3, 0.3) * size for _ in "uv")
                part = place.at(u, v, high * rng.uniform(0.1, 0.6), rng.angle())
                a, b, c = (about(0, size * rng.scale(0.1, 0.8)) for _ in "xyz")
                part.box(
                    rng.choice([paint, paint, paints.anything(rng)]),
                    a,
                    b,
                    c,
                    rng.choice([0, 0.03, size]),
                    rng.gauss(0, 0.5),
                )


def _glass(rng: Rng, paint: paints.Paint) -> paints.Paint:
    """Of a screen, which mirrors the room and misleads a depth camera."""
    shine = {"grain": rng.scale(0.05, 0.7), "grain_size": rng.scale(0.2, 0.8), "lumps": rng.scale(0.001, 0.02)}
    return paint._replace(cover=rng.choice([1, 1, rng.uniform(0.4, 1)]), **shine)


def screen(place: Place, wide: float, kind: Kind) -> None:
    rng, place = place.rng, place.new(CLUTTER, kind)
    paint, low = paints.dark(rng) if rng.chance(0.85) else paints.pale(rng), rng.uniform(0.04, 0.18)
    face = _glass(rng, paint)
    place.box(face, about(0, wide), (0, rng.uniform(0.03, 0.07)), (low, low + 0.62 * wide), 0.01, rng.uniform(0, 0.15))
    place.box(paint, about(0, 0.08), (-0.05, 0), (0, low + 0.2))
    place.box(paint, about(0, 0.25), (-0.1, 0.1), (0, 0.02), DRUM)


def computer(room: Room, place: Place, deep: float) -> None:
    """Monitors and a keyboard, on a desk that is this deep."""
    rng = place.rng
    wide, count = rng.uniform(0.36, 0.62), rng.choice([1, 1, 2])
    for n in range(count):
        x = (n - (count - 1) / 2) * wide
        spot = place.at(x, rng.uniform(0.12, 0.3))
        room.claim(spot, about(0, wide), about(0, 0.16), (place.z, place.z + 0.45), force=True)
        screen(spot.at(turn=x + rng.gauss(0, 0.2)), wide, Kind.MONITOR)
    if rng.chance(0.6):
        keys = about(0, 0.44), about(deep - 0.2, 0.15)
        room.claim(place, *keys, (place.z, place.z + 0.03), force=True)
        place.new(CLUTTER, Kind.KEYBOARD).box(paints.metal(rng), *keys, (0, 0.03))


def table_lamp(room: Room, place: Place, high: float) -> None:
    room.claim(place, about(0, 0.22), about(0, 0.22), (place.z, place.z + high), force=True)
    lamp(place, high)


def lamp(place: Place, high: float) -> None:
    rng, place, paint = place.rng, place.new(CLUTTER, Kind.LAMP), paints.metal(place.rng)
    place.post(paint, 0, 0, (0, 0.03), 0.2)
    place.post(paint, 0, 0, (0, high), rng.scale(0.02, 0.12 if high < 1 else 0.04))
    shade, deep, wide = paints.lamplight(rng), rng.uniform(0.12, 0.35), rng.uniform(0.18, 0.5)
    shade, narrowing = shade._replace(lumps=rng.scale(0.001, 0.02)), rng.choice([0, rng.uniform(-0.1, 0.2)])
    for tier in range(3):
        z = high - deep * (1 - tier / 3), high - deep * (2 - tier) / 3
        place.post(shade, 0, 0, z, wide * (1 - tier * narrowing))


def plant(place: Place, high: float) -> None:
    rng, place = place.rng, place.new(CLUTTER, Kind.PLANT)
    place.post(paints.anything(rng), 0, 0, (0, 0.25 * high), 0.12 + 0.15 * high)
    leaves = paints.Paint(0.2, rng.uniform(0.25, 0.45), 0.15, 0.3, 0.1, 0.2, cover=0.5, lumps=0.04)
    for _ in range(6):
        x, y = (rng.gauss(0, 0.1 * high) for _ in "xy")
        place.post(leaves, x, y, about(high * rng.uniform(0.4, 0.9), 0.3 * high), 0.3 * high, BALL)


def machine(place: Place, wide: float, deep: float, high: float) -> None:
    """A printer or a copier."""
    rng, place, z = place.rng, place.new(CLUTTER, Kind.COPIER if high > 0.6 else Kind.PRINTER), 0.0
    paint = paints.one_of(rng, paints.pale, paints.white, paints.metal)
    for top in high * rng.uniform(0.5, 0.75), high * rng.uniform(0.8, 0.9), high:
        shrink = rng.uniform(0.7, 1) if z else 1
        place.box(paint.times(rng.uniform(0.6, 1.1)), about(0, wide * shrink), (0, deep * shrink), (z, top), 0.025)
        z = top


def person(place: Place) -> None:
    rng, place, high = place.rng, place.new(CLUTTER, Kind.PERSON), place.rng.uniform(1.5, 1.9)
    legs, coat = (paints.cloth(rng)._replace(lumps=0.012) for _ in range(2))
    place.box(coat, about(0, 0.42), about(0, 0.26), (0.45 * high, 0.86 * high), 0.12)
    place.post(paints.wood(rng), 0, 0, (0.86 * high, high), 0.19, BALL)
    for side in -1, 1:
        place.rod(legs, (side * 0.13, rng.gauss(0, 0.1), 0), (side * 0.09, 0, high / 2), 0.16)
        place.rod(coat, (side * 0.28, rng.uniform(0, 0.25), high / 2), (side * 0.23, 0, 0.82 * high), 0.1)


def litter(room: Room, amount: float = 1.0) -> None:
    rng = room.rng
    for _ in rng.times(amount * room.mess * room.area**0.5 * 0.3):
        size = rng.uniform(0.22, 0.6)
        if place := room.somewhere(size, size, size):
            oddment(place.at(y=size / 2, turn=rng.gauss(0, 0.25)), size)
    for _ in rng.times(amount * 0.35):
        if place := room.somewhere(0.45, 0.45, 1.5):
            rng.choice([plant, lamp])(place.at(y=0.22), rng.uniform(0.7, 1.8))
    for _ in rng.times(0.22 * amount * room.mess):
        bulk = rng.uniform(0.5, 1.5), rng.uniform(0.35, 0.7), rng.uniform(0.5, 1.5)
        if place := room.somewhere(*bulk):
            contraption(place, *bulk)
    if rng.chance(0.15 * amount) and (place := room.somewhere(0.9, 0.3, 1, free=0)):  # something leans on the wall
        spans = about(0, rng.uniform(0.4, 0.9)), (0.1, 0.13), (0, rng.uniform(0.5, 1.3))
        place.new(CLUTTER, Kind.PANEL).box(paints.anything(rng), *spans, lean=0.15)
    if rng.chance(0.04) and (place := room.anywhere(0.6, 0.4, 1.9, askew=1)):
        person(place.at(y=0.2))


def board(room: Room) -> None:
    rng = room.rng
    wide, low = rng.uniform(0.9, 2.5) if rng.chance(0.88) else rng.uniform(2.5, 4), rng.uniform(0.8, 1.1)
    z = low, min(low + rng.choice([rng.uniform(0.85, 1.3), 1.22]), room.height - 0.15)
    if not (found := room.by_wall(wide, 0.3, (max(low, 1.02), z[1]))):
        return
    place, x, deep = found.new(BOARD, Kind.BOARD), about(0, wide), rng.scale(0.008, 0.03)
    level = max(sum(room.plaster[:3]) / 3, 0.65) * rng.uniform(0.95, 1.15)
    writing = rng.choice([0, rng.scale(0.01, 0.12)])
    paint = paints.Paint(level, level, level, rng.scale(0.004, 0.03), rng.scale(0.1, 0.8), 0.4, speckle=writing / 3)
    paint = paint.times(1, rng.uniform(-0.01, 0.06)) if rng.chance(0.95) else paints.dark(rng)
    edge = paint.times(rng.uniform(0.5, 0.9), -0.03) if rng.chance(0.85) else paints.veneer(rng)
    edge = edge._replace(speckle=rng.uniform(0, 0.2))
    place.box(paint, x, (0, deep), z)
    place.rim(
        edge, about(0, wide + 0.01), (0, deep + 0.002), about(sum(z) / 2, z[1] - low + 0.01), rng.uniform(0.018, 0.045)
    )
    if rng.chance(0.8):  # a tray, and its shadow
        tray = about(0, wide * rng.choice([1, 1, 1, 0.4]))
        place.box(edge.times(rng.uniform(0.5, 1)), tray, (0, deep + rng.scale(0.004, 0.06)), (low - 0.02, low + 0.01))
        place.box(room.plaster.times(rng.uniform(0.6, 1)), tray, (0, 0.001), (low - rng.uniform(0.03, 0.08), low))
    glare = paint.times(rng.uniform(1.1, 1.35)), 0.13
    for patch, high in [glare] * rng.randrange(4) + [(paint._replace(speckle=writing), 0.6)] * rng.randrange(4):
        u, v = rng.uniform(-0.3, 0.3) * wide, z[1] - high / 2 - rng.uniform(0.06, 0.24)
        place.box(patch, about(u, min(0.38 * wide, 2 * high)), (0, deep + 0.001), about(v, high), (0.1, 0, 0.06))


def contraption(place: Place, wide: float, deep: float, high: float) -> None:
    """Stands for all the large things that have no builder: a bicycle, a trolley, a rack."""
    rng, place = place.rng, place.new(CLUTTER, Kind.CONTRAPTION)
    paint, spindly = paints.anything(rng), rng.random()

    def anywhere() -> tuple[float, float, float]:
        return wide * rng.uniform(-0.5, 0.5), deep * rng.random(), high * rng.random()

    for _ in range(rng.randint(3, 12)):
        x, y, z = anywhere()
        if rng.chance(spindly):
            place.rod(paint, (x, y, z * rng.randrange(2)), anywhere(), rng.uniform(0.025, 0.06))
        else:
            spans = about(x / 2, wide * rng.uniform(0.2, 0.6)), about(deep / 4 + y / 2, deep * rng.uniform(0.2, 0.6))
            part = rng.choice([paint, paints.anything(rng)])
            place.box(part, *spans, (z * rng.choice([0, rng.random()]), z + 0.02), rng.choice([0, 0, 0.1]))


def row_of_pictures(room: Room) -> None:
    rng, count = room.rng, room.rng.randint(2, 4)
    wide, z = rng.uniform(0.25, 0.6), about(rng.uniform(1.4, 1.8), rng.uniform(0.3, 0.7))
    pitch, frame = wide + rng.uniform(0.04, 0.3), paints.one_of(rng, paints.wood, paints.dark, paints.white)
    if row := room.by_wall(count * pitch, 0.03, z):
        for n in range(count):
            place = row.at((n + 0.5 - count / 2) * pitch).new(CLUTTER, Kind.PICTURE)
            place.box(paints.printed(rng), about(0, wide), (0, 0.015), z)
            place.rim(frame, about(0, wide + 0.01), (0, 0.025), z, 0.04)


def hangings(room: Room) -> None:
    """Pictures, notices, switches, coats and screens. Many walls stay bare, or bareness would tell of a board."""
    rng = room.rng
    for _ in rng.times(rng.choice([0, 0.4, 1, 1.5]) * (1 + room.mess) * (room.length + room.width) / 8):
        kind, size = rng.pick(_HANGINGS), rng.uniform(0.8, 1.6)
        wide, high, deep, paint = {
            Kind.PICTURE: (rng.scale(0.25, 1.3), rng.scale(0.3, 0.95), rng.scale(0.006, 0.045), paints.printed(rng)),
            Kind.PINBOARD: (
                rng.uniform(0.8, 2),
                rng.uniform(0.7, 1.2),
                0.015,
                paints.one_of(rng, paints.wood, paints.printed),
            ),
            Kind.NOTICE: (rng.uniform(0.2, 0.5), rng.uniform(0.25, 0.5), 0.003, paints.printed(rng)),
            Kind.WALL_FITTING: (
                rng.scale(0.08, 0.45),
                rng.scale(0.1, 0.45),
                rng.scale(0.02, 0.16),
                paints.anything(rng),
            ),
            Kind.CLOTHES: (rng.uniform(0.3, 0.6), rng.uniform(0.5, 1), 0.17, paints.cloth(rng)._replace(lumps=0.02)),
            Kind.TELEVISION: (size, 0.58 * size, rng.uniform(0.05, 0.2), _glass(rng, paints.dark(rng))),
        }[kind]
        z = about(rng.uniform(1.35, 1.85) if kind != Kind.WALL_FITTING else rng.uniform(0.4, 2.3), high)
        if place := room.by_wall(wide, deep, z):
            place = place.new(CLUTTER, kind)
            place.box(paint, about(0, wide), (0, deep), z, 0.15 * (kind == Kind.CLOTHES))
            for _ in rng.times(6 * (kind == Kind.PINBOARD)):
                u, v = wide * rng.uniform(-0.35, 0.35), sum(z) / 2 + high * rng.uniform(-0.28, 0.28)
                place.box(paints.printed(rng), about(u, 0.22), (0, deep + rng.uniform(0.001, 0.003)), about(v, 0.29))
            if kind == Kind.PICTURE and rng.chance(0.6):
                edge = paints.one_of(rng, paints.wood, paints.dark, paints.white)
                place.rim(
                    edge,
                    about(0, wide + 0.01),
                    (0, deep + 0.006),
                    about(sum(z) / 2, high + 0.01),
                    rng.uniform(0.02, 0.08),
                )
