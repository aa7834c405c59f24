"""A CRS in the form that GDAL can turn into GeoTIFF keys without losing what it says of heights."""

import pyproj
from pyproj.crs import Datum

from protopoint.io.las.geo_keys import unit_code
from protopoint.vocabulary.frame import parse_crs


def storable_wkt(wkt: str) -> str:
    """GDAL stores heights only as a compound system's second part, and their datum and unit only by EPSG codes."""
    system = parse_crs(wkt)
    if len(system.axis_info) < 3:
        return wkt
    horizontal, metres = system.to_2d(), system.axis_info[2].unit_conversion_factor
    if system.is_compound:
        vertical = system.sub_crs_list[1]
        vertical = vertical.source_crs if vertical.is_bound and vertical.source_crs else vertical
        # GDAL would read "unknown" back as ESRI's "Unknown height system (Intl feet)".
        name = "height, datum not stated" if vertical.name == "unknown" else vertical.name
        datum = vertical.datum.name if vertical.datum else name
        code = vertical.to_epsg()
    else:
        name = datum = "ellipsoidal height"
        # GeoTIFF 1.1 gives these the code of a geographic 3D system, and all of those are in metres.
        geographic = horizontal.geodetic_crs
        code = geographic.to_3d().to_epsg() if geographic and metres == 1 else None
    axis = f'AXIS["height",up,LENGTHUNIT["unit",{metres!r}{_identifier(unit_code(metres))}]]'
    reference = f"VDATUM[{_quoted(datum)}{_identifier(_datum_code(datum))}]"
    heights = f"VERTCRS[{_quoted(name)},{reference},CS[vertical,1],{axis}{_identifier(code)}]"
    return f"COMPOUNDCRS[{_quoted(system.name)},{horizontal.to_wkt()},{heights}]"


def _datum_code(name: str) -> int | None:
    try:
        nearest = Datum.from_name(name, "EPSG", "VERTICAL_REFERENCE_FRAME")  # type: ignore[call-arg]
    except pyproj.exceptions.CRSError:
        return None
    return int(nearest.to_json_dict()["id"]["code"]) if nearest.name == name else None


def _identifier(code: int | None) -> str:
    return f',ID["EPSG",{code}]' if code else ""


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
