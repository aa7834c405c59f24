"""Many files into a folder, skipping what an earlier run finished."""

from pathlib import Path

from protopoint.instances.export import write_parts
from protopoint.io.atomic import check_free, whole_file
from protopoint.progress import Report
from protopoint.survey.job import Job
from protopoint.survey.ledger import FOLDER, FileRecord, RecordFolder, stamp
from protopoint.survey.plan import FilePair
from protopoint.survey.summary import RunSummary, Tally
from protopoint.survey.workers import open_workers


def segment_folder(
    job: Job, items: list[FilePair], output: Path, overwrite: bool, ray: str | None, report: Report
) -> RunSummary:
    ledger = RecordFolder(output / FOLDER)
    entries = [FileRecord.of(item, output, job.fingerprint, overwrite) for item in items]
    # With overwrite everything is done again, unless this same job was cut short.
    afresh = overwrite and ledger.note("unfinished") != job.fingerprint
    skipped = {number for number, entry in enumerate(entries) if not afresh and entry.finished}
    due = [entry for number, entry in enumerate(entries) if number not in skipped]
    for entry in due:
        entry.check_free()
    if job.objects:
        check_free(job.objects, overwrite or _is_ours(job, ledger))

    summary = RunSummary()
    if due:
        with open_workers(job, ray, report) as workers:
            from protopoint.survey.survey import Survey

            for entry in due:
                if afresh or not entry.current or not entry.scratch.folder.exists():
                    entry.begin()
            ledger.set_note("unfinished", job.fingerprint)
            Survey(job, entries, set(skipped), workers).run(output)
        ledger.drop_note("unfinished")  # needs no space on a full disk
        summary.failed = workers.failed

    done = []
    for number, entry in enumerate(entries):
        if entry.finished:
            receipt = entry.note("receipt")
            summary.add(Tally(**receipt["tally"]), receipt["shares_ids"])
            (summary.skipped if number in skipped else summary.written).append(entry.item.output)
            done.append((entry, receipt["shares_ids"]))
        elif entry.item.path in summary.failed:
            summary.failed[entry.item.path] = entry.abandon(summary.failed[entry.item.path])
    if not done and not any(ledger.folder.glob("*/")):
        ledger.clear()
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
        pl.read_ipc(entry.objects.read_bytes()).with_columns(
            file=pl.lit(entry.item.name), scope=pl.lit(-1 if shares_ids else number)
        )
        for number, (entry, shares_ids) in enumerate(done)
    ]
    ours = _is_ours(job, ledger)
    with whole_file(path, overwrite or ours) as draft:
        write_parts(draft, parts, keys=("scope", "id"))
        ledger.set_note("objects", [[job.fingerprint, stamp(file)] for file in ([draft, path] if ours else [draft])])
