"""What goes wrong in airborne surveys, done to crops of any origin: a network that met a fault only in simulated
scenes might know it by their look. Lengths are in metres."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from protopoint.simulation.rng import Rng
from protopoint.training.data.scans import NO_CLASS, Labelled
from protopoint.vocabulary.classes import ASPRS_NOISE, ASPRS_VEGETATION, IGNORED, ClassSet
from protopoint.vocabulary.points import Points

_MOST_CELLS = 400  # across a raster
Fault = Callable[[Labelled, ClassSet, Generator], Labelled]


def _between(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _moved(crop: Labelled, classes: ClassSet, xyz: np.ndarray) -> Labelled:
    """Grass can no longer be told from the ground."""
    grass = crop.classes == classes.encode(np.array(ASPRS_VEGETATION[:1]))[0]
    return replace(
        crop.without_labels(grass | (crop.negations > 0) & (crop.negations != NO_CLASS)),
        points=replace(crop.points, xyz=xyz),
    )


def _cells(xy: np.ndarray, size: float) -> tuple[np.ndarray, tuple[int, ...]]:
    """Each point's place in a flattened raster, and its shape. A wide crop gets coarser cells."""
    x, y = (axis - axis.min() for axis in xy.T)  # NumPy reduces a lone column several times faster
    size = max(size, x.max() / _MOST_CELLS, y.max() / _MOST_CELLS)
    row, column = (x / size).astype(np.int64), (y / size).astype(np.int64)
    shape = row.max() + 1, column.max() + 1
    return row * shape[1] + column, shape


def strips(crop: Labelled, classes: ClassSet, rng: Generator) -> Labelled:
    """Two flights that disagree."""
    second = rng.random(len(crop)) < rng.uniform(0.25, 0.75)
    misfit = rng.uniform(0.08, 0.4) * np.append(rng.normal(0, 0.4, 2), rng.choice([-1, 1]))
    return _moved(crop, classes, crop.points.xyz + second[:, None] * misfit)


def range_noise(crop: Labelled, classes: ClassSet, rng: Generator) -> Labelled:
    spread = rng.uniform(0.03, 0.11) * np.array([*[rng.random()] * 2, 1])
    return _moved(crop, classes, crop.points.xyz + spread * rng.standard_normal((len(crop), 3), np.float32))


def one_return(crop: Labelled, classes: ClassSet, rng: Generator) -> Labelled:
    """Only the first, or only the last. Among first ones, every tree is as opaque as a cypress."""
    if crop.points.returns is None:
        return crop
    crop = crop.take(np.flatnonzero(np.append(True, crop.points.returns[1:] & np.uint8(rng.choice([1, 1, 1, 2])) == 0)))
    single = np.zeros(len(crop), np.uint8) if rng.random() < 0.6 else None
    return replace(crop, points=replace(crop.points, returns=single))


def far_lines(crop: Labelled, classes: ClassSet, rng: Generator) -> Labelled:
    """Scan lines with wide gaps between them, which make shrubs look like walls."""
    heading = rng.uniform(0, np.pi)
    phase = crop.points.xyz[:, :2] @ [np.cos(heading), np.sin(heading)] / _between(rng, 0.5, 1.8) % 1
    return crop.take(np.flatnonzero(np.append(True, phase[1:] < rng.uniform(0.1, 0.4))))


def top_surface(crop: Labelled, classes: ClassSet, rng: Generator) -> Labelled:
    """As image matching gives it: the highest point of each cell, with foliage melted into smooth mounds."""
    from scipy import ndimage

    xyz, size = crop.points.xyz, _between(rng, 0.25, 0.55)
    if np.ptp(xyz[:, :2], axis=0).max() > _MOST_CELLS * size:
        return crop
    cell, shape = _cells(xyz[:, :2], size)
    top, order = np.full(shape, -1), xyz[:, 2].argsort()
    top.flat[cell[order]] = order
    gap, nearest = ndimage.distance_transform_edt(top < 0, return_indices=True)
    top, blur = top[tuple(nearest)], _between(rng, 0.2, 0.8) / size
    # Foliage spreads over the gaps that lidar sees through.
    leafy = np.isin(crop.classes[top], classes.vegetation[1:])
    mounds = ndimage.maximum_filter(np.where(leafy, xyz[top, 2], -np.inf), rng.integers(2, 5))
    covered = ndimage.binary_closing(leafy) & (mounds >= xyz[top, 2]) | leafy
    top = np.where(covered & ~leafy, top[tuple(ndimage.distance_transform_edt(~leafy, None, False, True))], top)
    mounds = ndimage.gaussian_filter(np.where(covered, mounds, 0), blur)
    mounds /= ndimage.gaussian_filter(covered * 1.0, blur).clip(1e-9)

    cells = np.flatnonzero(gap <= 1.5).repeat(min(int(size**2 * _between(rng, 8, 50)) + 1, 6))
    places = np.unravel_index(cells, shape) + rng.random((2, len(cells)))
    foliage = ndimage.map_coordinates(mounds, places - 0.5, order=1, mode="nearest")
    heights = np.where(covered.flat[cells], foliage, xyz[top.flat[cells], 2])
    heights += rng.normal(0, _between(rng, 0.005, 0.05), len(cells))
    crop, xyz = crop.take(top.flat[cells]), np.column_stack([places.T * size + xyz[:, :2].min(0), heights])
    return _moved(replace(crop, points=Points(xyz, crop.points.colour)), classes, xyz)


