"""Stacks the scans of storeys into one of a building."""

import numpy as np

from protopoint.simulation.indoor.solids import CEILING, COLUMN, FLOOR, STAIRS, WALL
from protopoint.simulation.rng import Rng
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.object_kinds import KIND_FIELD


def stacked(storeys: list[PointCloud], height: float, rng: Rng) -> PointCloud:
    """Each has its floor at 0 and its ceiling at `height`. An atrium or a stairwell may go through all the slabs."""
    if len(storeys) == 1:
        return storeys[0]
    number = np.repeat(np.arange(len(storeys)), [len(storey) for storey in storeys])
    xyz, label, ids = (np.concatenate([getattr(one, name) for one in storeys]) for name in ("xyz", "label", "instance"))
    kinds = np.concatenate([storey.fields[KIND_FIELD] for storey in storeys])
    rgb = None if storeys[0].rgb is None else np.concatenate([np.asarray(storey.rgb) for storey in storeys])
    xyz[:, 2] += number * (height + rng.uniform(0.15, 0.9))
    ids = np.where(ids > 0, ids + number * ids.max(), 0).astype(np.uint32)

    stairs = xyz[(label == STAIRS) & (number == 0), :2]
    middle, reach = xyz[rng.randrange(len(xyz)), :2], rng.many.uniform(0.8, 2.5, 2) * rng.chance(0.3)
    if len(stairs):
        middle, reach = (stairs.min(axis=0) + stairs.max(axis=0)) / 2, np.ptp(stairs, axis=0) / 2
    in_well = (np.abs(xyz[:, :2] - middle) < reach).all(axis=1)
    is_slab = np.where(label == CEILING, number < number[-1], (label == FLOOR) & (number > 0))
    has_no_floor = (number > 0) & ~np.isin(label, (CEILING, WALL, COLUMN, STAIRS))
    building = PointCloud(xyz, rgb, label=label, instance=ids, fields={KIND_FIELD: kinds})
    return building.select(np.flatnonzero(~(in_well & (is_slab | has_no_floor))))
