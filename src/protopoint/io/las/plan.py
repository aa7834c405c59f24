"""What goes into each dimension of an output LAS file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from protopoint.io import output
from protopoint.io.las.header import LasHeader
from protopoint.io.las.point_format import CORE, ExtraDimension, PointFormat
from protopoint.io.las.reader import MISSING, LasCloud, LasFields
from protopoint.io.output import Columns
from protopoint.vocabulary.classes import ASPRS_OVERLAP
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.kept import LARGEST_LEGACY_CODE, MEASURED_FIELDS
from protopoint.vocabulary.result import Result

_WIDER_FORMAT = {0: 6, 1: 6, 2: 7, 3: 7, 4: 9, 5: 10}  # the same dimensions, with class codes above 31
_DEGREES_PER_SCAN_STEP = 0.006
_DESCRIPTIONS = {
    "nearest_class": "Best known class",
    "confidence": "Confidence, 0 to 100",
    "unknown_score": "Higher is less familiar",
    "instance": "Object id, 0 for none",
    "height_above_ground": "Above the terrain, in z's unit",
    "wire_distance": "To the nearest wire, in metres",
    "written_class": "Class before any user's edit",
    "taught": "A user's lesson",
    "input_class": "Class before segmenting",
}
_NO_DATA = dict.fromkeys(("unknown_score", *MEASURED_FIELDS), np.nan) | {"instance": 0, "input_class": -1}
_POSITION_BYTES = 12  # every point format opens with X, Y and Z


@dataclass(frozen=True)
class Content:
    """One chunk, sorted into dimensions."""

    layout: PointFormat
    xyz: np.ndarray | None  # all finite; None where the records' own X, Y and Z stand
    columns: Columns  # to store, by dimension
    records: np.ndarray | None  # the input's records, whose first `shared_bytes` are copied as they are
    shared_bytes: int


def point_format_for(cloud: PointCloud, result: Result | None) -> int:
    if not isinstance(cloud.source, LasHeader):
        return 6 if cloud.rgb is None else 8 if "nir" in cloud.fields else 7
    point_format = cloud.source.point_format
    label = result.label if result is not None else None if "classification" in cloud.fields else cloud.label
    # Every code that the model could give counts, since later chunks have yet to be seen.
    largest = max(0 if label is None else label.max(initial=0), 0 if result is None else result.classes.largest_label)
    new_colour = cloud.rgb is not None and point_format in (0, 1, 4, 6, 9)
    if point_format < 6 and (new_colour or largest > LARGEST_LEGACY_CODE):
        point_format = _WIDER_FORMAT[point_format]
    return {6: 7, 9: 10}[point_format] if new_colour else point_format


def content_of(path: Path, cloud: PointCloud, result: Result | None, point_format: int, same_grid: bool) -> Content:
    """`same_grid` says that the output has the scales and offsets of the cloud's own file."""
    standard = PointFormat(point_format, [])
    known = PointFormat.of(path, cloud.source).extras if isinstance(cloud.source, LasHeader) else {}
    fields = cloud.fields if isinstance(cloud.fields, LasFields) else None
    # With labels in another dimension and nothing to replace it, the classification is just a field.
    plain_classification = result is None and isinstance(cloud.source, LasHeader) and "classification" in cloud.fields
    taken = {*standard.dtype.names, *CORE}.difference(standard.standard)  # type: ignore[misc]
    rest = output.attributes_of(cloud, result, taken if plain_classification else {*taken, "classification"})

    def unchanged(name: str) -> bool:
        return fields is not None and (name in fields or fields.lent.get(name) is rest.inputs[name])

    def as_stored(name: str) -> np.ndarray | None:
        if fields and unchanged(name):
            return fields.records[name]
        roles = {column: role for role, column in cloud.column_names.items()}
        return known[name].encode(rest.inputs[name], MISSING.get(roles.get(name, ""), np.nan))

    in_place = fields is not None and fields.layout.number == point_format and not fields.skipped
    columns = _core_columns(cloud, standard, fields.lent if fields and in_place else {})
    extras: list[ExtraDimension] = []
    new: Columns = {n: v for n, v in columns.items() if n not in standard.standard}
    shared = standard.standard_size if in_place else _POSITION_BYTES
    order = {name: index for index, name in enumerate(known)}
    for name, old in sorted(rest.kept.items(), key=lambda names: order.get(names[1], len(order))):
        if old in known and (stored := as_stored(old)) is not None:
            extras.append(known[old].renamed(name))
            if fields and in_place and unchanged(old) and fields.layout.dtype.fields[old][1] == shared:  # type: ignore[index]
                shared += known[old].dtype.itemsize
            else:
                columns[name] = stored
        elif name in standard.standard and in_place and unchanged(old):
            continue
        elif name in standard.standard and name not in CORE and standard.holds(name, rest.inputs[old]):
            columns[name] = rest.inputs[old]
        elif name == "scan_angle_rank" and "scan_angle" not in rest.kept and output.fits(rest.inputs[old], -128, 127):
            columns["scan_angle"] = np.rint(rest.inputs[old] / _DEGREES_PER_SCAN_STEP)
        else:
            new[output.free_name(name, {*standard.standard, *new})] = rest.inputs[old]

    ours = dict(rest.ours)
    if (label := ours.pop("label", None if plain_classification else cloud.label)) is not None:
        output.check_fits(path, "class code", label, 0, standard.standard["classification"].max)
        columns["classification"] = label
    # From point format 6, overlap is a flag, and its old code is left for the point's real class.
    flags_overlap = point_format >= 6 and cloud.asprs and result is not None and result.classes.asprs
    if flags_overlap and (overlap := np.asarray(cloud.label == ASPRS_OVERLAP)).any():
        columns["overlap"] = overlap | (cloud.fields.get("overlap", 0) != 0)
    for name, values in output.single_columns(new | ours).items():
        columns[name] = values = output.storable(path, name, values)
        no_data = _NO_DATA.get(name) if name in ours and (name != "input_class" or values.dtype.kind == "i") else None
        extras.append(ExtraDimension.new(name, values.dtype, _DESCRIPTIONS.get(name, ""), no_data))
    xyz = None if same_grid and _is_undecoded(cloud, "xyz") else _finite_positions(cloud, columns)
    records = fields.records if fields and (in_place or xyz is None) else None
    return Content(PointFormat(point_format, extras), xyz, columns, records, shared)


