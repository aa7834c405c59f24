"""What a scanner makes of its hits: errors of range, lost echoes, ghosts, intensity and colour."""

import numpy as np

from protopoint.cloud import PointCloud
from protopoint.simulation.cast import Caster
from protopoint.simulation.dice import Dice, texture
from protopoint.simulation.street import place as p
from protopoint.simulation.street.scanners import Rays, Scanner
from protopoint.simulation.trace import LAND, Hits

_COLOURS = {
    p.ROAD: (95, 95, 98), p.SIDEWALK: (145, 140, 135), p.BUILDING: (180, 165, 150), p.VEGETATION: (65, 95, 50),
    p.TERRAIN: (100, 125, 65), p.TRUNK: (85, 72, 58),
}  # fmt: skip


def record(place: p.Place, scanner: Scanner, rays: Rays, dice: Dice) -> PointCloud:
    caster = Caster(place)
    hits = caster.trace(rays.origin, rays.direction, scanner.reach, dice.many, dice.uniform(0.0003, 0.0016))
    direction, beam, count = rays.direction.take(hits.ray, axis=0), rays.beam[hits.ray], len(hits.ray)
    facing = np.abs(np.einsum("ij,ij->i", hits.normal, direction)).astype(np.float32)
    own = dice.many.random(len(caster.labels), np.float32)[hits.solid]  # what sets each solid apart
    label, shine, sunk, soft = _surfaces(place, hits, facing, own, dice)
    facing[soft] = 0.7

    error = sunk + scanner.noise * _normal(dice, count) * (1 + 0.7 * (shine < 0.08))
    error += dice.many.normal(0, scanner.misfit, len(scanner.elevations))[beam]
    ghost = np.isin(hits.paint, (p.GLOSS, p.GLASS)) & (direction[:, 2] < -0.05)
    ghost &= dice.many.random(count, np.float32) < dice.scale(0.0005, 0.015)  # a mirror lengthens the way
    error[ghost] += dice.many.uniform(2, 12, ghost.sum())
    label[ghost] = p.GHOST

    echo = (shine + 0.03) * np.sqrt(facing + 0.01) / (hits.distance / dice.uniform(120, 260)) ** 2
    lost = dice.scale(0.002, 0.06) + (hits.paint == p.GLOSS) * (shine < 0.06) * dice.uniform(0, 0.7) * own
    kept = (echo > 1 + 0.35 * _normal(dice, count)) & (dice.many.random(count, np.float32) > lost)
    intensity = _intensity(scanner, hits, shine, facing, soft, beam, dice)[kept] if scanner.intensity else None
    rgb = _colour(label, own, shine, dice)[kept] if scanner.colour else None
    xyz = (hits.xyz + error[:, None] * direction - rays.origin.mean(axis=0))[kept]
    return PointCloud(xyz, rgb, intensity, label=label[kept], instance=np.where(ghost, 0, hits.instance)[kept])


def _normal(dice: Dice, count: int) -> np.ndarray:
    return dice.many.standard_normal(count, np.float32)


def _grain(xyz: np.ndarray, size: float) -> np.ndarray:
    """A pattern in space, of deviation 1, with blots of about this size."""
    cell = (xyz * (3 / size) + 4096).astype(np.int32) & 63
    return texture(64, 3, 1.0).ravel()[cell[:, 0] << 12 | cell[:, 1] << 6 | cell[:, 2]]


