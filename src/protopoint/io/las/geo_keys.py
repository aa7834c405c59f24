"""GeoTIFF's keys, with which LAS gave its CRS before WKT: by EPSG codes, or spelt out part by part."""

from functools import cache
from typing import Any

import numpy as np
import pyproj
from pyproj.crs import CoordinateOperation, GeographicCRS, ProjectedCRS, VerticalCRS
from pyproj.crs.datum import CustomDatum, CustomEllipsoid, CustomPrimeMeridian, Datum, Ellipsoid, PrimeMeridian

from protopoint.vocabulary.frame import Units, in_units

Keys = dict[int, Any]
MODEL, GEODETIC, PROJECTED, PROJECTION, METHOD, PLANE_UNIT = 1024, 2048, 3072, 3074, 3075, 3076
VERTICAL, HEIGHT_UNIT = 4096, 4099
MODEL_PROJECTED, MODEL_GEOGRAPHIC, _MODEL_GEOCENTRIC = 1, 2, 3
_DATUM, _MERIDIAN, _ANGLE_UNIT, _ELLIPSOID, _MAJOR, _MINOR, _FLATTENING = 2050, 2051, 2054, 2056, 2057, 2058, 2059
_MERIDIAN_ANGLE, _PROJECTED_NAME, _PLANE_UNIT_SIZE, _VERTICAL_NAME, _VERTICAL_DATUM = 2061, 3073, 3077, 4097, 4098
_NAME, _USER_DEFINED, _DOUBLES, _TEXTS = 1026, 32767, 34736, 34737

# PROJ's name for each method and parameter. Writers mix up the keys of natural origin, false origin and centre.
_METHODS = {
    1: "tmerc lat_0 lon_0 k", 3: "omerc +no_uoff lat_0 lonc alpha gamma k", 9815: "omerc lat_0 lonc alpha gamma k",
    7: "merc lat_ts lon_0 k", 8: "lcc lat_0 lon_0 lat_1 lat_2", 9: "lcc lat_0 lon_0 lat_1 k", 10: "laea lat_0 lon_0",
    11: "aea lat_0 lon_0 lat_1 lat_2", 12: "aeqd lat_0 lon_0", 13: "eqdc lat_0 lon_0 lat_1 lat_2",
    14: "stere lat_0 lon_0 k", 15: "stere lat_0 lon_0 k", 16: "sterea lat_0 lon_0 k", 17: "eqc lat_0 lon_0 lat_ts",
    18: "cass lat_0 lon_0", 22: "poly lat_0 lon_0", 26: "nzmg lat_0 lon_0",
}  # fmt: skip
_PARAMETERS = {
    "lat_0": (3081, 3085, 3089), "lon_0": (3080, 3084, 3088, 3095), "lonc": (3088, 3080), "lat_1": (3078, 3081),
    "lat_2": (3079,), "lat_ts": (3078,), "alpha": (3094,), "gamma": (3096,), "k": (3092, 3093),
    "x_0": (3082, 3086, 3090), "y_0": (3083, 3087, 3091),
}  # fmt: skip
_POLAR_STEREOGRAPHIC = 15


