"""The parts of objects in a file that comes a chunk at a time, measured a tile at a time."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from protopoint.cloud import PointCloud
from protopoint.products.export import parts_for
from protopoint.products.table import terrain_of
from protopoint.result import Result
from protopoint.segment.buckets import Buckets
from protopoint.segment.tiles import Grid, TileKey
from protopoint.spill import Spill
from protopoint.terrain import Terrain
from protopoint.threads import each

if TYPE_CHECKING:
    import polars as pl

_FIELDS = ("label", "nearest_class", "confidence", "unknown_score", "instance")


class ObjectCollector:
    def __init__(self, path: Path, spill: Spill, grid: Grid | None) -> None:
        self.path = path
        # Ground comes with a margin, for the heights of objects at a tile's edge.
        self.objects, self.ground = Buckets(spill, grid, margin=0), Buckets(spill, grid)

    def add(self, chunk: PointCloud, result: Result) -> None:
        self.frame = PointCloud(
            np.zeros((0, 3)), crs=chunk.crs, units=chunk.units, up=chunk.up, name=chunk.name, traits=chunk.find_traits()
        )
        self.blank = result.select(np.zeros(0, int))
        metres, rows = chunk.metres(), np.flatnonzero(result.instance)
        columns = {name: getattr(result, name).take(rows) for name in _FIELDS}
        # Kept labels can widen the type in one chunk and not in the next.
        columns |= {"xyz": chunk.xyz.take(rows, axis=0), "label": result.class_code.take(rows).astype(np.int32)}
        self.objects.add(columns["xyz"] if metres is chunk.xyz else metres.take(rows, axis=0), columns)
        cells = np.column_stack([(terrain := terrain_of(metres, result)).centres, terrain.heights])
        self.ground.add(cells, {"ground": cells, "counts": terrain.counts})

    def parts(self, ids: np.ndarray, confidence: np.ndarray) -> pl.DataFrame:
        """`confidence` is that of each of `ids`, from 0 to 1."""
        import polars as pl

        def measure(key: TileKey) -> pl.DataFrame:
            columns, ground = self.objects.take(key), self.ground.take(key) or {"ground": self.frame.xyz}
            cloud = replace(self.frame, xyz=columns.pop("xyz"))
            result = replace(self.blank, input_class=None, flagged=None, **cast(dict[str, Any], columns))
            return parts_for(self.path, cloud, result, Terrain.from_points(**ground))

        parts = [parts_for(self.path, self.frame, self.blank), *each(measure, self.objects.counts())]
        ids, first = np.unique(ids, return_index=True)
        table = pl.concat(parts, how="vertical_relaxed")
        rated = confidence[first][np.searchsorted(ids, table["id"].to_numpy())]
        return table.with_columns(confidence=pl.Series(100 * rated.astype(float)).round(1))
