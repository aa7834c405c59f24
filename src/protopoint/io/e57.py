"""E57, through pye57: every scan of a file, moved by its pose into one cloud."""

import struct
from pathlib import Path
from typing import Any

import numpy as np

from protopoint.cloud import PointCloud
from protopoint.errors import FileError, SettingError
from protopoint.frame import parse_crs
from protopoint.io.columns import AXES, CHANNELS, cloud_from_columns
from protopoint.io.options import ReadOptions
from protopoint.io.output import Columns

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_COLOUR = ("colorRed", "colorGreen", "colorBlue")
_USUAL_NAMES = {"nor:normalX": "nx", "nor:normalY": "ny", "nor:normalZ": "nz"}


def read(path: Path, options: ReadOptions) -> PointCloud:
    try:
        import pye57
    except ImportError:
        raise FileError(f"{path}: reading E57 needs `pip install '.[e57]'`") from None
    _check_size(path)
    with pye57.E57(str(path)) as file:
        headers = [file.get_header(index) for index in range(file.scan_count)]
        if (claimed := sum(header.point_count for header in headers)) > 8 * path.stat().st_size:
            raise FileError(f"{path}: damaged: too short for the {claimed:,} points that it claims")
        scans = [_placed(path, header, _read_fields(path, file, header)) for header in headers]
        crs = file.root["coordinateMetadata"].value() if file.root.isDefined("coordinateMetadata") else ""

    scans = scans or [dict.fromkeys(AXES, np.zeros(0))]
    columns = scans[0]
    if len(scans) > 1:  # a field that only some scans have is 0 in the others
        types = {name: values.dtype for scan in scans for name, values in scan.items()}
        columns = {
            name: np.concatenate([scan.get(name, np.zeros(len(scan["x"]), dtype)) for scan in scans])
            for name, dtype in types.items()
        }
        numbers = np.arange(len(scans), dtype=np.min_scalar_type(len(scans)))
        columns["scan"] = np.repeat(numbers, [len(scan["x"]) for scan in scans])
    # The standard has all lengths in metres, whatever the CRS's own unit.
    return cloud_from_columns(path, columns, options, crs=_known_crs(crs), units="m")


def _check_size(path: Path) -> None:
    with path.open("rb") as file:
        signature, length, _, xml_length = struct.unpack("<8s8xQQQ", file.read(40).ljust(40))
    if signature != b"ASTM-E57":
        raise FileError(f"{path}: not an E57 file")
    if max(length, xml_length) > path.stat().st_size:
        raise FileError(f"{path}: truncated: its header claims {max(length, xml_length):,} bytes")


def _read_fields(path: Path, file: Any, header: Any) -> Columns:
    """pye57's own readers drop invalid points and unusual fields, and cut colour to 8 bits."""
    from pye57 import libe57

    prototype, count = libe57.StructureNode(header.points.prototype()), header.point_count
    fields, buffers = {}, libe57.VectorSourceDestBuffer()
    for name in header.point_fields:
        if (dtype := _dtype_of(prototype[name])) is not None:
            fields[name] = np.empty(count, dtype)
            if count:
                buffers.append(libe57.SourceDestBuffer(file.image_file, name, fields[name], count, True, True))
    if count:
        reader = header.points.reader(buffers)
        found = reader.read()
        reader.close()
        if found < count:
            raise FileError(f"{path}: truncated: a scan has {found:,} of its {count:,} points")
    for name in fields.keys() & _COLOUR:
        fields[name] = _full_range(fields[name], header.node, name)
    return fields


def _dtype_of(node: Any) -> str | None:
    from pye57 import libe57

    if isinstance(node, libe57.IntegerNode):
        small = node.minimum() >= 0 and node.maximum() <= 65535
        return "q" if not small else "B" if node.maximum() <= 255 else "H"
    if isinstance(node, libe57.FloatNode):
        return "f" if node.precision() == libe57.E57_SINGLE else "d"
    return "d" if isinstance(node, libe57.ScaledIntegerNode) else None


def _full_range(channel: np.ndarray, scan: Any, name: str) -> np.ndarray:
    """Colour whose stated white is unusual, such as 12 bits, as fractions of it."""
    limit = f"colorLimits/{name}Maximum"
    node = scan["colorLimits"][f"{name}Maximum"] if scan.isDefined(limit) else None
    white = 255 if node is None else node.scaledValue() if hasattr(node, "scaledValue") else node.value()
    return channel if white <= 255 or white >= 65280 else np.rint(channel * (65535 / white)).clip(0, 65535).astype("u2")


def _placed(path: Path, header: Any, fields: Columns) -> Columns:
    """Positions in the file's frame, NaN where the scanner marked them invalid."""
    from pye57.utils import convert_spherical_to_cartesian

    if fields.keys() >= set(_CARTESIAN):
        xyz, state = [fields.pop(name) for name in _CARTESIAN], "cartesianInvalidState"
    elif fields.keys() >= set(_SPHERICAL):
        polar = np.column_stack([fields.pop(name) for name in _SPHERICAL]).astype(np.float64, copy=False)
        xyz, state = list(convert_spherical_to_cartesian(polar).T), "sphericalInvalidState"
    else:
        raise FileError(f"{path}: a scan has neither Cartesian nor spherical coordinates")
    rotation, translation = _pose(header.node)
    if not (np.array_equal(rotation, np.eye(3)) and not translation.any()):
        xyz = list(rotation @ np.array(xyz, np.float64) + translation[:, None])
    if state in fields and fields[state].any():
        xyz = [np.where(fields[state] == 0, axis, np.nan) for axis in xyz]
    names = _USUAL_NAMES | dict(zip(_COLOUR, CHANNELS, strict=True))
    columns = dict(zip(AXES, xyz, strict=True)) | {names.get(name, name): v for name, v in fields.items()}
    if columns.keys() >= {"nx", "ny", "nz"}:
        normals = np.array([columns["nx"], columns["ny"], columns["nz"]])
        columns |= zip(("nx", "ny", "nz"), (rotation @ normals).astype(normals.dtype), strict=True)
    if "returnIndex" in columns and "returnCount" in columns:
        columns["return_number"] = columns.pop("returnIndex") + 1
        columns["number_of_returns"] = columns.pop("returnCount")
    return columns


def _pose(scan: Any) -> tuple[np.ndarray, np.ndarray]:
    """By name: pye57 takes a quaternion's parts in the order that the file happens to list them."""
    from pyquaternion import Quaternion

    def parts(name: str, letters: str) -> list[float]:
        return [scan["pose"][name][letter].value() for letter in letters] if scan.isDefined(f"pose/{name}") else []

    turn = parts("rotation", "wxyz")
    rotation = Quaternion(turn).rotation_matrix if any(turn) else np.eye(3)
    return rotation, np.array(parts("translation", "xyz") or [0.0] * 3)


def _known_crs(text: str) -> str | None:
    try:
        return text if len(text) > 5 and parse_crs(text).is_projected else None
    except SettingError:
        return None
