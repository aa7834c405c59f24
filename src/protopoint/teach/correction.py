"""A lesson on an existing class: mends the marked points and what they spread to, and leaves all else alone."""

import numpy as np
import torch
from torch import Tensor

from protopoint.backbones.probe import Odds, Term
from protopoint.network import Network
from protopoint.network.card import Card
from protopoint.teach.examples import GROWN, MARKED, OTHER, UNSAID, MarkedSite, Negatives
from protopoint.teach.lesson import Lesson, noise_for, resampled
from protopoint.teach.views import views_of

_VIEWS, _STEPS = 12, 600
_SAMPLE = 8000  # points
_NOISE = 0.1
_GOOD_RECALL, _LEAST_RECALL = 0.98, 0.91  # of a correction's marked points
_MOST_TAKEN = 0.001  # of any class, what a correction may take beyond what its marks spread to
_MOST_DRILLS = 2
_SHARPNESS = 6  # of a correction's odds, so that its prototypes start to win close to the bar


def correction(
    card: Card, network: Network, sites: list[MarkedSite], marked: Tensor, negatives: Negatives, remembered: Tensor
) -> Lesson:
    """`marked` and `remembered` are features: of the marked points, and of training points of the other classes."""
    plain, every = views_of(card, network, sites, _VIEWS)
    sample = negatives.features[_drawn(np.sqrt(negatives.shares), _SAMPLE)]
    probe, typical = network.lessons.new_probe(), torch.cat([marked, sample, every[UNSAID]])
    others = torch.cat([every[UNSAID], sample, remembered])
    terms = [Term(True, 2.0, marked), Term(True, 0.3, torch.cat([plain[MARKED], plain[GROWN]]))]
    terms += [Term(False, 4.0, rows) for rows in (sample, every[OTHER], others)]
    terms.append(Term(False, 2.0, _halfway(marked, others)))
    odds = probe.fit(typical, terms, _STEPS // 3, 2 * (noise := noise_for(probe, _NOISE, _NOISE, _NOISE)))
    # Again, with more of those that it would take
    terms.append(Term(False, 2.0, _at_risk(odds, negatives, 0.5)))
    odds = probe.fit(typical, terms, _STEPS, noise)
    for drills_left in range(_MOST_DRILLS, -1, -1):
        found, sparing = odds(marked), _sparing_bar(odds(negatives.features).numpy(), negatives)
        if sparing <= found.quantile(1 - _GOOD_RECALL) or not drills_left:
            break
        # The marks look too like the points around them, so both are learnt by heart.
        close = [Term(False, 4.0, _at_risk(odds, negatives, 1)), Term(False, 0.5, plain[GROWN])]
        terms += [Term(True, 2.0, marked[found <= found.quantile(0.25)]), *close]
        odds = probe.fit(torch.cat([marked, *(term.rows for term in close)]), terms, 2 * _STEPS)

    # The bar goes as low as the marks need, unless that takes too much of some class.
    needed, highest = (float(found.quantile(share)) - 0.1 for share in (0.003, 1 - _LEAST_RECALL))
    bar = min(max(min(needed, 0), sparing), highest)
    with torch.no_grad():
        probe.out.bias.sub_(bar).mul_(_SHARPNESS)
        probe.out.weight.mul_(_SHARPNESS)
    return Lesson(probe, None, plain[MARKED])


def _halfway(marked: Tensor, others: Tensor) -> Tensor:
    """Other scans hold things like neither, which a lesson with a wide border would take."""
    if not len(others):
        return others
    return resampled(marked, _SAMPLE).lerp_(resampled(others, _SAMPLE), 0.3 + 0.4 * torch.rand(_SAMPLE, 1))


def _at_risk(odds: Odds, negatives: Negatives, balance: float) -> Tensor:
    """Features of those that the lesson would take. At a `balance` of 1, every class counts alike."""
    risks = negatives.shares**balance * (odds(negatives.features) + 2).sigmoid().numpy()
    return negatives.features[_drawn(risks, _SAMPLE)]


def _sparing_bar(odds: np.ndarray, negatives: Negatives) -> float:
    """The lowest that takes no more than _MOST_TAKEN of any class."""
    bar = -np.inf
    for group in np.unique(negatives.groups):
        order = np.flatnonzero(negatives.groups == group)
        order = order[np.argsort(-odds[order])]
        bar = odds[order[np.cumsum(negatives.shares[order]) > _MOST_TAKEN]].max(initial=bar)
    return bar


def _drawn(weights: np.ndarray, count: int) -> np.ndarray:
    total = np.cumsum(weights)
    return np.searchsorted(total, (np.arange(count) + 0.5) / count * total[-1]) if len(total) else np.zeros(0, int)
