"""Which of the points under a teaching brush the user meant, and which it only grazed."""

import numpy as np
from numpy import ndarray

from protopoint.viewer.labelling import Labelling
from protopoint.viewer.strokes import log_doubt

_AIM, _RIM = 0.35, 0.5  # of the brush's radius: how far the user's aim spreads, and where the rim begins
_COVER = 0.25  # the power of a segment's painted share, in its points' weight
_LEAST_WEIGHT = 0.4  # of the heaviest class's
_SURER = 1.2  # in the logarithm of the doubt


def meant_points(labelling: Labelling, painted: ndarray, off_trail: ndarray, code: int) -> ndarray:
    """`off_trail` is each painted point's distance from the middle of the stroke, in radii.

    The user means the classes that the brush was centred on, above all where it covers much of a patch. In a scan with
    no labels to start from, each object and surface counts as a class.
    """
    rows, segments = np.flatnonzero(painted), labelling.footing.segments
    codes, segment = labelling.codes[rows], segments.number[rows]
    if not (changes := codes != code).any():
        return painted
    keys = segment if labelling.baseline.origin == "none" else codes
    weights = np.exp(-np.square(off_trail.clip(max=2) / _AIM)) * segments.share(painted)[segment] ** _COVER
    by_key = np.bincount(keys, weights * changes)
    is_meant = changes & (by_key[keys] >= _LEAST_WEIGHT * by_key.max())

    # Where the model is much surer than it is of the rest, the rim has run over the edge of the wrong patch.
    doubt = log_doubt(labelling.baseline.confidence[rows])
    is_surer = doubt < np.average(doubt[is_meant], weights=weights[is_meant]) - _SURER
    is_its_answer = (codes != labelling.legend.blank) & ~labelling.changed[rows]
    is_meant &= ~(is_surer & is_its_answer & (off_trail > _RIM))

    meant = painted.copy()
    meant[rows] = is_meant | ~changes
    return meant
