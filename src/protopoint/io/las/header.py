"""A LAS header and its records, kept as bytes.

laspy's own header re-encodes the records that it knows, can't write LAS 1.0, drops LAS 1.3's waveforms, and
allocates whatever a damaged header claims.
"""

import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from protopoint.errors import FileError

FIXED = np.dtype([
    ("signature", "S4"), ("source_id", "<u2"), ("encoding", "<u2"), ("guid", "V16"), ("major", "u1"),
    ("minor", "u1"), ("system", "S32"), ("software", "S32"), ("day", "<u2"), ("year", "<u2"),
    ("header_size", "<u2"), ("points_start", "<u4"), ("vlr_count", "<u4"), ("point_format", "u1"),
    ("record_size", "<u2"), ("legacy_count", "<u4"), ("legacy_by_return", "<u4", 5), ("scales", "<f8", 3),
    ("offsets", "<f8", 3), ("max_min", "<f8", (3, 2)),
    ("waveform_start", "<u8"),  # from 1.3
    ("evlr_start", "<u8"), ("evlr_count", "<u4"), ("count", "<u8"), ("by_return", "<u8", 15),  # from 1.4
])  # fmt: skip
COMPRESSED_BIT = 0x80  # of the point format
STANDARD_TIME_BIT, WAVEFORM_FILE_BIT, WKT_BIT = 0x01, 0x04, 0x10  # of the global encoding
WAVEFORM_BITS = 0x06  # inside the file, or beside it
SOFTWARE = b"protopoint"
MAX_VLR_BYTES = 65535
MAX_RECORDS = 100_000
_VLR, _EVLR = struct.Struct("<H16sHH32s"), struct.Struct("<H16sHQ32s")

LASZIP = (b"laszip encoded", 22204)
COPC_INFO = (b"copc", 1)
EXTRA_BYTES = (b"LASF_Spec", 4)
WAVEFORMS = (b"LASF_Spec", 65535)
WKT = (b"LASF_Projection", 2112)
GEO_KEYS = (b"LASF_Projection", 34735)


@dataclass(frozen=True)
class Vlr:
    user: bytes
    number: int
    data: bytes
    description: bytes = b""
    reserved: int = 0

    @property
    def kind(self) -> tuple[bytes, int]:
        return self.user.partition(b"\0")[0], self.number

    def packed(self, extended: bool = False) -> bytes:
        layout = _EVLR if extended else _VLR
        return layout.pack(self.reserved, self.user, self.number, len(self.data), self.description) + self.data


@dataclass(eq=False)
class LasHeader:
    fixed: np.ndarray  # one FIXED, zero where the version is too old for a field
    vlrs: list[Vlr] = field(default_factory=list)
    evlrs: list[Vlr] = field(default_factory=list)
    after_header: bytes = b""
    after_vlrs: bytes = b""
    waveforms: bytes = b""  # LAS 1.3 has them after the points, and no other extended record

    @property
    def point_format(self) -> int:
        return int(self.fixed["point_format"]) & 0x3F

    @property
    def compressed(self) -> bool:
        return bool(self.fixed["point_format"] & COMPRESSED_BIT)

    @property
    def count(self) -> int:
        return int(self.fixed["count"]) or int(self.fixed["legacy_count"])

    @property
    def grid(self) -> tuple[list[float], list[float]]:
        """Scales and offsets."""
        return self.fixed["scales"].tolist(), self.fixed["offsets"].tolist()

    @property
    def standard_size(self) -> int:
        return 227 if self.fixed["minor"] < 3 else 235 if self.fixed["minor"] == 3 else FIXED.itemsize

    @property
    def description(self) -> str:
        kind = "COPC" if self.find(COPC_INFO) else "LAZ" if self.compressed else "LAS"
        return f"{kind} 1.{self.fixed['minor']}, point format {self.point_format}"

    def find(self, kind: tuple[bytes, int]) -> list[bytes]:
        return [record.data for record in (*self.vlrs, *self.evlrs) if record.kind == kind]

    def select(self, index: np.ndarray | slice) -> "LasHeader":
        return self

    def move_to_1_4(self) -> None:
        """Bits of the global encoding that the old version didn't define are about to mean something."""
        self.fixed["encoding"] &= {0: 0, 1: 0, 2: 0x01, 3: 0x0F}.get(int(self.fixed["minor"]), 0xFFFF)
        self.fixed["minor"] = max(4, int(self.fixed["minor"]))

    def packed(self) -> bytes:
        """Everything before the points."""
        rest = self.after_header + b"".join(record.packed() for record in self.vlrs) + self.after_vlrs
        self.fixed["header_size"] = self.standard_size + len(self.after_header)
        self.fixed["points_start"], self.fixed["vlr_count"] = self.standard_size + len(rest), len(self.vlrs)
        return self.fixed.tobytes()[: self.standard_size] + rest


def read_header(path: Path, file: BinaryIO) -> LasHeader:
    start, size = file.read(FIXED.itemsize), path.stat().st_size
    if start[:4] != b"LASF":
        raise FileError(f"{path}: {'not a LAS or LAZ file' if start else 'is empty'}")
    raw = bytearray(start.ljust(FIXED.itemsize, b"\0"))
    header = LasHeader(np.frombuffer(raw, FIXED).reshape(()))
    fixed, standard = header.fixed, header.standard_size
    raw[standard:] = bytes(FIXED.itemsize - standard)
    points_start = int(fixed["points_start"])
    if not standard <= fixed["header_size"] <= points_start <= size:
        raise FileError(f"{path}: truncated or damaged: its header claims {points_start:,} bytes of {size:,}")
    if header.point_format > 10:
        raise FileError(f"{path}: point format {header.point_format} is not one of LAS's 0 to 10")
    if not (np.isfinite([fixed["scales"], fixed["offsets"]]).all() and fixed["scales"].all()):
        raise FileError(f"{path}: damaged: its scales or offsets are not usable numbers")

    file.seek(standard)
    header.after_header = file.read(int(fixed["header_size"]) - standard)
    header.vlrs = _read_records(path, file, int(fixed["vlr_count"]), _VLR, points_start)
    header.after_vlrs = file.read(points_start - file.tell())
    if fixed["evlr_count"]:
        file.seek(min(int(fixed["evlr_start"]), size))
        header.evlrs = _read_records(path, file, int(fixed["evlr_count"]), _EVLR, size)
    elif points_start <= fixed["waveform_start"] <= size - _EVLR.size:
        file.seek(int(fixed["waveform_start"]))
        header.waveforms = file.read()
    return header


def _read_records(path: Path, file: BinaryIO, count: int, layout: struct.Struct, end: int) -> list[Vlr]:
    records: list[Vlr] = []
    while len(records) < count <= MAX_RECORDS and file.tell() + layout.size <= end:
        reserved, user, number, length, description = layout.unpack(file.read(layout.size))
        if file.tell() + length > end:
            break
        records.append(Vlr(user, number, file.read(length), description, reserved))
    if len(records) < count:
        raise FileError(f"{path}: truncated or damaged: it has no room for its {count:,} header records")
    return records
