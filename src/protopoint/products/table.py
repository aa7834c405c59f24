"""One row per object, from the parts of it that tiles and files hold."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from protopoint.errors import DataError
from protopoint.instances.catalogue import form_of
from protopoint.instances.kinds import clutter_names
from protopoint.products.buildings import building_of, roof_cells
from protopoint.products.crowns import crown_cells, crowns_of
from protopoint.products.footprints import footprints, ring_areas
from protopoint.products.groups import Groups
from protopoint.products.lattice import is_geocentric
from protopoint.products.open_ground import OpenGround
from protopoint.products.plane import Plane
from protopoint.products.rasters import heights_above_ground
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

if TYPE_CHECKING:
    import polars as pl

UNKNOWN_NAME = "unknown"
MEASURES = {"building": ("footprint_area", "eave_height", "ridge_height"), "tree": ("crown_area", "crown_diameter")}
_BOX = "min_x", "min_y", "max_x", "max_y"
_GROUND_ID = 0  # of the part that is no object, and says where the ground was seen
_FINEST_CELL = 0.02  # metres
_SMALLEST_BUILDING = 5.0  # m²
_LOWEST_BUILDING = 1.5  # metres


def _object_points(cloud: PointCloud, result: Result) -> np.ndarray | slice:
    """The points that have an object and a position. A slice, where all do, saves copying them."""
    if len(cloud) != len(result):
        raise DataError(f"{cloud.name}: has {len(cloud):,} points, but the result has {len(result):,}")
    chosen = (result.instance != 0) & _placed(cloud.xyz)
    return slice(None) if chosen.all() else np.flatnonzero(chosen)


def object_table(cloud: PointCloud, result: Result) -> pl.DataFrame:
    """Unknown objects first, the least familiar on top, then the rest by id.

    The centre (x, y, z), the box and the top are in the cloud's own coordinates, and all sizes in metres. `height` is
    the greatest height of its points above the ground where there is a ground class, else the object's own extent.
    `confidence` is 0 to 100. A tree's box in x and y is that of its crown, as seen from above. `kind` is the same
    for unknown objects and clutter that look alike.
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

    table, scopes = _joined(pl.concat(parts), keys), [key for key in keys if key != "id"]
    grounds = {
        tuple(scope): OpenGround.union(list(map(OpenGround.from_bytes, plans)))
        for plans, *scope in table.filter(id=_GROUND_ID).select("plan", *scopes).iter_rows()
    }
    table = table.filter(pl.col("id") != _GROUND_ID)
    shapes, sizes = np.full(len(table), None), np.full((4, len(table)), np.nan)
    buildings, trees = (np.flatnonzero(table["form"].eq_missing(form)) for form in MEASURES)
    for row, (cells, *scope) in zip(buildings, table.select("plan", *scopes)[buildings].iter_rows(), strict=True):
        shapes[row], *sizes[1:3, row] = building_of(cells, grounds.get(tuple(scope)))
    sizes[0, buildings] = shapely.area(shapes[buildings])
    if len(trees):
        tops = table.select("top_east", "top_north", "top")[trees].to_numpy()
        crowns = crowns_of(table["plan"].gather(trees), tops, table["ground"].gather(trees).to_numpy())
        table = _with_crown_boxes(table, trees, crowns.margins)
        sizes[3, trees] = ring_areas(crowns.corners)
        if outlines:
            shapes[trees] = shapely.convex_hull(shapely.linestrings(crowns.corners))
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


