"""The labels that the user's strokes start from: a model's answers, the file's own, or none."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from protopoint.errors import DataError
from protopoint.model.model import Model
from protopoint.segment.driver import label_points
from protopoint.support.progress import Report
from protopoint.teach.spread import UNMARKED
from protopoint.viewer.delivered import has_codes_of, is_delivered, run_field, threshold_between
from protopoint.viewer.legend import Legend
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.kept import earlier_fields, input_class_of, written_class_of
from protopoint.vocabulary.points import Points
from protopoint.vocabulary.result import TAUGHT_FIELD, Result

Origin = Literal["model", "file", "none"]
_FILE_CONFIDENCE = 99
_ANSWER_FIELDS = "nearest_class", "confidence", "unknown_score"


@dataclass(frozen=True)
class Marks:
    """The user's own labels."""

    codes: np.ndarray  # int32, or UNMARKED
    taught: np.ndarray  # bool: the label is a lesson, too

    @staticmethod
    def in_file(cloud: PointCloud, classes: ClassSet | None) -> "Marks":
        """What was edited since protopoint wrote the file, in the viewer or in any other program."""
        codes, taught = np.full(len(cloud), UNMARKED, np.int32), np.zeros(len(cloud), bool)
        written = written_class_of(cloud, classes or ClassSet.from_labels([2], cloud.asprs))
        if written is not None and cloud.label is not None:
            edited = (written >= 0) & (cloud.label != written) & (cloud.label >= 0)
            codes[edited], taught = cloud.label[edited], edited & (cloud.fields.get(TAUGHT_FIELD, 0) != 0)
        return Marks(codes, taught)

    @property
    def lessons(self) -> np.ndarray:
        return np.where(self.taught, self.codes, np.int32(UNMARKED))


class Answers(NamedTuple):
    """A model's own, whether or not the page shows them."""

    model: Model
    result: Result

    @staticmethod
    def of(model: Model, points: Points, false_alarm: float | None, report: Report) -> "Answers":
        return Answers(model, label_points(model.segmenter(false_alarm=false_alarm), points, report))


@dataclass(frozen=True)
class Baseline:
    """An entry for each point."""

    codes: np.ndarray  # uint16, as the legend has them
    label: np.ndarray  # the same, as a saved file has them
    nearest: np.ndarray
    confidence: np.ndarray
    unknown_score: np.ndarray  # NaN where no model has looked
    instance: np.ndarray
    kept: np.ndarray  # bool: the file's label stands, by `segment`'s rules, whatever is learnt
    origin: Origin = "none"
    model: Model | None = None  # that knows these classes
    threshold: float = np.inf  # of the unknown score
    is_delivered: bool = False  # these are the answers that `segment` wrote to the file

    @property
    def is_scored(self) -> bool:
        """Whether a model has looked, so that a point with no class is unknown and not just unlabelled."""
        return self.model is not None or self.is_delivered

    @staticmethod
    def blank(count: int, legend: Legend) -> "Baseline":
        codes, scores = np.full(count, legend.blank, np.uint16), np.full(count, np.nan, np.float32)
        zeros = [np.zeros(count, dtype) for dtype in (np.uint8, np.uint32, bool)]
        return Baseline(codes, codes, codes, zeros[0], scores, zeros[1], zeros[2])

    @staticmethod
    def of_result(result: Result, model: Model) -> "Baseline":
        answers = result.label, result.nearest_class, result.confidence, result.unknown_score, result.instance
        codes, kept = result.class_code.astype(np.uint16), np.zeros(len(result), bool)
        return Baseline(codes, *answers, kept, "model", model, result.threshold)

    @staticmethod
    def of_file(cloud: PointCloud, legend: Legend, edited: np.ndarray, usual_threshold: float) -> "Baseline":
        assert cloud.label is not None
        codes, sure = legend.read(cloud.label), np.full(len(cloud), _FILE_CONFIDENCE, np.uint8)
        label = np.where(cloud.label < 0, legend.blank, cloud.label)
        empty = Baseline.blank(len(cloud), legend)
        found = replace(empty, codes=codes, label=label, nearest=codes, confidence=sure, origin="file")
        if not (names := earlier_fields(cloud)):
            return found
        delivered, is_saved = is_delivered(cloud), TAUGHT_FIELD in cloud.fields
        nearest, confidence, scores = (run_field(cloud, name) for name in _ANSWER_FIELDS)
        nearest = legend.read(nearest) if nearest is not None and (delivered or is_saved) else codes
        scores = empty.unknown_score if scores is None else scores.astype(np.float32)

        # Clutter is written with no class, as what is unknown is. Only the score tells them apart.
        clutter = [code for code, name in legend.names.items() if legend.classes and name in legend.classes.clutter]
        is_blank, may_be_clutter, threshold = codes == legend.blank, np.isin(nearest, clutter), np.inf
        if delivered:
            telling = ~may_be_clutter & ~edited
            threshold = threshold_between(scores[telling], is_blank[telling], usual_threshold)

        instance = cloud.fields.get(names.get("instance", ""), cloud.instance)
        # Another program's edit leaves a point in the object of its old class. The viewer's sets the nearest class too.
        stale = edited & (nearest != codes) if is_saved else edited
        return replace(
            found,
            codes=np.where(is_blank & may_be_clutter & ~(scores > threshold), nearest, codes),
            nearest=nearest,
            confidence=sure if confidence is None else confidence.astype(np.uint8),
            unknown_score=scores,
            threshold=threshold,
            is_delivered=delivered,
            instance=found.instance if instance is None else np.where(stale, 0, instance).astype(np.uint32),
        )

    def keeping(self, kept: np.ndarray, cloud: PointCloud, legend: Legend) -> "Baseline":
        if cloud.label is None or not kept.any():
            return self
        codes = np.where(kept, legend.read(cloud.label), self.codes)
        instance = np.where(codes == self.codes, self.instance, 0)
        return replace(self, codes=codes, label=np.where(kept, cloud.label, self.label), instance=instance, kept=kept)

    def taking(self, other: "Baseline", where: np.ndarray) -> "Baseline":
        """With the other's answers for these points. They join the objects that their fellows there have here."""
        ids = np.arange(other.instance.max() + 1, dtype=np.uint32) + self.instance.max()
        fellows = ~where & (self.codes == other.codes) & (self.instance > 0)
        ids[other.instance[fellows]] = self.instance[fellows]
        ids[0] = 0
        other = replace(other, instance=ids[other.instance])
        names = "codes", "label", "nearest", "confidence", "instance", "kept"
        taken: dict = {name: np.where(where, getattr(other, name), getattr(self, name)) for name in names}
        return replace(self, **taken)


