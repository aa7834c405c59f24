"""What the steps of the refine stage go by, and what they hand on."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.instances.catalogue import ObjectRules
from protopoint.segment.prediction import Prediction
from protopoint.segment.stitch import Pieces
from protopoint.unknown.calibration import DEFAULT_METHOD, Calibration, Threshold
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.kept import FREE

NO_CLASS = -1


@dataclass(frozen=True)
class Rules:
    """What is the same for all tiles."""

    classes: ClassSet
    calibration: Calibration
    voxel_size: float
    kin: ndarray  # by class: the same for classes between which a measurement decides
    bands: tuple[float, ...] = ()  # metres at which the bands of vegetation meet
    lessons_overrule_bands: bool = False
    freeze: tuple[int, ...] = ()  # codes
    method: str = DEFAULT_METHOD  # the unknown score's
    objects: ObjectRules | None = None
    gives_ids: bool = False  # things are found either way, since they decide labels

    @property
    def frozen(self) -> ndarray:
        """By class, and last for NO_CLASS."""
        return np.append(np.isin(self.classes.codes, self.freeze), False)


class Facts(NamedTuple):
    """What the steps go by. Arrays have a row for each of the prediction's points, but for `xyz`."""

    rules: Rules
    prediction: Prediction
    threshold: Threshold
    xyz: ndarray  # of all the tile's points
    locked: ndarray | None  # the code that the point must keep, or FREE
    barred: ndarray | None  # the point may not join a frozen class

    def free(self, chosen: ndarray) -> ndarray:
        """Those of these points that keep no label."""
        return chosen if self.locked is None else chosen & (self.locked == FREE)


@dataclass(frozen=True)
class TileLabels:
    """A row for each of the prediction's points."""

    classes: ndarray  # int16: the class's index, or NO_CLASS
    confidence: ndarray  # uint8
    score: ndarray  # float32: the unknown score
    unknown: ndarray  # bool
    piece: ndarray  # uint32: of an object, from 1; 0 for none
    pieces: Pieces = field(default_factory=Pieces.none)

    def copy(self) -> TileLabels:
        """With columns that a step may write in."""
        columns = (self.classes, self.confidence, self.score, self.unknown, self.piece)
        classes, confidence, score, unknown, piece = map(np.copy, columns)
        return TileLabels(classes, confidence, score, unknown, piece, self.pieces)
