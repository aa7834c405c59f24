"""Scans that need no simulator: bare places, and things that are no place at all."""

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


def bare_street(rng: Rng) -> Scene:
    """What a spinning scanner sees of open ground, or of a road between plain walls, from one place or along a path."""
    count, beams = 6 * SIZE, round(rng.scale(12, 128))
    dips = np.radians(np.linspace(-rng.uniform(1, 15), rng.uniform(14, 32), beams))[
        rng.many.integers(beams, size=count)
    ]
    bearings = rng.many.uniform(0, 2 * np.pi, count)
    rays = np.column_stack([np.cos(dips) * np.cos(bearings), np.cos(dips) * np.sin(bearings), -np.sin(dips)])
    left, right = (rng.scale(3, 25) for _ in range(2))
    walls = rng.pick({(left, right): 5, (left, np.inf): 1, (np.inf, np.inf): 4})
    to_wall = np.where(rays[:, 1] > 0, *walls) / np.abs(rays[:, 1])
    ranges = np.minimum(rng.scale(0.6, 2.6) / np.sin(dips).clip(1e-9), to_wall)
    xyz = (rays * (ranges + rng.many.normal(0, rng.scale(1e-5, 0.03), count))[:, None])[ranges < rng.scale(40, 150)]
    if rng.chance(0.4):
        return _scene(xyz, rng, rng.scale(5e3, 3e5))
    stops = round(rng.scale(8, 300))
    xyz[:, 0] += rng.many.integers(stops, size=len(xyz)) / stops * rng.scale(20, 300)
    if rng.chance(0.3):
        scene = _scene(xyz, rng, len(xyz)).evened(rng.scale(0.1, 0.4))
        return scene.standing_for(len(scene) * rng.scale(1, 10))
    return _scene(xyz, rng, rng.scale(3e4, 2e6))


def bare_lot(rng: Rng) -> Scene:
    """A field with plain houses, from the air. A drone that flies low sees their walls too."""
    side, walls_seen = rng.scale(10, 120), rng.random() * rng.chance(0.7)
    parts = [rng.many.random((2 * SIZE, 3)) * [side, side, rng.scale(0.005, 0.2)]]
    for _ in range(rng.randint(1, 1 + round(side / 25))):
        size = np.array([*(min(rng.scale(4, 40), 0.6 * side) for _ in range(2)), rng.scale(2.5, 12)])
        corner = rng.many.random(3) * (side - size) * [1, 1, 0]
        field = parts[0]
        field[((field > corner) & (field < corner + size))[:, :2].all(axis=1), 2] = size[2]
        box = _box(rng, size)
        walls = box[(box[:, 2] > 0) & (box[:, 2] < size[2])]
        parts.append(corner + walls[: round(walls_seen * 4 * SIZE * size[:2].sum() * size[2] / side**2)])
    return _scene(rng.many.permutation(np.vstack(parts)), rng, max(side**2 * rng.scale(5, 1500), 2000))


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


def _scene(xyz: ndarray, rng: Rng, points: float | None = None) -> Scene:
    blank = np.zeros(len(xyz), int)
    return Scene(xyz, blank, blank).standing_for(points or rng.scale(600, 2e6))
