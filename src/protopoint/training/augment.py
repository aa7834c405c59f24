"""Changes to a crop that the labels should not depend on."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from pydantic import Field

from protopoint.classes import IGNORED
from protopoint.instances.components import components
from protopoint.points import Points, turning
from protopoint.settings import Settings
from protopoint.training.scans import Labelled


class AugmentSettings(Settings):
    turn: float | None = Field(
        None, ge=0, le=1
    )  # chance of any heading, else quarter turns; None: from the data
    scale: float = Field(0.15, ge=0, lt=1)
    stretch: float = Field(0.05, ge=0, lt=1)  # of each axis by itself
    tilt: float = Field(0.02, ge=0, le=1)  # slope
    jitter: float = Field(0.03, ge=0)  # voxels
    thin: float = Field(0.3, ge=0, le=1)  # chance
    thinnest: float = Field(0.1, gt=0, le=1)  # least share of the points kept
    drop: float = Field(0.15, ge=0, le=1)  # chance of losing each attribute
    recolour: float = Field(0.2, ge=0, le=1)
    paste: float = Field(0.0, ge=0)  # objects of rare classes copied into a crop, on average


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
    return replace(crop, points=crop.points.moved(matrix, shift + shaking))


def vary_attributes(points: Points, settings: AugmentSettings, rng: Generator) -> Points:
    """Other sensors: attributes go missing, and colour and intensity respond differently."""
    bare = rng.random() < settings.drop / 3
    points = points.only(
        tuple(name for name in points.attributes if not bare and rng.random() >= settings.drop)
    )
    strength = settings.recolour
    if points.colour is not None:
        gain = 1 + strength * (rng.uniform(-1, 1) + 0.25 * rng.uniform(-1, 1, 3))
        response = 255 * gain[:, None] * np.linspace(0, 1, 256) ** np.exp(rng.uniform(-1, 1) * strength)
        table = response.clip(0, 255).astype(np.uint8).ravel()
        points = replace(points, colour=table.take(points.colour + np.array([0, 256, 512], np.uint16)))
    if points.intensity is not None:
        points = replace(
            points, intensity=points.intensity ** np.float32(np.exp(rng.uniform(-2, 2) * strength))
        )
    return points


def objects_of(crop: Labelled, voxel_size: float) -> list[np.ndarray]:
    """The rows of each object: by id where there are ids, else each class's connected components."""
    groups = crop.objects.astype(np.int64) - 1
    if not crop.objects.any():
        lifted = crop.points.xyz.copy()  # one class above the other, so that one search serves all
        lifted[:, 2] += crop.classes * (np.ptp(lifted[:, 2]) + 8 * voxel_size)
        groups = np.where(crop.classes == IGNORED, -1, components(lifted, 1.5 * voxel_size))
    order = np.argsort(groups, kind="stable")
    order = order[groups[order] >= 0]
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(order) else []


def rescale_objects(crop: Labelled, unknown: int, voxel_size: float, rng: Generator) -> Labelled:
    """REAL's synthetic unknowns: half of the objects of 300 points or more change size, standing where they stood."""
    xyz, classes, objects = crop.points.xyz.copy(), crop.classes.copy(), crop.objects.copy()
    widest = np.ptp(xyz[:, :2], axis=0).max() / 2  # a component wider than this is a floor or a wall
    for rows in objects_of(crop, voxel_size):
        if len(rows) >= 300 and np.ptp(xyz[rows, :2], axis=0).max() < widest and rng.random() < 0.5:
            foot = np.append(xyz[rows, :2].mean(0), xyz[rows, 2].min())
            factor = rng.uniform(0.25, 0.5) if rng.random() < 0.5 else rng.uniform(1.5, 3)
            xyz[rows], classes[rows], objects[rows] = foot + factor * (xyz[rows] - foot), unknown, 0
    return Labelled(replace(crop.points, xyz=xyz), classes, objects, crop.rows)
