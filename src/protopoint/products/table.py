"""One row per object, from the parts of it that tiles and files hold."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from protopoint.cloud import PointCloud
from protopoint.errors import DataError
from protopoint.instances.sizes import form_of
from protopoint.products.buildings import building_of, roof_cells
from protopoint.products.crowns import CORNERS, outermost
from protopoint.products.footprints import footprints, ring_areas
from protopoint.products.lattice import is_geocentric
from protopoint.products.plane import Plane
from protopoint.products.rasters import heights_above_ground
from protopoint.result import Result

if TYPE_CHECKING:
    import polars as pl

UNKNOWN_NAME = "unknown"
MEASURES = {"building": ("footprint_area", "eave_height", "ridge_height"), "tree": ("crown_area", "crown_diameter")}
_FINEST_CELL = 0.02  # metres
_SMALLEST_BUILDING = 5.0  # m²
_LOWEST_BUILDING = 1.5  # metres


def _object_points(cloud: PointCloud, result: Result) -> np.ndarray:
    """Indices of the points that have an object and a position."""
    if len(cloud) != len(result):
        raise DataError(f"{cloud.name}: has {len(cloud):,} points, but the result has {len(result):,}")
    return np.flatnonzero((result.instance != 0) & _placed(cloud.xyz))


def object_table(cloud: PointCloud, result: Result) -> pl.DataFrame:
    """Unknown objects first, the least familiar on top, then the rest by id.

    The centre (x, y, z), the box and the top are in the cloud's own coordinates, and all sizes in metres. `height` is
    the greatest height of its points above the ground where there is a ground class, else the object's own extent.
    `confidence` is 0 to 100.
    """
    return join_parts([object_parts(cloud, result)])[0].drop("plane", "form")


def join_parts(
    parts: list[pl.DataFrame], keys: tuple[str, ...] = ("id",), outlines: bool = False
) -> tuple[pl.DataFrame, np.ndarray]:
    """The table, and if asked each row's outline in the metres of its `plane`. Added columns come along.

    A scrap of a building has no footprint, so it has no place among outlines.
    """
    import polars as pl
    import shapely

    table = _joined(pl.concat(parts), keys)
    shapes, sizes = np.full(len(table), None), np.full((4, len(table)), np.nan)
    buildings, trees = (np.flatnonzero(table["form"].eq_missing(form)) for form in MEASURES)
    for row, cells in zip(buildings, table["plan"].gather(buildings).to_list(), strict=True):
        shapes[row], *sizes[1:3, row] = building_of(cells)
    sizes[0, buildings] = shapely.area(shapes[buildings])
    if len(trees):
        crowns = table["plan"].gather(trees)
        corners = np.frombuffer(bytearray().join(crowns.list.explode())).reshape(-1, 2)
        corners = outermost(corners, np.arange(len(trees)).repeat(crowns.list.len() * CORNERS), len(trees))
        sizes[3, trees] = ring_areas(corners)
        if outlines:
            shapes[trees] = shapely.convex_hull(shapely.linestrings(corners))
            flat = trees[shapely.area(shapes[trees]) < _FINEST_CELL**2]
            shapes[flat] = shapely.buffer(shapes[flat], _FINEST_CELL, quad_segs=1)
    if outlines:
        others = np.flatnonzero(table["form"].is_null())
        shapes[others] = _united(table["plan"].gather(others).to_list())

    area, eave, ridge, crown = (pl.lit(pl.Series(values, nan_to_null=True)) for values in sizes)
    base = pl.col("ground").fill_null(pl.col("bottom"))
    measured = table.select(
        pl.col(table.columns[: table.columns.index("unknown")]),
        footprint_area=area.round(2),
        eave_height=(eave - base).round(2),
        ridge_height=(ridge - base).round(2),
        crown_area=crown.round(2),
        crown_diameter=(2 * (crown / np.pi).sqrt()).round(2),
    ).hstack(table[:, table.columns.index("form") :])
    is_low = (measured["ridge_height"] < _LOWEST_BUILDING) & table["ground"].is_not_null()
    scrap = ((measured["footprint_area"] < _SMALLEST_BUILDING) | is_low).fill_null(False)
    if outlines:
        return measured.filter(~scrap), shapes[~scrap.to_numpy()]
    return measured.with_columns(
        pl.when(~scrap).then(pl.col(name)).alias(name) for name in MEASURES["building"]
    ), shapes


def _united(outlines: list[list[bytes]]) -> np.ndarray:
    import shapely

    united = shapely.from_wkb(np.array([parts[0] for parts in outlines], object))
    for row, parts in enumerate(outlines):
        if len(parts) > 1:
            valid = shapely.make_valid(shapely.from_wkb(parts), method="structure", keep_collapsed=False)
            united[row] = shapely.union_all(valid, grid_size=_FINEST_CELL / 20)
    return united


def _joined(rows: pl.DataFrame, keys: tuple[str, ...]) -> pl.DataFrame:
    import polars as pl

    def at_top(name: str) -> pl.Expr:
        return pl.col(name).sort_by("top", "top_x", "top_y", descending=True).drop_nulls().first()

    def weighted(name: str) -> pl.Expr:
        return (pl.col(name).cast(pl.Float64) * (pl.col("points") / pl.col("points").sum())).sum()

    rules = {
        **{name: pl.col(name).first() for name in rows.columns},  # the largest part's
        **{name: weighted(name) for name in "xyz"},
        **{f"min_{axis}": pl.col(f"min_{axis}").min() for axis in "xyz"},
        **{f"max_{axis}": pl.col(f"max_{axis}").max() for axis in "xyz"},
        "points": pl.col("points").sum(),
        **{name: at_top(name) for name in ("top", "top_x", "top_y", "top_z", "ground")},
        "plan": pl.col("plan"),
        "height": pl.col("height").max(),
        "bottom": pl.col("bottom").min(),
        "unknown_score": weighted("unknown_score").fill_nan(None).cast(pl.Float32),
    }
    return (
        rows.sort("points", descending=True, maintain_order=True)
        .group_by(keys)
        .agg(**{name: rule for name, rule in rules.items() if name not in keys})
        .sort(~pl.col("unknown"), pl.when("unknown").then(-pl.col("unknown_score")), *keys)
        .with_columns(height=pl.col("height").fill_null(pl.col("top") - pl.col("bottom")).round(3))
    )


def _class_codes(result: Result, index: np.ndarray) -> np.ndarray:
    """These points' labels, which a user may have given; or their nearest classes where they have none."""
    label = result.label.take(index)
    return np.where(result.classes.encode(label) >= 0, label, result.nearest_class.take(index))


