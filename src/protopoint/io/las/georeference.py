"""A LAS file's CRS and units, from its WKT or its GeoTIFF keys."""

import logging
from pathlib import Path

import numpy as np

from protopoint.errors import SettingError
from protopoint.frame import METRES_PER, Units, parse_crs
from protopoint.io.las.header import GEO_KEYS, WKT, WKT_BIT, Header, Record

log = logging.getLogger("protopoint")

_MODEL, _GEOGRAPHIC, _PROJECTED, _PLANE_UNITS, _VERTICAL, _HEIGHT_UNITS = 1024, 2048, 3072, 3076, 4096, 4099
_MODEL_PROJECTED, _MODEL_GEOGRAPHIC = 1, 2
_UNIT_CODES = {9001: METRES_PER["m"], 9002: METRES_PER["ft"], 9003: METRES_PER["us-ft"]}


def read_georeference(path: Path, header: Header) -> tuple[str | None, Units | None]:
    keys = _geo_keys(header)
    texts = [data.partition(b"\0")[0].decode(errors="replace").strip() for data in header.find(WKT)]
    wkt = next(filter(_is_known, texts), None)
    if wkt is None and any(len(text) > 2 for text in texts):
        log.warning("%s: its WKT is not a CRS that can be read; --crs or --units gives the units", path)
    projected = keys.get(_MODEL) == _MODEL_PROJECTED or _PROJECTED in keys
    crs = wkt or _epsg(keys.get(_PROJECTED if projected else _GEOGRAPHIC))

    units = Units.of_crs(crs) if crs else Units(None) if keys.get(_MODEL) == _MODEL_GEOGRAPHIC else None
    # A units key overrides the EPSG code's own unit: "UTM, but in feet" is written that way.
    if projected and not wkt and (plane := _UNIT_CODES.get(keys.get(_PLANE_UNITS, 0))):
        units = Units(plane, plane)
    if crs and any(axis.direction == "up" for axis in parse_crs(crs).axis_info):
        return crs, units
    vertical = _epsg(keys.get(_VERTICAL))
    vertical = vertical if vertical and parse_crs(vertical).is_vertical else None
    height = _UNIT_CODES.get(keys.get(_HEIGHT_UNITS, 0)) or (vertical and Units.of_crs(vertical).vertical)
    if height:
        units = Units(units.horizontal if units else height, height)
    if crs and not wkt and vertical and np.isclose(Units.of_crs(vertical).vertical, height or 0, rtol=1e-9):
        crs = f"{crs}+{keys[_VERTICAL]}"
    return crs, units


def declare_crs(header: Header, crs: str | None, units: Units | None) -> None:
    """Adds what the header lacks: the CRS, the WKT that point formats from 6 up call for, or just units."""
    has_keys = bool(header.find(GEO_KEYS))
    if any(data.strip(b"\0 '\"") for data in header.find(WKT)):
        header.fixed["encoding"] |= WKT_BIT if header.point_format >= 6 else 0
        return
    if has_keys and header.point_format < 6:
        return
    implied = Units.of_crs(crs) if crs else Units()
    if crs and (units is None or str(Units(units.horizontal)) == str(Units(implied.horizontal))):
        system = parse_crs(crs)
        # LAS asks for the first version of WKT, which can't express degrees with heights.
        three_axes = system.is_geographic and len(system.axis_info) > 2 and not system.is_compound
        text = system.to_wkt() if three_axes else system.to_wkt("WKT1_GDAL")
        header.vlrs = [record for record in header.vlrs if record.kind != WKT]  # a blank one
        header.vlrs.append(Record(*WKT, text.encode() + b"\0", b"OGC coordinate system WKT"))
        header.fixed["encoding"] |= WKT_BIT if header.fixed["minor"] >= 4 else 0
    if units and str(units) != str(implied) and not has_keys and (keys := _unit_keys(units)):
        header.vlrs.append(Record(*GEO_KEYS, keys, b"Units"))


def _unit_keys(units: Units) -> bytes | None:
    codes = {str(Units(size, size)): code for code, size in _UNIT_CODES.items()}
    plane, height = (codes.get(str(Units(size, size or 1))) for size in (units.horizontal, units.vertical))
    if height is None or (plane is None and units.horizontal is not None):
        return None
    keys = {_MODEL: _MODEL_PROJECTED, _PLANE_UNITS: plane} if plane else {_MODEL: _MODEL_GEOGRAPHIC}
    rows = [(key, 0, 1, value) for key, value in (keys | {_HEIGHT_UNITS: height}).items()]
    return np.array([(1, 1, 0, len(rows)), *rows], "<u2").tobytes()


def _geo_keys(header: Header) -> dict[int, int]:
    """The keys whose value is in the directory itself."""
    data = next(iter(header.find(GEO_KEYS)), b"")
    rows = np.frombuffer(data[: len(data) // 8 * 8], "<u2").reshape(-1, 4)[1:]
    return {key: value for key, location, _, value in rows.tolist() if location == 0}


def _epsg(code: int | None) -> str | None:
    return f"EPSG:{code}" if code and 1024 <= code < 32767 and _is_known(f"EPSG:{code}") else None


def _is_known(crs: str) -> bool:
    try:
        parse_crs(crs)
    except SettingError:
        return False
    return True
