"""A LAS file's CRS and units, read from and written as WKT or GeoTIFF keys."""

import logging
from pathlib import Path

import pyproj
from pyproj.crs import CompoundCRS

from protopoint.errors import SettingError
from protopoint.io.las import geo_keys
from protopoint.io.las.header import GEO_KEYS, WKT, WKT_BIT, LasHeader, Vlr
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.frame import Units, in_units, parse_crs

log = logging.getLogger("protopoint")

# WKT can't give units without a system, so these stand in for none.
_NO_CRS = "no CRS"
_LOCAL = f'LOCAL_CS["{_NO_CRS}",LOCAL_DATUM["unknown",32767],UNIT["metre",1],AXIS["X",EAST],AXIS["Y",NORTH]]'
_DEGREES = (
    f'GEOGCS["{_NO_CRS}",DATUM["unknown",SPHEROID["WGS 84",6378137,298.257223563]],'
    'PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]]'
)


def read_georeference(header: LasHeader) -> tuple[str | None, Units | None]:
    """The units are given only where they aren't the CRS's own."""
    keys, wkt = _keys(header), _wkt(header)
    # The WKT bit says which of the two counts. Files often have only the other one.
    if wkt and not (header.fixed["encoding"] & WKT_BIT or header.point_format >= 6):
        keyed = geo_keys.horizontal_system(keys)
        wkt = None if keyed and not keyed.equals(parse_crs(wkt).to_2d(), ignore_axis_order=True) else wkt
    system = parse_crs(wkt) if wkt else geo_keys.horizontal_system(keys)
    crs = wkt or (_text(system) if system else None)

    in_degrees = keys.get(geo_keys.MODEL) == geo_keys.MODEL_GEOGRAPHIC
    units = Units.of_crs(crs) if crs else Units(None) if in_degrees else None
    # A units key overrides the EPSG code's own unit: "UTM, but in feet" is written that way.
    if not wkt and (units is None or units.horizontal) and (plane := geo_keys.unit_size(keys, geo_keys.PLANE_UNIT)):
        units = Units(plane, plane)
    if system is None or len(system.axis_info) < 3:
        vertical = geo_keys.vertical_system(keys)
        registered = vertical.axis_info[0].unit_conversion_factor if vertical and vertical.to_epsg(100) else None
        if height := geo_keys.unit_size(keys, geo_keys.HEIGHT_UNIT) or registered:
            units = Units(units.horizontal if units else height, height)
        if vertical:
            units = units or Units()
            crs = _text(_joined(system or _stand_in(units), vertical))
        elif system and geo_keys.has_ellipsoidal_heights(keys):
            crs = _text(system.to_3d())
    if crs is None or parse_crs(crs).name == _NO_CRS:
        return None, units
    return crs, None if units is None or units.like(Units.of_crs(crs)) else units


def has_unreadable_crs(header: LasHeader) -> bool:
    keys = _keys(header)
    claimed = any(len(text) > 2 for text in _texts(header)) or geo_keys.METHOD in keys
    return claimed and not _wkt(header) and geo_keys.horizontal_system(keys) is None


def declare_crs(path: Path, header: LasHeader, cloud: PointCloud) -> None:
    """Makes a header say where the cloud is, in the form that its point format calls for."""
    source = cloud.source if isinstance(cloud.source, LasHeader) else header
    crs, units = cloud.crs, cloud.coordinate_units
    old_crs, old_units = read_georeference(source)
    refuted = crs is not None and (Units.of_crs(crs).horizontal is None) != (units.horizontal is None)
    same = crs == old_crs and (refuted or units.like(old_units or (Units.of_crs(crs) if crs else Units())))
    modern, has_keys, has_wkt = header.point_format >= 6, bool(header.find(GEO_KEYS)), bool(_wkt(header))
    as_wkt = modern or (header.fixed["minor"] >= 4 and has_wkt and (header.fixed["encoding"] & WKT_BIT or not has_keys))
    keys_must_go = modern and has_keys and (source.point_format < 6 or not has_wkt)

    if crs == old_crs and has_unreadable_crs(source):
        if keys_must_go:
            log.warning("%s: its GeoTIFF keys are kept, as they can't be turned into WKT; --crs gives the system", path)
    elif keys_must_go or not same:
        system = None if crs is None or refuted else parse_crs(crs)
        header.vlrs, header.evlrs = ([r for r in rs if not _gives_crs(r)] for rs in (header.vlrs, header.evlrs))
        if system or units != Units():
            directory = None if as_wkt else geo_keys.packed_keys(system, units)
            if directory:
                header.vlrs.append(Vlr(*GEO_KEYS, directory, b"GeoTIFF keys"))
            else:
                header.vlrs.append(Vlr(*WKT, wkt_of(system, units).encode() + b"\0", b"OGC coordinate system WKT"))
                header.move_to_1_4()
            as_wkt = not directory
    elif header.fixed["minor"] < 4:
        return
    header.fixed["encoding"] = int(header.fixed["encoding"]) & ~WKT_BIT | (WKT_BIT if as_wkt else 0)


def wkt_of(system: pyproj.CRS | None, units: Units) -> str:
    system = system or _stand_in(units)
    if system.is_vertical and not system.is_compound:
        system = _joined(_stand_in(units), system)
    if not units.like(Units.of_crs(system.to_wkt())):
        parts = system.sub_crs_list or [system]
        if len(system.axis_info) < 3 and not units.like(Units(units.horizontal, units.horizontal or 1)):
            parts.append(geo_keys.named_heights("unknown"))
        parts = [in_units(part, units.horizontal, units.vertical) for part in parts]
        system = CompoundCRS(system.name, parts) if len(parts) > 1 else parts[0]
    try:  # LAS asks for the first version of WKT, which lacks ellipsoidal heights and some projections
        return system.to_wkt("WKT1_GDAL") or system.to_wkt()
    except pyproj.exceptions.CRSError:
        return system.to_wkt()


def _stand_in(units: Units) -> pyproj.CRS:
    return parse_crs(_LOCAL if units.horizontal else _DEGREES)


def _joined(horizontal: pyproj.CRS, vertical: pyproj.CRS) -> pyproj.CRS:
    if all(part.srs.startswith("EPSG:") for part in (horizontal, vertical)):
        return parse_crs(f"{horizontal.srs}+{vertical.to_epsg()}")
    return CompoundCRS(f"{horizontal.name} + {vertical.name}", [horizontal, vertical])


def _text(system: pyproj.CRS) -> str:
    return system.srs if system.srs.startswith("EPSG:") else system.to_wkt()


def _gives_crs(record: Vlr) -> bool:
    return record.kind[0] == WKT[0] or record.kind in ((b"liblas", WKT[1]), (b"PDAL", 4225))


def _keys(header: LasHeader) -> geo_keys.Keys:
    """The directory's record is followed by those of its numbers and its texts."""
    return geo_keys.parse_keys(*(next(iter(header.find((GEO_KEYS[0], GEO_KEYS[1] + n))), b"") for n in range(3)))


def _texts(header: LasHeader) -> list[str]:
    return [data.partition(b"\0")[0].decode(errors="replace").strip() for data in header.find(WKT)]


def _wkt(header: LasHeader) -> str | None:
    for text in _texts(header):
        try:
            parse_crs(text)
            return text
        except SettingError:
            continue
    return None
