"""What a network is asked for, and what it gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

_ABSENT: Any = None


@dataclass(frozen=True)
class Wanted:
    """What the network should give beside each point's class."""

    unknown: str | None = None  # the name of a score
    votes: bool = False
    class_scores: bool = False
    embeddings: bool = False
    levels: bool = False


@dataclass(frozen=True)
class Outputs:
    """What was not wanted is None."""

    # By point
    nearest: Tensor = _ABSENT  # (N,) int16: the best class
    margin: Tensor = _ABSENT  # (N,) its lead over the runner-up
    unknown_score: Tensor = _ABSENT  # (N,)
    exempt: Tensor = _ABSENT  # (N,) bool, with the score: the point is never unknown, by its class or by a lesson
    class_scores: Tensor = _ABSENT  # (N, C) logits
    embeddings: Tensor = _ABSENT  # (N, D)
    taught: Tensor = _ABSENT  # (N,) bool: a lesson has given the class; None without lessons

    # By voxel
    things: Tensor = _ABSENT  # (V,) log odds of holding a part of a thing; in training only
    voters: Tensor = _ABSENT  # (M,) the voxels that vote for an object, in order
    votes: Tensor = _ABSENT  # (M, columns), as `instances.votes` lists them
    levels: list[Tensor] = _ABSENT
    voxel_scores: Tensor = _ABSENT  # (V,) the default unknown score, if both it and the levels are wanted

    def of_tile(self, points: slice, voxels: slice) -> "Outputs":
        """The part of a batch's outputs that is for these points and voxels, without the levels."""
        names = "nearest", "margin", "unknown_score", "exempt", "class_scores", "embeddings", "taught"
        columns = {name: values[points] for name in names if (values := getattr(self, name)) is not None}
        if self.voters is not None:
            own = (self.voters >= voxels.start) & (self.voters < voxels.stop)
            columns |= {"voters": self.voters[own] - voxels.start, "votes": self.votes[own]}
        return Outputs(**columns)

    @staticmethod
    def join(parts: Sequence["Outputs"]) -> "Outputs":
        """From those of successive runs of points."""
        if len(parts) == 1:
            return parts[0]
        names = [name for name, values in vars(parts[0]).items() if values is not None]
        columns: dict[str, Any] = {name: torch.cat([getattr(part, name) for part in parts]) for name in names}
        return Outputs(**columns)
