"""Chairs, stools and sofas. A chair's place is under the middle of its seat."""

import math

from protopoint.simulation.indoor import paints
from protopoint.simulation.indoor.clutter import oddment
from protopoint.simulation.indoor.kinds import Kind
from protopoint.simulation.indoor.paints import Paint
from protopoint.simulation.indoor.room import Room
from protopoint.simulation.indoor.solids import CHAIR, CLUTTER, DRUM, SHARP, SOFA, Place, about
from protopoint.simulation.rng import Rng

SIDES = -1, 1


def chair(room: Room, place: Place, swivel: float = 0.5, matching: float = 0.7) -> None:
    """`swivel` is the chance of an office chair, and `matching` that of the room's usual make."""
    rng = room.rng
    if not room.claim(place._replace(heading=0), about(0, 0.3), about(0, 0.3), (0.9, 1.0)):
        return
    room.claim(place._replace(heading=0), about(0, 0.42), about(0, 0.42), (0, 1.0), force=True)
    make = Rng(room.seat_seed if rng.chance(matching) else rng.getrandbits(32))
    swivels = make.chance(swivel)
    place = place.new(CHAIR, Kind.OFFICE_CHAIR if swivels else Kind.CHAIR)
    wide, deep, seat = (
        make.uniform(0.38, 0.53) + 0.05 * swivels,
        make.uniform(0.4, 0.52),
        make.uniform(0.42, 0.5 + 0.06 * swivels),
    )
    cover = paints.one_of(make, paints.dark, paints.dark if swivels else paints.wood, paints.cloth, paints.cloth)
    frame = paints.dark(make) if swivels else make.choice([cover, paints.metal(make), paints.wood(make)])
    pad, corner = make.uniform(0.05, 0.11) if swivels else make.uniform(0.02, 0.09), make.uniform(0.03, 0.2)
    place.box(cover, about(0, wide), about(0, deep), (seat - pad, seat), (corner, corner, pad / 2))
    top, lean = seat + make.uniform(0.32, 0.72 if swivels else 0.55), make.uniform(0.03, 0.28)
    if swivels:
        _star(place.at(turn=rng.angle()), frame, seat - pad, make.uniform(0.26, 0.35))
        place.rod(frame, (0, -deep / 2 + 0.02, seat - pad), (0, -deep / 2 - 0.07, seat + 0.25), 0.06)
    else:
        _legs(place, frame, wide, deep, seat - pad, make)
        for side in SIDES:
            x, y = side * (wide / 2 - 0.02), 0.01 - deep / 2
            place.rod(frame, (x, y, seat - pad), (x, y - lean * (top - seat), top - 0.03), 0.03)
    _back(place.at(0, -deep / 2, seat), cover, wide * make.uniform(0.85, 1.08), top - seat, lean, swivels, make)
    if make.chance(0.7 if swivels else 0.35):
        rest, thick, closed = seat + make.uniform(0.17, 0.25), make.uniform(0.035, 0.09), make.chance(0.2)
        for side in SIDES:
            x = side * (wide / 2 + 0.025)
            along = -deep * (0.3 if swivels else 0.55), deep * 0.35
            place.box(frame, about(x, thick), along, (seat - pad if closed else rest - 0.035, rest), 0.02)
            place.post(frame, x, 0 if swivels else along[1] - 0.02, (seat - pad, rest - 0.01), 0.035)
    if swivels and make.chance(0.12):  # a headrest
        place.box(cover, about(0, 0.28), about(-deep / 2 - lean * (top - seat), 0.07), (top, top + 0.18), 0.035)
    if rng.chance(0.04 * room.mess):  # a jacket over its back
        jacket, y = paints.cloth(rng)._replace(lumps=0.015), -deep / 2 - 0.8 * lean * (top - seat)
        place.box(jacket, about(0, wide + 0.08), about(y, 0.16), (rng.uniform(0.25, 0.6), top + 0.03), 0.08, lean / 2)
    if rng.chance(0.04 * room.mess):
        oddment(place.at(z=seat), rng.uniform(0.2, 0.38))


