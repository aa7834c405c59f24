"""A point's whole way, from its record to its answer. A cloud in memory is a survey of one file with one chunk."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from protopoint.instances.kinds import kinds_in_scan
from protopoint.segment.answers import TileAnswers, as_result, by_file
from protopoint.segment.labeller import Labeller
from protopoint.segment.records import Chunk, ReceptiveField, Records, read_records
from protopoint.segment.stitch import stitch
from protopoint.segment.tiles import Grid, Tile
from protopoint.segment.tiling import PlannedTile, Site, plan_sites
from protopoint.segment.trees import with_trees
from protopoint.support.progress import Report, silent
from protopoint.support.spill import Spill
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.points import Points
from protopoint.vocabulary.result import Result

# Calls the labeller's method of this name with each tuple of arguments, here or elsewhere, and gives the results in
# order. The last says which calls are large enough to keep all of a machine's threads busy.
Runner = Callable[[str, list[tuple[Any, ...]], Sequence[bool]], Iterator[Any]]
_LARGE_SITE = 200_000  # points


def label_tiles(
    labeller: Labeller,
    records: Records,
    sites: list[Site],
    wanted: Container[PlannedTile] | None = None,
    run: Runner | None = None,
    report: Report = silent,
) -> list[TileAnswers]:
    """The answers of the `wanted` tiles, or of all, in order. Each site that has no threshold yet is given one."""
    run, answers = run or partial(run_here, labeller), dict[PlannedTile, TileAnswers]()
    tiles_of = [[tile for tile in site.tiles if wanted is None or tile in wanted] for site in sites]
    every = [tile for tiles in tiles_of for tile in tiles]

    # A few tiles of each site go first, to learn what is ordinary there.
    unjudged = [site for site in sites if site.threshold is None]
    samples = [_affordable(labeller.sample(site.tiles), records) for site in unjudged]
    large = [sum(tile.points for tile in sample) > _LARGE_SITE for sample in samples]
    judged = run("judge", [(records.near(sample), sample) for sample in samples], large)
    for site, sample, (threshold, found) in zip(unjudged, samples, judged, strict=True):
        site.threshold = threshold
        answers.update(zip(sample, found, strict=True))
        report("Segmenting", min(len(answers), len(every)), len(every))

    calls = []
    for site, tiles in zip(sites, tiles_of, strict=True):
        batches = labeller.calls([tile for tile in tiles if tile not in answers])
        calls += [(records.near(batch), batch, site.threshold) for batch in batches]
    dense = [any(map(near.is_dense, batch)) for near, batch, _ in calls]  # these take turns, to bound the memory
    for (_, batch, _), found in zip(calls, run("label", calls, dense), strict=True):
        answers.update(zip(batch, found, strict=True))
        report("Segmenting", min(len(answers), len(every)), len(every))
    return [answers[tile] for tile in every]


def _affordable(sample: list[PlannedTile], records: Records) -> list[PlannedTile]:
    """A sample's tiles are in memory together, so only the lightest of its dense ones stays."""
    dense = sorted(filter(records.is_dense, sample), key=lambda tile: tile.points)
    return [tile for tile in sample if tile not in dense[1:]]


def run_here(labeller: Labeller, method: str, calls: list[tuple[Any, ...]], large: Sequence[bool]) -> Iterator[Any]:
    return in_threads(labeller, lambda arguments: getattr(labeller, method)(*arguments), calls, large)


def in_threads(labeller: Labeller, job: Callable[[Any], Any], items: list[Any], large: Sequence[bool]) -> Iterator[Any]:
    """`map`. A large item gets all the threads in its turn, and the others a thread each."""
    with labeller.threads():
        small = labeller.run(job, [item for item, is_large in zip(items, large, strict=True) if not is_large])
        for item, is_large in zip(items, large, strict=True):
            yield job(item) if is_large else next(small)


def in_memory(
    chunk: Chunk, receptive_field: ReceptiveField, grid: Grid | None, barred: bool = False
) -> tuple[Records, list[Site]]:
    blocks, file = read_records([chunk], receptive_field.voxel_size, store := Spill(None))
    assert file is not None
    return Records({0: replace(file, barred=barred)}, store, receptive_field), plan_sites(blocks, grid)


def label_cloud(labeller: Labeller, cloud: PointCloud, report: Report = silent) -> Result:
    """With the labels that the cloud keeps."""
    options = labeller.options
    result = _label(labeller, labeller.chunk_of(cloud), labeller.bars(cloud), report)
    return result.keeping(cloud, options.kept_classes, options.only_unclassified)


def label_points(labeller: Labeller, points: Points, report: Report = silent) -> Result:
    """The model's own answers."""
    return _label(labeller, Chunk(points.only(labeller.attributes)), False, report)


def _label(labeller: Labeller, chunk: Chunk, barred: bool, report: Report) -> Result:
    records, sites = in_memory(chunk, labeller.receptive_field, labeller.grid, barred)
    tiles = label_tiles(labeller, records, sites, report=report)
    ids, objects = stitch([tile.pieces for tile in tiles])
    ids, objects = with_trees(ids, objects, [tile.tree_cells for tile in tiles], records.store)
    [answers] = by_file(tiles, ids, {0: [len(chunk.points)]})[0].chunks(records.store, labeller.details)
    threshold = sites[0].threshold if sites else None
    result = as_result(answers, labeller.rules.classes)
    result.object_confidence, result.object_embeddings = objects.scores, objects.embeddings
    result.conductors = objects.conductors
    if rules := labeller.rules.objects:
        result.object_kinds = kinds_in_scan(result.classes, objects.classes, objects.embeddings, rules.catalogue.alike)
    return replace(result, threshold=(threshold or labeller.threshold([])).value)


def tiles_of(
    points: Points, receptive_field: ReceptiveField, grid: Grid | None = None
) -> Iterator[Callable[[], list["SeenTile"]]]:
    """The driver's tiles, for those who run a network in their own way. Each gives its views when it is called."""
    records, sites = in_memory(Chunk(points), receptive_field, grid)

    def load(tile: PlannedTile) -> list[SeenTile]:
        found = records.load(tile)
        seen = found.points if len(found.points) == len(found.rows) else found.points.take(found.point_of)
        core, rows = None if tile.alone else tile.core, found.rows.astype(np.int64)
        return [(core, rows if own is None else rows[own], view) for own, view in receptive_field.views(seen)]

    return (partial(load, tile) for site in sites for tile in site.tiles)


SeenTile = tuple[Tile | None, ndarray, Points]  # the core, or None for all; the rows that it sees; and their points
