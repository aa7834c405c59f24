"""What was said of one scan."""

from dataclasses import dataclass, field

import numpy as np

from protopoint.result import Result


@dataclass(frozen=True)
class Prediction:
    code: np.ndarray  # of the nearest class; read through the classes to score, just as the truth's is
    marked_unknown: np.ndarray | None = None
    unknown_score: np.ndarray | None = None
    confidence: np.ndarray | None = None
    instance: np.ndarray | None = None
    object_confidence: np.ndarray = field(default_factory=lambda: np.zeros(0))  # row id - 1

    @classmethod
    def of_result(cls, result: Result) -> "Prediction":
        return cls(
            result.nearest_class,
            result.label == result.classes.unknown_code,
            result.unknown_score,
            result.confidence,
            result.instance,
            result.object_confidence,
        )

    def confidence_of(self, ids: np.ndarray) -> np.ndarray:
        """Each object's own confidence, or else the mean of its points', or else the same for all."""
        if ids.min(initial=0) >= 0 and ids.max(initial=0) <= len(self.object_confidence):
            return np.append(0, self.object_confidence)[ids]
        if self.confidence is None or self.instance is None:
            return np.ones(len(ids))
        found, row = np.unique(self.instance, return_inverse=True)
        mean = np.bincount(row, self.confidence) / np.bincount(row) / 100
        return mean[np.searchsorted(found, ids)]
