"""The dimensions after a LAS point's standard ones, and the 192-byte descriptors that name them."""

from dataclasses import dataclass, replace

import numpy as np
from laspy.extradims import get_id_for_extra_dim_type
from laspy.vlrs.known import ExtraBytesStruct

from protopoint.io.output import free_name

DESCRIPTOR_BYTES = 192
NAME_BYTES = 32
MAX_DIMENSIONS = 65535 // DESCRIPTOR_BYTES


@dataclass(frozen=True)
class Extra:
    name: str
    descriptor: bytes

    @classmethod
    def new(cls, name: str, dtype: np.dtype, description: str = "") -> "Extra":
        fields = ExtraBytesStruct.from_buffer_copy(bytes(DESCRIPTOR_BYTES))
        fields.data_type, fields.description = get_id_for_extra_dim_type(dtype), description.encode()
        return cls("", bytes(fields)).renamed(name)

    @property
    def _fields(self) -> ExtraBytesStruct:
        return ExtraBytesStruct.from_buffer_copy(self.descriptor)

    @property
    def dtype(self) -> np.dtype:
        return self._fields.dtype()

    @property
    def scaling(self) -> tuple[np.ndarray, np.ndarray] | None:
        fields = self._fields
        if fields.data_type == 0 or not (fields.scale or fields.offset):  # type 0 uses these bits for its size
            return None
        return np.array(fields.scale or [1.0]), np.array(fields.offset or [0.0])

    @property
    def no_data(self) -> np.ndarray | None:
        return self._fields.no_data if self._fields.data_type else None

    def renamed(self, name: str) -> "Extra":
        if name == self.name:
            return self
        fields = self._fields
        fields.name = name.encode()[:NAME_BYTES].decode(errors="ignore").encode()
        return replace(self, name=name, descriptor=bytes(fields))


def parse_extras(records: list[bytes], size: int, taken: set[str]) -> list[Extra]:
    """Dimensions that fill exactly `size` bytes.

    The standard allows one record, but each tool in a chain may append its own, and some describe nothing.
    """
    extras: dict[str, Extra] = {}
    for record in dict.fromkeys(records):
        for start in range(0, len(record) - DESCRIPTOR_BYTES + 1, DESCRIPTOR_BYTES):
            descriptor = record[start : start + DESCRIPTOR_BYTES]
            name = ExtraBytesStruct.from_buffer_copy(descriptor).name.decode(errors="replace")
            extra = Extra(name, descriptor).renamed(free_name(name or "unnamed", {*taken, *extras}))
            if 0 < extra.dtype.itemsize <= size:
                extras[extra.name] = extra
                size -= extra.dtype.itemsize
    names = [free_name(f"extra_byte_{index}", extras) for index in range(size)]
    return [*extras.values(), *(Extra.new(name, np.dtype("u1")) for name in names)]
