"""What a model knows of objects, beside its network's weights. It is plain data, so an exported model holds it too."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, FiniteFloat

from protopoint.instances.score import UNFITTED, Scorer
from protopoint.instances.votes import EMBEDDING, ObjectSettings
from protopoint.support.settings import Settings
from protopoint.unknown.calibration import Thresholds
from protopoint.vocabulary.classes import ClassSet

Form = Literal["building", "tree"]
_FORMS: dict[str | int, Form] = {
    6: "building",
    "building": "building",
    5: "tree",
    "tree": "tree",
    "high-vegetation": "tree",
}
USUAL_LINK = 2.0  # voxels


def form_of(classes: ClassSet, name: str) -> Form | None:
    """By the class's ASPRS code, or else its name."""
    return _FORMS.get(classes.classes[name][0] if classes.asprs else -1) or _FORMS.get(name.lower())


class ObjectClass(Settings):
    """How the objects of a thing class are found."""

    link: float = Field(gt=0)  # metres: the cell of connected components
    votes: bool = False  # the network votes for its objects; else they are connected components
    from_above: Form | None = None  # in a survey from the air, these are grouped on the map
    radius: float | None = Field(None, gt=0)  # metres: the unit of its votes, where they go by class
    scorer: Scorer = UNFITTED  # for a class that is apart

    @property
    def is_apart(self) -> bool:
        """Its objects are found among its own points, and not among those of all things."""
        return not self.votes or self.from_above is not None or self.radius is not None


class ObjectPrototype(Settings):
    """The embedding of an object that the model was trained on, or taught."""

    owner: int = Field(ge=0)  # its class's index
    embedding: Annotated[tuple[FiniteFloat, ...], Field(min_length=EMBEDDING, max_length=EMBEDDING)]
    reach: float | None = Field(None, ge=0, le=2)  # if it was taught: objects within this distance take its class

    @staticmethod
    def of(owner: int, embedding: np.ndarray, reach: float | None = None) -> "ObjectPrototype":
        return ObjectPrototype(owner=owner, embedding=tuple(embedding.astype(float).round(4).tolist()), reach=reach)


class Catalogue(Settings):
    """A distance between embeddings is 1 less their cosine."""

    prototypes: tuple[ObjectPrototype, ...] = ()
    distances: Thresholds | None = None  # of known objects from the nearest prototype
    alike: float = Field(0.3, ge=0, le=2)  # the distance within which two objects are more likely of one kind
    knows_kinds: bool = False  # the embedding was trained on enough kinds to tell new ones apart
    thing_scorer: Scorer = UNFITTED
    unknown_scorer: Scorer = UNFITTED  # for runs of unknown points that are in no thing

    @property
    def embeddings(self) -> np.ndarray:
        return np.array([one.embedding for one in self.prototypes], np.float32).reshape(-1, EMBEDDING)


class ObjectRules(Settings):
    """All that finding objects goes by."""

    settings: ObjectSettings
    finds_things: bool  # the network tells things from surfaces
    classes: tuple[ObjectClass | None, ...]  # None for stuff
    catalogue: Catalogue
