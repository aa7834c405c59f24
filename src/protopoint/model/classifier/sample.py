"""A few thousand of a scan's points, which are the same whatever order or chunks the points come in."""

from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.morton import mix
from protopoint.support.threads import kernel
from protopoint.vocabulary.cloud import PointCloud

SIZE = 8192
FEWEST_SAMPLED = 100  # distinct points, for the classifier to go by
_FARTHEST = 1e12  # no position is farther from the origin
_KEYS = 2**32


@dataclass(frozen=True)
class Sample:
    cloud: PointCloud  # the distinct positions with the least keys, in that order
    points: int  # that they were drawn from
    unstated: tuple[str, ...]  # as in `unstated_in`

    @staticmethod
    def of(cloud: PointCloud) -> "Sample":
        withheld = cloud.withheld()
        xyz, points = _draw(cloud.xyz if withheld is None else cloud.xyz[~withheld])
        drawn = PointCloud(xyz, crs=cloud.crs, units=cloud.units, up=cloud.up, name=cloud.name, traits=cloud.traits)
        return Sample(drawn, points, unstated_in(cloud))

    def joined(self, other: "Sample") -> "Sample":
        """With that of another chunk of the same file."""
        xyz, _ = _draw(np.vstack([self.cloud.xyz, other.cloud.xyz]))
        return Sample(replace(self.cloud, xyz=xyz), self.points + other.points, self.unstated)


def unstated_in(cloud: PointCloud) -> tuple[str, ...]:
    """Which of "units" and "up" neither the file nor the user has settled. A CRS settles both, and so do degrees."""
    if cloud.crs or cloud.coordinate_units.horizontal is None:
        return ()
    return tuple(name for name, stated in {"units": cloud.units, "up": cloud.up}.items() if not stated)


def _draw(xyz: ndarray) -> tuple[ndarray, int]:
    keys = _keys(xyz, xyz.view(np.int64))
    points = int(np.count_nonzero(keys))
    limit = min(int(1.1 * SIZE / max(points, 1) * _KEYS), _KEYS - 1)
    rows = np.flatnonzero((keys <= limit) & (keys > 0))
    rows = rows[np.argsort(keys[rows])]
    is_new = np.diff(keys[rows], prepend=0) > 0
    return xyz.take(rows[is_new][:SIZE], axis=0), points


@kernel
def _keys(xyz: ndarray, bits: ndarray) -> ndarray:
    """A hash of each position, or 0 for a scanner's miss, which is stored as NaN or as the origin."""
    keys = np.zeros(len(xyz), np.uint32)
    for i in range(len(xyz)):
        if 0 < abs(xyz[i, 0]) + abs(xyz[i, 1]) + abs(xyz[i, 2]) < _FARTHEST:
            key = mix(mix(mix(mix(1, bits[i, 0]), bits[i, 1]), bits[i, 2]), 0)
            keys[i] = key >> 32 | 1
    return keys
