"""From raw points to a `Scene` in plain PyTorch, for devices other than the CPU.

It finds the same values as the kernels in `ops/cpu`, for several tiles at once, and needs no float64.
"""

from protopoint.ops.device.batch import TileBatch, scene_of
from protopoint.ops.device.raw import RawTiles

__all__ = ["RawTiles", "TileBatch", "scene_of"]
