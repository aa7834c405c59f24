"""What a model says of each point."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from protopoint.vocabulary.catenary import Catenary
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.kept import MEASURED_FIELDS, OUTPUT_FIELDS, among, input_class_of, kept_labels
from protopoint.vocabulary.tables import labels_table

TAUGHT_FIELD = "taught"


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
    object_embeddings: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))  # unit rows, likewise
    object_kinds: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint32))  # likewise; 0 for none
    conductors: list[Catenary] = field(default_factory=list)  # in metres with z up, and in no order
    input_class: np.ndarray | None = None
    flagged: np.ndarray | None = None  # bool: the model marked it unknown; clutter has the same label
    probabilities: np.ndarray | None = None  # (N, classes) float32, if asked for
    embeddings: np.ndarray | None = None  # (N, D) float32, if asked for
    height_above_ground: np.ndarray | None = None  # float32 in the cloud's unit of height, if asked for
    wire_distance: np.ndarray | None = None  # float32 metres, if a clearance was given; NaN beyond it
    edited: np.ndarray | None = None  # bool: a user gave the label, in the viewer
    taught: np.ndarray | None = None  # bool: and meant it as a lesson
    threshold: float = np.inf  # of the unknown score, for this scan
    up: str | None = None  # the direction that the scan was levelled to, where that was found from its points

    def __len__(self) -> int:
        return len(self.label)

    def __repr__(self) -> str:
        objects = np.count_nonzero(np.unique(self.instance))
        return f"Result({len(self):,} points, {objects:,} objects, {self.unknown.sum():,} points unknown)"

    def _repr_html_(self) -> str:
        return labels_table(self.classes, self.class_code, self.instance)

    @property
    def unknown(self) -> np.ndarray:
        unclassified = self.label == self.classes.unknown_code
        return unclassified if self.flagged is None else unclassified & self.flagged

    @property
    def class_code(self) -> np.ndarray:
        """`label`, but with clutter under its own codes."""
        if self.flagged is None or not self.classes.clutter:
            return self.label
        clutter = among(self.nearest_class, [self.classes.classes[name][0] for name in self.classes.clutter])
        clutter &= (self.label == self.classes.unknown_code) & ~self.flagged
        return np.where(clutter, self.nearest_class, self.label)

    def select(self, index: np.ndarray | slice) -> Result:
        """Some of the points. Objects keep their ids."""
        names = (*OUTPUT_FIELDS, *MEASURED_FIELDS, "flagged", "probabilities", "embeddings", "edited", "taught")
        arrays = {name: getattr(self, name) for name in names}
        return replace(self, **{name: values[index] for name, values in arrays.items() if values is not None})

    def keeping(self, cloud: PointCloud, keep_classes: Iterable[int] = (), only_unclassified: bool = False) -> Result:
        """This result with `input_class` set, and the input's own code on the points that keep their label."""
        rows, theirs = kept_labels(cloud, self.classes, keep_classes, only_unclassified)
        label = self.label
        if len(rows):
            label = label.astype(np.result_type(label, np.min_scalar_type(theirs.max())))
            label[rows] = theirs
        return replace(self, label=label, input_class=input_class_of(cloud))
