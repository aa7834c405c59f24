"""What Learn may change. A network that is tuned on one scan drifts, so most labels stay as they were shown."""

from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray

from protopoint.viewer.baseline import Baseline
from protopoint.viewer.labelling import Labelling

_SURE, _IN_DOUBT = 90, 70  # confidences: the least of a new answer, and the most of a label that it replaces


@dataclass(frozen=True)
class Shown:
    """The labels before Learn. Under the user's own are those that Erase would bring back."""

    codes: ndarray
    label: ndarray
    nearest: ndarray
    confidence: ndarray
    instance: ndarray
    is_rough: ndarray  # bool: it had no label to start from, and no model called it unknown
    corrections: ndarray  # each pair of an old class and the one that the user taught in its place

    @staticmethod
    def of(labelling: Labelling) -> "Shown":
        baseline, result = labelling.baseline, labelling.result()
        under = baseline.codes, baseline.label, baseline.nearest, baseline.confidence, baseline.instance
        over = labelling.codes, result.label, result.nearest_class, result.confidence, result.instance
        codes, label, nearest, confidence, instance = (
            np.where(labelling.own, old, new).astype(old.dtype) for old, new in zip(under, over, strict=True)
        )
        has_looked = baseline.origin == "model" or baseline.is_delivered
        is_rough = (baseline.codes == labelling.legend.blank) & (not has_looked)
        instance[is_rough] = 0
        corrected = labelling.marks.taught & labelling.changed
        corrections = np.unique(_pairs(baseline.codes[corrected], labelling.codes[corrected]))
        return Shown(codes, label, nearest, confidence, instance, is_rough, corrections)

    def improved_by(self, learnt: Baseline, blank: int) -> Baseline:
        """The new model fills in what has no label, and repeats the user's corrections where it is much surer."""
        is_asked = self.is_rough | np.isin(_pairs(self.codes, learnt.codes), self.corrections)
        is_surer = (learnt.confidence >= _SURE) & (self.confidence < _IN_DOUBT) & (learnt.codes != blank)
        is_free = self.is_rough & ((self.codes == blank) | (self.codes == learnt.codes))
        held = replace(
            learnt,
            codes=self.codes,
            label=self.label,
            nearest=self.nearest,
            confidence=self.confidence,
            instance=self.instance,
        )
        return held.taking(learnt, (is_asked & is_surer) | is_free)


def _pairs(old: ndarray, new: ndarray) -> ndarray:
    return old.astype(np.int64) << 16 | new
