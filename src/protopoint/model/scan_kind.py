"""Which kind of scan a cloud is, from its geometry alone: aerial, street, indoor, or none of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy import ndarray

from protopoint.ops.normals import fit_planes

FEWEST = 2000  # points; fewer show little but their size
_SAMPLE, _CLOSE_SAMPLE = 30_000, 120_000  # points, of the whole and of a window
_LARGE = 1_000_000  # points; so many may be the thin first part of a dense file
_MOST_PARTS = 8
_SQUARE, _CUBE = 2.0, 0.5  # metres: density is counted in the one, and planes are fitted in the other
_WINDOWS, _REACH = 4, 12.0  # places that are looked at closely, and the metres around each
_SPARSE, _DENSE, _CLOSE_RANGE = 20, 300, 2000  # points a square metre: most, few and no aerial surveys have more
_HEADROOM, _STOREY = 1.9, 4.5  # metres
_STRIP, _YARD = 8.0, 12.0  # metres across: the one shows no surroundings, and the other no street


def kind_of(xyz: ndarray, units_known: bool = False) -> str | None:
    """`xyz` is in metres, or taken to be, with z up. None for an object, or points that show no place."""
    xyz = _placed(xyz)
    if len(xyz) < FEWEST / 20:
        return "aerial"  # as a survey's corner may be
    whole = Extent.of(xyz)
    if whole.formless or (whole.density > _DENSE and max(whole.length, whole.height) < 1.5):
        return None
    if len(xyz) < FEWEST:
        return (len(xyz) > FEWEST / 3 and _ground_level_kind(whole, Surfaces.of(xyz))) or "aerial"
    if whole.density > _SPARSE or whole.from_one_place or len(xyz) >= _LARGE:
        seen = Surfaces.of(xyz)
        if kind := _ground_level_kind(whole, seen):
            return kind
        if whole.density > _DENSE:
            small = whole.length < _YARD and (whole.density > _CLOSE_RANGE or seen.ground + seen.roofs < 0.15)
            upright = whole.width < 2 * _YARD and seen.walls > seen.ground + 2 * seen.roofs + 0.02
            return None if small or upright else "aerial"
    return "aerial" if units_known or not _is_out_of_scale(xyz, whole) else None


def _ground_level_kind(whole: "Extent", seen: "Surfaces") -> str | None:
    built = seen.squareness > 0.3 or (seen.ground > 0.1 and whole.width > 3)  # unlike a statue's shell
    if built and seen.covered > 0.3 and seen.walls > 0.04:
        return "indoor"
    # From the ground there are walls but no roofs, and the ground thins out within metres of the scanner.
    roofless = seen.roofs < 0.25 * min(seen.walls, seen.ground) + 0.005
    walled = roofless and seen.walls > 0.04 and seen.squareness > 0.45
    around_a_place = whole.from_one_place and (seen.falloff > 1.5 or walled) and whole.width > 0.1 * whole.length
    over_open_ground = seen.falloff > 3 and whole.unevenness > 2.5 and seen.ground > max(0.1, 2 * seen.roofs)
    hemmed_in = seen.falloff > 2 and whole.unevenness > 4 and seen.roofs < seen.walls / 2 + 0.01
    along_a_path = over_open_ground or (hemmed_in and (whole.near < 30 or seen.walls > 0.1))
    if whole.far > _YARD and (around_a_place or (along_a_path and whole.width > _STRIP)):
        return "street"
    # Hand-held scans often leave out the ceiling, and a level spinning lidar misses the floor too.
    long, low = whole.length > 2 * _YARD, 1 < whole.height < (6 if whole.width < 6 else _STOREY)
    partitioned = seen.walls > 0.6 * seen.ground and (whole.height < 3.5 or whole.width < 6)
    if walled and low and (partitioned or not long) and (seen.ground > 0.02 or whole.width > 2.5):
        return "indoor"
    return "street" if walled and long and seen.walls > 0.06 and seen.ground > 0.02 else None


def kind_of_parts(parts: Iterable[ndarray], units_known: bool = False) -> str | None:
    """Of a file that comes in parts. The first will do, unless it is a mere slice, as a sorted file's is."""
    kind, kept = None, list[ndarray]()
    for part in islice(parts, _MOST_PARTS):
        kept.append(_some_of(part, _LARGE))
        kind = kind_of(xyz := _placed(np.concatenate(kept) if kept[1:] else part), units_known)
        if len(part) < _LARGE or kind == "indoor":
            break
        if kind and len(xyz) >= FEWEST and not Extent.of(xyz).is_slice:
            break
    return kind


