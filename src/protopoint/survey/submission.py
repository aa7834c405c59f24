"""A benchmark's scans into the layout that its server takes."""

from dataclasses import replace
from pathlib import Path

from protopoint.datasets import Scan, write_submission
from protopoint.datasets.submission import KINDS
from protopoint.errors import FileError, SettingError
from protopoint.io import read
from protopoint.segment.driver import label_points
from protopoint.support.progress import Report
from protopoint.survey.job import Job
from protopoint.survey.plan import FilePair
from protopoint.survey.source import Source
from protopoint.survey.summary import RunSummary, Tally
from protopoint.survey.workers import open_workers
from protopoint.vocabulary.points import Points


def submit(
    job: Job, items: list[FilePair], kind: str, output: Path, overwrite: bool, ray: str | None, report: Report
) -> RunSummary:
    if kind not in KINDS:
        raise SettingError(f"--submission {kind}: is not one of {', '.join(KINDS)}")
    if job.objects or job.options.keep_classes or job.options.only_unclassified:
        raise SettingError("--submission doesn't go with --objects, --keep-classes or --only-unclassified")
    if job.height or job.deliverables or job.options.freeze:
        raise SettingError("--submission doesn't go with --freeze, --height, --report or rasters")
    if not overwrite and output.is_dir() and any(output.iterdir()):
        raise FileError(f"{output}: is not empty; choose a new folder for a submission, or use --overwrite")
    # The servers have no unknown, and a point that was marked so would be lost to its object.
    job = replace(job, options=replace(job.options, false_alarm=0))
    calls = {item: (item, kind, output) for item in items}
    with open_workers(job, ray, report) as workers:
        # What is wrong with the first, such as the model's classes, is likely wrong with all.
        done = workers.for_files("Checking", _submit_scan, {items[0]: calls.pop(items[0])})
        if done:
            done |= workers.for_files("Segmenting", _submit_scan, calls)
    summary = RunSummary(failed={path: str(error) for path, error in workers.failed.items()})
    for path, tally in done.values():
        summary.written.append(path)
        summary.add(tally)
    return summary


def _submit_scan(job: Job, item: FilePair, kind: str, output: Path) -> tuple[Path, Tally]:
    scan = item.scan or Scan(item.name, item.path, item.name, lambda: read(item.path, job.read_options))
    source, tally = Source(replace(item, scan=scan), job.read_options), Tally()
    cloud = job.admit(source, next(source.chunks()))
    result = label_points(job.segmenter, Points.of(cloud))
    tally.add(result)
    return write_submission(output, kind, scan, result, overwrite=True), tally
