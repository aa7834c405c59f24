"""Learning from a few labels works on nodes: small cells of a scan, few enough to answer for in a moment."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from protopoint.network import Network
from protopoint.network.devices import torch_threads
from protopoint.ops.voxels import Voxels, voxelise
from protopoint.segment.driver import tiles_of
from protopoint.segment.records import ReceptiveField
from protopoint.segment.tiles import Tile, depths_in
from protopoint.support.threads import each
from protopoint.vocabulary.points import Points

MOST_NODES = 80_000  # or more, where each would otherwise hold over _MOST_POINTS
_MOST_POINTS = 60


@dataclass(frozen=True)
class Nodes:
    """Each is the points of one group in one cell. In a small scan, each is one point."""

    node_of: ndarray  # (N,) int32; -1 for a point with no position
    rows: ndarray  # (M,) a point of each
    sizes: ndarray  # (M,)

    @staticmethod
    def of(xyz: ndarray, groups: ndarray | None = None, most: int = MOST_NODES) -> "Nodes":
        """`groups` are codes, such as a model's answers, so that grass and the soil under it stay apart."""
        placed, node_of = np.flatnonzero(np.isfinite(xyz).all(axis=1)), np.full(len(xyz), -1, np.int32)
        if len(placed) <= most:
            node_of[placed] = np.arange(len(placed))
            return Nodes(node_of, placed, np.ones(len(placed), np.int64))
        voxels = at_most(xyz if len(placed) == len(xyz) else xyz[placed], max(most, len(placed) // _MOST_POINTS))
        rows, keys = placed[voxels.order], voxels.voxel_of.astype(np.int64) << 16
        keys += 0 if groups is None else groups[rows].astype(np.uint16)
        _, first, node_of[rows], sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        return Nodes(node_of, rows[first], sizes)

    def __len__(self) -> int:
        return len(self.rows)

    def mean(self, values: ndarray) -> ndarray:
        """(M, columns), of a value or a row of values for each point."""
        sums = [np.bincount(self.node_of + 1, column, len(self) + 1)[1:] for column in np.atleast_2d(values.T)]
        return np.column_stack(sums) / self.sizes[:, None]


def features_of(network: Network, points: Points, rows: ndarray, with_shapes: bool = False) -> ndarray:
    """`Network.features` of these distinct rows, each in the tile that `segment` sees it in."""
    stands_for = np.full(len(points), -1, np.int32)
    stands_for[rows] = np.arange(len(rows))
    features = np.zeros((len(rows), network.lessons.new_probe(with_shapes).width), np.float32)

    def fill(tile: Tile | None, seen: ndarray, tile_points: Points) -> None:
        inputs = network.prepare(tile_points)
        voxels = inputs.voxels
        places = stands_for[seen[voxels.order]]
        entries = np.flatnonzero(places >= 0)
        entries = entries[depths_in(tile, voxels.cells, voxels.corner)[voxels.voxel_of[entries]] >= 0]
        if len(entries):
            features[places[entries]] = network.features(inputs, entries, with_shapes).numpy()

    def fill_all(load: Callable[[], Iterable[tuple[Tile | None, ndarray, Points]]]) -> None:
        for view in load():
            fill(*view)

    tiles = tiles_of(points, ReceptiveField(network.voxel_size, network.wide_context, network.by_storey))
    with torch_threads(1):
        list(each(fill_all, tiles))
    return features


def at_most(xyz: ndarray, count: int) -> Voxels:
    """About the finest grid that these points fill no more than `count` cells of."""
    extent = np.ptp(np.quantile(xyz[:: len(xyz) // 10_000 + 1], [0.1, 0.9], axis=0), axis=0).max()
    cell = max(extent / count**0.5 / 4, 1e-4)
    while len(voxels := voxelise(xyz, cell)) > max(count, 8):  # any grid cuts a clump at its origin in 8
        cell *= max((len(voxels) / count) ** 0.45, 1.1)
    return voxels
