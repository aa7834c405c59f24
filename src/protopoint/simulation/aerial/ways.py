"""Streets, roads, railways and bridges."""

import math
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d

from protopoint.simulation.aerial import sites, vegetation
from protopoint.simulation.assets.trees import SPECIES
from protopoint.simulation.codes import BRIDGE, BUILDING, CLUTTER, FENCE, GROUND, VEHICLE, WIRE
from protopoint.simulation.world import BUILT, PAVED, Block, Plot, Rod, World


def _lay(
    world: World, line: Plot, shine: float, bend: float = 0.0, lift: float = 0.0, stiff: float = 1.0
) -> list[Plot]:
    """Grades and paves a way that follows the land, `lift` above it. Returns its stretches."""
    rng = world.rng
    u = np.linspace(-line.a, line.a, max(2, round(line.a / 5) + 1))
    x, y = line.at(u, bend * np.sin(u / rng.uniform(3, 6) / max(bend, 8) + rng.angle()))
    z = gaussian_filter1d(world.read(np.maximum(world.height, world.water + 1), x, y), stiff, mode="nearest") + lift
    stretches, bank = [], rng.scale(0.5, 4)
    for (x0, y0, z0), (x1, y1, z1) in pairwise(np.column_stack([x, y, z]).tolist()):
        length = math.hypot(x1 - x0, y1 - y0)
        stretch = Plot.between(x0, y0, x1, y1, line.b)._replace(a=length / 2 + 0.3)
        if world.holds(stretch, 10 + line.b) and abs(z1 - z0) < 0.45 * length:
            world.grade(stretch, (z0 + z1) / 2, (z1 - z0) / length, bank, 5 + 2.5 * abs(lift) + stiff)
            stretches.append(stretch)
    for stretch in stretches:
        world.claim(stretch, PAVED, shine)
    return stretches


def _traffic(world: World, stretches: list[Plot], busy: float, parked: float) -> None:
    rng = world.rng
    for stretch in stretches:
        for side in (-1, 1):
            for u in (-stretch.a / 2, stretch.a / 2):
                if rng.chance(parked):
                    sites.vehicle(world, stretch.part(u, side * (stretch.b - 1.1), 0, 0), lorries=0.01)
            if rng.chance(busy):
                sites.vehicle(world, stretch.part(0, side * rng.uniform(0.3, 0.7) * stretch.b, 0, 0), lorries=0.2)


def _avenue(world: World, line: Plot) -> None:
    rng = world.rng
    name = rng.pick(vegetation.USUAL)
    height = min(rng.scale(*SPECIES[name].height), 24)
    x, y = line.at(*line._replace(b=2 * line.b + 3).rows(2 + height * rng.uniform(0.3, 1), 2 * line.b + 3))
    vegetation.trees(world, x, y, name, height * rng.many.lognormal(0, 0.12, len(x)))


def street(world: World, line: Plot) -> None:
    rng = world.rng
    stretches = _lay(world, line, rng.scale(0.05, 0.35), lift=-rng.uniform(0, 0.12))
    _traffic(world, stretches, 0.06, rng.random() ** 2 * (line.b > 2.8) * min(1, 0.7 / world.detail))
    for stretch in stretches[:: rng.randint(2, 5)] if world.detail < 1 else ():
        sites.post(world, stretch.part(0, -stretch.b - 0.3, 0, 0))
        sites.oddments(world, stretch.grown(1.5), 0.4)
    if rng.chance(0.3):
        _avenue(world, line)


def road(world: World) -> None:
    """A track or a highway across the land, in cuttings and on embankments."""
    rng = world.rng
    line = world.anywhere(world.size, rng.scale(1.5, 11))
    bend, lift = rng.choice([0, rng.scale(3, 30)]), rng.choice([0, 0, 0.5, rng.uniform(-6, 6)])
    stretches = _lay(world, line, rng.scale(0.05, 0.45), bend, lift, rng.scale(1, 5))
    _traffic(world, stretches, rng.uniform(0, 0.03 * line.b), 0)
    for stretch in stretches if line.b > 3 and rng.chance(0.45) else ():
        for side in (-1, 1):
            sites.fence(world, stretch.part(0, side * (line.b - 0.3), stretch.a, 0), "guard rail", PAVED)
    if not bend and rng.chance(0.3):
        _avenue(world, line)


