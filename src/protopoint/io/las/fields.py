"""A LAS cloud's `fields`: views of its point records, which the writer can then copy in one block."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from laspy import PointFormat
from laspy.point.dims import COMPOSED_FIELDS

from protopoint.io.las.extra_bytes import Extra

CORE = ("X", "Y", "Z", "intensity", "return_number", "number_of_returns", "red", "green", "blue")


class Layout:
    """A point format with its extra dimensions."""

    def __init__(self, point_format: int, extras: list[Extra]) -> None:
        standard = PointFormat(point_format)
        self.point_format, self.standard_size = point_format, standard.size
        self.extras = {extra.name: extra for extra in extras}
        self.standard = {dimension.name: dimension for dimension in standard.dimensions}
        self.dtype = np.dtype([*standard.dtype().descr, *((extra.name, extra.dtype) for extra in extras)])
        composed = COMPOSED_FIELDS[point_format].items()
        self.bits = {part.name: (byte, part.mask) for byte, parts in composed for part in parts}

    @cached_property
    def scalings(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        return {name: scaling for name, extra in self.extras.items() if (scaling := extra.scaling)}

    def get(self, records: np.ndarray, name: str) -> np.ndarray:
        if name in self.bits:
            byte, mask = self.bits[name]
            return (records[byte] & mask) >> _shift(mask)
        if name in self.scalings:
            scale, offset = self.scalings[name]
            return records[name] * scale + offset
        return records[name]

    def put(self, records: np.ndarray, name: str, values: np.ndarray) -> None:
        """The caller has checked that the values fit."""
        if name in self.bits:
            byte, mask = self.bits[name]
            records[byte] = (records[byte] & (0xFF ^ mask)) | (values.astype(np.uint8) << _shift(mask))
        else:
            records[name] = values


def _shift(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


@dataclass(eq=False)
class LasFields(Mapping[str, np.ndarray]):
    layout: Layout
    records: np.ndarray
    lent: dict[str, np.ndarray]  # by dimension, the arrays that the cloud holds as attributes instead

    def __iter__(self) -> Iterator[str]:
        return (name for name in (*self.layout.standard, *self.layout.extras) if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        held = name in self.layout.standard or name in self.layout.extras
        return held and name not in CORE and name not in self.lent

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self:
            raise KeyError(name)
        values = self.layout.get(self.records, name)
        if values.base is None:  # a change to a computed copy would never reach the file
            values.flags.writeable = False
        return values
