"""From points to an exported model's inputs, with no PyTorch."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from pydantic import Field

from protopoint.classes import ClassSet
from protopoint.cloud import PointCloud
from protopoint.ops.inputs import Inputs
from protopoint.ops.shapes import shapes_of
from protopoint.points import Attribute, Points
from protopoint.segment.tiles import Grid, tiles_of
from protopoint.settings import Settings
from protopoint.unknown.calibration import Calibration

METADATA_KEY = "protopoint"
SHAPES = ("shapes_1", "likeness_1")
OUTPUTS = ("label", "nearest_class", "unknown_score", "untaught_score", "exempt", "taught")


class Feed(NamedTuple):
    rows: np.ndarray  # the cloud's point that each row of the outputs is for
    inputs: dict[str, np.ndarray]


class Preprocessor(Settings):
    """It is stored as JSON in the ONNX file's metadata."""

    classes: ClassSet
    voxel_size: float = Field(ge=1e-4, le=100)
    levels: int = Field(ge=3, le=7)
    attributes: tuple[Attribute, ...]
    wide_context: bool = False
    vegetation_heights: tuple[float, float] | None = None
    shapes: bool = False  # for lessons
    calibration: Calibration | None = None  # where the unknown score is relative to the scan
    false_alarm: float | None = None

    def feeds(self, cloud: PointCloud, tile_size: float | None = None) -> Iterator[Feed]:
        """One for each tile. Every point that has a position is in exactly one."""
        points = Points.of(cloud, self.attributes)
        grid = None if tile_size is None else Grid.of_metres(self.voxel_size, tile_size)
        for tile, seen, make_points in tiles_of(points, self.voxel_size, grid, self.wide_context):
            inputs = Inputs.build(make_points(), self.voxel_size, self.levels, self.wide_context)
            voxels, entries = inputs.voxels, np.arange(len(seen))
            if tile is not None:
                entries = entries[(tile.depth(voxels.cells, voxels.corner) >= 0)[voxels.voxel_of]]
            if len(entries):
                arrays = {"voxel_inputs": inputs.of_voxels, "point_inputs": inputs.of_points(entries)}
                arrays["voxel_of"] = voxels.voxel_of[entries]
                for kind, levels in inputs.tables._asdict().items():
                    arrays |= {f"{kind}_{level}": table for level, (table, _) in enumerate(levels)}
                if self.shapes:
                    arrays |= dict(zip(SHAPES, shapes_of(voxels, inputs.tables, inputs.of_voxels), strict=True))
                yield Feed(seen[voxels.order[entries]], arrays)
