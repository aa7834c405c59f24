"""Segments each sweep of a bag, as it streams into another."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from protopoint.errors import SettingError
from protopoint.io.atomic import check_outputs, whole_file
from protopoint.io.bags import Bag, open_bag
from protopoint.model.choice import Vote, ready_model
from protopoint.model.classifier.sample import unstated_in
from protopoint.model.verdict import FEWEST, Verdict
from protopoint.products.table import object_table
from protopoint.ros.messages import box_markers, labelled_cloud
from protopoint.ros.writing import check_bag_output, open_bag_writer
from protopoint.support.other_threads import blas_threads
from protopoint.support.progress import Report
from protopoint.support.safe_text import without_formulas
from protopoint.survey.job import Job
from protopoint.survey.source import ahead
from protopoint.survey.summary import RunSummary, Tally
from protopoint.vocabulary.asprs import in_codes
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

_ASKED = 8  # the first sweeps, among which some tell the bag's kind


class _Sweep(NamedTuple):
    number: int
    message: Any
    cloud: PointCloud
    result: Result


@blas_threads(1)
def segment_bag(
    job: Job, path: Path, output: Path | None, inputs: list[Path | None], overwrite: bool, report: Report
) -> RunSummary:
    """The labelled clouds go to <topic>/labelled, and their boxes to <topic>/boxes. `inputs` are never replaced."""
    _check_options(job)
    check_outputs([output, job.objects], [*inputs, *(path.iterdir() if path.is_dir() else [path])], overwrite)
    with open_bag(path) as bag, ExitStack() as files:
        topic, summary = bag.topic(job.read_options.topic), RunSummary()
        added = f"{topic}/labelled", f"{topic}/boxes"
        if output:
            check_bag_output(output, bag.is_ros1)
            if not bag.reader.topics.keys().isdisjoint(added):
                raise SettingError(f"{path}: has {added[0]} or {added[1]} already; segment the original bag instead")
        if job.model is None:
            summary.ready_model = _ready_model(job, bag, topic)
            job = replace(job, model=summary.ready_model)

        writer = output and files.enter_context(open_bag_writer(output, bag, overwrite))
        draft = job.objects and files.enter_context(whole_file(job.objects, overwrite))
        table = draft and files.enter_context(draft.open("wb"))
        messages = files.enter_context(closing(ahead(_segmented(job, bag, topic))))
        for (connection, time, data), sweep in messages:
            if writer:
                writer.copy(connection, time, data)
            if sweep is None:
                continue
            if writer:
                written = in_codes(job.codes, sweep.cloud, sweep.result)
                writer.add(added[0], time, labelled_cloud(sweep.message, written, writer.new))
                writer.add(added[1], time, box_markers(sweep.message, sweep.cloud, sweep.result, writer.new))
            if table:
                _rows_of(sweep).write_csv(table, include_header=not sweep.number, quote_style="non_numeric")
            tally = Tally()
            tally.add(sweep.result)
            summary.add(tally)
            report("Segmenting", sweep.number + 1, bag.topics()[topic])
    summary.written = [output] if output else []
    return summary


def _check_options(job: Job) -> None:
    asked = {"height": job.height, "clearance": job.clearance, "sweep": job.read_options.sweep is not None}
    if refused := [*job.deliverables, *(name for name, is_asked in asked.items() if is_asked)]:
        raise SettingError(f"--{refused[0]} is not for segmenting a bag, which gives a bag and a table of objects")
    if job.objects and job.objects.suffix.lower() != ".csv":
        raise SettingError(f"{job.objects}: a bag's sweeps are on no one map, so their objects are written as .csv")


def _ready_model(job: Job, bag: Bag, topic: str) -> str:
    first = range(min(bag.topics()[topic], _ASKED))
    vote = Vote.among(first, lambda number: Verdict.of([bag.cloud(topic, number, job.read_options)]))
    return ready_model(vote.winner)


class _Leveller:
    """Levels each sweep by itself, since a scanner may sway. A sweep that tells nothing follows the one before."""

    def __init__(self, kind: str | None) -> None:
        self.kind = kind
        self.up: str | None = None
        self.is_first, self.has_said = True, False

    def __call__(self, cloud: PointCloud) -> PointCloud:
        if not unstated_in(cloud):
            return cloud
        verdict = Verdict.of([cloud], self.kind)
        if verdict.points >= FEWEST:
            is_told = bool(verdict.kind) and not verdict.doubt
            # Only the first sweep can be refused, since an odd one must not stop the run.
            if self.is_first or (is_told and verdict.up and not self.has_said):
                self.has_said = bool(verdict.accepted_up())
            self.is_first = False
            if is_told:
                self.up = verdict.up
        return cloud.with_up(self.up)


def _segmented(job: Job, bag: Bag, topic: str) -> Iterator[tuple[tuple[Any, int, bytes], _Sweep | None]]:
    """Every message, and for those of the topic, their results."""
    from protopoint.segment.driver import label_cloud

    numbers, level = count(), _Leveller(job.segmenter.card.scan_kind)
    for record in bag.messages():
        connection, _, data = record
        if connection.topic != topic:
            yield record, None
            continue
        message, cloud = bag.sweep(data, number := next(numbers), job.read_options)
        cloud = level(cloud)
        yield record, _Sweep(number, message, cloud, label_cloud(job.segmenter, cloud))


def _rows_of(sweep: _Sweep) -> Any:
    """Kinds are left out, since their numbers would differ from sweep to sweep."""
    import polars as pl

    stamp = sweep.message.header.stamp
    when = {"sweep": pl.lit(sweep.number), "stamp": pl.lit(stamp.sec * 10**9 + stamp.nanosec, pl.Int64)}
    return without_formulas(object_table(sweep.cloud, sweep.result).drop("kind").with_columns(**when))
