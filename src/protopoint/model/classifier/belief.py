"""How likely each kind, unit and up direction is for one scan."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from protopoint.model.classifier.features import features_of
from protopoint.model.classifier.patches import AXES, Patches
from protopoint.model.classifier.sample import Sample
from protopoint.model.classifier.scores import (
    KINDS,
    TILTING,
    UNITS,
    bundled_weights,
    inputs_of,
    is_axis,
    logits_of,
    possible,
)
from protopoint.vocabulary.frame import FAR_FROM_ORIGIN

_EXPECTED = 5.0  # the logarithm of the odds that a scan is of the kind that its model is for


@dataclass(frozen=True)
class Belief:
    """About the scan as `PointCloud.metres` gives it. What `chances` lacks of 1 is that of no known kind."""

    ups: ndarray  # (D, 3), z first
    chances: ndarray  # (D, kinds, units)

    @staticmethod
    def of(sample: Sample, expected: str | None = None) -> "Belief":
        """What a file or a user has stated is a fact, while an `expected` kind is only likely."""
        xyz = sample.cloud.metres()
        patches = Patches.of(xyz)
        ups = patches.directions() if "up" in sample.unstated else AXES[:1]
        if expected in KINDS and not TILTING[KINDS.index(expected)]:
            ups = ups[is_axis(ups)]
        if np.abs(xyz[0]).max() > FAR_FROM_ORIGIN + 10 * patches.radius:
            ups = ups[_may_be_up_on_a_map(ups, xyz[0])]
        logits, of_no_kind = logits_of(inputs_of(features_of(patches, sample.points, ups)), bundled_weights())

        logits[~possible(ups)] = -np.inf
        if "units" not in sample.unstated:
            logits[:, :, 1:] = -np.inf
        if expected in KINDS:
            logits[:, np.array(KINDS) != expected] -= _EXPECTED
        greatest = max(logits.max(), of_no_kind)
        odds = np.exp(logits - greatest)
        return Belief(ups, odds / (odds.sum() + np.exp(of_no_kind - greatest)))

    def in_metres(self) -> "Belief":
        """Given that it is. The chance of no known kind stays as it was."""
        chances = self.chances[:, :, :1]
        return Belief(self.ups, chances * (self.chances.sum() / chances.sum()))

    @property
    def of_kinds(self) -> dict[str, float]:
        return dict(zip(KINDS, self.chances.sum(axis=(0, 2)).tolist(), strict=True))

    @property
    def of_units(self) -> dict[str, float]:
        return dict(zip(UNITS, self.chances.sum(axis=(0, 1)).tolist(), strict=True))

    @property
    def of_ups(self) -> ndarray:
        return self.chances.sum(axis=(1, 2))


def _may_be_up_on_a_map(ups: ndarray, place: ndarray) -> ndarray:
    """A map is level. A program may have exported it with y up, and then y is a height, which is never large."""
    return (ups[:, 2] == 1) | ((np.abs(ups[:, 1]) == 1) & (abs(place[1]) < min(abs(place[2]), FAR_FROM_ORIGIN)))
