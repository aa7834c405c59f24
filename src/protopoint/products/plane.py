"""From the metres that outlines are drawn in, back to a survey's own map or to degrees."""

from __future__ import annotations

import json
from dataclasses import dataclass

import numpy as np

from protopoint.vocabulary import frame
from protopoint.vocabulary.cloud import PointCloud


@dataclass(frozen=True)
class Plane:
    crs: str | None
    unit: float | None  # metres; None for degrees
    meridian: int | None

    @staticmethod
    def of(cloud: PointCloud) -> Plane:
        return Plane(cloud.crs, cloud.coordinate_units.horizontal, cloud.find_traits().meridian)

    def to_json(self) -> str:
        return json.dumps(vars(self))

    @staticmethod
    def from_json(text: str) -> Plane:
        return Plane(**json.loads(text))

    @property
    def map_crs(self) -> str | None:
        """The survey's own, unless that is no map: geocentric axes, or heights alone."""
        system = frame.parse_crs(self.crs) if self.crs else None
        if system and system.is_geocentric:
            return "EPSG:4326"
        return self.crs if system and len(system.axis_info) > 1 else None

    @property
    def map_units(self) -> frame.Units:
        """Those of `map_crs`; with none, the input's."""
        return frame.Units.of_crs(self.map_crs) if self.map_crs else frame.Units(self.unit)

    def on_map(self, metres: np.ndarray) -> np.ndarray:
        """In `map_units`."""
        if self.meridian is None:
            return metres / (self.map_units.horizontal or self.unit or 1)
        import pyproj

        degrees = pyproj.Proj(proj="tmerc", lon_0=self.meridian, ellps="WGS84")(
            metres[:, 0], metres[:, 1], inverse=True
        )
        if self.unit is not None and self.map_crs and (to_degrees := frame.to_wgs84(self.map_crs)):
            degrees = to_degrees.transform(*degrees, direction="INVERSE")
        return np.column_stack(degrees)

    def in_degrees(self, metres: np.ndarray) -> np.ndarray:
        crs = str(self.map_crs)
        return frame.in_degrees(self.on_map(metres), crs, frame.Units.of_crs(crs))