def closed_canopy(crop: Labelled, classes: ClassSet, rng: Generator) -> Labelled:
    """So few pulses get through that each ground point stands alone, as low noise does."""
    cell, shape = _cells(crop.points.xyz[:, :2], 2.5)
    top, heights = np.full(shape, -np.inf).ravel(), crop.points.xyz[:, 2]
    np.maximum.at(
        top, cell, np.where(np.isin(crop.classes, classes.vegetation) | (crop.negations > 0), heights, -np.inf)
    )
    through = np.maximum(np.exp((heights - top[cell]).clip(max=0) / rng.uniform(1.5, 5)), _between(rng, 0.005, 0.15))
    crop = crop.take(np.flatnonzero(np.append(True, (rng.random(len(crop)) < through)[1:])))
    return replace(crop, points=replace(crop.points, surround=None))


def undergrowth(crop: Labelled, classes: ClassSet, rng: Generator) -> Labelled:
    """A lumpy mat of ferns or heath, which few pulses get through."""
    xyz, bands = crop.points.xyz.copy(), classes.encode(np.array(ASPRS_VEGETATION))
    rows = np.flatnonzero((crop.classes == classes.ground) & (rng.random(len(crop)) > _between(rng, 0.02, 0.3)))
    if not len(rows) or bands.min() < 0 or np.mean(crop.classes == classes.ground) > 0.6:
        return crop
    mat_rng = Rng(int(rng.integers(2**31)))  # the simulator's generator, which also draws smooth fields
    x, y = (xyz[rows, :2] - xyz[0, :2]).T
    cover = (mat_rng.patches(x, y, mat_rng.scale(15, 80)) + mat_rng.uniform(0, 2)).clip(0, 1)
    tall = cover * mat_rng.uniform(0.3, 1.2)
    lumps = np.exp(0.3 * mat_rng.patches(x, y, mat_rng.scale(3, 9)))
    lift = tall * lumps * rng.random(len(rows)) ** mat_rng.uniform(0.25, 1)
    xyz[rows, 2] += lift
    labels = crop.classes.copy()
    labels[rows] = np.array([classes.ground, IGNORED, *bands])[np.searchsorted([0.08, 0.18, 0.5, 1.5], lift)]
    return replace(crop, points=replace(crop.points, xyz=xyz), classes=labels)


def without_last_resorts(crop: Labelled, classes: ClassSet) -> Labelled:
    """Where no pulse reached the ground, a survey takes the lowest shrub for it. Such points lose their label, or the
    network would learn to find no terrain under a closed canopy."""
    (cell, shape), heights = _cells(crop.points.xyz[:, :2], 4.0), crop.points.xyz[:, 2]
    lowest = np.full(shape, np.inf).ravel()
    np.minimum.at(lowest, cell, heights)
    lowest[cell[crop.classes == classes.ground]] = -np.inf
    return crop.without_labels((heights < lowest[cell] + 0.15) & np.isin(crop.classes, classes.vegetation[:2]))


def _with_noise(crop: Labelled, classes: ClassSet, xyz: np.ndarray, rng: Generator) -> Labelled:
    """Points that are clear of everything are noise. The others get no label."""
    from scipy import ndimage

    cell, shape = _cells(np.concatenate([crop.points.xyz, xyz])[:, :2], 2.0)
    labels, heights = np.full(len(xyz), IGNORED, np.int16), crop.points.xyz[:, 2]
    for sign, label in zip((-1, 1), classes.encode(np.array(ASPRS_NOISE)), strict=True):
        outermost = np.full(shape, -np.inf)
        np.maximum.at(outermost.ravel(), cell[: len(crop)], sign * heights)
        bound = ndimage.maximum_filter(outermost, 3).take(cell[len(crop) :])
        labels[sign * xyz[:, 2] > np.where(bound > -np.inf, bound, (sign * heights).max()) + 1] = max(label, IGNORED)
    like = crop.take(rng.integers(len(crop), size=len(xyz))).without_labels(np.ones(len(xyz), bool))
    faint = (
        None if like.points.intensity is None else like.points.intensity * np.float32(min(_between(rng, 0.03, 3), 1))
    )
    echoes = None if like.points.returns is None else like.points.returns * (rng.random() < 0.5)
    return Labelled.join([crop, replace(like, points=Points(xyz, like.points.colour, faint, echoes), classes=labels)])


