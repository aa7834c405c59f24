"""The settings that come from the data."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from protopoint.backbones.unet import UNetSettings
from protopoint.errors import DataError
from protopoint.ops import voxelise
from protopoint.training.data.scans import Labelled
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.points import ATTRIBUTES

POINTS_PER_VOXEL = 2.8
_SIZES = np.array(
    [step * 10.0**power for power in range(-4, 2) for step in (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)]
).round(6)
_SAMPLED_SCANS = 9
_TELLING_POINTS = 1000  # a scan with fewer says nothing of the density
_OTHER_UNITS = 40  # times the spacing; the sparsest surveys are 20 times the densest, and centimetres 100
_SAMPLED_POINTS = 150_000


def _middle(scan: Labelled, points: int = _SAMPLED_POINTS) -> np.ndarray:
    """At full density."""
    xyz = scan.points.xyz
    distance = np.abs(xyz[:, :2] - xyz[len(xyz) // 2, :2]).max(1)
    return xyz[distance <= np.quantile(distance, min(points / len(xyz), 1))]


def _sample(scans: Sequence[Labelled]) -> list[np.ndarray]:
    """The middle of a few scans. Tiny ones count only if there are no others."""
    scans = [scan for scan in scans if len(scan) >= _TELLING_POINTS] or [max(scans, key=len)]
    return [_middle(scan) for scan in scans[:: len(scans) // _SAMPLED_SCANS + 1]]


def _filled_size(xyz: np.ndarray) -> float:
    """Of the voxels that hold POINTS_PER_VOXEL."""
    distinct = len(np.unique(np.einsum("ij,j", xyz - xyz[0], [1, np.pi, np.e])))
    low, high = 0, len(_SIZES) - 1
    while high - low > 1:
        middle = (low + high) // 2
        crowded = distinct / len(voxelise(xyz, _SIZES[middle])) > POINTS_PER_VOXEL
        low, high = (low, middle) if crowded else (middle, high)
    return np.sqrt(_SIZES[low] * _SIZES[high])


def check_units(scans: Mapping[str, Labelled]) -> None:
    """Refuses scans, by name, whose points are so differently spaced that they can't share a unit."""
    sizes = {name: _filled_size(_middle(scan, 5000)) for name, scan in scans.items() if len(scan) >= _TELLING_POINTS}
    ordered = sorted(sizes, key=sizes.__getitem__)
    for finer, coarser in pairwise(ordered):
        if (ratio := sizes[coarser] / sizes[finer]) > _OTHER_UNITS:
            raise DataError(
                f"{coarser}: its points lie {ratio:,.0f} times as far apart as those of {finer}, so the files are not"
                " all in one unit; convert them to metres, or train on each kind with its own --units"
            )


def choose_voxel_size(scans: Sequence[Labelled]) -> float:
    """A few points to a voxel; coarser where a scan is so dense that the network would see too little of it."""
    samples = _sample(scans)
    sizes = np.repeat(list(map(_filled_size, samples)), [len(xyz) // _TELLING_POINTS + 1 for xyz in samples])
    widths = [
        np.ptp(np.quantile(scan.points.xyz[:: len(scan) // 2000 + 1], [0.05, 0.95], axis=0), axis=0).max()
        for scan in scans
    ]
    size = max(np.median(sizes), min(np.median(widths) / 400, 0.25))
    return float(_SIZES[np.abs(np.log(_SIZES / size)).argmin()])


def choose_backbone(classes: ClassSet) -> UNetSettings:
    """Terrain with a few classes needs few channels at the finest levels, where most of the time goes."""
    return (
        UNetSettings(widths=(16, 32, 64, 96, 96), encoder=(1, 1, 2, 2, 2), decoder=(1, 1, 1, 1))
        if classes.ground is not None and len(classes) <= 8
        else UNetSettings()
    )


def choose_attributes(scans: Sequence[Labelled]) -> tuple[str, ...]:
    """Those of a third of the scans or more. A rarer one would only teach which file a point is from."""
    return tuple(name for name in ATTRIBUTES if np.mean([name in scan.points.attributes for scan in scans]) >= 1 / 3)


def choose_turn(scans: Sequence[Labelled], voxel_size: float) -> float:
    """Scans squared up to the axes, as rooms often are, are mostly left so: it makes walls easier to learn."""

    def squareness(xyz: np.ndarray) -> float:
        flat = xyz[:: len(xyz) // 20_000 + 1, :2] - xyz[0, :2]

        def sharpness(direction: list[float]) -> float:
            return float(np.square(np.unique(flat @ direction // voxel_size, return_counts=True)[1]).sum())

        return (sharpness([1, 0]) + sharpness([0, 1])) / (sharpness([0.92, 0.39]) + sharpness([-0.39, 0.92]))

    return 0.25 if np.quantile([squareness(xyz) for xyz in _sample(scans)], 0.2) > 1.5 else 1.0
