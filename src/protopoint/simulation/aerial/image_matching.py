"""Surveys by photogrammetry, which sees a top surface and melts its edges."""

import numpy as np
from numpy import ndarray
from scipy import ndimage

from protopoint.simulation.aerial.echoes import Echoes
from protopoint.simulation.cast import Beam, Caster
from protopoint.simulation.codes import BUILDING, GROUND, PYLON, VEGETATION, WATER, WIRE
from protopoint.simulation.rng import Rng
from protopoint.simulation.world import BUILT, World

_RAISED = 0.3  # metres
_LOWEST_CROWN, _LOWEST_ROOF = 2.0, 2.5


def match_images(world: World, density: float, noise: float, grass: float, distorted: bool, rng: Rng) -> Echoes:
    """A pulse is a cell of the surface. Crowns are a part of it, or else loose points above it."""
    spacing = density**-0.5
    side = int(world.size / spacing)
    world.herbs[world.herbs < 0.6] = 0  # a sward is the only ground that a camera sees
    x, y = (np.indices((side, side)).reshape(2, -1) + 0.5) * spacing
    down = np.tile([0.0, 0.0, -1.0], (len(x), 1))
    hits = Echoes.of(Caster.of(world), np.column_stack([x, y, 0 * x]), down, Beam(max_returns=7, bite=0.2), rng)
    hits = hits.select(~np.isin(hits.label, (WIRE, PYLON)))
    land = world.read(np.maximum(world.height, world.water), x, y)

    is_crown = (hits.label == VEGETATION) & (hits.xyz[:, 2] - land[hits.pulse] > _LOWEST_CROWN)
    is_loose = is_crown & (distorted and rng.chance(0.55))
    is_unbuilt = world.read(world.use, x, y) < BUILT - 0.5  # slanting views see the ground under a roof on posts
    is_open_below = (hits.label == BUILDING) & is_unbuilt[hits.pulse] & distorted
    solid = hits.select(~is_loose & ~is_open_below)
    top = solid.select(np.diff(solid.pulse, prepend=-1) > 0)
    above, label, instance = np.zeros(len(x)), np.full(len(x), GROUND, np.uint8), np.zeros(len(x), np.uint32)
    above[top.pulse], label[top.pulse], instance[top.pulse] = top.xyz[:, 2] - land[top.pulse], top.label, top.instance
    if distorted and rng.chance(0.5):  # low houses, or roofs that were flattened
        is_high = (label == BUILDING) & (above > _LOWEST_ROOF)
        above[is_high] = _LOWEST_ROOF + (above[is_high] - _LOWEST_ROOF) * rng.uniform(0.15, 0.6)

    melted, is_crisp = _melted(above.reshape(side, side), label.reshape(side, side), spacing, rng)
    if distorted and not is_crisp and rng.chance(0.75):  # no wall was seen, so eaves slope to the ground
        skirt = int(rng.scale(0.6, 3.5) / spacing) + 1
        melted = np.maximum(melted, ndimage.uniform_filter(ndimage.maximum_filter(melted, skirt), skirt) - 0.1)
    source = _hung_from(above.reshape(side, side), melted)
    surface = land.reshape(side, side) + melted
    echoes = _sampled(world, surface, label[source], instance[source], spacing, is_crisp, rng)
    echoes.name_by_height(world, grass)

    crowns = hits.select(is_loose)
    crowns.name_by_height(world, grass)
    echoes = _with_crowns(echoes, crowns, spacing, rng)
    echoes = echoes.followed_by(hits.select(is_open_below))
    x, y, z = echoes.xyz.T
    ripples = rng.scale(0.01, 0.08) * rng.patches(x, y, rng.scale(1.5, 8)) * np.where(echoes.label == WATER, 4, 1)
    lumps = rng.scale(0.02, 0.3) * rng.patches(x, y, rng.scale(4, 12)) * (distorted and not is_crisp)
    z += ripples + lumps + rng.many.normal(0, noise, len(x))
    if distorted and not is_crisp:
        _warp(echoes, world, rng)
    return echoes


