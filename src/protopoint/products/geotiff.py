"""Cloud-optimised GeoTIFFs, written a window at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray

from protopoint.errors import FileError, SettingError
from protopoint.io.atomic import whole_file
from protopoint.products.geotiff_crs import storable_wkt
from protopoint.products.lattice import require
from protopoint.support.threads import thread_count

NO_DATA = -9999.0
Where = tuple[slice, slice]

_GDAL_SETTINGS = {
    "GDAL_CACHEMAX": 128 << 20,
    "GDAL_PAM_ENABLED": False,  # an .aux.xml would keep the draft's name
    "ZSTD_LEVEL_OVERVIEW": 1,  # of the temporary file in which GDAL makes the overviews
}
_COG_OPTIONS = {"compress": "deflate", "level": 1, "predictor": "yes", "resampling": "average", "bigtiff": "if_safer"}


def check_geotiff(path: Path) -> None:
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise SettingError(f"{path}: a raster is written as GeoTIFF, so its name must end in .tif")
    require("a GeoTIFF", "rasterio")


@contextmanager
def open_geotiff(
    path: Path, shape: tuple[int, ...], transform: tuple[float, ...], crs: str | None, unit: str, overwrite: bool
) -> Iterator[Callable[[Where, ndarray], None]]:
    """Yields `put(where, values)`. NaN, and whatever is never put, is no data."""
    check_geotiff(path)
    import rasterio
    import rasterio.shutil
    from rasterio._err import CPLE_BaseError
    from rasterio.windows import Window

    written: list[tuple[Window, int]] = []

    def put(where: Where, values: ndarray) -> None:
        if count := int(np.count_nonzero(known := ~np.isnan(values))):
            written.append((Window.from_slices(*where), count))
            staged.write(np.where(known, values, np.float32(NO_DATA)), 1, window=written[-1][0])

    with whole_file(path, overwrite) as draft, rasterio.Env(**_GDAL_SETTINGS):
        draft = draft.absolute()
        with _staging_file(draft, shape, transform, crs) as staged:
            staged.units = [unit]
            yield put
            try:
                rasterio.shutil.copy(staged, draft, driver="COG", num_threads=thread_count(), **_COG_OPTIONS)
            except CPLE_BaseError as error:
                raise FileError(f"{path}: can't be written; is the disk full? GDAL says: {error}") from None
        # GDAL only logs a failure to write the tiles that it had kept in its cache.
        with rasterio.open(draft) as raster:
            if any(np.count_nonzero(raster.read(1, window=window) != NO_DATA) != count for window, count in written):
                raise FileError(f"{path}: can't be written; is the disk full?")


@contextmanager
def _staging_file(draft: Path, shape: tuple[int, ...], transform: tuple[float, ...], crs: str | None) -> Iterator[Any]:
    """GDAL makes a cloud-optimised file only as a copy of a whole raster, so the pixels gather in this one first."""
    import rasterio

    path = draft.with_name(f"{draft.name}.raw")
    place = {"crs": crs and storable_wkt(crs), "transform": rasterio.Affine(*transform)}
    band = {"height": shape[0], "width": shape[1], "count": 1, "dtype": "float32", "nodata": NO_DATA}
    try:
        with rasterio.open(path, "w+", "GTiff", **place, **band, tiled=True, sparse_ok=True, bigtiff="yes") as staged:
            yield staged
    finally:
        path.unlink(missing_ok=True)
