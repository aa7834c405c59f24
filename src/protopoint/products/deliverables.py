"""The files that are made from a whole survey's cells: three rasters and the report."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from protopoint.errors import SettingError
from protopoint.products.geotiff import check_geotiff, open_geotiff
from protopoint.products.lattice import check_resolution
from protopoint.products.mosaic import Block, Mosaic
from protopoint.products.overview import Overview
from protopoint.products.report import Delivery, write_report
from protopoint.products.terrain import Terrain
from protopoint.support.progress import Report
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.frame import unit_name

Paths = Mapping[str, Path]  # by kind: dtm, dsm, chm or report


def check_deliverables(paths: Paths, height: bool, resolution: float | None) -> None:
    check_resolution(resolution)
    if resolution is not None and not (paths or height):
        raise SettingError("--resolution goes with --dtm, --dsm, --chm, --height or --report")
    for kind, path in paths.items():
        if kind != "report":
            check_geotiff(path)
        elif path.suffix.lower() not in (".html", ".htm"):
            raise SettingError(f"{path}: the report is a web page, so its name must end in .html")


def write_deliverables(
    paths: Paths, terrain: Terrain, classes: ClassSet, delivery: Delivery, overwrite: bool, progress: Report
) -> None:
    mosaic, lattice = Mosaic(terrain, delivery.name), terrain.lattice
    kinds = [kind for kind in paths if kind != "report"]
    overview = Overview(mosaic) if "report" in paths else None
    if kinds:
        mosaic.check_size()
    frame, unit = mosaic.frame(lattice.merged), unit_name(lattice.units.vertical)

    def draw(block: Block) -> tuple[list[np.ndarray], Any]:
        return list(map(block.pixels, kinds)), overview and overview.glance(block)

    with ExitStack() as files:
        opened = (
            open_geotiff(paths[kind], frame.shape, frame.transform, lattice.wkt(kind != "chm"), unit, overwrite)
            for kind in kinds
        )
        puts = list(map(files.enter_context, opened))
        for done, (key, (rasters, glance)) in enumerate(mosaic.each(draw), 1):
            for put, pixels in zip(puts, rasters, strict=True):
                put(*frame.place(key, pixels))
            if overview:
                overview.add(key, glance)
            progress("Mapping", done, len(mosaic.keys))
        if overview:
            write_report(paths["report"], overview, classes, delivery, overwrite)
