"""One run: its files' records, the surveys among them, and what is made from them all."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from os.path import lexists
from pathlib import Path

from protopoint.errors import FileError, ProtopointError
from protopoint.io.atomic import check_free, sweep, whole_file
from protopoint.products.deliverables import write_deliverables
from protopoint.products.density import Pulses
from protopoint.products.export import write_parts
from protopoint.products.kinds import describe_kinds
from protopoint.products.parts import with_kinds
from protopoint.products.report import Delivery, write_report
from protopoint.products.terrain import Terrain, warn_if_ground_is_missing
from protopoint.support.other_threads import blas_threads
from protopoint.support.progress import Report
from protopoint.support.threads import on_its_own
from protopoint.survey.frames import families, has_own_frame, placement_of
from protopoint.survey.job import Job
from protopoint.survey.kinds import RunKinds
from protopoint.survey.lattice import map_of
from protopoint.survey.ledger import FileRecord, Ledger, stamp
from protopoint.survey.source import Source
from protopoint.survey.summary import RunSummary, Tally
from protopoint.survey.survey import Survey, SurveyFile
from protopoint.survey.workers import Workers, open_workers
from protopoint.vocabulary.cloud import PointCloud

_SAMPLED = 7  # rooms or sweeps, that set the cells of their rasters


@blas_threads(1)
def run_job(
    job: Job, sources: list[Source], name: str, ledger: Ledger, overwrite: bool, ray: str | None, report: Report
) -> RunSummary:
    """Skips what an earlier run finished. `name` is the survey's, for messages and the report."""
    records = [FileRecord.of(source.item, ledger, overwrite) for source in sources]
    # With overwrite everything is done again, unless this same job was cut short.
    afresh = overwrite and ledger.note("unfinished") != ledger.fingerprint
    due = [afresh or not record.finished for record in records]
    for record, is_due in zip(records, due, strict=True):
        if is_due and not overwrite and lexists(record.item.output):
            raise FileError(
                f"{record.item.output}: already exists, and is not what this input, model and options gave;"
                " use --overwrite to replace it"
            )
    for kind, path in job.products.items():
        check_free(path, overwrite or _is_ours(ledger, kind, path))
    if any(due) or job.products:
        job.check_model()
    the_map = map_of(sources) if job.needs_maps else None

    failed = {}
    if any(due):
        with open_workers(job, ray, report) as workers:
            for record, is_due in zip(records, due, strict=True):
                if is_due and (afresh or not record.current):
                    record.begin()
            if afresh:
                ledger.drop_note("density")
                ledger.drop_note("kinds")
            ledger.set_note("unfinished", ledger.fingerprint)
            _segment_all(job, list(map(SurveyFile, sources, records, due)), ledger, workers)
        ledger.drop_note("unfinished")  # needs no space on a full disk
        failed = workers.failed
    if ledger.is_temporary and failed:
        raise failed[sources[0].item.path]
    for folder in {record.item.output.parent for record in records}:
        sweep(folder)  # after workers that were killed

    summary, delivery, done = _summarise(records, due, failed, name)
    summary.written, summary.skipped = (summary.written, summary.skipped) if job.writes_points else ([], [])
    if job.products and done:
        _write_products(job, done, ledger, the_map, delivery, overwrite, report)
    if job.height or job.needs_maps:
        warn_if_ground_is_missing([record.cells for record in done], name)
    return summary


def _write_products(
    job: Job,
    done: list[FileRecord],
    ledger: Ledger,
    the_map: PointCloud | None,
    delivery: Delivery,
    overwrite: bool,
    report: Report,
) -> None:
    card = job.segmenter.card
    delivery.clearance, delivery.is_written = job.clearance, job.writes_points
    delivery.model = str(job.model) if isinstance(job.model, str | Path) and not job.kind else None
    for record in done:
        delivery.paths[record.item.name] = record.item.output if job.writes_points else record.item.path
        delivery.file_of_cells[record.cells.name] = record.item.name
    kinds = RunKinds(done, ledger, card.classes, card.catalogue.alike) if job.needs_kinds else None
    with ExitStack() as aside:
        if kinds and job.objects:
            # Drawing footprints keeps only one core busy, so the rasters are made meanwhile.
            aside.callback(on_its_own(_write_objects, job.objects, kinds, ledger, overwrite).result)
        if kinds and "report" in job.deliverables:
            delivery.kinds = describe_kinds(kinds.objects, kinds.points)
            delivery.unsorted = len(kinds.objects.filter(kind=0))
        if the_map is not None:
            lattice = job.lattice(the_map, ledger.settle_density(0.0))
            terrain = Terrain(lattice, [record.cells for record in done], done[0].terrain_cache)
            with ExitStack() as files:
                paths = job.deliverables.items()
                drafts = {kind: files.enter_context(_ours(ledger, kind, path, overwrite)) for kind, path in paths}
                write_deliverables(drafts, terrain, card.classes, delivery, False, report)
        elif "report" in job.deliverables:
            with _ours(ledger, "report", job.deliverables["report"], overwrite) as draft:
                write_report(draft, None, card.classes, delivery, False)


