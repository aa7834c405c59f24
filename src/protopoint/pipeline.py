"""Segments files and folders."""

from __future__ import annotations

import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from protopoint import io
from protopoint.datasets.discovery import files_read
from protopoint.errors import FileError, SettingError
from protopoint.io.atomic import check_apart, check_outputs
from protopoint.io.files import walk
from protopoint.model.ready import locate, ready_models
from protopoint.products.cells import FileCells, SpillStore
from protopoint.products.deliverables import check_deliverables, write_deliverables
from protopoint.products.export import check_objects_file, write_parts
from protopoint.products.report import Delivery
from protopoint.products.terrain import Terrain
from protopoint.progress import Report, silent
from protopoint.spill import Spill
from protopoint.survey import plan
from protopoint.survey.choice import with_ready_model
from protopoint.survey.folder import segment_folder
from protopoint.survey.job import Job
from protopoint.survey.ledger import FOLDER
from protopoint.survey.plan import FilePair
from protopoint.survey.source import Source
from protopoint.survey.submission import submit
from protopoint.survey.summary import RunSummary, Tally
from protopoint.survey.workers import open_workers
from protopoint.threads import on_its_own

if TYPE_CHECKING:
    from protopoint.model.model import Model


def segment_files(
    inputs: str | Path | Iterable[str | Path],
    output: str | Path | None = None,
    model: Model | str | Path | None = None,
    *,
    objects: str | Path | None = None,
    dtm: str | Path | None = None,
    dsm: str | Path | None = None,
    chm: str | Path | None = None,
    resolution: float | None = None,
    height: bool = False,
    report: str | Path | None = None,
    false_alarm: float | None = None,
    unknown_method: str | None = None,
    tile_size: float | None = None,
    votes: int = 1,
    vegetation_heights: tuple[float, float] | None = None,
    keep_classes: Iterable[int] = (),
    only_unclassified: bool = False,
    freeze: Iterable[int] = (),
    split: str | None = None,
    submission: str | None = None,
    overwrite: bool = False,
    ray: str | None = None,
    device: str = "auto",
    options: io.ReadOptions | None = None,
    progress: Report = silent,
) -> RunSummary:
    """One file into a file, or files and folders into a folder that mirrors them.

    With a raster, `objects` or a `report`, `output` may be left out.
    With no `model`, the scans' kind picks a ready one. A fault in a single file
    is raised. Among many it is listed in the summary's `failed`, and the rest finish.
    """
    # A cluster's workers have working folders of their own.
    located = (lambda path: Path(path).absolute()) if ray else Path
    paths = [located(path) for path in ([inputs] if isinstance(inputs, str | Path) else inputs)]
    if not paths:
        raise FileError("no input was given")
    model_files = [*ready_models().values(), locate(model) if isinstance(model, str | Path) else None]
    listing = None if objects is None else located(objects)
    if listing:
        check_objects_file(listing)
    asked = {"dtm": dtm, "dsm": dsm, "chm": chm, "report": report}
    deliverables = {kind: located(path) for kind, path in asked.items() if path is not None}
    check_deliverables(deliverables, height, resolution)
    # Importing these sets environment variables, which crashes any thread that is reading one just then.
    for library in ["polars"] * bool(listing or report) + ["rasterio"] * bool(dtm or dsm or chm):
        import_module(library)
    others = [*deliverables.values(), *filter(None, [listing])]
    if output is None and (height or submission or not others):
        raise SettingError(
            f"--{'height' if height else 'submission'} needs an output for the points: give -o"
            if height or submission
            else "nothing to write: give -o, or --dtm, --dsm, --chm, --objects or --report"
        )
    job = Job(
        model,
        options or io.ReadOptions(),
        {
            "false_alarm": false_alarm,
            "unknown_method": unknown_method,
            "tile_size": tile_size,
            "votes": votes,
            "vegetation_heights": vegetation_heights,
            "freeze": tuple(sorted(freeze)),
        },
        tuple(sorted(keep_classes)),
        only_unclassified,
        listing,
        device,
        writes_points=output is not None,
        height=height,
        resolution=resolution,
        deliverables=deliverables,
    )
    # With no points to write, a survey's records wait in a hidden folder until it is done.
    output = others[0].with_name(f".{others[0].name[:100]}{FOLDER}") if output is None else located(output)
    one_file = len(paths) == 1 and paths[0].is_file() and submission is None and split is None
    one_file &= not (job.writes_points and output.is_dir())
    with _each_remark_once():
        if one_file:
            items = [FilePair(paths[0], (output if job.writes_points else paths[0]).name, output)]
        else:
            items = plan.mirror(paths, output, split, job.options, inside_inputs=not job.writes_points)
        read = chain(model_files, *(files_read(item.path) for item in items))
        if submission is not None:  # whose layout may put a file anywhere in the folder
            check_apart(walk(output) if output.is_dir() else [], read)
            job = with_ready_model(job, items) if model is None else job
            return replace(submit(job, items, submission, output, overwrite, ray, progress), ready_model=job.kind)
        # A folder's records say which of its files may be replaced.
        written = [path for item in items for path in plan.files_written(item.output) if job.writes_points]
        check_outputs([*written, *others], read, overwrite or not one_file)
        if one_file:
            return _segment_file(job, items[0], overwrite, ray, progress)
        name = paths[0].resolve().name + (f" and {len(paths) - 1} more" if paths[1:] else "")
        job = with_ready_model(job, items) if model is None else job
        summary = replace(segment_folder(job, items, name, output, overwrite, ray, progress), ready_model=job.kind)
        if not job.writes_points:
            summary.written, summary.skipped = [], []
            if not summary.failed:
                shutil.rmtree(output)
        return summary


