"""Files that other programs keep beside a file, and would go on reading as part of one that replaces it."""

import os
from pathlib import Path

COPC = ".copc.laz"
LAS_SUFFIXES = (".las", ".laz")


def is_copc(path: Path) -> bool:
    return path.name.lower().endswith(COPC)


def caches_of(path: Path) -> list[Path]:
    """Overviews, statistics and indexes, which their programs can make again."""
    suffix = path.suffix.lower()
    # GDAL's and ArcGIS's, for rasters, pictures and GeoPackages; SQLite's index of its log.
    added = [".aux.xml", ".aux", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", "-shm"]
    replaced = []
    if suffix in (".tif", ".tiff"):
        replaced = [".aux", ".rrd"]  # Erdas's pyramids
    elif suffix in LAS_SUFFIXES:
        replaced = [".lax", ".lasx"]  # LAStools' and ArcGIS's spatial indexes
        other = path.with_suffix(".laz" if suffix == ".las" else ".las")
        if os.path.lexists(other) and not os.path.lexists(path):
            replaced = []  # they are the other file's
    return _existing(path, path.name, added) + _existing(path, path.stem, replaced)


def journals_of(path: Path) -> list[Path]:
    """SQLite's logs. They are part of a GeoPackage's content, and may hold the only copy of its latest edits."""
    return _existing(path, path.name, ["-wal", "-journal"])


def stale_copy_of(path: Path) -> Path | None:
    """The COPC copy that QGIS made of this LAS file, and shows in its place. It may hold a user's edits."""
    if path.suffix.lower() not in LAS_SUFFIXES:
        return None
    for copy in copc_names(path):
        if os.path.lexists(copy) and path.is_file():
            from protopoint.io.las.copies import is_viewers_copy

            if is_viewers_copy(copy, path):
                return copy
    return None


def copc_names(path: Path) -> list[Path]:
    """Where QGIS puts its copy of a cloud. Older versions cut the name at its first dot."""
    if is_copc(path):
        return []
    stems = dict.fromkeys([path.stem, path.name.partition(".")[0]])
    return [path.with_name(stem + COPC) for stem in stems]


def _existing(path: Path, stem: str, endings: list[str]) -> list[Path]:
    names = (stem + spelling for ending in endings for spelling in (ending, ending.upper()))
    return [file for file in map(path.with_name, names) if os.path.isfile(file)]  # noqa: PTH113 (a name may be too long)
