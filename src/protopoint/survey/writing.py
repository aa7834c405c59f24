"""A file's chunks and their answers, into the output."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy import ndarray

from protopoint import io
from protopoint.cloud import PointCloud
from protopoint.progress import Report, silent
from protopoint.result import Result
from protopoint.segment.answers import as_result
from protopoint.segment.driver import choose_grid, label_file
from protopoint.segment.spill import Shelf
from protopoint.survey.job import Job
from protopoint.survey.objects import ObjectCollector
from protopoint.survey.source import Source, ahead
from protopoint.survey.summary import Tally

if TYPE_CHECKING:
    import polars as pl

Written = tuple[Tally, "pl.DataFrame | None"]  # with the parts of objects, if the job lists them


def label_and_write(job: Job, source: Source, path: Path, overwrite: bool, report: Report = silent) -> Written:
    """A file on its own, with ids from 1."""
    with Shelf(path) as shelf:
        labelled = label_file(source, source.chunks(keep_on=shelf), job.segmenter, shelf, report=report)
        (ids,), confidence = job.segmenter.stitch([labelled.pieces])
        chunks = zip(source.again(shelf), labelled.answers, strict=True)
        return write_file(job, source, chunks, ids, np.append(0, confidence)[ids], path, shelf, overwrite, report)


def write_file(
    job: Job,
    source: Source,
    chunks: Iterator[tuple[PointCloud, ndarray]],
    ids: ndarray,
    confidence: ndarray,
    path: Path,
    shelf: Shelf,
    overwrite: bool = False,
    report: Report = silent,
) -> Written:
    """`ids` and `confidence` are by the number of a piece."""
    tally = Tally()
    objects = job.objects and ObjectCollector(job.objects, shelf, choose_grid(source, job.segmenter))

    def results() -> Iterator[tuple[PointCloud, Result]]:
        for chunk, answers in chunks:
            result = as_result(answers, job.segmenter.card, np.zeros(0, np.float32))
            result.instance = ids.take(result.instance)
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