def _heights(cloud: PointCloud, result: Result, index: np.ndarray) -> np.ndarray:
    """These points' heights above the ground in metres; NaN without a ground class."""
    if result.classes.ground is None or not len(index):
        return np.full(len(index), np.nan)
    heights = heights_above_ground(cloud, result) if result.height_above_ground is None else result.height_above_ground
    return heights.take(index).astype(float) * (1 if is_geocentric(cloud) else cloud.coordinate_units.vertical)


def object_parts(cloud: PointCloud, result: Result, outlines: bool = False) -> pl.DataFrame:
    """What these points hold of each object, for `join_parts`.

    Heights are the result's `height_above_ground`, or if it has none, are measured from these points' own ground.
    """
    import polars as pl

    index, metres, classes = _object_points(cloud, result), cloud.metres(), result.classes
    heights = _heights(cloud, result, index)
    points = pl.LazyFrame(
        {
            "id": result.instance[index],
            "index": index,
            "unknown": result.unknown[index],
            "code": _class_codes(result, index),
            "level": metres[index, 2],
            "height": pl.Series(heights, nan_to_null=True),
            **{name: getattr(result, name)[index] for name in ("nearest_class", "confidence", "unknown_score")},
            **{axis: cloud.xyz[index, column] for column, axis in enumerate("xyz")},
        }
    )
    objects = (
        points.group_by("id")
        .agg(
            pl.col("x", "y", "z", "confidence", "unknown_score").mean(),
            pl.col("x", "y", "z").min().name.prefix("min_"),
            pl.col("x", "y", "z").max().name.prefix("max_"),
            pl.col("nearest_class", "code").mode().min(),
            pl.col("height").max(),
            points=pl.len(),
            unknown=pl.col("unknown").mean() > 0.5,
            top=pl.col("index").filter(pl.col("level") == pl.col("level").max()),
            bottom=pl.col("level").min(),
        )
        .sort("id")
        .collect()
    )

    # Of equal tops the last by x and y, as across parts
    tops = objects["top"].list.explode().drop_nulls().to_numpy()
    counts = objects["top"].list.len().to_numpy().astype(int)
    tops = tops[np.lexsort((*cloud.xyz[tops].T[1::-1], np.arange(len(counts)).repeat(counts)))][counts.cumsum() - 1]
    top = metres[tops]
    ground = top[:, 2] - heights[np.searchsorted(index, tops)]
    every_name = pl.Series([*classes.names, None])
    names, nearest = (
        every_name.gather(classes.encode(objects[column].to_numpy()).clip(-1)) for column in ("code", "nearest_class")
    )
    confidence = _confidences(result, objects["id"].to_numpy(), objects["confidence"].to_numpy() / 100)
    forms = names.replace_strict({name: form_of(classes, name) for name in classes.names}, return_dtype=pl.String)
    forms = forms.scatter(objects["unknown"].arg_true(), None)
    row = np.searchsorted(objects["id"].to_numpy(), result.instance[index])
    return objects.select(
        "id",
        pl.when("unknown").then(pl.lit(UNKNOWN_NAME)).otherwise(names).alias("class"),
        nearest.alias("nearest_class"),
        "points",
        *(f"{prefix}{axis}" for prefix in ("", "min_", "max_") for axis in "xyz"),
        height="height",
        confidence=pl.Series(100 * confidence).round(1),
        unknown_score="unknown_score",
        **{f"top_{axis}": pl.Series(cloud.xyz[tops, column]) for column, axis in enumerate("xyz")},
        unknown="unknown",
        top=pl.Series(top[:, 2]),
        bottom=pl.col("bottom") if classes.ground is None else pl.lit(None, pl.Float64),
        ground=pl.Series(ground).fill_nan(None),
        plan=_plans(metres.take(index, axis=0), row, forms, outlines),
        form=forms,
        plane=pl.lit(Plane.of(cloud).to_json(), pl.Categorical),
    )


