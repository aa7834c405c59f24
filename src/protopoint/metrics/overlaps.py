"""Which true and predicted segments of one scan share points: all that the object metrics need."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Segments:
    """A segment is the points with one class and one id. They are sorted by class, then id."""

    class_index: np.ndarray
    id: np.ndarray
    size: np.ndarray


@dataclass(frozen=True)
class Overlaps:
    """Only pairs that share a point are listed, so there are never more pairs than points."""

    true: Segments
    predicted: Segments
    true_row: np.ndarray  # per pair
    predicted_row: np.ndarray
    shared: np.ndarray

    @classmethod
    def between(
        cls, true_class: np.ndarray, true_id: np.ndarray, predicted_class: np.ndarray, predicted_id: np.ndarray
    ) -> "Overlaps":
        """The arguments have a value per point."""
        import polars as pl

        points = pl.DataFrame([true_class, true_id, predicted_class, predicted_id], list("abcd"), orient="col")
        pairs = points.group_by(points.columns).len().sort(points.columns).cast(pl.Int64).to_numpy()
        shared = pairs[:, 4]
        true, true_row = _segments(pairs[:, 0:2], shared)
        predicted, predicted_row = _segments(pairs[:, 2:4], shared)
        return cls(true, predicted, true_row, predicted_row, shared)

    def labelled_size(self) -> np.ndarray:
        """Per predicted segment, its points that have a true class."""
        return self.predicted_points_in(self.true.class_index[self.true_row] >= 0)

    def predicted_points_in(self, pairs: np.ndarray) -> np.ndarray:
        return np.bincount(self.predicted_row, self.shared * pairs, minlength=len(self.predicted.size))

    def same_class(self) -> np.ndarray:
        true_class = self.true.class_index[self.true_row]
        return (true_class >= 0) & (true_class == self.predicted.class_index[self.predicted_row])

    def iou(self, predicted_size: np.ndarray) -> np.ndarray:
        """Per pair; 0 across classes. Evaluators differ in which points count towards `predicted_size`."""
        union = self.true.size[self.true_row] + predicted_size[self.predicted_row] - self.shared
        return np.divide(self.shared, union, out=np.zeros(len(union)), where=self.same_class())


class ObjectMeter:
    def __init__(self, names: Sequence[str], things: Collection[str]) -> None:
        self.names, self.is_thing = names, np.array([name in things for name in names], bool)

    def objects_among(self, segments: Segments) -> np.ndarray:
        """Those of a thing class that have an id."""
        return (segments.class_index >= 0) & self.is_thing[segments.class_index.clip(min=0)] & (segments.id != 0)

    def by_class(self, class_index: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(class_index, weights, minlength=len(self.names))


def _segments(class_and_id: np.ndarray, shared: np.ndarray) -> tuple[Segments, np.ndarray]:
    distinct, row = np.unique(class_and_id, axis=0, return_inverse=True)
    row = row.ravel()
    return Segments(distinct[:, 0], distinct[:, 1], np.bincount(row, shared)), row