def _segment_all(job: Job, files: list[SurveyFile], ledger: Ledger, workers: Workers) -> None:
    if ledger.is_temporary:
        Survey(job, files, ledger, workers, shares_ids=False).run(separate=False)
        return

    items = [file.source.item for file in files]
    placed = {n: item for n, item in enumerate(items) if not has_own_frame(item)}
    found = workers.for_files("Surveying", placement_of, {item: (files[n].source,) for n, item in placed.items()})
    placements = {number: found[item] for number, item in placed.items() if item in found}
    alone = {number for number, item in enumerate(items) if files[number].is_due and item.path not in workers.failed}
    for family in families(placements):
        members = []
        for number in family.files:
            source = Source(items[number], job.read_options, family.meridian)
            members.append(SurveyFile(source, files[number].record, files[number].is_due, placements[number].points))
        if not alone.isdisjoint(family.files):
            # In local coordinates, files that overlap are different places.
            Survey(job, members, ledger, workers, shares_ids=True).run(job.separate or not family.on_map)
        alone.difference_update(family.files)

    if alone and job.needs_maps and not ledger.has_density:
        ledger.settle_density(_usual_density([files[number].source for number in sorted(alone)]))
    workers.for_files("Segmenting", _segment_alone, {items[n]: (files[n].record, ledger) for n in sorted(alone)})


def _segment_alone(job: Job, record: FileRecord, ledger: Ledger) -> None:
    """A room or a sweep, as one task."""
    if not record.finished:
        file, workers = SurveyFile(Source(record.item, job.read_options, holds_on=True), record), Workers.here(job)
        Survey(job, [file], ledger, workers, shares_ids=False).run(separate=False)
        for error in workers.failed.values():
            raise error


def _usual_density(sources: list[Source]) -> float:
    """A file that can't be read is left for its own task to report."""
    densities = []
    for source in sources[:: -(-len(sources) // _SAMPLED)]:
        with suppress(ProtopointError):
            densities.append(Pulses.union([Pulses.of(chunk) for chunk in source.chunks()]).density())
    densities = sorted(filter(None, densities)) or [0.0]
    return densities[len(densities) // 2]


def _summarise(
    records: list[FileRecord], due: list[bool], failed: dict[Path, ProtopointError], name: str
) -> tuple[RunSummary, Delivery, list[FileRecord]]:
    """With the records of the finished files."""
    summary, delivery, done = RunSummary(), Delivery(name), []
    for record, was_due in zip(records, due, strict=True):
        item = record.item
        if record.finished:
            receipt = record.note("receipt")
            summary.add(tally := Tally(**receipt["tally"]), receipt["shares_ids"])
            delivery.add(item.name, tally.points, tally.shares(), tally.unknown_objects, receipt["shares_ids"])
            delivery.add_encroachments(tally.encroachments, receipt["shares_ids"])
            (summary.written if was_due else summary.skipped).append(item.output)
            done.append(record)
        elif item.path in failed:
            summary.failed[item.path] = record.abandon(str(failed[item.path]))
            delivery.failed[item.name] = summary.failed[item.path].removeprefix(f"{item.path}: ")
    return summary, delivery, done


def _is_ours(ledger: Ledger, kind: str, path: Path) -> bool:
    """Whether this job wrote the file, and nobody has changed it."""
    return [ledger.fingerprint, stamp(path)] in (ledger.note(kind) or [])


@contextmanager
def _ours(ledger: Ledger, kind: str, path: Path, overwrite: bool) -> Iterator[Path]:
    """Where to write a file of the whole survey, so that a rerun may replace it."""
    ours = _is_ours(ledger, kind, path)
    with whole_file(path, overwrite or ours) as draft:
        yield draft
        ledger.set_note(kind, [[ledger.fingerprint, stamp(file)] for file in ([draft, path] if ours else [draft])])


def _write_objects(path: Path, kinds: RunKinds, ledger: Ledger, overwrite: bool) -> None:
    import polars as pl

    parts = []
    for number, record in enumerate(kinds.done):
        columns = {"scope": pl.lit(-1 if record.note("receipt")["shares_ids"] else number)}
        columns = columns if ledger.is_temporary else {"file": pl.lit(record.item.name)} | columns
        own = record.objects()
        own = with_kinds(own, kinds.of(number, own["id"].to_numpy()), kinds.classes)
        parts.append(own.with_columns(**columns))
    with _ours(ledger, "objects", path, overwrite) as draft:
        write_parts(draft, parts, keys=("scope", "id"))
