"""Vehicles, fences and clutter."""

import math

from protopoint.simulation.world import (
    BARREL,
    BUILT,
    CLUTTER,
    DRY,
    FENCE,
    PAVED,
    TANK,
    TENDED,
    VEHICLE,
    WET,
    Block,
    Plot,
    Rod,
    World,
)  # fmt: skip


def _lie(world: World, plot: Plot) -> tuple[float, float]:
    """The ground's height under a plot, and its gradient along it."""
    back, front = world.ground(*plot.at(-plot.a, 0)), world.ground(*plot.at(plot.a, 0))
    return (back + front) / 2, (front - back) / (2 * plot.a)


def vehicle(world: World, place: Plot, deck: float | None = None, lorries: float = 0.07) -> None:
    rng = world.rng
    kind = rng.pick({"car": 1, "van": 0.15, "lorry": lorries})
    length = rng.uniform(*{"car": (1.8, 2.6), "van": (2.3, 3.4), "lorry": (3.5, 8.5)}[kind])
    plot = place.part(0, 0, length, rng.uniform(0.82, 1) + 0.28 * (kind == "lorry"), rng.gauss(0, 0.03))
    z, tilt = _lie(world, plot) if deck is None else (deck, 0.0)
    if deck is None and (abs(tilt) > 0.3 or not world.is_free(plot, PAVED)):
        return
    paint = VEHICLE, world.new_id(kind), rng.scale(0.03, 0.9)
    if kind == "car":
        waist, cabin = rng.uniform(0.55, 0.85), plot.part(-length * rng.uniform(0.08, 0.25), 0, 0.7 * length, plot.b)
        world.add(Block(*paint, *plot, z + 0.2, waist - 0.2, 0.2, 1.5, 0.4, tilt))
        world.add(Block(*paint, *cabin, z + waist, 0.1, rng.uniform(0.55, 0.85), 2.8, rng.uniform(0.6, 1.2), tilt))
    elif kind == "van":
        world.add(Block(*paint, *plot, z + 0.25, 0.9, rng.uniform(0.8, 1.6), 8, rng.uniform(1.3, 4), tilt))
    else:
        load, cab = plot.part(-1.1, 0, length - 1.1, plot.b), plot.part(length - 1, 0, 0.95, 1.15)
        world.add(Block(*paint, *load, z + 0.6, rng.uniform(1.2, 3.4), tilt_a=tilt))
        world.add(Block(*paint, *cab, z + 0.5 + tilt * length, rng.uniform(1.9, 2.7), 0.3, 2, 1))
    if deck is None:
        world.claim(plot, BUILT)


def car_park(world: World, plot: Plot) -> None:
    rng = world.rng
    plot = plot.within(rng, min(plot.a, 45), min(plot.b, 30))
    world.claim(plot, PAVED, rng.scale(0.012, 0.4))
    full, lorries = rng.uniform(0.05, 0.9), rng.chance(0.15)
    for u, v in zip(*plot.rows(*((4, 22) if lorries else (2.6, rng.uniform(5.5, 9)))), strict=True):
        if rng.chance(full):
            vehicle(world, plot.part(u, v, 0, 0, rng.sign() * math.pi / 2), lorries=5 * lorries)
    for _ in rng.times(3):
        post(world, plot.within(rng, 0, 0))


def fence(world: World, line: Plot, height: float = 0.0, up_to: int = TENDED) -> None:
    """Boards, mesh or a wall."""
    rng = world.rng
    height, shine, count = height or rng.scale(0.8, 2.8), rng.uniform(0.15, 0.6), max(1, round(line.a / 2.5))
    half_width, opacity = rng.choice([(0.03, 1), (0.03, rng.uniform(0.15, 0.7)), (rng.uniform(0.1, 0.3), 1)])
    for k in range(count):
        panel = line.part(line.a * ((2 * k + 1) / count - 1), 0, line.a / count, half_width)
        if world.holds(panel, 3) and world.is_free(panel._replace(a=0.5), up_to):
            z, tilt = _lie(world, panel)
            if abs(tilt) < 0.7:
                world.add(Block(FENCE, 0, shine, *panel, z - 0.3, height + 0.3, tilt_a=tilt, opacity=opacity))


