"""What a model says of each point, and the rules for when the input's own label stands instead."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from protopoint.classes import ASPRS_NOISE, ASPRS_OVERLAP, ASPRS_UNLABELLED, ClassSet
from protopoint.cloud import PointCloud, whole_numbers
from protopoint.errors import DataError

OUTPUT_FIELDS = ("label", "nearest_class", "confidence", "unknown_score", "instance", "input_class")


@dataclass(eq=False)
class Result:
    """One row per input point, in the input's order."""

    label: np.ndarray  # the class's code, or classes.unknown_code
    nearest_class: np.ndarray  # the best known class's code, also for unknown points
    confidence: np.ndarray  # uint8, 0 to 100
    unknown_score: np.ndarray  # float32; higher is less familiar
    instance: np.ndarray  # uint32; 0 for none
    classes: ClassSet
    object_confidence: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))  # row id - 1
    input_class: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.label)

    def select(self, index: np.ndarray | slice) -> Result:
        """Some of the points. Objects keep their ids."""
        arrays = {name: getattr(self, name) for name in OUTPUT_FIELDS}
        return replace(self, **{name: values[index] for name, values in arrays.items() if values is not None})

    def keeping(self, cloud: PointCloud, keep_classes: Iterable[int] = (), only_unclassified: bool = False) -> Result:
        """This result with `input_class` set, and the input's label back on the points that keep theirs."""
        result = replace(self, input_class=input_class_of(cloud))
        if cloud.label is None:
            return result
        kept = np.flatnonzero(self._keeps(cloud, cloud.label, list(keep_classes), only_unclassified))
        if not len(kept):
            return result
        theirs = cloud.label[kept]
        dtype = np.result_type(self.label, np.min_scalar_type(theirs.min()), np.min_scalar_type(theirs.max()))
        result.label = self.label.astype(dtype)
        result.label[kept] = theirs
        # A point that stays a wire is no part of the building that the model took it for.
        overruled = kept[self.classes.encode(theirs) != self.classes.encode(self.label[kept])]
        result.instance = self.instance.copy()
        result.instance[overruled] = 0
        return result

    def _keeps(self, cloud: PointCloud, label: np.ndarray, codes: list[int], labelled: bool) -> np.ndarray:
        known = [code for read in self.classes.classes.values() for code in read]
        both_asprs = cloud.asprs and self.classes.asprs
        blank = ASPRS_UNLABELLED if cloud.asprs else {0, self.classes.unknown_code}.difference(known)

        def by_code(values: np.ndarray) -> np.ndarray:
            keeps = np.full(len(values), labelled)
            if both_asprs:
                keeps |= ~np.isin(values, known) | np.isin(values, [*ASPRS_NOISE, ASPRS_OVERLAP])
            return (keeps & (values >= 0) & ~np.isin(values, list(blank))) | np.isin(values, codes)

        keeps = by_code(np.arange(256))[label] if label.dtype == np.uint8 else by_code(label)
        if both_asprs and "overlap" in cloud.fields:
            keeps |= cloud.fields["overlap"] != 0
        withheld = cloud.withheld()
        return keeps if withheld is None else keeps | (withheld & (label >= 0))


def input_class_of(cloud: PointCloud) -> np.ndarray | None:
    """The label that the cloud had before it was first segmented."""
    if "input_class" not in cloud.fields:
        return cloud.label
    codes = whole_numbers(cloud.fields["input_class"], missing=-1)
    if codes is None:
        raise DataError(f"{cloud.name}: input_class must hold whole numbers")
    return codes
