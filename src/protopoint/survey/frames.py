"""Which of a folder's files are placed in one frame, and which are rooms or sweeps with a frame each."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.errors import ProtopointError
from protopoint.io.frame_key import FrameKey, same_frame_key
from protopoint.io.las.header import LasHeader
from protopoint.model.choice import spread
from protopoint.segment.tiles import box_of
from protopoint.survey.job import Job
from protopoint.survey.plan import FilePair
from protopoint.survey.source import Source, count_of
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.frame import FAR_FROM_ORIGIN, middle_of

_SMALLEST_TILE = 20  # metres; in local coordinates, anything narrower is taken for a room
_GLIMPSE = 1000  # points
_ASKED = 5  # files
_LARGEST_GAP, _WIDEST_ZONE = 2, 12  # degrees of longitude, among files that share a projection


@dataclass(frozen=True)
class Placement:
    frame: tuple[FrameKey, str]  # equal where coordinates mean the same
    meridian: int | None
    points: int
    local_box: ndarray | None  # (2, 2) in metres; None for a file that is on a map


class Family(NamedTuple):
    """Files whose coordinates mean the same."""

    files: list[int]
    meridian: int | None
    on_map: bool


def placement_of(job: Job, source: Source) -> Placement:
    """LAS and LAZ are not read through."""
    first = next(source.chunks(points=_GLIMPSE))
    frame, box = (same_frame_key(first.crs, first.coordinate_units), first.up or "z"), None
    if not first.crs and (box := _claimed_box(first)) is None:
        chunks = source.chunks() if count_of(first) > len(first) else [first]
        corners = [box_of(chunk.positions()) for chunk in chunks]
        box = np.array([np.min(corners, axis=0)[0], np.max(corners, axis=0)[1]])
    if box is not None and np.abs(middle_of(first.positions())[0, :2]).max() > FAR_FROM_ORIGIN:
        box = None
    return Placement(frame, first.find_traits().meridian, count_of(first), box)


def _claimed_box(first: PointCloud) -> ndarray | None:
    """A LAS header's box in metres, unless the first chunk belies it."""
    if not isinstance(first.source, LasHeader) or count_of(first) == len(first):
        return None
    corners = np.stack(np.meshgrid(*first.source.fixed["max_min"]), axis=-1).reshape(-1, 3)
    box = box_of(PointCloud(corners, units=first.units, up=first.up, traits=first.find_traits()).metres())
    seen = box_of(first.positions())
    return box if (box[0] - 1 <= seen[0]).all() and (seen[1] <= box[1] + 1).all() else None


def families(placements: dict[int, Placement]) -> list[Family]:
    """The largest first. Rooms and sweeps are in none."""
    local = {number: one.local_box for number, one in placements.items() if one.local_box is not None}
    local = {number: box for number, box in local.items() if np.isfinite(box).all()}
    boxes = np.reshape(list(local.values()), (-1, 2, 2))
    around_origin = ((boxes[:, 0] < -1) & (boxes[:, 1] > 1)).all(axis=1)
    wide = (boxes[:, 1] - boxes[:, 0]).min(axis=1) >= _SMALLEST_TILE
    local_tiles = 2 * wide.sum() >= len(boxes) >= 2 * around_origin.sum()

    by_frame = defaultdict(list)
    for number, one in placements.items():
        if one.local_box is None or (local_tiles and number in local):
            by_frame[one.frame, one.local_box is None].append(number)
    found = []
    for (_, on_map), files in by_frame.items():
        zone_of = _zones({placements[number].meridian for number in files})
        for meridian in dict.fromkeys(zone_of.values()):
            found.append(Family([n for n in files if zone_of[placements[n].meridian] == meridian], meridian, on_map))
    return sorted(found, key=lambda family: -sum(placements[number].points for number in family.files))


def in_one_frame(job: Job, sources: list[Source]) -> bool:
    """Going by a few of them. A file that can't be read is left for its own task to report."""
    placements = {}
    for number, source in enumerate(spread(sources)[:_ASKED]):
        if has_own_frame(source.item):
            return False
        with suppress(ProtopointError):
            placements[number] = placement_of(job, source)
    return bool(families(placements))


def has_own_frame(item: FilePair) -> bool:
    """A benchmark's scans and KITTI's sweeps each have coordinates of their own."""
    return bool(item.scan) or item.path.suffix.lower() == ".bin"


def _zones(meridians: set[int | None]) -> dict[int | None, int | None]:
    """The meridian that each shares with those near it: the westernmost, as one file of all their points would have."""
    zone_of: dict[int | None, int | None] = {None: None} if None in meridians else {}
    degrees = [meridian for meridian in meridians if meridian is not None]
    crosses_antimeridian = bool(degrees) and max(degrees) - min(degrees) >= 360 - _LARGEST_GAP
    degrees.sort(key=lambda degree: degree % 360 if crosses_antimeridian else degree)
    first = last = degrees[0] if degrees else 0
    for meridian in degrees:
        if (meridian - last) % 360 > _LARGEST_GAP or (meridian - first) % 360 > _WIDEST_ZONE:
            first = meridian
        zone_of[meridian], last = first, meridian
    return zone_of
