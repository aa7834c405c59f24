"""From a cloud's own coordinates to metres with z up: units, axes and coordinate reference systems."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from protopoint.errors import SettingError

if TYPE_CHECKING:
    import pyproj

METRES_PER = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "us-ft": 1200 / 3937}

# For each up axis: the input columns that become x, y, z, and their signs. All are rotations, never mirrors.
_TURNS = {
    "z": ((0, 1, 2), (1, 1, 1)),
    "-z": ((0, 1, 2), (1, -1, -1)),
    "y": ((0, 2, 1), (1, -1, 1)),
    "-y": ((0, 2, 1), (1, 1, -1)),
    "x": ((1, 2, 0), (1, 1, 1)),
    "-x": ((1, 2, 0), (1, -1, -1)),
}


@dataclass(frozen=True)
class Units:
    """Metres per unit. `horizontal` is None for degrees."""

    horizontal: float | None = 1.0
    vertical: float = 1.0

    @classmethod
    def named(cls, name: str) -> Units:
        if name.lower() not in METRES_PER:
            raise SettingError(f"units: {name!r} is not one of {', '.join(METRES_PER)}")
        return cls(METRES_PER[name.lower()], METRES_PER[name.lower()])

    @classmethod
    def of_crs(cls, crs: str) -> Units:
        system = parse_crs(crs)
        heights = [axis.unit_conversion_factor for axis in system.axis_info if axis.direction == "up"]
        plane = [axis.unit_conversion_factor for axis in system.axis_info if axis.direction != "up"]
        horizontal = None if system.is_geographic else (plane or heights or [1.0])[0]
        return cls(horizontal, heights[0] if heights else horizontal or 1.0)

    def __str__(self) -> str:
        across, up = _unit_name(self.horizontal), _unit_name(self.vertical)
        return across if across == up else f"{across}, height in {up}"


def _unit_name(metres: float | None) -> str:
    if metres is None:
        return "degrees"
    return next((name for name, size in METRES_PER.items() if abs(size - metres) < 1e-9), f"{metres:g} m")


@lru_cache(maxsize=32)
def parse_crs(crs: str) -> pyproj.CRS:
    import pyproj

    try:
        return pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError:
        raise SettingError(f"crs: {crs[:60]!r} is not a known system; give one like EPSG:2154") from None


def up_axis(name: str) -> str:
    axis = name.lower().removeprefix("+")
    if axis not in _TURNS:
        raise SettingError(f"up: {name!r} is not one of {', '.join(_TURNS)}")
    return axis


def needs_projection(crs: str | None, units: Units) -> bool:
    """Whether no scale factor gives metres on level ground: degrees, geocentric axes or Web Mercator."""
    if units.horizontal is None or crs is None:
        return units.horizontal is None
    system = parse_crs(crs)
    return system.is_geocentric or (not system.is_geographic and "Pseudo-Mercator" in system.name)


def meridian_near(xyz: np.ndarray, crs: str | None) -> int:
    """The whole degree of longitude nearest the points, which neighbouring tiles then mostly share."""
    import pyproj

    sample = xyz[:: max(1, len(xyz) // 10_000)]
    sample = sample[np.isfinite(sample).all(axis=1)]
    if not len(sample):
        return 0
    system = parse_crs(crs or "EPSG:4326")
    middle = np.quantile(sample, 0.5, axis=0, method="lower")
    if system.is_geographic:
        return round(middle[0])
    return round(pyproj.Transformer.from_crs(system, "EPSG:4326", always_xy=True).transform(*middle)[0])


def project(xyz: np.ndarray, crs: str | None, units: Units, meridian: int) -> np.ndarray:
    """Transverse Mercator, true to scale on `meridian`."""
    import pyproj

    system = parse_crs(crs or "EPSG:4326")
    shape = system.ellipsoid
    assert shape is not None
    local = pyproj.Proj(proj="tmerc", lon_0=meridian, a=shape.semi_major_metre, b=shape.semi_minor_metre)
    x, y, z = xyz.T
    if system.is_geocentric:
        x, y, z = pyproj.Transformer.from_crs(system, "EPSG:4979", always_xy=True).transform(x, y, zz=z)
    elif not system.is_geographic:
        x, y = pyproj.Transformer.from_crs(system.to_2d(), "EPSG:4326", always_xy=True).transform(x, y)
    return np.column_stack([*local(x, y), z if system.is_geocentric else z * units.vertical])


def scale_and_turn(xyz: np.ndarray, units: Units, up: str) -> np.ndarray:
    """Metres with z up. Gives `xyz` itself when it is so already."""
    if up == "z" and units == Units():
        return xyz
    columns, signs = _TURNS[up]
    factors = np.array([units.horizontal, units.horizontal, units.vertical]) * signs
    return (xyz if up.endswith("z") else xyz.take(columns, axis=1)) * factors
