"""The grid of square cells that rasters and heights are made on. It is anchored to the map's own coordinates."""

import math
from dataclasses import dataclass
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.errors import DataError, SettingError
from protopoint.io.las.georeference import wkt_of
from protopoint.support.extras import how_to_install
from protopoint.vocabulary import frame
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.frame import Units

BLOCK = 512  # cells along the side of a block, which is the unit of work
_PULSES_A_CELL = 2  # at the default resolution, at least
_FINEST, _COARSEST = 0.25, 20.0  # metres, of the default resolution
_MOST_CELLS_A_PULSE = 1000
_METRES_PER_DEGREE = 111_320
_ROUND_SIZES = [size * 10**power for power in range(6) for size in (1, 2, 5)]


def require(what: str, *libraries: str) -> None:
    if missing := [name for name in libraries if find_spec(name) is None]:
        raise SettingError(f"{what} needs {' and '.join(missing)}: {how_to_install('geo')}")


def check_resolution(resolution: float | None) -> None:
    if resolution is not None and not 0.001 <= resolution <= 1000:
        raise SettingError(f"the resolution is a cell's side in metres, from 0.001 to 1000, not {resolution}")


def is_geocentric(cloud: PointCloud) -> bool:
    return cloud.crs is not None and frame.parse_crs(cloud.crs).is_geocentric


def check_on_a_map(cloud: PointCloud) -> None:
    if is_geocentric(cloud):
        raise DataError(f"{cloud.name}: its coordinates are geocentric, and a raster needs a map's; reproject it")


def positions(cloud: PointCloud) -> ndarray:
    """(N, 3) in the file's own units, with z up."""
    return cloud.metres() if is_geocentric(cloud) else frame.scale_and_turn(cloud.xyz, Units(), cloud.up or "z")


def first_returns(cloud: PointCloud) -> ndarray:
    echoes = cloud.returns()
    return np.ones(len(cloud), bool) if echoes is None else echoes[0] <= 1


class GroundCell(NamedTuple):
    """What a square of the map covers on the ground, in metres."""

    width: float
    depth: float
    area: float


def _map_metres(units: Units) -> float:
    return units.horizontal or _METRES_PER_DEGREE


def _on_ground(place: ndarray, side: float, crs: str | None, units: Units) -> GroundCell:
    corners = np.array([*place[:2], 0.0]) + side * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]])
    is_map = crs is None or not frame.parse_crs(crs).is_geocentric
    meridian = frame.meridian_for(corners, crs, units) if is_map else None
    if meridian is None:
        metres = side * _map_metres(units)
        return GroundCell(metres, metres, metres**2)
    start, *ends = frame.project(corners, crs, units, meridian)[:, :2]
    edges = np.subtract(ends, start)
    return GroundCell(math.hypot(*edges[0]), math.hypot(*edges[1]), abs(float(np.linalg.det(edges))))


def map_stretch(cloud: PointCloud, place: ndarray) -> float:
    """The square metres of ground under one of the cloud's map, at this x and y."""
    units = cloud.coordinate_units
    return _on_ground(place, 1 / _map_metres(units), cloud.crs, units).area


@dataclass(frozen=True)
class Lattice:
    """Lengths are in the file's own units. Cell (0, 0) has its south-west corner at the origin."""

    pixel: float  # the side of a raster's pixel
    merged: int  # cells along it: in a coarse raster, heights and slopes are still measured on fine cells
    spacing: int  # cells across the default pixel, which holds a few pulses
    units: Units
    crs: str | None

    @staticmethod
    def of(cloud: PointCloud, density: float, resolution: float | None = None) -> "Lattice":
        """`density` is in pulses a square metre of the map, and `resolution` in the map's metres."""
        units = Units() if is_geocentric(cloud) else cloud.coordinate_units
        metres, counted_in = _map_metres(units), units.horizontal or 1
        least = min(max(math.sqrt(_PULSES_A_CELL / max(density, 1e-9)), _FINEST), _COARSEST)
        default = counted_in * next(size for size in (0.25, 0.5, *_ROUND_SIZES) if size * counted_in >= least)
        if resolution and resolution**2 * max(density, 1 / _COARSEST) * _MOST_CELLS_A_PULSE < 1:
            advice = f"at {density:.2g} pulses/m², {default:.2g} suits"
            raise SettingError(f"{cloud.name}: a resolution of {resolution:g} m is far finer than its points; {advice}")
        resolution = resolution or default
        merged = min(2 ** max(round(math.log2(resolution / default)), 0), BLOCK)
        pixel = float(f"{resolution / metres:.12g}")
        if abs(pixel - round(pixel)) < 1e-5 * pixel:  # 0.3048 m is one foot of either kind
            pixel = float(round(pixel))
        return Lattice(pixel, merged, max(round(default * merged / resolution), 1), units, cloud.crs)

    @property
    def cell(self) -> float:
        return self.pixel / self.merged

    @property
    def metres(self) -> float:
        """A cell's side in the map's metres, which a projection may stretch."""
        return self.cell * _map_metres(self.units)

    def on_ground(self, place: ndarray) -> GroundCell:
        """The cell at this x and y."""
        return _on_ground(place, self.cell, self.crs, self.units)

    def wkt(self, heights: bool = True) -> str | None:
        """The system in the units in use. Without `heights`, only its horizontal part."""
        system = frame.parse_crs(self.crs) if self.crs else None
        if system and system.is_geographic != (self.units.horizontal is None):  # the coordinates belie it
            system = None
        if system is None and self.units == Units():
            return None
        wkt = wkt_of(system, self.units)
        return wkt if heights else frame.parse_crs(wkt).to_2d().to_wkt()
