"""A PLY header, and where each element's data lies. Faces are measured, never parsed."""

import re
import struct
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from protopoint.errors import FileError
from protopoint.io.output import ByteOrder
from protopoint.io.scans import check_count, count_records
from protopoint.support.safe_text import decoded

BYTE_ORDERS: dict[str, ByteOrder] = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
TYPE_NAMES = {
    "int8": "char", "uint8": "uchar", "int16": "short", "uint16": "ushort", "int32": "int", "uint32": "uint",
    "float32": "float", "float64": "double",
}  # fmt: skip
_NUMPY_NAMES = {ply: numpy for numpy, ply in TYPE_NAMES.items()}
MAX_HEADER_BYTES = 1 << 20


@dataclass
class PlyElement:
    name: str
    count: int
    lines: list[str]  # its part of the header
    types: dict[str, np.dtype] = field(default_factory=dict)
    length_types: dict[str, np.dtype] = field(default_factory=dict)  # of the properties that are lists


@dataclass
class PlyHeader:
    encoding: str
    comments: list[str]  # whole lines
    elements: list[PlyElement]
    size: int  # in bytes


def parse_header(path: Path, content: np.ndarray) -> PlyHeader:
    start = content[:MAX_HEADER_BYTES].tobytes()
    end = re.search(rb"^end_header[ \t]*\r?(\n|\Z)", start, re.MULTILINE)
    if not re.match(rb"(\xef\xbb\xbf)?ply\s", start):
        raise FileError(f"{path}: not a PLY file")
    if end is None:
        raise FileError(f"{path}: truncated: its header has no end_header line that ends in LF")
    header = PlyHeader("", [], [], end.end())

    def dtype(name: str) -> np.dtype:
        return np.dtype(_NUMPY_NAMES.get(name, name)).newbyteorder(BYTE_ORDERS[header.encoding])

    for number, raw in enumerate(start[: end.start()].split(b"\n")[1:], 2):
        line = raw.strip().decode("latin-1")  # which carries its bytes to the output unchanged
        match decoded(raw.strip()).split():
            case []:
                pass
            case ["format", encoding, _] if encoding in BYTE_ORDERS:
                header.encoding = encoding
            case ["comment" | "obj_info", *_]:
                header.comments.append(line)
            case ["element", name, count] if count.isdecimal() and header.encoding:
                header.elements.append(PlyElement(name, int(count), [line]))
            case ["property", *kinds, name] if header.elements and _is_property(kinds):
                element = header.elements[-1]
                if name in element.types:
                    raise FileError(f"{path}: line {number} declares {name!r} a second time")
                element.lines.append(line)
                element.types[name] = dtype(kinds[-1])
                if kinds[0] == "list":
                    element.length_types[name] = dtype(kinds[1])
            case _:
                raise FileError(f"{path}: line {number} of the header is not PLY: {line[:60]!r}")
    return header


def _is_property(kinds: list[str]) -> bool:
    types = kinds[1:] if len(kinds) == 3 and kinds[0] == "list" else kinds if len(kinds) == 1 else [""]
    return all(name in TYPE_NAMES or name in _NUMPY_NAMES or name in ("int64", "uint64") for name in types)


def element_ends(path: Path, header: PlyHeader, body: np.ndarray) -> list[int]:
    """Where each element ends in `body`. Where there are only vertices, their count is put right."""
    line_ends = _line_ends(body) if header.encoding == "ascii" else None
    filled = [element for element in header.elements if element.count or element.name == "vertex"]
    if [element.name for element in filled] == ["vertex"]:
        vertex = filled[0]
        if line_ends is not None:
            check_count(path, len(line_ends) - 1, vertex.count)
            vertex.count = len(line_ends) - 1
        elif not vertex.length_types:
            vertex.count = count_records(path, body, sum(t.itemsize for t in vertex.types.values()), vertex.count)
    ends, row = [0], 0
    for element in header.elements:
        row += element.count
        if line_ends is None:
            ends.append(_binary_end(element, body, ends[-1]))
        else:
            ends.append(int(line_ends[row]) if row < len(line_ends) else len(body) + 1)
        if ends[-1] > len(body):
            raise FileError(f"{path}: truncated: too short for its {element.count:,} {element.name} records")
    if any(line[:1] != b"#" for line in body[ends[-1] :].tobytes().strip(b"\0\x1a \t\r\n").splitlines()):
        counts = " and ".join(f"{element.count:,} {element.name}" for element in filled)
        raise FileError(f"{path}: damaged: it holds more than the {counts} records that its header counts")
    return ends[1:]


def _line_ends(body: np.ndarray) -> np.ndarray:
    """0, then the end of each line that isn't blank or a remark."""
    ends = np.flatnonzero(body == ord("\n")) + 1
    if len(body) and body[-1] != ord("\n"):
        ends = np.append(ends, len(body))
    starts = np.append(0, ends)[:-1]
    filled = body[starts] > ord(" ")
    if not filled.all():  # some lines are blank or indented
        filled = np.maximum.reduceat(body, starts) > ord(" ")
    return np.append(0, ends[filled & (body[starts] != ord("#"))])


def _binary_end(element: PlyElement, body: np.ndarray, start: int) -> int:
    if not element.length_types:
        return start + element.count * sum(dtype.itemsize for dtype in element.types.values())
    beyond = len(body) + 1
    if start + element.count > len(body):
        return beyond

    def step(at: int) -> tuple[int, list[slice]]:
        lengths = []
        for name, dtype in element.types.items():
            count = 1
            if (length := element.length_types.get(name)) is not None:
                count = max(0, int(struct.unpack_from(length.str[0].strip("|") + length.char, body.data, at)[0]))
                lengths.append(slice(at - start, at - start + length.itemsize))
                at += length.itemsize
            at += count * dtype.itemsize
        return at, lengths

    try:
        if element.count:  # in most meshes every face has as many corners as the first
            first_end, lengths = step(start)
            end = start + element.count * (first_end - start)
            if end <= len(body):
                rows = body[start:end].reshape(element.count, -1)
                if all((rows[:, length] == rows[0, length]).all() for length in lengths):
                    return end
        end = start
        for _ in range(element.count):
            end = step(end)[0]
    except struct.error:
        return beyond
    return end
