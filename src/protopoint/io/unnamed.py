"""Naming columns that have no header, as far as their values leave no doubt."""

import logging
from pathlib import Path

import numpy as np

from protopoint.errors import FileError
from protopoint.io.columns import AXES, CHANNELS
from protopoint.io.options import ReadOptions
from protopoint.io.output import fits

log = logging.getLogger("protopoint")
_FEW = 64  # distinct whole numbers up to this many may as well be labels as intensities


def given_names(path: Path, count: int, options: ReadOptions) -> list[str] | None:
    names = options.column_list
    if names is not None and len(names) != count:
        raise FileError(f"{path}: has {count} columns, but --columns names {len(names)}")
    return names


def named(path: Path, names: list[str], columns: list[np.ndarray]) -> dict[str, np.ndarray]:
    """Without the columns named _."""
    if twice := [name for name in names if name != "_" and names.count(name) > 1]:
        raise FileError(f"{path}: has two columns named {twice[0]!r}; rename them with --columns")
    return {name: values for name, values in zip(names, columns, strict=True) if name != "_"}


def guess_names(path: Path, columns: list[np.ndarray]) -> list[str]:
    """x, y and z come first. What can't be told keeps the name `column_N`, and the model doesn't use it."""
    first = columns[0][:100]
    if len(columns) < 3 or any(column.dtype.kind == "O" for column in columns[:3]):
        raise FileError(f"{path}: doesn't start with three columns of numbers; name them with --columns")
    if len(columns) > 3 and len(first) > 2 and (np.diff(first) == 1).all() and fits(first, 0, np.inf):
        raise FileError(f"{path}: its first column counts the points; name the columns, e.g. --columns id,x,y,z")
    step = max(1, len(columns[0]) // 10_000)
    rest = {index: column[::step] for index, column in enumerate(columns) if index >= 3}
    names = dict(enumerate(AXES))
    for start in list(rest)[:-2]:
        triple = [rest.get(start + offset) for offset in range(3)]
        if all(column is not None and column.dtype.kind != "O" for column in triple) and _unit_vectors(triple):
            names |= {start + offset: name for offset, name in enumerate(("nx", "ny", "nz"))}
            rest = {index: column for index, column in rest.items() if index not in names}
            break
    names |= zip(rest, _colour_and_intensity(list(rest.values()), path.suffix.lower() == ".pts"), strict=False)
    if len(names) < len(columns) and len(first):
        unknown = ", ".join(str(index + 1) for index in range(len(columns)) if index not in names)
        log.warning("%s: column %s kept but not used; --columns can name them", path, unknown)
    return [names.get(index, f"column_{index + 1}") for index in range(len(columns))]


def _unit_vectors(triple: list) -> bool:
    return bool(len(triple[0])) and np.mean(np.abs(np.linalg.norm(triple, axis=0) - 1) < 0.02) > 0.95


def _colour_and_intensity(columns: list[np.ndarray], pts: bool) -> tuple[str, ...]:
    if any(column.dtype.kind == "O" for column in columns):
        return ()
    eight_bit = [fits(column, 0, 255) for column in columns]
    peaks = [float(column.max(initial=0)) for column in columns]
    if len(columns) == 1:
        measured = not fits(columns[0], -np.inf, np.inf) or len(np.unique(columns[0])) > _FEW
        return ("intensity",) if pts or measured else ()
    if len(columns) == 3:
        fractions = all(((column >= 0) & (column <= 1)).all() for column in columns)
        # Three channels of one scene reach much the same brightness; intensity, return and class don't.
        whole = all(fits(column, 0, 65535) for column in columns) and max(peaks) < 8 * min(peaks)
        return CHANNELS if fractions or whole else ()
    if len(columns) == 4:
        if pts or eight_bit == [False, True, True, True]:
            return ("intensity", *CHANNELS)
        if all(eight_bit[:3]) and (not eight_bit[3] or 4 * peaks[3] < peaks[0]):
            return (*CHANNELS, *_colour_and_intensity(columns[3:], pts))
    return ()
