"""What one tile or file holds of each object. `table.py` joins these parts."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from protopoint.errors import DataError
from protopoint.instances.catalogue import form_of
from protopoint.instances.kinds import clutter_names
from protopoint.products.boxes import PlanCells
from protopoint.products.buildings import roof_cells
from protopoint.products.clearance import encroaching
from protopoint.products.crowns import crown_cells
from protopoint.products.groups import Groups
from protopoint.products.lattice import is_geocentric
from protopoint.products.open_ground import OpenGround
from protopoint.products.plane import Plane
from protopoint.products.rasters import heights_above_ground
from protopoint.products.stems import stem_cells
from protopoint.support.sorting import rows_by_group
from protopoint.vocabulary.classes import ClassSet, spelling
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.kept import among
from protopoint.vocabulary.result import Result

if TYPE_CHECKING:
    import polars as pl

UNKNOWN_NAME, TREE_NAME = "unknown", "tree"
GROUND_ID = 0  # of the part that is no object, and says where the ground was seen
_POLES = "pole", "post", "mast", "lamp", "trunk"
_ON_TERRAIN = "pole", "stem"


def _form(classes: ClassSet, name: str) -> str | None:
    """What its objects are measured as. None is a box."""
    if name in classes.trees:
        return "stem"
    return form_of(classes, name) or ("pole" if spelling(name) in _POLES else None)


def objects_need_terrain(classes: ClassSet) -> bool:
    """From the air, all are measured from the terrain. From the ground only those whose feet may be hidden are."""
    has_feet = any(_form(classes, name) in _ON_TERRAIN for name in (*classes.things, *classes.trees))
    return classes.ground is not None or (has_feet and bool(classes.terrain))


def _object_points(cloud: PointCloud, result: Result) -> np.ndarray | slice:
    """The points that have an object and a position. A slice, where all do, saves copying them."""
    if len(cloud) != len(result):
        raise DataError(f"{cloud.name}: has {len(cloud):,} points, but the result has {len(result):,}")
    chosen = (result.instance != 0) & _placed(cloud.xyz)
    return slice(None) if chosen.all() else np.flatnonzero(chosen)


def _class_codes(result: Result) -> np.ndarray:
    """The labels, which a user may have given; or the nearest classes of points that have none."""
    return np.where(result.classes.encode(result.label) >= 0, result.label, result.nearest_class)


def _heights(cloud: PointCloud, result: Result) -> np.ndarray:
    """Above the ground, in the cloud's unit; NaN where no object needs that."""
    if not objects_need_terrain(result.classes) or not result.instance.any():
        return np.full(len(result), np.nan, np.float32)
    if result.height_above_ground is not None:
        return result.height_above_ground
    return heights_above_ground(cloud, result, warns=False)  # a table of objects does without ground


def object_parts(cloud: PointCloud, result: Result) -> pl.DataFrame:
    """What these points hold of each object, for `join_parts`.

    Heights are the result's `height_above_ground`, or if it has none, are measured from these points' own ground.
    """
    import polars as pl

    cloud = cloud.with_up(result.up)
    own, classes = _object_points(cloud, result), result.classes
    xyz, metres, heights = cloud.xyz[own], cloud.metres()[own], _heights(cloud, result)[own]
    height_unit = 1.0 if is_geocentric(cloud) else cloud.coordinate_units.vertical
    ground, result = OpenGround.of(cloud, result), result.select(own)
    objects = Groups(result.instance)

    axes = {axis: objects.summary(xyz[:, column]) for column, axis in enumerate("xyz")}
    levels = objects.summary(metres[:, 2])
    # Of equal tops the last by x and y, as across parts
    tops = np.flatnonzero(metres[:, 2] == levels.most.take(objects.row))
    tops = tops[np.lexsort((xyz[tops, 1], xyz[tops, 0], objects.row[tops]))]
    tops = tops[np.bincount(objects.row[tops]).cumsum() - 1]

    def commonest_class(codes: np.ndarray) -> pl.Series:
        return pl.Series([*classes.names, None]).gather(classes.encode(objects.commonest(codes)).clip(-1))

    codes, as_trees = _class_codes(result), dict.fromkeys(classes.trees, TREE_NAME)
    names = commonest_class(codes)
    unknown = pl.Series(objects.summary(result.unknown).mean > 0.5)
    forms = names.replace_strict({name: _form(classes, name) for name in classes.names}, return_dtype=pl.String)
    forms = forms.scatter(unknown.arg_true(), None)
    if classes.ground is None:
        heights = np.where(forms.is_in(_ON_TERRAIN).fill_null(False).to_numpy().take(objects.row), heights, np.nan)
    confidence = _by_id(result.object_confidence, objects.values, objects.summary(result.confidence).mean / 100)
    kinds = _by_id(result.object_kinds, objects.values, np.zeros(len(names), np.uint32))
    columns = {
        "id": objects.values,
        "class": names.replace(as_trees).scatter(unknown.arg_true(), UNKNOWN_NAME),
        "nearest_class": commonest_class(result.nearest_class).replace(as_trees),
        "kind": kinds,
        "points": objects.sizes.astype(np.uint32),
        **{axis: summary.mean for axis, summary in axes.items()},
        **{f"min_{axis}": summary.least for axis, summary in axes.items()},
        **{f"max_{axis}": summary.most for axis, summary in axes.items()},
        "height": pl.Series(objects.summary(heights).most * height_unit, nan_to_null=True),
        "confidence": pl.Series(100 * confidence).round(1),
        "unknown_score": objects.summary(result.unknown_score).mean.astype(np.float32),
        **{f"top_{axis}": xyz[tops, column] for column, axis in enumerate("xyz")},
        "unknown": unknown,
        "top": levels.most,
        "top_east": metres[tops, 0],
        "top_north": metres[tops, 1],
        "is_map": np.full(len(tops), cloud.up in (None, "z") and not is_geocentric(cloud)),  # x and y are level
        "lowest": levels.least,
        "bottom": pl.Series(np.where(classes.ground is None, levels.least, np.nan), nan_to_null=True),
        "ground": pl.Series(levels.most - heights[tops].astype(float) * height_unit, nan_to_null=True),
        "plan": _plans(metres, objects.row, forms),
        "stem": _stems(metres, heights * height_unit, objects, codes, classes),
        "form": forms,
    }
    if result.wire_distance is not None:
        near = np.where(encroaching(result), result.wire_distance, np.nan)
        columns["clearance"] = pl.Series(objects.summary(near).least, nan_to_null=True).round(2)
    parts = pl.DataFrame(columns).with_columns(plane=pl.lit(Plane.of(cloud).to_json(), pl.Categorical))
    return with_ground(with_kinds(parts, kinds, classes), ground)


