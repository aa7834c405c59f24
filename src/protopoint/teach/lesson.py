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


def fit_lesson(card: Card, network: Network, study: Study, remembered: Tensor, is_new: bool) -> Probe:
    """A new class should be found elsewhere, but a correction should mend its own points and little else.

    `remembered` are the features of training points of the other classes.
    """
    probe = network.lessons.new_probe()
    seen = views_of(card, network, study.sites, is_new)
    if is_new:
        positives = torch.cat([seen[MARKED], seen[GROWN]])
        steps, noise = 400, _NOISE * torch.randn(_NOISY_ROWS, probe.width)
    else:
        positives = study.marked
        steps, noise = 800, None

    labelled = torch.cat([remembered, seen[OTHER]])
    unlabelled = torch.cat([_thinned(study.negatives, _SAMPLE), seen[UNSAID]])
    typical = torch.cat([_thinned(positives, _SAMPLE), labelled, unlabelled])
    hard = _hard_negatives(study, spread=typical.std(0, correction=0) + 1e-3)

    # The scan may hold more of a new class than was marked, so its unlabelled points are only probably negatives.
    terms = [
        Term(True, 1.0, positives),
        Term(False, _NEGATIVE_WEIGHT, labelled),
        Term(False, _NEGATIVE_WEIGHT, unlabelled, lenient=is_new),
        Term(False, _NEGATIVE_WEIGHT, hard, lenient=is_new),
    ]
    probe.fit(typical, terms, steps, noise)
    return probe


def _hard_negatives(study: Study, spread: Tensor) -> Tensor:
    """Those whose standardised features are closest to a marked point's."""
    distances = torch.cdist(study.negatives / spread, _thinned(study.marked, _COMPARED) / spread).amin(1)
    return study.negatives[distances.argsort(stable=True)[:_HARD_NEGATIVES]]


def _thinned(rows: Tensor, most: int) -> Tensor:
    return rows[:: len(rows) // most + 1]
