"""Convex shapes that tell where laser rays enter and leave them.

A ray is `origin + z * slope`: it starts at height 0 and its slope is 1 in z, so a place on it is a height.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Polyhedron:
    """The points p with `normals @ (p - centre) <= offsets`."""

    centre: np.ndarray
    reach: np.ndarray  # half the size of the box around it
    normals: np.ndarray
    offsets: np.ndarray

    def span(self, origin: np.ndarray, slope: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each ray's top and bottom height inside; the top is no higher than the bottom on a miss."""
        rate = slope @ self.normals.T + 1e-12
        crossing = (self.offsets - (origin - self.centre) @ self.normals.T) / rate
        return np.where(rate > 0, crossing, np.inf).min(axis=1), np.where(rate < 0, crossing, -np.inf).max(axis=1)


@dataclass(frozen=True)
class Ellipsoid:
    centre: np.ndarray
    reach: np.ndarray  # its radii

    def span(self, origin: np.ndarray, slope: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        start, step = (origin - self.centre) / self.reach, slope / self.reach
        a, b, c = (step * step).sum(axis=1), (start * step).sum(axis=1), (start * start).sum(axis=1) - 1
        half = np.sqrt(np.maximum(b * b - a * c, 0))
        return (half - b) / a, (-half - b) / a


def box(centre: ArrayLike, size: ArrayLike, axes: np.ndarray | None = None) -> Polyhedron:
    """`axes` has the box's own x, y and z as rows."""
    axes, half = np.eye(3) if axes is None else axes, np.asarray(size) / 2
    return Polyhedron(np.asarray(centre), half @ np.abs(axes), np.vstack([axes, -axes]), np.tile(half, 2))


def turned(angle: float) -> np.ndarray:
    """Axes turned about the vertical."""
    return np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0], [0, 0, 1]])


def beam(start: np.ndarray, end: np.ndarray, width: float) -> Polyhedron:
    axes = np.linalg.svd((end - start)[None])[2]  # the first lies along the beam
    return box((start + end) / 2, (float(np.linalg.norm(end - start)), width, width), axes)


def roof(eaves: np.ndarray, length: float, width: float, rise: float, angle: float, hipped: bool) -> Polyhedron:
    """A pitched roof whose base is centred on `eaves`, with its ridge along its length."""
    bounds = box(eaves + np.array([0, 0, rise / 2]), (length, width, rise), turned(angle))
    pitch = 2 * rise / width
    faces = np.array([[0, pitch, 1], [0, -pitch, 1], [pitch, 0, 1], [-pitch, 0, 1]])[: 4 if hipped else 2]
    offsets = np.abs(faces[:, :2]) @ [length / 2, width / 2] - rise / 2
    normals = np.vstack([bounds.normals, faces @ turned(angle)])
    return Polyhedron(bounds.centre, bounds.reach, normals, np.append(bounds.offsets, offsets))
