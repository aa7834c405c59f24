"""A file's chunks and their answers, into the output."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy import ndarray

from protopoint import io
from protopoint.cloud import PointCloud
from protopoint.points import Points
from protopoint.products.cells import ArrayStore, FileCells, SortedPoints
from protopoint.products.overview import OBJECTS_KEPT, unknown_objects
from protopoint.products.terrain import Terrain
from protopoint.progress import Report, silent
from protopoint.result import Result
from protopoint.segment.answers import as_result
from protopoint.segment.driver import CloudAnswers, label_points
from protopoint.spill import Spill
from protopoint.survey.job import Job
from protopoint.survey.objects import ObjectCollector
from protopoint.survey.source import Source, ahead
from protopoint.survey.summary import Tally
from protopoint.unknown.calibration import Threshold

if TYPE_CHECKING:
    import polars as pl

Written = tuple[Tally, "pl.DataFrame | None"]  # with the parts of objects, if the job lists them


def label_file(
    job: Job,
    source: Source,
    spill: Spill,
    lent: Iterable[Points] | None = None,
    report: Report = silent,
    standard: Threshold | None = None,
) -> CloudAnswers:
    """A file that is gone through again keeps its records in `spill`."""

    def chunks() -> Iterator[Points]:
        for number, chunk in enumerate(source.chunks(keep_on=spill if lent is None or job.needs_terrain else None)):
            yield job.segmenter.points_of(chunk)
            report("Reading", number * source.step + len(chunk), source.count)

    return label_points(job.segmenter, ahead(chunks()), source.grid(job.segmenter), spill, lent, report, standard)


def _result(job: Job, chunk: PointCloud, answers: ndarray, ids: ndarray) -> Result:
    result = as_result(answers, job.segmenter.card.classes, ids, np.zeros(0, np.float32))
    return result.keeping(chunk, job.keep_classes, job.only_unclassified, job.segmenter.freeze)


def sort_points(
    job: Job, source: Source, chunks: Iterator[tuple[PointCloud, ndarray]], ids: ndarray, spill: Spill
) -> SortedPoints:
    points = SortedPoints(job.lattice(source.first), job.segmenter.card.classes, spill, with_rows=job.needs_heights)
    for chunk, result in ahead((chunk, _result(job, chunk, answers, ids)) for chunk, answers in chunks):
        points.add(chunk, result)
    return points


def label_and_write(
    job: Job, source: Source, path: Path, cells: FileCells, cache: ArrayStore, overwrite: bool, report: Report = silent
) -> Written:
    """A file on its own, with ids from 1. If the job needs the terrain, this fills `cells`."""
    with Spill(path) as spill:
        labelled = label_file(job, source, spill, report=report)
        (ids,), confidence = job.segmenter.stitch([labelled.pieces])
        answers, heights = labelled.chunks, None
        if job.needs_terrain:
            report("Measuring the terrain", 0, 1)
            kept = list(map(spill.put, answers))
            chunks = zip(source.again(spill, last_time=False), map(spill.peek, kept), strict=True)
            points = sort_points(job, source, chunks, ids, spill)
            terrain = Terrain(points.lattice, [points.reduce(cells)], cache)
            answers, heights = (
                (spill.take([stored]) for stored in kept),
                terrain.heights_of(points) if job.needs_heights else None,
            )
            report("Measuring the terrain", 1, 1)
        chunks, confidence = zip(source.again(spill), answers, strict=True), np.append(0, confidence)[ids]
        return write_file(job, source, chunks, ids, confidence, heights, path, spill, overwrite, report)


def write_file(
    job: Job,
    source: Source,
    chunks: Iterator[tuple[PointCloud, ndarray]],
    ids: ndarray,
    confidence: ndarray,
    heights: Iterator[ndarray] | None,
    path: Path,
    spill: Spill,
    overwrite: bool = False,
    report: Report = silent,
) -> Written:
    """`ids` and `confidence` are by the number of a piece."""
    tally = Tally()
    objects = job.objects and ObjectCollector(job.objects, spill, source.grid(job.segmenter))

    def results() -> Iterator[tuple[PointCloud, Result]]:
        for chunk, answers in chunks:
            result = _result(job, chunk, answers, ids)
            above = next(heights) if heights else None
            result.height_above_ground = above if job.height else None
            tally.add(result)
            if "report" in job.deliverables:
                tally.unknown_objects = unknown_objects(chunk, result, tally.unknown_objects)
            if objects:
                objects.add(chunk, result, above)
            yield chunk, result

    with io.open_writer(path, overwrite=overwrite) if job.writes_points else nullcontext(lambda *_: None) as add:
        for chunk, result in ahead(results()):
            add(chunk, result)
            report("Writing", tally.points, source.count)
        del tally.unknown_objects[OBJECTS_KEPT:]
        return tally, objects.parts(ids, confidence) if objects else None