def railway(world: World) -> None:
    """Tracks on ballast, perhaps with trains, overhead wires and a station."""
    rng = world.rng
    tracks, apart = rng.choice([1, 2, 2, 4, rng.randint(4, 12)]), rng.uniform(4, 6)
    line = world.anywhere(world.size, min(tracks * apart / 2 + 1, world.size / 3), 0.25)
    z, wired = world.ground(line.x, line.y) + rng.choice([0.5, rng.uniform(-6, 6)]), rng.chance(0.5)
    z = max(z, float(world.water.max()) + 1)
    world.grade(line, z, bank=rng.scale(0.6, 5), reach=25)
    world.claim(line, PAVED, rng.uniform(0.15, 0.4))
    for v in np.arange(apart / 2 + 1 - line.b, line.b - 1, apart):
        pieces = [line.part(u, v, 5.0, 1.5) for u in np.arange(-line.a, line.a, 10)]
        pieces = [piece for piece in pieces if world.is_free(piece, PAVED)]
        if tracks > 3 and rng.chance(0.25):  # a platform under a canopy
            paint, tall = (BUILDING, world.new_id("canopy"), rng.scale(0.1, 0.6)), rng.uniform(4, 6)
            for piece in pieces[len(pieces) // 4 : -len(pieces) // 4]:
                world.add(Block(GROUND, 0, 0.3, *piece, z, 0.7))
                world.add(Block(*paint, *piece.grown(0.5), z + tall, 0.2, 0.4, 0.2))
            continue
        for k, piece in enumerate(pieces):
            for side in (-0.72, 0.72) if world.detail < 0.4 else ():
                world.add(Block(GROUND, 0, 0.1, *piece.part(0, side, 5, 0.04), z, 0.15))
            for up in (5.5, 6.6) if wired else ():
                world.add(Rod(WIRE, 0, 0.3, *piece.at(-5, 0), z + up, *piece.at(5, 0), z + up, 0.006, 0.5))
            if wired and k % 5 == 0:
                mast = piece.at(0, apart / 2)
                number = world.new_id("railway mast")
                world.add(Rod(CLUTTER, number, 0.3, *mast, z, *mast, z + 7.5, 0.12))
                world.add(Rod(CLUTTER, number, 0.3, *mast, z + 7, piece.x, piece.y, z + 6.6, 0.04))
        first, tall = rng.randint(0, len(pieces)), rng.uniform(2, 3)
        for piece in pieces[first : first + rng.randint(3, 20) : 2] if rng.chance(0.35) else ():
            paint = VEHICLE, world.new_id("train"), rng.scale(0.1, 0.6)
            world.add(Block(*paint, *piece._replace(a=9.6), z + 0.8, tall, 0.4, 0.6))
    world.claim(line, BUILT)


def bridge(world: World, course: Plot | None) -> None:
    """Across a river's `course`; without one, across a road or a valley of its own."""
    rng = world.rng
    over_land = course is None
    if course is None:
        course = world.anywhere(world.size, rng.scale(4, max(5, min(70, world.size / 4))), 0.3)
    line = course.part(rng.uniform(-0.15, 0.15) * world.size, 0, 0, 0, math.pi / 2 + rng.gauss(0, 0.25))
    line = line._replace(a=course.b * 1.1 + rng.scale(1.5, 14), b=rng.scale(1.2, min(16, max(2, world.size / 7))))
    if over_land and not world.is_free(line.grown(8), BUILT):
        return
    ends = [world.ground(*line.at(side * (line.a + 4), 0)) for side in (-1, 1)]
    clearance, sunk = rng.scale(4.5, 9 if course.b < 15 else 25), rng.choice([0, 1, rng.random()])
    if over_land:
        bed = min(ends) - sunk * clearance
        world.grade(course._replace(b=0.7 * course.b), bed, bank=rng.scale(0.6, 6), reach=line.a - 0.6 * course.b)
        _traffic(world, _lay(world, course._replace(b=min(0.6 * course.b, 8)), rng.scale(0.05, 0.4)), 0.1, 0)
        z = bed + clearance
    else:
        z = max(sum(ends) / 2, float(world.water.max()) + 1.2) + rng.choice([0.1, 0.3, rng.scale(0.5, 9)])
    shine, gradient, bank = rng.scale(0.06, 0.45), rng.uniform(0.03, 0.1), rng.choice([0.6, 0.8, 10])
    spans = [(line, z, 0.0)]
    for side, foot in zip((-1, 1), ends, strict=True):
        length = max(abs(z - foot) / gradient, 12) / 2
        ramp = line.part(side * (line.a + length), 0, length, line.b)
        tilt = side * float(np.clip((world.ground(*ramp.at(side * length, 0)) - z) / (2 * length), -0.15, 0.15))
        if z - foot > 3 and rng.chance(0.3):  # a viaduct
            spans.append((ramp, z + side * tilt * length, tilt))
        else:
            kept = world.height.copy()
            world.grade(ramp.grown(0.4), z + side * tilt * length, tilt, bank, 4 + 2 * abs(z - foot))
            under = np.abs(line.local(world.x, world.y)[0]) < line.a - 2  # the fill stops at the abutment
            world.height[under] = kept[under]
            world.claim(ramp, PAVED, shine)
    railing, opacity, depth = rng.uniform(0.7, 1.4), rng.choice([1, 0.5, 0.25]), rng.uniform(0.4, 1.5)
    for deck, level, tilt in spans:
        world.add(Block(BRIDGE, 0, shine, *deck, level - depth, depth, tilt_a=tilt))
        for side in (-1, 1):
            edge = deck.part(0, side * (deck.b - 0.15), deck.a, 0.1)
            world.add(Block(FENCE, 0, 0.35, *edge, level, railing, tilt_a=tilt, opacity=opacity))
        for u in np.arange(10 - deck.a, deck.a - 5, 22):
            world.add(Block(BRIDGE, 0, 0.3, *deck.part(u, 0, 0.7, 0.7 * deck.b), level + tilt * u - 60.5, 60))
        for _ in rng.times(deck.a * deck.b / 120 * (deck.b > 3)):
            u, v = rng.uniform(-1, 1) * deck.a, rng.uniform(-1, 1) * (deck.b - 1.6)
            sites.vehicle(world, deck.part(u, v, 0, 0), level + tilt * u)
        world.claim(deck.grown(1), BUILT)


def boundary(world: World, line: Plot) -> None:
    """Between two fields."""
    rng = world.rng
    if rng.chance(0.3):
        vegetation.hedge(world, line, rng.scale(1, 5), rng.uniform(0.6, 2.2))
    elif rng.chance(0.3):
        sites.fence(world, line, rng.choice(["wall", "rails", "mesh", None]))
    if rng.chance(0.2):
        _avenue(world, line._replace(b=0.0))
