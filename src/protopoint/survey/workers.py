"""Runs a task for each file, here or on a Ray cluster. A file that fails is noted, and the rest go on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from protopoint.errors import ProtopointError
from protopoint.progress import Report
from protopoint.survey.cluster import open_cluster
from protopoint.survey.job import Calls, Job, Outcomes, Task
from protopoint.survey.plan import FilePair

_SMALL_FILE = 4_000_000  # bytes; such files get a thread each, and larger ones all threads in turn


@dataclass
class Workers:
    run: Callable[[Task, Calls], Outcomes]
    report: Report
    failed: dict[Path, str] = field(default_factory=dict)

    def each(self, stage: str, task: Task, calls: Calls) -> dict[FilePair, Any]:
        """What `task(job, *arguments)` gave for each file that didn't fail."""
        found = {}
        for done, (item, outcome) in enumerate(self.run(task, calls), 1):
            if isinstance(outcome, ProtopointError):
                self.failed[item.path] = str(outcome)
            else:
                found[item] = outcome
            self.report(stage, done, len(calls))
        return found


@contextmanager
def open_workers(job: Job, ray: str | None, report: Report) -> Iterator[Workers]:
    segmenter = job.segmenter  # a wrong model or option is the run's fault, not each file's
    if ray is not None:
        with open_cluster(job, ray) as run:
            yield Workers(run, report)
        return

    def run_here(task: Task, calls: Calls) -> Outcomes:
        def call(item: FilePair) -> tuple[FilePair, Any]:
            return item, job.attempt(task, item, calls[item])

        large = {item: None for item in calls if item.path.is_file() and item.path.stat().st_size > _SMALL_FILE}
        small = [item for item in calls if item not in large]
        with segmenter.threads():
            yield from segmenter.run(call, small)
        yield from map(call, large)

    yield Workers(run_here, report)
