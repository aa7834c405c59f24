"""Where objects are, and how large."""

import numpy as np
from numpy import ndarray


def centres_of(xyz: ndarray, objects: ndarray) -> ndarray:
    """(O, 3). `objects` numbers each row's object from 0, with none left out."""
    return np.stack([np.bincount(objects, axis) for axis in xyz.T], axis=1) / np.bincount(objects)[:, None]


def radii_of(xyz: ndarray, objects: ndarray, centres: ndarray) -> ndarray:
    """(O,): each object's root mean square distance from its centre."""
    squares = np.square(xyz - centres[objects]).sum(1)
    return np.sqrt(np.bincount(objects, squares) / np.bincount(objects))