def parse_keys(directory: bytes, doubles: bytes, texts: bytes) -> Keys:
    keys: Keys = {}
    rows = np.frombuffer(directory, "<u2", len(directory) // 8 * 4).reshape(-1, 4)[1:]
    for key, location, count, value in rows.tolist():
        if location == 0 and value:  # 0 means undefined
            keys[key] = value
        elif location == _DOUBLES and value < len(doubles) // 8:
            keys[key] = np.frombuffer(doubles, "<f8", 1, 8 * value).item()
        elif location == _TEXTS:
            keys[key] = texts[value : value + count].decode(errors="replace").strip("|\0 ")
    return keys


def unit_size(keys: Keys, key: int) -> float | None:
    """In metres."""
    if key == PLANE_UNIT and keys.get(key) == _USER_DEFINED:
        return size if 0 < (size := keys.get(_PLANE_UNIT_SIZE, 0)) < np.inf else None
    return _unit_sizes("linear").get(keys.get(key, 0))


def unit_code(metres: float) -> int | None:
    return next((code for code, size in _unit_sizes("linear").items() if abs(size / metres - 1) < 1e-8), None)


def horizontal_system(keys: Keys) -> pyproj.CRS | None:
    """None where the keys don't say enough."""
    projected = keys.get(MODEL, MODEL_PROJECTED if PROJECTED in keys else 0) == MODEL_PROJECTED
    try:
        if known := _registered(pyproj.CRS, keys.get(PROJECTED if projected else GEODETIC)):
            return known
        degrees = np.degrees(_unit_sizes("angular").get(keys.get(_ANGLE_UNIT, 0), np.pi / 180))
        base = _registered(pyproj.CRS, keys.get(GEODETIC)) or GeographicCRS("user-defined", _datum(keys, degrees))
        if not projected:
            return base
        metres = unit_size(keys, PLANE_UNIT) or 1.0
        projection = _registered(CoordinateOperation, keys.get(PROJECTION)) or _projection(keys, degrees, metres)
        name = keys.get(_PROJECTED_NAME) or keys.get(_NAME) or "user-defined"
        return in_units(ProjectedCRS(projection, name, geodetic_crs=base), metres, metres)
    except (KeyError, pyproj.exceptions.CRSError):
        return None


def vertical_system(keys: Keys) -> pyproj.CRS | None:
    code = keys.get(VERTICAL)
    if (known := _registered(pyproj.CRS, code)) and known.is_vertical:
        return known
    # GeoTIFF 1.0 lists the codes of datums, such as NAVD88's 5103, as those of systems.
    for datum in (_registered(Datum, keys.get(_VERTICAL_DATUM)), _registered(Datum, code)):
        if datum and "Vertical" in datum.type_name:
            return VerticalCRS(keys.get(_VERTICAL_NAME) or f"{datum.name} height", datum)
    return named_heights(keys[_VERTICAL_NAME]) if code == _USER_DEFINED and keys.get(_VERTICAL_NAME) else None


def named_heights(name: str) -> pyproj.CRS:
    return VerticalCRS(name, {"type": "VerticalReferenceFrame", "name": name})


def has_ellipsoidal_heights(keys: Keys) -> bool:
    """GeoTIFF 1.0 says so with a range of its own, and 1.1 with a geographic system."""
    known = _registered(pyproj.CRS, keys.get(VERTICAL))
    return keys.get(VERTICAL) in range(5001, 5034) or bool(known and known.is_geographic)


def packed_keys(system: pyproj.CRS | None, units: Units) -> bytes | None:
    """The directory, or None if the system or a unit has no EPSG code."""

    def code_of(part: Any) -> int | None:
        return (part.source_crs if part.is_bound else part).to_epsg()

    keys: Keys = {MODEL: MODEL_PROJECTED if units.horizontal else MODEL_GEOGRAPHIC}
    keys |= {PLANE_UNIT: unit_code(units.horizontal)} if units.horizontal else {}
    # Alone, this key makes readers show a vertical system called "unknown", so metres go without saying.
    keys |= {HEIGHT_UNIT: unit_code(units.vertical)} if units != Units() or (system and system.is_compound) else {}
    if system and system.is_geocentric:
        keys = {MODEL: _MODEL_GEOCENTRIC, GEODETIC: code_of(system) if units == Units() else None}
    elif system:
        keys[PROJECTED if units.horizontal else GEODETIC] = code_of(system.to_2d())
        if len(system.axis_info) > 2:
            keys[VERTICAL] = code_of(system.sub_crs_list[1] if system.is_compound else system.geodetic_crs)
    if not all(code and code < _USER_DEFINED for code in keys.values()):
        return None
    return np.array([(1, 1, 0, len(keys)), *((key, 0, 1, keys[key]) for key in sorted(keys))], "<u2").tobytes()


def _datum(keys: Keys, degrees: float) -> Datum:
    if known := _registered(Datum, keys.get(_DATUM)):
        return known
    shape = (
        {"inverse_flattening": keys[_FLATTENING]} if keys.get(_FLATTENING) else {"semi_minor_axis": keys.get(_MINOR)}
    )
    ellipsoid = _registered(Ellipsoid, keys.get(_ELLIPSOID)) or CustomEllipsoid(semi_major_axis=keys[_MAJOR], **shape)
    angle = keys.get(_MERIDIAN_ANGLE, 0) * degrees
    meridian = _registered(PrimeMeridian, keys.get(_MERIDIAN)) or CustomPrimeMeridian(
        angle, "unknown" if angle else "Greenwich"
    )
    return CustomDatum("unknown", ellipsoid, meridian)


def _projection(keys: Keys, degrees: float, metres: float) -> Any:
    method, *words = f"{_METHODS[keys[METHOD]]} x_0 y_0".split()
    values = {}
    for word in words:
        if found := [keys[key] for key in _PARAMETERS.get(word, ()) if key in keys]:
            values[word] = found[0] * {"k": 1, "x_0": metres, "y_0": metres}.get(word, degrees)
    if keys[METHOD] == _POLAR_STEREOGRAPHIC and abs(values["lat_0"]) < 89.999:  # it is the latitude of true scale
        values |= {"lat_ts": values["lat_0"], "lat_0": np.copysign(90, values["lat_0"])}
    terms = [*(word for word in words if word[0] == "+"), *(f"+{name}={value:.15g}" for name, value in values.items())]
    return pyproj.CRS(f"+proj={method} {' '.join(terms)}").coordinate_operation


def _registered(kind: Any, code: int | None) -> Any:
    if not (isinstance(code, int) and 1024 <= code < _USER_DEFINED):
        return None
    try:
        return kind.from_epsg(code)
    except pyproj.exceptions.CRSError:
        return None


@cache
def _unit_sizes(category: str) -> dict[int, float]:
    units = pyproj.database.get_units_map("EPSG", category).values()
    return {int(unit.code): unit.conv_factor for unit in units if unit.conv_factor}
