"""PCL's PCD. pypcd4 handles the header; the points are read here.

pypcd4's own reader refuses old versions, rounds ASCII survey coordinates to float32, and scrambles compressed
fields that have several values.
"""

import struct
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import lzf
import numpy as np
from pypcd4 import Encoding, MetaData

from protopoint.cloud import PointCloud
from protopoint.errors import FileError
from protopoint.io import output
from protopoint.io.atomic import whole_file
from protopoint.io.columns import CHANNELS, cloud_from_columns, columns_of, usual_roles
from protopoint.io.options import ReadOptions
from protopoint.io.output import Columns
from protopoint.io.placing import notes_on, read_notes
from protopoint.result import Result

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
        meta = _metadata(path, lines)
        columns = _read_points(path, file, meta, len(lines))
    columns = {name: values for name, values in columns.items() if not name.startswith(_PADDING)}
    organised = meta.width * meta.height == meta.points > 0
    source = PcdSource(meta.height if organised else 1, meta.viewpoint)

    packed = next((n for n, v in columns.items() if n.lower() in ("rgb", "rgba") and v.ndim == 1), None)
    if packed and columns[packed].itemsize == 4:
        values = columns.pop(packed)
        source = replace(source, packed=(packed, values.dtype.name))
        blue, green, red, alpha = np.ascontiguousarray(values).view(np.uint8).reshape(-1, 4).T
        if "red" not in usual_roles(columns):  # otherwise those hold the same colour in more bits
            columns |= {"red": red, "green": green, "blue": blue}
        if packed.lower() == "rgba" or alpha.any():
            columns.setdefault("alpha", alpha)
    notes = read_notes(line.removeprefix("# ") for line in lines)
    return cloud_from_columns(path, columns, options, source=source, **notes)


def _header_lines(path: Path, file: BinaryIO) -> list[str]:
    lines: list[str] = []
    while len(lines) < _MAX_HEADER_LINES and (line := file.readline(1 << 16)):
        lines.append(line.decode("utf-8-sig", errors="replace").strip())
        if lines[-1].upper().startswith("DATA"):
            return lines
    raise FileError(f"{path}: truncated, or not a PCD file: its header has no DATA line")


def _metadata(path: Path, lines: list[str]) -> MetaData:
    entries = {words[0].upper(): words[1:] for line in lines if (words := line.split()) and words[0][0] != "#"}
    if missing := [key for key in ("FIELDS", "SIZE", "TYPE") if key not in entries]:
        raise FileError(f"{path}: its header has no {missing[0]} line")
    # What versions before 0.7 may leave out.
    entries.setdefault("COUNT", ["1"] * len(entries["FIELDS"]))
    entries.setdefault("WIDTH", entries.get("POINTS", ["0"]))
    entries.setdefault("POINTS", [str(int(entries["WIDTH"][0]) * int(entries.get("HEIGHT", ["1"])[0]))])
    fields = [f"{_PADDING}{index}" if name == "_" else name for index, name in enumerate(entries["FIELDS"])]
    lists = {key.lower(): entries[key] for key in ("SIZE", "TYPE", "COUNT", "VIEWPOINT") if key in entries}
    single = {key.lower(): entries[key][0].lower() for key in ("WIDTH", "HEIGHT", "POINTS", "DATA") if key in entries}
    meta = MetaData.model_validate({"fields": fields, **lists, **single})
    if {len(meta.size), len(meta.type), len(meta.count)} != {len(set(fields))} or sum(meta.count) > _MAX_VALUES:
        raise FileError(f"{path}: damaged: its FIELDS, SIZE, TYPE and COUNT lines don't agree")
    return meta


def _read_points(path: Path, file: BinaryIO, meta: MetaData, lines_before: int) -> Columns:
    described = zip(meta.fields, meta.type, meta.size, meta.count, strict=True)
    dtype = np.dtype([(name, f"<{kind.lower()}{size}", (n,) if n > 1 else ()) for name, kind, size, n in described])
    size, left = meta.points * dtype.itemsize, path.stat().st_size - file.tell()
    truncated = FileError(f"{path}: truncated: too short for the {meta.points:,} points that its header claims")
    if not meta.points:
        return columns_of(np.zeros(0, dtype))
    if meta.data == Encoding.ASCII:
        columns = _read_ascii(path, file.read(), dtype, lines_before)
        if (found := len(next(iter(columns.values())))) < meta.points:
            raise truncated
        if found > meta.points:
            raise FileError(f"{path}: has {found:,} points, where its header claims {meta.points:,}")
        return columns
    if meta.data == Encoding.BINARY:
        if size > left:
            raise truncated
        return columns_of(np.fromfile(file, dtype, meta.points))

    packed_size, full_size = struct.unpack("<II", file.read(8).ljust(8, b"\xff"))
    if packed_size > left - 8 or not size <= full_size <= packed_size * _MAX_LZF_RATIO:
        raise truncated
    data = np.frombuffer(bytearray(lzf.decompress(file.read(packed_size), full_size) or b""), np.uint8)
    # One field after another.
    starts = {name: dtype.fields[name][1] * meta.points for name in meta.fields}  # type: ignore[index]
    return {name: np.frombuffer(data, dtype[name], meta.points, start) for name, start in starts.items()}


def _read_ascii(path: Path, text: bytes, dtype: np.dtype, lines_before: int) -> Columns:
    from protopoint.io.delimited import typed_rows

    parts = {
        name: [f"{name} {index}" for index in range(int(np.prod(dtype[name].shape)))]
        for name in dtype.names or ()
        if not name.startswith(_PADDING)  # padding isn't printed
    }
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
        "count": [int(np.prod(values.shape[1:])) for values in columns.values()],
        "width": len(cloud) // source.height, "height": source.height, "points": len(cloud),
        "viewpoint": source.viewpoint, "data": Encoding.BINARY,
    })  # fmt: skip
    comments = "".join(f"# {note}\n" for note in [".PCD v0.7 - Point Cloud Data file format", *notes_on(cloud, result)])
    with whole_file(path, overwrite) as draft, draft.open("wb") as file:
        file.write((comments + meta.compose_header()).encode())
        output.write_records(file, columns)
