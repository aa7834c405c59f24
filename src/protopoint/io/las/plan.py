"""What goes into each dimension of an output LAS file, and the header that describes it."""

import datetime
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...cloud import PointCloud
from ...errors import FileError
from ...result import Result
from .. import output
from ..output import Columns
from .extra_bytes import MAX_DIMENSIONS, NAME_BYTES, Extra
from .fields import CORE, LasFields, Layout
from .georeference import declare_crs
from .grid import choose_grid
from .header import EXTRA_BYTES, FIXED, LASZIP, WKT_BIT, Header, Record
from .reader import layout_of

_WIDER_FORMAT = {0: 6, 1: 6, 2: 7, 3: 7, 4: 9, 5: 10}  # the same dimensions, with class codes above 31
_DEGREES_PER_SCAN_STEP = 0.006
_DESCRIPTIONS = {
    "nearest_class": "Best known class",
    "confidence": "Confidence, 0 to 100",
    "unknown_score": "Higher is less familiar",
    "instance": "Object id, 0 for none",
    "input_class": "Class before segmenting",
}


@dataclass(frozen=True)
class Content:
    """One chunk, sorted into dimensions."""

    layout: Layout
    xyz: np.ndarray  # all finite
    columns: Columns  # to store, by dimension
    records: np.ndarray | None  # the input's records, whose first `shared_bytes` are copied as they are
    shared_bytes: int


def point_format_for(cloud: PointCloud, result: Result | None) -> int:
    if not isinstance(cloud.source, Header):
        return 6 if cloud.rgb is None else 8 if "nir" in cloud.fields else 7
    point_format = cloud.source.point_format
    label = result.label if result is not None else cloud.label if cloud.asprs else None
    # Every code that the model could give counts, since later chunks have yet to be seen.
    codes = [] if result is None else [*result.classes.codes, result.classes.unknown_code]
    new_colour = cloud.rgb is not None and point_format in (0, 1, 4, 6, 9)
    if point_format < 6 and (new_colour or max([0 if label is None else label.max(initial=0), *codes]) > 31):
        point_format = _WIDER_FORMAT[point_format]
    return {6: 7, 9: 10}[point_format] if new_colour else point_format


def content_of(path: Path, cloud: PointCloud, result: Result | None, point_format: int) -> Content:
    standard = Layout(point_format, [])
    known = layout_of(path, cloud.source).extras if isinstance(cloud.source, Header) else {}
    fields = cloud.fields if isinstance(cloud.fields, LasFields) else None
    # With labels in another dimension and nothing to replace it, the classification is just a field.
    plain_classification = (
        result is None and isinstance(cloud.source, Header) and "classification" in cloud.fields
    )
    taken = {*standard.dtype.names, *CORE}.difference(standard.standard)  # type: ignore[misc]
    rest = output.attributes_of(cloud, result, taken if plain_classification else {*taken, "classification"})

    def unchanged(name: str) -> bool:
        return fields is not None and (name in fields or fields.lent.get(name) is rest.inputs[name])

    in_place = fields is not None and fields.layout.point_format == point_format
    columns = _core_columns(cloud, standard, fields.lent if fields and in_place else {})
    extras: list[Extra] = []
    new: Columns = {n: v for n, v in columns.items() if n not in standard.standard}
    shared = standard.standard_size if in_place else 0
    order = {name: index for index, name in enumerate(known)}
    for name, old in sorted(rest.kept.items(), key=lambda names: order.get(names[1], len(order))):
        if old in known and (stored := _stored(known[old], old, rest, fields, unchanged(old))) is not None:
            extras.append(known[old].renamed(name))
            if fields and unchanged(old) and fields.layout.dtype.fields[old][1] == shared:  # type: ignore[index]
                shared += known[old].dtype.itemsize
            else:
                columns[name] = stored
        elif name in standard.standard and in_place and unchanged(old):
            continue
        elif name in standard.standard and name not in CORE and holds(standard, name, rest.inputs[old]):
            columns[name] = rest.inputs[old]
        elif (
            name == "scan_angle_rank"
            and "scan_angle" not in rest.kept
            and output.fits(rest.inputs[old], -128, 127)
        ):
            columns["scan_angle"] = np.rint(rest.inputs[old] / _DEGREES_PER_SCAN_STEP)
        else:
            new[output.free_name(name, {*standard.standard, *new})] = rest.inputs[old]

    ours = dict(rest.ours)
    if (label := ours.pop("label", None if plain_classification else cloud.label)) is not None:
        output.check_fits(path, "class code", label, 0, standard.standard["classification"].max)
        columns["classification"] = label
    for name, values in output.single_columns(new | ours).items():
        columns[name] = output.storable(path, name, values)
        extras.append(Extra.new(name, columns[name].dtype, _DESCRIPTIONS.get(name, "")))
    xyz = _finite_positions(cloud, columns)
    return Content(
        Layout(point_format, extras), xyz, columns, fields.records if fields and in_place else None, shared
    )


