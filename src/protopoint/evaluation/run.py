"""The two ways in: run a model on labelled scans, or read what some tool made of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from protopoint.datasets import Dataset, Scan, open_dataset
from protopoint.errors import DataError
from protopoint.evaluation.predictions import PredictedFiles, SavedLabels
from protopoint.evaluation.scorecard import Scorecard
from protopoint.evaluation.scores import Scores
from protopoint.io import ReadOptions
from protopoint.support.progress import Report, silent
from protopoint.support.safe_text import printable
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

Data = Dataset | str | Path | PointCloud | Iterable[str | Path | PointCloud]
Classes = ClassSet | str | Path | None


class Predictor(Protocol):
    @property
    def classes(self) -> ClassSet: ...
    def segment(self, cloud: PointCloud, /) -> Result: ...


@dataclass(frozen=True)
class PerScanApf:
    """APF's Eq. 13 as published, for evaluation only: a point's score then depends on the rest of its scan."""

    model: Predictor

    @property
    def classes(self) -> ClassSet:
        return self.model.classes

    def segment(self, cloud: PointCloud, /, **options: Any) -> Result:
        result = self.model.segment(cloud, **options | {"unknown_method": "apf"})
        sums = 1 - result.unknown_score  # over the calibrated divisor, which cancels
        return replace(result, unknown_score=1 - sums / np.fmax.reduce(sums, initial=1e-30))


def evaluate(
    model: Predictor,
    data: Data,
    *,
    classes: Classes = None,
    split: str | None = None,
    options: ReadOptions | None = None,
    report: Report = silent,
    beside: Scores | None = None,
    **segment_options: Any,
) -> Scores:
    """Scores on `classes`, by default the model's own, or a `Dataset`'s.

    For a report that sets this model `beside` another's scores, it takes their classes and draws the same scans.
    """
    classes = beside.classes if beside else classes
    if classes is None and not isinstance(data, Dataset):
        classes = model.classes
    dataset = _opened(data, classes, split, options)
    if (dataset.classes.encode(np.array(model.classes.codes)) < 0).all():
        written = ", ".join(map(str, model.classes.codes))
        raise DataError(f"the classes to score have none of the codes that the model writes ({written})")

    def predict(_: Scan, cloud: PointCloud) -> SavedLabels:
        blind = replace(cloud, label=None, instance=None)  # so that no rule can keep a true label
        return SavedLabels.of_result(model.segment(blind, **segment_options), dataset.classes)

    return _score(dataset, predict, report, beside)


def evaluate_predictions(
    predictions: str | Path,
    data: Data,
    *,
    classes: Classes = None,
    split: str | None = None,
    options: ReadOptions | None = None,
    report: Report = silent,
    prediction_field: str | None = None,
    beside: Scores | None = None,
) -> Scores:
    """`predictions` is a file, or a folder with a file named after each scan. `options` are for the truth."""
    classes = beside.classes if beside else classes
    dataset = _opened(data, classes, split, options)
    if classes is None and dataset.made_up_codes:
        raise DataError(f"{dataset.scans[0].name}: its labels are words; --classes must give each its predicted code")
    return _score(dataset, PredictedFiles(Path(predictions), dataset, prediction_field).read, report, beside)


def _opened(data: Data, classes: Classes, split: str | None, options: ReadOptions | None) -> Dataset:
    if not isinstance(data, Dataset):
        return open_dataset(data, classes=classes, split=split, options=options)
    if isinstance(classes, str | Path):
        classes = ClassSet.read(classes, data.classes.asprs)
    return replace(data, classes=classes or data.classes)


def _score(
    dataset: Dataset, predict: Callable[[Scan, PointCloud], SavedLabels], report: Report, beside: Scores | None
) -> Scores:
    card = Scorecard(dataset.classes, beside.pictured if beside else None)
    for done, scan in enumerate(dataset.scans):
        report("Scoring", done, len(dataset))
        cloud = scan.load()
        if cloud.label is None:
            raise DataError(f"{cloud.name}: has no labels to score against; --label-field names their field")
        card.add(printable(scan.name), cloud, predict(scan, cloud), kitti=Path(scan.name).suffix.lower() == ".bin")
    report("Scoring", len(dataset), len(dataset))

    scores = card.scores()
    if not scores.points:
        others = f" and {len(dataset) - 1} more" if len(dataset) > 1 else ""
        raise DataError(f"{dataset.scans[0].name}{others}: no point has a label of the classes to score; see --classes")
    return scores