@dataclass(frozen=True)
class Extent:
    """The cloud as a whole. Lengths are in metres."""

    length: float
    width: float
    height: float
    density: float  # in plan, around the usual point
    unevenness: float  # that density, over the usual square's
    near: float  # half of the points are this close to the middle
    far: float  # and nearly all this close
    formless: bool  # heights have nothing to do with places, and there is no ground

    @staticmethod
    def of(xyz: ndarray) -> "Extent":
        sample = _some_of(xyz, _SAMPLE)
        sample = sample - np.median(sample, axis=0)
        plan, height = sample[:, :2], float(_extent(sample[:, 2]))
        width, length = np.sort(_extent(plan @ np.linalg.eigh(plan.T @ plan)[1]))
        crowd, unevenness = _crowding(plan)
        density = (crowd - 1) * len(xyz) / len(sample) / (min(_SQUARE, length) * min(_SQUARE, width) + 1e-12)
        near, far = np.quantile(np.hypot(*plan.T), [0.5, 0.98])
        formless = height > max(1, length / 100) and _is_formless(sample, length)
        return Extent(length, width, height, density, unevenness, near, far, formless)

    @property
    def from_one_place(self) -> bool:
        """A scanner on the ground sees its own surroundings far more densely than the rest."""
        return self.unevenness >= 3 and self.near < min(0.42 * self.far, 30) and self.far < 150

    @property
    def is_slice(self) -> bool:
        return self.density > _SPARSE and (self.height < _HEADROOM or self.width < _STRIP)


@dataclass(frozen=True)
class Surfaces:
    """What lies around a few usual points. Shares are of the cubes that hold points."""

    ground: float  # flat, not upright, and lowest
    walls: float  # flat and upright
    roofs: float  # flat, not upright, overhead, and with nothing seen below
    covered: float  # of the ground, what has a ceiling
    squareness: float  # 1 where all walls meet at right angles
    falloff: float  # the unevenness of the ground's density

    @staticmethod
    def of(xyz: ndarray) -> "Surfaces":
        if (np.ptp(_some_of(xyz, _SAMPLE)[:, :2], axis=0) < 2 * _REACH).all():
            return Surfaces(*_measure(xyz))
        centres = _some_of(xyz, _WINDOWS)
        strips = ((xyz[abs(xyz[:, 0] - x) < _REACH], y) for x, y, _ in centres)
        return Surfaces(*np.mean([_measure(strip[abs(strip[:, 1] - y) < _REACH]) for strip, y in strips], axis=0))


def _measure(xyz: ndarray) -> tuple[float, ...]:
    """The fields of `Surfaces`, for one window."""
    xyz = _some_of(xyz, _CLOSE_SAMPLE) - xyz[0]
    cube_of, counts = _cells(xyz, size := _CUBE)
    if np.median(counts[cube_of]) < 12:
        cube_of, counts = _cells(xyz, size := 2 * _CUBE)
    centres, normals = _planes(xyz, cube_of, counts, size)
    upright, lying = abs(normals[:, 2]) < 0.25, abs(normals[:, 2]) > 0.6

    height, column_of = centres[:, 2], _cells(centres[:, :2], 2 * _CUBE)[0]
    above_column = height - _lowest(column_of, height)
    lowest = above_column < _CUBE
    low = lowest & (height - _lowest(_cells(centres[:, :2], _REACH / 2)[0], height) < _HEADROOM)
    ground, roofs = lying & low, lying & lowest & ~low
    covered = np.isin(column_of[ground], column_of[lying & (above_column > _HEADROOM)])
    facing = 4 * np.arctan2(normals[upright, 1], normals[upright, 0])
    squareness = np.hypot(_mean(np.cos(facing)), _mean(np.sin(facing)))
    falloff = _crowding(xyz[low[cube_of], :2])[1]
    return ground.mean(), upright.mean(), roofs.mean(), _mean(covered), squareness, falloff