def with_kinds(parts: pl.DataFrame, kinds: np.ndarray, classes: ClassSet) -> pl.DataFrame:
    """`kinds` has a number for each part, or 0. A part whose points are of a named class gets none."""
    import polars as pl

    kind = pl.lit(pl.Series(kinds, dtype=pl.UInt32))
    is_unnamed = pl.col("unknown") | pl.col("class").is_in(clutter_names(classes))
    return parts.with_columns(kind=pl.when(is_unnamed & (kind > 0)).then(kind))


def with_ground(parts: pl.DataFrame, ground: OpenGround) -> pl.DataFrame:
    """A courtyard's ground may be in another tile or file than its building, so it travels as a part of its own."""
    import polars as pl

    if not len(ground.keys):
        return parts
    part = pl.DataFrame({"id": pl.Series([GROUND_ID], dtype=parts["id"].dtype), "plan": [ground.to_bytes()]})
    return pl.concat([parts, part], how="diagonal")


def _wire_points(xyz: np.ndarray, number: np.ndarray) -> list[bytes]:
    return [xyz[rows].tobytes() for rows in rows_by_group(number)]


def _box_cells(xyz: np.ndarray, number: np.ndarray) -> list[bytes]:
    return PlanCells.of(xyz, number).packed()


_PACKERS = {
    "building": roof_cells,
    "tree": crown_cells,
    "stem": crown_cells,
    "wire": _wire_points,
    "pole": _box_cells,
    None: _box_cells,
}


def _stems(metres: np.ndarray, heights: np.ndarray, objects: Groups, codes: np.ndarray, classes: ClassSet) -> pl.Series:
    """The low wood of each object."""
    import polars as pl

    wood = np.flatnonzero(among(codes, classes.classes[classes.trees[0]])) if classes.trees else np.zeros(0, int)
    return pl.Series(stem_cells(metres[wood], heights[wood], objects.row[wood], len(objects.values)), dtype=pl.Binary)


def _plans(metres: np.ndarray, row: np.ndarray, forms: pl.Series) -> pl.Series:
    """What each object's shape is later found from, by its form."""
    import polars as pl

    plans = np.full(len(forms), None)
    for form, pack in _PACKERS.items():
        chosen = forms.eq_missing(form).to_numpy()
        if not chosen.any():
            continue
        xyz, number = metres, row
        if not chosen.all():  # in a forest, nothing needs copying
            own = np.flatnonzero(chosen.take(row))
            xyz, number = metres.take(own, axis=0), (chosen.cumsum() - 1).astype(row.dtype).take(row.take(own))
        plans[chosen] = np.array(pack(xyz, number), object)
    return pl.Series(plans.tolist(), dtype=pl.Binary)


def _by_id(values: np.ndarray, ids: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """A result's value for each id, where it has one."""
    found = otherwise.copy()
    listed = (ids > 0) & (ids <= len(values))
    found[listed] = values[ids[listed] - 1]
    return found


def _placed(xyz: np.ndarray) -> np.ndarray:
    return np.ones(len(xyz), bool) if np.isfinite(xyz.sum()) else np.isfinite(xyz).all(1)
