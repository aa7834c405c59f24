"""Object ids that are unique across a folder, and the same in every file that holds a part of the object."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.errors import DataError
from protopoint.instances.kinds import gets_kind
from protopoint.segment.answers import TileAnswers
from protopoint.segment.stitch import stitch
from protopoint.segment.trees import with_trees
from protopoint.support.spill import Spill
from protopoint.vocabulary.catenary import Catenary
from protopoint.vocabulary.classes import ClassSet

_LAST_ID = 2**32 - 1


class FileObjects(NamedTuple):
    """A point of each piece of an object in one file. A later run finds the object again by it."""

    rows: ndarray
    ids: ndarray
    confidence: ndarray  # of the object, from 0 to 1
    are_shared: bool = True  # with the other files of the folder


class Unnamed(NamedTuple):
    """The objects of one file that get a kind."""

    ids: ndarray
    classes: ndarray  # class index; the number of classes for unknown
    embeddings: ndarray


class Numbered(NamedTuple):
    tables: list[ndarray]  # for each tile, from piece to id
    objects: dict[int, FileObjects]  # by file
    unnamed: dict[int, Unnamed]
    conductors: list[Catenary]
    last_id: int


def number_objects(
    tiles: Sequence[TileAnswers],
    store: Spill,
    earlier: dict[int, FileObjects],
    due: Collection[int],
    last_id: int,
    classes: ClassSet,
) -> Numbered:
    """With the objects of the files `due`.

    An object that holds a point of a file's `earlier` objects keeps that id. Others in the due files get new ones.
    """
    tables, whole = stitch([tile.pieces for tile in tiles])
    tables, whole = with_trees(tables, whole, [tile.tree_cells for tile in tiles], store)
    ids, confidence = np.zeros(len(whole.scores) + 1, np.int64), np.append(0, whole.scores)
    anchors = defaultdict(list)  # by file: rows, and their objects
    for tile, table in zip(tiles, tables, strict=True):
        for span in tile.spans:
            rows, pieces = (store.peek(tile.columns[name], span.start, span.stop) for name in ("row", "piece"))
            if span.file in due:
                anchors[span.file].append(_anchors(rows, pieces, table, len(tile.pieces)))
            if (known := earlier.get(span.file)) is not None:
                found = np.flatnonzero(np.isin(rows, known.rows))
                places, objects = np.searchsorted(known.rows, rows[found]), table[pieces[found]]
                ids[objects], confidence[objects] = known.ids[places], known.confidence[places]
    held = {file: np.concatenate(parts, axis=1) for file, parts in anchors.items()}

    is_new = np.zeros(len(ids), bool)
    for _, objects in held.values():
        is_new[objects] = ids[objects] == 0
    ids[0], is_new[0] = 0, False
    ids[is_new] = last_id + 1 + np.arange(is_new.sum())
    if (last_id := last_id + int(is_new.sum())) > _LAST_ID:
        raise DataError(f"the survey has more than {_LAST_ID:,} objects")

    ids, nothing = ids.astype(np.uint32), np.zeros(0, np.int64)
    numbered = dict.fromkeys(due, FileObjects(nothing, nothing, nothing))
    for file, (rows, objects) in held.items():
        order = np.flatnonzero(objects)[rows[objects > 0].argsort()]
        numbered[file] = FileObjects(rows[order], ids[objects[order]], confidence[objects[order]])

    unnamed, is_unnamed = {}, np.append(False, gets_kind(classes, whole.classes, whole.embeddings))
    for file in due:
        objects = np.unique(held[file][1]) if file in held else nothing
        objects = objects[is_unnamed[objects]]
        unnamed[file] = Unnamed(ids[objects], whole.classes[objects - 1], whole.embeddings[objects - 1])
    return Numbered([ids[table] for table in tables], numbered, unnamed, whole.conductors, last_id)


def _anchors(rows: ndarray, pieces: ndarray, table: ndarray, whole_pieces: int) -> ndarray:
    """(2, A): the row of a point of each piece, and its object. Of a tree's many cells, one stands for all."""
    row_of = np.full(len(table), -1, np.int64)
    row_of[pieces] = rows
    held = np.flatnonzero((row_of >= 0) & (table > 0))
    cells = held[held > whole_pieces]
    held = np.append(held[held <= whole_pieces], cells[np.unique(table[cells], return_index=True)[1]])
    return np.stack([row_of[held], table[held]])
