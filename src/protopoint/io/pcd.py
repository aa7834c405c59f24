"""PCL's PCD. pypcd4 handles the header; the points are read here.

pypcd4's own reader refuses old versions, rounds ASCII survey coordinates to float32, and scrambles compressed
fields that have several values.
"""

import math
import struct
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import lzf
import numpy as np
from pypcd4 import Encoding, MetaData

from protopoint.errors import FileError
from protopoint.io import output
from protopoint.io.atomic import whole_file
from protopoint.io.columns import CHANNELS, cloud_from_columns, columns_of, packed_colour, unpack_colour
from protopoint.io.options import ReadOptions
from protopoint.io.output import Columns
from protopoint.io.placing import notes_on, read_notes
from protopoint.io.scans import check_count, count_records
from protopoint.support.safe_text import decoded
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

_PADDING = "padding "  # for the fields called _; no real name has a space
_MAX_HEADER_LINES, _MAX_VALUES, _MAX_LZF_RATIO = 1000, 10_000, 90


@dataclass(frozen=True)
class PcdSource:
    height: int = 1  # rows of an organised cloud
    viewpoint: tuple[float, ...] = (0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0)
    packed: tuple[str, str] | None = None  # the name and type of the packed colour

    @property
    def description(self) -> str:
        return "PCD" + (f", organised in {self.height} rows" if self.height > 1 else "")

    def select(self, index: np.ndarray | slice) -> "PcdSource":
        return replace(self, height=1)


def read(path: Path, options: ReadOptions) -> PointCloud:
    with path.open("rb") as file:
        lines = _header_lines(path, file)
        meta, record_types = _metadata(path, lines)
        columns = _read_points(path, file, meta, record_types, len(lines))
    columns = {name: values for name, values in columns.items() if not name.startswith(_PADDING)}
    organised = meta.width * meta.height == len(next(iter(columns.values()))) > 0
    source = PcdSource(meta.height if organised else 1, meta.viewpoint)

    if packed := packed_colour(columns):
        source = replace(source, packed=(packed, columns[packed].dtype.name))
        unpack_colour(columns, packed)
    notes = read_notes(line.removeprefix("# ") for line in lines)
    return cloud_from_columns(path, columns, options, source=source, **notes)


def _header_lines(path: Path, file: BinaryIO) -> list[str]:
    lines: list[str] = []
    while len(lines) < _MAX_HEADER_LINES and (line := file.readline(1 << 16)):
        lines.append(decoded(line).strip())
        if lines[-1].upper().startswith("DATA"):
            return lines
    raise FileError(f"{path}: truncated, or not a PCD file: its header has no DATA line")


def _metadata(path: Path, lines: list[str]) -> tuple[MetaData, list[np.dtype]]:
    """With the record's type as declared, then without its padding, then with COUNT 0 as 1: writers differ."""
    entries = {words[0].upper(): words[1:] for line in lines if (words := line.split()) and words[0][0] != "#"}
    if missing := [key for key in ("FIELDS", "SIZE", "TYPE") if key not in entries]:
        raise FileError(f"{path}: its header has no {missing[0]} line")
    # What versions before 0.7 may leave out.
    entries.setdefault("COUNT", ["1"] * len(entries["FIELDS"]))
    entries.setdefault("WIDTH", entries.get("POINTS", ["0"]))
    entries.setdefault("POINTS", [str(int(entries["WIDTH"][0]) * int(entries.get("HEIGHT", ["1"])[0]))])
    fields = [f"{_PADDING}{index}" if name == "_" else name for index, name in enumerate(entries["FIELDS"])]
    counts = [int(count) for count in entries["COUNT"]]
    entries |= {"COUNT": [str(count or 1) for count in counts], "TYPE": [kind.upper() for kind in entries["TYPE"]]}
    lists = {key.lower(): entries[key] for key in ("SIZE", "TYPE", "COUNT", "VIEWPOINT") if key in entries}
    single = {key.lower(): entries[key][0].lower() for key in ("WIDTH", "HEIGHT", "POINTS", "DATA") if key in entries}
    meta = MetaData.model_validate({"fields": fields, **lists, **single})
    if {len(meta.size), len(meta.type), len(meta.count)} != {len(set(fields))} or sum(meta.count) > _MAX_VALUES:
        raise FileError(f"{path}: damaged: its FIELDS, SIZE, TYPE and COUNT lines don't agree")
    types = [f"<{kind.lower()}{size}" for kind, size in zip(meta.type, meta.size, strict=True)]
    unpadded = [0 if name.startswith(_PADDING) else count for name, count in zip(fields, counts, strict=True)]
    return meta, [
        np.dtype([(name, kind, (n,) if n > 1 else ()) for name, kind, n in zip(fields, types, sizes, strict=True) if n])
        for sizes in (counts, unpadded, meta.count)
    ]


