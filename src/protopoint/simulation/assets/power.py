"""Power lines: lattice pylons, tubular masts and wooden poles, and the wires that hang between them."""

from itertools import pairwise, product

import numpy as np

from protopoint.simulation.rng import Range
from protopoint.simulation.world import BUILT, TENDED, Plot, Rod, World

Point = tuple[float, float, float]  # along the line, across it, and up
Bar = tuple[Point, Point, float]  # and its radius
_CORNERS = ((-1, -1), (-1, 1), (1, 1), (1, -1), (-1, -1))


def _lattice(height: float, base: float, arms: list[tuple[float, float]]) -> list[Bar]:
    def half_width(z: float) -> float:
        return float(np.interp(z, [0, arms[-1][0], height], [base, 0.3 * base, 0.08 * base]))

    bars: list[Bar] = []
    for low, high in pairwise(height * np.linspace(0, 1, 10) ** 0.8):
        below, above = half_width(low), half_width(high)
        for (u, v), (p, q) in pairwise(_CORNERS):
            foot, head = (u * below, v * below, low), (u * above, v * above, high)
            beside, across = (p * below, q * below, low), (p * above, q * above, high)
            bars += [(foot, head, 0.09), (foot, across, 0.03), (beside, head, 0.03), (head, across, 0.03)]
    for (z, reach), (u, v) in product(arms, _CORNERS[:4]):
        body = half_width(z)
        bars += [((u * body, v * body, z + up), (0, v * reach, z), 0.05) for up in (0, 0.05 * height)]
        for near, far in pairwise(np.linspace(0, 1, 5)):
            start = u * body * (1 - near), v * (body + (reach - body) * near), z
            bars.append((start, (-u * body * (1 - far), v * (body + (reach - body) * far), z), 0.03))
    return bars


def _string(
    world: World, line: Plot, span: float, bars: list[Bar], wires: list[tuple[float, float, float]], sag: float
) -> None:
    """Supports made of `bars`, one of them at the line's middle, with wires hung at each (across, up, radius)."""
    rng = world.rng
    count = int(line.a / span) + 1
    stations = (np.arange(-count, count + 1) + rng.many.uniform(-0.12, 0.12, 2 * count + 1) * (count > 1)) * span
    land = np.maximum(world.height, world.water)
    feet, lowest = world.read(land, *line.at(stations, 0)), min(up for _, up, _ in wires)
    start, end, radius = (np.array(column).T for column in zip(*bars, strict=True))
    shine, seen = rng.uniform(0.25, 0.6), min(1, rng.scale(0.25, 1.6))
    for u, foot in zip(stations, feet, strict=True):
        place = line.part(u, 0, 1.0, 1.0)
        if world.holds(place, 15):
            ends = *place.at(start[0], start[1]), foot + start[2], *place.at(end[0], end[1]), foot + end[2]
            world.add_many(Rod(world.codes.pylon, world.new_id("utility pole"), shine, *ends, radius, max(seen, 0.6)))
            world.claim(place.grown(float(np.abs(start[0]).max())), BUILT)
    for (u0, z0), (u1, z1) in pairwise(zip(stations, feet, strict=True)):
        share = np.linspace(0, 1, max(8, int(span / 5)))
        u, chord, dip = u0 + (u1 - u0) * share, z0 + (z1 - z0) * share, 4 * share * (1 - share)
        room = (chord + lowest - 3.5 - world.read(land, *line.at(u, 0)))[1:-1] / dip[1:-1]
        if room.min() > -3:  # else a hill is in the way
            for v, up, thickness in wires:
                (x, y), z = line.at(u, v), chord + up - dip * np.clip(room.min(), 0.2, sag) * rng.uniform(0.93, 1)
                pieces = x[:-1], y[:-1], z[:-1], x[1:], y[1:], z[1:]
                world.add_many(Rod(world.codes.wire, 0, shine, *pieces, thickness, seen))


def transmission(world: World) -> None:
    """One to three high-voltage lines, side by side."""
    rng = world.rng
    route, offset = world.anywhere(world.size, 0, 0.2), 0.0
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        height, levels = rng.uniform(18, 60), rng.choice([1, 2, 2, 3, 3])
        reach, drop = height * rng.uniform(0.13, 0.25) * (1.5 if levels == 1 else 1), height * rng.uniform(0.03, 0.07)
        gap, span = height * rng.uniform(0.11, 0.17), height * rng.uniform(4, 9)
        arms = [(0.88 * height - k * gap, reach * rng.uniform(0.7, 1.1)) for k in range(levels)]
        if rng.chance(0.75):
            bars = _lattice(height, height * rng.uniform(0.07, 0.13), arms)
        else:
            legs = (-0.5 * reach, 0.5 * reach) if levels == 1 else (0.0,)
            bars = [((0, v, 0), (0, v, height), rng.uniform(0.25, 0.7)) for v in legs]
            bars += [((0, -wide, z), (0, wide, z), 0.18) for z, wide in arms]
        shares = rng.choice([(-1, 1), (-1, -0.55, 0.55, 1)]) if levels > 1 else (-1, 0, 1)
        clamps = [(share * wide, z) for z, wide in arms for share in shares]
        splay = rng.choice([(0.0,), (-0.8 * drop, 0.8 * drop)])  # insulators hang straight or in a V
        bars += [((0, v + aside, z), (0, v, z - drop), 0.1) for v, z in clamps for aside in splay]
        bundle = [(-0.2, 0.0), (0.2, 0.0), (0.0, -0.35)][: rng.choice([1, 1, 2, 3])]
        wires = [(v + aside, z - drop + up, 0.015) for v, z in clamps for aside, up in bundle]
        wires += rng.choice(
            [[], [(0, height, 0.006)], [(side * 0.6 * reach, 0.95 * height, 0.006) for side in (-1, 1)]]
        )
        line = route.part(rng.choice([0, 0, 0, rng.uniform(0, span)]), offset, route.a + span, 0)
        _string(world, line, span, bars, wires, span * rng.uniform(0.015, 0.04))
        if rng.chance(0.75):  # felled beneath
            herbs = rng.choice([0, rng.scale(0.2, 1.5)])
            world.claim(line._replace(b=reach + rng.uniform(3, 15)), TENDED, herbs=herbs, density=rng.scale(0.5, 3))
        offset += 2 * reach + rng.uniform(8, 25)


def distribution(world: World, line: Plot, heights: Range = (7, 15), spans: Range = (25, 80)) -> None:
    """Low wires on poles."""
    rng = world.rng
    height, reach, span = rng.uniform(*heights), rng.uniform(0.4, 1.4), rng.uniform(*spans)
    bars: list[Bar] = [((0, 0, 0), (0, 0, height), rng.uniform(0.1, 0.2))]
    wires = [(0.15, height * rng.uniform(0.6, 0.85), 0.015) for _ in range(rng.randint(0, 2))]
    if not wires or rng.chance(0.8):
        bars.append(((0, -reach, height - 0.3), (0, reach, height - 0.3), 0.07))
        wires += [(v, height - 0.1, 0.006) for v in np.linspace(-reach, reach, rng.randint(2, 4))]
    _string(world, line, span, bars, wires, span * rng.uniform(0.008, 0.03))
