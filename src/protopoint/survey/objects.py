"""The parts of objects in a file that comes a chunk at a time, measured a few tiles at a time."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from protopoint.products.export import parts_for
from protopoint.products.open_ground import OpenGround
from protopoint.products.parts import with_ground
from protopoint.segment.tiles import Grid
from protopoint.support.spill import Spill
from protopoint.support.threads import each
from protopoint.survey.buckets import Buckets, Part
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.kept import MEASURED_FIELDS
from protopoint.vocabulary.result import Result

if TYPE_CHECKING:
    import polars as pl

_FIELDS = ("label", "nearest_class", "confidence", "unknown_score", "instance")
_AT_ONCE, _BATCH = 2_000_000, 1_000_000  # a file with more points is sorted into tiles, and measured in batches
_TILE, _DENSE_TILE = 384, 64  # voxels; scans that show stems are dense


class ObjectCollector:
    def __init__(self, path: Path, spill: Spill, voxel_size: float, points: int, has_stems: bool = False) -> None:
        grid = Grid(voxel_size, _DENSE_TILE if has_stems else _TILE)
        self.path, self.objects = path, Buckets(spill, grid if points > _AT_ONCE else None)
        self.ground = OpenGround.none()

    def add(self, chunk: PointCloud, result: Result) -> None:
        """Where objects are measured from the terrain, the result has heights above it."""
        self.frame = PointCloud(
            np.zeros((0, 3)), crs=chunk.crs, units=chunk.units, up=chunk.up, name=chunk.name, traits=chunk.find_traits()
        )
        self.blank = result.select(np.zeros(0, int))
        self.ground = OpenGround.union([self.ground, OpenGround.of(chunk, result)])
        columns = {name: getattr(result, name) for name in _FIELDS}
        # Kept labels can widen the type in one chunk and not in the next.
        columns |= {"xyz": chunk.xyz, "label": result.class_code.astype(np.int32)}
        columns |= {name: getattr(result, name) for name in MEASURED_FIELDS if getattr(result, name) is not None}
        self.objects.add(chunk.metres(), columns, chosen=result.instance != 0)

    def parts(self, ids: np.ndarray, confidence: np.ndarray) -> pl.DataFrame:
        """`confidence` is that of each of `ids`, from 0 to 1."""
        import polars as pl

        def measure(batch: list[Part]) -> pl.DataFrame:
            columns = self.objects.take(batch)
            cloud = replace(self.frame, xyz=columns.pop("xyz"))
            result = replace(self.blank, input_class=None, flagged=None, **cast(dict[str, Any], columns))
            return parts_for(self.path, cloud, result)

        parts = [parts_for(self.path, self.frame, self.blank), *each(measure, self.objects.batches(_BATCH))]
        ids, first = np.unique(ids, return_index=True)
        table = pl.concat(parts, how="vertical_relaxed")
        rated = confidence[first][np.searchsorted(ids, table["id"].to_numpy())]
        return with_ground(table.with_columns(confidence=pl.Series(100 * rated.astype(float)).round(1)), self.ground)