def _is_undecoded(cloud: PointCloud, name: str) -> bool:
    return isinstance(cloud, LasCloud) and cloud.is_undecoded(name)


def _core_columns(cloud: PointCloud, standard: PointFormat, lent: Columns) -> Columns:
    """Colour, intensity and returns, unless they are as the records `lent` them.

    What its dimension can't hold exactly is also kept as `input_<name>`.
    """
    columns: Columns = {}
    for name in ("intensity", "return_number", "number_of_returns"):
        if lent and _is_undecoded(cloud, name):
            continue
        if (values := getattr(cloud, name)) is None:
            if name != "intensity":
                columns[name] = np.broadcast_to(np.uint8(1), len(cloud))
        elif name == "intensity" and values is lent.get(name):
            continue
        elif standard.holds(name, values):
            columns[name] = values
        else:
            columns[output.free_name(f"input_{name}", cloud.fields)] = values
            if name == "intensity" and (brightness := cloud.brightness()) is not None:
                columns[name] = np.rint(brightness * (65535 / max(float(brightness.max()), 1e-30)))
    if cloud.rgb is not None and cloud.rgb is not lent.get("red"):
        rgb = cloud.rgb
        if not (isinstance(cloud.source, LasHeader) and rgb.dtype == np.uint16):  # LAS colour is 16-bit
            gain = 65535 / (cloud.find_traits().white or 65535)
            rgb = rgb * np.uint16(257) if rgb.dtype == np.uint8 else np.nan_to_num(rgb * gain).round().clip(0, 65535)
        columns |= zip(("red", "green", "blue"), rgb.T, strict=True)
    return columns


def _finite_positions(cloud: PointCloud, columns: Columns) -> np.ndarray:
    """LAS has no NaN, so such a point is withheld, on top of a real one where it changes no extent."""
    if np.isfinite(cloud.xyz.sum()):
        return cloud.xyz
    finite = np.isfinite(cloud.xyz).all(axis=1)
    columns["withheld"] = ~finite | (cloud.fields.get("withheld", 0) != 0)
    return np.where(finite[:, None], cloud.xyz, cloud.xyz[finite.argmax()] if finite.any() else 0.0)
