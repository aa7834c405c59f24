"""Voxel inputs to features."""

from protopoint.backbones.base import Backbone
from protopoint.backbones.cylinder3d import Cylinder3D, Cylinder3DSettings
from protopoint.backbones.layers import PointRefiner
from protopoint.backbones.own import OwnSettings
from protopoint.backbones.ptv1 import PointTransformer, PTv1Settings
from protopoint.backbones.ptv2 import PointTransformerV2, PTv2Settings
from protopoint.backbones.unet import SparseUNet, UNetSettings

BackboneSettings = UNetSettings | PTv2Settings | PTv1Settings | Cylinder3DSettings | OwnSettings
