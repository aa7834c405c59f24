"""What a scanner makes of its hits: errors of range, lost echoes, ghosts, intensity and colour."""

from typing import NamedTuple

import numpy as np

from protopoint.simulation.assets.thing import CLIPPED, GLASS, GLOSS, LEAVES, REFLECTOR, ROUGH, WIRY
from protopoint.simulation.cast import LAND, Beam, Caster, Hits
from protopoint.simulation.rng import Rng, texture
from protopoint.simulation.street import place as p
from protopoint.simulation.street.scanners import Rays, Scanner
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.object_kinds import KIND_FIELD

_COLOURS = {
    p.ROAD: (95, 95, 98), p.SIDEWALK: (145, 140, 135), p.BUILDING: (180, 165, 150), p.VEGETATION: (65, 95, 50),
    p.TERRAIN: (100, 125, 65), p.TRUNK: (85, 72, 58),
}  # fmt: skip


class Surfaces(NamedTuple):
    """What each pulse met."""

    label: np.ndarray
    shine: np.ndarray
    facing: np.ndarray  # the cosine of its incidence
    sunk: np.ndarray  # how far it went in
    soft: np.ndarray  # grass or leaves


def record(place: p.Place, scanner: Scanner, rays: Rays, rng: Rng) -> PointCloud:
    caster = Caster.of(place)
    hits = caster.cast(rays.origin, rays.direction, rng.many, Beam(spread=scanner.spread), scanner.reach)
    hits, mixing, partial = _blur_edges(hits, scanner, rng)
    direction, beam, count = rays.direction.take(hits.ray, axis=0), rays.beam[hits.ray], len(hits.ray)
    xyz = rays.origin.take(hits.ray, axis=0) + hits.distance[:, None] * direction
    own = rng.many.random(len(caster.labels), np.float32)[hits.solid]  # what sets each solid apart
    met = _surfaces(place, hits, direction, own, rng)

    # Beams disagree, each in its own way at each range.
    beams, band = len(scanner.elevations), (3 * np.sqrt(hits.distance)).astype(np.intp) & 31
    misfit = rng.many.normal(0, 1, (beams, 1)) + rng.many.normal(0, rng.uniform(0, 0.5), (beams, 32))
    error = met.sunk + mixing + scanner.misfit * misfit[beam, band]
    error += scanner.noise * _normal(rng, count) * (1 + rng.random() * (met.shine < 0.08))
    across = rays.aside[hits.ray]
    error += rng.uniform(0, 0.04) * np.sin(rng.uniform(10, 40) * across)  # a mirror's parts disagree too
    power = np.resize(scanner.dim_beams or 1.0, beams)[beam]
    if scanner.dim_beams:
        error += rng.uniform(-0.05, 0.15) * (1 - power)  # a weak echo is timed wrongly
    ghost = np.isin(hits.paint, (GLOSS, GLASS)) & (direction[:, 2] < -0.05)
    ghost &= rng.many.random(count, np.float32) < rng.scale(0.0005, 0.015)  # a mirror lengthens the way
    error[ghost] += rng.many.uniform(2, 12, ghost.sum())

    kept = _heard(hits, met, own, rng) & ~_is_blind(scanner, direction)
    power *= 1 - rng.uniform(0, 3) * across**2  # dimmer at the rim
    met = met._replace(shine=met.shine * power.astype(np.float32))
    intensity = _intensity(scanner, hits, met, partial, (beam, band), rng)[kept] if scanner.intensity else None
    rgb = _colour(met.label, own, met.shine, rng)[kept] if scanner.colour else None
    xyz += error[:, None] * direction - rays.origin.mean(axis=0)
    aside = rng.many.normal(0, rng.uniform(0, 0.5) * scanner.misfit, beams)[beam] * (0.6 + hits.distance / 15)
    xyz[:, 0] -= aside * direction[:, 1]
    xyz[:, 1] += aside * direction[:, 0]
    if scanner.drift:
        xyz += _drift(xyz, rays.sweep[hits.ray], scanner.drift, rng)
    label, instance = np.where(ghost, p.GHOST, met.label), np.where(ghost, 0, hits.instance)
    fields = {KIND_FIELD: place.kinds_of(instance[kept])}
    cloud = PointCloud(xyz[kept], rgb, intensity, label=label[kept], instance=instance[kept], fields=fields)
    return _with_carrier(cloud, rays.own_echoes - rays.origin.mean(axis=0), rng)


def _is_blind(scanner: Scanner, direction: np.ndarray) -> np.ndarray:
    azimuth, is_blind = np.degrees(np.arctan2(direction[:, 1], direction[:, 0])), np.zeros(len(direction), bool)
    for start, width in scanner.blind:
        is_blind |= (azimuth - start) % 360 < width
    return is_blind


