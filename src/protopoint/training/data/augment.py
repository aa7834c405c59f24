"""Changes to a crop that the labels should not depend on."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from pydantic import Field

from protopoint.instances.sizes import centres_of
from protopoint.support.settings import Settings
from protopoint.training.data.scans import Labelled
from protopoint.vocabulary.points import Points, turning


class AugmentSettings(Settings):
    turn: float | None = Field(None, ge=0, le=1)  # chance of any heading, else quarter turns; None: from the data
    scale: float = Field(0.15, ge=0, lt=1)
    stretch: float = Field(0.05, ge=0, lt=1)  # of each axis by itself
    tilt: float = Field(0.02, ge=0, le=1)  # slope
    relief: float | None = Field(None, ge=0, le=2)  # steepest added hill; None: only with a ground class
    strays: float = Field(0.15, ge=0, le=1)  # chance of stray echoes above and below
    faults: float = Field(0.0, ge=0, le=1)  # chance of one of an airborne survey's, listed in faults.py
    earthworks: float = Field(0.0, ge=0, le=1)  # chance of steps in open terrain, along with relief
    jitter: float = Field(0.03, ge=0)  # voxels
    thin: float = Field(0.3, ge=0, le=1)  # chance
    thinnest: float = Field(0.1, gt=0, le=1)  # least share of the points kept
    drop: float = Field(0.15, ge=0, le=1)  # chance of losing each attribute
    recolour: float = Field(0.2, ge=0, le=1)
    restyle: float | None = Field(None, ge=0, le=1)  # chance that objects are each resized and tinted; None: by data
    paste: float | None = Field(None, ge=0, le=100)  # rare objects copied into a crop; None: if no ground class


def draw_density(settings: AugmentSettings, rng: Generator) -> float:
    """The share of a crop's points to keep."""
    return settings.thinnest ** rng.random() if rng.random() < settings.thin else 1.0


def move(crop: Labelled, settings: AugmentSettings, voxel_size: float, rng: Generator) -> Labelled:
    """Mirrors, turns, scales, tilts and shakes the crop, and shifts it against the voxel grid."""
    angle = 2 * np.pi * (rng.random() if rng.random() < (settings.turn or 0) else rng.integers(4) / 4)
    matrix = turning(angle) * [[rng.choice([-1, 1])], [1], [1]]
    matrix *= (1 + rng.uniform(-1, 1) * settings.scale) * (1 + rng.uniform(-1, 1, 3) * settings.stretch)
    matrix[:2, 2] = rng.normal(0, settings.tilt, 2)
    xyz = crop.points.xyz
    shift = rng.uniform(0, 64 * voxel_size, 3) - xyz[0] @ matrix
    shaking = 3.5 * settings.jitter * voxel_size * rng.random() * rng.random(xyz.shape, np.float32)
    points = crop.points.moved(matrix, shift)
    points.xyz[:] += shaking
    if settings.relief and rng.random() < 0.7:
        seed, middle = rng.integers(2**32), points.xyz[0, :2]
        for part in [points.xyz] if points.surround is None else [points.xyz, points.surround]:
            flat = (part[:, :2] - middle) / voxel_size
            part[:, 2] += voxel_size * _landscape(flat, settings.relief, np.random.default_rng(seed))
    return replace(crop, points=points)


def _landscape(flat: np.ndarray, steepest: float, rng: Generator) -> np.ndarray:
    """Heights of a hillside, smaller hills and sometimes a bank, at these places. Lengths are in voxels."""
    x, y = flat.astype(np.float32).T

    def along_some_heading() -> np.ndarray:
        heading = rng.uniform(0, 2 * math.pi)
        return x * math.cos(heading) + y * math.sin(heading) + rng.uniform(-40, 40)

    heights = np.zeros(len(flat), np.float32)
    for length, slope in ((rng.uniform(30, 150), steepest), (rng.uniform(8, 30), steepest / 2)):
        heights += slope * rng.random() ** 1.5 * length * np.sin(along_some_heading() / length + rng.uniform(0, 7))
    if rng.random() < 0.3:
        width = rng.uniform(2, 12)
        heights += 2 * steepest * rng.random() * width * np.tanh(along_some_heading() / width)
    return heights


def restyle(crop: Labelled, rng: Generator) -> Labelled:
    """A few scans hold few objects, whose own looks a network would learn by heart."""
    points, rows = crop.points, np.flatnonzero(crop.objects)
    ids, objects = np.unique(crop.objects[rows], return_inverse=True)
    xyz, own = points.xyz.copy(), points.xyz[rows]
    feet = centres_of(own, objects)
    np.minimum.at(feet[:, 2], objects, own[:, 2])
    stretch = rng.uniform(-0.12, 0.12, (len(ids), 1)) + rng.uniform(-0.15, 0.15, (len(ids), 3))
    xyz[rows] = own + (own - feet[objects]) * stretch[objects]
    if points.colour is None:
        return replace(crop, points=replace(points, xyz=xyz))
    part = crop.classes.astype(np.int64) + 1 + len(ids)  # stuff is tinted class by class
    part[rows] = objects
    tints = np.exp(rng.normal(0, 0.35, (part.max() + 1, 1)) + rng.normal(0, 0.15, (part.max() + 1, 3)))
    colour = np.minimum(points.colour * tints.astype(np.float32).take(part, axis=0), 255).astype(np.uint8)
    return replace(crop, points=replace(points, xyz=xyz, colour=colour))


def add_strays(crop: Labelled, voxel_size: float, rng: Generator) -> Labelled:
    """Throws a few points far up or down, in small clumps, as range errors do."""
    xyz, thrown = crop.points.xyz.copy(), np.zeros(len(crop), bool)
    size = int(np.exp(rng.uniform(0, 3.5)))
    clumps = int(min(len(crop) / 50 / size, np.exp(rng.uniform(0, 5)))) + 1
    rows = (rng.integers(len(crop), size=(clumps, 1)) + rng.integers(20 * size, size=(clumps, size))) % len(crop)
    xyz[rows, 2] += rng.choice([-1, 1], (clumps, 1)) * rng.uniform(6, 150, (clumps, 1)) * voxel_size
    thrown[rows] = True
    return replace(crop.without_labels(thrown), points=replace(crop.points, xyz=xyz))


def vary_attributes(points: Points, settings: AugmentSettings, rng: Generator) -> Points:
    """Other sensors: attributes go missing, and colour and intensity respond differently."""
    bare = rng.random() < settings.drop / 3
    points = points.only(tuple(name for name in points.attributes if not bare and rng.random() >= settings.drop))
    strength = settings.recolour
    if points.colour is not None:
        gain = 1 + strength * (rng.uniform(-1, 1) + 0.25 * rng.uniform(-1, 1, 3))
        response = 255 * gain[:, None] * np.linspace(0, 1, 256) ** np.exp(rng.uniform(-1, 1) * strength)
        table = response.clip(0, 255).astype(np.uint8).ravel()
        points = replace(points, colour=table.take(points.colour + np.array([0, 256, 512], np.uint16)))
    if points.intensity is not None:
        intensity = points.intensity ** np.float32(np.exp(rng.uniform(-2, 2) * strength))
        darkness = np.float32(rng.uniform(-3, 3) * rng.random() * strength * intensity[::16].mean())
        points = replace(points, intensity=np.maximum(intensity - darkness, 0))
    return points
