"""Places kept out of training, on which confidence and the unknown threshold are calibrated."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from protopoint.training.data.scans import Labelled

_MOST_OF_A_CLASS = 0.25
_SQUARES_ACROSS = 6


def choose_groups(groups: Sequence[str], class_counts: np.ndarray, share: float, rng: Generator) -> set[str]:
    """About `share` of the groups, leaving training most of every class. Empty where there are too few."""
    names = sorted(set(groups))
    counts = np.array([class_counts[np.array(groups) == name].sum(0) for name in names])
    total = counts.sum(0)
    chosen: set[str] = set()
    taken = np.zeros_like(total)
    # Groups with many classes say most about the model.
    variety = (counts > 0.002 * counts.sum(1, keepdims=True)).sum(1)
    for index in np.argsort(-(variety >= np.median(variety)).astype(int) + rng.random(len(names))):
        wanted = len(chosen) < round(share * len(names) + 0.25)
        if wanted and counts[index].any() and (taken + counts[index] <= _MOST_OF_A_CLASS * total).all():
            chosen.add(names[index])
            taken += counts[index]
    return chosen


def split_by_squares(scan: Labelled, classes: int, share: float, rng: Generator) -> tuple[Labelled, Labelled]:
    """The scan twice, with the labels of a few squares only in the second. Both keep every point as context."""
    flat = scan.points.xyz[:, :2]
    edges = np.quantile(flat, np.linspace(0, 1, _SQUARES_ACROSS + 1)[1:-1], axis=0)
    square = np.searchsorted(edges[:, 0], flat[:, 0]) * _SQUARES_ACROSS + np.searchsorted(edges[:, 1], flat[:, 1])
    counts = np.bincount(square * (classes + 1) + scan.classes + 1, minlength=_SQUARES_ACROSS**2 * (classes + 1))
    names = [str(number) for number in range(_SQUARES_ACROSS**2)]
    chosen = choose_groups(names, counts.reshape(len(names), -1)[:, 1:], share, rng)
    held = np.isin(square, [int(name) for name in chosen])

    return scan.without_labels(held), scan.without_labels(~held)
