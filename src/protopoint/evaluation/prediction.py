"""What was said of one scan, in the terms of the classes that it is scored on."""

from dataclasses import dataclass, field

import numpy as np

from protopoint.classes import ClassSet
from protopoint.result import Result


@dataclass(frozen=True)
class Prediction:
    class_index: np.ndarray  # negative for a code that is none of the classes
    marked_unknown: np.ndarray | None = None
    unknown_score: np.ndarray | None = None
    confidence: np.ndarray | None = None
    instance: np.ndarray | None = None
    object_confidence: np.ndarray = field(default_factory=lambda: np.zeros(0))  # row id - 1

    @classmethod
    def of_result(cls, result: Result, classes: ClassSet) -> "Prediction":
        """The codes that the model writes are read through `classes`, just as the truth's are."""
        return cls(
            classes.encode(result.nearest_class),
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