def post(world: World, place: Plot) -> None:
    """A lamp post, a flagpole or a sign."""
    rng = world.rng
    if world.is_free(place, PAVED):
        z, height = world.ground(place.x, place.y), rng.scale(2.5, 13)
        number = world.new_id("sign" if height < 4 else "lamp post")
        radius = rng.uniform(0.04, 0.1)
        world.add(Rod(CLUTTER, number, 0.35, place.x, place.y, z, place.x, place.y, z + height, radius))
        if height < 4:
            sign = place.part(0, 0, 0.04, rng.scale(0.3, 1.5))
            world.add(Block(CLUTTER, number, 0.9, *sign, z + height - 0.8, 0.8))
        elif rng.chance(0.8):
            arm = rng.uniform(0.3, 1.1)
            world.add(Block(CLUTTER, number, 0.4, *place.part(0, arm - 0.2, 0.15, arm), z + height, 0.15))


_ODDMENTS = (  # kind, half length, half width, height, curve
    ("person", 0.22, 0.17, 1.72, TANK),
    ("bench", 0.9, 0.3, 0.55, 0),
    ("bin", 0.35, 0.35, 1.1, 0),
    ("bicycle", 0.9, 0.15, 1.0, 0),
    ("bale", 0.65, 0.75, 1.4, BARREL),
    ("table", 0.9, 0.7, 0.8, 0),  # or a pallet
    ("skip", 1.8, 0.9, 1.3, 0),  # or a stack of logs
)


def oddments(world: World, plot: Plot, mean: float) -> None:
    rng = world.rng
    kind, a, b, height, curve = rng.choice(_ODDMENTS)
    for _ in rng.times(mean if world.detail < 0.8 else 0):
        place = plot.within(rng, a * rng.uniform(0.8, 1.3), b)._replace(heading=rng.angle())
        if world.is_free(place, PAVED):
            z, tall = world.ground(place.x, place.y), height * rng.uniform(0.85, 1.15)
            world.add(Block(CLUTTER, world.new_id(kind), rng.scale(0.1, 0.7), *place, z, tall, curve=curve))


def yard(world: World, plot: Plot) -> None:
    """Shipping containers on a hard standing."""
    rng = world.rng
    plot = plot.within(rng, min(plot.a, 30), min(plot.b, 20))
    world.claim(plot, PAVED, rng.scale(0.08, 0.5))
    length, full, stack = rng.choice([3.03, 6.1]), rng.uniform(0.1, 0.6), rng.choice([1, 1, 3])
    for u, v in zip(*plot.rows(2 * length + rng.uniform(0.5, 4), rng.uniform(2.8, 5)), strict=True):
        if rng.chance(full) and world.is_free(box := plot.part(u, v, length, 1.22), PAVED):
            z = world.ground(box.x, box.y)
            world.add(
                Block(CLUTTER, world.new_id("container"), rng.scale(0.1, 0.7), *box, z, 2.6 * rng.randint(1, stack))
            )
    oddments(world, plot, 8)


def solar_farm(world: World, plot: Plot) -> None:
    rng = world.rng
    depth, tilt, shine = rng.uniform(0.9, 2.4), rng.uniform(0.15, 0.6), rng.scale(0.03, 0.3)
    length, clearance = rng.uniform(3, 8), rng.uniform(0.5, 1.2)
    world.claim(plot, TENDED, herbs=rng.choice([0, 0.25]))
    for u, v in zip(*plot.rows(2 * length + rng.choice([0.05, 0.8]), depth * rng.uniform(3, 5)), strict=True):
        if world.is_free(table := plot.part(u, v, length, depth)):
            z, along = _lie(world, table)
            paint = CLUTTER, world.new_id("solar table"), shine
            world.add(Block(*paint, *table, z + clearance + tilt * depth, 0.06, tilt_a=along, tilt_b=tilt))


def boats(world: World, heading: float) -> None:
    rng = world.rng
    for _ in rng.times(rng.choice([0, 0, 25])):
        length = rng.scale(2, 14)
        hull = world.anywhere(length, 0.5 + 0.17 * length, 0)._replace(heading=heading + rng.gauss(0, 0.1))
        level, shine = world.span(world.water, hull)[0], rng.scale(0.15, 0.8)
        if level > DRY and world.span(world.use, hull)[0] == WET:
            paint = CLUTTER, world.new_id("boat"), shine
            world.add(Block(*paint, *hull, level, 0.4 + 0.07 * length, curve=TANK))
            world.add(Block(*paint, *hull.part(-0.2 * length, 0, 0.4 * length, 0.6 * hull.b), level, length**0.4))
