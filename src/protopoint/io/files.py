"""Finding the clouds in a folder, and naming their outputs."""

import logging
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from protopoint.errors import FileError
from protopoint.io.formats import READERS, WRITTEN_AS, module_for, read, reading
from protopoint.io.options import ReadOptions
from protopoint.io.sidecars import LAS_SUFFIXES, copc_names

log = logging.getLogger("protopoint")


def find_clouds(paths: Iterable[str | Path] | str | Path, options: ReadOptions | None = None) -> list[Path]:
    """The files named, and the clouds anywhere under the folders named, each once and in a stable order."""
    found: dict[Path, Path] = {}
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        if not path.exists():
            raise FileError(f"{path}: no such file or folder")
        files = [path]
        if path.is_dir():
            files = [file for file in walk(path) if _is_cloud(file, options or ReadOptions())]
            if not files:
                raise FileError(f"{path}: has no point clouds ({' '.join(READERS)})")
        for file in files:
            found.setdefault(file.resolve(), file)
    return without_copies(list(found.values()), options)


def without_copies(files: list[Path], options: ReadOptions | None = None) -> list[Path]:
    """Leaves out each COPC file that repeats another of `files`, as QGIS makes one of every cloud that it opens."""
    listed = {file.absolute(): file for file in files}
    copies = set()
    for file in files:
        for copy in filter(None, map(listed.get, copc_names(file.absolute()))):
            if copy not in copies and _repeats(copy, file, options):
                log.info("%s: skipped, as it has the same points as %s", copy, file.name)
                copies.add(copy)
    return [file for file in files if file not in copies]


def _repeats(copy: Path, file: Path, options: ReadOptions | None) -> bool:
    from protopoint.io.las.copies import holds_same_points, is_copc_of

    if file.suffix.lower() in LAS_SUFFIXES:
        return holds_same_points(copy, file)
    try:
        xyz = read(file, options).xyz
    except FileError:  # it is reported when its turn comes
        return False
    xyz = xyz[np.isfinite(xyz).all(axis=1)]
    return len(xyz) > 0 and is_copc_of(copy, len(xyz), np.array([xyz.min(axis=0), xyz.max(axis=0)]))


def walk(folder: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """Files that aren't hidden. Links to folders are followed, unless they lead in a circle."""
    files = []
    with reading(folder):
        entries = [] if folder.resolve() in above else sorted(folder.iterdir())
    for entry in entries:
        if not entry.name.startswith("."):
            files += walk(entry, above | {folder.resolve()}) if entry.is_dir() else [entry]
    return files


def _is_cloud(path: Path, options: ReadOptions) -> bool:
    if path.suffix.lower() not in READERS:
        return False
    # Suffixes like .txt and .bin are used for much else, so their modules look inside.
    holds_points = getattr(module_for(path, READERS), "holds_points", None)
    with reading(path):
        if holds_points is None or holds_points(path, options):
            return True
    log.info("%s: skipped, as it isn't a point cloud", path)
    return False


def output_name(path: Path) -> Path:
    """The name for an input's output in a mirrored folder: its own, where that format can be written."""
    suffix = path.suffix.lower()
    if suffix == ".bin":
        return path.with_suffix(".label")
    # The name differs from scan.laz, which may lie beside scan.e57.
    return path.with_name(path.name + WRITTEN_AS.get(suffix, ""))