def _surfaces(place: p.Place, hits: Hits, facing: np.ndarray, own: np.ndarray, dice: Dice) -> tuple[np.ndarray, ...]:
    """Each hit's label and shine, how far the pulse sinks in, and whether it met leaves."""
    label, shine, paint = hits.label.copy(), hits.shine.astype(np.float32), hits.paint
    fine, broad = _grain(hits.xyz, dice.scale(0.08, 0.25)), _grain(hits.xyz, dice.scale(0.4, 1.5))
    depth = np.select([paint == p.CLIPPED, paint == p.LEAVES], [0.015 + 0.09 * own**2, 0.03 * own], 0)
    relief = np.select([paint == p.CLIPPED, paint == p.LEAVES, paint == p.ROUGH], [0.012 + 0.03 * own, 0.04, 0.01], 0)
    mottle = np.full(len(label), dice.uniform(0.01, 0.05), np.float32)

    land = np.flatnonzero(hits.solid == LAND)
    node = np.minimum(hits.xyz[land, :2] / place.step + 0.5, len(place.strip) - 1).astype(np.intp)
    row = place.strip[node[:, 0], node[:, 1]]
    for values, name in ((label, "label"), (shine, "shine"), (depth, "depth"), (mottle, "mottle")):
        values[land] = place.strips[name][row]
    relief[land] = 0.3 * depth[land]

    soft = depth > 0
    sunk = depth * dice.many.standard_exponential(len(label), np.float32) + relief * (fine + broad)
    shine += mottle * broad + soft * 0.03 * fine
    glossy = np.isin(paint, (p.GLOSS, p.GLASS))
    shine[glossy] = (
        shine[glossy] * (0.3 + facing[glossy]) - dice.uniform(0, 0.1) + 0.5 * own[glossy] * (facing[glossy] > 0.992)
    )
    return label, np.maximum(shine, 0), sunk, soft


def _intensity(
    scanner: Scanner, hits: Hits, shine: np.ndarray, facing: np.ndarray, soft: np.ndarray, beam: np.ndarray, dice: Dice
) -> np.ndarray:
    """From 0 to 255."""
    about, beams, count, distance = dice.uniform, len(scanner.elevations), len(shine), hits.distance.astype("f4")
    thin = np.isin(hits.label, (p.POLE, p.TRUNK, p.BICYCLE, p.FENCE)) | (hits.paint == p.LEAVES)
    partial = thin & (dice.many.random(count, np.float32) < about(0.03, 0.2) + distance / 200)
    value = shine * np.where(partial, dice.many.random(count, np.float32), 1)
    value += _normal(dice, count) * (about(0.01, 0.035) + soft * about(0.02, 0.06) + thin * 0.025) * (value > 0.02)
    if scanner.intensity == "calibrated":
        value *= 1 + about(0, 0.25) * (facing - 0.5)
        value -= about(0, 0.0025) * np.maximum(distance - about(14, 25), 0) / (shine + 0.05) ** 1.5
        # Beams disagree, each in its own way at each range, and most on dark surfaces.
        stripes = dice.many.normal(0, 0.7, (beams, 1)) + dice.many.normal(0, 0.7, (beams, 32))
        stripe = stripes[beam, (3 * np.sqrt(distance)).astype(np.intp) & 31]
        value += (
            (0.01 + scanner.misfit) * about(1, 2.6) * (stripe - 0.25 * stripe**2) * np.clip(1.9 - 3.5 * shine, 0.7, 1.3)
        )
    else:
        value = (np.maximum(value, 0) + 0.04) ** about(1, 2.2) * (facing + 0.05) ** about(0, 0.8)
        value *= (1 + distance / 10) ** -about(0, 1.5) * dice.many.lognormal(0, about(0, 0.2), beams)[beam]
        value *= about(0.06, 0.3) / max(float(value.mean()), 1e-6)
    value = np.where(hits.paint == p.REFLECTOR, np.maximum(value, shine * about(0.7, 1.2)), value)
    return np.round(255 * np.clip(value, 0, 1)).astype(np.uint16)


def _colour(label: np.ndarray, own: np.ndarray, shine: np.ndarray, dice: Dice) -> np.ndarray:
    """Only plausible: a tone for each class, lighter where the surface shines more."""
    palette = dice.many.uniform(50, 190, (256, 1)) + dice.many.normal(0, 20, (256, 3))
    palette[list(_COLOURS)] = np.array(list(_COLOURS.values())) + dice.many.normal(0, 8, (len(_COLOURS), 3))
    light = 0.5 + 1.2 * shine + 0.3 * own + 0.05 * _normal(dice, len(label))
    return np.clip(palette[label] * light[:, None], 0, 255).astype(np.uint8)