def _segment_file(job: Job, item: FilePair, overwrite: bool, ray: str | None, report: Report) -> RunSummary:
    if job.writes_points:
        io.check_writable(item.output, overwrite)
    source = Source(item, job.options) if job.model is None or ray is None else None
    if source and job.model is None:
        job = replace(job, model=(kind := source.verdict.ready_model()), kind=kind)
    if ray is None:
        tally = _segment_alone(job, item, overwrite, report, source)
    else:
        with open_workers(job, ray, report) as workers:
            done = workers.each("Segmenting", _segment_alone, {item: (item, overwrite)})
        if not done:
            raise FileError(workers.failed[item.path])
        tally = done[item]
    summary = RunSummary(written=[item.output] if job.writes_points else [], ready_model=job.kind)
    summary.add(tally)
    return summary


def _segment_alone(
    job: Job, item: FilePair, overwrite: bool, report: Report = silent, source: Source | None = None
) -> Tally:
    source = source or Source(item, job.options)
    job = replace(job, density=source.density()) if job.objects or job.needs_terrain else job
    job.admit(source)  # which refuses what it can before PyTorch is imported
    from protopoint.survey.writing import label_and_write

    with Spill(item.output) as spill, ExitStack() as aside:
        cells = FileCells(item.name, store := SpillStore(spill))
        tally, parts = label_and_write(job, source, item.output, cells, store, overwrite, report)
        if job.objects and parts is not None:
            # Drawing footprints keeps only one core busy, so the rasters are made meanwhile.
            aside.callback(on_its_own(write_parts, job.objects, [parts], overwrite).result)
        if job.deliverables:
            terrain, delivery = Terrain(job.lattice(source.first), [cells], store), Delivery(item.path.name)
            delivery.add(item.name, tally.points, tally.shares(), tally.unknown_objects)
            write_deliverables(job.deliverables, terrain, job.segmenter.card.classes, delivery, overwrite, report)
    return tally


@contextmanager
def _each_remark_once() -> Iterator[None]:
    """A survey's files are opened several times."""
    log, seen = logging.getLogger("protopoint"), set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in seen
        seen.add(record.getMessage())
        return new

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)
