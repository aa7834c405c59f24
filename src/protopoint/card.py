"""A model file's metadata. It holds no path, file name or georeference."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from protopoint.backbones.point_layers import GROUP_WIDTH
from protopoint.backbones.unet import UNetSettings
from protopoint.classes import ClassSet
from protopoint.instances.sizes import ObjectSize
from protopoint.model.architecture import Architecture
from protopoint.settings import Settings
from protopoint.unknown.calibration import Calibration

FORMAT_VERSION = 2
MOST_LESSONS = 256


class Card(Settings):
    format_version: int = FORMAT_VERSION
    classes: ClassSet
    shares: tuple[Annotated[float, Field(ge=0, le=1)], ...]  # of the training points, by class
    voxel_size: float = Field(ge=1e-4, le=100)  # metres
    attributes: tuple[Literal["colour", "intensity", "returns"], ...]
    architecture: Architecture
    objects: dict[str, ObjectSize] = Field(default_factory=dict)  # by thing class
    calibration: Calibration = Calibration()
    lessons: int = Field(0, ge=0, le=MOST_LESSONS)  # times it was taught
    taught_classes: int = Field(0, ge=0, le=MOST_LESSONS)  # the last ones, which training never saw
    prototype_counts: tuple[Annotated[int, Field(ge=1, le=2000)], ...] | None = None  # by class, once taught
    anchored: bool = False  # each prototype is its exemplar's embedding
    recipe: dict[str, Any] = Field(default_factory=dict)
    training: dict[str, float] = Field(default_factory=dict)  # steps, minutes, scans, points
    scores: dict[str, float] = Field(default_factory=dict)
    credits: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if {len(self.shares), len(self.prototype_counts or self.shares)} != {len(self.classes)}:
            raise ValueError("shares and prototype_counts need one entry for each class")
        if set(self.objects) != set(self.classes.things):
            raise ValueError("objects needs one entry for each thing class")
        return self

    @property
    def fewest_weights(self) -> int:
        """A floor on the network's size, from the settings that could make it huge."""
        backbone, head = self.architecture.backbone, self.architecture.head
        each_class = 1 if getattr(head, "by_frequency", False) else getattr(head, "prototypes", 1)
        prototypes = sum(self.prototype_counts or [each_class] * len(self.classes))
        if not isinstance(backbone, UNetSettings):
            return prototypes * GROUP_WIDTH
        return (prototypes + self.lessons) * backbone.widths[0] + backbone.block_weights

    @property
    def learns_objects(self) -> bool:
        return any(size.learnt for size in self.objects.values()) and self.architecture.objects.learn
