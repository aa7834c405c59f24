"""From the metres that outlines are drawn in, back to a survey's own coordinates, its map or degrees."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from protopoint.vocabulary import frame
from protopoint.vocabulary.cloud import PointCloud

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Plane:
    crs: str | None
    unit: float | None  # metres; None for degrees
    meridian: int | None
    height_unit: float
    up: str

    @staticmethod
    def of(cloud: PointCloud) -> Plane:
        units = cloud.coordinate_units
        return Plane(cloud.crs, units.horizontal, cloud.find_traits().meridian, units.vertical, cloud.up or "z")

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

    @property
    def is_askew(self) -> bool:
        """Whether the input is tilted or upside down, so that its x and y are a plan, but not the levelled one."""
        return self.up != "z" and frame.nearest_axis(frame.levelling(self.up)[:, 2]).endswith("z")

    def headings_in_input(self, degrees: np.ndarray) -> np.ndarray:
        """From x towards y, above -90 and up to 90."""
        if not self.is_askew:
            return degrees
        x, y = frame.levelling(self.up)[:2, :2] @ [np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]
        return 90 - (90 - np.degrees(np.arctan2(y, x))) % 180

    def outlines_in_input(self, outlines: np.ndarray, bases: np.ndarray) -> np.ndarray:
        """Those of a scan that is askew, still in metres. One with no heights lies at its base's level."""
        import shapely

        turn, units = frame.levelling(self.up), frame.Units(self.unit, self.height_unit)
        corners, owners = shapely.get_coordinates(outlines, include_z=True, return_index=True)
        levels = frame.scale_and_turn(bases, units, self.up)[owners, 2]
        corners[:, 2] = np.where(np.isnan(corners[:, 2]), levels, corners[:, 2])
        return shapely.set_coordinates(outlines.copy(), corners @ turn.T)

    def in_input(self, metres: np.ndarray, near: np.ndarray) -> np.ndarray:
        """(N, 3) in the input's own coordinates, by one step of Newton's method from places `near` them."""
        units = frame.Units(self.unit, self.height_unit)

        def forward(xyz: np.ndarray) -> np.ndarray:
            if self.meridian is None:
                return frame.scale_and_turn(xyz, units, self.up)
            return frame.project(xyz, self.crs, units, self.meridian)

        steps, start = np.array([1.0, 1.0, 1.0] if self.unit else [1e-5, 1e-5, 1.0]), forward(near)
        slopes = np.stack([forward(near + step) - start for step in np.diag(steps)], axis=2)
        return near + steps * np.linalg.solve(slopes, (metres - start)[..., None])[..., 0]

    def on_map(self, metres: np.ndarray) -> np.ndarray:
        """In `map_units`. A third column is heights."""
        unit = self.map_units.vertical if self.map_crs else self.height_unit
        return np.column_stack([self._on_map(metres[:, :2]), metres[:, 2:] / unit])

    def _on_map(self, metres: np.ndarray) -> np.ndarray:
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
        """A third column stays in metres."""
        crs = str(self.map_crs)
        degrees = frame.in_degrees(self._on_map(metres[:, :2]), crs, frame.Units.of_crs(crs))
        return np.column_stack([degrees, metres[:, 2:]])


def planes_of(table: pl.DataFrame) -> list[tuple[Plane, np.ndarray]]:
    """Each with its rows."""
    groups = table.select("plane").with_row_index().group_by("plane", maintain_order=True).agg("index")
    return [(Plane.from_json(plane), np.array(rows)) for plane, rows in groups.iter_rows()]
