"""The predict stage: from the raw points of tiles to the network's outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from protopoint.network import Network, Outputs, Wanted
from protopoint.ops.inputs import VoxelSummary
from protopoint.points import Points
from protopoint.segment.tiles import MARGIN, Tile

_POINTS_PER_CALL = 2_000_000  # keep a GPU busy, and fit a small one


@dataclass(frozen=True)
class Prediction:
    """The network's answers for one tile, on the CPU. The points that are answered for come voxel by voxel."""

    voxels: VoxelSummary
    depth: ndarray  # (V,) how many voxels inside the core each voxel lies; negative in the margin
    rows: ndarray  # (N,) the points that are answered for, among those given
    voxel_of: ndarray  # (N,) their voxels, in rising order
    links: tuple[ndarray, ndarray]  # each voxel's parent, and the parents' neighbours
    outputs: Outputs  # a row for each of `rows`


def predict(
    network: Network, tiles: Sequence[tuple[Points, Tile | None]], wanted: Wanted, band: int
) -> list[Prediction]:
    """Answers for the points in each tile's core, and for those within `band` voxels of it.

    A tile's points include its margin, are finite, and are at least one. A tile of None is a whole cloud.
    Raises `torch.OutOfMemoryError` if the tiles don't fit the network's device together.
    """
    return [_predict_tile(network, points, tile, wanted, band) for points, tile in tiles]


def tiles_per_call(network: Network, sizes: Sequence[int]) -> int:
    """Of tiles with these numbers of points, how many of the first should go to `predict` together. At least one."""
    if network.device.type == "cpu":
        return 1
    return max(1, int(np.searchsorted(np.cumsum(sizes), _POINTS_PER_CALL, side="right")))


def _predict_tile(network: Network, points: Points, tile: Tile | None, wanted: Wanted, band: int) -> Prediction:
    inputs = network.prepare(points)
    voxels = inputs.voxels
    depth = np.full(len(voxels), MARGIN) if tile is None else tile.depth(voxels.cells, voxels.corner)
    entries = np.flatnonzero((depth >= -band).take(voxels.voxel_of))
    outputs = network.infer(inputs, entries, wanted)
    links = inputs.tables.parents[0][0], inputs.tables.neighbours[1][0]
    return Prediction(
        inputs.summary(), depth, voxels.order.take(entries), voxels.voxel_of.take(entries), links, outputs
    )
