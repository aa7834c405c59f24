"""From a cloud's own coordinates to metres with z up: units, axes and coordinate reference systems."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from protopoint.errors import SettingError

if TYPE_CHECKING:
    import pyproj

METRES_PER = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "us-ft": 1200 / 3937}

_UNIT_NAMES = {"m": "metre", "cm": "centimetre", "mm": "millimetre", "ft": "foot", "us-ft": "US survey foot"}
FAR_FROM_ORIGIN = 10_000  # metres: only a map's coordinates are this large
_SCALE_TOLERANCE = 0.02  # national grids, and equal-area maps of a continent, stay within this
_AREA_MARGIN = 1.0  # degrees; surveys run over the edge of their zone

# For each up axis: the input columns that become x, y, z, and their signs. All are rotations, never mirrors.
_TURNS = {
    "z": ((0, 1, 2), (1, 1, 1)),
    "-z": ((0, 1, 2), (1, -1, -1)),
    "y": ((0, 2, 1), (1, -1, 1)),
    "-y": ((0, 2, 1), (1, 1, -1)),
    "x": ((1, 2, 0), (1, 1, 1)),
    "-x": ((1, 2, 0), (1, -1, -1)),
}


@dataclass(frozen=True)
class Units:
    """Metres per unit. `horizontal` is None for degrees."""

    horizontal: float | None = 1.0
    vertical: float = 1.0

    @classmethod
    def named(cls, name: str) -> Units:
        if name.lower() not in METRES_PER:
            raise SettingError(f"units: {name!r} is not one of {', '.join(METRES_PER)}")
        return cls(METRES_PER[name.lower()], METRES_PER[name.lower()])

    @classmethod
    def of_crs(cls, crs: str) -> Units:
        system = parse_crs(crs)
        heights = [axis.unit_conversion_factor for axis in system.axis_info if axis.direction == "up"]
        plane = [axis.unit_conversion_factor for axis in system.axis_info if axis.direction != "up"]
        horizontal = None if system.is_geographic else (plane or heights or [1.0])[0]
        return cls(horizontal, heights[0] if heights else horizontal or 1.0)

    def __str__(self) -> str:
        across, up = unit_name(self.horizontal), unit_name(self.vertical)
        return across if across == up else f"{across}, height in {up}"

    def like(self, other: Units) -> bool:
        """Equal, but for how a file rounds a foot's length."""
        mine, theirs = ([units.horizontal or 0, units.vertical] for units in (self, other))
        return np.allclose(mine, theirs, rtol=1e-8, atol=0)


def unit_name(metres: float | None) -> str:
    if metres is None:
        return "degrees"
    return next((name for name, size in METRES_PER.items() if abs(size - metres) < 1e-9), f"{metres:g} m")


@lru_cache(maxsize=32)
def parse_crs(crs: str) -> pyproj.CRS:
    import pyproj

    try:
        return pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError:
        raise SettingError(f"crs: {crs[:60]!r} is not a known system; give one like EPSG:2154") from None


def up_axis(name: str) -> str:
    """An axis such as -y, or any direction as three numbers, such as 0.17,0,0.98."""
    axis = name.lower().removeprefix("+")
    if axis in _TURNS:
        return axis
    try:
        direction = np.array(name.split(","), float)
    except ValueError:
        direction = np.zeros(0)
    if direction.shape != (3,) or not 0.01 < np.abs(direction).max() < 1e6:
        raise SettingError(f"up: {name!r} is not one of {', '.join(_TURNS)}, or a direction like 0.17,0,0.98")
    return up_named(direction)


def up_named(direction: np.ndarray) -> str:
    rounded = direction.round(4) + 0.0  # never -0
    return nearest_axis(rounded) if np.count_nonzero(rounded) == 1 else ",".join(f"{part:g}" for part in rounded)


def nearest_axis(direction: np.ndarray) -> str:
    column = np.abs(direction).argmax()
    return ("-" if direction[column] < 0 else "") + "xyz"[column]


@lru_cache(maxsize=32)
def levelling(up: str) -> np.ndarray:
    """The rotation R for which xyz @ R has z up: the turn for the nearest axis, then the least that is left."""
    if up in _TURNS:
        columns, signs = _TURNS[up]
        return np.eye(3).take(columns, axis=1) * signs
    direction = np.array(up.split(","), float)
    turn = levelling(nearest_axis(direction))
    x, y, z = direction @ turn / np.linalg.norm(direction)
    hinge = np.array([[0, 0, x], [0, 0, y], [-x, -y, 0]])
    return turn @ (np.eye(3) + hinge + hinge @ hinge / (1 + z))


def in_units(system: pyproj.CRS, metres: float | None, height: float) -> pyproj.CRS:
    """The same system, with its lengths counted in other units. Degrees stay degrees."""
    import pyproj

    whole = system.to_json_dict()
    part: dict[str, Any] = whole.get("source_crs", whole)  # a datum shift wraps its system
    for axis in part["coordinate_system"]["axis"]:
        now = next(a.unit_conversion_factor for a in system.axis_info if a.direction == axis["direction"])
        size = height if axis["direction"] == "up" else None if system.is_geographic else metres
        if size and not np.isclose(size, now, rtol=1e-8, atol=0):
            name = _UNIT_NAMES.get(unit_name(size), "unknown")
            axis["unit"] = {"type": "LinearUnit", "name": name, "conversion_factor": size}
            for identified in (part, part["coordinate_system"]):  # it is no longer the registry's
                identified.pop("id", None)
    return pyproj.CRS.from_json_dict(whole)


