"""The steps of a folder's files. Each may run on another machine, and again after being killed."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
from numpy import ndarray

from protopoint.errors import FileError
from protopoint.io.atomic import whole_file
from protopoint.points import Points
from protopoint.segment.answers import ANSWER
from protopoint.segment.driver import columns_of, label_file
from protopoint.segment.spill import Columns, Shelf
from protopoint.survey.job import Job
from protopoint.survey.ledger import FileRecord, stamp
from protopoint.survey.source import Source, inside
from protopoint.survey.writing import Written, label_and_write, write_file


def segment_alone(job: Job, entry: FileRecord) -> None:
    if not entry.finished:
        source, draft = _open(job, entry), entry.draft()
        job.admit(source.first)
        _deliver(entry, draft, label_and_write(job, source, draft, overwrite=False), shares_ids=False)


def lend(job: Job, entry: FileRecord, borrowers: list[tuple[FileRecord, ndarray]]) -> None:
    """Leaves with each neighbour the points that lie in its box."""
    parts: list[list[Columns]] = [[] for _ in borrowers]
    for chunk in _open(job, entry).chunks():
        points = Points.of(chunk, job.segmenter.card.attributes)
        for found, (_, box) in zip(parts, borrowers, strict=True):
            found.append(columns_of(points.take(np.flatnonzero(inside(points.xyz, box)))))
    for found, (borrower, _) in zip(parts, borrowers, strict=True):
        columns = {name: np.concatenate([part[name] for part in found]) for name in found[0]}
        borrower.scratch.set_arrays(entry.folder.name, columns)


def label(job: Job, entry: FileRecord, lenders: list[FileRecord]) -> None:
    """Leaves the answers, and the pieces of objects."""
    source = _open(job, entry)
    job.admit(source.first)
    lent = (entry.scratch.arrays(lender.folder.name) for lender in lenders)
    with Shelf(_answers(entry)) as shelf:
        labelled = label_file(source, source.chunks(), job.segmenter, shelf, lent)
        entry.set_arrays("pieces", asdict(labelled.pieces))
        with whole_file(_answers(entry), overwrite=True) as draft, draft.open("wb") as file:
            file.writelines(answers.view(np.uint8).data for answers in labelled.answers)


def is_labelled(entry: FileRecord) -> bool:
    return _answers(entry).is_file()


def write(job: Job, entry: FileRecord) -> None:
    """From the answers and the survey's ids."""
    if not entry.finished:
        source, draft, numbers = _open(job, entry), entry.draft(), entry.arrays("ids")
        with Shelf(draft) as shelf, _answers(entry).open("rb") as file:
            chunks = ((chunk, np.fromfile(file, ANSWER, len(chunk))) for chunk in source.chunks())
            written = write_file(job, source, chunks, numbers["ids"], numbers["confidence"], draft, shelf)
        _deliver(entry, draft, written, shares_ids=True)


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