def photons(crop: Labelled, classes: ClassSet, rng: Generator) -> Labelled:
    """Sunlight, counted all through the range gate: also under the land around the crop."""
    xyz, below, above = crop.points.xyz, _between(rng, 8, 120), _between(rng, 20, 200)
    noise = xyz[rng.integers(len(xyz), size=int(len(xyz) * _between(rng, 0.005, 0.35)) + 1)]
    noise += rng.uniform([-1, -1, -below], [1, 1, above], noise.shape)
    if (surround := crop.points.surround) is not None:
        under_each = len(noise) * below / (below + above) / len(np.unique(_cells(xyz[:, :2], 1.5)[0]))
        depth = below * rng.random(len(surround)) * (rng.random(len(surround)) < under_each)
        crop = replace(crop, points=replace(crop.points, surround=surround - depth[:, None] * [0, 0, 1]))
    return _with_noise(crop, classes, noise, rng)


def cloud(crop: Labelled, classes: ClassSet, rng: Generator) -> Labelled:
    xyz = crop.points.xyz
    middle = np.append(xyz[rng.integers(len(xyz)), :2], xyz[:, 2].max() + _between(rng, 30, 500))
    spread = [_between(rng, 3, 25), _between(rng, 3, 25), _between(rng, 0.3, 10)]
    return _with_noise(crop, classes, rng.normal(middle, spread, (int(len(xyz) * _between(rng, 0.01, 0.25)), 3)), rng)


def earthworks(crop: Labelled, rng: Generator) -> Labelled:
    """Benches, cuttings and ramparts along winding contours, since few real tiles have any."""
    lengths, headings, phases = rng.uniform(1, 3, 3) * _between(rng, 6, 30), *rng.uniform(0, 2 * np.pi, (2, 3))
    waves = (np.array([np.cos(headings), np.sin(headings)]) / lengths).astype(np.float32)
    rise, gradient, levels = _between(rng, 1.5, 15), _between(rng, 0.5, 8), rng.uniform(-1.5, 1.5, rng.integers(1, 4))
    # A fort has straight sides all round.
    sides = rng.uniform(0, 0.8, 7) + np.arange(7) * 0.9 if rng.random() < 0.5 else None
    middle = crop.points.xyz[0, :2] + rng.normal(0, 15, 2)
    reach = _between(rng, 12, 45) * rng.uniform(0.7, 1.3, 7)

    def raised(xyz: np.ndarray) -> np.ndarray:
        field = np.sin(
            (xyz[:, :2] - crop.points.xyz[0, :2]).astype(np.float32) @ waves + phases.astype(np.float32)
        ).sum(1)
        if sides is not None:
            inside = (reach - (xyz[:, :2] - middle) @ [np.cos(sides), np.sin(sides)]).min(1)
            wall = (inside * 6 * gradient).clip(0, 0.6 * rise) + (inside * 0.7).clip(0, 0.4 * rise)
            return xyz + np.outer(wall + 0.04 * rise * field * (inside / 6).clip(0, 1), [0, 0, 1])
        steps = sum(((field - level) * lengths.mean() * gradient).clip(0, rise) for level in levels)
        return xyz + np.outer(steps, [0, 0, 1])

    surround = None if crop.points.surround is None else raised(crop.points.surround)
    return replace(crop, points=replace(crop.points, xyz=raised(crop.points.xyz), surround=surround))


# How often in ten each is drawn for a dense real crop, a sparse real one, and a simulated one, which has its own
FAULTS: dict[Fault, tuple[float, float, float]] = {
    strips: (0.9, 0.3, 0),
    range_noise: (0.7, 0.3, 0),
    one_return: (0.9, 1.5, 0),
    far_lines: (0.8, 0, 0),
    top_surface: (3, 0, 0),
    closed_canopy: (0.5, 3, 1.5),
    undergrowth: (2, 0, 1.3),
    photons: (0.8, 0, 0.3),
    cloud: (0.4, 0.3, 0.4),
}


def add_fault(crop: Labelled, classes: ClassSet, origin: int, rng: Generator) -> Labelled:
    """`origin` is a column of FAULTS. A crop may get none."""
    odds = np.cumsum([chances[origin] for chances in FAULTS.values()])
    drawn = int(np.searchsorted(odds, rng.uniform(0, 10), side="right"))
    noisy = np.isin(crop.classes, classes.encode(np.array(ASPRS_NOISE))) & (crop.classes >= 0)
    return crop if drawn == len(FAULTS) or noisy.any() else list(FAULTS)[drawn](crop, classes, rng)