def _read_points(path: Path, file: BinaryIO, meta: MetaData, types: list[np.dtype], lines_before: int) -> Columns:
    body = np.fromfile(file, np.uint8)
    if meta.data == Encoding.ASCII:
        width = len(body[: 1 << 20].tobytes().lstrip().partition(b"\n")[0].split())
        dtype = next((t for t in types if sum(math.prod(t[n].shape) for n in t.names or ()) == width), types[0])
        columns = _read_ascii(path, body.tobytes(), dtype, lines_before)
        check_count(path, len(next(iter(columns.values()))), meta.points)
        return columns
    if meta.data == Encoding.BINARY or not len(body):
        dtype = next((t for t in types if _fills(body, meta.points * t.itemsize)), types[0])
        return columns_of(body[: count_records(path, body, dtype.itemsize, meta.points) * dtype.itemsize].view(dtype))

    packed_size, full_size = struct.unpack("<II", body[:8].tobytes().ljust(8, b"\xff"))
    if packed_size > len(body) - 8 or full_size > packed_size * _MAX_LZF_RATIO:
        raise FileError(f"{path}: truncated: too short for the {meta.points:,} points that its header claims")
    dtype = next((t for t in types if meta.points * t.itemsize == full_size), types[0])
    if full_size % dtype.itemsize or not _fills(body, 8 + packed_size):
        raise FileError(f"{path}: damaged: its data isn't one compressed block of whole points")
    check_count(path, points := full_size // dtype.itemsize, meta.points)
    data = bytearray(lzf.decompress(body[8 : 8 + packed_size].tobytes(), full_size) or b"")
    # One field after another.
    return {name: np.frombuffer(data, kind, points, start * points) for name, (kind, start) in dtype.fields.items()}  # type: ignore[union-attr,misc]


def _fills(body: np.ndarray, size: int) -> bool:
    """PCL pads a file with up to a page of zeros."""
    return 0 <= len(body) - size <= 1 << 16 and not body[size:].tobytes().strip(b"\0\r\n")


def _read_ascii(path: Path, text: bytes, dtype: np.dtype, lines_before: int) -> Columns:
    from protopoint.io.delimited import typed_rows

    parts = {name: [f"{name} {index}" for index in range(math.prod(dtype[name].shape))] for name in dtype.names or ()}
    types = {part: dtype[name].base for name in parts for part in parts[name]}
    # Packed colour is kept as printed, since either of the ways to print it may have been used.
    colours = {part for part in types if part.lower() in ("rgb 0", "rgba 0") and types[part] == np.float32}
    rows = typed_rows(path, text, types | dict.fromkeys(colours, np.dtype(np.float64)), lines_before)
    for part in colours:
        as_float = rows[part].astype(np.float32)
        whole = output.fits(rows[part], 0, 2**32 - 1)  # else it is the float that has the colour's bits
        rows[part] = rows[part].astype(np.uint32).view(np.float32) if whole else as_float
    return {n: rows[p[0]] if len(p) == 1 else np.column_stack([rows[part] for part in p]) for n, p in parts.items()}


def write(path: Path, cloud: PointCloud, result: Result | None, overwrite: bool) -> None:
    source = cloud.source if isinstance(cloud.source, PcdSource) else PcdSource()
    packed_name, packed_type = source.packed or ("rgb", "float32")
    columns = output.table_of(cloud, result, source is cloud.source, taken=[packed_name])
    if cloud.rgb is not None:
        packed = np.zeros((len(cloud), 4), np.uint8)
        if (colour := cloud.colour()) is not None:
            packed[:, 2::-1] = colour
        if source.packed and "alpha" in columns and columns["alpha"].dtype == np.uint8:
            packed[:, 3] = columns.pop("alpha")
        if cloud.rgb.dtype.kind != "f" and cloud.find_traits().white != 65535:  # packing loses nothing
            channels = {*CHANNELS, *(cloud.column_names.get(name) for name in CHANNELS if source is cloud.source)}
            columns = {name: values for name, values in columns.items() if name not in channels}
        columns[packed_name] = packed.view(packed_type)[:, 0]
    columns = output.header_words({name: output.storable(path, name, v) for name, v in columns.items()})
    meta = MetaData.model_validate({
        "fields": list(columns),
        "size": [values.itemsize for values in columns.values()],
        "type": [values.dtype.kind.upper() for values in columns.values()],
        "count": [math.prod(values.shape[1:]) for values in columns.values()],
        "width": len(cloud) // source.height, "height": source.height, "points": len(cloud),
        "viewpoint": source.viewpoint, "data": Encoding.BINARY,
    })  # fmt: skip
    comments = "".join(f"# {note}\n" for note in [".PCD v0.7 - Point Cloud Data file format", *notes_on(cloud, result)])
    with whole_file(path, overwrite) as draft, draft.open("wb") as file:
        file.write((comments + meta.compose_header()).encode())
        output.write_records(file, columns)
