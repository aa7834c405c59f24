"""Which true and predicted segments of one scan share points: all that the object metrics need."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Segments:
    """A segment is the points with one class and one id. They are sorted by class, then id."""

    class_index: np.ndarray
    id: np.ndarray
    size: np.ndarray

    def of_class(self, chosen: np.ndarray) -> np.ndarray:
        """Which segments have one of the classes that the mask `chosen` marks."""
        return (self.class_index >= 0) & chosen[self.class_index.clip(min=0)]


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

    def predicted_points_on(self, true_segments: np.ndarray) -> np.ndarray:
        """Per predicted segment, its points on the true segments that a mask marks."""
        return self.predicted_points_in(true_segments[self.true_row])

    def predicted_points_in(self, pairs: np.ndarray) -> np.ndarray:
        return np.bincount(self.predicted_row, self.shared * pairs, minlength=len(self.predicted.size))

    def same_class(self) -> np.ndarray:
        true_class = self.true.class_index[self.true_row]
        return (true_class >= 0) & (true_class == self.predicted.class_index[self.predicted_row])

    def iou(self, predicted_size: np.ndarray) -> np.ndarray:
        """Per pair; 0 across classes. Evaluators differ in which points count towards `predicted_size`."""
        union = self.true.size[self.true_row] + predicted_size[self.predicted_row] - self.shared
        return np.divide(self.shared, union, out=np.zeros(len(union)), where=self.same_class())


def _segments(class_and_id: np.ndarray, shared: np.ndarray) -> tuple[Segments, np.ndarray]:
    distinct, row = np.unique(class_and_id, axis=0, return_inverse=True)
    row = row.ravel()
    return Segments(distinct[:, 0], distinct[:, 1], np.bincount(row, shared)), row
