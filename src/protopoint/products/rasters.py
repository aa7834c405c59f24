"""Rasters and heights of a cloud in memory. They are the same as those of its file."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.errors import DataError
from protopoint.products.cells import FileCells, SortedPoints, SpillStore
from protopoint.products.density import Pulses
from protopoint.products.geotiff import open_geotiff
from protopoint.products.lattice import Lattice, check_on_a_map, check_resolution
from protopoint.products.mosaic import Mosaic
from protopoint.products.terrain import Terrain, warn_if_ground_is_missing
from protopoint.support.spill import Spill
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.frame import unit_name
from protopoint.vocabulary.result import Result


@dataclass(frozen=True, eq=False)
class Raster:
    values: ndarray  # float32, with rows from the north; NaN outside the survey
    transform: tuple[float, ...]  # from column and row to x and y, in rasterio's order
    crs: str | None
    unit: str  # of the values

    def at(self, xy: ndarray) -> ndarray:
        """Bilinear, at (N, 2) positions on the map. NaN off the raster and beside a pixel with no data."""
        from scipy.ndimage import map_coordinates

        pixel, _, west, _, _, north = self.transform
        places = np.array([north - xy[:, 1], xy[:, 0] - west]) / pixel
        within = ((places >= 0) & (places <= np.array(self.values.shape)[:, None])).all(axis=0)
        return np.where(within, map_coordinates(self.values, places - 0.5, order=1, mode="nearest"), np.nan)

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        with open_geotiff(Path(path), self.values.shape, self.transform, self.crs, self.unit, overwrite) as put:
            put(np.s_[0 : len(self.values), 0 : self.values.shape[1]], self.values)


class Rasters(NamedTuple):
    dtm: Raster
    dsm: Raster
    chm: Raster


def make_rasters(cloud: PointCloud, result: Result, resolution: float | None = None) -> Rasters:
    """Terrain, surface and canopy height. `resolution` is in metres, and by default follows the density."""
    check_on_a_map(cloud)
    terrain, _ = _terrain(cloud, result, resolution)
    mosaic = Mosaic(terrain, cloud.name)
    mosaic.check_size()
    lattice, kinds = mosaic.lattice, Rasters._fields
    frame, unit = mosaic.frame(lattice.merged), unit_name(lattice.units.vertical)
    rasters = {kind: np.full(frame.shape, np.nan, np.float32) for kind in kinds}
    for key, found in mosaic.each(lambda block: {kind: block.pixels(kind) for kind in kinds}):
        for kind in kinds:
            where, pixels = frame.place(key, found[kind])
            rasters[kind][where] = pixels
    return Rasters(*(Raster(rasters[kind], frame.transform, lattice.wkt(kind != "chm"), unit) for kind in kinds))


def heights_above_ground(
    cloud: PointCloud, result: Result, resolution: float | None = None, *, warns: bool = True
) -> ndarray:
    """(N,) float32 in the cloud's unit of height; NaN for a point with no position, or no ground within reach."""
    terrain, points = _terrain(cloud, result, resolution, warns)
    return next(terrain.heights_of(points))


def _terrain(
    cloud: PointCloud, result: Result, resolution: float | None, warns: bool = True
) -> tuple[Terrain, SortedPoints]:
    check_resolution(resolution)
    if len(result) != len(cloud):
        raise DataError(f"{cloud.name}: has {len(cloud):,} points, but the result has {len(result):,}")
    cloud = cloud.with_up(result.up)
    lattice, store = Lattice.of(cloud, Pulses.of(cloud).density(), resolution), SpillStore(Spill(None))
    points = SortedPoints(lattice, result.classes, store.spill, with_rows=True)
    points.add(cloud, result)
    files = [points.reduce(FileCells("", store))]
    if warns:
        warn_if_ground_is_missing(files, cloud.name)
    return Terrain(lattice, files, store), points
