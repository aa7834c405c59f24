"""The planes that fit neighbourhoods of points best."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import ndarray


class Planes(NamedTuple):
    centres: ndarray  # (M, 3)
    normals: ndarray  # (M, 3) of unit length, facing either way
    variances: ndarray  # (M, 3) rising: along the normal, across the plane, and along it
    lengthwise: ndarray  # (M, 3) the direction of the last


def fit_planes(xyz: ndarray, average: Callable[[ndarray], ndarray]) -> Planes:
    """`average` takes (N, K) values of the points to their (M, K) means over each neighbourhood.

    The points should lie about the origin, as squares of map coordinates lose their centimetres.
    """
    products = (xyz[:, :, None] * xyz[:, None]).reshape(-1, 9)
    moments = average(np.column_stack([xyz, products]))
    centres = moments[:, :3]
    covariances = moments[:, 3:].reshape(-1, 3, 3) - centres[:, :, None] * centres[:, None]
    variances, axes = np.linalg.eigh(covariances)
    return Planes(centres, axes[:, :, 0], variances, axes[:, :, 2])
