"""A file's chunks and their answers, into the output."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy import ndarray

from protopoint import io
from protopoint.cloud import PointCloud
from protopoint.points import Points
from protopoint.progress import Report, silent
from protopoint.result import Result
from protopoint.segment.answers import as_result
from protopoint.segment.driver import CloudAnswers, choose_grid, label_points
from protopoint.segment.tiles import Grid
from protopoint.spill import Spill
from protopoint.survey.job import Job
from protopoint.survey.objects import ObjectCollector
from protopoint.survey.source import Source, ahead
from protopoint.survey.summary import Tally

if TYPE_CHECKING:
    import polars as pl

Written = tuple[Tally, "pl.DataFrame | None"]  # with the parts of objects, if the job lists them


def _grid(job: Job, source: Source) -> Grid | None:
    return choose_grid(job.segmenter, source.first.metres(), source.count, source.claimed_box())


def label_file(
    job: Job, source: Source, spill: Spill, lent: Iterable[Points] | None = None, report: Report = silent
) -> CloudAnswers:
    """A file on its own keeps its records in `spill`, to be written from there."""

    def chunks() -> Iterator[Points]:
        for number, chunk in enumerate(source.chunks(keep_on=spill if lent is None else None)):
            yield Points.of(chunk, job.segmenter.card.attributes)
            report("Reading", number * source.step + len(chunk), source.count)

    return label_points(job.segmenter, ahead(chunks()), _grid(job, source), spill, lent, report)


def label_and_write(job: Job, source: Source, path: Path, overwrite: bool, report: Report = silent) -> Written:
    """A file on its own, with ids from 1."""
    with Spill(path) as spill:
        labelled = label_file(job, source, spill, report=report)
        (ids,), confidence = job.segmenter.stitch([labelled.pieces])
        chunks = zip(source.again(spill), labelled.chunks, strict=True)
        return write_file(job, source, chunks, ids, np.append(0, confidence)[ids], path, spill, overwrite, report)


def write_file(
    job: Job,
    source: Source,
    chunks: Iterator[tuple[PointCloud, ndarray]],
    ids: ndarray,
    confidence: ndarray,
    path: Path,
    spill: Spill,
    overwrite: bool = False,
    report: Report = silent,
) -> Written:
    """`ids` and `confidence` are by the number of a piece."""
    tally = Tally()
    objects = job.objects and ObjectCollector(job.objects, spill, _grid(job, source))

    def results() -> Iterator[tuple[PointCloud, Result]]:
        for chunk, answers in chunks:
            result = as_result(answers, job.segmenter.card.classes, ids, np.zeros(0, np.float32))
            result = result.keeping(chunk, job.keep_classes, job.only_unclassified)
            tally.add(result)
            if objects:
                objects.add(chunk, result)
            yield chunk, result

    with io.open_writer(path, overwrite=overwrite) as add:
        for chunk, result in ahead(results()):
            add(chunk, result)
            report("Writing", tally.points, source.count)
        return tally, objects.parts(ids, confidence) if objects else None
