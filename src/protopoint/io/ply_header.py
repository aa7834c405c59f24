"""A PLY header, and where each element's data lies. Faces are measured, never parsed."""

import re
import struct
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from protopoint.errors import FileError
from protopoint.io.output import ByteOrder

BYTE_ORDERS: dict[str, ByteOrder] = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
TYPE_NAMES = {
    "int8": "char", "uint8": "uchar", "int16": "short", "uint16": "ushort", "int32": "int", "uint32": "uint",
    "float32": "float", "float64": "double",
}  # fmt: skip
_NUMPY_NAMES = {ply: numpy for numpy, ply in TYPE_NAMES.items()}
MAX_HEADER_BYTES = 1 << 20


@dataclass
class Element:
    name: str
    count: int
    lines: list[str]  # its part of the header
    types: dict[str, np.dtype] = field(default_factory=dict)
    length_types: dict[str, np.dtype] = field(default_factory=dict)  # of the properties that are lists


@dataclass
class Header:
    encoding: str
    comments: list[str]  # whole lines
    elements: list[Element]
    size: int  # in bytes


def parse_header(path: Path, content: np.ndarray) -> Header:
    start = content[:MAX_HEADER_BYTES].tobytes()
    end = re.search(rb"^end_header[ \t]*\r?(\n|\Z)", start, re.MULTILINE)
    if not re.match(rb"(\xef\xbb\xbf)?ply\s", start):
        raise FileError(f"{path}: not a PLY file")
    if end is None:
        raise FileError(f"{path}: truncated: its header has no end_header line that ends in LF")
    header = Header("", [], [], end.end())

    def dtype(name: str) -> np.dtype:
        return np.dtype(_NUMPY_NAMES.get(name, name)).newbyteorder(BYTE_ORDERS[header.encoding])

    # Latin-1 carries a comment's bytes through unchanged, whatever their encoding.
    for number, line in enumerate(start[: end.start()].decode("latin-1").split("\n")[1:], 2):
        line = line.strip(" \t\r")
        match line.split():
            case []:
                pass
            case ["format", encoding, _] if encoding in BYTE_ORDERS:
                header.encoding = encoding
            case ["comment" | "obj_info", *_]:
                header.comments.append(line)
            case ["element", name, count] if count.isdecimal() and header.encoding:
                header.elements.append(Element(name, int(count), [line]))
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


def element_ends(path: Path, header: Header, body: np.ndarray) -> list[int]:
    """Where each element ends in `body`."""
    if header.encoding == "ascii":
        line_ends = _line_ends(body)
        rows = np.cumsum([element.count for element in header.elements], dtype=object)
        ends = [int(line_ends[row]) if row < len(line_ends) else len(body) + 1 for row in rows]
    else:
        ends = []
        for element in header.elements:
            ends.append(_binary_end(element, body, ends[-1] if ends else 0))
    for element, end in zip(header.elements, ends, strict=True):
        if end > len(body):
            raise FileError(f"{path}: truncated: too short for its {element.count:,} {element.name} records")
    return ends


def _line_ends(body: np.ndarray) -> np.ndarray:
    """0, then the end of each line that isn't blank."""
    ends = np.flatnonzero(body == ord("\n")) + 1
    if len(body) and body[-1] != ord("\n"):
        ends = np.append(ends, len(body))
    starts = np.append(0, ends)[:-1]
    filled = body[starts] > ord(" ")
    if not filled.all():  # some lines are blank or indented
        filled = np.maximum.reduceat(body, starts) > ord(" ")
    return np.append(0, ends[filled])


def _binary_end(element: Element, body: np.ndarray, start: int) -> int:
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
