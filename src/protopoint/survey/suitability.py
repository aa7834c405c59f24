"""Whether a cloud is plainly no aerial survey. In doubt it passes: a wrong refusal stops honest work."""

import numpy as np
from numpy import ndarray

from protopoint.cloud import PointCloud
from protopoint.errors import DataError
from protopoint.frame_check import NEIGHBOURS, surface_normals

_FEWEST, _SAMPLE = 2000, 30_000  # points
_CELL = 2.0  # metres
_DENSE = 300  # points per square metre; drones reach this too, so it only opens the question
_WINDOW, _THINNING = 10.0, 0.15  # walls are sought within metres, on a grid of metres


def check_aerial(cloud: PointCloud) -> None:
    """Raises a DataError for a room, a street scan or a small object."""
    if kind := _ground_level_kind(cloud.metres()):
        raise DataError(
            f"{cloud.name}: looks like {kind}, and the bundled model is for aerial surveys; train your own"
            " (protopoint train DATA -o MODEL) and give it with --model, or insist with --model aerial"
        )


def _ground_level_kind(xyz: ndarray) -> str | None:
    sample = _some_of(xyz)
    finite = np.isfinite(sample).all(axis=1)
    if finite.sum() < _FEWEST:
        return None
    sample = sample[finite]
    middle = np.median(sample, axis=0)
    sample -= middle

    # The density around the usual point, and how far above the usual cell's that is.
    cell_of, counts = np.unique(_keys(sample[:, :2], _CELL), return_inverse=True, return_counts=True)[1:]
    crowd = np.median(counts[cell_of])
    density, unevenness = (crowd - 1) * len(xyz) / len(finite) / _CELL**2, crowd / np.median(counts)
    reach = np.hypot(sample[:, 0], sample[:, 1])
    near, far = np.quantile(reach, [0.5, 0.98])
    if unevenness >= 6 and near < min(0.36 * far, 20) and far < 150:
        return "a scan from the ground, thinning out around its scanner"
    if density < _DENSE:
        return None

    *plan, height = np.ptp(np.quantile(sample, [0.01, 0.99], axis=0), axis=0)
    if max(*plan, height) < 1:
        return "a small object"
    centre = middle + sample[reach.argmin()]
    walls = _wall_share(_some_of(xyz[(np.abs(xyz[:, :2] - centre[:2]) < _WINDOW).all(axis=1)]) - centre)
    if 1.2 < height < 5 and walls >= (0.03 if max(plan) < 15 and height < 3.5 else 0.12):
        return "an indoor scan"
    return "a street scan" if unevenness >= 4 and walls >= 0.15 else None


def _some_of(xyz: ndarray) -> ndarray:
    """At random, since a stride can fall in step with a scanner's lines."""
    return xyz[np.random.default_rng(0).choice(len(xyz), min(len(xyz), _SAMPLE), replace=False)]


def _keys(positions: ndarray, cell: float) -> ndarray:
    return (np.floor(positions / cell) * [2.0**34, 2.0**17, 1][-positions.shape[1] :]).sum(axis=1)


def _wall_share(xyz: ndarray) -> float:
    """Of the surface, how much is flat and upright."""
    xyz = xyz[np.isfinite(xyz[:, 2])]
    xyz = xyz[np.unique(_keys(xyz, _THINNING), return_index=True)[1]]
    if len(xyz) < NEIGHBOURS:
        return 0.0
    normals, flat = surface_normals(xyz, xyz[:: len(xyz) // 1500 + 1], flatness=0.05)
    return float(np.mean(flat & (np.abs(normals[:, 2]) < 0.25)))