def _drift(xyz: np.ndarray, sweep: np.ndarray, size: float, rng: Rng) -> np.ndarray:
    """Each sweep is shifted, and turned by as much at 20 m."""
    shifts, turns = rng.many.normal(0, size, (2, sweep.max(initial=0) + 1, 3))
    return shifts[sweep] + np.cross(turns[sweep] / 20, xyz)


def _with_carrier(cloud: PointCloud, echoes: np.ndarray, rng: Rng) -> PointCloud:
    """They take their intensity and colour from any other points."""
    rows = np.append(np.arange(len(cloud)), rng.many.integers(len(cloud), size=len(echoes)))
    whole, own = cloud.select(rows), slice(len(cloud), None)
    assert whole.label is not None and whole.instance is not None
    whole.xyz[own], whole.label[own] = echoes, p.CARRIER
    whole.instance[own] = whole.fields[KIND_FIELD][own] = 0
    return whole


def _normal(rng: Rng, count: int) -> np.ndarray:
    return rng.many.standard_normal(count, np.float32)


def _grain(xyz: np.ndarray, size: float) -> np.ndarray:
    """A pattern in space, of deviation 1, with blots of about this size."""
    cell = (xyz * (3 / size) + 4096).astype(np.int32) & 63
    return texture(64, 3, 1.0).ravel()[cell[:, 0] << 12 | cell[:, 1] << 6 | cell[:, 2]]


def _blur_edges(hits: Hits, scanner: Scanner, rng: Rng) -> tuple[Hits, np.ndarray, np.ndarray]:
    """A pulse has width. Just past an edge it may return from the edge, faintly, or from between the two surfaces.

    Also returns how far each echo moves, and whether it is such a faint one.
    """
    source, chance = np.arange(len(hits.ray)), rng.uniform(0, 0.5) * min(scanner.columns / 2000, 1) ** 2
    step = np.where(np.diff(hits.ray) == 1, np.diff(hits.distance), 0)
    edges = np.flatnonzero(np.abs(step) > 0.15 + 0.01 * hits.distance[1:])
    near, far = edges + (step[edges] < 0), edges + (step[edges] > 0)
    caught = rng.many.random(len(edges)) < chance * np.where(hits.paint[near] == REFLECTOR, 2.5, 1)
    caught &= hits.solid[near] != LAND
    near, far, gap = near[caught], far[caught], np.abs(step[edges[caught]])
    source[far], mixing = near, np.zeros(len(source))
    mixing[far] = gap * (gap < rng.uniform(0.3, 1.2)) * rng.many.random(len(far)) ** 2
    leaves = (hits.paint[1:] == LEAVES) & (hits.paint[:-1] == LEAVES) & (np.abs(step) < 0.6)
    mixing += rng.uniform(0.05, 0.36) * np.diff(step * leaves, prepend=0, append=0)  # neighbours share their leaves
    blurred = Hits(hits.ray, *(values.take(source, axis=0) for values in hits[1:]))
    return blurred, mixing, source != np.arange(len(source))


def _surfaces(place: p.Place, hits: Hits, direction: np.ndarray, own: np.ndarray, rng: Rng) -> Surfaces:
    label, shine, paint = hits.label.copy(), hits.shine.astype(np.float32), hits.paint
    fine, broad = _grain(hits.xyz, rng.scale(0.08, 0.25)), _grain(hits.xyz, rng.scale(0.4, 1.5))
    kinds = [paint == CLIPPED, paint == LEAVES, paint == ROUGH]
    depth = np.select(kinds[:2], [0.012 + 0.09 * own**2, 0.005 + 0.015 * own], 0)
    rough = rng.uniform(0.005, 0.02)
    relief = np.select(kinds, [0.008 + 0.035 * own, 0.04, rough], rng.uniform(0, 0.012) * own**2)
    mottle = np.full(len(label), rng.scale(0.01, 0.06), np.float32)

    land = np.flatnonzero(hits.solid == LAND)
    node = np.minimum(hits.xyz[land, :2] / place.step + 0.5, len(place.strip) - 1).astype(np.intp)
    row = place.strip[node[:, 0], node[:, 1]]
    for values, name in ((label, "label"), (shine, "shine"), (depth, "depth"), (mottle, "mottle")):
        values[land] = place.strips[name][row]
    relief[land] = 0.3 * depth[land] + rng.uniform(0, 0.002)
    shine[land] += rng.uniform(0, 0.02) * _grain(hits.xyz[land] * [0.4, 1, 0], rng.scale(2, 9))  # repairs and wear

    covered = (place.herbs[node[:, 0], node[:, 1]] > 0) & (label[land] == p.TERRAIN)
    label[land[covered]] = p.VEGETATION

    soft, glossy = depth > 0, np.isin(paint, (GLOSS, GLASS))
    facing = np.where(soft, 0.7, np.abs(np.einsum("ij,ij->i", hits.normal, direction))).astype(np.float32)
    sunk = depth * rng.many.standard_exponential(len(label), np.float32) + relief * (fine + broad)
    wiry = np.flatnonzero(paint == WIRY)  # thinner than the pulse, so its range is unsure
    sunk[wiry] += rng.scale(0.01, 0.06) * rng.many.laplace(0.3, 0.8, len(wiry))
    shine += mottle * broad + (soft * rng.uniform(0, 0.04) + rng.uniform(0, 0.015)) * fine
    glint = 0.5 * own[glossy] * (facing[glossy] > 0.992)
    shine[glossy] = shine[glossy] * (0.3 + facing[glossy]) - rng.uniform(0, 0.1) + glint
    return Surfaces(label, np.maximum(shine, 0), facing, sunk, soft)


