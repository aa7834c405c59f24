"""Which columns an output file gets, under which names, whatever its format."""

from collections import ChainMap
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np

from protopoint.errors import FileError
from protopoint.io.columns import AXES, BLOCK_POINTS, CHANNELS, blocks
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.kept import MEASURED_FIELDS, earlier_fields, input_class_of, written_class_of
from protopoint.vocabulary.result import TAUGHT_FIELD, Result

Columns = dict[str, np.ndarray]
ByteOrder = Literal["<", ">", "="]


@dataclass(frozen=True)
class Attributes:
    """A cloud's attributes other than position, colour, intensity and returns."""

    inputs: Mapping[str, np.ndarray]  # by their names in the input
    kept: dict[str, str]  # output name -> input name
    ours: Columns  # the result's fields, label included; or the cloud's own label, where it has no name


def attributes_of(cloud: PointCloud, result: Result | None, taken: Collection[str]) -> Attributes:
    """An input whose name is ours, or is `taken` by the format, is kept as `input_<name>`."""
    own_name = cloud.column_names.get("label", "label")
    named: Columns = {}
    if cloud.instance is not None:
        named[free_name(cloud.column_names.get("instance", "instance"), cloud.fields)] = cloud.instance
    ours = {} if result is None else _result_columns(cloud, result)
    # What an earlier run wrote is replaced, so that segmenting again doesn't pile up fields.
    again = {} if result is None else earlier_fields(cloud)
    replaced = (
        {*again.values(), "instance", *taken, *{TAUGHT_FIELD}.intersection(ours)}
        if again
        else {"input_class"}.intersection(ours)
    )
    if cloud.label is not None:
        beside_classification = result is None and "classification" in cloud.fields
        if (own_name.lower() != "label" or beside_classification) and own_name not in taken:
            named[own_name] = cloud.label
        elif result is None:
            ours["label"] = cloud.label
        elif "input_class" in cloud.fields and not again:  # otherwise it is the input_class
            named[free_name("input_label", cloud.fields)] = cloud.label

    inputs = ChainMap(named, cloud.fields)  # type: ignore[arg-type]
    reserved = {name.lower() for name in (*ours, *taken)}
    kept: dict[str, str] = {}
    for name in inputs:
        if name not in replaced:
            kept[free_name(f"input_{name}", {*inputs, *kept, *ours}) if name.lower() in reserved else name] = name
    return Attributes(inputs, kept, ours)


def free_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name = f"input_{name}"
    return name


def _result_columns(cloud: PointCloud, result: Result) -> Columns:
    if len(result) != len(cloud):
        raise FileError(f"{cloud.name}: has {len(cloud):,} points, but the result has {len(result):,}")
    code_type = np.min_scalar_type(max(*result.classes.codes, result.classes.unknown_code))
    columns = {
        "label": narrowed(result.label, code_type),
        "nearest_class": narrowed(result.nearest_class, code_type),
        "confidence": narrowed(result.confidence),
        "unknown_score": result.unknown_score.astype(np.float32, copy=False),
        "instance": narrowed(result.instance, np.uint32),
    }
    columns["written_class"] = columns["label"]
    if result.edited is not None and result.taught is not None:
        # Any other code marks a label as the user's, also where the model agrees with it.
        blank, first = result.classes.unknown_code, result.classes.codes[0]
        other = np.where(result.label == blank, first, blank)
        columns["written_class"] = narrowed(np.where(result.edited, other, columns["label"]), code_type)
        columns[TAUGHT_FIELD] = result.taught.astype(np.uint8)
    elif (earlier := written_class_of(cloud, result.classes)) is not None:
        # A user's label goes on differing from this field, which is how the next run knows it too.
        edited = (earlier >= 0) & (cloud.label != earlier) & (cloud.label == result.label)
        columns["written_class"] = narrowed(np.where(edited, earlier, columns["label"]), code_type)
    for name in MEASURED_FIELDS:
        if (values := getattr(result, name)) is not None:
            columns[name] = values.astype(np.float32, copy=False)
    before = input_class_of(cloud) if result.input_class is None else result.input_class
    return columns if before is None else columns | {"input_class": narrowed(before)}


