"""Many files into a folder, skipping what an earlier run finished."""

from os.path import lexists
from pathlib import Path

from protopoint.errors import FileError
from protopoint.instances.export import write_parts
from protopoint.io.atomic import check_free, sweep, whole_file
from protopoint.progress import Report
from protopoint.survey.job import Job
from protopoint.survey.ledger import FileRecord, RecordFolder, open_ledger, stamp
from protopoint.survey.plan import FilePair
from protopoint.survey.summary import RunSummary, Tally
from protopoint.survey.workers import open_workers


def segment_folder(
    job: Job, items: list[FilePair], output: Path, overwrite: bool, ray: str | None, report: Report
) -> RunSummary:
    records = [FileRecord.of(item, output, job.fingerprint, overwrite) for item in items]
    with open_ledger(output) as ledger:
        # With overwrite everything is done again, unless this same job was cut short.
        afresh = overwrite and ledger.note("unfinished") != job.fingerprint
        skipped = {number for number, record in enumerate(records) if not afresh and record.finished}
        due = [record for number, record in enumerate(records) if number not in skipped]
        if not overwrite and (taken := [record.item.output for record in due if lexists(record.item.output)]):
            raise FileError(
                f"{taken[0]}: already exists, and is not what this input, model and options gave;"
                " use --overwrite to replace it"
            )
        if job.objects:
            check_free(job.objects, overwrite or _is_ours(job, ledger))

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

        done = []
        for number, record in enumerate(records):
            if record.finished:
                receipt = record.note("receipt")
                summary.add(Tally(**receipt["tally"]), receipt["shares_ids"])
                (summary.skipped if number in skipped else summary.written).append(record.item.output)
                done.append((record, receipt["shares_ids"]))
            elif record.item.path in summary.failed:
                summary.failed[record.item.path] = record.abandon(summary.failed[record.item.path])
        if job.objects and done:
            _write_objects(job, job.objects, done, ledger, overwrite)
    return summary


def _is_ours(job: Job, ledger: RecordFolder) -> bool:
    """Whether this job wrote the list of objects, and nobody has changed it."""
    return job.objects is not None and [job.fingerprint, stamp(job.objects)] in (ledger.note("objects") or [])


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
    ours = _is_ours(job, ledger)
    with whole_file(path, overwrite or ours) as draft:
        write_parts(draft, parts, keys=("scope", "id"))
        ledger.set_note("objects", [[job.fingerprint, stamp(file)] for file in ([draft, path] if ours else [draft])])
