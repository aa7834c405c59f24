"""What a model knows of objects, beside its network's weights. It is plain data, so an exported model holds it too."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, FiniteFloat

from protopoint.instances.score import UNFITTED, Scorer
from protopoint.instances.votes import EMBEDDING, ObjectSettings
from protopoint.support.settings import Settings
from protopoint.unknown.calibration import Thresholds
from protopoint.vocabulary.classes import ClassSet

Form = Literal["building", "tree", "wire"]
_FORMS: dict[str | int, Form] = {
    6: "building",
    "building": "building",
    5: "tree",
    "tree": "tree",
    "high-vegetation": "tree",
    14: "wire",
}
USUAL_LINK = 2.0  # voxels
_USUAL_SCORE = 0.7  # of an object
_STRANGER_WEIGHT = 2.0


def form_of(classes: ClassSet, name: str) -> Form | None:
    """By the class's ASPRS code, or else its name."""
    return _FORMS.get(classes.classes[name][0] if classes.asprs else -1) or _FORMS.get(name.lower())


def is_mapped(classes: ClassSet, name: str, kind: "ObjectClass | None") -> bool:
    """It is a survey's crowns, roofs or wires, with ids or without. Those are no things, and have no prototypes."""
    return bool(kind.from_above if kind else classes.asprs and form_of(classes, name))


class ObjectClass(Settings):
    """How the objects of a thing class are found."""

    link: float = Field(gt=0)  # metres: the cell of connected components
    votes: bool = False  # the network votes for its objects; else they are connected components
    from_above: Form | None = None  # in a survey from the air, each of these is grouped in its own way
    radius: float | None = Field(None, gt=0)  # metres: the unit of its votes, where they go by class
    scorer: Scorer = UNFITTED  # for a class that is apart

    @property
    def is_apart(self) -> bool:
        """Its objects are found among its own points, and not among those of all things."""
        return not self.votes or self.from_above is not None or self.radius is not None


Embedding = Annotated[tuple[FiniteFloat, ...], Field(min_length=EMBEDDING, max_length=EMBEDDING)]


def stored(embedding: np.ndarray) -> tuple[float, ...]:
    return tuple(embedding.astype(float).round(4).tolist())


class ObjectPrototype(Settings):
    """The embedding of an object that the model was trained on, or taught."""

    owner: int = Field(ge=0)  # its class's index
    embedding: Embedding
    reach: float | None = Field(None, ge=0, le=2)  # if it was taught: objects within this distance take its class

    @staticmethod
    def of(owner: int, embedding: np.ndarray, reach: float | None = None) -> "ObjectPrototype":
        return ObjectPrototype(owner=owner, embedding=stored(embedding), reach=reach)


class Catalogue(Settings):
    """A distance between embeddings is 1 less their cosine."""

    prototypes: tuple[ObjectPrototype, ...] = ()
    strangers: tuple[Embedding, ...] = ()  # prototypes of the things of no class that it was trained on
    distances: Thresholds | None = None  # of known objects, by `strangeness`
    alike: float = Field(0.3, ge=0, le=2)  # the distance within which two objects are more likely of one kind
    knows_kinds: bool = False  # the embedding was trained on enough kinds to tell new ones apart
    thing_scorer: Scorer = UNFITTED
    unknown_scorer: Scorer = UNFITTED  # for runs of unknown points that are in no thing

    @property
    def embeddings(self) -> np.ndarray:
        return np.array([one.embedding for one in self.prototypes], np.float32).reshape(-1, EMBEDDING)

    def strangeness(self, embeddings: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Each object's distance from the nearest class's prototype, and more where a thing of no class is nearer.

        It is less for one that scores poorly, which is often a scrap of something known.
        """
        known = 1 - (embeddings @ self.embeddings.T).max(axis=1)
        other = 1 - (embeddings @ np.reshape(self.strangers, (-1, EMBEDDING)).T).max(axis=1, initial=-1)
        return (known + _STRANGER_WEIGHT * (known - other).clip(0)) * scores


def reach_factors(scores: np.ndarray) -> np.ndarray:
    """By object: a taught prototype reaches less far for one that scores poorly, as its embedding is less sure."""
    return np.sqrt(scores / _USUAL_SCORE)


def distances_in_reach(
    embeddings: np.ndarray, scores: np.ndarray, prototypes: np.ndarray, reaches: np.ndarray
) -> np.ndarray:
    """(objects, prototypes): infinite where a taught prototype does not reach an object."""
    distances = 1 - embeddings @ prototypes.T
    return np.where(distances <= np.outer(reach_factors(scores), reaches), distances, np.inf)


class ObjectRules(Settings):
    """All that finding objects goes by."""

    settings: ObjectSettings
    finds_things: bool  # the network tells things from surfaces
    classes: tuple[ObjectClass | None, ...]  # None for stuff
    catalogue: Catalogue
