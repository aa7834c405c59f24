"""One learnt score for each object: the IoU that it is expected to have with a true one.

It is a logistic regression on a few signs. Most say how well the object's votes agree with each other and with its
points, which means the same for any scanner and any kind of thing.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy import ndarray
from pydantic import Field, FiniteFloat

LEAST_SCORE = 0.25  # a group that scores less is no object; low, since few crowns of a dense forest score well
LEAST_THING_SCORE = 0.4  # of those found by their votes: it gives the best F1 in simulation
_CAUTION = 1.0  # the weight of the scorer that a fit starts from, against one object's
_ROUNDS = 25


class Signs(NamedTuple):
    """Each is by object, or 0 for all."""

    one: float = 1.0
    smallness: ndarray | float = 0.0  # 1 over the root of its voxels
    size: ndarray | float = 0.0  # the logarithm of its voxels
    confidence: ndarray | float = 0.0  # its points' mean, from 0 to 1
    roughness: ndarray | float = 0.0  # the share of its voxels that are not flat
    thing: ndarray | float = 0.0  # how surely its voxels are a thing's
    sure: ndarray | float = 0.0  # how sure they are of their votes
    scatter: ndarray | float = 0.0  # of the votes, in widths
    off_centre: ndarray | float = 0.0  # the gap between its voted centre and its own, in radii
    shortfall: ndarray | float = 0.0  # the logarithm of how much smaller it is than its votes say
    excess: ndarray | float = 0.0  # and of how much larger

    def table(self) -> ndarray:
        return np.column_stack(np.broadcast_arrays(*self))


Scorer = Annotated[tuple[FiniteFloat, ...], Field(min_length=len(Signs()), max_length=len(Signs()))]


def scorer_like(fewest_voxels: float, least_confidence: float) -> tuple[float, ...]:
    """One that drops a confident object of about so few voxels, and a large one of about so little confidence."""
    gain, least_odds = 10.0, np.log(LEAST_SCORE / (1 - LEAST_SCORE))
    smallness = -gain * (0.9 - least_confidence) * fewest_voxels**0.5
    weights = Signs(least_odds - gain * least_confidence, smallness, confidence=gain)
    return tuple(map(float, weights))


UNFITTED = scorer_like(fewest_voxels=8, least_confidence=0.3)


def scores_of(signs: ndarray, scorer: tuple[float, ...] | ndarray) -> ndarray:
    """From 0 to 1, for each row of a table of signs."""
    return 0.5 + 0.5 * np.tanh(signs @ np.asarray(scorer) / 2)


def fit_scorer(signs: ndarray, iou: ndarray, start: tuple[float, ...]) -> tuple[float, ...]:
    """By damped Newton steps. With few objects it stays close to `start`."""
    weights = first = np.array(start)
    caution = _CAUTION / (1 + first**2) / 10
    for _ in range(_ROUNDS):
        scores = scores_of(signs, weights)
        slope = signs.T @ (scores - iou) + caution * (weights - first)
        curvature = signs.T * np.maximum(scores * (1 - scores), 0.05) @ signs + np.diag(caution)
        weights = weights - np.linalg.solve(curvature, slope)
    return tuple(weights.round(4).tolist())