def _star(place: Place, paint: Paint, top: float, reach: float) -> None:
    place.post(paint, 0, 0, (0.08, top), 0.06)
    for n in range(5):
        arm = place.at(turn=n * math.tau / 5)
        arm.rod(paint, (0, 0, 0.14), (reach, 0, 0.075), 0.045)
        arm.post(paint, reach, 0, (0, 0.07), 0.055, 0.025)


def _legs(place: Place, paint: Paint, wide: float, deep: float, top: float, make: Rng) -> None:
    thick, splay, build = make.uniform(0.018, 0.05), make.uniform(1, 1.2), make.pick({"legs": 4, "rungs": 2, "sled": 1})
    for side in SIDES:
        x, y = side * (wide / 2 - 0.025), deep / 2 - 0.03
        for end in SIDES:
            place.rod(paint, (x * splay, end * y * splay, 0), (x, end * y, top), thick)
        if build != "legs":
            z = 0.015 if build == "sled" else 0.18
            place.rod(paint, (x * splay, -y * splay, z), (x * splay, y * splay, z), thick * 0.8)


def _back(place: Place, paint: Paint, wide: float, high: float, lean: float, padded: bool, make: Rng) -> None:
    """From the rear edge of the seat."""
    build = "whole" if padded else make.pick({"whole": 5, "rails": 1, "slats": 1.5})
    low, thick = make.choice([0, make.uniform(0.03, 0.45) * high]), make.uniform(0.025, 0.11 if padded else 0.08)
    if build == "whole":
        corner, curve = make.uniform(0.03, 0.2), make.uniform(0, 0.4)
        middle = place.at(y=-lean * (low + high) / 2 - 0.02)
        paint = paint._replace(cover=make.choice([1, 1, 1, 0.75]))
        middle.box(paint, about(0, wide * 0.6), about(0, thick), (low, high), (0.04, thick / 2, 0.03), lean)
        for side in SIDES:
            wing = middle.at(side * wide * 0.2, 0, 0, side * curve)
            wing.box(
                paint,
                about(side * wide * 0.08, wide * 0.46),
                about(0, thick),
                (low, high),
                (corner, thick / 2, corner),
                lean,
            )
        return
    for z in [high - 0.04] if build == "slats" else [high - 0.04, 0.62 * high, 0.3 * high]:
        place.box(paint, about(0, wide), about(-lean * z, 0.025), about(z, 0.07), 0.01, lean)
    for x in (-0.25, 0, 0.25) * (build == "slats"):
        place.box(paint, about(x * wide, 0.045), about(-lean * high / 2, 0.02), (0, high), 0, lean)


def stool(place: Place, rng: Rng) -> None:
    place = place.new(CHAIR, Kind.STOOL)
    high, wide = rng.uniform(0.42, 0.78), rng.uniform(0.3, 0.4)
    place.post(
        paints.one_of(rng, paints.wood, paints.cloth), 0, 0, (high - 0.05, high), wide, rng.choice([DRUM, SHARP])
    )
    _legs(place, paints.metal(rng), 0.8 * wide, 0.8 * wide, high - 0.05, rng)


