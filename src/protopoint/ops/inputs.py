"""A network's inputs as NumPy arrays. It needs no PyTorch, so it also feeds an exported model."""

from dataclasses import dataclass, replace

import numpy as np

from protopoint.ops.cpu import context, features, floors
from protopoint.ops.cpu.simd import prefetch
from protopoint.ops.memory import empty
from protopoint.ops.shapes import Shapes, shapes_of
from protopoint.ops.voxels import Tables, Voxels, link_levels, voxelise
from protopoint.support.threads import in_parts, kernel
from protopoint.vocabulary.points import Points

FEWEST_LEVELS = 3  # the inputs look at level 2
LARGEST_SPAN = 4096  # voxels across a scene, which bounds the grids of columns
POINT_INPUTS = features.POINT_WIDTH
_CORNER = np.zeros(3, np.int32)
_RUN = 512  # voxels
_AHEAD = 24  # voxels whose moments are fetched early


def voxel_inputs(wide_context: bool) -> int:
    return features.VOXEL_WIDTH + (context.WIDTH + floors.WIDTH) * wide_context


@kernel
def _relate_widely(first: int, stop: int, near: tuple, surfaces: tuple, coarse: np.ndarray, planes: np.ndarray) -> None:
    """`features.relate` and the wide context, a run of voxels at a time, so that their rows stay in the cache."""
    codes, cells, table, masks, columns, bottoms, inputs, around = near
    for start in range(first, stop, _RUN):
        end = min(start + _RUN, stop)
        features.relate(start, end, codes, cells, table, masks, columns, bottoms, inputs, around)
        floors.fit_floors(start, end, table, masks, bottoms, inputs, planes)
        context.heights(start, end, cells, surfaces[0], surfaces[1], inputs)
        for v in range(start, end):
            for scale in range(floors.WIDTH):
                inputs[v, floors.FIRST + scale] = coarse[scale, v]


@kernel
def _find_centres(
    cells: np.ndarray, moments: np.ndarray, voxels: np.ndarray, origin: np.ndarray, centres: np.ndarray
) -> None:
    means = moments[:, features.MEAN]
    for i in range(len(voxels)):
        prefetch(means, voxels[min(i + _AHEAD, len(voxels) - 1)])
        voxel = np.uintp(voxels[i])
        for axis in range(3):
            offset = moments[voxel, features.MEAN + axis] / np.float32(features.OFFSET_GAIN)
            centres[i, axis] = np.float32(cells[voxel, axis] - origin[axis] + 0.5) + offset


@dataclass(frozen=True)
class VoxelSummary:
    """Where a tile's voxels are, and how the points lie in each."""

    corner: np.ndarray  # (3,) int64: the absolute cell of local cell (0, 0, 0)
    cells: np.ndarray  # (V, 3) int32, from the corner
    moments: np.ndarray  # the voxels' inputs, or at least their columns of means and spreads

    def __len__(self) -> int:
        return len(self.cells)

    def centres(self, voxels: np.ndarray, origin: np.ndarray = _CORNER) -> np.ndarray:
        """float32: the mean point of each of these voxels, in voxels from the corner or from another cell."""
        centres = empty((len(voxels), 3))
        _find_centres(self.cells, self.moments, voxels, origin, centres)
        return centres

    def thickness(self, voxels: np.ndarray) -> np.ndarray:
        """In voxels, about how far the points of each of these lie from a plane."""
        return features.thickness(self.moments, voxels)


@dataclass(frozen=True)
class Inputs:
    """An `entry` is a place in `voxels.order`, where the points stand voxel by voxel."""

    voxels: Voxels
    tables: Tables
    of_voxels: np.ndarray  # (V, voxel_inputs)
    _points: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
    _around: np.ndarray
    _floors: np.ndarray | None
    shapes: Shapes | None = None  # for lessons

    @staticmethod
    def build(points: Points, voxel_size: float, levels: int, wide_context: bool = False) -> "Inputs":
        """`points` are finite, not empty, and at most LARGEST_SPAN voxels across in x and y."""
        voxels = voxelise(points.xyz, voxel_size)
        tables = link_levels(voxels, max(levels, FEWEST_LEVELS))
        arrays = (
            points.xyz,
            np.empty((0, 3), np.uint8) if points.colour is None else points.colour,
            np.empty(0, np.float32) if points.intensity is None else points.intensity,
            np.empty(0, np.uint8) if points.returns is None else points.returns,
        )
        inputs, around = empty((len(voxels), voxel_inputs(wide_context))), empty((len(voxels), 2))
        grid = voxels.corner, voxels.cells, voxels.order, voxels.starts
        bottoms = empty((len(voxels), 3))
        in_parts(features.summarise, len(voxels), arrays, grid, 1 / voxel_size, inputs, bottoms)
        columns = features.columns(voxels.codes, voxels.cells, tables.neighbours[2][1], inputs)
        near = voxels.codes, voxels.cells, *tables.neighbours[0], columns, bottoms, inputs, around
        planes = None
        if wide_context:
            planes, coarse = empty((len(voxels), 3)), floors.coarse_heights(voxels.cells, bottoms)
            surfaces = context.surfaces_of(points.surround, voxels, bottoms)
            in_parts(_relate_widely, len(voxels), near, surfaces, coarse, planes)
        else:
            in_parts(features.relate, len(voxels), *near)
        return Inputs(voxels, tables, inputs, arrays, around, planes)

    def with_shapes(self) -> "Inputs":
        return self if self.shapes else replace(self, shapes=shapes_of(self.voxels, self.tables, self.of_voxels))

    def of_points(self, entries: np.ndarray) -> np.ndarray:
        voxels, out = self.voxels, empty((len(entries), POINT_INPUTS))
        rows, voxel_of = voxels.order.take(entries), voxels.voxel_of.take(entries)
        grid = voxels.corner, voxels.cells, 1 / voxels.size
        features.describe_points(rows, voxel_of, self._points, *grid, self.of_voxels, self._around, out)
        if self._floors is not None:
            floors.above_floor(voxel_of, self._floors, out)
        return out

    def summary(self) -> VoxelSummary:
        return VoxelSummary(self.voxels.corner, self.voxels.cells, self.of_voxels)

    def entries_of(self, rows: np.ndarray) -> np.ndarray:
        entries = np.empty_like(self.voxels.order)
        entries[self.voxels.order] = np.arange(len(entries))
        return entries[rows]