def holds(layout: Layout, name: str, values: np.ndarray) -> bool:
    """Whether a standard dimension can take these values as they are."""
    dimension = layout.standard[name]
    if values.ndim != 1 or values.dtype.kind not in "iufb":
        return False
    if name not in layout.bits and layout.dtype[name].kind == "f":
        return np.can_cast(values.dtype, layout.dtype[name])
    return output.fits(values, dimension.min, dimension.max)


def _stored(
    extra: Extra, name: str, rest: output.Attributes, fields: LasFields | None, unchanged: bool
) -> np.ndarray | None:
    """A field as its own descriptor stores it, or None if it no longer can."""
    if fields and unchanged:
        return fields.records[name]
    values = rest.inputs[name]
    if values.shape[1:] != extra.dtype.shape or values.dtype.kind not in "iufb":
        return None
    if extra.scaling:
        values = (values - extra.scaling[1]) / extra.scaling[0]
        values = values if extra.dtype.base.kind == "f" else np.rint(values)
    with np.errstate(invalid="ignore", over="ignore"):
        stored = values.astype(extra.dtype.base)
    return stored if np.array_equal(stored, values, equal_nan=True) else None


def _core_columns(cloud: PointCloud, standard: Layout, lent: Columns) -> Columns:
    """Colour, intensity and returns. What its dimension can't hold exactly is also kept as `input_<name>`."""
    columns: Columns = {}
    for name in ("intensity", "return_number", "number_of_returns"):
        values = getattr(cloud, name)
        if values is None:
            if name != "intensity":
                columns[name] = np.broadcast_to(np.uint8(1), len(cloud))
        elif name == "intensity" and values is lent.get(name):
            continue
        elif holds(standard, name, values):
            columns[name] = values
        else:
            columns[output.free_name(f"input_{name}", cloud.fields)] = values
            if name == "intensity" and (brightness := cloud.brightness()) is not None:
                columns[name] = np.rint(brightness * (65535 / max(float(brightness.max()), 1e-30)))
    if cloud.rgb is not None and cloud.rgb is not lent.get("red"):
        rgb = cloud.rgb
        if not (isinstance(cloud.source, Header) and rgb.dtype == np.uint16):  # LAS colour is 16-bit
            gain = 65535 / (cloud.find_traits().white or 65535)
            rgb = (
                rgb * np.uint16(257)
                if rgb.dtype == np.uint8
                else np.nan_to_num(rgb * gain).round().clip(0, 65535)
            )
        columns |= zip(("red", "green", "blue"), rgb.T, strict=True)
    return columns


def _finite_positions(cloud: PointCloud, columns: Columns) -> np.ndarray:
    """LAS has no NaN, so such a point is withheld, on top of a real one where it changes no extent."""
    if np.isfinite(cloud.xyz.sum()):
        return cloud.xyz
    finite = np.isfinite(cloud.xyz).all(axis=1)
    columns["withheld"] = ~finite | (cloud.fields.get("withheld", 0) != 0)
    return np.where(finite[:, None], cloud.xyz, cloud.xyz[finite.argmax()] if finite.any() else 0.0)


def header_for(path: Path, cloud: PointCloud, content: Content) -> Header:
    """The input's header where it has one, less the records that describe its old bytes."""

    def still_true(records: list[Record]) -> list[Record]:
        stale = (LASZIP, EXTRA_BYTES, (b"LAStools", 30))  # the last is a spatial index, like COPC's
        return [r for r in records if r.kind not in stale and r.kind[0] not in (b"copc", b"entwine")]

    source, layout = cloud.source, content.layout
    if isinstance(source, Header):
        header = replace(
            source, fixed=source.fixed.copy(), vlrs=still_true(source.vlrs), evlrs=still_true(source.evlrs)
        )
    else:
        header, today = Header(np.zeros((), FIXED)), datetime.date.today()
        start = {"signature": b"LASF", "major": 1, "system": b"OTHER", "software": b"protopoint"}
        for name, value in (
            start | {"day": today.timetuple().tm_yday, "year": today.year, "encoding": WKT_BIT}
        ).items():
            header.fixed[name] = value
        header.fixed["scales"], header.fixed["offsets"] = choose_grid(path, cloud, content.xyz)
    header.fixed["point_format"], header.fixed["record_size"] = layout.point_format, layout.dtype.itemsize
    header.fixed["minor"] = max(int(header.fixed["minor"]), 4 if layout.point_format >= 6 else 0)
    declare_crs(header, cloud.crs, cloud.coordinate_units if cloud.units else None)

    if len(layout.extras) > MAX_DIMENSIONS:
        raise FileError(f"{path}: LAS holds {MAX_DIMENSIONS} extra fields, not {len(layout.extras)}")
    if len({name.encode()[:NAME_BYTES] for name in layout.extras}) < len(layout.extras):
        raise FileError(
            f"{path}: LAS cuts field names at {NAME_BYTES} bytes, which makes two of these the same"
        )
    if layout.extras:
        descriptors = b"".join(extra.descriptor for extra in layout.extras.values())
        header.vlrs.append(Record(*EXTRA_BYTES, descriptors, b"Extra bytes"))
    return header
