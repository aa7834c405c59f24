"""The steps of a folder's files. Each may run on another machine, and again after being killed."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy import ndarray

from protopoint.cloud import PointCloud
from protopoint.errors import FileError
from protopoint.io.atomic import whole_file
from protopoint.ops.surround import Surround
from protopoint.points import Points
from protopoint.products.cells import FileCells
from protopoint.products.terrain import Terrain
from protopoint.segment.answers import ANSWER
from protopoint.segment.buckets import Columns
from protopoint.segment.tiles import MARGIN, inside, tiles_of, widened
from protopoint.spill import Spill
from protopoint.survey.job import Job
from protopoint.survey.ledger import FileRecord, stamp
from protopoint.survey.source import Source
from protopoint.survey.writing import Written, label_and_write, label_file, sort_points, write_file
from protopoint.unknown.calibration import Threshold


def segment_alone(job: Job, entry: FileRecord) -> None:
    if not entry.finished:
        source, draft = _open(job, entry), entry.draft()
        job.admit(source)
        written = label_and_write(job, source, draft, entry.cells, entry.terrain_cache, overwrite=False)
        _deliver(entry, draft, written, shares_ids=False)


def lend(job: Job, entry: FileRecord, borrowers: list[tuple[FileRecord, ndarray]]) -> None:
    """Leaves with each neighbour the points just outside its box, and the lowest ones further out."""
    card, parts = job.segmenter.card, [list[Columns]() for _ in borrowers]
    surround = Surround(card.voxel_size)
    for chunk in _open(job, entry).chunks():
        points = job.segmenter.points_of(chunk)
        if card.wide_context:
            surround.add(points.xyz)
        for found, (_, box) in zip(parts, borrowers, strict=True):
            found.append(
                points.take(np.flatnonzero(inside(points.xyz, widened(box, MARGIN * card.voxel_size)))).columns
            )
    for found, (borrower, box) in zip(parts, borrowers, strict=True):
        columns = {name: np.concatenate([part[name] for part in found]) for name in found[0]}
        if card.wide_context:
            columns["surround"] = surround.around(widened(box, MARGIN * card.voxel_size))
        borrower.scratch.set_arrays(entry.folder.name, columns)


def sample_scores(job: Job, entry: FileRecord) -> list[tuple[ndarray, ndarray]]:
    """The unknown scores of the fullest tile of the file's first chunk, towards its survey's standard."""
    source, segmenter = _open(job, entry), job.segmenter
    job.admit(source, adjoins_others=True)
    tiles = tiles_of(segmenter.points_of(source.first), segmenter.card.voxel_size, None, segmenter.card.wide_context)
    fullest = sorted(tiles, key=lambda found: len(found[1]))[-1:]
    with segmenter.threads():
        return [look.voxel_scores() for tile, _, points in fullest for look in segmenter.look(points(), tile)]


def label(job: Job, entry: FileRecord, lenders: list[FileRecord], standard: Threshold | None) -> None:
    """Leaves the answers, the pieces of objects, and the cells of the terrain."""
    source = _open(job, entry)
    job.admit(source, adjoins_others=bool(lenders))
    lent = (Points(**entry.scratch.arrays(lender.folder.name)) for lender in lenders)
    with Spill(_answers(entry)) as spill:
        labelled = label_file(job, source, spill, lent, standard=standard)
        entry.set_arrays("pieces", asdict(labelled.pieces))
        with whole_file(_answers(entry), overwrite=True) as draft, draft.open("wb+") as file:
            file.writelines(answers.view(np.uint8).data for answers in labelled.chunks)
            if job.needs_terrain:
                no_ids = np.zeros(len(labelled.pieces.classes) + 1, np.uint32)
                sort_points(job, source, _answered(source.again(spill), file), no_ids, spill).reduce(entry.cells)


def is_labelled(entry: FileRecord) -> bool:
    return _answers(entry).is_file()


def write(job: Job, entry: FileRecord, near: list[FileCells]) -> None:
    """From the answers and the survey's ids. Heights rest on the ground of the files `near`, itself among them."""
    if not entry.finished:
        source, draft, numbers = _open(job, entry), entry.draft(), entry.arrays("ids")
        with Spill(draft) as spill, _answers(entry).open("rb") as file:
            chunks, heights = _answered(source.chunks(keep_on=spill if job.needs_heights else None), file), None
            if job.needs_heights:
                points = sort_points(job, source, chunks, numbers["ids"], spill)
                heights = Terrain(points.lattice, near, entry.terrain_cache).heights_of(points)
                chunks = _answered(source.again(spill), file)
            written = write_file(job, source, chunks, numbers["ids"], numbers["confidence"], heights, draft, spill)
        _deliver(entry, draft, written, shares_ids=True)


def _answered(chunks: Iterator[PointCloud], answers: BinaryIO) -> Iterator[tuple[PointCloud, ndarray]]:
    answers.seek(0)
    return ((chunk, np.fromfile(answers, ANSWER, len(chunk))) for chunk in chunks)


def _open(job: Job, entry: FileRecord) -> Source:
    if stamp(entry.item.path) != entry.origin[1]:
        raise FileError(f"{entry.item.path}: changed while it was being segmented")
    return Source(entry.item, job.options)


def _answers(entry: FileRecord) -> Path:
    return entry.scratch.folder / "answers"


def _deliver(entry: FileRecord, draft: Path, written: Written, shares_ids: bool) -> None:
    tally, objects = written
    if objects is not None:
        with whole_file(entry.objects, overwrite=True) as temporary, temporary.open("wb") as file:
            objects.write_ipc(file)
    entry.deliver(draft, tally, shares_ids)
