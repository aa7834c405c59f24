"""How close points and objects come to a survey's conductors. Lengths are in metres."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy import ndarray

from protopoint.errors import ModelError, SettingError
from protopoint.instances.catalogue import ObjectClass
from protopoint.products.lattice import positions
from protopoint.segment.tiles import box_of
from protopoint.vocabulary.catenary import Catenary
from protopoint.vocabulary.classes import ASPRS_POWER_LINE
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

FARTHEST = 100.0
MOST_LISTED = 200  # objects, in a report
_STEP = 1.0  # between the places on a conductor that are looked up


def check_clearance(reach: float | None, objects: Sequence[ObjectClass] | None = None) -> None:
    """`objects` are those of the model's card, once that is known."""
    if reach is not None and not 0 < reach <= FARTHEST:
        raise SettingError(f"the clearance is a distance in metres, above 0 and up to {FARTHEST:g}, not {reach}")
    if reach is not None and objects is not None and not any(kind.from_above == "wire" for kind in objects):
        raise ModelError("a clearance needs a model that finds wires as objects, such as aerial")


def wire_distances(conductors: Sequence[Catenary], metres: ndarray, reach: float) -> ndarray:
    """(N,) float32: from each point to the nearest conductor, or NaN if that is farther than `reach`."""
    distances, box = np.full(len(metres), np.nan, np.float32), box_of(metres)
    conductors = [curve for curve in conductors if _may_reach(curve, box, reach)]
    if not conductors:
        return distances
    from scipy.spatial import KDTree

    lines = [curve.line(_STEP) for curve in conductors]
    starts, ends = np.concatenate([line[:-1] for line in lines]), np.concatenate([line[1:] for line in lines])
    middles, bound = (starts + ends) / 2, reach + 2 * _STEP
    rows = np.flatnonzero(_is_in_cells_around(metres, middles, bound))
    gaps, nearest = KDTree(middles).query(metres[rows], distance_upper_bound=bound)
    rows, nearest = rows[np.isfinite(gaps)], nearest[np.isfinite(gaps)]

    # From the nearest place on that segment, and then from the bundle's side instead of its middle
    owner = np.repeat(np.arange(len(lines)), [len(line) - 1 for line in lines])[nearest]
    offset, segment = metres[rows] - starts[nearest], (ends - starts)[nearest]
    share = np.einsum("ij,ij->i", offset, segment) / np.einsum("ij,ij->i", segment, segment).clip(1e-12)
    offset -= share.clip(0, 1)[:, None] * segment
    width, height = np.array([curve.girth for curve in conductors])[owner].T
    found = np.hypot((np.hypot(offset[:, 0], offset[:, 1]) - width).clip(0), (np.abs(offset[:, 2]) - height).clip(0))
    distances[rows] = np.where(found <= reach, found.round(3), np.nan)
    return distances


def _may_reach(curve: Catenary, box: ndarray, reach: float) -> bool:
    """`box` is (2, 2), on the map."""
    outside = np.maximum(box[0] - curve.origin[:2], curve.origin[:2] - box[1])
    return bool(outside.max() < max(-curve.start, curve.end) + reach + _STEP)


def _is_in_cells_around(xyz: ndarray, places: ndarray, cell: float) -> ndarray:
    """A quick sieve, which passes all the points within `cell` of a place, and some more."""

    def keys(positions: ndarray) -> ndarray:
        cells = np.floor((positions - places[0]) / cell)
        return cells[:, 0] + cells[:, 1] * 2.0**20 + cells[:, 2] * 2.0**40

    around = np.array(list(product((-1, 0, 1), repeat=3))) @ [1, 2.0**20, 2.0**40]
    near, own = np.unique(np.unique(keys(places))[:, None] + around), keys(xyz)
    return near.take(np.searchsorted(near, own), mode="clip") == own


def encroaching(result: Result) -> ndarray:
    """The points of objects that come within the clearance. The power line's own parts don't count."""
    assert result.wire_distance is not None
    return (result.instance > 0) & np.isfinite(result.wire_distance) & ~np.isin(result.label, ASPRS_POWER_LINE)


def encroachments(chunk: PointCloud, result: Result, so_far: list[list[float]]) -> list[list[float]]:
    """`so_far` with this chunk's. Each is an object's id, its clearance, and its nearest point's code, x, y and z."""
    assert result.wire_distance is not None
    rows = np.flatnonzero(encroaching(result))
    columns = result.instance[rows], result.wire_distance[rows], result.class_code[rows], positions(chunk)[rows]
    return nearest_first(np.vstack([np.reshape(so_far, (-1, 6)), np.column_stack(columns)]))


def nearest_first(found: ndarray) -> list[list[float]]:
    """Of rows of `encroachments`, the nearest of each object, for the MOST_LISTED nearest objects."""
    found = found[np.lexsort(found.T[:0:-1])]
    return found[np.sort(np.unique(found[:, 0], return_index=True)[1])][:MOST_LISTED].tolist()
