"""A small town as an aircraft's lidar would see it, with a tower crane that no aerial model was taught."""

from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np

from protopoint.cloud import PointCloud
from protopoint.demo.scanner import Solid, scan
from protopoint.demo.shapes import Ellipsoid, beam, box, roof, turned

LOW_VEGETATION, MEDIUM_VEGETATION, HIGH_VEGETATION, BUILDING, CRANE = 3, 4, 5, 6, 64
_LOT = 24.0  # metres; a smaller town has four smaller lots
_UP = np.array([0.0, 0.0, 1.0])


def make_town(seed: int = 0, size: float = 120.0) -> PointCloud:
    """`size` metres square at about 15 points/m², with true ASPRS labels and building ids."""
    rng = np.random.default_rng(seed)
    across = max(2, round(size / _LOT))
    lot = size / across
    scale = min(1.0, lot / _LOT)

    solids: list[Solid] = []
    buildings = 0
    for column, row in product(range(across), repeat=2):
        middle = _on_ground((np.array([column, row, 0]) + 0.5) * lot)
        if column == row == across // 2:
            solids += _crane(middle, scale)
        elif (column + 2 * row) % 5 == 2:
            solids += _park(middle, lot, rng)
        else:
            buildings += 1
            build = _block if row == across - 1 and column % 2 == 0 else _house
            solids += build(middle, scale, buildings, rng)
            solids += _garden(middle, lot, rng)

    def reflectance(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        street = (abs((x + lot) % (2 * lot) - lot) < 2.5) | (abs(y % (2 * lot) - lot) < 2.5)
        return np.where(street, 0.2, 0.5 + 0.05 * np.sin(0.7 * x) * np.sin(0.5 * y))

    town = scan(solids, _ground_height, reflectance, size, rng)
    town.name, town.traits = "town", None
    assert town.label is not None
    plants = np.flatnonzero(town.label == HIGH_VEGETATION)
    x, y, z = town.xyz[plants].T
    town.label[plants] = LOW_VEGETATION + np.digitize(z - _ground_height(x, y), [0.5, 1.5])
    return town


def _ground_height(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return 2 + 1.1 * np.sin(x / 37 + 1) * np.cos(y / 29) + 0.7 * np.sin((x + 2 * y) / 53)


def _on_ground(place: np.ndarray) -> np.ndarray:
    return np.array([place[0], place[1], _ground_height(place[0], place[1])])


def _house(middle: np.ndarray, scale: float, number: int, rng: np.random.Generator) -> Iterator[Solid]:
    length, width = scale * rng.uniform([11, 7.5], [15, 9.5])
    angle = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.06)
    eaves, shine, hipped = rng.choice([3.2, 5.4, 6.0]), rng.uniform(0.25, 0.55), rng.random() < 0.4
    axes = turned(angle)
    parts = [(middle, length, width, angle)]
    if rng.random() < 0.6:
        wing = middle + np.array([0.25 * length, 0.45 * width, 0]) @ axes
        parts.append((wing, 0.9 * width, 0.7 * width, angle + np.pi / 2))
    for place, long, wide, heading in parts:
        walls = box(place + _UP * (eaves / 2 - 1), (long - 0.5, wide - 0.5, eaves + 2), turned(heading))
        yield Solid(walls, BUILDING, 0.25, number)
        yield Solid(roof(place + _UP * eaves, long, wide, 0.36 * wide, heading, hipped), BUILDING, shine, number)
    chimney = middle + np.array([-0.2 * length, 0.1 * width, eaves + 0.3 * width]) @ axes
    yield Solid(box(chimney, (0.9, 0.6, 2), axes), BUILDING, 0.3, number)


def _block(middle: np.ndarray, scale: float, number: int, rng: np.random.Generator) -> Iterator[Solid]:
    length, width = scale * rng.uniform([15, 11], [18, 14])
    height = rng.uniform(9, 16)
    yield Solid(box(middle + _UP * (height / 2 - 1), (length, width, height + 2)), BUILDING, 0.35, number)
    stairs = middle + np.array([0.2 * length, 0.1 * width, height + 1])
    yield Solid(box(stairs, (0.3 * length, 0.35 * width, 2.6)), BUILDING, 0.45, number)


def _garden(middle: np.ndarray, lot: float, rng: np.random.Generator) -> Iterator[Solid]:
    for corner in product((-1, 1), repeat=2):
        place = _on_ground(middle + 0.37 * lot * np.array([*corner, 0]) + rng.normal(0, 0.4, 3))
        if rng.random() < 0.4:
            yield from _tree(place, rng.uniform(0.09, 0.15) * lot, rng)
        elif rng.random() < 0.7:
            yield from _shrubs(place, rng)
    side = rng.choice([-0.42, 0.42]) * lot
    for along in np.arange(-0.28 * lot, 0.28 * lot, 0.9):
        yield _foliage(_on_ground(middle + np.array([along, side, 0])) + 0.5 * _UP, rng.normal(0.85, 0.07, 3))


def _park(middle: np.ndarray, lot: float, rng: np.random.Generator) -> Iterator[Solid]:
    for offset in rng.uniform(-0.36, 0.36, (5, 3)):
        yield from _tree(_on_ground(middle + lot * offset), rng.uniform(0.13, 0.22) * lot, rng)
    for offset in rng.uniform(-0.42, 0.42, (4, 3)):
        yield from _shrubs(_on_ground(middle + lot * offset), rng)


def _tree(foot: np.ndarray, radius: float, rng: np.random.Generator) -> Iterator[Solid]:
    """A crown of overlapping boughs on a trunk."""
    stretch = np.array([1, 1, rng.uniform(1.0, 1.5)])
    heart = foot + _UP * (1.8 + radius * (0.3 + stretch[2]))
    yield Solid(beam(foot, heart, 0.14 * radius), HIGH_VEGETATION, 0.25)
    yield _foliage(heart, 0.8 * radius * stretch, free_path=2.0)
    for direction in rng.normal(size=(9, 3)):
        bough = heart + 0.62 * radius * stretch * direction / np.linalg.norm(direction)
        yield _foliage(bough, radius * rng.uniform(0.32, 0.52, 3), free_path=0.9)


def _shrubs(place: np.ndarray, rng: np.random.Generator) -> Iterator[Solid]:
    for offset in rng.normal(0, 1.1, (3, 3)):
        yield _foliage(_on_ground(place + offset), rng.uniform([0.9, 0.9, 0.45], [1.7, 1.7, 1.6]))


def _foliage(centre: np.ndarray, radii: np.ndarray, free_path: float = 0.2) -> Solid:
    return Solid(Ellipsoid(centre, radii), HIGH_VEGETATION, 0.33, free_path=free_path, passes=0.76)


def _crane(foot: np.ndarray, scale: float) -> Iterator[Solid]:
    axes = turned(0.35)
    height, jib, tail = 36 * scale, 42 * scale, -14 * scale

    def at(x: float, y: float, z: float) -> np.ndarray:
        return foot + np.array([x, y, z]) @ axes

    bars = [(at(0, 0, height), at(0, 0, height + 8))]
    bars += [(at(0, 0, height + 8), at(x, 0, height + 1.5)) for x in (0.6 * jib, 0.9 * tail)]
    bars += [(at(0.7 * jib, 0, height), at(0.7 * jib, 0, 0.6 * height))]
    corners = [(-1.1, -1.1), (-1.1, 1.1), (1.1, 1.1), (1.1, -1.1), (-1.1, -1.1)]
    for here, there in pairwise(corners):
        bars += [(at(*here, 0), at(*here, height))]
        bars += [(at(*here, low), at(*there, high)) for low, high in pairwise(np.linspace(0, height, 13))]
    bars += [(at(tail, y, height + z), at(jib, y, height + z)) for y, z in ((-0.9, 0), (0.9, 0), (0, 1.7))]
    for (near, far), y in product(pairwise(np.linspace(tail, jib, 20)), (-0.9, 0.9)):
        bars += [(at(near, y, height), at(far, 0, height + 1.7))]
    for start, end in bars:
        yield Solid(beam(start, end, 0.5), CRANE, 0.7, passes=0.6)  # as wide as the pulse's footprint

    cab, counterweight = (at(1.5, -2, height - 1), (2.6, 2, 2.4)), (at(tail + 2, 0, height), (4, 2.8, 3.6))
    for centre, size in (cab, counterweight, (at(0.7 * jib, 0, 0.6 * height), (6, 2.4, 2.6))):
        yield Solid(box(centre, size, axes), CRANE, 0.7)
