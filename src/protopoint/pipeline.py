"""Segments files and folders."""

from __future__ import annotations

import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from protopoint import io
from protopoint.datasets.discovery import files_read
from protopoint.errors import FileError, SettingError
from protopoint.io.atomic import check_apart, check_outputs
from protopoint.io.bags import is_bag
from protopoint.io.files import walk
from protopoint.model import choice
from protopoint.model.ready import locate, ready_models
from protopoint.products.clearance import check_clearance
from protopoint.products.deliverables import check_deliverables
from protopoint.products.export import check_objects_file
from protopoint.ros.segment import segment_bag
from protopoint.segment.options import SegmentOptions
from protopoint.support.progress import Report, silent
from protopoint.survey import plan
from protopoint.survey.choice import with_ready_model
from protopoint.survey.frames import in_one_frame
from protopoint.survey.job import Job
from protopoint.survey.ledger import FOLDER, open_ledger, temporary_ledger
from protopoint.survey.plan import FilePair
from protopoint.survey.run import run_job
from protopoint.survey.source import Source
from protopoint.survey.submission import submit
from protopoint.survey.summary import RunSummary
from protopoint.vocabulary.asprs import check_codes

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
    clearance: float | None = None,
    codes: str | None = None,
    false_alarm: float | None = None,
    unknown_method: str | None = None,
    tile_size: float | None = None,
    votes: int = 1,
    vegetation_heights: tuple[float, float] | None = None,
    keep_classes: Iterable[int] = (),
    only_unclassified: bool = False,
    freeze: Iterable[int] = (),
    separate: bool = False,
    split: str | None = None,
    submission: str | None = None,
    overwrite: bool = False,
    ray: str | None = None,
    device: str = "auto",
    options: io.ReadOptions | None = None,
    progress: Report = silent,
) -> RunSummary:
    """One file into a file, or files and folders into a folder that mirrors them; or a ROS bag into a bag.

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
    check_clearance(clearance)
    check_codes(codes)
    if codes and submission:
        raise SettingError("a submission has its benchmark's own codes, so leave out --codes")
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
    labelling = SegmentOptions(
        false_alarm=false_alarm,
        unknown_method=unknown_method,
        tile_size=tile_size,
        votes=votes,
        vegetation_heights=vegetation_heights,
        keep_classes=keep_classes,
        only_unclassified=only_unclassified,
        freeze=freeze,
    )
    job = Job(
        model,
        options or io.ReadOptions(),
        labelling,
        listing,
        device,
        writes_points=output is not None,
        height=height,
        resolution=resolution,
        clearance=clearance,
        codes=codes,
        separate=separate,
        deliverables=deliverables,
    )
    if any(map(is_bag, paths)):
        if len(paths) > 1 or ray or submission:
            raise SettingError("a ROS bag is segmented by itself: give one, with no --ray or --submission")
        return segment_bag(job, paths[0], None if output is None else Path(output), model_files, overwrite, progress)
    # With no points to write, a survey's records wait in a hidden folder until it is done.
    output = others[0].with_name(f".{others[0].name[:100]}{FOLDER}") if output is None else located(output)
    one_file = len(paths) == 1 and paths[0].is_file() and submission is None and split is None
    one_file &= not (job.writes_points and output.is_dir())
    with _each_remark_once():
        if one_file:
            target = output if job.writes_points else output / paths[0].name
            items = [FilePair(paths[0], target.name, target)]
        else:
            items = plan.mirror(paths, output, split, job.read_options, inside_inputs=not job.writes_points)
        read = chain(model_files, *(files_read(item.path) for item in items))
        if submission is not None:  # whose layout may put a file anywhere in the folder
            check_apart(walk(output) if output.is_dir() else [], read)
            job = with_ready_model(job, items) if model is None else job
            return replace(submit(job, items, submission, output, overwrite, ray, progress), ready_model=job.kind)
        # A folder's records say which of its files may be replaced.
        written = [path for item in items for path in plan.files_written(item.output) if job.writes_points]
        check_outputs([*written, *others], read, overwrite or not one_file)
        if one_file and job.writes_points:
            io.check_writable(output, overwrite)

        sources = [Source(item, job.read_options, holds_on=one_file) for item in items]
        if deliverables and len(sources) > 1:
            job = replace(job, in_one_frame=in_one_frame(job, sources))
        ready_model = None
        if model is None and one_file:
            job = replace(job, model=(ready_model := choice.ready_model(sources[0].verdict())))
        elif model is None:
            ready_model = (job := with_ready_model(job, items)).kind
        name = paths[0].resolve().name + (f" and {len(paths) - 1} more" if paths[1:] else "")
        folder = output / FOLDER if job.writes_points else output
        with temporary_ledger(output) if one_file else open_ledger(folder, job.fingerprint) as ledger:
            summary = run_job(job, sources, name, ledger, overwrite, ray, progress)
        if not (job.writes_points or summary.failed):
            shutil.rmtree(folder, ignore_errors=True)
        return replace(summary, ready_model=ready_model)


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
