"""Everything that a training run can be told. What a recipe leaves out comes from the data or the defaults."""

import tomllib
from collections.abc import Mapping
from copy import deepcopy
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError, model_validator

from protopoint.errors import SettingError
from protopoint.network.card import Architecture
from protopoint.support.settings import Settings, first_fault
from protopoint.training.data.augment import AugmentSettings
from protopoint.training.optim.optimisers import OptimiserSettings
from protopoint.vocabulary.classes import MAX_FILE_BYTES
from protopoint.vocabulary.points import Attribute

DEFAULT_MINUTES = 5.0
Share = Annotated[float, Field(ge=0, le=1)]


class SimulateSettings(Settings):
    kind: str | None = None  # of the scenes that join the data
    share: float = Field(0.5, gt=0, lt=1)  # of the crops
    scenes: int = Field(24, ge=1, le=10_000)  # in memory at a time
    passes: float = Field(10, gt=0)  # over a scene's voxels before a fresh one takes its place
    oddities: float = Field(0.0, ge=0, le=20)  # things of no class in a scene, on average; not for rooms
    worlds: tuple[str, ...] = ()  # to draw from evenly; with none, the simulator draws from all
    scanners: tuple[str, ...] = ()  # likewise


class Recipe(Architecture):
    minutes: float | None = Field(None, gt=0)
    epochs: float | None = Field(None, gt=0)  # passes' worth of voxels; with neither, DEFAULT_MINUTES
    split: str | None = None  # of a benchmark
    val_split: str | None = None
    unseen: tuple[str, ...] = ()  # classes to hide from training, beside the class file's own
    without_votes: tuple[str, ...] = ()  # things that are always connected components
    objects_only: bool = False  # the start model's classes stay exactly as they are, and only its objects are learnt
    keeps_prototypes: bool = False  # the start model's stay where they are, so the embedding can't drift with them
    voxel_size: float | None = Field(None, ge=1e-4, le=100)  # metres
    attributes: tuple[Attribute, ...] | None = None
    wide_context: bool = False  # heights above the terrain far around are inputs too
    by_storey: bool = False  # the network sees each storey of a building by itself
    vegetation_heights: tuple[float, float] | None = None  # metres; with them, the bands are measured
    crop_voxels: int = Field(8000, ge=100, le=2_000_000)
    crops: int = Field(4, ge=1, le=1000)  # in a step, on each process
    loss_points: int = Field(3072, ge=16, le=2_000_000)  # of each crop
    object_voxels: int = Field(40, ge=1, le=10_000)  # of each object, that Eq. A1 and the votes learn from
    balance: float = Field(0.5, ge=0, le=1)  # points are drawn with weight (class share) ** -balance
    last_balance: float = Field(0.25, ge=0, le=1)  # the share of that exponent which is left at the end
    last_weights: dict[str, Annotated[float, Field(gt=0, le=100)]] = Field(default_factory=dict)  # by class name
    rehearsal: float | None = Field(None, ge=0, lt=1)  # share of the crops, from the start model's simulator
    spread: bool = True  # a scan's labels are first spread over it, if they are few and scattered
    hold_out: float = Field(0.1, gt=0, le=0.5)  # share kept for calibration
    windows: int = Field(24, ge=1, le=1000)  # of each kind of place that calibration looks at, time allowing
    unknown_weights: tuple[Share, Share, Share] = (0.45, 0.45, 0.1)  # of the default score's three signs
    always_known: tuple[int, ...] = ()  # codes that are never marked unknown, beside ASPRS noise
    memory_gb: float = Field(2.0, gt=0)  # for scans; more of them take turns
    loaders: int = Field(0, ge=0, le=256)  # processes that feed a GPU, on Linux; with 0, threads do
    agreement: float = Field(0.0, ge=0)  # weight of the loss between two placings of a crop on the voxel grid
    anchored_share: float = Field(1 / 6, ge=0, lt=1)  # of the run, at its end; with 0, anchors are set after it
    mixed_precision: bool = True  # on CUDA
    credits: tuple[str, ...] = ()  # for the model's card
    limits: tuple[str, ...] = ()
    optimiser: OptimiserSettings = OptimiserSettings()
    augment: AugmentSettings = AugmentSettings()
    simulate: SimulateSettings = SimulateSettings()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.crops < (fewest := self.backbone.fewest_crops):
            raise ValueError(f"{self.backbone.name} needs crops of {fewest} or more; to save memory, lower crop_voxels")
        return self

    @property
    def architecture(self) -> Architecture:
        return Architecture(**{name: getattr(self, name) for name in Architecture.model_fields})


def bundled_recipes() -> dict[str, Path]:
    folder = Path(str(resources.files("protopoint") / "recipes"))
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def load_recipe(
    source: str | Path | None = None, changes: Mapping[str, Any] | None = None, base: dict[str, Any] | None = None
) -> Recipe:
    """A bundled recipe or a file, over `base`, with `changes` such as {"head.prototypes": 5} on top."""
    values: dict[str, Any] = deepcopy(base or {})
    for layer in (_flattened(_read(source)) if source else {}, changes or {}):
        if "minutes" in layer or "epochs" in layer:
            values |= {"minutes": None, "epochs": None}
        for key in sorted(layer, key=lambda key: not key.endswith(".name")):
            _set(values, key, layer[key])
    if values.get("minutes") and values.get("epochs"):
        raise SettingError("give minutes or epochs, not both")
    for part in ("head", "backbone"):
        if isinstance(values.get(part), dict):
            values[part].setdefault("name", Recipe.model_fields[part].default.name)
    try:
        return Recipe.model_validate(values)
    except ValidationError as error:
        raise SettingError(f"{source or 'recipe'}: {first_fault(error)}") from None


def parse_change(text: str) -> tuple[str, Any]:
    """KEY=VALUE, where VALUE is TOML or a bare word."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise SettingError(f"--set {text}: expected KEY=VALUE")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except (ValueError, RecursionError):
        return key, value


def _read(source: str | Path) -> dict[str, Any]:
    path = bundled_recipes().get(str(source), Path(source))
    if not path.is_file():
        raise SettingError(f"{source}: no such recipe file; the bundled ones are {', '.join(bundled_recipes())}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise SettingError(f"{source}: over 1 MB, so not a recipe")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise SettingError(f"{source}: not valid UTF-8 TOML: {error}") from None


def _flattened(values: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= {f"{key}.{inner}": v for inner, v in value.items()} if isinstance(value, dict) else {key: value}
    return flat


def _set(values: dict[str, Any], key: str, value: Any) -> None:
    section, dot, name = key.partition(".")
    if not dot:
        values[key] = value
        return
    current = values.get(section)
    # Another head or backbone has other settings.
    if not isinstance(current, dict) or (name == "name" and section != "optimiser" and current.get("name") != value):
        values[section] = {}
    values[section][name] = value
