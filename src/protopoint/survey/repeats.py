"""Tells the parts of one cloud from repeat surveys of one place."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from protopoint.segment.blocks import Blocks

_SAME = 0.75  # of the cells that two files cover have the same lowest point, where one is in the other's buffer
_MOSTLY = 0.7  # of the larger file's cells: two that share more are never tiles


def surveys_among(blocks: dict[int, Blocks], folders: dict[int, Path], separate: bool) -> list[list[int]]:
    """The files of each survey. A folder that repeats another is one of its own; with `separate`, so is such a file."""
    by_folder = defaultdict(list)
    for number, folder in folders.items():
        by_folder[folder].append(number)
    groups = list(by_folder.values())
    repeating = _repeating([Blocks.union([blocks[n] for n in files]) for files in groups]) if groups[1:] else set()
    surveys = [files for place, files in enumerate(groups) if place in repeating]
    together = sorted(number for place, files in enumerate(groups) if place not in repeating for number in files)
    surveys = [together, *surveys]
    if separate:
        surveys = [part for files in surveys for part in _separated(files, blocks)]
    return [files for files in surveys if files]


def _separated(files: list[int], blocks: dict[int, Blocks]) -> list[list[int]]:
    repeating = _repeating([blocks[number] for number in files]) if files[1:] else set()
    others = [number for place, number in enumerate(files) if place not in repeating]
    return [others, *([files[place]] for place in sorted(repeating))]


def _repeating(parts: list[Blocks]) -> set[int]:
    """Those that cover most of another, or some of it with other points. Tiles that touch or have buffers don't."""
    keys = np.concatenate([part.keys for part in parts])
    order = keys.argsort(kind="stable")
    keys, owner = keys[order], np.repeat(np.arange(len(parts)), [len(part.keys) for part in parts])[order]
    marks = np.concatenate([part.marks for part in parts])[order]
    areas = [np.count_nonzero(part.marks) for part in parts]

    # For each pair: the cells that both cover, those of them that are not on the overlap's rim, and how many agree
    sums: defaultdict[tuple[int, int], np.ndarray] = defaultdict(lambda: np.zeros(3))
    for gap in range(1, len(parts)):
        if not len(first := np.flatnonzero(keys[:-gap] == keys[gap:])):
            break
        one, other = marks[first], marks[first + gap]
        shared = (one > 0) & (other > 0)
        inner = sliding_window_view(shared, (3, 3), axis=(1, 2)).all(axis=(3, 4))
        agree = inner & (one == other)[:, 1:-1, 1:-1]
        pairs, pair_of = np.unique(owner[first] * len(parts) + owner[first + gap], return_inverse=True)
        counts = [np.bincount(pair_of, cells.sum(axis=(1, 2))) for cells in (shared, inner, agree)]
        for pair, found in zip(pairs.tolist(), np.transpose(counts), strict=True):
            sums[divmod(pair, len(parts))] += found

    repeating = set()
    for (a, b), (shared, inner, agree) in sums.items():
        if agree < _SAME * inner or shared > _MOSTLY * max(areas[a], areas[b]):
            repeating |= {a, b}
    return repeating
