"""Voxel inputs to features."""

from protopoint.backbones.base import Backbone
from protopoint.backbones.refiner import PointRefiner
from protopoint.backbones.unet import SparseUNet, UNetSettings

BackboneSettings = UNetSettings

__all__ = ["Backbone", "BackboneSettings", "PointRefiner", "SparseUNet"]
