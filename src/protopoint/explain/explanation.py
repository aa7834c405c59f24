"""The evidence behind one point's answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from protopoint.explain.exemplars import Exemplar


@dataclass(frozen=True)
class Match:
    """A class's best prototype for the point."""

    class_name: str
    code: int
    prototype: int
    similarity: float
    exemplar: Exemplar | None  # None in a model shared without them

    def as_dict(self) -> dict[str, Any]:
        exemplar = self.exemplar and self.exemplar.as_dict()
        return {
            "class": self.class_name,
            "code": self.code,
            "prototype": self.prototype,
            "similarity": self.similarity,
            "exemplar": exemplar,
        }


@dataclass(frozen=True)
class Explanation:
    point: int
    position: tuple[float, ...]  # in the cloud's own coordinates
    label: int  # the model's answer: the winner's code, or the unknown code
    unknown: bool
    confidence: int
    unknown_score: float
    threshold: float  # infinite with unknown marking off
    matches: list[Match]  # one for each class, best first
    query: Exemplar  # the patch around the point
    anchored: bool  # the exemplars are the prototypes themselves, not just their nearest real points
    measure: str  # what a similarity is

    @property
    def winner(self) -> Match:
        return self.matches[0]

    @property
    def runner_up(self) -> Match | None:
        return self.matches[1] if len(self.matches) > 1 else None

    @property
    def exemplar_note(self) -> str:
        if self.winner.exemplar is None:
            return "This model was shared without its exemplars."
        if self.anchored:
            return "Each prototype is a real training point."
        return "Prototypes are not training points in this model: each is shown by its nearest real one."

    def as_dict(self) -> dict[str, Any]:
        plain = {
            name: getattr(self, name)
            for name in ("point", "position", "label", "unknown", "confidence", "unknown_score", "anchored", "measure")
        }
        return plain | {
            "nearest_class": self.winner.code,
            "threshold": self.threshold if np.isfinite(self.threshold) else None,
            "note": self.exemplar_note,
            "winner": self.winner.as_dict(),
            "runner_up": self.runner_up and self.runner_up.as_dict(),
            "similarities": {match.class_name: match.similarity for match in self.matches},
            "query": self.query.as_dict(),
        }
