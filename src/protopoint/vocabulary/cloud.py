"""A scan in memory, as its file holds it, with views of it that don't depend on the file's habits."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Protocol

import numpy as np

from protopoint.errors import DataError
from protopoint.vocabulary import frame
from protopoint.vocabulary.frame import Units
from protopoint.vocabulary.tables import columns_table

ATTRIBUTES = ("rgb", "intensity", "return_number", "number_of_returns", "label", "instance")


class FileExtras(Protocol):
    """What a reader keeps so that the same format's writer loses nothing: a header, faces, a grid."""

    def select(self, index: np.ndarray | slice) -> FileExtras | None: ...


@dataclass(frozen=True)
class Traits:
    """What is decided once for a whole file, so that all its chunks are read alike."""

    white: float | None  # the colour value that means full brightness; None without colour
    intensity_floor: float | None  # the intensity that means darkness; None without intensity
    has_returns: bool
    meridian: int | None  # of the projection to metres, where one is needed


@dataclass(eq=False, repr=False)
class PointCloud:
    """N points in the input's own coordinates and order. A position may be NaN."""

    xyz: np.ndarray  # (N, 3) float64
    rgb: np.ndarray | None = None  # (N, 3): 0 to 1, 8 bits or 16 bits
    intensity: np.ndarray | None = None  # any scale
    return_number: np.ndarray | None = None
    number_of_returns: np.ndarray | None = None
    label: np.ndarray | None = None  # raw class codes
    instance: np.ndarray | None = None  # raw object ids; 0 for none
    _: KW_ONLY
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)  # every other attribute
    crs: str | None = None  # WKT, or a name like EPSG:2154
    units: Units | str | None = None  # by default the CRS's, else metres
    up: str | None = None  # an axis or a direction, as in `frame.up_axis`; by default z
    name: str = "cloud"  # for messages
    asprs: bool = False  # the labels are ASPRS codes
    input_asprs: bool = False  # so are those in the field input_class, of a file that was segmented before
    class_names: Mapping[int, str] = field(default_factory=dict)  # by label, where the file names them
    column_names: Mapping[str, str] = field(default_factory=dict)  # the file's names, e.g. instance: treeID
    source: FileExtras | None = None
    traits: Traits | None = None  # the whole file's, when this is a part of it

    def __post_init__(self) -> None:
        self.xyz = np.ascontiguousarray(self.xyz, dtype=np.float64)
        if self.xyz.ndim != 2 or self.xyz.shape[1] != 3:
            raise DataError(f"{self.name}: xyz has shape {self.xyz.shape}, not (N, 3)")
        for name in ATTRIBUTES:
            if getattr(self, name) is not None:
                setattr(self, name, self._checked(name, np.asarray(getattr(self, name))))
        if isinstance(self.fields, dict):  # a reader's own mapping may be lazy
            self.fields = {name: np.asarray(values) for name, values in self.fields.items()}
            for name, values in self.fields.items():
                if values.shape[:1] != (len(self),):
                    raise DataError(f"{self.name}: {name} has shape {values.shape} for {len(self)} points")
        self.up = self.up and frame.up_axis(self.up)
        self.crs = None if self.crs is None else str(self.crs)
        if isinstance(self.units, str):
            self.units = Units.named(self.units)

    def _checked(self, name: str, values: np.ndarray) -> np.ndarray:
        shape = (len(self), 3) if name == "rgb" else (len(self),)
        if values.shape != shape:
            raise DataError(f"{self.name}: {name} has shape {values.shape}, not {shape}")
        if name not in ("label", "instance"):
            return values
        codes = whole_numbers(values, missing=-1 if name == "label" else 0)
        if codes is None:
            raise DataError(f"{self.name}: {name} must hold whole numbers")
        return codes

    def __len__(self) -> int:
        return len(self.xyz)

    def __repr__(self) -> str:
        present = [name for name in ATTRIBUTES if getattr(self, name) is not None]
        return f"PointCloud({self.name!r}, {len(self):,} points, {[*present, *self.fields]})"

    def _repr_html_(self) -> str:
        present = {name: values for name in ATTRIBUTES if (values := getattr(self, name)) is not None}
        return columns_table(self.name, dict(zip("xyz", self.xyz.T, strict=True)) | present | dict(self.fields))

    @property
    def coordinate_units(self) -> Units:
        if isinstance(self.units, Units):
            return self.units
        return Units.of_crs(self.crs) if self.crs else Units()

    def metres(self) -> np.ndarray:
        """(N, 3) float64 in metres with z up: `xyz` itself, not a copy, when it is so already."""
        meridian = self.traits.meridian if self.traits else self._meridian()
        if meridian is None:
            return frame.scale_and_turn(self.xyz, self.coordinate_units, self.up or "z")
        return frame.project(self.xyz, self.crs, self.coordinate_units, meridian)

    def with_up(self, up: str | None) -> PointCloud:
        """The same points and arrays, which `metres` levels to this direction. None changes nothing."""
        if up is None:
            return self
        levelled = copy.copy(self)
        levelled.up = up
        return levelled

    def colour(self) -> np.ndarray | None:
        """(N, 3) uint8, or None when colour is absent or all zero."""
        white = self.traits.white if self.traits else self._white()
        if self.rgb is None or white is None:
            return None
        if self.rgb.dtype == np.uint8:
            return np.ascontiguousarray(self.rgb)
        if self.rgb.dtype == np.uint16 and white == 65535:
            return np.right_shift(self.rgb, 8, out=np.empty(self.rgb.shape, np.uint8), casting="unsafe")
        scaled = np.nan_to_num(self.rgb.astype(np.float32, order="C"), copy=False)
        scaled *= {1: 255, 255: 1, 65535: 1 / 256}[int(white)]
        return (scaled.round() if white == 1 else scaled).clip(0, 255).astype(np.uint8)

    def brightness(self) -> np.ndarray | None:
        """(N,) float32 intensity, from 0 up on any scale, or None when it is absent or constant."""
        floor = self.traits.intensity_floor if self.traits else self._intensity_floor()
        if self.intensity is None or floor is None:
            return None
        values = self.intensity.astype(np.float32)
        if self.intensity.dtype.kind == "u":
            return values
        return np.nan_to_num(values - np.float32(floor), copy=False, posinf=0, neginf=0).clip(min=0)

    def returns(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Return number and number of returns as uint8, or None when no pulse has a second return."""
        meaningful = self.traits.has_returns if self.traits else self._has_returns()
        if self.return_number is None or self.number_of_returns is None or not meaningful:
            return None
        number, count = self.return_number, self.number_of_returns
        return np.ascontiguousarray(number, np.uint8), np.ascontiguousarray(count, np.uint8)

    def withheld(self) -> np.ndarray | None:
        """(N,) bool, true for the points that their producer flagged as deleted, or None when there are none."""
        flags = self.fields.get("withheld")
        return (
            flags != 0 if flags is not None and flags.ndim == 1 and flags.dtype.kind in "biuf" and flags.any() else None
        )

    def ignored(self) -> np.ndarray | None:
        """(N,) bool, true for the points that are not really there, or None when there are none.

        Those are the withheld ones, and missing returns, which sensors store as (0, 0, 0). One such point may be real.
        """
        ignored, zeros = self.withheld(), np.flatnonzero(self.xyz[:, 0] == 0)
        zeros = zeros[~self.xyz[zeros].any(axis=1)]
        if len(zeros) > 1:
            ignored = np.zeros(len(self), bool) if ignored is None else ignored
            ignored[zeros] = True
        return ignored

    def positions(self) -> np.ndarray:
        """`metres`, but NaN for the ignored points. Whatever is decided from a cloud's shape goes by these."""
        ignored = self.ignored()
        return self.metres() if ignored is None else np.where(ignored[:, None], np.nan, self.metres())

    def find_traits(self) -> Traits:
        return self.traits or Traits(self._white(), self._intensity_floor(), self._has_returns(), self._meridian())

    def select(self, index: np.ndarray | slice) -> PointCloud:
        """Some of the points, by mask, indices or slice, read the same way as the whole."""
        attributes = {name: getattr(self, name) for name in ("xyz", *ATTRIBUTES)}
        return replace(
            self,
            **{name: values[index] for name, values in attributes.items() if values is not None},
            fields={name: values[index] for name, values in self.fields.items()},
            source=self.source and self.source.select(index),
            traits=self.find_traits(),
        )

    def _live(self, values: np.ndarray) -> np.ndarray:
        """Those of the points that are there: a missing return's intensity may be anything."""
        ignored = self.ignored()
        if not np.isfinite(self.xyz.sum()):
            ignored = ~np.isfinite(self.xyz).all(axis=1) | (False if ignored is None else ignored)
        return values if ignored is None or ignored.all() else values[~ignored]

    def _white(self) -> float | None:
        if self.rgb is None:
            return None
        rgb = self._live(self.rgb)
        # One value above 255 settles it, and most 16-bit files have one near the start.
        if _finite_range(rgb[:10_000])[1] > 255:
            return 65535
        brightest = _finite_range(rgb)[1]
        if brightest <= 0:
            return None
        return 65535 if brightest > 255 else 1 if brightest <= 1 and rgb.dtype.kind == "f" else 255

    def _intensity_floor(self) -> float | None:
        if self.intensity is None:
            return None
        intensity = self._live(self.intensity)
        if intensity.dtype.kind == "u" and (intensity[:10_000] != intensity[:1]).any():
            return 0.0
        low, high = _finite_range(intensity)
        return min(low, 0.0) if high > low else None

    def _has_returns(self) -> bool:
        if self.return_number is None or self.number_of_returns is None:
            return False
        return _finite_range(self._live(self.number_of_returns))[1] > 1

    def _meridian(self) -> int | None:
        if self.crs is None and self.coordinate_units.horizontal is not None:
            return None
        return frame.meridian_for(self._live(self.xyz), self.crs, self.coordinate_units)


def whole_numbers(values: np.ndarray, missing: int) -> np.ndarray | None:
    """`values` as integers, with `missing` for NaN, or None when some are not whole numbers."""
    if values.dtype.kind in "iu":
        return values
    if values.dtype.kind not in "fb":
        return None
    filled = np.where(np.isnan(values), missing, values)
    whole = (filled == np.rint(filled)).all() and np.abs(filled).max(initial=0) <= 2.0**53
    return filled.astype(np.int64) if whole else None


def _finite_range(values: np.ndarray) -> tuple[float, float]:
    if values.dtype.kind == "f":
        values = values[np.isfinite(values)]
    return (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
