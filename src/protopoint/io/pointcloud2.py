"""ROS's sensor_msgs/PointCloud2. A message may come from a bag or from a live node: only its fields are read."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from protopoint.errors import FileError
from protopoint.io.columns import AXES, cloud_from_columns, columns_of, packed_colour, unpack_colour
from protopoint.io.options import ReadOptions
from protopoint.io.output import free_name
from protopoint.io.placing import place
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

TYPE = "sensor_msgs/msg/PointCloud2"
_DATATYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}  # PointField's constants
# What is added to each point. The label has 32 bits, as in PCL's point types.
_ADDED = {"label": 6, "instance": 6, "unknown_score": 7, "nearest_class": 4, "confidence": 2}
_PADDING = "_", ""  # the names of fields that hold nothing
_ALIGNMENT = 8  # bytes


class Field(NamedTuple):
    name: str
    offset: int
    datatype: int
    values: int = 1


class Points2(NamedTuple):
    """The parts of a message that change when fields are added."""

    fields: list[Field]
    point_step: int
    data: np.ndarray  # bytes


def cloud_of(message: Any, options: ReadOptions | None = None, name: str = "sweep") -> PointCloud:
    """All its points and fields, row by row."""
    options, fields = options or ReadOptions(), _fields_of(message, name)
    points = _point_bytes(message, name)
    columns = columns_of(_records(points, fields, message.is_bigendian))
    if not len(points):  # a filter that leaves no point may name no field either
        columns = dict.fromkeys(AXES, np.zeros(0)) | columns
    if packed := packed_colour(columns):
        unpack_colour(columns, packed)
    return place(cloud_from_columns(Path(name), columns, options), options)


def with_result(message: Any, result: Result) -> Points2:
    """Each point's own bytes, and then the result's fields. One that has such a name already becomes input_<name>."""
    own, fields = _point_bytes(message, "sweep"), _fields_of(message, "sweep")
    taken = {*_ADDED, *(field.name for field in fields)}
    fields = [field._replace(name=free_name(field.name, taken)) if field.name in _ADDED else field for field in fields]
    added, end = [], _aligned(message.point_step)
    for name, datatype in _ADDED.items():
        added.append(Field(name, end, datatype))
        end += np.dtype(_DATATYPES[datatype]).itemsize
    data = np.zeros((len(own), _aligned(end)), np.uint8)
    data[:, : message.point_step] = own
    records = _records(data, added, message.is_bigendian)
    for name in _ADDED:
        records[name] = getattr(result, name)
    return Points2(fields + added, data.shape[1], data.reshape(-1))


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def _fields_of(message: Any, name: str) -> list[Field]:
    """Without padding. Some drivers leave a count at 0."""
    named = [one for one in message.fields if one.name not in _PADDING]
    fields = [Field(one.name, one.offset, one.datatype, one.count or 1) for one in named]
    if len({field.name for field in fields}) < len(fields):
        raise FileError(f"{name}: is damaged: two of its fields have the same name")
    for field in fields:
        size = np.dtype(_DATATYPES.get(field.datatype, "V1")).itemsize * field.values
        if field.datatype not in _DATATYPES or field.offset + size > message.point_step:
            raise FileError(f"{name}: is damaged: its field {field.name!r} has no known type, or lies outside a point")
    return fields


def _point_bytes(message: Any, name: str) -> np.ndarray:
    """A row for each point, without the padding that may end each of the message's rows."""
    data, used = np.frombuffer(message.data, np.uint8), message.width * message.point_step
    row_step = max(message.row_step, used) if message.height > 1 else used
    if len(data) < message.height * row_step:
        raise FileError(f"{name}: is damaged: it has {len(data):,} bytes for {message.width * message.height:,} points")
    rows = data[: message.height * row_step].reshape(message.height, row_step)[:, :used]
    return np.ascontiguousarray(rows).reshape(message.width * message.height, message.point_step)


def _records(points: np.ndarray, fields: list[Field], is_big_endian: bool) -> np.ndarray:
    order = ">" if is_big_endian else "<"
    formats = [(order + _DATATYPES[field.datatype], (field.values,) * (field.values > 1)) for field in fields]
    names, offsets = [field.name for field in fields], [field.offset for field in fields]
    layout = np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": points.shape[1]})
    return np.ndarray(len(points), layout, points)
