"""Which backbone, head and object settings a model is built from."""

from pydantic import Field

from protopoint.backbones import BackboneSettings
from protopoint.backbones.unet import UNetSettings
from protopoint.heads import HeadSettings
from protopoint.heads.protoseg import ProtoSegSettings
from protopoint.instances.branch import ObjectSettings
from protopoint.settings import Settings


class Architecture(Settings):
    backbone: BackboneSettings = Field(UNetSettings(), discriminator="name")
    head: HeadSettings = Field(ProtoSegSettings(), discriminator="name")
    objects: ObjectSettings = ObjectSettings()
