"""The unknown scores, by name. Higher is less familiar."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from protopoint.errors import ModelError, SettingError
from protopoint.heads import ApfHead, DmlNetHead, Head, LinearHead, ProtoSegHead, RealHead
from protopoint.unknown.evidence import Evidence
from protopoint.unknown.familiarity import familiarity_score

_DROPOUT_PASSES = 10


def msp(head: Head, evidence: Evidence) -> Tensor:
    """1 - the greatest softmax probability, summed from the small ones so that float32 keeps it."""
    return evidence.class_scores.softmax(0).sort(0).values[:-1].sum(0)


def max_logit(head: Head, evidence: Evidence) -> Tensor:
    return torch.from_numpy(-evidence.best)


def mc_dropout(head: LinearHead, evidence: Evidence) -> Tensor:
    """The entropy of the mean prediction. All points share the masks, so a point's score is its own."""
    masks = head.dropout_masks(_DROPOUT_PASSES, torch.Generator().manual_seed(0))
    mean = torch.stack([head.class_scores(evidence.embeddings * mask).softmax(0) for mask in masks]).mean(0)
    return torch.special.entr(mean).sum(0)


def distance_sum(head: DmlNetHead, evidence: Evidence) -> Tensor:
    return evidence.class_scores.sum(0)


def spare_logits(head: RealHead, evidence: Evidence) -> Tensor:
    """The log odds of "unknown"."""
    return head.open_logits(evidence.embeddings)[:, -1] - evidence.class_scores.logsumexp(0)


def unseen_probability(head: ApfHead, evidence: Evidence) -> Tensor:
    return head.unseen_probability(evidence.embeddings)


@dataclass(frozen=True)
class Method:
    compute: Callable[[Any, Evidence], Tensor]
    suits: Callable[[Head], bool] = lambda head: True
    training_options: str = ""

    def score(self, head: Head, evidence: Evidence) -> np.ndarray:
        return self.compute(head, evidence).float().cpu().numpy()


def _for(kind: type[Head]) -> Callable[[Head], bool]:
    return lambda head: isinstance(head, kind)


# A model's own method is the first that suits it.
METHODS = {
    "familiarity": Method(familiarity_score, _for(ProtoSegHead), "the default recipe"),
    "apf": Method(unseen_probability, _for(ApfHead), "--set head.name=apf"),
    "real": Method(spare_logits, _for(RealHead), "--set head.name=real"),
    "dmlnet": Method(distance_sum, _for(DmlNetHead), "--set head.name=dmlnet"),
    "mc-dropout": Method(
        mc_dropout,
        lambda head: isinstance(head, LinearHead) and head.dropout > 0,
        "--set head.name=linear --set head.dropout=0.2",
    ),
    "maxlogit": Method(max_logit),
    "msp": Method(msp),
}


def methods_for(head: Head) -> list[str]:
    return [name for name, method in METHODS.items() if method.suits(head)]


def choose_method(head: Head, name: str | None) -> str:
    name = (name or "default").lower().replace("_", "-")
    if name == "default":
        return methods_for(head)[0]
    if name not in METHODS:
        raise SettingError(f"no unknown method is called {name}; choose from default, {', '.join(METHODS)}")
    if not METHODS[name].suits(head):
        own, options = ", ".join(methods_for(head)), METHODS[name].training_options
        raise ModelError(f"this model can't give the {name} score, only {own}; train one that can with {options}")
    return name
