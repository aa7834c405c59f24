"""Tiled, compressed GeoTIFFs, written a window at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy import ndarray

from protopoint.errors import FileError, SettingError
from protopoint.io.atomic import whole_file
from protopoint.products.lattice import require

NO_DATA = -9999.0
Where = tuple[slice, slice]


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
    from rasterio.windows import Window

    written: list[tuple[Window, int]] = []

    def put(where: Where, values: ndarray) -> None:
        if count := int(np.count_nonzero(known := ~np.isnan(values))):
            written.append((Window.from_slices(*where), count))
            raster.write(np.where(known, values, np.float32(NO_DATA)), 1, window=written[-1][0])

    layout = {
        "tiled": True,
        "compress": "deflate",
        "predictor": 3,
        "zlevel": 1,
        "sparse_ok": True,
        "bigtiff": "if_safer",
    }
    # With no .aux.xml beside it, which would keep the draft's name
    with whole_file(path, overwrite) as draft, rasterio.Env(GDAL_CACHEMAX=256 << 20, GDAL_PAM_ENABLED=False):
        with rasterio.open(
            draft.absolute(), "w", "GTiff", shape[1], shape[0], 1, crs, rasterio.Affine(*transform), "float32", NO_DATA,
            **layout,
        ) as raster:  # fmt: skip
            raster.units = [unit]
            yield put
        # GDAL only logs a failure to write its last tiles, which are still in its cache when the file is closed.
        with rasterio.open(draft.absolute()) as raster:
            if any(np.count_nonzero(raster.read(1, window=window) != NO_DATA) != count for window, count in written):
                raise FileError(f"{path}: can't be written; is the disk full?")
