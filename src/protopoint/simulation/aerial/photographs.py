"""The colours of a survey. They come from a photograph taken from above, so all that lies under a crown is green."""

import math

import numpy as np
from numpy import ndarray
from scipy import ndimage

from protopoint.simulation import codes
from protopoint.simulation.rng import Rng
from protopoint.simulation.world import BUILT, PAVED, World

Colour = tuple[float, float, float]

_MOST_PIXELS = 640  # along a side
_ROOFS: dict[Colour, float] = {
    (0.62, 0.36, 0.27): 3, (0.42, 0.3, 0.26): 2, (0.25, 0.25, 0.27): 3, (0.5, 0.5, 0.5): 3, (0.88, 0.88, 0.86): 2.5,
    (0.66, 0.6, 0.5): 1, (0.3, 0.42, 0.6): 0.4, (0.3, 0.45, 0.35): 0.4,
}  # fmt: skip
_LEAVES: dict[Colour, float] = {(0.2, 0.3, 0.14): 5, (0.33, 0.42, 0.18): 3, (0.16, 0.22, 0.17): 2, (0.4, 0.35, 0.28): 2}
_GRASS: dict[Colour, float] = {(0.33, 0.45, 0.2): 4, (0.45, 0.48, 0.28): 2, (0.58, 0.53, 0.38): 2}
_SOIL: dict[Colour, float] = {(0.5, 0.42, 0.33): 3, (0.72, 0.66, 0.55): 2, (0.55, 0.55, 0.54): 2, (0.55, 0.33, 0.22): 1}
_WATER: dict[Colour, float] = {(0.12, 0.2, 0.24): 3, (0.25, 0.33, 0.27): 2, (0.45, 0.42, 0.3): 1}


def colours_of(world: World, xyz: ndarray, label: ndarray, instance: ndarray, is_matched: bool, rng: Rng) -> ndarray:
    """(N, 3) uint8. Image matching sees each point in its place. A photograph draped on lidar misses it a little."""
    pixel = max(1.3 * world.detail, world.size / _MOST_PIXELS)
    side = int(world.size / pixel) + 1

    def pixels(plan: ndarray) -> ndarray:
        column, row = (plan / pixel).astype(int).clip(0, side - 1).T
        return column * side + row

    top = np.full(side * side, -1)
    seen = np.flatnonzero(~np.isin(label, (codes.WIRE, codes.LOW_NOISE, codes.HIGH_NOISE)))
    seen = seen[xyz[seen, 2].argsort()]
    top[pixels(xyz[seen, :2])] = seen
    nearest = ndimage.distance_transform_edt(top.reshape(side, side) < 0, return_distances=False, return_indices=True)
    top = top.reshape(side, side)[tuple(nearest)].ravel()

    paint = _paint(world, xyz[top], label[top], instance[top], rng).reshape(side, side, 3)
    picture = paint * _sunlight(xyz[top, 2].reshape(side, side), pixel, rng)
    picture = ndimage.gaussian_filter(picture, rng.uniform(0, 1), axes=(0, 1)).reshape(-1, 3)
    plan = xyz[:, :2]
    if not is_matched:
        heights = (xyz[:, 2] - world.read(world.height, *plan.T)).clip(0, 60)
        plan = plan + rng.many.normal(0, 0.4, 2) + heights[:, None] * rng.many.normal(0, 0.08, 2)
    return _exposed(picture[pixels(plan)], rng)


def _paint(world: World, xyz: ndarray, label: ndarray, instance: ndarray, rng: Rng) -> ndarray:
    x, y, _ = xyz.T

    def by_object(palette: dict[Colour, float], variety: float) -> ndarray:
        odds = np.array([weight * rng.scale(0.1, 3) for weight in palette.values()])
        count = int(instance.max()) + 1
        chosen = rng.many.choice(list(palette), count, p=odds / odds.sum())
        return (chosen * rng.many.lognormal(0, variety, (count, 1)))[instance]

    bare = (rng.patches(x, y, rng.scale(8, 150)) + rng.gauss(-0.4, 1.3)).clip(0, 1)[:, None]
    land = (1 - bare) * rng.pick(_GRASS) + bare * rng.pick(_SOIL)
    use, shine = world.read(world.use, x, y), world.read(world.shine, x, y)[:, None]
    is_paved = (use > PAVED - 0.5) & (use < BUILT + 0.5)
    land = np.where(is_paved[:, None], 0.25 + shine * rng.uniform(0.6, 1.3), land * (0.7 + 0.7 * shine))
    anything = (rng.many.uniform(0.1, 0.9, (256, 1)) + rng.many.normal(0, 0.1, (256, 3)))[instance % 256]
    paints = {
        (codes.GROUND, codes.LOW_VEGETATION): land,
        (codes.MEDIUM_VEGETATION, codes.VEGETATION): by_object(_LEAVES, 0.15),
        (codes.BUILDING,): by_object(_ROOFS, 0.15),
        (codes.BRIDGE,): np.full(3, rng.uniform(0.3, 0.7)),
        (codes.WATER,): np.array(rng.pick(_WATER)),
    }
    paint = np.select([np.isin(label, own)[:, None] for own in paints], list(paints.values()), anything)
    stains = rng.scale(0.03, 0.2) * rng.patches(x, y, rng.scale(1, 12))
    return paint * np.exp(stains)[:, None]


def _sunlight(surface: ndarray, pixel: float, rng: Rng) -> ndarray:
    """By pixel and colour. Shadows are blue."""
    heading, slope = rng.angle(), math.tan(rng.uniform(0.5, 1.2))
    way = np.array([math.cos(heading), math.sin(heading)])
    in_sun = np.ones(surface.shape, bool)
    for distance in np.geomspace(1.5, 30 / pixel + 2, 10):
        towards_sun = ndimage.shift(surface, np.rint(-distance * way), order=0, mode="nearest")
        in_sun &= towards_sun < surface + distance * pixel * slope
    rise = np.tensordot(way, np.gradient(surface, pixel), 1).clip(-1.5, 1.5)
    direct = (in_sun * (1 - 0.4 * rise))[..., None]
    sun = rng.choice([rng.uniform(0, 0.2), rng.uniform(0.3, 0.7), rng.uniform(0.3, 0.7)])
    return (1 - sun) * np.array([1 - 0.2 * sun, 1, 1 + 0.35 * sun]) + sun * direct


def _exposed(colour: ndarray, rng: Rng) -> ndarray:
    colour = colour.clip(0)
    if rng.chance(0.06):  # false colour, with infrared for red
        lushness = (2 * colour[:, 1] - colour[:, 0] - colour[:, 2]).clip(0)
        colour = np.column_stack([colour[:, 0] + 1.5 * lushness, colour[:, 0], colour[:, 1]])
    grey = colour.mean(axis=1, keepdims=True)
    colour = grey + (colour - grey) * rng.uniform(0.3, 1.3)
    haze = rng.uniform(0, 0.3)
    colour = (colour * (1 - haze) + 0.7 * haze) * rng.scale(0.7, 1.4) * rng.many.lognormal(0, 0.05, 3)
    colour += rng.many.normal(0, rng.scale(0.004, 0.03), (len(colour), 1))
    return (255 * colour.clip(0, 1)).astype(np.uint8)
