"""A model file's metadata. It holds no path, file name or georeference."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator
from torch import Tensor

from protopoint.backbones import BackboneSettings
from protopoint.backbones.unet import UNetSettings
from protopoint.heads import HeadSettings
from protopoint.heads.protoseg import ProtoSegSettings
from protopoint.instances.catalogue import Catalogue, ObjectClass, ObjectRules
from protopoint.instances.votes import ObjectSettings
from protopoint.support.settings import Settings
from protopoint.unknown.calibration import Calibration
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.points import Attribute

FORMAT_VERSION = 4
MOST_LESSONS = 256


class Architecture(Settings):
    backbone: BackboneSettings = Field(UNetSettings(), discriminator="name")
    head: HeadSettings = Field(ProtoSegSettings(), discriminator="name")
    objects: ObjectSettings = ObjectSettings()


class Blend(Settings):
    """What a stored lesson of format 3 goes by, beside the point's own log odds. New lessons have none."""

    smoothing: float = Field(ge=0, le=1)  # the share that comes from the voxels around
    trust: float  # log odds for each unit of the unknown score
    offset: float

    def added(self, around: Tensor, unfamiliar: Tensor) -> Tensor:
        """To what is left of the point's own. `around` is the mean of both over its surface."""
        return self.smoothing * around + (1 - self.smoothing) * self.trust * unfamiliar + self.offset


class Card(Settings):
    format_version: int = FORMAT_VERSION
    classes: ClassSet
    shares: tuple[Annotated[float, Field(ge=0, le=1)], ...]  # of the training points, by class
    voxel_size: float = Field(ge=1e-4, le=100)  # metres
    attributes: tuple[Attribute, ...]
    wide_context: bool  # the inputs include heights above the terrain far around
    by_storey: bool = False  # the network sees each storey of a building by itself
    vegetation_heights: tuple[float, float] | None  # metres; None leaves the bands to the network
    architecture: Architecture
    learns_objects: bool = False  # the network has an object branch
    objects: dict[str, ObjectClass] = Field(default_factory=dict)  # by thing class
    catalogue: Catalogue = Catalogue()
    calibration: Calibration = Calibration()
    always_known: tuple[int, ...] = ()  # the codes of classes with no usual look, such as noise
    lessons: int = Field(0, ge=0, le=MOST_LESSONS)  # times it was taught
    shapeless_lessons: int = Field(0, ge=0, le=MOST_LESSONS)  # the first ones, from format 2, which read no shapes
    blends: dict[int, Blend] = Field(default_factory=dict)  # by lesson, for those on new classes
    lessons_overrule_bands: bool = False  # a lesson's points keep its class, whatever their measured height
    taught_classes: int = Field(0, ge=0, le=MOST_LESSONS)  # the last ones, which training never saw
    prototype_counts: tuple[Annotated[int, Field(ge=0, le=2000)], ...] | None = None  # by class, once taught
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
        if any(one.owner >= len(self.classes) for one in self.catalogue.prototypes):
            raise ValueError("an object prototype is of no class")
        if self.vegetation_heights and not self.classes.vegetation:
            raise ValueError("vegetation_heights need the ASPRS classes 3, 4 and 5")
        return self

    @property
    def input_settings(self) -> dict[str, Any]:
        """What an export, or a model trained on from this one, must share with it."""
        return self.model_dump(include={"voxel_size", "attributes", "wide_context", "by_storey", "vegetation_heights"})

    @property
    def scan_kind(self) -> str | None:
        """That of the simulated scans that it was trained on, such as "street"; None if it had none."""
        return (self.recipe.get("simulate") or {}).get("kind")

    @property
    def counts(self) -> list[int]:
        """Of each class's prototypes."""
        return list(self.prototype_counts or self.architecture.head.counts(self.shares))

    @property
    def finds_things(self) -> bool:
        """Its network tells things from surfaces, whatever their class."""
        return self.learns_objects and not self.architecture.objects.by_class

    @property
    def object_rules(self) -> ObjectRules:
        return ObjectRules(
            settings=self.architecture.objects,
            finds_things=self.finds_things,
            classes=tuple(map(self.objects.get, self.classes.names)),
            catalogue=self.catalogue,
        )
