"""A teaching site as it might have been: turned, rescaled, and with the taught thing looking different."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from protopoint.card import Card
from protopoint.points import Points, turning

_PLAIN_GREY = 150


def vary(points: Points, taught: np.ndarray, card: Card, rng: Generator) -> Points:
    if rng.random() < 0.7:
        points = _another_of_its_kind(points, taught, card, rng)
    angle = rng.integers(4) * np.pi / 2 if rng.random() < 0.7 else rng.uniform(0, 2 * np.pi)
    matrix = turning(angle) * [[rng.choice([-1, 1])], [1], [1]] * rng.uniform(0.88, 1.12, 3)
    points = points.moved(matrix, rng.uniform(0, 64 * card.voxel_size, 3))
    if points.colour is not None:
        gain = rng.uniform(0.7, 1.3) * rng.uniform(0.95, 1.05, 3)
        points = replace(points, colour=_bytes(points.colour * gain.astype(np.float32)))
    return points.only(tuple(name for name in points.attributes if rng.random() > 0.25))


def _another_of_its_kind(points: Points, taught: np.ndarray, card: Card, rng: Generator) -> Points:
    """One example can't show how its class varies, so its shape is rippled and its colour tinted and blotched."""
    place = (points.xyz[taught] - points.xyz[taught[0]]) / card.voxel_size

    def waves() -> np.ndarray:
        return np.sin(np.einsum("ij,jk", place, rng.normal(size=(3, 3))) / rng.uniform(2, 10) + rng.uniform(0, 7, 3))

    xyz = points.xyz.copy()
    xyz[taught] += card.voxel_size * (rng.uniform(0, 0.5) * waves() + rng.normal(0, 0.4, 3))
    if "colour" not in card.attributes:
        return replace(points, xyz=xyz)
    colour = np.full(xyz.shape, _PLAIN_GREY, np.uint8) if points.colour is None else points.colour.copy()
    tint = rng.normal(-0.15, 0.4) + rng.normal(0, 0.15, 3) + rng.uniform(0, 1) * waves().mean(1, keepdims=True)
    colour[taught] = _bytes(colour[taught] * np.exp(tint))
    return replace(points, xyz=xyz, colour=colour)


def _bytes(colour: np.ndarray) -> np.ndarray:
    return colour.clip(0, 255).astype(np.uint8)
