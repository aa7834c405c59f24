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
    counts: np.ndarray  # (M,) of points

    @classmethod
    def from_points(cls, ground: np.ndarray, counts: np.ndarray | None = None) -> "Terrain":
        """`ground` is (N, 3), finite, in metres with z up. With `counts`, each stands for so many points."""
        import polars as pl

        points = pl.LazyFrame({"x": ground[:, 0], "y": ground[:, 1], "z": ground[:, 2]})
        cell = (pl.col("x", "y") / CELL).floor().cast(pl.Int64, strict=False)
        if counts is None:
            cells = points.group_by(cell).agg(pl.col("z").sum(), count=pl.len())
        else:
            weighed = points.with_columns(z=pl.col("z") * pl.Series(counts), count=pl.Series(counts))
            cells = weighed.group_by(cell).agg(pl.col("z", "count").sum())
        x, y, sums, counts = (column.to_numpy() for column in cells.drop_nulls().sort("x", "y").collect())
        return cls((np.column_stack([x, y]) + 0.5) * CELL, sums / counts, counts)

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
