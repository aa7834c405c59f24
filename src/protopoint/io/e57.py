"""E57, through pye57: every scan of a file, moved by its pose into one cloud."""

import os
import struct
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from protopoint.errors import FileError, SettingError
from protopoint.io.columns import AXES, CHANNELS, cloud_from_columns
from protopoint.io.options import ReadOptions
from protopoint.io.output import Columns
from protopoint.io.scans import joined, posed
from protopoint.support.extras import how_to_install
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.frame import parse_crs

if _INSTALLED := find_spec("pye57") is not None:  # a folder's listing imports this module without it, too
    import pye57
    from pye57 import libe57
    from pye57.utils import convert_spherical_to_cartesian
    from pyquaternion import Quaternion

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_COLOUR = ("colorRed", "colorGreen", "colorBlue")
_NORMAL = ("nor:normalX", "nor:normalY", "nor:normalZ")
_USUAL_NAMES = dict(zip((*_CARTESIAN, *_COLOUR, *_NORMAL), (*AXES, *CHANNELS, "nx", "ny", "nz"), strict=True))


def read(path: Path, options: ReadOptions) -> PointCloud:
    if not _INSTALLED:
        raise FileError(f"{path}: reading E57 needs an extra: {how_to_install('e57')}")
    _check_size(path)
    with pye57.E57(os.fsencode(path)) as file:
        headers = [file.get_header(index) for index in range(file.scan_count)]
        if (claimed := sum(header.point_count for header in headers)) > 8 * path.stat().st_size:
            raise FileError(f"{path}: damaged: too short for the {claimed:,} points that it claims")
        scans = [_read_fields(path, file, header) for header in headers]
        _to_one_scale(scans, headers)
        columns = joined([_placed(path, header, scan) for header, scan in zip(headers, scans, strict=True)])
        crs = file.root["coordinateMetadata"].value() if file.root.isDefined("coordinateMetadata") else ""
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
    return fields


def _dtype_of(node: Any) -> str | None:
    if isinstance(node, libe57.IntegerNode):
        small = node.minimum() >= 0 and node.maximum() <= 65535
        return "q" if not small else "B" if node.maximum() <= 255 else "H"
    if isinstance(node, libe57.FloatNode):
        return "f" if node.precision() == libe57.E57_SINGLE else "d"
    return "d" if isinstance(node, libe57.ScaledIntegerNode) else None


def _to_one_scale(scans: list[Columns], headers: list[Any]) -> None:
    """Each scan has its own limits for intensity and colour, and flags the values that mean nothing."""
    for name in ("intensity", *_COLOUR):
        having = [(scan, _limits(h, name)) for scan, h in zip(scans, headers, strict=True) if len(scan.get(name, ()))]
        stated = {limits for _, limits in having}
        as_stored = len(stated) == 1 and (name == "intensity" or stated <= {None, (0, 255), (0, 65280), (0, 65535)})
        for scan, limits in having:
            values, invalid = scan[name], scan.get("isIntensityInvalid" if name == "intensity" else "isColorInvalid")
            if invalid is not None and invalid.any():
                values = np.where(invalid, np.float32("nan") if name == "intensity" else 0, values)
            if not as_stored:
                peak = np.nanmax(values)
                white = 1 if peak <= 1 else 255 if peak <= 255 else 65535
                low, high = limits or (0, peak if name == "intensity" else white)
                values = ((values - float(low)) / (high - low or 1)).clip(0, 1).astype(np.float32)
                if name == "intensity":
                    scan["raw_intensity"] = scan[name]
                else:
                    values = np.rint(values * 65535).astype(np.uint16)
            scan[name] = values


def _limits(header: Any, name: str) -> tuple[float, float] | None:
    """Those that the scan states, or else the range that an integer field is declared with."""
    group = "intensityLimits" if name == "intensity" else "colorLimits"
    field, ends = libe57.StructureNode(header.points.prototype())[name], (f"{name}Minimum", f"{name}Maximum")
    if all(header.node.isDefined(f"{group}/{end}") for end in ends):
        nodes = (header.node[group][end] for end in ends)
        low, high = (node.scaledValue() if hasattr(node, "scaledValue") else node.value() for node in nodes)
        if low < high:
            return low, high
    declared = isinstance(field, libe57.IntegerNode) and 0 < field.maximum() - field.minimum() < 2**16
    return (field.minimum(), field.maximum()) if declared else None


def _placed(path: Path, header: Any, fields: Columns) -> Columns:
    if fields.keys() >= set(_CARTESIAN):
        state = "cartesianInvalidState"
    elif fields.keys() >= set(_SPHERICAL):
        polar = np.column_stack([fields.pop(name) for name in _SPHERICAL]).astype(np.float64, copy=False)
        fields |= zip(_CARTESIAN, convert_spherical_to_cartesian(polar).T, strict=True)
        state = "sphericalInvalidState"
    else:
        raise FileError(f"{path}: a scan has neither Cartesian nor spherical coordinates")
    invalid = fields.get(state, np.zeros(header.point_count, bool)) != 0
    columns = posed({_USUAL_NAMES.get(name, name): v for name, v in fields.items()}, *_pose(header.node), invalid)
    if "returnIndex" in columns and "returnCount" in columns:
        columns["return_number"] = columns.pop("returnIndex") + 1
        columns["number_of_returns"] = columns.pop("returnCount")
    return columns


def _pose(scan: Any) -> tuple[np.ndarray, np.ndarray]:
    """By name: pye57 takes a quaternion's parts in the order that the file happens to list them."""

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
