"""The table of objects as CSV, or as GeoJSON footprints (RFC 7946)."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from protopoint import frame
from protopoint.cloud import PointCloud
from protopoint.errors import DataError, SettingError
from protopoint.instances.footprints import footprints
from protopoint.instances.table import join_parts, object_parts, object_points
from protopoint.io.atomic import whole_file
from protopoint.result import Result
from protopoint.safe_text import without_formulas

if TYPE_CHECKING:
    import polars as pl

_GEOJSON = (".geojson", ".json")
_FINEST_CELL = 0.02  # metres
_METRES_PER_DEGREE = 111_000
_DEGREE_DECIMALS = 8  # about a millimetre


def check_objects_file(path: str | Path, cloud: PointCloud | None = None) -> None:
    """Raises what `write_objects` would about the format and the CRS, before any long work."""
    if not _holds_outlines(path) and Path(path).suffix.lower() != ".csv":
        raise SettingError(f"{path}: objects are written as .csv or .geojson")
    if _holds_outlines(path) and cloud is not None and not (cloud.crs and frame.to_wgs84(cloud.crs)):
        lack = "no CRS that places it on the Earth" if cloud.crs else "no CRS"
        advice = "GeoJSON needs one: give --crs (like EPSG:2154), or write the objects as .csv"
        raise DataError(f"{cloud.name}: has {lack}, and {advice}")


def _holds_outlines(path: str | Path) -> bool:
    return Path(path).suffix.lower() in _GEOJSON


def write_objects(path: str | Path, cloud: PointCloud, result: Result, overwrite: bool = False) -> None:
    """The suffix picks the format."""
    check_objects_file(path, cloud)
    write_parts(path, [parts_for(path, cloud, result)], overwrite)


def parts_for(path: str | Path, cloud: PointCloud, result: Result) -> pl.DataFrame:
    """What these points hold of each object, with an outline where the format has one."""
    import polars as pl

    parts = object_parts(cloud, result)
    if not _holds_outlines(path):
        return parts
    import shapely

    outlines = shapely.to_wkb(_outlines(cloud, result, parts))
    return parts.with_columns(outline=pl.Series(list(outlines), dtype=pl.Binary))


def write_parts(
    path: str | Path, parts: list[pl.DataFrame], overwrite: bool = False, keys: tuple[str, ...] = ("id",)
) -> None:
    """Parts with the same `keys` are one object. Keys other than the id are not written."""
    table = join_parts(parts, keys).drop(set(keys) - {"id"})
    with whole_file(path, overwrite) as temporary:
        if _holds_outlines(path):
            _write_geojson(temporary, table.drop("outline"), _united(table["outline"].to_list()))
        else:
            without_formulas(table).write_csv(temporary, quote_style="non_numeric")


def _united(outlines: list[list[bytes]]) -> np.ndarray:
    """Each object's parts as one shape, with outer rings anticlockwise."""
    import shapely

    united = shapely.from_wkb(np.array([parts[0] for parts in outlines], object))
    for row, parts in enumerate(outlines):
        if len(parts) > 1:
            valid = shapely.make_valid(shapely.from_wkb(parts), method="structure", keep_collapsed=False)
            united[row] = shapely.union_all(valid, grid_size=10.0**-_DEGREE_DECIMALS)
    return shapely.orient_polygons(united)


def _write_geojson(path: Path, table: pl.DataFrame, outlines: np.ndarray) -> None:
    import shapely

    properties = table.write_ndjson().split("\n")[:-1]
    features = ",\n".join(
        f'{{"type":"Feature","id":{id},"properties":{row},"geometry":{geometry}}}'
        for id, row, geometry in zip(table["id"], properties, shapely.to_geojson(outlines), strict=True)
    )
    path.write_text(f'{{"type":"FeatureCollection","features":[\n{features}\n]}}\n', encoding="utf-8")


def _outlines(cloud: PointCloud, result: Result, table: pl.DataFrame) -> np.ndarray:
    """In longitude and latitude."""
    import polars as pl
    import shapely

    if not len(table):
        return np.empty(0, object)
    index = object_points(cloud, result)
    row = pl.Series(result.instance[index]).replace_strict(table["id"], np.arange(len(table))).to_numpy()
    xyz = frame.scale_and_turn(cloud.xyz[index], frame.Units(), cloud.up or "z")
    if frame.parse_crs(str(cloud.crs)).is_geocentric:  # its x and y are no map
        degrees = _in_degrees(cloud, xyz)
        degrees[:, 0] = (degrees[:, 0] - degrees[0, 0] + 180) % 360 + degrees[0, 0] - 180
        outlines = footprints(degrees, row, _FINEST_CELL / _METRES_PER_DEGREE)
    else:
        finest = _FINEST_CELL / (cloud.coordinate_units.horizontal or _METRES_PER_DEGREE)
        outlines = shapely.transform(footprints(xyz[:, :2], row, finest), partial(_in_degrees, cloud))
    return shapely.transform(_cut_at_antimeridian(outlines), partial(np.round, decimals=_DEGREE_DECIMALS))


def _in_degrees(cloud: PointCloud, positions: np.ndarray) -> np.ndarray:
    degrees = frame.in_degrees(positions, str(cloud.crs), cloud.coordinate_units)[:, :2]
    if not (np.abs(degrees) <= (360, 90)).all():
        raise DataError(f"{cloud.name}: the coordinates lie outside their CRS; give the right one with --crs")
    return degrees


def _cut_at_antimeridian(outlines: np.ndarray) -> np.ndarray:
    """Longitudes from -180 to 180, with no edge that goes the long way round."""
    import shapely

    west, _, east, _ = shapely.bounds(outlines).T
    for row in np.flatnonzero((east - west > 180) | (east > 180) | (west < -180)):
        whole = shapely.transform(outlines[row], lambda v: np.column_stack([v[:, 0] % 360, v[:, 1]]))
        near, far = shapely.intersection(shapely.make_valid(whole), shapely.box([0, 180], -90, [180, 360], 90))
        parts = shapely.get_parts([near, shapely.transform(far, lambda v: v - (360, 0))])
        outlines[row] = shapely.multipolygons(parts[shapely.area(parts) > 0])
    return outlines
