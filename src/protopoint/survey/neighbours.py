"""Which files are tiles of one survey, and which of those are neighbours."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from protopoint.io.frame_key import same_frame_key
from protopoint.segment.tiles import box_of, inside
from protopoint.survey.job import Job
from protopoint.survey.plan import FilePair
from protopoint.survey.source import Source

_FAR_FROM_ORIGIN = 10_000  # metres: only a map's coordinates are this large
_SMALLEST_TILE = 20  # metres; in local coordinates, anything narrower is taken for a room
_ABUTTING, _ASKEW = 2.0, 0.03  # neighbours' boxes may overlap by these metres, or this share of their side

Links = dict[int, set[int]]
Counter = Callable[[dict[int, list[ndarray]]], dict[int, ndarray]]  # of each file's points in these boxes


@dataclass(frozen=True)
class Outline:
    box: ndarray  # (2, 2): the least and greatest x and y, in metres
    frame: tuple[object, ...]  # equal where coordinates mean the same
    on_map: bool
    points: int
    folder: str


def outline(job: Job, item: FilePair) -> Outline | None:
    """None for a file with no positions. LAS and LAZ are not read through."""
    source = Source(item, job.options, chunk=1000)
    if (box := source.claimed_box()) is None:
        source = Source(item, job.options) if source.count > source.step else source
        box = box_of(np.concatenate([box_of(chunk.metres()) for chunk in source.chunks()]))
    if not np.isfinite(box).all():
        return None
    cloud = source.first
    frame = (
        same_frame_key(cloud.crs, cloud.coordinate_units),
        cloud.up or "z",
        cloud.find_traits().meridian,
    )
    on_map = bool(cloud.crs or np.abs(box).min(axis=0).max() > _FAR_FROM_ORIGIN)
    return Outline(box, frame, on_map, source.count, str(item.path.parent))


def count_within(job: Job, item: FilePair, boxes: list[ndarray]) -> ndarray:
    chunks = (chunk.metres() for chunk in Source(item, job.options).chunks())
    return np.sum([[inside(xyz, box).sum() for box in boxes] for xyz in chunks], axis=0)


def survey_tiles(outlines: dict[int, Outline]) -> dict[int, Outline]:
    """Those on a map; and those in local coordinates, unless they look like rooms or sweeps."""
    boxes = np.array([tile.box for tile in outlines.values() if not tile.on_map]).reshape(-1, 2, 2)
    around_origin = ((boxes[:, 0] < -1) & (boxes[:, 1] > 1)).all(axis=1)
    wide = (boxes[:, 1] - boxes[:, 0]).min(axis=1) >= _SMALLEST_TILE
    local_tiles = 2 * wide.sum() >= len(boxes) >= 2 * around_origin.sum()
    return {number: tile for number, tile in outlines.items() if tile.on_map or local_tiles}


def find_neighbours(tiles: dict[int, Outline], reach: float, count: Counter) -> Links:
    """Tiles within `reach` metres of each other, where no second survey of the same ground confuses it."""
    pairs = list(_near_pairs(tiles, reach))
    rivals, nested = _judge_overlaps(tiles, pairs, count)
    # A repeat survey in another folder leaves each folder a survey of its own.
    contested = {number for pair in rivals for number in pair}
    alone = {number for a, b in rivals if tiles[a].folder == tiles[b].folder for number in (a, b)}
    links: Links = {number: set() for number in tiles}
    for a, b in set(pairs) - rivals - nested:
        if not {a, b} & (alone if tiles[a].folder == tiles[b].folder else contested):
            links[a].add(b)
            links[b].add(a)
    return links


def _near_pairs(tiles: dict[int, Outline], reach: float) -> Iterator[tuple[int, int]]:
    if len(tiles) < 2:
        return
    import shapely

    numbers = np.array(list(tiles))
    corners = np.array([tile.box.ravel() for tile in tiles.values()])
    shapes = shapely.box(*(corners + np.array([-1, -1, 1, 1]) * reach / 2).T)
    for a, b in numbers[shapely.STRtree(shapes).query(shapes)].T.tolist():
        if a < b and tiles[a].frame == tiles[b].frame:
            yield a, b


def _judge_overlaps(
    tiles: dict[int, Outline], pairs: list[tuple[int, int]], count: Counter
) -> tuple[set[tuple[int, int]], set[tuple[int, int]]]:
    """The pairs that survey the same ground twice, and those of which one's box merely covers the other's.

    Tiles cut with a buffer are neither: they hold the same points where they overlap.
    """
    rivals, nested, covered = set(), set(), {}
    questions: defaultdict[int, dict[int, ndarray]] = defaultdict(dict)
    for a, b in pairs:
        boxes = np.array([tiles[a].box, tiles[b].box])
        common = np.array([boxes[:, 0].max(axis=0), boxes[:, 1].min(axis=0)])
        overlap, sides = common[1] - common[0], boxes[:, 1] - boxes[:, 0]
        if (overlap <= np.maximum(_ABUTTING, _ASKEW * sides.min(axis=0))).any():
            continue
        if overlap.prod() > 0.7 * sides.prod(axis=1).max():
            rivals.add((a, b))
        else:
            covered[a, b] = overlap.prod() / sides.prod(axis=1).min()
            questions[a][b] = questions[b][a] = common + np.array([[0.5], [-0.5]])
    found = count({number: list(boxes.values()) for number, boxes in questions.items()})
    counts = {(a, b): n for a in found for b, n in zip(questions[a], found[a], strict=True)}
    for (a, b), share in covered.items():
        fewer, more = sorted([counts.get((a, b), 0), counts.get((b, a), 0)])
        if 0.01 * more < fewer < 0.999 * more:
            rivals.add((a, b))
        elif fewer <= 0.01 * more and share > 0.5:  # as around a stray point
            nested.add((a, b))
    return rivals, nested
