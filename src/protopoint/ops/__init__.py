"""Voxels, neighbours and the primitives that networks are made of: the only device-specific code."""

from typing import TYPE_CHECKING

from protopoint.ops.voxels import Voxels, voxelise
from protopoint.support.lazy import imported_on_use

if TYPE_CHECKING:
    from protopoint.ops.primitives import (
        best_matches,
        classify,
        convolve,
        convolve_fully,
        diffuse,
        linear,
        mlp,
        refine,
        top_two,
        voxels_with,
    )
    from protopoint.ops.pyramid import Links, Pyramid, Taps

__all__ = [
    "Links",
    "Pyramid",
    "Taps",
    "Voxels",
    "best_matches",
    "classify",
    "convolve",
    "convolve_fully",
    "diffuse",
    "linear",
    "mlp",
    "refine",
    "top_two",
    "voxelise",
    "voxels_with",
]  # fmt: skip

# An exported model's inputs are made without PyTorch.
_PYRAMID = ("Links", "Pyramid", "Taps")
_PRIMITIVES = tuple(name for name in __all__ if name not in (*_PYRAMID, "Voxels", "voxelise"))
__getattr__ = imported_on_use(__name__, {"primitives": _PRIMITIVES, "pyramid": _PYRAMID})