def _with_crown_boxes(table: pl.DataFrame, trees: np.ndarray, margins: np.ndarray) -> pl.DataFrame:
    """Narrows the boxes of these rows. Margins are shares of a box, so they hold in feet and in degrees too."""
    margins = margins * table["is_map"].gather(trees).to_numpy()[:, None]
    box = table.select(_BOX).to_numpy(writable=True)
    widths = box[trees, 2:] - box[trees, :2]
    box[trees, :2] += margins[:, :2] * widths
    box[trees, 2:] -= margins[:, 2:] * widths
    return table.with_columns(**dict(zip(_BOX, box.T, strict=True)))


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
        return pl.col(name).get(pl.col("rank").arg_min())

    def weighted(name: str) -> pl.Expr:
        return (pl.col(name).cast(pl.Float64) * (pl.col("points") / pl.col("points").sum())).sum()

    rules = {
        **{name: pl.col(name).first() for name in rows.columns},  # the largest part's
        **{name: weighted(name) for name in "xyz"},
        **{f"min_{axis}": pl.col(f"min_{axis}").min() for axis in "xyz"},
        **{f"max_{axis}": pl.col(f"max_{axis}").max() for axis in "xyz"},
        "points": pl.col("points").sum(),
        **{name: at_top(name) for name in ("top", "top_east", "top_north", "top_x", "top_y", "top_z")},
        "ground": pl.col("ground").sort_by("rank").drop_nulls().first(),
        # A tree may be unknown in one of its parts, whose plan is then of another form.
        "plan": pl.col("plan").filter(pl.col("form").eq_missing(pl.col("form").first())),
        "height": pl.col("height").max(),
        "bottom": pl.col("bottom").min(),
        "unknown_score": weighted("unknown_score").fill_nan(None).cast(pl.Float32),
    }
    return (
        rows.with_columns(rank=pl.arg_sort_by("top", "top_x", "top_y", descending=True).arg_sort())
        .sort("points", descending=True, maintain_order=True)
        .group_by(keys)
        .agg(**{name: rule for name, rule in rules.items() if name not in keys})
        .sort(~pl.col("unknown"), pl.when("unknown").then(-pl.col("unknown_score")), *keys)
        .with_columns(height=pl.col("height").fill_null(pl.col("top") - pl.col("bottom")).round(3))
    )


def _class_codes(result: Result) -> np.ndarray:
    """The labels, which a user may have given; or the nearest classes of points that have none."""
    return np.where(result.classes.encode(result.label) >= 0, result.label, result.nearest_class)


def _heights(cloud: PointCloud, result: Result) -> np.ndarray:
    """Above the ground, in the cloud's unit; NaN without a ground class."""
    if result.classes.ground is None or not result.instance.any():
        return np.full(len(result), np.nan, np.float32)
    return heights_above_ground(cloud, result) if result.height_above_ground is None else result.height_above_ground


def object_parts(cloud: PointCloud, result: Result, outlines: bool = False) -> pl.DataFrame:
    """What these points hold of each object, for `join_parts`.

    Heights are the result's `height_above_ground`, or if it has none, are measured from these points' own ground.
    """
    import polars as pl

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

    names = commonest_class(_class_codes(result))
    unknown = pl.Series(objects.summary(result.unknown).mean > 0.5)
    forms = names.replace_strict({name: form_of(classes, name) for name in classes.names}, return_dtype=pl.String)
    forms = forms.scatter(unknown.arg_true(), None)
    confidence = _by_id(result.object_confidence, objects.values, objects.summary(result.confidence).mean / 100)
    kinds = _by_id(result.object_kinds, objects.values, np.zeros(len(names), np.uint32))
    columns = {
        "id": objects.values,
        "class": names.scatter(unknown.arg_true(), UNKNOWN_NAME),
        "nearest_class": commonest_class(result.nearest_class),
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
        "bottom": pl.Series(np.where(classes.ground is None, levels.least, np.nan), nan_to_null=True),
        "ground": pl.Series(levels.most - heights[tops].astype(float) * height_unit, nan_to_null=True),
        "plan": _plans(metres, objects.row, forms, outlines),
        "form": forms,
    }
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
    part = pl.DataFrame({"id": pl.Series([_GROUND_ID], dtype=parts["id"].dtype), "plan": [ground.to_bytes()]})
    return pl.concat([parts, part], how="diagonal")


def _plans(metres: np.ndarray, row: np.ndarray, forms: pl.Series, outlines: bool) -> pl.Series:
    """What each object's outline is later drawn from, by its form."""
    import polars as pl
    import shapely

    def traced(xyz: np.ndarray, number: np.ndarray) -> np.ndarray:
        return shapely.to_wkb(footprints(xyz[:, :2], number, _FINEST_CELL))

    plans = np.full(len(forms), None)
    for form, pack in [("building", roof_cells), ("tree", crown_cells)] + [(None, traced)] * outlines:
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
