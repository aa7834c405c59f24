"""Where the labels of a map's places go, so that none covers another, or a place."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

# In units of a sheet, which the page scales as a whole
_LONG_SIDE, _LEAST_SIDE = 600, 160
LABEL, RING = (30, 15), 6  # a label's width and height, and the radius of the ring around a place
_STRIDE = 4  # between the spots that a label may take


class Marker(NamedTuple):
    name: str
    place: tuple[float, float]  # from the sheet's top left
    label: tuple[float, float]  # its middle


class Sheet(NamedTuple):
    """A map in the middle of a rectangle that leaves room for labels, even beside a narrow corridor."""

    size: tuple[float, float]
    map_size: tuple[float, float]

    @staticmethod
    def of(aspect: float) -> "Sheet":
        width, height = _LONG_SIDE * min(aspect, 1), _LONG_SIDE / max(aspect, 1)
        return Sheet((max(width, _LEAST_SIDE), max(height, _LEAST_SIDE)), (width, height))

    def markers(self, shares: dict[str, tuple[float, float]]) -> list[Marker]:
        """Each place is given as its shares of the map's width and height, from the top left."""
        size, label = np.array(self.size), np.array(LABEL)
        places = size / 2 + (np.reshape(list(shares.values()), (-1, 2)) - 0.5) * self.map_size
        across, down = (np.arange(half, side - half, _STRIDE) for half, side in zip(label / 2, size, strict=True))
        free = np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2)
        for place in places:
            free = _clear_of(free, place, label / 2 + RING + 2)
        markers = []
        for name, place in zip(shares, places, strict=True):
            spot = free[np.linalg.norm(free - place, axis=1).argmin()]
            free = _clear_of(free, spot, label + 2)
            markers.append(Marker(name, tuple(place.round(1).tolist()), tuple(spot.round(1).tolist())))
        return markers


def _clear_of(spots: ndarray, middle: ndarray, reach: ndarray) -> ndarray:
    return spots[(np.abs(spots - middle) >= reach).any(axis=1)]
