"""Runs tasks, here or on a Ray cluster. A file that fails is noted, and the rest go on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from protopoint.errors import ProtopointError
from protopoint.segment.driver import in_threads
from protopoint.support.progress import Report, silent
from protopoint.survey.cluster import open_cluster
from protopoint.survey.job import Call, Job, Task
from protopoint.survey.plan import FilePair

_SMALL_FILE = 4_000_000  # bytes; such files get a thread each, and larger ones all threads in turn


@dataclass
class Workers:
    run: Callable[[Task, list[Call]], Iterator[Any]]  # in order, what each call gave or the error that stopped it
    report: Report = silent
    is_remote: bool = False
    failed: dict[Path, ProtopointError] = field(default_factory=dict)

    @staticmethod
    def here(job: Job, report: Report = silent) -> "Workers":
        def run(task: Task, calls: list[Call]) -> Iterator[Any]:
            return in_threads(job.segmenter, lambda call: job.attempt(task, call), calls, [c.is_large for c in calls])

        return Workers(run, report)

    def for_files(self, stage: str, task: Task, calls: dict[FilePair, tuple[Any, ...]]) -> dict[FilePair, Any]:
        """What `task(job, *arguments)` gave for each file that didn't fail."""
        return dict(self.as_done(stage, task, calls))

    def as_done(self, stage: str, task: Task, calls: dict[FilePair, tuple[Any, ...]]) -> Iterator[tuple[FilePair, Any]]:
        outcomes = self.run(task, [Call(str(item.path), calls[item], _is_large(item.path)) for item in calls])
        for done, (item, outcome) in enumerate(zip(calls, outcomes, strict=True), 1):
            if isinstance(outcome, ProtopointError):
                self.failed[item.path] = outcome
            else:
                yield item, outcome
            if len(calls) > 1 or self.is_remote:
                self.report(stage, done, len(calls))

    def for_tiles(self, method: str, calls: list[tuple[Any, ...]], large: Sequence[bool]) -> Iterator[Any]:
        """The driver's `Runner`. A tile that fails raises its error."""
        named = [Call("a tile", (method, *call), is_large) for call, is_large in zip(calls, large, strict=True)]
        for outcome in self.run(_call_segmenter, named):
            if isinstance(outcome, ProtopointError):
                raise outcome
            yield outcome


def _call_segmenter(job: Job, method: str, *arguments: Any) -> Any:
    with job.segmenter.threads():
        return getattr(job.segmenter, method)(*arguments)


def _is_large(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > _SMALL_FILE


@contextmanager
def open_workers(job: Job, ray: str | None, report: Report) -> Iterator[Workers]:
    job.segmenter  # noqa: B018 (a wrong model or option is the run's fault, not each file's)
    if ray is None:
        yield Workers.here(job, report)
        return
    with open_cluster(job, ray) as run:
        yield Workers(run, report, is_remote=True)
