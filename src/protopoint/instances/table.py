"""One row per object."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from protopoint.cloud import PointCloud
from protopoint.errors import DataError
from protopoint.result import Result
from protopoint.terrain import Terrain

if TYPE_CHECKING:
    import polars as pl

UNKNOWN_NAME = "unknown"


def object_points(cloud: PointCloud, result: Result) -> np.ndarray:
    """Indices of the points that have an object and a position."""
    if len(cloud) != len(result):
        raise DataError(f"{cloud.name}: has {len(cloud):,} points, but the result has {len(result):,}")
    return np.flatnonzero((result.instance != 0) & _placed(cloud.xyz))


def object_table(cloud: PointCloud, result: Result) -> pl.DataFrame:
    """Unknown objects first, the least familiar on top, then the rest by id.

    The centre (x, y, z) and the box are in the cloud's own coordinates. `height` is in metres: the top above
    the ground where there is a ground class, else the object's own extent. `confidence` is 0 to 100.
    """
    return join_parts([object_parts(cloud, result)])


def join_parts(parts: list[pl.DataFrame], keys: tuple[str, ...] = ("id",)) -> pl.DataFrame:
    """The table, from the parts of objects that several tiles or files hold. Added columns come along."""
    import polars as pl

    def weighted(name: str) -> pl.Expr:
        return (pl.col(name).cast(pl.Float64) * (pl.col("points") / pl.col("points").sum())).sum()

    rows = pl.concat(parts)
    ground = pl.col("ground").sort_by("top", descending=True, maintain_order=True).drop_nulls().first()
    rules = {
        **{name: pl.col(name).first() for name in rows.columns},  # the largest part's
        **{name: weighted(name) for name in "xyz"},
        **{f"min_{axis}": pl.col(f"min_{axis}").min() for axis in "xyz"},
        **{f"max_{axis}": pl.col(f"max_{axis}").max() for axis in "xyz"},
        "points": pl.col("points").sum(),
        "height": (pl.col("top").max() - ground.fill_null(pl.col("bottom").min())).round(3),
        "unknown_score": weighted("unknown_score").fill_nan(None).cast(pl.Float32),
    }
    if "outline" in rules:
        rules["outline"] = pl.col("outline")
    return (
        rows.sort("points", descending=True, maintain_order=True)
        .group_by(keys)
        .agg(**{name: rule for name, rule in rules.items() if name not in keys})
        .sort(~pl.col("unknown"), pl.when("unknown").then(-pl.col("unknown_score")), *keys)
        .drop("unknown", "top", "bottom", "ground")
    )


def object_parts(cloud: PointCloud, result: Result) -> pl.DataFrame:
    """What these points hold of each object, for `join_parts`."""
    import polars as pl

    index, metres, classes = object_points(cloud, result), cloud.metres(), result.classes
    points = pl.LazyFrame(
        {
            "id": result.instance[index],
            "index": index,
            "unknown": result.unknown[index],
            "level": metres[index, 2],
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
            pl.col("nearest_class").mode().min(),
            points=pl.len(),
            unknown=pl.col("unknown").mean() > 0.5,
            top=pl.col("index").get(pl.col("level").arg_max()),
            bottom=pl.col("level").min(),
        )
        .sort("id")
        .collect()
    )

    top, ground = metres[objects["top"].to_numpy()], np.full(len(objects), np.nan)
    if classes.ground is not None and len(objects):
        is_ground = (classes.encode(result.label) == classes.ground) & _placed(metres)
        ground = Terrain.from_points(metres[is_ground]).height_at(top[:, :2])
    names = pl.Series([*classes.names, None]).gather(classes.encode(objects["nearest_class"].to_numpy()).clip(-1))
    confidence = _confidences(result, objects["id"].to_numpy(), objects["confidence"].to_numpy() / 100)
    return objects.select(
        "id",
        pl.when("unknown").then(pl.lit(UNKNOWN_NAME)).otherwise(names).alias("class"),
        names.alias("nearest_class"),
        "points",
        *(f"{prefix}{axis}" for prefix in ("", "min_", "max_") for axis in "xyz"),
        height=pl.lit(None, pl.Float64),
        confidence=pl.Series(100 * confidence).round(1),
        unknown_score="unknown_score",
        unknown="unknown",
        top=pl.Series(top[:, 2]),
        bottom=pl.col("bottom") if classes.ground is None else pl.lit(None, pl.Float64),
        ground=pl.Series(ground).fill_nan(None),
    )


def _confidences(result: Result, ids: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """From 0 to 1: the result's own for each id, where it has one."""
    confidence = otherwise.astype(float)
    listed = (ids > 0) & (ids <= len(result.object_confidence))
    confidence[listed] = result.object_confidence[ids[listed] - 1]
    return confidence


def _placed(xyz: np.ndarray) -> np.ndarray:
    return np.isfinite(xyz @ np.ones(3))
