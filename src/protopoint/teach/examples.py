"""What a model is taught from: the marked points, and their surroundings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from protopoint.card import Card
from protopoint.cloud import PointCloud
from protopoint.errors import DataError
from protopoint.ops.surround import Surround
from protopoint.points import Points
from protopoint.result import written_class_of
from protopoint.segment.tiles import MARGIN, box_of

TAUGHT, OTHER, UNSAID = 1, 0, -1
_MOST_SITES = 6
_SITE_REACH = 32  # voxels around a marked point, before the margin


@dataclass(frozen=True)
class Example:
    cloud: PointCloud
    mask: np.ndarray  # a bool for each point, or indices
    digest: str = ""  # of the cloud's file, for the exemplars

    def roles(self, card: Card, taught_class: int) -> np.ndarray:
        cloud, count = self.cloud, len(self.cloud)
        mask = np.asarray(self.mask) if np.size(self.mask) else np.zeros(0, int)
        indices = mask.dtype.kind in "iu" and mask.ndim == 1 and (abs(mask) < count).all()
        if not (indices or (mask.dtype == bool and mask.shape == (count,))):
            raise DataError(f"{cloud.name}: the mask needs a bool for each of its {count:,} points, or their indices")
        roles = np.full(count, UNSAID, np.int8)
        if cloud.label is not None:
            index = card.classes.encode(cloud.label)
            other = (index >= 0) & (index != taught_class)
            if (written := written_class_of(cloud, card.classes)) is not None:  # a model's own answers say nothing new
                other &= cloud.label != written
            # Marked points under another class's label put that label in doubt nearby, too.
            marked = index[mask]
            doubted = np.flatnonzero(np.bincount(marked[marked >= 0]) > len(marked) / 4)
            roles[other & ~np.isin(index, doubted)] = OTHER
        roles[mask] = TAUGHT
        return roles


@dataclass(frozen=True)
class Site:
    points: Points
    roles: np.ndarray
    rows: np.ndarray  # in its cloud
    digest: str


def sites_of(examples: Sequence[Example], card: Card, taught_class: int) -> list[Site]:
    """A few squares that hold marked points, so that the time doesn't grow with the clouds."""
    rng, sites = np.random.default_rng(0), []
    reach = _SITE_REACH * card.voxel_size
    for example in examples:
        points, roles = Points.of(example.cloud, card.attributes), example.roles(card, taught_class)
        marked = np.flatnonzero(roles == TAUGHT)
        surround = Surround(card.voxel_size).add(points.xyz) if card.wide_context else None
        marked = marked[np.isfinite(points.xyz[marked]).all(1)]
        for _ in range(-(-_MOST_SITES // len(examples))):
            if not len(marked):
                break
            centre = points.xyz[rng.choice(marked), :2]
            rows = np.flatnonzero(np.abs(points.xyz[:, 0] - centre[0]) < reach + MARGIN * card.voxel_size)
            near = points.xyz[rows]
            rows = rows[(np.abs(near[:, 1] - centre[1]) < reach + MARGIN * card.voxel_size) & np.isfinite(near[:, 2])]
            site = replace(points.take(rows), surround=surround.around(box_of(points.xyz[rows])) if surround else None)
            sites.append(Site(site, roles[rows], rows, example.digest))
            marked = marked[np.abs(points.xyz[marked, :2] - centre).max(1) > reach]
    return [sites[number] for number in sorted(rng.permutation(len(sites))[:_MOST_SITES])]
