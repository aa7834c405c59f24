"""LAS's Classification Lookup record: 256 entries, each a class's number and 15 bytes of its name."""

import json
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from protopoint.io.class_names import names_to_write
from protopoint.io.las.header import MAX_VLR_BYTES, SOFTWARE, LasHeader, Vlr
from protopoint.vocabulary.classes import ASPRS_GROUND, ASPRS_NAMES, spelling
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.kept import earlier_fields, input_class_of
from protopoint.vocabulary.result import Result

LOOKUP = (b"LASF_Spec", 0)
_FULL_NAMES = (SOFTWARE, 1)  # JSON, by code: the names that don't fit their entries
_INPUT_LOOKUP = (SOFTWARE, 2)  # the input's own record, which names the codes in `input_class`
_ENTRY = struct.Struct("<B15s")
_CODES = range(256)
_NOT_ASPRS = b"Class names; not ASPRS's codes"  # the record's description, as the standard has no flag for this


def read_class_names(header: LasHeader, kind: tuple[bytes, int] = LOOKUP) -> tuple[dict[int, str], bool]:
    """The names by code, and whether the codes are ASPRS's."""
    record = next((record for record in (*header.vlrs, *header.evlrs) if record.kind == kind), None)
    if record is None:
        return {}, True
    names, full_names = {}, _full_names(header)
    for code, entry in _ENTRY.iter_unpack(record.data[: len(record.data) // _ENTRY.size * _ENTRY.size]):
        if name := entry.partition(b"\0")[0].decode(errors="replace").strip():
            # Another program may have renamed the class since, or removed its punctuation as laspy does.
            full_name = full_names.get(str(code), name)
            names[code] = full_name if _letters(_shortened(full_name)) == _letters(name) else name
    ground = [code for code, name in names.items() if spelling(name) == ASPRS_NAMES[ASPRS_GROUND]]
    own_scheme = record.description.startswith(_NOT_ASPRS) or (bool(ground) and ASPRS_GROUND not in ground)
    return names, not own_scheme


def input_is_asprs(header: LasHeader) -> bool:
    """Whether the codes in `input_class` are ASPRS's."""
    return read_class_names(header, _INPUT_LOOKUP)[1]


def declare_class_names(header: LasHeader, cloud: PointCloud, result: Result | None) -> None:
    """Makes a header name the codes that its classification and `input_class` are about to get."""
    _declare_classification(header, cloud, result)
    is_again = "input_class" in cloud.fields or bool(earlier_fields(cloud))
    has_input = input_class_of(cloud) is not None and (is_again or result is not None)
    if has_input and not (cloud.input_asprs if is_again else cloud.asprs) and input_is_asprs(header):
        header.vlrs = [record for record in header.vlrs if record.kind != _INPUT_LOOKUP]
        header.vlrs.append(Vlr(*_INPUT_LOOKUP, b"", _NOT_ASPRS))


def _declare_classification(header: LasHeader, cloud: PointCloud, result: Result | None) -> None:
    names = {code: name for code, name in names_to_write(cloud, result).items() if code in _CODES}
    asprs = (cloud.asprs or not names) if result is None else result.classes.asprs
    if (names, asprs) == read_class_names(header):
        return
    theirs = [record for record in (*header.vlrs, *header.evlrs) if record.kind == LOOKUP]
    header.vlrs = [record for record in header.vlrs if record.kind not in (LOOKUP, _FULL_NAMES)]
    header.evlrs = [record for record in header.evlrs if record.kind not in (LOOKUP, _FULL_NAMES)]
    if theirs and result is not None and not earlier_fields(cloud):
        user, number = _INPUT_LOOKUP
        header.vlrs.append(replace(theirs[0], user=user, number=number, data=theirs[0].data[: 256 * _ENTRY.size]))
    if names:
        header.vlrs += _records({**ASPRS_NAMES, **names} if asprs else names, asprs)


def _records(names: Mapping[int, str], asprs: bool) -> list[Vlr]:
    table = b"".join(_ENTRY.pack(code, _shortened(names.get(code, "")).encode()) for code in _CODES)
    records = [Vlr(*LOOKUP, table, b"Classification Lookup" if asprs else _NOT_ASPRS)]
    if full_names := {code: name for code, name in sorted(names.items()) if _shortened(name) != name}:
        text = json.dumps(full_names, ensure_ascii=False).encode()
        records += [Vlr(*_FULL_NAMES, text, b"Full class names")] if len(text) <= MAX_VLR_BYTES else []
    return records


def _shortened(name: str) -> str:
    """Plain ASCII, which the standard asks for."""
    return name.replace("-", " ").encode("ascii", "replace")[: _ENTRY.size - 1].decode().strip()


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name))


def _full_names(header: LasHeader) -> dict[str, str]:
    with suppress(ValueError, AttributeError, IndexError):  # without them, the short names still stand
        return {code: str(name) for code, name in json.loads(header.find(_FULL_NAMES)[0]).items()}
    return {}