def table_of(
    cloud: PointCloud, result: Result | None, same_format: bool, taken: Collection[str] = (), single: bool = True
) -> Columns:
    """Every column. In the input's own format they keep their spelling; elsewhere they take the usual one.

    Positions are float32 if `single` allows it and that loses nothing.
    """
    xyz = as_single(cloud.xyz) if single else None
    core = dict(zip(AXES, (cloud.xyz if xyz is None else xyz).T, strict=True))
    if cloud.rgb is not None:
        eight_bits = not same_format and cloud.rgb.dtype.kind != "f" and cloud.find_traits().white == 255
        core |= zip(CHANNELS, (narrowed(cloud.rgb) if eight_bits else cloud.rgb).T, strict=True)
    for role in ("intensity", "return_number", "number_of_returns"):
        if getattr(cloud, role) is not None:
            core[role] = getattr(cloud, role)
    if same_format:
        core = {cloud.column_names.get(role, role): values for role, values in core.items()}
    rest = attributes_of(cloud, result, taken={*core, *taken})
    return core | {name: rest.inputs[old] for name, old in rest.kept.items()} | rest.ours


def as_single(xyz: np.ndarray) -> np.ndarray | None:
    """As float32, unless that would change a value."""
    single = np.empty(xyz.shape, np.float32)
    for block in blocks(len(xyz)):
        single[block] = xyz[block]
        if (differ := single[block] != xyz[block]).any() and not np.isnan(xyz[block][differ]).all():
            return None
    return single


def narrowed(values: np.ndarray, at_least: Any = np.uint8) -> np.ndarray:
    """Integers in the smallest type that holds them."""
    if values.dtype == at_least or values.dtype.kind not in "iub":
        return values
    low, high = int(values.min(initial=0)), int(values.max(initial=0))
    for dtype in ("u1", "u2", "u4", "u8") if low >= 0 else ("i1", "i2", "i4"):
        limits = np.iinfo(dtype)
        if limits.min <= low and high <= limits.max and limits.bits >= 8 * np.dtype(at_least).itemsize:
            return values.astype(dtype, copy=False)
    return values


def fits(values: np.ndarray, low: float, high: float) -> bool:
    """Whether all are whole numbers from `low` to `high`."""
    if values.dtype.kind == "f" and not (values == np.rint(values)).all():
        return False
    return values.dtype.kind in "iufb" and (not values.size or low <= values.min() <= values.max() <= high)


def check_fits(path: Path, what: str, values: np.ndarray, low: float, high: float) -> None:
    if not fits(values, low, high):
        worst = values.max() if values.max() > high else values.min()
        raise FileError(f"{path}: {what} {worst} doesn't fit this format, which holds {low} to {high}")


def storable(path: Path, name: str, values: np.ndarray) -> np.ndarray:
    """In one of the number types that binary formats have."""
    if values.dtype.kind not in "iufb":
        raise FileError(f"{path}: can't hold the text in {name!r}; write .csv, or skip it with --columns")
    return values.astype({"bool": "u1", "float16": "f4"}.get(values.dtype.name, values.dtype), copy=False)


def single_columns(columns: Columns) -> Columns:
    """A field with several values a point becomes `name_0`, `name_1` and so on."""
    flat: Columns = {}
    for name, values in columns.items():
        if values.ndim == 1:
            flat[name] = values
        else:
            for index, column in enumerate(values.reshape(len(values), int(np.prod(values.shape[1:]))).T):
                flat[free_name(f"{name}_{index}", columns)] = column
    return flat


def header_words(columns: Columns) -> Columns:
    """Names as single ASCII words, which is all that PLY and PCD headers hold."""
    words: Columns = {}
    for name, values in columns.items():
        word = "".join(letter if "!" <= letter <= "~" else "_" for letter in name) or "field"
        words[word if word == name else free_name(word, {*columns, *words})] = values
    return words


def record_type(columns: Columns, byte_order: ByteOrder = "<") -> np.dtype:
    return np.dtype([(name, v.dtype.newbyteorder(byte_order), v.shape[1:]) for name, v in columns.items()])


def write_records(file: BinaryIO, columns: Columns, byte_order: ByteOrder = "<") -> None:
    """A row for each point, built a block at a time while it is in the cache."""
    buffer = np.empty(BLOCK_POINTS, record_type(columns, byte_order))
    for block in blocks(len(next(iter(columns.values())))):
        records = buffer[: block.stop - block.start]
        for name, values in columns.items():
            records[name] = values[block]
        file.write(records.view(np.uint8).data)
