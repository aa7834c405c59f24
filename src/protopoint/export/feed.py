"""From points to an exported model's inputs, with no PyTorch."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from pydantic import Field

from protopoint.instances.catalogue import ObjectRules
from protopoint.model.verdict import levelled
from protopoint.ops.inputs import Inputs, VoxelSummary
from protopoint.ops.shapes import shapes_of
from protopoint.segment.driver import tiles_of
from protopoint.segment.records import ReceptiveField
from protopoint.segment.tiles import Grid, Tile, depths_in
from protopoint.support.settings import Settings
from protopoint.unknown.calibration import Calibration
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.points import Attribute, Points

METADATA_KEY = "protopoint"
SHAPES = ("shapes_1", "likeness_1")
OUTPUTS = ("label", "nearest_class", "unknown_score", "untaught_score", "exempt", "taught")
OBJECT_OUTPUTS = ("margin", "votes")  # after those, from a model that finds things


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
    by_storey: bool = False
    vegetation_heights: tuple[float, float] | None = None
    shapes: bool = False  # for lessons
    lessons_overrule_bands: bool = True
    calibration: Calibration | None = None  # where the unknown score is relative to the scan
    false_alarm: float | None = None
    objects: ObjectRules | None = None  # where things are found, which decide labels
    scan_kind: str | None = None

    @property
    def receptive_field(self) -> ReceptiveField:
        return ReceptiveField(self.voxel_size, self.wide_context, self.by_storey)

    def points_of(self, cloud: PointCloud) -> Points:
        """Levelled as `Model.segment` levels them."""
        return Points.of(levelled(cloud, self.scan_kind), self.attributes)

    def feeds(self, cloud: PointCloud, tile_size: float | None = None) -> Iterator[Feed]:
        """One for each tile, or each storey of it. Every point that has a position is in exactly one."""
        grid = None if tile_size is None else Grid.of_metres(self.voxel_size, tile_size)
        for load in tiles_of(self.points_of(cloud), self.receptive_field, grid):
            for tile, seen, points in load():
                feed = self.feed(points, tile, band=0)[0]
                yield Feed(seen[feed.rows], feed.inputs)

    def feed(self, points: Points, tile: Tile | None, band: int) -> tuple[Feed, VoxelSummary, np.ndarray]:
        """For the points in the tile's core or within `band` voxels of it. With the voxels, and their depths in it."""
        inputs = Inputs.build(points, self.voxel_size, self.levels, self.wide_context)
        voxels = inputs.voxels
        depth = depths_in(tile, voxels.cells, voxels.corner)
        entries = voxels.entries_in(depth >= -band)
        arrays = {"voxel_inputs": inputs.of_voxels, "point_inputs": inputs.of_points(entries)}
        arrays["voxel_of"] = voxels.voxel_of[entries]
        for kind, levels in inputs.tables._asdict().items():
            arrays |= {f"{kind}_{level}": table for level, (table, _) in enumerate(levels)}
        if self.shapes:
            arrays |= dict(zip(SHAPES, shapes_of(voxels, inputs.tables, inputs.of_voxels), strict=True))
        return Feed(voxels.order[entries], arrays), inputs.summary(), depth
