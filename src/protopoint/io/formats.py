"""The table of formats, and reading and writing by suffix."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO

import numpy as np

from protopoint.errors import FileError, ProtopointError
from protopoint.io.atomic import check_free, whole_file
from protopoint.io.bags import is_bag, read_sweep
from protopoint.io.class_names import numbered
from protopoint.io.options import ReadOptions
from protopoint.io.placing import place
from protopoint.io.sidecars import is_copc
from protopoint.vocabulary.asprs import in_codes
from protopoint.vocabulary.cloud import ATTRIBUTES, PointCloud
from protopoint.vocabulary.kept import MEASURED_FIELDS, OUTPUT_FIELDS
from protopoint.vocabulary.result import Result

# Suffix -> module, imported when first used. It has `read(path, options)` and `write(path, cloud, result,
# overwrite)`, or for streaming `read_chunks(path, options, points, attributes, cache)` and `Writer(file, path)`.
READERS = {
    ".las": "las", ".laz": "las", ".ply": "ply", ".pcd": "pcd", ".e57": "e57", ".ptx": "ptx",
    ".csv": "text", ".tsv": "text", ".txt": "text", ".xyz": "text", ".asc": "text", ".pts": "text",
    ".npy": "arrays", ".npz": "arrays", ".bin": "kitti",
}  # fmt: skip
# A format that is only read -> the one that a folder's run writes for it.
WRITTEN_AS = {".e57": ".laz", ".ptx": ".laz", ".pts": ".csv"}
WRITERS = {suffix: name for suffix, name in READERS.items() if suffix not in WRITTEN_AS} | {".label": "kitti"}
CHUNK_POINTS = 1_000_000


def module_for(path: Path, table: dict[str, str]) -> ModuleType:
    if path.suffix.lower() not in table:
        verb = "read" if table is READERS else "write"
        raise FileError(f"{path}: can't {verb} this kind of file; the suffix must be one of {' '.join(table)}")
    return import_module(f"{__package__}.{table[path.suffix.lower()]}")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever a damaged file makes a library raise into one line that names the file."""
    try:
        yield
    except ProtopointError as error:
        raise type(error)(str(error) if str(path) in str(error) else f"{path}: {error}") from None
    except OSError as error:
        raise FileError(f"{path}: {error.strerror or error}") from None
    except MemoryError:
        raise FileError(f"{path}: too large for this machine's memory") from None
    except Exception as error:
        cause = next(iter(str(error).splitlines()), type(error).__name__)
        raise FileError(f"{path}: damaged, or not a {path.suffix} file ({cause[:200]})") from error


def read(path: str | Path, options: ReadOptions | None = None, **settings: Any) -> PointCloud:
    """A whole file. Of a ROS bag, one sweep. `settings` are the fields of `ReadOptions`."""
    (cloud,) = read_chunks(path, replace(options or ReadOptions(), **settings), points=None)
    return cloud


def read_chunks(
    path: str | Path,
    options: ReadOptions | None = None,
    points: int | None = CHUNK_POINTS,
    *,
    attributes: Collection[str] | None = None,
    cache: Path | None = None,
) -> Iterator[PointCloud]:
    """A file in order, as at least one cloud. LAS and LAZ come `points` at a time; other formats whole.

    With `attributes` ("colour", "intensity" or names of fields), others may be left out where that saves decoding them.
    Positions, returns, flags, labels, objects and the fields of an earlier run are always there.
    `cache` names a scratch file for LAZ's decoded records: the first reading fills it, and later ones use it.
    """
    path, options = Path(path), options or ReadOptions()
    with reading(path):
        if is_bag(path):
            yield read_sweep(path, options)
            return
        if path.is_dir():
            raise FileError(f"{path}: is a folder, not a file")
        path.stat()
        module = module_for(path, READERS)
        if hasattr(module, "read_chunks"):
            yield from module.read_chunks(path, options, points, attributes, cache)
        else:
            yield place(module.read(path, options), options)


def check_writable(path: str | Path, overwrite: bool = False) -> None:
    """Raises now what writing would raise about the path after the work is done."""
    module_for(Path(path), WRITERS)
    check_free(Path(path), overwrite)


def write(
    path: str | Path,
    cloud: PointCloud,
    result: Result | None = None,
    *,
    overwrite: bool = False,
    codes: str | None = None,
) -> None:
    """Every point and attribute of `cloud`, with the result's fields. The suffix picks the format.

    With `codes="asprs"`, each label is the ASPRS code that is nearest to its class.
    """
    with open_writer(path, overwrite=overwrite) as add:
        add(cloud, None if result is None else in_codes(codes, cloud, result))


@contextmanager
def open_writer(path: str | Path, *, overwrite: bool = False) -> Iterator[Callable[..., None]]:
    """Yields `add(chunk, result=None)`. LAS and LAZ go to disk as they come; other formats wait in memory."""
    path = Path(path)
    check_writable(path, overwrite)
    module = module_for(path, WRITERS)
    numbers: dict[str, int] = {}  # of labels that are words
    if hasattr(module, "Writer"):
        with streamed(path, module.CopcWriter if is_copc(path) else module.Writer, overwrite) as add:
            yield lambda chunk, result=None: add(numbered(path, chunk, result, numbers), result)
    else:
        parts: list[tuple[PointCloud, Result | None]] = []
        yield lambda chunk, result=None: parts.append((chunk, result))
        if not parts:
            raise FileError(f"{path}: nothing was given to write")
        cloud, result = _joined(parts)
        holds_words = WRITERS[path.suffix.lower()] in ("text", "arrays")
        module.write(path, cloud if holds_words else numbered(path, cloud, result, numbers), result, overwrite)


@contextmanager
def streamed(path: Path, writer_for: Callable[[BinaryIO, Path], Any], overwrite: bool) -> Iterator[Callable[..., None]]:
    with whole_file(path, overwrite) as draft, draft.open("wb+") as file:
        writer = writer_for(file, path)
        yield writer.add
        writer.finish()


def _joined(parts: list[tuple[PointCloud, Result | None]]) -> tuple[PointCloud, Result | None]:
    if len(parts) == 1:
        return parts[0]

    def join(items: tuple[Any, ...], names: tuple[str, ...]) -> dict[str, Any]:
        present = [name for name in names if getattr(items[0], name) is not None]
        return {name: np.concatenate([getattr(item, name) for item in items]) for name in present}

    clouds, results = zip(*parts, strict=True)
    fields = {name: np.concatenate([cloud.fields[name] for cloud in clouds]) for name in clouds[0].fields}
    cloud = replace(clouds[0], **join(clouds, ("xyz", *ATTRIBUTES)), fields=fields)
    if results[0] is None:
        return cloud, None
    return cloud, replace(results[0], **join(results, (*OUTPUT_FIELDS, *MEASURED_FIELDS)))
