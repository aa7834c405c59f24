"""What a LAS point record holds: the standard dimensions, then extra ones that 192-byte descriptors name."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import laspy
import numpy as np
from laspy.extradims import get_id_for_extra_dim_type
from laspy.point.dims import COMPOSED_FIELDS
from laspy.vlrs.known import ExtraBytesStruct

from protopoint.errors import FileError
from protopoint.io.las.header import EXTRA_BYTES, LasHeader
from protopoint.io.output import fits, free_name

CORE = ("X", "Y", "Z", "intensity", "return_number", "number_of_returns", "red", "green", "blue")
DESCRIPTOR_BYTES = 192
NAME_BYTES = 32
MAX_DIMENSIONS = 65535 // DESCRIPTOR_BYTES


@dataclass(frozen=True)
class ExtraDimension:
    name: str
    descriptor: bytes

    @classmethod
    def new(cls, name: str, dtype: np.dtype, description: str = "", no_data: float | None = None) -> "ExtraDimension":
        fields = ExtraBytesStruct.from_buffer_copy(bytes(DESCRIPTOR_BYTES))
        fields.data_type, fields.description = get_id_for_extra_dim_type(dtype), description.encode()
        fields.no_data = None if no_data is None else [no_data]
        return cls("", bytes(fields)).renamed(name)

    @property
    def _fields(self) -> ExtraBytesStruct:
        return ExtraBytesStruct.from_buffer_copy(self.descriptor)

    @cached_property
    def dtype(self) -> np.dtype:
        return self._fields.dtype()

    @cached_property
    def scaling(self) -> tuple[np.ndarray, np.ndarray] | None:
        fields = self._fields
        if fields.data_type == 0 or not (fields.scale or fields.offset):  # type 0 uses these bits for its size
            return None
        return np.array(fields.scale or [1.0]), np.array(fields.offset or [0.0])

    @cached_property
    def no_data(self) -> np.ndarray | None:
        """As it is stored, before scale and offset. NaN needs no translating."""
        with np.errstate(invalid="ignore", over="ignore"):
            value = self._fields.no_data if self._fields.data_type else None
        return None if value is None or np.isnan(value).all() else value

    def decode(self, stored: np.ndarray, missing: Any = np.nan) -> np.ndarray:
        values = stored * self.scaling[0] + self.scaling[1] if self.scaling else stored
        too_long_for_floats = values.dtype.name in ("int64", "uint64") and np.isnan(missing)
        if self.no_data is None or too_long_for_floats:
            return values
        return np.where(stored == self.no_data, missing, values)

    def encode(self, values: np.ndarray, missing: Any = np.nan) -> np.ndarray | None:
        """As this descriptor stores them, or None if it can't."""
        if values.shape[1:] != self.dtype.shape or values.dtype.kind not in "iufb":
            return None
        absent = np.isnan(values) | (values == missing)
        if self.scaling:
            values = (values - self.scaling[1]) / self.scaling[0]
            values = values if self.dtype.base.kind == "f" else np.rint(values)
        if self.no_data is not None:
            values = np.where(absent, self.no_data, values)
        with np.errstate(invalid="ignore", over="ignore"):
            stored = values.astype(self.dtype.base)
        return stored if np.array_equal(stored, values, equal_nan=True) else None

    def renamed(self, name: str) -> "ExtraDimension":
        if name == self.name:
            return self
        fields = self._fields
        fields.name = name.encode()[:NAME_BYTES].decode(errors="ignore").encode()
        return replace(self, name=name, descriptor=bytes(fields))


class PointFormat:
    """A point format with its extra dimensions."""

    def __init__(self, number: int, extras: list[ExtraDimension]) -> None:
        standard = laspy.PointFormat(number)
        self.number, self.standard_size = number, standard.size
        self.extras = {extra.name: extra for extra in extras}
        self.standard = {dimension.name: dimension for dimension in standard.dimensions}
        self.dtype = np.dtype([*standard.dtype().descr, *((extra.name, extra.dtype) for extra in extras)])
        composed = COMPOSED_FIELDS[number].items()
        self.bits = {part.name: (byte, part.mask) for byte, parts in composed for part in parts}

    @classmethod
    def of(cls, path: Path, header: LasHeader) -> "PointFormat":
        standard = laspy.PointFormat(header.point_format)
        spare = int(header.fixed["record_size"]) - standard.size
        if spare < 0:
            raise FileError(f"{path}: damaged: its records are too short for point format {standard.id}")
        taken = {*CORE, *standard.dimension_names, *standard.dtype().names}
        return cls(standard.id, _parse_extras(header.find(EXTRA_BYTES), spare, taken))

    def holds(self, name: str, values: np.ndarray) -> bool:
        """Whether a standard dimension can take these values as they are."""
        if values.ndim != 1:
            return False
        if name in self.bits or self.dtype[name].kind != "f":
            return fits(values, self.standard[name].min, self.standard[name].max)
        exact = 2 ** (np.finfo(self.dtype[name]).nmant + 1)
        return np.can_cast(values.dtype, self.dtype[name]) if values.dtype.kind == "f" else fits(values, -exact, exact)

    def get(self, records: np.ndarray, name: str, missing: Any = np.nan) -> np.ndarray:
        if name in self.bits:
            byte, mask = self.bits[name]
            values = records[byte].copy()  # arithmetic is several times faster once they lie side by side
            values &= mask
            return values >> _shift(mask) if _shift(mask) else values
        return self.extras[name].decode(records[name], missing) if name in self.extras else records[name]

    def put(self, records: np.ndarray, name: str, values: np.ndarray) -> None:
        """The caller has checked that the values fit."""
        if name in self.bits:
            byte, mask = self.bits[name]
            records[byte] = (records[byte].copy() & (0xFF ^ mask)) | (values.astype(np.uint8) * (mask & -mask))
        else:
            records[name] = values


def byte_range(records: np.ndarray, part: slice) -> np.ndarray:
    """These bytes of each record as one item, which NumPy copies much faster than a row of bytes."""
    start, stop, _ = part.indices(records.itemsize)
    layout = {"names": ["part"], "formats": [f"V{stop - start}"], "offsets": [start], "itemsize": records.itemsize}
    return records.view(np.dtype(layout))["part"]  # type: ignore[call-overload]


def _shift(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


def _parse_extras(records: list[bytes], size: int, taken: set[str]) -> list[ExtraDimension]:
    """Dimensions that fill exactly `size` bytes.

    The standard allows one record, but each tool in a chain may append its own, and some describe nothing.
    """
    extras: dict[str, ExtraDimension] = {}
    for record in dict.fromkeys(records):
        for start in range(0, len(record) - DESCRIPTOR_BYTES + 1, DESCRIPTOR_BYTES):
            descriptor = record[start : start + DESCRIPTOR_BYTES]
            name = ExtraBytesStruct.from_buffer_copy(descriptor).name.decode(errors="replace")
            extra = ExtraDimension(name, descriptor).renamed(free_name(name or "unnamed", {*taken, *extras}))
            if 0 < extra.dtype.itemsize <= size:
                extras[extra.name] = extra
                size -= extra.dtype.itemsize
    names = [free_name(f"extra_byte_{index}", extras) for index in range(size)]
    return [*extras.values(), *(ExtraDimension.new(name, np.dtype("u1")) for name in names)]
