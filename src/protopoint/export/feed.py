"""From points to an exported model's inputs, with no PyTorch."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from protopoint.classes import ClassSet
from protopoint.cloud import PointCloud
from protopoint.ops.layout import Layout
from protopoint.points import Points
from protopoint.segment.tiles import Grid, tiles_of
from protopoint.settings import Settings

METADATA_KEY = "protopoint"
OUTPUTS = ("label", "nearest_class", "unknown_score")


class Feed(NamedTuple):
    rows: np.ndarray  # the cloud's point that each row of the outputs is for
    inputs: dict[str, np.ndarray]


class Preprocessor(Settings):
    """It is stored as JSON in the ONNX file's metadata."""

    classes: ClassSet
    voxel_size: float = Field(ge=1e-4, le=100)
    levels: int = Field(ge=3, le=7)
    attributes: tuple[Literal["colour", "intensity", "returns"], ...]

    def feeds(self, cloud: PointCloud, tile_size: float | None = None) -> Iterator[Feed]:
        """One for each tile. Every point that has a position is in exactly one."""
        points = Points.of(cloud, self.attributes)
        grid = None if tile_size is None else Grid.of_metres(self.voxel_size, tile_size)
        for tile, seen in tiles_of(points.xyz, self.voxel_size, grid):
            layout = Layout.build(points if seen is None else points.take(seen), self.voxel_size, self.levels)
            rows, voxel_of = layout.voxels.order, layout.voxels.voxel_of
            if tile is not None:
                core = (tile.depth(layout.voxels.cells, layout.voxels.corner) >= 0)[voxel_of]
                rows, voxel_of = rows[core], voxel_of[core]
            if len(rows):
                inputs = {
                    "voxel_inputs": layout.inputs,
                    "point_inputs": layout.point_inputs(rows, voxel_of),
                    "voxel_of": voxel_of,
                }
                for kind, levels in layout.tables._asdict().items():
                    inputs |= {f"{kind}_{level}": table for level, (table, _) in enumerate(levels)}
                yield Feed(rows if seen is None else seen[rows], inputs)
