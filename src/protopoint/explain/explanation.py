"""The evidence behind one point's answer."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from protopoint.explain.exemplars import Exemplar
from protopoint.explain.picture import Panel, draw_panels
from protopoint.pictures.palette import class_colours
from protopoint.vocabulary.classes import ClassSet

_QUERY = (128, 152, 184)  # no class's colour: the patch holds points of any class


@dataclass(frozen=True)
class Match:
    """A class's best prototype for the point."""

    class_name: str
    code: int
    prototype: int
    similarity: float
    exemplar: Exemplar | None  # None in a model shared without them

    def as_dict(self) -> dict[str, Any]:
        facts = {"class": self.class_name, "code": self.code, "prototype": self.prototype}
        return facts | {"similarity": self.similarity, "exemplar": self.exemplar and self.exemplar.as_dict()}


@dataclass(frozen=True)
class ObjectEvidence:
    """For a point that is in an object. Its matches are object prototypes, and their similarity is a cosine."""

    points: int  # of the object, in the point's tile
    score: float
    matches: list[Match]  # one for each class that has object prototypes, best first
    query: Exemplar  # the object itself

    def as_dict(self) -> dict[str, Any]:
        best = [match.as_dict() for match in self.matches[:2]]
        similarities = {match.class_name: match.similarity for match in self.matches}
        facts = {"points": self.points, "score": self.score, "nearest": best, "similarities": similarities}
        return facts | {"query": self.query.as_dict()}


@dataclass(frozen=True)
class Explanation:
    point: int
    position: tuple[float, ...]  # in the cloud's own coordinates
    label: int  # the model's answer: the winner's code, or the unknown code
    unknown: bool
    confidence: int
    unknown_score: float
    threshold: float  # infinite with unknown marking off
    matches: list[Match]  # one for each class, best first; a class of object prototypes alone only if it won
    query: Exemplar  # the patch around the point
    anchored: bool  # the exemplars are the prototypes themselves, not just their nearest real points
    measure: str  # what a similarity is
    classes: ClassSet
    object: ObjectEvidence | None = None

    def __repr__(self) -> str:
        return f"Explanation(point {self.point}: {self.decision}; most like prototype {self.winner.prototype})"

    def _repr_png_(self) -> bytes:
        self.draw().save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    @property
    def decision(self) -> str:
        name = self.winner.class_name
        if self.unknown:
            return f"Unknown: its score is above {self.threshold:.2f}. The nearest class is {name}"
        return f"{name}, with confidence {self.confidence}"

    @property
    def winner(self) -> Match:
        return self.matches[0]

    @property
    def runner_up(self) -> Match | None:
        return self.matches[1] if len(self.matches) > 1 else None

    @property
    def exemplar_note(self) -> str:
        if self.object and any(self.winner is match for match in self.object.matches):
            return "The class was taught as a kind of thing: its prototypes are whole objects."
        if self.runner_up and self.runner_up.similarity > self.winner.similarity + 1e-4:
            return "Another class is more similar: this one comes from the point's height, or from its object."
        if self.winner.exemplar is None:
            return "This model is without its exemplars, which stay in a .private file beside the original."
        if not len(self.winner.exemplar.xyz):
            return "The model has no exemplar for this prototype."
        if self.anchored:
            return "Each prototype is a training point."
        return "Prototypes are not training points in this model: each is shown by its nearest real one."

    def as_dict(self) -> dict[str, Any]:
        plain = ("point", "position", "label", "unknown", "confidence", "unknown_score", "anchored", "measure")
        return {name: getattr(self, name) for name in plain} | {
            "nearest_class": self.winner.code,
            "threshold": self.threshold if np.isfinite(self.threshold) else None,
            "note": self.exemplar_note,
            "winner": self.winner.as_dict(),
            "runner_up": self.runner_up and self.runner_up.as_dict(),
            "similarities": {match.class_name: match.similarity for match in self.matches},
            "query": self.query.as_dict(),
            "object": self.object and self.object.as_dict(),
        }

    def draw(self) -> Image.Image:
        """The point beside the winner and the runner-up; and below, the same for its object."""
        colours = dict(zip(self.classes.names, class_colours(self.classes), strict=True))

        def panels_of(matches: list[Match], roles: tuple[str, str], letter: str, measure: str) -> list[Panel]:
            panels = []
            for role, match in zip(roles, matches, strict=False):
                name = match.class_name
                detail = f"prototype {letter}{match.prototype}, {measure} {match.similarity:.3f}"
                panels.append(Panel(match.exemplar, colours[name], f"{role}: {name}", detail))
            return panels

        point = Panel(self.query, _QUERY, f"Point {self.point}", f"unknown score {self.unknown_score:.2f}")
        rows = [[point, *panels_of(self.matches, ("Winner", "Runner-up"), "P", self.measure)]]
        if whole := self.object:
            own = Panel(whole.query, _QUERY, "Its object", f"{whole.points:,} points, score {whole.score:.2f}")
            rows.append([own, *panels_of(whole.matches, ("Nearest object", "Next"), "O", "cosine")])
        return draw_panels(self.decision, rows, self.exemplar_note)
