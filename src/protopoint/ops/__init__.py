"""Voxels, neighbours and the primitives that networks are made of: the only device-specific code."""

from typing import TYPE_CHECKING

from protopoint.lazy import imported_on_use
from protopoint.ops.voxels import Voxels, voxelise

if TYPE_CHECKING:
    from protopoint.ops.primitives import best_matches, convolve, convolve_fully, diffuse, linear, mlp, top_two
    from protopoint.ops.pyramid import Links, Pyramid, Taps

__all__ = [
    "Links", "Pyramid", "Taps", "Voxels", "best_matches", "convolve", "convolve_fully", "diffuse", "linear", "mlp",
    "top_two", "voxelise",
]  # fmt: skip

# An exported model's inputs are made without PyTorch.
__getattr__ = imported_on_use(
    __name__,
    {
        "primitives": ("best_matches", "convolve", "convolve_fully", "diffuse", "linear", "mlp", "top_two"),
        "pyramid": ("Links", "Pyramid", "Taps"),
    },
)
