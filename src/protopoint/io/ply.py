"""PLY. A mesh's other elements pass through as bytes, so its output keeps the input's encoding."""

import logging
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from protopoint.errors import FileError
from protopoint.io import output
from protopoint.io.atomic import whole_file
from protopoint.io.columns import cloud_from_columns, columns_of, usual_roles
from protopoint.io.options import ReadOptions
from protopoint.io.placing import NOTE_MARK, notes_on, read_notes
from protopoint.io.ply_header import BYTE_ORDERS, TYPE_NAMES, PlyElement, element_ends, parse_header
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

log = logging.getLogger("protopoint")


@dataclass(frozen=True)
class PlySource:
    encoding: str = "binary_little_endian"
    comments: list[str] = field(default_factory=list)
    others: list[tuple[PlyElement, bytes]] = field(default_factory=list)  # faces, edges, cameras
    vertex_lists: Any = None  # plyfile's vertex element, where a vertex has lists

    @property
    def description(self) -> str:
        return ", ".join([f"PLY {self.encoding}", *(f"{e.count:,} {e.name}" for e, _ in self.others)])

    def select(self, index: np.ndarray | slice) -> "PlySource":
        return PlySource(comments=self.comments)  # faces would point at the wrong vertices


def read(path: Path, options: ReadOptions) -> PointCloud:
    content = np.fromfile(path, np.uint8)
    header = parse_header(path, content)
    body = content[header.size :]
    ends = element_ends(path, header, body)
    spans = {e.name: (e, start, end) for e, start, end in zip(header.elements, [0, *ends], ends, strict=False)}
    if "vertex" not in spans:
        raise FileError(f"{path}: has no vertex element")
    vertex, start, end = spans.pop("vertex")
    comments = [line for line in header.comments if not line.startswith(f"comment {NOTE_MARK}{{")]
    source = PlySource(header.encoding, comments, [(e, body[a:b].tobytes()) for e, a, b in spans.values()])

    if vertex.length_types:
        import plyfile

        # plyfile gets the vertices alone, under a header in ASCII, which is all that it reads.
        lines = ["ply", f"format {header.encoding} 1.0", f"element vertex {vertex.count}", *vertex.lines[1:]]
        alone = "\n".join([*lines, "end_header\n"]).encode("ascii", "backslashreplace") + body[start:end].tobytes()
        source = replace(source, vertex_lists=plyfile.PlyData.read(BytesIO(alone), mmap=False)["vertex"])
        found = zip(vertex.types, columns_of(source.vertex_lists.data).values(), strict=True)
        columns = {name: values for name, values in found if name not in vertex.length_types}
    elif header.encoding == "ascii":
        from protopoint.io.delimited import typed_rows

        lines_before = int(np.count_nonzero(content[: header.size + start] == ord("\n")))
        columns = typed_rows(path, body[start:end].tobytes(), vertex.types, lines_before)
        if any(len(values) != vertex.count for values in columns.values()):
            raise FileError(f"{path}: damaged: some of its {vertex.count:,} vertex lines hold no vertex")
    else:
        columns = columns_of(body[start:end].view(list(vertex.types.items())))
    if {"x", "y", "z"}.difference(usual_roles(columns)) == {"z"}:
        log.warning("%s: its vertices have no z; taken as 0", path)
        columns["z"] = np.zeros(vertex.count, np.float32)
    notes = read_notes(line.removeprefix("comment ") for line in header.comments)
    return cloud_from_columns(path, columns, options, source=source, **notes)


def write(path: Path, cloud: PointCloud, result: Result | None, overwrite: bool) -> None:
    source = cloud.source if isinstance(cloud.source, PlySource) else PlySource()
    columns = output.single_columns(output.table_of(cloud, result, source is cloud.source))
    columns = output.header_words({name: _storable(path, name, values) for name, values in columns.items()})
    encoding = source.encoding if source.others else "binary_little_endian"
    lists = [p for p in getattr(source.vertex_lists, "properties", ()) if hasattr(p, "len_dtype")]
    lines = [
        "ply",
        f"format {encoding} 1.0",
        *source.comments,
        *(f"comment {note}" for note in notes_on(cloud, result)),
        f"element vertex {len(cloud)}",
        *(f"property {TYPE_NAMES[values.dtype.name]} {name}" for name, values in columns.items()),
        *map(str, lists),
        *(line for element, _ in source.others for line in element.lines),
        "end_header\n",
    ]
    with whole_file(path, overwrite) as draft, draft.open("wb") as file:
        file.write("\n".join(lines).encode("latin-1"))
        if lists:
            _write_with_lists(file, columns, source.vertex_lists, lists, encoding)
        elif encoding == "ascii":
            import polars as pl

            pl.DataFrame(columns).write_csv(file, include_header=False, separator=" ")
        else:
            output.write_records(file, columns, BYTE_ORDERS[encoding])
        for _, data in source.others:
            file.write(data + b"\n" if encoding == "ascii" and data[-1:] not in b"\n" else data)


def _storable(path: Path, name: str, values: np.ndarray) -> np.ndarray:
    values = output.storable(path, name, values)
    values = values if values.dtype.name in TYPE_NAMES else output.narrowed(values)
    if values.dtype.name not in TYPE_NAMES:  # PLY has no 64-bit integers
        output.check_fits(path, name, values, -(2**53), 2**53)
        return values.astype(np.float64)
    return values


def _write_with_lists(file: BinaryIO, columns: output.Columns, vertices: Any, lists: list[Any], encoding: str) -> None:
    """Rows of uneven length, such as OpenMVS writes, go one at a time."""
    order = BYTE_ORDERS[encoding]
    for index in range(len(vertices)):
        row = [values[index : index + 1] for values in columns.values()]
        for listed in lists:
            items = vertices[listed.name][index]
            row += [np.array([len(items)], listed.len_dtype), items]
        if encoding == "ascii":
            file.write(" ".join(str(value) for part in row for value in part).encode() + b"\n")
        else:
            file.writelines(part.astype(part.dtype.newbyteorder(order)).tobytes() for part in row)
