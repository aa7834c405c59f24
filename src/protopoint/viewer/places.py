"""From coordinates, as the report gives them, to the file and the points that are there."""

import math
import re
from pathlib import Path

import numpy as np

from protopoint import io
from protopoint.errors import DataError, SettingError
from protopoint.io.las.header import LasHeader
from protopoint.io.sidecars import LAS_SUFFIXES
from protopoint.products.lattice import positions
from protopoint.products.plane import Plane
from protopoint.viewer.labelling import Labelling
from protopoint.vocabulary.cloud import PointCloud

Place = tuple[float, ...]  # x and y, and perhaps z: in the file's units, with z up
_REACH = 0.02  # of a scan's width: a place so far outside it still counts as its own
_ROUNDING = 0.1  # metres, of the report's coordinates
_DEGREE = 111_000  # metres, at most


def parse_place(text: str) -> Place:
    try:
        place = tuple(map(float, re.split(r"\s*[,;\s]\s*", text.strip())))
    except ValueError:
        place = ()
    if len(place) not in (2, 3) or not all(map(math.isfinite, place)):
        raise SettingError(f"{text!r} is not a place; give X,Y or X,Y,Z, such as 652310.5,6862040")
    return place


def file_holding(folder: Path, place: Place, options: io.ReadOptions) -> Path:
    """Where the files' boxes overlap, the one with the nearest point."""
    gaps = {path: _gap(path, place, options) for path in io.find_clouds(folder, options)}
    nearest = min(gaps, key=gaps.__getitem__)
    if math.isinf(gaps[nearest]):
        raise DataError(f"{folder}: none of its {len(gaps):,} files holds {_written(place)}")
    return nearest


def check_holds(cloud: PointCloud, place: Place) -> None:
    xy = _plan(cloud)
    if not len(xy):
        raise DataError(f"{cloud.name}: has no points")
    if not _holds(xy.min(axis=0), xy.max(axis=0), place):
        extent = f"which runs from {_written(xy.min(axis=0))} to {_written(xy.max(axis=0))}"
        raise DataError(f"{_written(place)} is outside {Path(cloud.name).name}, {extent}")


def point_at(cloud: PointCloud, labelling: Labelling, place: Place) -> int:
    """The highest point there, or the nearest in height. An unknown object that is centred there comes first."""
    check_holds(cloud, place)
    rows = np.flatnonzero(labelling.node_of >= 0)
    xyz, metres = _positions(cloud)[rows], cloud.coordinate_units.horizontal or _DEGREE
    offsets = (xyz[:, :2] - place[:2]) * metres
    gaps = np.hypot(*offsets.T)
    near = np.flatnonzero(gaps <= gaps.min() + max(labelling.link / 2, _ROUNDING * (len(place) == 3)))
    if len(place) == 3:
        rise = (xyz[near, 2] - place[2]) * cloud.coordinate_units.vertical
        return int(rows[near[np.hypot(gaps[near], rise).argmin()]])

    unknown = np.flatnonzero(((labelling.codes == labelling.legend.blank) & (labelling.instance > 0))[rows])
    object_of = np.unique(labelling.instance[rows[unknown]], return_inverse=True)[1]
    off_centre = np.hypot(*(np.bincount(object_of, axis) for axis in offsets[unknown].T)) / np.bincount(object_of)
    if off_centre.min(initial=np.inf) <= max(labelling.link, _ROUNDING):
        own = unknown[object_of == off_centre.argmin()]
        return int(rows[own[gaps[own].argmin()]])
    return int(rows[near[xyz[near, 2].argmax()]])


def _gap(path: Path, place: Place, options: io.ReadOptions) -> float:
    """To the file's nearest point, or infinite if the place is outside it. A LAS header spares reading most files."""
    if path.suffix.lower() in LAS_SUFFIXES and not options.up:
        header = next(io.read_chunks(path, options, points=1000)).source
        assert isinstance(header, LasHeader)
        high, low = header.fixed["max_min"][:2].T
        if (high > low).all() and not _holds(low, high, place):
            return math.inf
    xy = _plan(io.read(path, options))
    if not (len(xy) and _holds(xy.min(axis=0), xy.max(axis=0), place)):
        return math.inf
    return float(np.hypot(*(xy - place[:2]).T).min())


def _positions(cloud: PointCloud) -> np.ndarray:
    """A place in a tilted scan is given in its own coordinates, as its table of objects has them."""
    return positions(cloud.with_up("z") if Plane.of(cloud).is_askew else cloud)


def _plan(cloud: PointCloud) -> np.ndarray:
    return _positions(cloud)[np.isfinite(cloud.positions()).all(axis=1), :2]


def _holds(low: np.ndarray, high: np.ndarray, place: Place) -> bool:
    margin = _REACH * (high - low).max()
    return bool(((low - margin <= place[:2]) & (place[:2] <= high + margin)).all())


def _written(place: Place | np.ndarray) -> str:
    return ",".join(f"{value:.9g}" for value in place)
