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
    import polars as pl

    index, metres, classes = object_points(cloud, result), cloud.metres(), result.classes
    points = pl.LazyFrame(
        {
            "id": result.instance[index],
            "index": index,
            "unknown": result.label[index] == classes.unknown_code,
            "level": metres[index, 2],
            **{
                name: getattr(result, name)[index]
                for name in ("nearest_class", "confidence", "unknown_score")
            },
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
        .sort(~pl.col("unknown"), pl.when("unknown").then(-pl.col("unknown_score")), "id")
        .collect()
    )

    top, base = metres[objects["top"].to_numpy()], objects["bottom"].to_numpy()
    if classes.ground is not None and len(objects):
        is_ground = (classes.encode(result.label) == classes.ground) & _placed(metres)
        base = Terrain.from_points(metres[is_ground]).height_at(top[:, :2])
    names = pl.Series([*classes.names, None]).gather(
        classes.encode(objects["nearest_class"].to_numpy()).clip(-1)
    )
    confidence = _confidences(result, objects["id"].to_numpy(), objects["confidence"].to_numpy() / 100)
    return objects.select(
        "id",
        pl.when("unknown").then(pl.lit(UNKNOWN_NAME)).otherwise(names).alias("class"),
        names.alias("nearest_class"),
        "points",
        *(f"{prefix}{axis}" for prefix in ("", "min_", "max_") for axis in "xyz"),
        height=pl.Series(top[:, 2] - base).fill_nan(None).round(3),
        confidence=pl.Series(100 * confidence).round(1),
        unknown_score=pl.col("unknown_score").fill_nan(None),
    )


def _confidences(result: Result, ids: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """From 0 to 1: the result's own for each id, where it has one."""
    confidence = otherwise.astype(float)
    listed = (ids > 0) & (ids <= len(result.object_confidence))
    confidence[listed] = result.object_confidence[ids[listed] - 1]
    return confidence


def _placed(xyz: np.ndarray) -> np.ndarray:
    return np.isfinite(xyz @ np.ones(3))