@lru_cache(maxsize=32)
def to_wgs84(crs: str) -> pyproj.Transformer | None:
    """None for a system that has no place on the Earth."""
    import pyproj

    system = parse_crs(crs)
    if not (system.is_projected or system.is_geographic or system.is_geocentric):
        return None
    try:
        source, target = (system, "EPSG:4979") if system.is_geocentric else (system.to_2d(), "EPSG:4326")
        return pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError:
        return None


def in_degrees(positions: np.ndarray, crs: str, units: Units) -> np.ndarray:
    """Longitude, latitude and, from geocentric axes, height. The positions are in `units`, whatever the CRS's own."""
    transformer, own = to_wgs84(crs), Units.of_crs(crs).horizontal
    assert transformer is not None
    scale = units.horizontal / own if units.horizontal and own else 1
    columns = positions.T[: 3 if parse_crs(crs).is_geocentric else 2]
    return np.column_stack(transformer.transform(*columns * scale))


def _sample_of(xyz: np.ndarray) -> np.ndarray:
    sample = xyz[:: max(1, len(xyz) // 10_000)]
    sample = sample[np.isfinite(sample).all(axis=1)]
    return sample if len(sample) else np.zeros((1, 3))


def middle_of(xyz: np.ndarray) -> np.ndarray:
    """(1, 3): a place among the bulk of the points."""
    return np.quantile(_sample_of(xyz), [0.5], axis=0, method="lower")


def is_in_area(place: np.ndarray, crs: str, units: Units) -> bool:
    """Whether a place lies where the system is meant to be used."""
    if to_wgs84(crs) is None:
        return False
    longitude, latitude = in_degrees(place, crs, units)[0, :2].tolist()
    system = parse_crs(crs).to_2d()
    code = None if system.area_of_use else system.to_epsg()  # the first version of WKT has no areas
    area = (parse_crs(f"EPSG:{code}") if code else system).area_of_use
    west, south, east, north = area.bounds if area else (-180, -90, 180, 90)
    width = (east - west) % 360 or 360
    along = (longitude - west + _AREA_MARGIN) % 360 <= width + 2 * _AREA_MARGIN
    return along and south - _AREA_MARGIN <= latitude <= north + _AREA_MARGIN


def meridian_for(xyz: np.ndarray, crs: str | None, units: Units) -> int | None:
    """Where to centre a projection, or None if a scale factor gives metres on level ground.

    It is the whole degree of longitude nearest to the points' western end. So that of a survey is the least of its
    files', however the points are dealt among them.
    """
    if units.horizontal is None:
        return _western_meridian(_sample_of(xyz)[:, 0])
    if crs is None or parse_crs(crs).is_geographic or to_wgs84(crs) is None:
        return None
    if not (parse_crs(crs).is_geocentric or _distorts(middle_of(xyz), crs, units)):
        return None
    return _western_meridian(in_degrees(_sample_of(xyz), crs, units)[:, 0])


def _distorts(place: np.ndarray, crs: str, units: Units) -> bool:
    """Mercator's metres, and those of other maps of the world, are far from the ground's. Measures 100 each way."""
    import pyproj

    corners = in_degrees(place + np.eye(3) * 100 / (units.horizontal or 1), crs, units)[[0, 2, 1]]
    lengths = np.array(pyproj.Geod(ellps="WGS84").line_lengths(*corners.T))
    # Outside its area they are local coordinates under a map's name.
    return bool((abs(lengths / 100 - 1) > _SCALE_TOLERANCE).any()) and is_in_area(place, crs, units)


def _western_meridian(longitudes: np.ndarray) -> int:
    longitudes = longitudes[np.isfinite(longitudes)]
    middle = np.quantile(longitudes, 0.5, method="lower") if len(longitudes) else 0.0
    offsets = (longitudes - middle + 180) % 360 - 180
    western = round(middle + offsets[np.abs(offsets) < 1].min(initial=0))  # a point further off is a stray
    return 180 - (180 - western) % 360


def project(xyz: np.ndarray, crs: str | None, units: Units, meridian: int) -> np.ndarray:
    """Transverse Mercator, true to scale on `meridian`."""
    import pyproj

    degrees = xyz[:, :2] if crs is None or units.horizontal is None else in_degrees(xyz, crs, units)
    local = pyproj.Proj(proj="tmerc", lon_0=meridian, ellps="WGS84")
    height = degrees[:, 2] if degrees.shape[1] == 3 else xyz[:, 2] * units.vertical
    return np.column_stack([*local(degrees[:, 0], degrees[:, 1]), height])


def scale_and_turn(xyz: np.ndarray, units: Units, up: str) -> np.ndarray:
    """Metres with z up. Gives `xyz` itself when it is so already."""
    if up == "z" and units == Units():
        return xyz
    factors = np.array([units.horizontal, units.horizontal, units.vertical])
    if up not in _TURNS:
        return np.einsum("ij,jk->ik", xyz, levelling(up) * factors)  # `@` would wake BLAS's threads
    columns, signs = _TURNS[up]
    return (xyz if up.endswith("z") else xyz.take(columns, axis=1)) * (factors * signs)
