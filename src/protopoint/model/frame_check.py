"""Refuses a cloud that is plainly not in metres with z up, unless its file or its user has said what it is."""

import numpy as np
from numpy import ndarray

from protopoint.errors import DataError
from protopoint.ops.normals import fit_planes
from protopoint.vocabulary.cloud import PointCloud

_SAMPLE = 4000  # points; fewer prove nothing
_SPARSE, _TOO_SPARSE = 2, 24  # voxels between points
_TOO_TALL = 200  # metres: no tree is, and few towers are
_STOREY = (1.2, 3.5)  # metres that a scan of a room is high
_LEVEL = np.cos(np.radians(18))
_NEIGHBOURS = 12


def check_frame(cloud: PointCloud, voxel_size: float) -> None:
    """Raises a DataError that names `--units` or `--up`. In doubt it passes: a wrong refusal stops honest work."""
    if cloud.crs or len(cloud) < _SAMPLE or cloud.coordinate_units.horizontal is None:
        return
    ignored = cloud.ignored()
    live = cloud.xyz if ignored is None else cloud.xyz[~ignored]
    if len(live) < _SAMPLE:
        return
    xyz = live[np.random.default_rng(0).choice(len(live), _SAMPLE, replace=False)]
    xyz = xyz[np.isfinite(xyz).all(axis=1)]
    xyz = xyz[np.unique(xyz @ [1, np.pi, np.e], return_index=True)[1]]
    if len(xyz) < _SAMPLE / 4:
        return
    xyz = PointCloud(xyz, units=cloud.units, up=cloud.up).metres()
    if cloud.units is None and (spacing := _telltale_spacing(xyz, _SAMPLE / len(live), voxel_size)):
        raise DataError(
            f"{cloud.name}: can't be in metres, with points {spacing:,.1f} apart over a height of"
            f" {_extent(xyz)[2]:,.0f}, for {voxel_size:g} m voxels; give --units mm or --units cm (--units m insists)"
        )
    if cloud.up is None and _has_y_up(xyz):
        raise DataError(f"{cloud.name}: its ground faces y, not z; give --up y or --up -y (--up z insists)")


def _extent(xyz: ndarray) -> ndarray:
    return np.ptp(np.quantile(xyz, [0.01, 0.99], axis=0), axis=0)


def _telltale_spacing(xyz: ndarray, share: float, voxel_size: float) -> float | None:
    """The spacing, seen from above, of the cloud that `xyz` is a `share` of, if metres can't explain it."""
    if np.sqrt(_extent(xyz)[:2].prod() * share / len(xyz)) < _SPARSE * voxel_size:
        return None  # so most clouds never load SciPy
    from scipy.spatial import KDTree

    across, beside = (found[:, 0] for found in KDTree(xyz[:, :2]).query(xyz[::4, :2], [2]))
    # The nearest point is half the spacing away, and thinning widens that by its square root.
    spacing = 2 * np.median(across) * np.sqrt(share)
    # A dense scan in centimetres is spaced like a sparse one in metres, but its trees are kilometres tall.
    rise = np.abs(xyz[beside, 2] - xyz[::4, 2])
    towering = np.mean((rise > min(_TOO_TALL, 1500 * voxel_size)) & (rise > 3 * across)) > 0.15
    return spacing if spacing > (_SPARSE if towering else _TOO_SPARSE) * voxel_size else None


def _has_y_up(xyz: ndarray) -> bool:
    """Whether flat surfaces face y as ground does, in a cloud that is too tall to stand as it is, or has no floor."""
    _, depth, height = _extent(xyz)
    too_tall, storey_deep = height >= max(_STOREY[1] + 0.7, 0.5 * depth), _STOREY[0] < depth < _STOREY[1]
    if not (too_tall or storey_deep):
        return False
    normals, flat = _normals(xyz, xyz[::4])
    facing = (np.abs(normals) > _LEVEL) & flat[:, None]
    _, y, z = facing.mean(axis=0)
    if storey_deep and max(0.08, (0.7 if too_tall else 7) * z) < y < 0.55 and height > _STOREY[0]:
        return True  # a room: a facade or an alley would be mostly wall
    if not too_tall:
        return False
    # Facades, cliffs and slices face y too, but have ground at their foot.
    foot = xyz[::4, 2] < np.quantile(xyz[:, 2], 0.01) + 0.1 * height
    if np.mean(facing[:, 2] & foot) > 0.02 or y < z:
        return False
    return bool(height > max(80, 2.5 * depth) or (y > max(0.08, 2 * z) and height > 10 and depth > 2))


def _normals(xyz: ndarray, at: ndarray) -> tuple[ndarray, ndarray]:
    """The normal of the points around each of `at`, and whether they lie flat."""
    from scipy.spatial import KDTree

    _, near = KDTree(xyz).query(at, _NEIGHBOURS)
    _, normals, variances, _ = fit_planes(xyz - np.median(xyz, axis=0), lambda values: values[near].mean(axis=1))
    return normals, variances[:, 0] < 0.15 * variances[:, 1]
