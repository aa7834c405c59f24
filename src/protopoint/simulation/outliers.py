"""Points that belong to no surface. Each fault gives places, and heights above or below the land."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from protopoint.simulation.codes import HIGH_NOISE, LOW_NOISE
from protopoint.simulation.rng import Rng
from protopoint.simulation.world import World

Fault = Callable[[World, int, Rng], np.ndarray]  # given the number of real points; three rows
_CLEAR_BELOW, _CLEAR_ABOVE = 0.6, 1.5  # nearer to a surface, nobody could tell


def stray(fault: Fault, world: World, real: np.ndarray, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """A fault's points and their labels, without those that are too close to the `real` ones."""
    x, y, up = fault(world, len(real), rng)
    land = np.maximum(world.height, world.water)
    z = world.read(land, x, y) + up
    low = z < world.read(ndimage.minimum_filter(land, 3), x, y) - _CLEAR_BELOW

    cell = max(_CLEAR_ABOVE, 2 * world.detail)
    top = np.full((int(world.size / cell) + 1,) * 2, -np.inf)
    i, j = (np.clip(real[:, axis] / cell, 0, len(top) - 1).astype(int) for axis in (0, 1))
    np.maximum.at(top.ravel(), i * len(top) + j, real[:, 2])
    i, j = (np.clip(place / cell, 0, len(top) - 1).astype(int) for place in (x, y))
    high = (up > _CLEAR_ABOVE) & (z > ndimage.maximum_filter(top, 2)[i, j] + _CLEAR_ABOVE)
    return np.column_stack([x, y, z])[low | high], np.where(low, LOW_NOISE, HIGH_NOISE)[low | high]


def _spread(world: World, count: int, rng: Rng) -> np.ndarray:
    return rng.many.uniform(0, world.size, (2, count))


def low_points(world: World, points: int, rng: Rng) -> np.ndarray:
    count, deepest = 1 + int(points * rng.scale(2e-5, 1e-2)), rng.scale(3, 100)
    return np.vstack([_spread(world, count, rng), -0.8 * deepest ** rng.many.random(count)])


def low_clumps(world: World, points: int, rng: Rng) -> np.ndarray:
    """Echoes that came back by way of glass or water."""
    clumps = []
    for _ in range(rng.randint(1, 8)):
        count, depth, place = round(rng.scale(3, 250)), rng.scale(1.2, 60), world.anywhere(0, 0, 0)
        radius, oval = world.detail * count**0.5 * rng.scale(0.3, 1.5), rng.scale(1, 4)
        u, v, w = rng.many.normal(size=(3, count))
        clumps.append([*place.at(u * radius * oval, v * radius / oval), w * rng.scale(0.03, 0.3 * depth) - depth])
    return np.hstack(clumps)


def birds(world: World, points: int, rng: Rng) -> np.ndarray:
    flocks = np.vstack([_spread(world, count := round(rng.scale(1, 80)), rng), 8 * 50 ** rng.many.random(count)])
    flocks = flocks.repeat(rng.many.geometric(rng.uniform(0.15, 1), count), axis=1)
    return flocks + rng.many.normal(0, rng.scale(0.2, 4), flocks.shape)


def cloud(world: World, points: int, rng: Rng) -> np.ndarray:
    """A sheet of cloud or haze."""
    x, y = _spread(world, int(points * rng.scale(0.003, 0.35)), rng)
    thick = rng.patches(x, y, world.size * rng.scale(0.3, 2)) + rng.many.normal(0, 0.3, len(x)) > rng.uniform(-1.5, 0.8)
    x, y = x[thick], y[thick]
    z = rng.scale(0.3, 8) * rng.patches(x, y, rng.scale(20, 150)) + rng.many.normal(0, rng.scale(0.2, 10), len(x))
    base = world.height.max() + rng.scale(30, 500)
    return np.array([x, y, base + z - world.read(world.height, x, y)])


def photons(world: World, points: int, rng: Rng) -> np.ndarray:
    """Sunlight, which a single-photon receiver counts all through its range gate."""
    count = int(points * rng.scale(0.01, 0.5))
    x, y = _spread(world, count, rng)
    up = rng.many.uniform(-rng.scale(8, 120), rng.scale(35, 200), count)
    return np.array([x, y, up + rng.choice([0, 1]) * (world.height.mean() - world.read(world.height, x, y))])


CHANCES: dict[Fault, float] = {low_points: 0.2, low_clumps: 0.12, birds: 0.13, cloud: 0.06}
