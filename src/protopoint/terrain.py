"""A terrain model from ground points. Only occupied cells are kept, so a stray point costs nothing."""

from dataclasses import dataclass

import numpy as np

CELL = 1.0  # metres
_CELLS_ACROSS_A_GAP = 8


@dataclass(frozen=True)
class Terrain:
    """The mean height of the ground points in each cell that has any."""

    centres: np.ndarray  # (M, 2) metres
    heights: np.ndarray  # (M,) metres

    @classmethod
    def from_points(cls, ground: np.ndarray) -> "Terrain":
        """`ground` is (N, 3), finite, in metres with z up."""
        import polars as pl

        points = pl.LazyFrame({"x": ground[:, 0], "y": ground[:, 1], "z": ground[:, 2]})
        cell = (pl.col("x", "y") / CELL).floor().cast(pl.Int64, strict=False)
        cells = points.group_by(cell).agg(pl.col("z").mean()).drop_nulls().sort("x", "y").collect()
        return cls((cells.select("x", "y").to_numpy() + 0.5) * CELL, cells["z"].to_numpy())

    def __len__(self) -> int:
        return len(self.heights)

    def height_at(self, xy: np.ndarray) -> np.ndarray:
        """Weighs the nearest cells by inverse squared distance, so a cell's centre has its own height."""
        from scipy.spatial import KDTree

        if not len(self) or not len(xy):
            return np.full(len(xy), np.nan)
        tree = KDTree(self.centres, balanced_tree=False, compact_nodes=False)
        ranks = range(1, min(_CELLS_ACROSS_A_GAP, len(self)) + 1)
        distance, cell = tree.query(xy, k=list(ranks))
        weight = 1 / (distance**2 + 1e-12)
        return (weight * self.heights[cell]).sum(axis=1) / weight.sum(axis=1)
