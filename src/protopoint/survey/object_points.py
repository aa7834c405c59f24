"""Some points of each object that gets a kind. They wait in the file's record, as kinds are known only at the end."""

from collections.abc import Iterator

import numpy as np
from numpy import ndarray

from protopoint.products.groups import Groups
from protopoint.survey.ledger import RecordFolder
from protopoint.vocabulary.cloud import PointCloud

KEPT = 2000  # points of an object in one chunk, roughly


class ObjectPoints:
    def __init__(self, record: RecordFolder) -> None:
        self.store = RecordFolder(record.folder / "points", record.durable)
        self._chunks = 0

    def add(self, chunk: PointCloud, instance: ndarray, ids: ndarray) -> None:
        """Keeps points of the objects with these `ids`."""
        rows = np.flatnonzero(np.isin(instance, ids))
        if not len(rows):
            return
        objects = Groups(instance[rows])
        chances = KEPT / objects.sizes.take(objects.row)
        rows = rows[np.random.default_rng(0).random(len(rows)) < chances]
        xyz = chunk.metres()[rows]
        offsets = (xyz - xyz[0]).astype(np.float32)
        self.store.set_arrays(str(self._chunks), {"ids": instance[rows], "origin": xyz[0], "offsets": offsets})
        self._chunks += 1

    def parts(self, ids: ndarray) -> Iterator[tuple[int, ndarray]]:
        """What each chunk holds of each of these objects: its id, and positions in metres."""
        chunk = 0
        while self.store.has(str(chunk)):
            kept = self.store.arrays(str(chunk))
            rows = np.flatnonzero(np.isin(kept["ids"], ids))
            owners = kept["ids"][rows]
            for id in np.unique(owners).tolist():
                yield id, kept["origin"] + kept["offsets"][rows[owners == id]]
            chunk += 1
