"""One row per object, from the parts of it that tiles and files hold."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from protopoint.products.parts import GROUND_ID, object_parts
from protopoint.products.plane import planes_of
from protopoint.products.shapes import shapes_of
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

if TYPE_CHECKING:
    import polars as pl

MEASURES = {  # the columns that only some forms have
    "building": ("footprint_area", "eave_height", "ridge_height"),
    "tree": ("crown_area", "crown_diameter"),
    "stem": ("crown_area", "crown_diameter", "stem_diameter"),
}
_BOX = "min_x", "min_y", "max_x", "max_y"
_SMALLEST_BUILDING = 5.0  # m²
_LOWEST_BUILDING = 1.5  # metres


def object_table(cloud: PointCloud, result: Result) -> pl.DataFrame:
    """Those that come near a wire first, if that was asked; then unknown ones, least familiar on top; then by id.

    Positions are in the cloud's own coordinates, and all sizes in metres. `length`, `width` and `heading` give the
    upright box that fits, and `base_x`, `base_y` and `base_z` where it stands. `height` is the greatest height of its
    points above the ground where there is a ground class, and for poles; else it is the object's own extent.
    A tree that was found by its stem is measured from the stem's base, and may have a `stem_diameter`.
    `confidence` is 0 to 100. `kind` is the same for unknown objects and clutter that look alike.
    """
    return join_parts([object_parts(cloud, result)])[0].drop("plane", "form")


def join_parts(
    parts: list[pl.DataFrame], keys: tuple[str, ...] = ("id",), outlines: bool = False
) -> tuple[pl.DataFrame, np.ndarray]:
    """The table, and if asked each row's outline in the metres of its `plane`. Added columns come along.

    A scrap of a building has no footprint, so it has no place among outlines.
    """
    import polars as pl

    table, scopes = _joined(pl.concat(parts), keys), [key for key in keys if key != "id"]
    grounds, table = table.filter(id=GROUND_ID), table.filter(pl.col("id") != GROUND_ID)
    shapes = shapes_of(table, grounds, scopes, outlines)
    table = _with_crown_boxes(table, shapes.crown_margins)

    def column(values: np.ndarray) -> pl.Expr:
        return pl.lit(pl.Series(values, nan_to_null=True))

    stem_base = column(shapes.stem_base)
    table = table.with_columns(
        ground=stem_base.fill_null(pl.col("ground")),
        height=(pl.col("top") - stem_base).round(3).fill_null(pl.col("height")),
    )
    level, base = pl.col("ground").fill_null(pl.col("bottom")), _bases(table, shapes.feet)
    measured = table.select(
        pl.col(table.columns[: table.columns.index("unknown")]),
        footprint_area=column(shapes.footprint_area).round(2),
        eave_height=(column(shapes.eave) - level).round(2),
        ridge_height=(column(shapes.ridge) - level).round(2),
        crown_area=column(shapes.crown_area).round(2),
        crown_diameter=(2 * (column(shapes.crown_area) / np.pi).sqrt()).round(2),
        length=column(shapes.boxes.length).round(2),
        width=column(shapes.boxes.width).round(2),
        heading=column(_headings(table, shapes.boxes.heading)).round(1),
        **{f"base_{axis}": column(base[:, number]) for number, axis in enumerate("xyz")},
        stem_diameter=column(shapes.stem_diameter).round(3),
    ).hstack(table[:, table.columns.index("form") :])
    is_low = (measured["ridge_height"] < _LOWEST_BUILDING) & table["ground"].is_not_null()
    scrap = ((measured["footprint_area"] < _SMALLEST_BUILDING) | is_low).fill_null(False)
    if outlines:
        return measured.filter(~scrap), shapes.outlines[~scrap.to_numpy()]
    unmeasured = (pl.when(~scrap).then(pl.col(name)).alias(name) for name in MEASURES["building"])
    return measured.with_columns(unmeasured), shapes.outlines


def _bases(table: pl.DataFrame, feet: np.ndarray) -> np.ndarray:
    """(O, 3) in the input's coordinates: on the terrain if an object is measured from that, or else at its lowest."""
    import polars as pl

    level = pl.when(pl.col("form").ne_missing("wire")).then("ground").fill_null(pl.col("lowest"))
    metres = np.column_stack([feet, table.select(level).to_numpy()])
    tops = table.select("top_x", "top_y", "top_z").to_numpy()
    for plane, rows in planes_of(table):
        metres[rows] = plane.in_input(metres[rows], tops[rows])
    return metres


def _headings(table: pl.DataFrame, levelled: np.ndarray) -> np.ndarray:
    headings = levelled.copy()
    for plane, rows in planes_of(table):
        headings[rows] = plane.headings_in_input(levelled[rows])
    return headings


def _with_crown_boxes(table: pl.DataFrame, margins: np.ndarray) -> pl.DataFrame:
    """Narrows the bounds of trees. Margins are shares of those, so they hold in feet and in degrees too."""
    margins = margins * table["is_map"].to_numpy()[:, None]
    box = table.select(_BOX).to_numpy(writable=True)
    widths = box[:, 2:] - box[:, :2]
    box[:, :2] += margins[:, :2] * widths
    box[:, 2:] -= margins[:, 2:] * widths
    return table.with_columns(**dict(zip(_BOX, box.T, strict=True)))


def _joined(rows: pl.DataFrame, keys: tuple[str, ...]) -> pl.DataFrame:
    import polars as pl

    def at_top(name: str) -> pl.Expr:
        return pl.col(name).get(pl.col("rank").arg_min())

    def weighted(name: str) -> pl.Expr:
        return (pl.col(name).cast(pl.Float64) * (pl.col("points") / pl.col("points").sum())).sum()

    rules: dict[str, pl.Expr] = {
        **{name: pl.col(name).first() for name in rows.columns},  # the largest part's
        **{name: weighted(name) for name in "xyz"},
        **{f"min_{axis}": pl.col(f"min_{axis}").min() for axis in "xyz"},
        **{f"max_{axis}": pl.col(f"max_{axis}").max() for axis in "xyz"},
        "points": pl.col("points").sum(),
        **{name: at_top(name) for name in ("top", "top_east", "top_north", "top_x", "top_y", "top_z")},
        "ground": pl.col("ground").sort_by("rank").drop_nulls().first(),
        # A tree may be unknown in one of its parts, whose plan is then of another form.
        "plan": pl.col("plan").filter(pl.col("form").eq_missing(pl.col("form").first())),
        "stem": pl.col("stem"),
        "height": pl.col("height").max(),
        **{name: pl.col(name).min() for name in ("bottom", "lowest", "clearance") if name in rows.columns},
        "unknown_score": weighted("unknown_score").fill_nan(None).cast(pl.Float32),
    }
    nearest = [pl.col("clearance").fill_null(np.inf)] if "clearance" in rows.columns else []
    return (
        rows.with_columns(rank=pl.arg_sort_by("top", "top_x", "top_y", descending=True).arg_sort())
        .sort("points", descending=True, maintain_order=True)
        .group_by(keys)
        .agg(**{name: rule for name, rule in rules.items() if name not in keys})
        .sort(*nearest, ~pl.col("unknown"), pl.when("unknown").then(-pl.col("unknown_score")), *keys)
        .with_columns(height=pl.col("height").fill_null(pl.col("top") - pl.col("bottom")).round(3))
    )
