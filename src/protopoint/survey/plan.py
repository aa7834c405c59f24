"""Which input goes to which output, and which files a run reads and writes."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from protopoint import io
from protopoint.datasets import Scan, find_scans
from protopoint.errors import FileError, SettingError
from protopoint.io.files import without_copies
from protopoint.io.formats import WRITERS


@dataclass(frozen=True)
class FilePair:
    path: Path
    name: str  # the output's, relative to the output folder
    output: Path
    scan: Scan | None = field(default=None, compare=False)  # a benchmark's scan, which loads itself


def mirror(
    inputs: list[Path], folder: Path, split: str | None, options: io.ReadOptions, inside_inputs: bool = False
) -> list[FilePair]:
    """One input folder's content goes straight into `folder`; among several inputs, each keeps its name."""
    items: dict[Path, FilePair] = {}
    for given in inputs:
        if not inside_inputs and given.is_dir() and folder.resolve().is_relative_to(given.resolve()):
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
    originals = set(without_copies([item.path for item in items.values()], options))
    return [item for item in items.values() if item.path in originals]


def files_written(output: Path) -> list[Path]:
    return [output, output.with_suffix(".label")] if output.suffix.lower() == ".bin" else [output]