def _heard(hits: Hits, met: Surfaces, own: np.ndarray, rng: Rng) -> np.ndarray:
    """Far and faint echoes are lost, as are patches of glass and dark paint."""
    count, grazing = len(own), rng.uniform(0.3, 0.7)
    echo = (met.shine + 0.03) * (met.facing + 0.01) ** grazing / (hits.distance / rng.uniform(120, 280)) ** 2
    heard = (echo > 1 + 0.35 * _normal(rng, count)) & (rng.many.random(count, np.float32) > rng.scale(0.002, 0.08))
    dark = np.flatnonzero((hits.paint == GLASS) | ((hits.paint == GLOSS) & (met.shine < 0.05)))
    luck = _grain(hits.xyz[dark], 0.5) + 0.5 * _normal(rng, len(dark)) + 2 * met.facing[dark]
    heard[dark] &= luck > rng.uniform(-2.5, 0.7) + 1.5 * own[dark] + 1.5 * (hits.paint[dark] == GLASS)
    return heard


def _intensity(scanner: Scanner, hits: Hits, met: Surfaces, partial: np.ndarray, bands: tuple, rng: Rng) -> np.ndarray:
    """From 0 to 255."""
    about, table, count = rng.uniform, (len(scanner.elevations), 32), len(partial)
    shine, facing, distance = met.shine, met.facing, hits.distance.astype(np.float32)
    partial = partial | ((hits.paint == LEAVES) & (rng.many.random(count, np.float32) < about(0, 0.15)))
    value = shine * np.where(partial, rng.many.random(count, np.float32), 1)
    value *= 1 - about(0, 1) * (hits.solid != LAND) * np.maximum(1 - 2.5 * facing, 0) * rng.many.random(count)
    flicker = rng.many.lognormal(np.log(rng.scale(0.03, 0.13)), about(0.2, 0.9), table)[bands].clip(0, 0.4)
    value += _normal(rng, count) * (flicker * value + (about(0.002, 0.02) + met.soft * about(0, 0.04)) * (value > 0.02))
    if scanner.intensity == "calibrated":
        value *= 1 + about(0, 0.3) * (facing - 0.5)
        value -= about(0, 0.0025) * np.maximum(distance - about(14, 25), 0) / (shine + 0.05) ** 1.5
        stripe = (rng.many.normal(0, 0.7, (table[0], 1)) + rng.many.normal(0, 0.7, table))[bands]
        strength = (0.008 + scanner.misfit) * about(0.8, 2.6) * np.clip(0.3 + 6 * shine, 0, 1)
        value += strength * (stripe - 0.25 * stripe**2) * (1 + 1.2 * np.minimum(np.abs(shine - 0.3) * 4, 0.6))
    else:
        value = (np.maximum(value, 0) + 0.04) ** about(1, 2.2) * (facing + 0.05) ** about(0, 0.8)
        value *= (1 + distance / 10) ** -about(0, 1.5) * rng.many.lognormal(0, about(0, 0.2), table[0])[bands[0]]
        value *= about(0.06, 0.3) / max(float(value.mean()), 1e-6)
    bright = shine * about(0.8, 1.2) * (1 - 0.6 * partial)
    value = np.where(hits.paint == REFLECTOR, np.maximum(value, bright), value)
    return np.round(255 * np.clip(value, 0, 1)).astype(np.uint16)


def _colour(label: np.ndarray, own: np.ndarray, shine: np.ndarray, rng: Rng) -> np.ndarray:
    """Only plausible: a tone for each class, lighter where the surface shines more."""
    palette = rng.many.uniform(50, 190, (256, 1)) + rng.many.normal(0, 20, (256, 3))
    palette[list(_COLOURS)] = np.array(list(_COLOURS.values())) + rng.many.normal(0, 8, (len(_COLOURS), 3))
    light = 0.5 + 1.2 * shine + 0.3 * own + 0.05 * _normal(rng, len(label))
    return np.clip(palette[label] * light[:, None], 0, 255).astype(np.uint8)