def _warp(echoes: Echoes, world: World, rng: Rng) -> None:
    """Where the matches were few, straight eaves wave and plane roofs sag."""
    x, y, z = echoes.xyz.T
    raised = (z - world.read(world.height, x, y)).clip(0, _LOWEST_ROOF) / _LOWEST_ROOF
    wavelength = rng.scale(5, 14)
    sway = wavelength * rng.uniform(0.01, 0.05)
    shifts = np.column_stack([rng.field(x, y, wavelength) for _ in range(3)])
    echoes.xyz[:] += sway * raised[:, None] * shifts * [1, 1, 0.6]


def _melted(above: ndarray, label: ndarray, spacing: float, rng: Rng) -> tuple[ndarray, bool]:
    """The heights that are found, and whether they are crisp. Then only foliage is smoothed."""
    blur = min(rng.scale(0.15, 0.7) / spacing, 5) + 0.4
    closed = ndimage.grey_closing(above, 2 * round(blur * rng.uniform(1, 2)) + 1)
    if rng.chance(0.4):
        leafy = ndimage.binary_closing((label == VEGETATION) & (above > _RAISED), iterations=2) * 1.0
        foliage = ndimage.gaussian_filter(closed * leafy, blur) / ndimage.gaussian_filter(leafy, blur).clip(1e-6)
        return np.where(leafy, foliage, above), True
    return ndimage.gaussian_filter(closed, blur), False


def _hung_from(above: ndarray, melted: ndarray) -> ndarray:
    """The cell whose label each cell takes: a skirt belongs to what it hangs from."""
    source, is_low = np.arange(above.size).reshape(above.shape), above < _RAISED
    if not is_low.all():
        nearest = ndimage.distance_transform_edt(is_low, return_distances=False, return_indices=True)
        source = np.where(is_low & (melted - above > _RAISED), source[tuple(nearest)], source)
    return source.ravel()


def _sampled(
    world: World, surface: ndarray, label: ndarray, instance: ndarray, spacing: float, is_crisp: bool, rng: Rng
) -> Echoes:
    """About a point for each cell, and more on slopes that were filled in."""
    steepness = np.hypot(*np.gradient(surface, spacing)).ravel()
    counts = np.minimum(1 + rng.choice([0, 0.15, 0.4]) * (not is_crisp) * steepness, 5)
    counts[label == WATER] *= rng.random()
    cell = np.repeat(np.arange(surface.size), (counts + rng.many.random(surface.size)).astype(int))
    shifts = rng.choice([0.2, 1]) * rng.many.uniform(-0.5, 0.5, (2, len(cell)))
    places = np.unravel_index(cell, surface.shape) + shifts
    z, own = world.read(surface, *places * world.step), surface.flat[cell]
    z = np.where(is_crisp & (np.abs(z - own) > spacing), own, z)
    xyz = np.column_stack([*(places + 0.5) * spacing, z])
    return Echoes(cell, xyz, np.ones(len(cell), np.float32), label[cell], instance[cell])


def _with_crowns(surface: Echoes, crowns: Echoes, spacing: float, rng: Rng) -> Echoes:
    """Slanting views show a part of the surface under loose crowns. Leaves that moved can't be matched at all."""
    shown_under, matched = rng.choice([0, rng.random()]), rng.choice([0.02, *rng.many.uniform(0.1, 0.7, 3)])
    is_shown = ~np.isin(surface.pulse, crowns.pulse) | (rng.many.random(len(surface.pulse)) < shown_under)
    crowns = crowns.select(rng.many.random(len(crowns.pulse)) < matched)
    crowns.xyz[:] += rng.many.normal(0, spacing / 2, crowns.xyz.shape)
    return surface.select(is_shown).followed_by(crowns)
