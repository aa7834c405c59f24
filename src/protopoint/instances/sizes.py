"""What the training data says of each class's objects."""

from typing import Literal

import numpy as np
from numpy import ndarray
from pydantic import Field

from protopoint.support.settings import Settings
from protopoint.vocabulary.classes import ClassSet

Form = Literal["building", "tree"]
_FORMS: dict[str | int, Form] = {
    6: "building",
    "building": "building",
    5: "tree",
    "tree": "tree",
    "high-vegetation": "tree",
}


def form_of(classes: ClassSet, name: str) -> Form | None:
    """By the class's ASPRS code, or else its name."""
    return _FORMS.get(classes.classes[name][0] if classes.asprs else -1) or _FORMS.get(name.lower())


class ObjectSize(Settings):
    radius: float = Field(gt=0)  # metres: the median object's root mean square distance from its centre
    link: float = Field(gt=0)  # metres: the cell of connected components
    # Radii: the cell in which a learnt class's votes for a centre are counted; None where components do better
    vote_cell: float | None = Field(0.15, gt=0)
    fewest_voxels: float = Field(ge=0)  # a smaller group is no object
    least_confidence: float = Field(0.0, ge=0, le=1)  # nor is one whose points are less sure than this
    learnt: bool = False  # the labels had ids for this class
    from_above: Form | None = None  # in a survey from the air, these are grouped on the map

    @property
    def votes(self) -> bool:
        return self.learnt and self.vote_cell is not None

    @staticmethod
    def of_unknown(voxel_size: float) -> "ObjectSize":
        return ObjectSize(radius=4 * voxel_size, link=2 * voxel_size, fewest_voxels=12)


def centres_of(xyz: ndarray, objects: ndarray) -> ndarray:
    """(O, 3). `objects` numbers each row's object from 0, with none left out."""
    return np.stack([np.bincount(objects, axis) for axis in xyz.T], axis=1) / np.bincount(objects)[:, None]


def radii_of(xyz: ndarray, objects: ndarray, centres: ndarray) -> ndarray:
    """(O,): each object's root mean square distance from its centre."""
    squares = np.square(xyz - centres[objects]).sum(1)
    return np.sqrt(np.bincount(objects, squares) / np.bincount(objects))
