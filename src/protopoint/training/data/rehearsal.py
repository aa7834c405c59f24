"""What the classes of a ready model's simulated scenes mean in the user's own classes."""

from dataclasses import dataclass, replace

import numpy as np

from protopoint.training.data.scans import Labelled
from protopoint.vocabulary.classes import IGNORED, ClassSet
from protopoint.vocabulary.cloud import PointCloud

_LEAST_SHARE = 0.01  # of the labelled points; a class that is called less often is called by mistake
_MOSTLY_LABELLED = 0.2  # of the points that were called it
_OVERLAP = 0.5  # the share of one class in another, plus that of the other in it
_BULK = 0.6


@dataclass(frozen=True)
class Meanings:
    theirs: ClassSet
    likeliest: np.ndarray  # (R,) one of our classes for each of theirs, or IGNORED
    possible: np.ndarray  # (R, C) bool: where there are several, the network is left to choose

    @staticmethod
    def of(theirs: ClassSet, same: dict[int, int], called: np.ndarray) -> "Meanings":
        """`same` maps our classes to their namesakes. `called` (R, C + 1) counts our points by what the ready model
        called them, with the unlabelled last."""
        counts, named = called[:, :-1], np.zeros((len(theirs), called.shape[1] - 1), bool)
        named[list(same.values()), list(same)] = True
        of_theirs, of_ours = (counts / counts.sum(axis, keepdims=True).clip(1) for axis in (1, 0))

        # A class of ours alone may be a part of theirs, as desks are of tables. One of theirs alone may be in ours.
        part = ~named.any(0) & (of_theirs + of_ours >= _OVERLAP)
        told = counts.sum(1) >= np.maximum(_LEAST_SHARE * counts.sum(), _MOSTLY_LABELLED * called.sum(1))
        inferred = (told[:, None] & (part | (of_theirs >= _BULK))) | (part & (of_ours >= _OVERLAP / 2))
        possible = np.where(named.any(1, keepdims=True), named | part, inferred)
        likeliest = np.where(possible.any(1), (named + possible * of_theirs).argmax(1), IGNORED)
        return Meanings(theirs, likeliest, possible)

    def labelled(self, scene: PointCloud, ours: ClassSet) -> Labelled:
        """Classes with several meanings get the negations after those of `ours`."""
        theirs = self.theirs.encode(np.asarray(scene.label)).clip(IGNORED)
        codes = np.append(np.append(ours.codes, -1).take(self.likeliest), -1)
        negations = (len(ours.negated_codes) + 1 + np.arange(len(self.theirs))) * (self.possible.sum(1) > 1)
        scan = Labelled.of(replace(scene, label=codes.take(theirs)), ours)
        return replace(scan, negations=np.append(negations, 0).astype(np.int16).take(theirs[scan.rows]))
