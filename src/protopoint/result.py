"""What a model says of each point, and the rules for when the input's own label stands instead."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from protopoint.classes import ASPRS_NOISE, ASPRS_OVERLAP, ASPRS_UNLABELLED, ClassSet
from protopoint.cloud import PointCloud, whole_numbers
from protopoint.errors import DataError

OUTPUT_FIELDS = ("label", "nearest_class", "confidence", "unknown_score", "instance", "input_class")
HEIGHT = "height_above_ground"
TAUGHT_FIELD = "taught"
LARGEST_LEGACY_CODE = 31  # in LAS point formats 0 to 5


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
    flagged: np.ndarray | None = None  # bool: the model marked it unknown; clutter has the same label
    probabilities: np.ndarray | None = None  # (N, classes) float32, if asked for
    embeddings: np.ndarray | None = None  # (N, D) float32, if asked for
    height_above_ground: np.ndarray | None = None  # float32 in the cloud's unit of height, if asked for
    edited: np.ndarray | None = None  # bool: a user gave the label, in the viewer
    taught: np.ndarray | None = None  # bool: and meant it as a lesson
    threshold: float = np.inf  # of the unknown score, for this scan

    def __len__(self) -> int:
        return len(self.label)

    @property
    def largest_code(self) -> int:
        """The largest code that the model can give as a label, to these points or to any others."""
        return max(*self.classes.written_codes, self.classes.unknown_code)

    @property
    def unknown(self) -> np.ndarray:
        unclassified = self.label == self.classes.unknown_code
        return unclassified if self.flagged is None else unclassified & self.flagged

    @property
    def class_code(self) -> np.ndarray:
        """`label`, but with clutter under its own codes."""
        if self.flagged is None or not self.classes.clutter:
            return self.label
        clutter = _among(self.nearest_class, [self.classes.classes[name][0] for name in self.classes.clutter])
        clutter &= (self.label == self.classes.unknown_code) & ~self.flagged
        return np.where(clutter, self.nearest_class, self.label)

    def select(self, index: np.ndarray | slice) -> Result:
        """Some of the points. Objects keep their ids."""
        names = (*OUTPUT_FIELDS, HEIGHT, "flagged", "probabilities", "embeddings", "edited", "taught")
        arrays = {name: getattr(self, name) for name in names}
        return replace(self, **{name: values[index] for name, values in arrays.items() if values is not None})

    def keeping(
        self,
        cloud: PointCloud,
        keep_classes: Iterable[int] = (),
        only_unclassified: bool = False,
        freeze: Iterable[int] = (),
    ) -> Result:
        """This result with `input_class` set, and the input's label back on the points that keep theirs.

        The points of `freeze` keep theirs too, and any other point that has such a label is left unclassified.
        """
        if (freeze := list(freeze)) and cloud.label is not None:
            barred = _among(self.label, freeze) & (self.label != cloud.label)
            label, instance = self.label.copy(), self.instance.copy()
            label[barred], instance[barred] = self.classes.unknown_code, 0
            return replace(self, label=label, instance=instance).keeping(
                cloud, [*keep_classes, *freeze], only_unclassified
            )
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
        ours, read_as = self.label[kept], self.classes.encode(theirs)
        overruled = kept[(theirs != ours) & ((read_as < 0) | (read_as != self.classes.encode(ours)))]
        result.instance = self.instance.copy()
        result.instance[overruled] = 0
        return result

    def _keeps(self, cloud: PointCloud, label: np.ndarray, codes: list[int], labelled: bool) -> np.ndarray:
        known = [code for read in self.classes.classes.values() for code in read]
        blank = ASPRS_UNLABELLED if cloud.asprs else {0, self.classes.unknown_code}.difference(known)
        keeps = np.zeros(len(label), bool)
        if self.classes.asprs:
            # Overlap is no class, and gives way to one, unless the output will have no flag to say it with.
            flagless = getattr(cloud.source, "point_format", 6) < 6 and self.largest_code <= LARGEST_LEGACY_CODE
            replaced = {*known, *ASPRS_UNLABELLED, *([] if flagless else [ASPRS_OVERLAP])}.difference(ASPRS_NOISE)
            keeps = ~_among(label, replaced)

        if (written := written_class_of(cloud, self.classes)) is None:
            keeps &= cloud.asprs
        else:  # An earlier run's answers are neither the producer's nor the user's.
            before = input_class_of(cloud)
            keeps &= (written < 0) | (False if before is None else label == before)
            if not cloud.asprs:  # the format can't say whose codes these are, but that run kept them
                keeps &= label != cloud.fields[earlier_fields(cloud)["nearest_class"]]
            keeps |= (written >= 0) & (label != written)
        if labelled:
            keeps = ~_among(label, blank)
        if codes:
            keeps |= _among(label, codes)
        if (withheld := cloud.withheld()) is not None:
            keeps |= withheld
        return keeps if label.dtype.kind == "u" else keeps & (label >= 0)


def earlier_fields(cloud: PointCloud) -> dict[str, str]:
    """The file's name for each field that an earlier run wrote; empty unless it is protopoint's output."""
    names = {_bare(name): name for name in (*cloud.fields, *cloud.column_names.values())}
    segmented = names.keys() >= {"nearest_class", "confidence", "unknown_score"}
    return {name: names[name] for name in (*OUTPUT_FIELDS, "written_class") if segmented and name in names}


def input_class_of(cloud: PointCloud) -> np.ndarray | None:
    """The label that the cloud had before it was first segmented."""
    earlier = earlier_fields(cloud)
    if (name := earlier.get("input_class", "input_class")) in cloud.fields:
        return _codes(cloud, name)
    return None if earlier else cloud.label


def written_class_of(cloud: PointCloud, classes: ClassSet) -> np.ndarray | None:
    """The label that an earlier run gave each point, or -1. Where the label is now another, a user changed it."""
    earlier, column = earlier_fields(cloud), _bare(cloud.column_names.get("label", "label"))
    is_ours = column == "label" or (column == "classification" and "label" not in earlier)
    if cloud.label is None or not earlier or not is_ours:
        return None
    if "written_class" in earlier:
        written = _codes(cloud, earlier["written_class"])
    else:  # any label that a run could have given counts as its own
        possible = (cloud.label == classes.unknown_code) | (cloud.label == input_class_of(cloud))
        written = np.where(possible, cloud.label, _codes(cloud, earlier["nearest_class"]))
    # Points merged in from a file that was never segmented have zeros in all our fields.
    merged = (written == 0) & (cloud.fields[earlier["unknown_score"]] == 0)
    return np.where(merged, np.int8(-1), written) if merged.any() else written


def _bare(name: str) -> str:
    """CloudCompare, where labels are often edited, saves a PLY's fields with a prefix."""
    return name.lower().removeprefix("scalar_")


def _codes(cloud: PointCloud, name: str) -> np.ndarray:
    codes = whole_numbers(cloud.fields[name], missing=-1)
    if codes is None:
        raise DataError(f"{cloud.name}: {name} must hold whole numbers")
    return codes


def _among(label: np.ndarray, codes: Iterable[int]) -> np.ndarray:
    if label.dtype == np.uint8:
        return np.isin(np.arange(256), list(codes)).take(label)
    return np.isin(label, list(codes))
