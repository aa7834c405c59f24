"""One ready model for all of a survey's files."""

from contextlib import suppress
from dataclasses import replace

from protopoint.errors import ProtopointError
from protopoint.model.choice import Vote, ready_model
from protopoint.model.verdict import Verdict
from protopoint.survey.job import Job
from protopoint.survey.plan import FilePair
from protopoint.survey.source import Source


def with_ready_model(job: Job, items: list[FilePair]) -> Job:
    """That of the commonest kind among a few files. Each file's own task refuses it if it is of another, or damaged."""

    def judge(item: FilePair) -> Verdict | None:
        with suppress(ProtopointError):
            return Source(item, job.read_options).verdict()
        return None

    vote = Vote.among(items, judge)
    kind = ready_model(vote.winner, of_others=len(items) > 1) if vote.verdicts else "aerial"
    return replace(job, model=kind, kind=kind)
