"""Known points made into things that no class has: for the default unknown score, and for REAL."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from protopoint.training.data.scans import Labelled, objects_of


def distort_patches(crop: Labelled, count: int, unknown: int, voxel_size: float, rng: Generator) -> Labelled:
    """Boxes of labelled points are tumbled, rippled, shifted or moved, and often recoloured."""
    source, labelled = crop.points.xyz, np.flatnonzero(crop.classes >= 0)
    xyz, classes, objects = source.copy(), crop.classes.copy(), crop.objects.copy()
    colour = None if crop.points.colour is None else crop.points.colour.copy()
    for _ in range(count if len(labelled) else 0):
        centre, half = source[rng.choice(labelled)], rng.uniform(4, 14, 3) * voxel_size
        rows = labelled[np.abs(source[labelled, 0] - centre[0]) < half[0]]
        rows = rows[(np.abs(source[rows] - centre) < half).all(1)]
        patch = source[rows] - centre
        match rng.integers(4):
            case 0:
                patch = np.einsum("ij,jk", patch, np.linalg.qr(rng.normal(size=(3, 3)))[0]) * rng.uniform(0.6, 1.3, 3)
            case 1:
                phase = np.einsum("ij,jk", patch, rng.normal(size=(3, 3))) / (3 * voxel_size) + rng.uniform(0, 6, 3)
                patch += np.sin(phase) * voxel_size * rng.uniform(0.5, 2)
            case 2:
                patch += voxel_size * (rng.normal(0, 2, 3) + rng.normal(0, rng.uniform(0, 0.4), patch.shape))
            case _:
                patch, centre = patch * rng.uniform(0.4, 2, 3), source[rng.choice(labelled)]
        xyz[rows], classes[rows], objects[rows] = centre + patch, unknown, 0
        if colour is not None and rng.random() < 0.5:
            colour[rows] = (colour[rows] * rng.uniform(0.3, 1.4) * rng.uniform(0.8, 1.2, 3)).clip(0, 255)
    return replace(crop, points=replace(crop.points, xyz=xyz, colour=colour), classes=classes, objects=objects)


def rescale_objects(crop: Labelled, unknown: int, voxel_size: float, rng: Generator) -> Labelled:
    """REAL's: half of the objects of 300 points or more change size, standing where they stood."""
    xyz, classes, objects = crop.points.xyz.copy(), crop.classes.copy(), crop.objects.copy()
    widest = np.ptp(xyz[:, :2], axis=0).max() / 2  # a component wider than this is a floor or a wall
    for rows in objects_of(crop, voxel_size):
        if len(rows) >= 300 and np.ptp(xyz[rows, :2], axis=0).max() < widest and rng.random() < 0.5:
            foot = np.append(xyz[rows, :2].mean(0), xyz[rows, 2].min())
            factor = rng.uniform(0.25, 0.5) if rng.random() < 0.5 else rng.uniform(1.5, 3)
            xyz[rows], classes[rows], objects[rows] = foot + factor * (xyz[rows] - foot), unknown, 0
    return replace(crop, points=replace(crop.points, xyz=xyz), classes=classes, objects=objects)
