"""A lesson on points: a probe learns to tell the marked points from negatives."""

import torch
from torch import Tensor

from protopoint.backbones.probe import Probe, Term
from protopoint.network import Network
from protopoint.network.card import Card
from protopoint.teach.examples import GROWN, MARKED, OTHER, UNSAID, Study
from protopoint.teach.views import views_of

_NEGATIVE_WEIGHT = 2.0
_SAMPLE, _HARD_NEGATIVES = 8000, 3000  # points
_COMPARED = 128  # marked points, in the search for hard negatives
_NOISE = 1.2  # standard deviations; with less, a new class's one example is learnt by heart
_NOISY_ROWS = 8192
_BAR, _LEAST_RECALL = 0.75, 0.92  # the log odds that a correction asks of a point, unless it would miss more marks
_SHARPNESS = 6  # of a correction's odds, so that its prototypes start to win close to the bar


def fit_lesson(card: Card, network: Network, study: Study, remembered: Tensor, is_new: bool) -> Probe:
    """A new class should be found elsewhere, but a correction should mend its own points and little else.

    `remembered` are the features of training points of the other classes.
    """
    probe = network.lessons.new_probe()
    seen = views_of(card, network, study.sites, is_new)
    positives = torch.cat([seen[MARKED], seen[GROWN]]) if is_new else study.marked
    labelled = torch.cat([remembered, seen[OTHER]])
    unlabelled = torch.cat([_thinned(study.negatives, _SAMPLE), seen[UNSAID]])
    typical = torch.cat([_thinned(positives, _SAMPLE), labelled, unlabelled])

    # The scan may hold more of a new class than was marked, so its unlabelled points are only probably negatives.
    terms = [
        Term(True, 1.0, positives),
        Term(False, _NEGATIVE_WEIGHT, labelled),
        Term(False, _NEGATIVE_WEIGHT, unlabelled, lenient=is_new),
    ]
    if is_new:
        hard = _hard_negatives(study, spread=typical.std(0, correction=0) + 1e-3)
        terms.append(Term(False, _NEGATIVE_WEIGHT, hard, lenient=True))
        probe.fit(typical, terms, 400, _NOISE * torch.randn(_NOISY_ROWS, probe.width))
        return probe

    # A correction is fitted again, with more of the points that a first fit gets wrong or nearly so. The features are
    # standardised on those, which brings out the small differences between them.
    odds = probe.fit(typical, terms, 200)
    taken, missed = _at_risk(study.negatives, odds(study.negatives)), _at_risk(positives, -odds(positives))
    terms += [Term(False, _NEGATIVE_WEIGHT, taken), Term(True, 1.0, missed)]
    odds = probe.fit(torch.cat([taken, missed]), terms, 1800)
    bar = min(_BAR, float(odds(positives).quantile(1 - _LEAST_RECALL)))
    with torch.no_grad():
        probe.out.bias.sub_(bar).mul_(_SHARPNESS)
        probe.out.weight.mul_(_SHARPNESS)
    return probe


def _at_risk(rows: Tensor, odds_of_error: Tensor) -> Tensor:
    return rows[torch.multinomial((odds_of_error + 2).sigmoid() + 1e-12, _SAMPLE, True)] if len(rows) else rows


def _hard_negatives(study: Study, spread: Tensor) -> Tensor:
    """Those whose standardised features are closest to a marked point's."""
    distances = torch.cdist(study.negatives / spread, _thinned(study.marked, _COMPARED) / spread).amin(1)
    return study.negatives[distances.argsort(stable=True)[:_HARD_NEGATIVES]]


def _thinned(rows: Tensor, most: int) -> Tensor:
    return rows[:: len(rows) // most + 1]
