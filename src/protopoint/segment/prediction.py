"""What a network makes of a tile, as NumPy arrays, whichever runtime ran it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy import ndarray

from protopoint.ops.inputs import VoxelSummary
from protopoint.unknown.calibration import Threshold, VoxelScores, markable


@dataclass(frozen=True)
class Prediction:
    """For the points in a tile's core and in a band around it. They come voxel by voxel."""

    voxels: VoxelSummary
    depth: ndarray  # (V,) how many voxels inside the core each voxel lies; negative in the margin
    rows: ndarray  # (N,) the points, among the tile's
    voxel_of: ndarray  # (N,) their voxels, in rising order
    nearest: ndarray  # (N,) int16: the best class
    margin: ndarray  # (N,) its lead over the runner-up
    unknown_score: ndarray  # (N,)
    exempt: ndarray  # (N,) bool: the point is never unknown
    taught: ndarray | None = None  # (N,) bool: a lesson gave the class
    class_scores: ndarray | None = None  # (N, C) logits
    voters: ndarray | None = None  # (M,) the voxels that vote for an object, in order
    votes: ndarray | None = None  # (M, columns), as `instances.votes` lists them
    threshold: Threshold | None = None  # where the network has a fixed one of its own, as in some exports
    details: dict[str, ndarray] = field(default_factory=dict)  # (N, ...) floats that the user asked for

    @cached_property
    def vote_of(self) -> ndarray:
        """(V,): each voxel's row of `votes`, or -1."""
        rows = np.full(len(self.voxels), -1, np.int32)
        if self.voters is not None:
            rows[self.voters] = np.arange(len(self.voters))
        return rows

    def among(self, rows: ndarray | None) -> "Prediction":
        """For a tile of which these were the points that the network saw, or None for all."""
        return self if rows is None else replace(self, rows=rows.take(self.rows))

    def in_core(self) -> ndarray:
        """The places in `rows` of the core's points."""
        return np.flatnonzero((self.depth >= 0).take(self.voxel_of))

    def voxel_scores(self) -> VoxelScores:
        """Of the core."""
        columns, core = (self.unknown_score, markable(self.exempt, self.taught), self.voxel_of), self.in_core()
        return VoxelScores.of(*(column.take(core) for column in columns))
