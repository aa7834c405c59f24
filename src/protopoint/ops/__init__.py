"""Voxels, neighbours and the primitives that networks are made of: the only device-specific code."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from protopoint.ops.voxels import Voxels, voxelise

if TYPE_CHECKING:
    from protopoint.ops.links import Links, Taps
    from protopoint.ops.primitives import best_matches, convolve, convolve_fully, linear, mlp
    from protopoint.ops.pyramid import Pyramid

__all__ = [
    "Links", "Pyramid", "Taps", "Voxels", "best_matches", "convolve", "convolve_fully", "linear", "mlp",
    "voxelise",
]  # fmt: skip

# Imported when first used, so that an exported model's inputs can be made without PyTorch.
_MODULES = {"Links": "links", "Taps": "links", "Pyramid": "pyramid"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'protopoint.ops' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"protopoint.ops.{_MODULES.get(name, 'primitives')}"), name)
    return globals()[name]
