"""The predict stage: from the raw points of tiles to the network's outputs."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from protopoint.network import Network, Outputs, Wanted
from protopoint.ops.device import RawTiles
from protopoint.ops.inputs import VoxelSummary
from protopoint.segment.prediction import Prediction
from protopoint.segment.tiles import Tile, depths_in
from protopoint.vocabulary.points import Points

_POINTS_PER_CALL = 2_000_000  # keep a GPU busy, and fit a small one
_TILES_PER_CALL = 16  # each has rasters as large as the largest tile's


def predict(
    network: Network, tiles: Sequence[tuple[Points, Tile | None]], wanted: Wanted, band: int
) -> list[Prediction]:
    """Answers for the points in each tile's core, and for those within `band` voxels of it.

    A tile's points include its margin, are finite, and are at least one. A tile of None is a whole cloud.
    Raises `torch.OutOfMemoryError` if the tiles don't fit the network's device together.
    """
    if not _takes_raw_points(network):
        return [_predict_tile(network, points, tile, wanted, band) for points, tile in tiles]
    batches = (list(alike) for _, alike in groupby(tiles, lambda tile: tile[0].attributes))
    return [prediction for batch in batches for prediction in _predict_batch(network, batch, wanted, band)]


def tiles_per_call(network: Network, sizes: Sequence[int]) -> int:
    """Of tiles with these numbers of points, how many of the first should go to `predict` together. At least one."""
    if not _takes_raw_points(network):
        return 1
    return max(1, int(np.searchsorted(np.cumsum(sizes[:_TILES_PER_CALL]), _POINTS_PER_CALL, side="right")))


def _takes_raw_points(network: Network) -> bool:
    """The CPU has faster kernels of its own, and only it finds the shapes that lessons read."""
    return network.device.type != "cpu" and not network.lessons.reads_shapes


def _as_arrays(outputs: Outputs) -> dict[str, Any]:
    """As `Prediction` holds them."""
    arrays = {name: tensor.numpy() for name, tensor in vars(outputs).items() if tensor is not None}
    details = {"embeddings": arrays.pop("embeddings")} if "embeddings" in arrays else {}
    return {"unknown_score": None, "exempt": None} | arrays | {"details": details}


def _predict_tile(network: Network, points: Points, tile: Tile | None, wanted: Wanted, band: int) -> Prediction:
    inputs = network.prepare(points)
    voxels = inputs.voxels
    depth = depths_in(tile, voxels.cells, voxels.corner)
    entries = voxels.entries_in(depth >= -band)
    outputs = network.infer(inputs, entries, wanted)
    rows, voxel_of = voxels.order.take(entries), voxels.voxel_of.take(entries)
    return Prediction(inputs.summary(), depth, rows, voxel_of, **_as_arrays(outputs))


def _predict_batch(
    network: Network, tiles: Sequence[tuple[Points, Tile | None]], wanted: Wanted, band: int
) -> list[Prediction]:
    """The tiles go up to the device together as raw points, and all that is found there comes back together."""
    boxes = [None if tile is None else (np.subtract(tile.low, band), np.add(tile.high, band)) for _, tile in tiles]
    raw = RawTiles.of([points for points, _ in tiles], boxes, network.voxel_size)
    batch, outputs = network.infer_raw(raw, wanted)
    rows, voxel_of = batch.rows.numpy(), batch.voxel_of.numpy()

    predictions = []
    first_row = first_voxel = 0
    for (points, tile), corner, size in zip(tiles, raw.corners, batch.sizes, strict=True):
        own = slice(first_voxel, first_voxel + size)
        answered = slice(*voxel_of.searchsorted([own.start, own.stop]).tolist())
        voxels = VoxelSummary(corner, batch.cells[own].numpy(), batch.moments[own].numpy())
        predictions.append(
            Prediction(
                voxels=voxels,
                depth=depths_in(tile, voxels.cells, voxels.corner),
                rows=rows[answered].astype(np.int64) - first_row,
                voxel_of=voxel_of[answered] - first_voxel,
                **_as_arrays(outputs.of_tile(answered, own)),
            )
        )
        first_row, first_voxel = first_row + len(points), own.stop
    return predictions
