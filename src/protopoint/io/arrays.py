"""NumPy: a .npy table or structured array, or a .npz of named arrays. Nothing is ever unpickled."""

import math
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from protopoint.errors import FileError
from protopoint.io import output
from protopoint.io.atomic import whole_file
from protopoint.io.columns import AXES, CHANNELS, cloud_from_columns, columns_of, plain, unit_columns, usual_roles
from protopoint.io.options import ReadOptions
from protopoint.io.output import Columns
from protopoint.io.placing import NOTE_MARK, notes_on, read_notes
from protopoint.io.unnamed import given_names, guess_names, named
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

_POSITIONS = ("xyz", "points", "coord", "coords", "pos", "positions", "vertices", "arr0")
_COLOURS = ("rgb", "color", "colors", "colour", "colours")
_NOTES = NOTE_MARK.strip()
_MAX_DEFLATE_RATIO = 1040


@dataclass(frozen=True)
class ArraySource:
    shape: tuple[int, ...]  # of the points: (N,), or (rows, columns) for an organised cloud
    others: Columns  # a .npz file's arrays that aren't per point

    def select(self, index: np.ndarray | slice) -> "ArraySource":
        return ArraySource((-1,), self.others)


def holds_points(path: Path, options: ReadOptions) -> bool:
    try:
        if path.suffix.lower() == ".npz":
            with zipfile.ZipFile(path) as archive:
                return _has_positions([name.removesuffix(".npy") for name in archive.namelist()])
        with path.open("rb") as file:
            shape, dtype = _header(file)
    except (ValueError, zipfile.BadZipFile):
        return True  # reading it will say what is wrong
    if dtype.names:
        return _has_positions(list(dtype.names))
    # Pointcept keeps a scan as coord.npy beside color.npy and normal.npy.
    companion = plain(path.stem) in (*_COLOURS, "normal", "normals")
    return len(shape) in (2, 3) and 3 <= shape[-1] <= 32 and dtype.kind == "f" and not companion


def _has_positions(names: list[str]) -> bool:
    return "x" in usual_roles(names) or any(plain(name) in _POSITIONS for name in names)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    return shape, dtype


def _load(path: Path, file: IO[bytes], size: int) -> np.ndarray:
    shape, dtype = _header(file)
    if dtype.hasobject:
        raise FileError(f"{path}: holds Python objects, which are never unpickled; save plain arrays")
    if math.prod(shape) * max(1, dtype.itemsize) > size - file.tell():
        raise FileError(f"{path}: truncated: too short for the shape {shape} that its header claims")
    if (surplus := size - file.tell() - math.prod(shape) * dtype.itemsize) > 0 and dtype.itemsize:
        raise FileError(f"{path}: {surplus:,} bytes follow its array of shape {shape}; save the points as one array")
    file.seek(0)
    array = npy.read_array(file, allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def read(path: Path, options: ReadOptions) -> PointCloud:
    size = path.stat().st_size
    if path.suffix.lower() == ".npz":
        arrays = {}
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                with archive.open(entry) as member:
                    room = min(entry.file_size, size * _MAX_DEFLATE_RATIO)
                    arrays[entry.filename.removesuffix(".npy")] = _load(path, member, room)
    else:
        with path.open("rb") as file:
            arrays = {"points": _load(path, file, size)}
    if len(arrays) == 1 and (only := next(iter(arrays.values()))).dtype.names:
        arrays = columns_of(only)
    notes = read_notes(np.ravel(arrays.pop(_NOTES, [])).tolist())
    shape, columns = _positions(path, arrays, options)

    others = {}
    for name, values in arrays.items():
        if values.shape[: len(shape)] != shape:
            others[name] = values
            continue
        values = values.reshape(math.prod(shape), *values.shape[len(shape) :])
        if plain(name) in _COLOURS and values.shape[1:] in ((3,), (4,)) and "red" not in columns:
            columns |= zip((*CHANNELS, "alpha"), values.T, strict=False)
        else:
            columns[output.free_name(name, columns)] = values[:, 0] if values.shape[1:] == (1,) else values
    return cloud_from_columns(path, columns, options, source=ArraySource(shape, others), **notes)


def _positions(path: Path, arrays: Columns, options: ReadOptions) -> tuple[tuple[int, ...], Columns]:
    """The shape of the points, and the columns of the table that holds them, which leaves `arrays`."""
    if "x" in (roles := usual_roles(arrays)):
        return arrays[roles["x"]].shape, {}
    name = next((name for name in arrays if plain(name) in _POSITIONS), None)
    if name is None:
        raise FileError(f"{path}: has no xyz, points or x, y, z among its arrays ({', '.join(arrays)})")
    table = arrays.pop(name)
    if table.ndim not in (2, 3) or not 3 <= table.shape[-1] <= 1000 or table.dtype.kind not in "iuf":
        raise FileError(f"{path}: holds {table.dtype} of shape {table.shape}, not numbers of shape (N, 3 or more)")
    if table.ndim == 2 and 3 <= len(table) <= 10 and table.shape[1] > 32:
        raise FileError(f"{path}: has shape {table.shape}; transpose it, to a row for each point")
    columns = list(table.reshape(-1, table.shape[-1]).T)
    names = given_names(path, len(columns), options) or guess_names(path, columns)
    return table.shape[:-1], named(path, names, columns)


def write(path: Path, cloud: PointCloud, result: Result | None, overwrite: bool) -> None:
    """A structured array; or in a .npz, `xyz`, `rgb` and an array for each other field."""
    source = cloud.source if isinstance(cloud.source, ArraySource) else ArraySource((-1,), {})
    archive = path.suffix.lower() == ".npz"
    columns = output.table_of(cloud, result, same_format=False, taken=("xyz", "rgb", _NOTES) if archive else ())
    columns = {name: v.astype(str) if v.dtype == object else v for name, v in columns.items()}
    if not archive:  # its header is in Latin-1
        columns = {name.encode("latin-1", "backslashreplace").decode("latin-1"): v for name, v in columns.items()}
        columns |= unit_columns(cloud)
    shape = (len(cloud),) if len(source.shape) == 1 else source.shape
    with whole_file(path, overwrite) as draft, draft.open("wb") as file:
        if not archive:
            descr = npy.dtype_to_descr(output.record_type(columns))
            npy.write_array_header_1_0(file, {"descr": descr, "fortran_order": False, "shape": shape})
            output.write_records(file, columns)
            return
        groups = {"xyz": AXES} | ({} if cloud.rgb is None else {"rgb": CHANNELS})
        tables = {name: np.column_stack([columns.pop(part) for part in parts]) for name, parts in groups.items()}
        arrays = {name: v.reshape(*shape, *v.shape[1:]) for name, v in (tables | columns).items()}
        arrays |= {output.free_name(name, arrays): values for name, values in source.others.items()}
        if notes := notes_on(cloud, result):
            arrays[_NOTES] = np.array(notes)
        with zipfile.ZipFile(file, "w") as zipped:  # np.savez would take a field named `file` for its argument
            for name, values in arrays.items():
                with zipped.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy.write_array(member, values, allow_pickle=False)