@dataclass(frozen=True)
class Start:
    """A scan before any of the journal's strokes."""

    legend: Legend
    baseline: Baseline
    marks: Marks  # the file's
    answers: Answers | None


def usual_origin(cloud: PointCloud) -> Origin:
    """A cloud that protopoint wrote opens as it was written."""
    return "file" if cloud.label is not None and earlier_fields(cloud) else "model"


def open_scan(
    cloud: PointCloud,
    points: Points,
    answers: Answers | None,
    origin: Origin,
    classes: ClassSet | None,
    kept: np.ndarray | None = None,
) -> Start:
    """`kept` says where the file's labels stand against the model's. By default `segment`'s rules do."""
    own = answers.model.classes if answers else None
    marks = Marks.in_file(cloud, classes or own)
    edited, placed = marks.codes != UNMARKED, np.isfinite(points.xyz).all(axis=1)

    def with_file_codes(legend: Legend, where: np.ndarray) -> Legend:
        names = {**cloud.class_names, **Legend.of(classes, cloud.asprs).names}
        return legend if cloud.label is None else legend.with_codes(np.unique(cloud.label[where]).tolist(), names)

    if origin == "model":
        if answers is None:
            raise DataError(f"{cloud.name}: no model is at hand to label it; name one with --model")
        model, result = answers
        if kept is None:
            kept = (result.keeping(cloud).label != result.label) & ~edited
        legend = Legend.of(own, cloud.asprs)
        legend = with_file_codes(legend.with_classes(classes) if classes else legend, (kept & placed) | edited)
        baseline = Baseline.of_result(result, model).keeping(kept, cloud, legend)
    elif origin == "file":
        if cloud.label is None:
            raise DataError(f"{cloud.name}: has no labels to start from; name their field with --label-field")
        legend = with_file_codes(_file_legend(cloud, own, classes), placed | edited)
        baseline = Baseline.of_file(cloud, legend, edited, answers.result.threshold if answers else np.inf)
        if answers and legend.has(answers.model.classes):
            baseline = replace(baseline, model=answers.model)
    else:
        legend = with_file_codes(Legend.of(classes, cloud.asprs), edited)
        baseline = Baseline.blank(len(cloud), legend)
        if answers:
            baseline = replace(baseline, instance=answers.result.instance)
    if (withheld := cloud.withheld()) is not None:
        baseline = baseline.keeping(baseline.kept | withheld, cloud, legend)
    marks.codes[edited] = legend.read(marks.codes[edited])
    return Start(legend, baseline, replace(marks, taught=marks.taught & (marks.codes != legend.blank)), answers)


def _file_legend(cloud: PointCloud, own: ClassSet | None, classes: ClassSet | None) -> Legend:
    """`own` are the model's classes. In a delivered file they name the labels, and `classes` the input's."""
    if not (own and has_codes_of(cloud, own)):
        return Legend.of(classes, cloud.asprs)
    if classes and is_delivered(cloud):
        return Legend.of(own, cloud.asprs).with_classes(classes)
    return Legend.of(classes or own, cloud.asprs)


def before_marks(cloud: PointCloud, points: Points, start: Start) -> Baseline:
    """What a file's labels were before the user's own took their place. The viewer's files don't hold that."""
    legend, model, label = start.legend, start.baseline.model, input_class_of(cloud)
    assert legend.classes
    origin: Origin = "none"
    if TAUGHT_FIELD not in cloud.fields:  # edited in another program
        origin, label = "file", written_class_of(cloud, legend.classes)
    elif model and np.isfinite(start.baseline.unknown_score).any():
        origin = "model"
    elif label is not None and np.mean(label == cloud.label) > 0.5:
        origin = "file"
    original = replace(cloud, label=label, instance=None, fields={})
    found = open_scan(original, points, start.answers, origin, legend.classes).baseline
    codes = legend.read(found.codes)
    return replace(found, codes=codes, label=np.where(codes == legend.blank, legend.blank, found.label))