def _planes(xyz: ndarray, cube_of: ndarray, counts: ndarray, size: float) -> tuple[ndarray, ndarray]:
    """Each cube's mean point, and its normal, which is NaN unless its points lie flat."""

    def average(values: ndarray) -> ndarray:
        return np.column_stack([np.bincount(cube_of, column) for column in values.T]) / counts[:, None]

    full = np.flatnonzero(counts >= 8)
    _, fitted, spread, _ = fit_planes(xyz, lambda values: average(values)[full])
    flat = (spread[:, 0] < 0.08 * spread[:, 1]) & (spread[:, 1] > (size / 10) ** 2)  # a scan line is no plane
    centres, normals = average(xyz), np.full((len(counts), 3), np.nan)
    normals[full[flat]] = fitted[flat]
    return centres, normals


def _is_out_of_scale(xyz: ndarray, whole: Extent) -> bool:
    """Whether it is a closed object in some small unit, or a room or a street in centimetres."""
    xyz = _some_of(xyz, _SAMPLE)
    if whole.height > 0.15 * whole.length:
        shrunk = Surfaces.of(xyz * (6 / max(whole.length, whole.height)))
        if shrunk.walls > 0.05 and shrunk.covered > 0.5 and shrunk.ground > 0.05:
            return True
    could_be = whole.height > 130 and whole.length > 250 and whole.density < 10
    return could_be and _ground_level_kind(Extent.of(xyz / 100), Surfaces.of(xyz / 100)) is not None


def _is_formless(xyz: ndarray, length: float) -> bool:
    """Whether neighbours in plan differ in height as much as any two points, and no layer lies at the bottom or top."""
    rng = np.random.default_rng(0)
    xyz = rng.permutation(xyz)
    by_place = xyz[np.argsort(_cells(xyz[:, :2], length * np.sqrt(4 / len(xyz)) + 1e-9)[0]), 2]
    beside, apart = (np.abs(np.diff(heights)).mean() for heights in (by_place, xyz[:, 2]))
    lowest, low, middle, highest = np.quantile(by_place, [0.01, 0.05, 0.5, 0.99])
    span = highest - lowest
    return bool(beside > 0.93 * apart and abs(middle - lowest - span / 2) < 0.1 * span and low - lowest > 0.02 * span)


def _crowding(plan: ndarray) -> tuple[float, float]:
    """How many points share the usual point's square, and how many times the usual square's count that is."""
    square_of, counts = _cells(plan, _SQUARE)
    crowd = np.median(counts[square_of])
    return crowd, crowd / np.median(counts)


def _some_of(rows: ndarray, count: int) -> ndarray:
    """One at random from each of `count` runs, since a stride can fall in step with a scanner's lines."""
    if len(rows) <= count:
        return rows
    return rows[((np.arange(count) + np.random.default_rng(0).random(count)) * (len(rows) / count)).astype(np.int64)]


def _placed(xyz: ndarray) -> ndarray:
    """Without the scanner's misses, which are NaN or 0."""
    sums = np.abs(xyz[:, 0]) + np.abs(xyz[:, 1]) + np.abs(xyz[:, 2])
    placed = (sums > 0) & (sums < 1e12)
    return xyz if placed.all() else xyz[placed]


def _cells(positions: ndarray, size: float) -> tuple[ndarray, ndarray]:
    """Each position's cell, from 0, and each cell's count."""
    keys = sum(np.floor(axis / size) * 2.0 ** (17 * number) for number, axis in enumerate(positions.T))
    return np.unique(keys, return_inverse=True, return_counts=True)[1:]


def _lowest(cell_of: ndarray, height: ndarray) -> ndarray:
    lowest = np.full(cell_of.max() + 1, np.inf)
    np.minimum.at(lowest, cell_of, height)
    return lowest[cell_of]


def _extent(values: ndarray) -> ndarray:
    return np.ptp(np.quantile(values, [0.01, 0.99], axis=0), axis=0)


def _mean(values: ndarray) -> float:
    return float(values.mean()) if len(values) else 0.0