def sofa(room: Room, place: Place, wide: float, deep: float, seed: int | None = None) -> None:
    """One that seats a single person is an armchair: a chair at home, and mostly a sofa at work, as S3DIS has it."""
    rng, single = room.rng, wide < 1.15
    make = Rng(seed or (room.seat_seed + 1 if rng.chance(0.7) else rng.getrandbits(32)))
    label = CHAIR if single and (room.home or wide < 0.72 or make.chance(0.3)) else SOFA
    place = place.new(label, Kind.ARMCHAIR if single else Kind.SOFA)
    paint, soft = paints.cloth(make), make.scale(0.02, 0.13)
    foot, seat, top = make.choice([0.02, make.uniform(0.04, 0.27)]), make.uniform(0.38, 0.5), make.uniform(0.66, 1.05)
    arm, rest = (
        make.uniform(0.08, 0.2 if single else 0.28) * make.chance(0.87),
        min(seat + make.uniform(0.1, 0.32), top),
    )
    inner, back, lean = wide - 2 * arm, make.uniform(0.12, 0.24), make.uniform(0.05, 0.35)
    place.box(paint, about(0, wide - 0.02), (0.02, deep - 0.03), (foot, seat - 0.1), soft / 2)
    corners = (make.uniform(0.1, 0.35), back / 2, 0.2) if make.chance(0.2) else soft
    slope = make.choice([0, make.uniform(0, 0.25)])
    place.box(paint, about(0, wide - arm), (0, back), (foot, top - make.uniform(0, 0.1)), corners, slope)
    short, nose = make.choice([0.02, make.uniform(0, 0.2)]), make.choice([soft, soft, make.uniform(0.1, 0.3)])
    wooden, rolled = make.chance(0.12), make.chance(0.25)
    for side in SIDES:
        x = about(side * (wide - arm) / 2, arm)
        if arm:
            z = rest - 0.04 if wooden else foot, rest
            place.box(room.veneer if wooden else paint, x, (0.02, deep - short), z, (soft, nose, nose))
        if arm and rolled and not wooden:
            place.box(
                paint, about(sum(x) / 2 + side * 0.02, arm + 0.07), (0.05, deep), about(rest - 0.06, 0.2), (9, 0.03, 9)
            )
        for y in 0.07, deep - 0.08:
            place.post(room.veneer, side * (wide / 2 - 0.06), y, (0, rest if wooden else foot + 0.02), 0.05)
    count, loose = max(1, round(inner / make.uniform(0.55, 1.1))), make.chance(0.7)
    for n in range(count):
        x = about((n + 0.5) * inner / count - inner / 2, inner / count + 0.01)
        place.box(paint, x, (back, deep), (seat - 0.16, seat + rng.gauss(0, 0.008)), soft)
        if loose:
            place.box(paint, x, (back - 0.04, back + 0.14), (seat - 0.03, top + rng.gauss(0, 0.015)), soft * 1.3, lean)
    if rng.chance(0.2 * room.home):  # a throw
        x = about(rng.uniform(-0.25, 0.25) * wide, wide * rng.uniform(0.25, 0.5))
        place.box(paints.cloth(rng)._replace(lumps=0.012), x, (-0.02, back + 0.15), (seat, top + 0.03), 0.1)
    if wide > 1.9 and rng.chance(0.3):  # it turns a corner
        side, long = rng.sign(), rng.uniform(0.5, 1.2)
        x, end = about(side * (wide - deep) / 2, deep), deep + long
        if room.claim(place, x, (deep + 0.03, end), (0, top)):
            place.box(paint, x, (deep - 0.1, end), (foot, seat), soft)
            if rng.chance(0.6):
                place.box(paint, about(side * (wide / 2 - 0.14), 0.28), (0.1, end), (foot, top), soft)
    _cushions(place.at(0, back + 0.22, seat), inner, wide * (0.85 if room.home else 0.15))


def _cushions(place: Place, wide: float, mean: float) -> None:
    """Along a seat, each in a spot of its own, and mostly alike."""
    rng, size, seed = place.rng, place.rng.uniform(0.33, 0.55), place.rng.getrandbits(32)
    spots = max(1, int(wide / size))
    for n in rng.sample(range(spots), min(len(rng.times(mean)), spots)):
        spot = place.at(((n + 0.5) / spots - 0.5) * wide, turn=rng.gauss(0, 0.3))
        if rng.chance(0.8):
            pillow(spot, CLUTTER, size, rng.uniform(0.3, 0.7), Rng(seed) if rng.chance(0.6) else rng)
        else:
            oddment(spot.at(y=0.15), rng.uniform(0.2, 0.45))


def pillow(place: Place, label: int, wide: float, lean: float, make: Rng) -> None:
    paint = paints.one_of(make, paints.cloth, paints.white)._replace(lumps=make.uniform(0.005, 0.013))
    thick, high, corner = make.uniform(0.11, 0.22), make.uniform(0.33, 0.5), make.uniform(0.06, 0.17)
    z = about(0.05 + 0.38 * high * math.cos(lean), high)
    place.new(label, Kind.PILLOW).box(paint, about(0, wide), about(0, thick), z, (corner, thick / 2, corner), lean)
