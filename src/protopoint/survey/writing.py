"""The measure and write stages for one file: from its chunks and answers to cells, objects' parts and an output."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.errors import FileError
from protopoint.products.cells import FileCells, SortedPoints
from protopoint.products.clearance import encroachments, wire_distances
from protopoint.products.overview import OBJECTS_KEPT, unknown_objects
from protopoint.products.terrain import Terrain
from protopoint.segment.answers import REPEAT, Columns, FileAnswers, as_result
from protopoint.support.progress import Report
from protopoint.support.spill import Spill
from protopoint.survey.job import Job
from protopoint.survey.ledger import FileRecord
from protopoint.survey.numbering import FileObjects
from protopoint.survey.object_points import ObjectPoints
from protopoint.survey.objects import ObjectCollector
from protopoint.survey.source import Source, ahead
from protopoint.survey.summary import Tally
from protopoint.vocabulary.asprs import in_codes
from protopoint.vocabulary.catenary import Catenary
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result


@dataclass(frozen=True)
class AnsweredFile:
    """A file, and where its answers are."""

    source: Source
    answers: FileAnswers
    store: Spill
    cache: Path | None

    @property
    def filled_cache(self) -> Path | None:
        return self.cache if self.cache and self.cache.exists() else None


class Ground(NamedTuple):
    """What a file's heights are measured from."""

    points: SortedPoints  # the file's own
    cells: list[FileCells]  # of the files near it, itself among them
    is_written: bool  # as a field; otherwise only the objects need them


class _Answers:
    """Deals a file's answers out to its chunks, whatever their lengths."""

    def __init__(self, job: Job, file: AnsweredFile, heights: Iterator[ndarray] | None = None) -> None:
        chunks = file.answers.chunks(file.store)
        if heights is not None:
            chunks = (chunk | {"height_above_ground": above} for chunk, above in zip(chunks, heights, strict=True))
        self.job, self._chunks = job, ahead(chunks)
        self._left: Columns = next(self._chunks)

    def result_of(self, chunk: PointCloud) -> tuple[Result, ndarray]:
        """With the points that an earlier file holds too."""
        while len(self._left["flags"]) < len(chunk):
            if (more := next(self._chunks, None)) is None:
                raise FileError(f"{chunk.name}: changed while it was being segmented")
            is_used_up = not len(self._left["flags"])
            self._left = more if is_used_up else {name: np.append(self._left[name], more[name]) for name in more}
        answers = {name: values[: len(chunk)] for name, values in self._left.items()}
        self._left = {name: values[len(chunk) :] for name, values in self._left.items()}
        options, result = self.job.options, as_result(answers, self.job.segmenter.card.classes)
        return result.keeping(chunk, options.kept_classes, options.only_unclassified), answers["flags"] & REPEAT > 0


def measure_file(
    job: Job, file: AnsweredFile, cells: FileCells, density: float, for_heights: bool
) -> SortedPoints | None:
    """Fills `cells`. Gives the sorted points if their heights are to be measured."""
    answers, points = _Answers(job, file), None
    for chunk in ahead(file.source.chunks(cache=file.filled_cache)):
        points = points or SortedPoints(
            job.lattice(chunk, density), job.segmenter.card.classes, file.store, for_heights
        )
        points.add(chunk, *answers.result_of(chunk))
    assert points is not None
    points.reduce(cells)
    return points if for_heights else None


def write_file(
    job: Job,
    file: AnsweredFile,
    record: FileRecord,
    objects: FileObjects,
    ground: Ground | None,
    conductors: list[Catenary],
    report: Report,
) -> None:
    if record.finished:  # by a worker that was killed before it could say so
        return
    record.check_unchanged()
    heights = ground and Terrain(ground.points.lattice, ground.cells, record.terrain_cache).heights_of(ground.points)
    answers, tally, draft = _Answers(job, file, heights), Tally(), record.draft()
    total, card = sum(file.answers.sizes), job.segmenter.card
    collector = job.objects and ObjectCollector(
        job.objects, file.store, card.voxel_size, total, bool(card.classes.trees)
    )
    pictured = ObjectPoints(record)
    pictured.store.clear()  # of an attempt that was cut short
    unnamed = record.arrays("unnamed")["ids"] if "report" in job.deliverables else np.zeros(0)

    def result_of(chunk: PointCloud) -> Result:
        result, repeats = answers.result_of(chunk)
        if job.clearance:
            result.wire_distance = wire_distances(conductors, chunk.positions(), job.clearance)
        tally.add(result)
        counted = replace(result, instance=result.instance * ~repeats) if repeats.any() else result
        if "report" in job.deliverables:
            tally.unknown_objects = unknown_objects(chunk, counted, tally.unknown_objects)
        if "report" in job.deliverables and job.clearance:
            tally.encroachments = encroachments(chunk, counted, tally.encroachments)
        if len(unnamed):
            pictured.add(chunk, result.instance, unnamed)
        if collector:
            collector.add(chunk, counted)
        report("Writing", tally.points, total)
        if not (ground and ground.is_written):
            result = replace(result, height_above_ground=None)
        return in_codes(job.codes, chunk, result)

    if job.writes_points:
        file.source.write(draft, result_of, record.overwrite, file.filled_cache)
    else:
        for chunk in ahead(file.source.chunks(cache=file.filled_cache)):
            result_of(chunk)
    del tally.unknown_objects[OBJECTS_KEPT:]
    if collector:
        record.set_objects(collector.parts(objects.ids, objects.confidence))
    record.deliver(draft, tally, objects.are_shared)
    if file.cache:
        file.cache.unlink(missing_ok=True)
