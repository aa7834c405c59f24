"""A building's footprint and roof heights.

A tile keeps the top of each cell of a fixed grid that a building has points in. Those join exactly, so the
outline, drawn once they are joined, is the same however the survey was cut.
"""

import zlib
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.products.open_ground import OpenGround
from protopoint.products.rings import ring_areas, rings_of
from protopoint.products.roof_image import BORDER, drawn, eave_and_ridge, shaved, spacing_of
from protopoint.products.squaring import squared
from protopoint.support.sorting import order_by_group

_STEPS = np.array([0.25, 0.25, 0.02])  # metres
_BITS = 21  # of each axis in a cell's key
_EDGE_PRICES = 7.0, 0.9  # in pixels squared, and in m² for each pixel's length: what is less is ragged, not built
_SMALLEST_COURTYARD = 6.0, 40  # m², and point spacings squared
_SMALLEST_WING = 4.0  # m²
_FEWEST_PIXELS = 6
_INSET = 0.47  # point spacings that the closed points fall short of the walls


class Building(NamedTuple):
    footprint: Any  # shapely's Polygon or MultiPolygon, in metres; empty if no part is broad enough to be a roof
    eave: float
    ridge: float


def roof_cells(metres: ndarray, row: ndarray) -> list[bytes]:
    """For each building, packed. `row` numbers each point's building from 0, with no gaps."""
    order = order_by_group(row)
    cells = np.floor(metres.take(order, axis=0) / _STEPS).astype(np.int64)
    return [_packed(own.T.copy()) for own in np.split(cells, np.bincount(row).cumsum()[:-1])]


def _packed(cells: ndarray) -> bytes:
    low = cells.min(1, keepdims=True)
    x, y, z = cells - low
    keys = np.sort(x << 2 * _BITS | y << _BITS | z)
    keys = keys[np.append(np.diff(keys >> _BITS) > 0, True)]  # the highest of each cell
    planes = np.diff(keys, prepend=0).view(np.uint8).reshape(-1, 8).T  # most are all zero, which packs quickly
    return low.tobytes() + zlib.compress(planes.tobytes(), 1)


def _unpacked(packed: bytes) -> ndarray:
    planes = np.frombuffer(zlib.decompress(packed[24:]), np.uint8).reshape(8, -1)
    keys = planes.T.copy().view(np.int64).cumsum()
    return (keys >> [[2 * _BITS], [_BITS], [0]] & (1 << _BITS) - 1) + np.frombuffer(packed[:24], np.int64)[:, None]


def building_of(parts: list[bytes], ground: OpenGround | None = None) -> Building:
    """With no `ground` to tell a courtyard from a hidden part of the roof, every hole is taken for one."""
    import shapely

    # Draw the roof
    cells = np.concatenate([_unpacked(part) for part in parts], axis=1)
    low = cells[:2].min(1)
    xy, z = cells[:2] - low[:, None], cells[2] * _STEPS[2]
    tops, outline, scale = drawn(xy, z, spacing := spacing_of(xy))
    pixel = scale * _STEPS[0]
    corner = low * _STEPS[0] - BORDER * pixel  # of the image

    # Trace it, and square the outline
    least_court = max(_SMALLEST_COURTYARD[0] / pixel**2, _SMALLEST_COURTYARD[1] * (spacing * _STEPS[0] / pixel) ** 2)
    wings = _wings(outline, _SMALLEST_WING / pixel**2, least_court)
    if ground is not None and any(len(wing) > 1 for wing in wings):
        outline = _with_hidden_parts(outline, corner, pixel, ground)
        wings = _wings(outline, _SMALLEST_WING / pixel**2, least_court)
    if not wings or np.count_nonzero(tops > -np.inf) < _FEWEST_PIXELS:
        return Building(shapely.MultiPolygon(), np.nan, np.nan)

    # A traced ring runs round the pixels, not through their points.
    outwards = _INSET * spacing * _STEPS[0] / pixel - 0.62
    price = max(_EDGE_PRICES[0], _EDGE_PRICES[1] / pixel**2)
    corners = iter(squared([ring for wing in wings for ring in wing], outwards, price))
    shapes = [_polygon(wing, [next(corners) for _ in wing]) for wing in wings]
    whole = shapes[0] if len(shapes) == 1 else shapely.union_all(shapes)
    placed = shapely.transform(whole, lambda v: corner + (v + 0.5) * pixel)
    return Building(placed, *eave_and_ridge(tops, outline, pixel))


def _wings(outline: ndarray, least_wing: float, least_hole: float) -> list[list[ndarray]]:
    """For each, its outer ring and then its holes. Areas are in pixels."""
    return [
        [outer, *(ring for ring in inner if -_area(ring) >= least_hole)]
        for outer, *inner in rings_of(shaved(outline))
        if _area(outer) >= least_wing
    ]


def _with_hidden_parts(outline: ndarray, corner: ndarray, pixel: float, ground: OpenGround) -> ndarray:
    """A hole in which no ground was seen is roof: it lies under a tree, or gave no echo."""
    from scipy import ndimage

    gaps, count = ndimage.label(~outline)  # the outside is the first
    in_holes = corner[:, None] + (np.array(np.nonzero(gaps > 1)[::-1]) + 0.5) * pixel
    columns, rows = ((ground.near(in_holes) - corner[:, None]) / pixel).astype(int)
    is_open = np.zeros(count + 1, bool)
    is_open[1] = is_open[gaps[rows, columns]] = True
    return outline | ~is_open[gaps]


def _area(ring: ndarray) -> float:
    return float(ring_areas(np.ascontiguousarray(ring)[None])[0])


def _polygon(traced: list[ndarray], corners: list[ndarray]) -> Any:
    """A ring of too few pixels to show its edges becomes the rectangle of its own area that lies as it does."""
    import shapely

    rings = []
    for ring, own in zip(traced, corners, strict=True):
        if (len(own) < 4 and len(ring) < 60) or not 0.75 < _area(own) / _area(ring) < 1.6:
            box = shapely.get_coordinates(shapely.oriented_envelope(shapely.linestrings(ring)))[:4]
            own = box.mean(0) + (box - box.mean(0)) * abs(_area(ring) / _area(box)) ** 0.5
        rings.append(own)
    shape = shapely.Polygon(rings[0], rings[1:])
    return shape if shape.is_valid else shapely.make_valid(shape, method="structure", keep_collapsed=False)
