"""Object ids that are unique across a survey, and the same on both sides of a file's edge."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from protopoint.errors import DataError
from protopoint.segment.label import Segmenter
from protopoint.segment.stitch import Pieces
from protopoint.survey.ledger import FOLDER, FileRecord, RecordFolder
from protopoint.survey.neighbours import Links

_LAST_ID = 2**32 - 1


def last_id_in(output: Path) -> int:
    """Of all the files in an output folder, also those of other runs."""
    tables = (RecordFolder(path.parent).arrays("ids")["ids"] for path in (output / FOLDER).glob("*/ids.npz"))
    return max((int(ids.max()) for ids in tables), default=0)


def number_objects(
    segmenter: Segmenter, entries: dict[int, FileRecord], links: Links, due: set[int], last_id: int
) -> int:
    """Gives ids to the pieces of the files `due`, and returns the new last id.

    `entries` has them and their neighbours. An object that a neighbour has numbered already keeps that id.
    """
    for group in _connected(set(entries), links):
        if due.isdisjoint(group):
            continue
        tables, confidence = segmenter.stitch([Pieces(**entries[n].arrays("pieces")) for n in group])
        ids, confidence = np.zeros(len(confidence) + 1, np.int64), np.append(0, confidence)
        needed = np.zeros(len(ids), bool)
        for number, table in zip(group, tables, strict=True):
            needed[table] |= number in due
            if entries[number].has("ids"):
                earlier = entries[number].arrays("ids")
                known = (earlier["ids"] > 0) & (table > 0)
                ids[table[known]], confidence[table[known]] = earlier["ids"][known], earlier["confidence"][known]
        new = np.flatnonzero(needed & (ids == 0))[1:]  # 0 stays 0
        ids[new], last_id = last_id + 1 + np.arange(len(new)), last_id + len(new)
        if last_id > _LAST_ID:
            raise DataError(f"{entries[group[0]].item.path}: the survey has more than {_LAST_ID:,} objects")
        for number, table in zip(group, tables, strict=True):
            if number in due:
                entries[number].set_arrays(
                    "ids", {"ids": ids[table].astype(np.uint32), "confidence": confidence[table]}
                )
    return last_id


def _connected(numbers: set[int], links: Links) -> Iterator[list[int]]:
    """Files that are not linked are never joined, even where they hold the same ground."""
    left = set(numbers)
    while left:
        group = [min(left)]
        left.remove(group[0])
        for number in group:
            group += sorted(links[number] & left)
            left -= links[number]
        yield sorted(group)
