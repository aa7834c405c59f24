"""S3DIS (Armeni et al., 2016) as downloaded: `Area_N/room/Annotations/class_K.txt`, one file an object."""

import hashlib
import logging
import os
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from protopoint import io
from protopoint.datasets.dataset import Benchmark, Scan
from protopoint.errors import FileError
from protopoint.io.atomic import whole_file
from protopoint.io.formats import reading
from protopoint.io.output import narrowed
from protopoint.io.placing import place
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud

log = logging.getLogger("protopoint")

NAMES = (
    "ceiling", "floor", "wall", "beam", "column", "window", "door", "table", "chair", "sofa", "bookcase",
    "board", "clutter",
)  # fmt: skip
CLASSES = ClassSet(classes={name: (code,) for code, name in enumerate(NAMES)}, things=NAMES)
_AREAS = [f"area-{number}" for number in range(1, 7)]
_CACHE_VERSION = 1  # of what `_parse_room` gives
_SOUND_LINE = r"^[ \t]*([+-]?\d+\.?\d*([eE][+-]?\d+)?([ \t]+|$)){6}$"


def _scans(folder: Path, options: io.ReadOptions) -> list[Scan]:
    """The folder may be the one that the download unpacks to, the one above it, an area or a room."""
    patterns, scans = ["Annotations", "Area_[0-9]/*/Annotations", "Stanford3dDataset*/Area_[0-9]/*/Annotations"], []
    patterns += ["*/Annotations"] if folder.absolute().name.startswith("Area_") else []
    for room in sorted(found.parent for pattern in patterns for found in folder.glob(pattern)):
        if files := tuple(sorted(room.glob("Annotations/[!.]*_[0-9]*.txt"))):
            name = "/".join(room.absolute().parts[-2:])
            splits = [area if name.startswith(f"Area_{area[-1]}/") else f"not-{area}" for area in _AREAS]
            splits += ["val", "test"] if "area-5" in splits else ["train"]
            scans.append(Scan(name, room, name, partial(_load, room, files, options), files, splits=frozenset(splits)))
    return scans


def _load(room: Path, files: tuple[Path, ...], options: io.ReadOptions) -> PointCloud:
    with reading(room):
        arrays = _cached_room(files)
    for remark in arrays.pop("remarks"):
        log.warning("%s", room / "Annotations" / remark)
    return place(PointCloud(**arrays, name=str(room)), options)  # type: ignore[arg-type]


def _cached_room(files: tuple[Path, ...]) -> dict[str, np.ndarray]:
    """Text is slow to parse, so a room is kept in the user's cache folder until one of its files changes."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "protopoint"
    name = hashlib.sha256(bytes(files[0].resolve().parent)).hexdigest()[:32]
    entry = Path(os.environ.get("PROTOPOINT_CACHE") or usual, "scans", f"{name}.npz")
    stamp = repr([_CACHE_VERSION, *((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)])
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(entry) as stored:
        if stored["stamp"] == stamp:
            return {name: stored[name] for name in stored.files if name != "stamp"}
    arrays = _parse_room(files)
    try:
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # the scans may be private
        with whole_file(entry, overwrite=True) as draft:
            np.savez(draft, stamp=stamp, **arrays)  # type: ignore[arg-type]
    except (OSError, FileError) as error:
        log.info("not cached: %s", error)
    return arrays


def _parse_room(files: tuple[Path, ...]) -> dict[str, np.ndarray]:
    tables, codes, remarks = [], [], []
    for file in files:
        name = file.stem.rpartition("_")[0].lower()
        if name not in (*NAMES, "stairs"):
            remarks.append(f"{file.name}: {name!r} is not a class of S3DIS; counted as clutter")
        table, left_out = _parse_object(file)
        tables.append(table)
        codes.append(NAMES.index(name if name in NAMES else "clutter"))
        remarks += [f"{file.name}: line {line} is damaged, and was left out" for line in left_out]
    sizes, points = [len(table) for table in tables], np.concatenate(tables)
    return {
        "xyz": np.ascontiguousarray(points[:, :3]),
        "rgb": points[:, 3:].clip(0, 255).astype(np.uint8),
        "label": np.repeat(np.array(codes, np.uint8), sizes),
        "instance": np.repeat(narrowed(np.arange(1, len(files) + 1)), sizes),
        "remarks": np.array(remarks, str),
    }


def _parse_object(file: Path) -> tuple[np.ndarray, list[int]]:
    """Rows of x y z r g b, and the numbers of the lines that aren't: the download has a few stray bytes."""
    import polars as pl

    from protopoint.io.delimited import Dialect, numbered_lines, parse_lines, parse_rows

    try:
        return np.column_stack(parse_rows(file, file.read_bytes(), "ffffff", Dialect())), []
    except FileError:
        lines = numbered_lines(file.read_bytes()).filter(pl.col("text").str.strip_chars() != "")
    sound = pl.col("text").str.contains(_SOUND_LINE)
    left_out = lines.filter(~sound)["line"].to_list()
    if len(left_out) > max(10, len(lines) // 100):
        raise FileError(f"{file}: {len(left_out):,} lines, from line {left_out[0]}, are not x y z r g b")
    return np.column_stack(parse_lines(file, lines.filter(sound), "ffffff", Dialect())), left_out


BENCHMARK = Benchmark("s3dis", CLASSES, ("train", "val", "test", *_AREAS, *(f"not-{a}" for a in _AREAS)), _scans)
