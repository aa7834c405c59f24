"""The floor of a wood: its slope, rocks, herbs, shrubs and fallen wood."""

import math

import numpy as np

from protopoint.simulation.assets.branching import Form, Tree
from protopoint.simulation.assets.thing import FULL, LEAVES, ROUGH
from protopoint.simulation.world import Crown, Rod, Rounded, World

FALLEN_WOOD = 65


def shape_land(wood: World) -> None:
    rng = wood.rng
    slope, heading = rng.choice([0, rng.uniform(0, 0.2), rng.uniform(0, 0.3), rng.uniform(0.2, 0.8)]), rng.angle()
    wood.height += slope * (wood.x * math.cos(heading) + wood.y * math.sin(heading))
    roughness = rng.scale(0.1, 1.6)
    for wavelength, relief in ((25, 0.5), (6, 0.12), (1.8, 0.04), (0.5, 0.012)):
        wood.height += roughness * relief * rng.uniform(0.3, 1) * wood.field(wavelength)


def cover(wood: World) -> None:
    for chance, add in ((0.65, _herbs), (0.35, _grass), (0.6, _shrubs), (0.7, _logs), (0.4, _stumps), (0.25, _rocks)):
        if wood.rng.chance(chance):
            add(wood)


def _places(wood: World, density: float, patchy: bool = False) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """On the ground, about `density` to the square metre."""
    rng = wood.rng
    x, y = rng.many.uniform(0, wood.size, (2, rng.many.poisson(density * wood.size**2)))
    if patchy:
        kept = rng.patches(x, y, rng.scale(2, 12)) > rng.uniform(-1.5, 1)
        x, y = x[kept], y[kept]
    return x, y, wood.read(wood.height, x, y)


def _herbs(wood: World) -> None:
    """Ferns, brambles and low bushes."""
    rng = wood.rng
    x, y, z = _places(wood, rng.scale(0.1, 4), patchy=True)
    tall = rng.scale(0.15, 1.0) * rng.many.lognormal(0, 0.35, len(x))
    wide = (0.1 + tall * rng.uniform(0.3, 0.9)) * rng.many.lognormal(0, 0.2, len(x))
    outline = x, y, rng.many.uniform(0, math.tau, len(x)), 1.2 * wide, wide, z, tall
    leaves = rng.scale(1, 12), rng.uniform(0.2, 0.7), rng.uniform(-0.2, 0.5), 0.25, rng.uniform(-1.5, 0.6)
    wood.add_many(Crown(wood.codes.leaves, 0, 0.4, *outline, *leaves, rng.choice([0, 0, 7]), LEAVES))


def _grass(wood: World) -> None:
    """Tufts of blades or canes."""
    rng = wood.rng
    x, y, z = _places(wood, rng.scale(0.3, 4), patchy=True)
    tall = rng.scale(0.2, 1.2) * rng.many.uniform(0.4, 1.2, (6, len(x)))
    dx, dy = tall * rng.many.normal(0, rng.uniform(0.1, 0.5), (2, *tall.shape))
    wood.add_many(Rod(wood.codes.leaves, 0, 0.4, x, y, z, x + dx, y + dy, z + tall, rng.scale(0.003, 0.01)))


def _shrubs(wood: World) -> None:
    rng = wood.rng
    form = Form.draw(rng.choice(["scrub", "scrub", "young conifer"]), rng)
    form = form._replace(spray=rng.uniform(0.1, 0.25), slenderness=rng.uniform(50, 120), dead_boughs=0.0)
    if rng.chance(0.15):
        form = form._replace(density=0.0)
    x, y, _ = _places(wood, rng.scale(0.02, 0.25), patchy=True)
    for place in zip(x[:30], y[:30], strict=True):
        Tree(wood, form, 0).grow(*place, rng.uniform(0.6, 2.3))


def _logs(wood: World) -> None:
    """Fallen stems, some of them propped up, and sticks."""
    rng, tree = wood.rng, Tree(wood, Form.draw("pine", wood.rng), 0)
    for x, y, z in zip(*_places(wood, rng.scale(0.005, 0.12)), strict=True):
        radius, turn = rng.scale(0.025, 0.3), rng.angle()
        length = min(radius * rng.uniform(15, 80), 14)
        dx, dy = length * math.cos(turn), length * math.sin(turn)
        propped = rng.uniform(0, 0.4 * length) if rng.chance(0.15) else 0
        start = np.array([[x, y, z + radius * rng.uniform(0.3, 1.5)]])
        direction = np.array([[dx, dy, wood.ground(x + dx, y + dy) - z + propped]])
        log = tree.shoots(start, direction, np.array([length]), radius, 6, 0.02, 0.0)
        log = log._replace(radii=np.maximum(log.radii, radius * rng.uniform(0.3, 0.9)))
        tree.add_wood(log, label=FALLEN_WOOD)
        if rng.chance(0.5):
            stubs = tree.side_shoots(log._replace(radii=0.4 * log.radii), rng.randint(2, 14), rng.uniform(0.05, 0.25))
            tree.add_wood(stubs, label=FALLEN_WOOD)


def _stumps(wood: World) -> None:
    rng = wood.rng
    x, y, z = _places(wood, rng.scale(0.005, 0.05))
    wide, half = rng.many.uniform(0.08, 0.4, len(x)), rng.many.uniform(0.15, 0.5, len(x))
    shape = x, y, z + half - 0.15, wide, wide, half, FULL, FULL
    wood.add_many(Rounded(FALLEN_WOOD, 0, 0.45, *shape, taper=rng.uniform(0.05, 0.4), paint=ROUGH))


def _rocks(wood: World) -> None:
    rng = wood.rng
    x, y, z = _places(wood, rng.scale(0.01, 0.3), patchy=True)
    a, b, c = rng.scale(0.12, 0.6) * rng.many.lognormal(0, 0.4, len(x)) * rng.many.uniform(0.6, 1.3, (3, len(x)))
    heading, pitch, roll = rng.many.normal(0, [[3.0], [0.3], [0.3]], (3, len(x)))
    shape = x, y, z, a, b, 0.7 * c, 0.7 * a, 0.7 * b, 0.5 * c, heading, pitch, roll
    wood.add_many(Rounded(wood.codes.ground, 0, 0.4, *shape, taper=0.3, paint=ROUGH))
