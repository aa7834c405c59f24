"""Which input goes to which output, and what is refused before any work."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from protopoint import io
from protopoint.datasets import Scan, find_scans
from protopoint.errors import FileError, SettingError
from protopoint.io.formats import WRITERS
from protopoint.io.kitti import labels_path


@dataclass(frozen=True)
class FilePair:
    path: Path
    name: str  # the output's, relative to the output folder
    output: Path
    scan: Scan | None = field(default=None, compare=False)  # a benchmark's scan, which loads itself


def is_one_file(inputs: list[Path], output: Path) -> bool:
    return len(inputs) == 1 and inputs[0].is_file() and not output.is_dir()


def mirror(inputs: list[Path], folder: Path, split: str | None, options: io.ReadOptions) -> list[FilePair]:
    """One input folder's content goes straight into `folder`; among several inputs, each keeps its name."""
    items: dict[Path, FilePair] = {}
    for given in inputs:
        if given.is_dir() and folder.resolve().is_relative_to(given.resolve()):
            raise SettingError(f"{folder}: the output folder must lie outside the input folder {given}")
        scans, benchmark = find_scans(given, split=split, options=options)
        above = Path(os.path.abspath(given)).name if given.is_dir() and len(inputs) > 1 else ""  # noqa: PTH100
        for scan in scans:
            assert scan.path is not None
            name = Path(above, f"{scan.name}.ply" if scan.path.is_dir() else io.output_name(Path(scan.name)))
            item = FilePair(scan.path, name.as_posix(), folder / name, scan if benchmark else None)
            items.setdefault(scan.path.resolve(), item)
    if folder.exists() and not folder.is_dir():
        raise FileError(f"{folder}: is a file; for a folder or several files the output is a folder")
    if not folder.exists() and folder.suffix.lower() in WRITERS:
        raise SettingError(f"{folder}: for a folder or several files the output is a folder, not a file")
    return list(items.values())


def check_outputs(items: list[FilePair], others: Iterable[Path] = ()) -> None:
    """No output may be an input or another output, whatever `overwrite` says."""
    inputs = {_identity(path) for item in items for path in _read_for(item)}
    outputs = [(path, str(item.path)) for item in items for path in _written_for(item)]
    taken: dict[str, str] = {}
    for path, origin in [*outputs, *((path, "the objects") for path in others)]:
        if path.exists() and _identity(path) in inputs:
            raise FileError(f"{path}: is an input, and inputs are never replaced; choose another output")
        # Many file systems ignore letter case.
        if (rival := taken.setdefault(str(path.resolve()).casefold(), origin)) != origin:
            raise FileError(f"{path}: would be the output of both {rival} and {origin}")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise FileError(f"{path}: can't be written: {folder} is not a folder that you may write to")


def _read_for(item: FilePair) -> list[Path]:
    labels = labels_path(item.path) if item.path.suffix.lower() == ".bin" else None
    return [item.path, labels] if labels else [item.path]


def _written_for(item: FilePair) -> list[Path]:
    beside = [item.output.with_suffix(".label")] if item.output.suffix.lower() == ".bin" else []
    return [item.output, *beside]


def _identity(path: Path) -> tuple[int, int] | Path:
    """The same through links, and whatever the spelling."""
    if not path.exists():  # a broken link, which is reported when it is read
        return path
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
