"""One ready model for all of a survey's files."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from protopoint.errors import ProtopointError
from protopoint.model.choice import Verdict, commonest, spread, telling
from protopoint.survey.job import Job
from protopoint.survey.plan import FilePair
from protopoint.survey.source import Source


def with_ready_model(job: Job, items: list[FilePair]) -> Job:
    """That of the commonest kind among a few files. Each file's own task refuses it if it is of another, or damaged."""

    def verdicts() -> Iterator[Verdict]:
        for item in spread(items):
            with suppress(ProtopointError):
                yield Source(item, job.options).verdict

    told = list(telling(verdicts()))
    kind = commonest(told).ready_model(of_others=len(items) > 1) if told else "aerial"
    return replace(job, model=kind, kind=kind)
