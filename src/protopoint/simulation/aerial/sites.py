"""Where vehicles, fences and clutter stand in a landscape: car parks, yards, solar farms and moorings."""

import math

import numpy as np

from protopoint.simulation.assets import catalogue, fences, people, poles, vehicles
from protopoint.simulation.codes import CLUTTER
from protopoint.simulation.world import DRY, PAVED, TANK, TENDED, WET, Block, Plot, World

_ODDMENTS = "person", "bicycle", "bench", "wheelie bin", "bale", "table", "pallet", "dumpster"


def _lie(world: World, plot: Plot) -> tuple[float, float]:
    """The ground's height under a plot, and its gradient along it."""
    back, front = world.ground(*plot.at(-plot.a, 0)), world.ground(*plot.at(plot.a, 0))
    return (back + front) / 2, (front - back) / (2 * plot.a)


def vehicle(world: World, place: Plot, deck: float | None = None, lorries: float = 0.07) -> None:
    """On free and fairly level land, or on a `deck` at that height. `lorries` are their odds against a car."""
    drawn = vehicles.draw(world.rng, lorries / (1 + lorries))
    plot = place.part(0, 0, drawn.a, drawn.b, world.rng.gauss(0, 0.03))
    if deck is not None or (abs(_lie(world, plot)[1]) < 0.2 and world.take(plot)):
        vehicles.build(world, drawn, plot, deck)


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


def free_pieces(world: World, line: Plot, up_to: int) -> np.ndarray:
    """Those of a line that lie on free land that is not too steep, as `fences.Run` takes them."""
    x, y = line.at(np.linspace(-line.a, line.a, max(2, round(line.a / 2) + 1)), 0)
    east, north = (x[1:] + x[:-1]) / 2, (y[1:] + y[:-1]) / 2
    inside = (np.minimum(east, north) > -3) & (np.maximum(east, north) < world.size + 3)
    gentle = np.abs(np.diff(world.read(world.height, x, y))) < 0.7 * np.hypot(np.diff(x), np.diff(y))
    free = world.read(world.use, east, north) < up_to + 0.5
    return np.column_stack([x[:-1], y[:-1], x[1:], y[1:]])[inside & gentle & free]


def fence(world: World, line: Plot, style: str | None = None, up_to: int = TENDED) -> None:
    fences.fence(world, free_pieces(world, line, up_to), style)


def post(world: World, place: Plot) -> None:
    """A lamp post or a sign."""
    rng = world.rng
    if rng.chance(0.3):
        poles.sign(world, place, low=0)
    else:
        height, girth, arm = rng.scale(4, 13), rng.uniform(0.04, 0.1), rng.uniform(0, 2)
        poles.lamp(world, place.part(0, 0, 0, 0, math.pi), height, girth, arm)


def oddments(world: World, plot: Plot, mean: float) -> None:
    rng = world.rng
    kind = rng.choice(_ODDMENTS)
    for _ in rng.times(mean if world.detail < 0.8 else 0):
        place = plot.within(rng, 0.5, 0.5)._replace(heading=rng.angle())
        if kind == "person":
            people.person(world, place)
        elif kind == "bicycle":
            people.bicycle(world, place)
        else:
            catalogue.add(world, place, kind)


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
