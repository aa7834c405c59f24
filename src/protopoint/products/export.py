"""The table of objects as CSV, or with their outlines as GeoJSON (RFC 7946) or a GeoPackage."""

from __future__ import annotations

import re
import shutil
import warnings
from functools import partial
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from protopoint.errors import DataError, SettingError
from protopoint.io.atomic import whole_file
from protopoint.io.frame_key import FrameKey, same_frame_key
from protopoint.products.parts import object_parts
from protopoint.products.plane import planes_of
from protopoint.products.table import MEASURES, join_parts
from protopoint.support.extras import how_to_install
from protopoint.support.safe_text import without_formulas
from protopoint.vocabulary import frame
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

if TYPE_CHECKING:
    import polars as pl

_GEOJSON = (".geojson", ".json")
_DEGREE_DECIMALS = 8  # about a millimetre


def check_objects_file(path: str | Path, cloud: PointCloud | None = None) -> None:
    """Raises what `write_objects` would about the format and the CRS, before any long work."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".gpkg", ".csv", *_GEOJSON):
        raise SettingError(f"{path}: objects are written as .gpkg, or as .csv or .geojson")
    if suffix == ".gpkg" and not find_spec("pyogrio"):
        raise SettingError(f"{path}: a GeoPackage needs an extra: {how_to_install('geo')}")
    if suffix in _GEOJSON and cloud is not None and not (cloud.crs and frame.to_wgs84(cloud.crs)):
        lack = "no CRS that places it on the Earth" if cloud.crs else "no CRS"
        advice = "GeoJSON needs one: give --crs (like EPSG:2154), or write the objects as .gpkg or .csv"
        raise DataError(f"{cloud.name}: has {lack}, and {advice}")


def write_objects(path: str | Path, cloud: PointCloud, result: Result, overwrite: bool = False) -> pl.DataFrame:
    """The suffix picks the format. Returns the table that it wrote."""
    check_objects_file(path, cloud)
    return write_parts(path, [parts_for(path, cloud, result)], overwrite)


def parts_for(path: str | Path, cloud: PointCloud, result: Result) -> pl.DataFrame:
    """What these points hold of each object."""
    suffix, parts = Path(path).suffix.lower(), object_parts(cloud, result)
    if suffix in _GEOJSON and parts["top_x"].count():  # while the file that is at fault is known
        tops = parts.select("top_x", "top_y", "top_z").drop_nulls().to_numpy()
        tops = frame.scale_and_turn(tops, frame.Units(), cloud.up or "z")
        if not (np.abs(frame.in_degrees(tops, str(cloud.crs), cloud.coordinate_units)[:, :2]) <= (360, 90)).all():
            raise DataError(f"{cloud.name}: the coordinates lie outside their CRS; give the right one with --crs")
    return parts


def write_parts(
    path: str | Path, parts: list[pl.DataFrame], overwrite: bool = False, keys: tuple[str, ...] = ("id",)
) -> pl.DataFrame:
    """Parts with the same `keys` are one object. Keys other than the id are not written."""
    suffix = Path(path).suffix.lower()
    table, outlines = join_parts(parts, keys, outlines=suffix != ".csv")
    table = table.drop(set(keys) - {"id"})
    with whole_file(path, overwrite) as temporary:
        if suffix == ".csv":
            without_formulas(table.drop("plane", "form")).write_csv(temporary, quote_style="non_numeric")
        elif suffix == ".gpkg":
            # pyogrio reads a path as a URI, and cuts it at `!` or `;`. So it never sees the user's.
            with TemporaryDirectory() as folder:
                plain = Path(folder, "objects.gpkg")
                _write_geopackage(plain, table, outlines)
                shutil.copyfile(plain, temporary)
        else:
            _write_geojson(temporary, table, outlines)
    return table.drop("plane", "form")


def _write_geojson(path: Path, table: pl.DataFrame, outlines: np.ndarray) -> None:
    import shapely

    for plane, rows in planes_of(table):
        outlines[rows] = shapely.transform(outlines[rows], plane.in_degrees, include_z=None)
    rounded = partial(np.round, decimals=_DEGREE_DECIMALS)
    outlines = shapely.transform(_cut_at_antimeridian(outlines), rounded, include_z=None)
    geometries = shapely.to_geojson(shapely.orient_polygons(outlines))
    properties = table.drop("plane", "form").write_ndjson().split("\n")[:-1]
    features = ",\n".join(
        f'{{"type":"Feature","id":{id},"properties":{row},"geometry":{geometry}}}'
        for id, row, geometry in zip(table["id"], properties, geometries, strict=True)
    )
    path.write_text(f'{{"type":"FeatureCollection","features":[\n{features}\n]}}\n', encoding="utf-8")


def _write_geopackage(path: Path, table: pl.DataFrame, outlines: np.ndarray) -> None:
    """A layer for each class and, where a folder mixes them, each CRS."""
    import polars as pl
    import shapely

    systems: dict[FrameKey, Any] = {}
    system_of = np.zeros(len(table), int)
    for plane, rows in planes_of(table):
        system = frame.parse_crs(plane.map_crs) if plane.map_crs else None
        if plane.is_askew:
            bases = table[rows].select("base_x", "base_y", "base_z").to_numpy()
            outlines[rows] = plane.outlines_in_input(outlines[rows], bases)
        outlines[rows] = shapely.transform(outlines[rows], plane.on_map, include_z=None)
        if system and system.is_geographic:
            outlines[rows] = _cut_at_antimeridian(outlines[rows])
        key = same_frame_key(plane.map_crs, plane.map_units)
        systems.setdefault(key, system)
        system_of[rows] = list(systems).index(key)

    taken = set[str]()
    layers = table.with_row_index().with_columns(system=system_of).partition_by("class", "system")
    for layer in sorted(layers, key=lambda layer: (layer["class"][0], layer["system"][0])):
        # Names are a database's: letter case doesn't count, and some beginnings are reserved.
        name = re.sub(r"^(?=gpkg|sqlite_|rtree_|\W)", "class_", layer["class"][0], flags=re.IGNORECASE)
        name = next(n for n in (f"{name}_{k}" if k > 1 else name for k in count(1)) if n.lower() not in taken)
        taken.add(name.lower())
        foreign = set[str]().union(*MEASURES.values()).difference(MEASURES.get(layer["form"][0], ()))
        fields = layer.drop("index", "system", "plane", "form", *foreign).cast({pl.UInt32: pl.Int64})
        system = list(systems.values())[layer["system"][0]]
        _write_layer(path, name, fields, outlines[layer["index"].to_numpy()], system)
    if not layers:  # GDAL opens no file that lacks a layer
        _write_layer(path, "objects", table.drop("plane", "form"), outlines, None)


def _write_layer(path: Path, name: str, fields: pl.DataFrame, outlines: np.ndarray, system: Any) -> None:
    import shapely
    from pyogrio import errors, raw

    geometries = shapely.to_wkb(shapely.orient_polygons(outlines))
    kind = "MultiLineString Z" if shapely.has_z(outlines).any() else "MultiPolygon"
    # With its gaps as NaN, a column of whole numbers would be written as real ones.
    columns = [(field.fill_null(0) if field.dtype.is_integer() else field).to_numpy() for field in fields]
    gaps = [field.is_null().to_numpy() for field in fields]
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            raw.write(
                path, geometries, columns, fields.columns, field_mask=gaps, layer=name, driver="GPKG",
                geometry_type=kind, crs=system and system.to_wkt(), promote_to_multi=True,
                dataset_options={"VERSION": "1.3"},
            )  # fmt: skip
    except (errors.DataSourceError, errors.DataLayerError) as error:
        raise OSError(str(error).splitlines()[0]) from None


def _cut_at_antimeridian(outlines: np.ndarray) -> np.ndarray:
    """Longitudes from -180 to 180, with no edge that goes the long way round."""
    import shapely

    west, _, east, _ = shapely.bounds(outlines).T
    for row in np.flatnonzero((east - west > 180) | (east > 180) | (west < -180)):
        whole = shapely.transform(outlines[row], lambda v: np.column_stack([v[:, 0] % 360, v[:, 1:]]), include_z=None)
        near, far = shapely.intersection(shapely.make_valid(whole), shapely.box([0, 180], -90, [180, 360], 90))
        far = shapely.transform(far, lambda v: np.column_stack([v[:, 0] - 360, v[:, 1:]]), include_z=None)
        parts = shapely.get_parts([near, far])
        if shapely.has_z(whole):  # a wire
            outlines[row] = shapely.multilinestrings(parts[shapely.length(parts) > 0])
        else:
            outlines[row] = shapely.multipolygons(parts[shapely.area(parts) > 0])
    return outlines
