"""What goes into each dimension of an output LAS file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from protopoint.cloud import PointCloud
from protopoint.io import output
from protopoint.io.las.core import core_columns, finite_positions, holds
from protopoint.io.las.extra_bytes import Extra
from protopoint.io.las.fields import CORE, LasFields, Layout
from protopoint.io.las.header import Header
from protopoint.io.las.reader import layout_of
from protopoint.io.output import Columns
from protopoint.result import Result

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
    plain_classification = result is None and isinstance(cloud.source, Header) and "classification" in cloud.fields
    taken = {*standard.dtype.names, *CORE}.difference(standard.standard)  # type: ignore[misc]
    rest = output.attributes_of(cloud, result, taken if plain_classification else {*taken, "classification"})

    def unchanged(name: str) -> bool:
        return fields is not None and (name in fields or fields.lent.get(name) is rest.inputs[name])

    in_place = fields is not None and fields.layout.point_format == point_format
    columns = core_columns(cloud, standard, fields.lent if fields and in_place else {})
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
        elif name == "scan_angle_rank" and "scan_angle" not in rest.kept and output.fits(rest.inputs[old], -128, 127):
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
    xyz = finite_positions(cloud, columns)
    return Content(Layout(point_format, extras), xyz, columns, fields.records if fields and in_place else None, shared)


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
