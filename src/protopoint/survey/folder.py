"""Many files into a folder, skipping what an earlier run finished."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from os.path import lexists
from pathlib import Path

from protopoint.errors import FileError
from protopoint.io.atomic import check_free, sweep, whole_file
from protopoint.products.deliverables import write_deliverables
from protopoint.products.export import write_parts
from protopoint.products.report import Delivery
from protopoint.products.terrain import Terrain
from protopoint.progress import Report
from protopoint.survey.job import Job
from protopoint.survey.lattice import shared_lattice, survey_density
from protopoint.survey.ledger import FileRecord, RecordFolder, open_ledger, stamp
from protopoint.survey.plan import FilePair
from protopoint.survey.summary import RunSummary, Tally
from protopoint.survey.workers import open_workers


def segment_folder(
    job: Job, items: list[FilePair], name: str, output: Path, overwrite: bool, ray: str | None, report: Report
) -> RunSummary:
    """`name` is the survey's, for messages and the report."""
    replaces = overwrite or not job.writes_points  # with no points, the folder holds nothing of the user's
    records = [FileRecord.of(item, output, job.fingerprint, replaces) for item in items]
    with open_ledger(output) as ledger:
        # With overwrite everything is done again, unless this same job was cut short.
        afresh = overwrite and ledger.note("unfinished") != job.fingerprint
        skipped = {number for number, record in enumerate(records) if not afresh and record.finished}
        due = [record for number, record in enumerate(records) if number not in skipped]
        if not replaces and (taken := [record.item.output for record in due if lexists(record.item.output)]):
            raise FileError(
                f"{taken[0]}: already exists, and is not what this input, model and options gave;"
                " use --overwrite to replace it"
            )
        for kind, path in {"objects": job.objects, **job.deliverables}.items():
            if path:
                check_free(path, overwrite or _is_ours(job, ledger, kind, path))
        lattice = None
        if job.needs_terrain:
            # Finished files have their cells on the lattice of the run that made them.
            known = ledger.note("density") or [None]
            if afresh or known[0] != job.fingerprint:
                ledger.set_note("density", known := [job.fingerprint, survey_density(job, items)])
            job = replace(job, density=known[1])
            lattice = shared_lattice(job, items) if job.deliverables else None

        summary = RunSummary()
        if due:
            with open_workers(job, ray, report) as workers:
                from protopoint.survey.survey import Survey

                for record in due:
                    if afresh or not record.current or not record.scratch.folder.exists():
                        record.begin()
                ledger.set_note("unfinished", job.fingerprint)
                Survey(job, records, set(skipped), workers).run(output)
            ledger.drop_note("unfinished")  # needs no space on a full disk
            summary.failed = workers.failed
        for folder in {item.output.parent for item in items}:
            sweep(folder)  # after workers that were killed

        done, delivery = [], Delivery(name)
        for number, record in enumerate(records):
            if record.finished:
                receipt = record.note("receipt")
                summary.add(tally := Tally(**receipt["tally"]), receipt["shares_ids"])
                delivery.add(
                    record.item.name, tally.points, tally.shares(), tally.unknown_objects, receipt["shares_ids"]
                )
                (summary.skipped if number in skipped else summary.written).append(record.item.output)
                done.append((record, receipt["shares_ids"]))
            elif record.item.path in summary.failed:
                summary.failed[record.item.path] = record.abandon(summary.failed[record.item.path])
                delivery.failed[record.item.name] = summary.failed[record.item.path].removeprefix(
                    f"{record.item.path}: "
                )
        if job.objects and done:
            _write_objects(job, job.objects, done, ledger, overwrite)
        if lattice and done:
            terrain = Terrain(lattice, [record.cells for record, _ in done], records[0].terrain_cache)
            with ExitStack() as files:
                paths = job.deliverables.items()
                drafts = {kind: files.enter_context(_ours(job, ledger, kind, path, overwrite)) for kind, path in paths}
                write_deliverables(drafts, terrain, job.segmenter.card.classes, delivery, False, report)
    return summary


def _is_ours(job: Job, ledger: RecordFolder, kind: str, path: Path) -> bool:
    """Whether this job wrote the file, and nobody has changed it."""
    return [job.fingerprint, stamp(path)] in (ledger.note(kind) or [])


@contextmanager
def _ours(job: Job, ledger: RecordFolder, kind: str, path: Path, overwrite: bool) -> Iterator[Path]:
    """Where to write a file of the whole survey, so that a rerun may replace it."""
    ours = _is_ours(job, ledger, kind, path)
    with whole_file(path, overwrite or ours) as draft:
        yield draft
        ledger.set_note(kind, [[job.fingerprint, stamp(file)] for file in ([draft, path] if ours else [draft])])


def _write_objects(
    job: Job, path: Path, done: list[tuple[FileRecord, bool]], ledger: RecordFolder, overwrite: bool
) -> None:
    import polars as pl

    parts = [
        pl.read_ipc(record.objects.read_bytes()).with_columns(
            file=pl.lit(record.item.name), scope=pl.lit(-1 if shares_ids else number)
        )
        for number, (record, shares_ids) in enumerate(done)
    ]
    with _ours(job, ledger, "objects", path, overwrite) as draft:
        write_parts(draft, parts, keys=("scope", "id"))
