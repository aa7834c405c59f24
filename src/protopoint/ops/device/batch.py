"""Several tiles as one scene."""

from dataclasses import dataclass

from torch import Tensor

from protopoint.ops.cpu.features import MOMENTS, VOXEL_WIDTH
from protopoint.ops.cpu.floors import FIRST, FLOOR
from protopoint.ops.device import context, features, floors
from protopoint.ops.device.raw import RawTiles
from protopoint.ops.device.voxels import link_levels, voxelise
from protopoint.ops.inputs import FEWEST_LEVELS, voxel_inputs
from protopoint.ops.scene import Scene


@dataclass(frozen=True)
class TileBatch:
    """What the host needs to know of a scene that was made on a device. Rows run on from one tile to the next."""

    rows: Tensor  # (N,) the points that are answered for
    voxel_of: Tensor  # (N,)
    cells: Tensor  # (V, 3)
    moments: Tensor  # (V, MOMENTS)
    sizes: list[int]  # each tile's voxels


def scene_of(raw: RawTiles, levels: int, wide_context: bool) -> tuple[Scene, TileBatch]:
    """On the device that the points are on."""
    voxels = voxelise(raw)
    pyramid = link_levels(voxels, max(levels, FEWEST_LEVELS))

    attributes = features.attributes_of(raw, voxels.order)
    own = features.summarise(voxels, attributes)
    around = features.relate(raw, voxels, pyramid, own)
    inputs = features.of_voxels(raw, own, around, voxel_inputs(wide_context))

    low, high = raw.boxes[voxels.tile].unbind(1)
    in_box = ((voxels.cells[:, :2] >= low) & (voxels.cells[:, :2] < high)).all(1)
    entries = in_box[voxels.voxel_of].nonzero()[:, 0]
    voxel_of, offsets = voxels.voxel_of[entries], voxels.offsets[entries]
    point_inputs = features.of_points(raw, offsets, attributes[entries], voxel_of, own, around)

    if wide_context:
        planes, inputs[:, FLOOR:VOXEL_WIDTH] = floors.fit_floors(pyramid.neighbours[0].table, own)
        inputs[:, VOXEL_WIDTH:FIRST] = context.describe(raw, voxels, own)
        inputs[:, FIRST:] = floors.coarse_heights(raw, voxels, own.bottom)
        point_inputs[:, -1] = floors.above_floor(offsets, planes[voxel_of])

    scene = Scene(pyramid, inputs, voxel_of.int(), point_inputs)
    rows = voxels.order[entries].int()
    return scene, TileBatch(rows, scene.voxel_of, pyramid.cells, inputs[:, :MOMENTS], pyramid.sizes)