def _plans(metres: np.ndarray, row: np.ndarray, forms: pl.Series, outlines: bool) -> pl.Series:
    """What each object's outline is later drawn from, by its form."""
    import polars as pl
    import shapely

    def crowns(xyz: np.ndarray, tree: np.ndarray) -> list[bytes]:
        return [corners.tobytes() for corners in outermost(xyz, tree, tree.max() + 1)]

    def traced(xyz: np.ndarray, number: np.ndarray) -> np.ndarray:
        return shapely.to_wkb(footprints(xyz[:, :2], number, _FINEST_CELL))

    plans = np.full(len(forms), None)
    for form, pack in [("building", roof_cells), ("tree", crowns)] + [(None, traced)] * outlines:
        chosen = forms.eq_missing(form).to_numpy()
        if len(own := np.flatnonzero(chosen.take(row))):
            plans[chosen] = np.array(pack(metres.take(own, axis=0), (chosen.cumsum() - 1).take(row.take(own))), object)
    return pl.Series(plans.tolist(), dtype=pl.Binary)


def _confidences(result: Result, ids: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """From 0 to 1: the result's own for each id, where it has one."""
    confidence = otherwise.astype(float)
    listed = (ids > 0) & (ids <= len(result.object_confidence))
    confidence[listed] = result.object_confidence[ids[listed] - 1]
    return confidence


def _placed(xyz: np.ndarray) -> np.ndarray:
    return np.ones(len(xyz), bool) if np.isfinite(xyz.sum()) else np.isfinite(xyz).all(1)
