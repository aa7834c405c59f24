"""Sorts the unknown objects and the clutter of all a run's finished files into kinds."""

from collections.abc import Iterable, Iterator
from itertools import compress

import numpy as np
from numpy import ndarray

from protopoint.instances.kinds import Kinds
from protopoint.instances.votes import EMBEDDING
from protopoint.products.parts import UNKNOWN_NAME
from protopoint.support.safe_text import printable
from protopoint.survey.ledger import FileRecord, Ledger
from protopoint.survey.numbering import Unnamed
from protopoint.survey.object_points import KEPT, ObjectPoints
from protopoint.vocabulary.classes import ClassSet

_ENOUGH_POINTS = 4 * KEPT  # of an object that many chunks hold


class RunKinds:
    """An object's key is its id, made unique across the files that don't share ids.

    Only one file's embeddings are in memory at a time.
    """

    def __init__(self, done: list[FileRecord], ledger: Ledger, classes: ClassSet, alike: float) -> None:
        import polars as pl

        self.done, self.classes = done, classes
        shares_ids = [record.note("receipt")["shares_ids"] for record in done]
        self._first_keys = [0 if shared else number << 32 for number, shared in enumerate(shares_ids, 1)]
        self._ids, class_indices = zip(*(_unnamed(record)[:2] for record in done), strict=True)

        sizes = list(map(len, self._ids))
        ids = np.concatenate(self._ids).astype(np.int64)
        keys = np.repeat(self._first_keys, sizes) + ids
        is_first = pl.Series(keys).is_first_distinct().to_numpy()  # an object that several files hold counts once
        chosen = is_first & ~_named_elsewhere(keys, compress(zip(done, self._ids, strict=True), shares_ids))

        def batches() -> Iterator[ndarray]:
            for record, own in zip(done, np.split(chosen, np.cumsum(sizes)[:-1]), strict=True):
                yield _unnamed(record).embeddings[own]

        kinds = _earlier_kinds(ledger, alike).extended(batches)
        ledger.set_note("kinds", [ledger.fingerprint, kinds.centres.tolist()])
        numbers, distances = map(np.concatenate, zip(*map(kinds.nearest, batches()), strict=True))

        files = pl.Series([printable(record.item.name) for record in done], dtype=pl.Categorical)
        names = pl.Series([*classes.names, UNKNOWN_NAME], dtype=pl.Categorical)
        columns = {
            "key": keys[chosen],
            "id": ids[chosen],
            "file": files.gather(np.repeat(np.arange(len(done)), sizes)[chosen]),
            "class": names.gather(np.concatenate(class_indices)[chosen]),
            "kind": numbers,
            "distance": distances,
        }
        self.objects = pl.DataFrame(columns).sort("key")

    def of(self, file: int, ids: ndarray) -> ndarray:
        """The kinds of the objects that have these ids in that file; 0 for none."""
        keys, wanted = self.objects["key"].to_numpy(), self._first_keys[file] + ids.astype(np.int64)
        if not len(keys):
            return np.zeros(len(ids), np.uint32)
        rows = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        return self.objects["kind"].to_numpy()[rows] * (keys[rows] == wanted)

    def points(self, keys: list[int]) -> dict[int, ndarray]:
        """Some points of each of these objects, from all the files that hold it."""
        found, wanted = dict.fromkeys(keys, np.zeros((0, 3))), np.array(keys, np.int64)
        for record, first_key, ids in zip(self.done, self._first_keys, self._ids, strict=True):
            held = ids[np.isin(first_key + ids.astype(np.int64), wanted)]
            for id, xyz in ObjectPoints(record).parts(held) if len(held) else ():
                if len(found[first_key + id]) < _ENOUGH_POINTS:
                    found[first_key + id] = np.vstack([found[first_key + id], xyz])
        return found


def _unnamed(record: FileRecord) -> Unnamed:
    return Unnamed(**record.arrays("unnamed"))


def _named_elsewhere(keys: ndarray, sharing: Iterable[tuple[FileRecord, ndarray]]) -> ndarray:
    """Files that were labelled at different times may disagree on an object that they share. It then gets no kind.

    `sharing` has the files that share ids, each with its unnamed ones.
    """
    is_named = np.zeros(keys[keys < 1 << 32].max(initial=0) + 2, bool)  # the last stands for all higher keys
    for record, unnamed in sharing:
        named = np.setdiff1d(record.arrays("ids")["ids"], unnamed)
        is_named[named[named < len(is_named) - 1]] = True
    return is_named.take(keys, mode="clip")


def _earlier_kinds(ledger: Ledger, alike: float) -> Kinds:
    """Those of this job's last run, so that they keep their numbers when files are added."""
    fingerprint, centres = ledger.note("kinds") or (None, [])
    if fingerprint != ledger.fingerprint:
        return Kinds(alike)
    return Kinds(alike, np.array(centres, np.float32).reshape(-1, EMBEDDING))
