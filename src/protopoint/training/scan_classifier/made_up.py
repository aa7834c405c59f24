"""Scans that need no simulator: bare rooms, and things that are no place at all."""

import numpy as np
from numpy import ndarray

from protopoint.model.classifier.sample import SIZE
from protopoint.simulation.rng import Rng
from protopoint.training.scan_classifier.scenes import Scene


def bare_room(rng: Rng) -> Scene:
    """As a building's drawings would give it."""
    length = rng.scale(2.5, 30)
    height = rng.uniform(2.2, 3.2) if length < 8 or rng.chance(0.4) else rng.uniform(3, 10)
    xyz = _box(rng, np.array([length, max(length * rng.scale(0.15, 1), 1.3), height]))
    return _scene(xyz + rng.many.normal(0, rng.scale(1e-4, 0.01), xyz.shape), rng)


def no_place(rng: Rng, furnished: Scene) -> Scene:
    """Random points, or one object. Its size may be in any unit."""
    proportions = np.array([rng.scale(0.35, 1), rng.scale(0.35, 1), rng.scale(0.3, 3)])
    what = rng.pick({"noise": 2, "blob": 1, "figure": 4, "box": 1.5, "furniture": 3, "sheet": 0.7})
    if what == "noise":
        return _scene(rng.many.random((SIZE, 3)) * proportions * rng.scale(0.1, 1000), rng)
    if what == "blob":
        return _scene(rng.many.normal(size=(SIZE, 3)) * proportions * rng.scale(0.1, 1000), rng)
    if what == "box":
        return _scene(_box(rng, proportions / proportions.max() * rng.scale(0.05, 1.2)), rng)
    if what == "sheet":
        return _scene(
            rng.many.random((SIZE, 3)) * [1, rng.scale(0.3, 1), rng.scale(1e-4, 0.02)] * rng.scale(0.1, 4), rng
        )
    unit = rng.pick({1: 6, 100: 1, 1000: 2})
    ids, counts = np.unique(furnished.instance[furnished.instance > 0], return_counts=True)
    if what == "furniture" and (counts > 1000).any():
        xyz = furnished.xyz[furnished.instance == rng.choice(ids[counts > 1000])]
        return _scene(xyz / np.ptp(xyz, axis=0).max() * rng.scale(0.1, 1.5) * unit, rng)
    return _scene(_figure(rng) * proportions * rng.scale(0.03, 2) * unit, rng)


def lone_object(rng: Rng, street: Scene) -> Scene:
    """A vehicle or some such thing, cut out of its street."""
    ids, counts = np.unique(street.instance[street.instance > 0], return_counts=True)
    if not (counts > 1500).any():
        return no_place(rng, street)
    return _scene(street.xyz[street.instance == rng.choice(ids[counts > 1500])], rng)


def rock_face(rng: Rng) -> Scene:
    """Or a wall. It is bare ground on its side, so bare ground alone is never surely that."""
    length = rng.scale(3, 200)
    along, height = rng.many.random((2, SIZE)) * [[length], [length * rng.scale(0.15, 0.8)]]
    relief = sum(rng.field(along, height, length / waves) / waves for waves in (1, 4, 16)) * rng.scale(0.001, 0.05)
    xyz = np.column_stack([along, relief * length + height * rng.uniform(0, 0.3) * rng.chance(0.5), height])
    if rng.chance(0.5):  # with the ground at its foot
        foot = xyz[: round(SIZE * rng.scale(0.03, 0.3))]
        foot[:, 1], foot[:, 2] = -foot[:, 2] * len(foot) / SIZE, foot[:, 1] * 0.1
    return _scene(rng.many.permutation(xyz), rng)


def _box(rng: Rng, size: ndarray) -> ndarray:
    xyz, areas = rng.many.random((SIZE, 3)), size.prod() / size
    xyz[np.arange(SIZE), rng.many.choice(3, SIZE, p=areas / areas.sum())] = rng.many.integers(2, size=SIZE)
    return xyz * size


def _figure(rng: Rng) -> ndarray:
    """A ball with lumps."""
    xyz = rng.many.normal(size=(SIZE, 3))
    xyz /= np.linalg.norm(xyz, axis=1, keepdims=True)
    waves = np.sin(xyz @ rng.many.normal(0, rng.scale(1, 5), (3, 6)) + rng.many.uniform(0, 7, 6))
    return xyz * np.exp(waves.mean(axis=1, keepdims=True) * rng.uniform(0, 1.2) * rng.chance(0.8))


def _scene(xyz: ndarray, rng: Rng) -> Scene:
    points, blank = rng.scale(600, 2e6), np.zeros(len(xyz), int)
    return Scene(xyz, blank, blank).standing_for(points)
