"""S3DIS (Armeni et al., 2016) as downloaded: `Area_N/room/Annotations/class_K.txt`, one file an object."""

import logging
import re
from functools import partial
from pathlib import Path

import numpy as np

from protopoint import io
from protopoint.classes import ClassSet
from protopoint.cloud import PointCloud
from protopoint.datasets.cache import cached
from protopoint.datasets.dataset import Benchmark, Scan
from protopoint.errors import FileError, SettingError
from protopoint.io.formats import reading
from protopoint.io.output import narrowed
from protopoint.io.placing import place

log = logging.getLogger("protopoint")

NAMES = (
    "ceiling", "floor", "wall", "beam", "column", "window", "door", "table", "chair", "sofa", "bookcase",
    "board", "clutter",
)  # fmt: skip
CLASSES = ClassSet(classes={name: (code,) for code, name in enumerate(NAMES)}, things=NAMES)
_SPLITS = {"train": "not-area-5", "val": "area-5", "test": "area-5"}
_SOUND_LINE = r"^[ \t]*([+-]?\d+\.?\d*([eE][+-]?\d+)?([ \t]+|$)){6}$"


def _rooms(folder: Path) -> list[Path]:
    """The folder may be the one that the download unpacks to, the one above it, an area or a room."""
    patterns = ["Annotations", "Area_[0-9]/*/Annotations", "Stanford3dDataset*/Area_[0-9]/*/Annotations"]
    patterns += ["*/Annotations"] if folder.absolute().name.startswith("Area_") else []
    return sorted(found.parent for pattern in patterns for found in folder.glob(pattern) if _objects(found))


def _objects(annotations: Path) -> tuple[Path, ...]:
    return tuple(sorted(annotations.glob("[!.]*_[0-9]*.txt")))


def _scans(folder: Path, split: str | None, options: io.ReadOptions) -> list[Scan]:
    choice = re.fullmatch(r"(not-)?area-([1-6])", _SPLITS.get(split or "", split or "").lower().replace("_", "-"))
    if split is not None and choice is None:
        raise SettingError(f"--split {split}: S3DIS has train, val, test, and area-N and not-area-N for 1 to 6")
    scans = []
    for room in _rooms(folder):
        area = room.absolute().parent.name
        if choice is None or (area == f"Area_{choice[2]}") != bool(choice[1]):
            name, files = f"{area}/{room.absolute().name}", _objects(room / "Annotations")
            scans.append(Scan(name, room, name, partial(_load, room, files, options), files))
    return scans


def _load(room: Path, files: tuple[Path, ...], options: io.ReadOptions) -> PointCloud:
    with reading(room):
        arrays = cached(files, partial(_parse_room, files))
    for remark in arrays.pop("remarks"):
        log.warning("%s", room / "Annotations" / remark)
    return place(PointCloud(**arrays, name=str(room)), options)  # type: ignore[arg-type]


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
        lines = numbered_lines(file, file.read_bytes().decode(errors="replace").encode())
    lines = lines.filter(pl.col("text").str.strip_chars() != "")
    sound = pl.col("text").str.contains(_SOUND_LINE)
    left_out = lines.filter(~sound)["line"].to_list()
    if len(left_out) > max(10, len(lines) // 100):
        raise FileError(f"{file}: {len(left_out):,} lines, from line {left_out[0]}, are not x y z r g b")
    return np.column_stack(parse_lines(file, lines.filter(sound), "ffffff", Dialect())), left_out


BENCHMARK = Benchmark("s3dis", CLASSES, lambda folder: bool(_rooms(folder)), _scans)
