"""Finds the evidence for a cloud's points, in the very tiles that `segment` decides them in."""

from collections.abc import Sequence

import numpy as np
import torch

from protopoint.cloud import PointCloud
from protopoint.errors import DataError
from protopoint.explain.exemplars import Exemplar
from protopoint.explain.explanation import Explanation, Match
from protopoint.heads import ProtoSegHead
from protopoint.ops.cpu.morton import cell_bounds
from protopoint.points import Points
from protopoint.segment.label import Segmenter
from protopoint.segment.reading import Reading


class Explainer:
    """Keeps the last tile's features, so that another point nearby is answered at once."""

    def __init__(self, segmenter: Segmenter, exemplars: Sequence[Exemplar], cloud: PointCloud) -> None:
        self.segmenter, self.exemplars, self.cloud = segmenter, exemplars, cloud
        self.card, self.head, self.points = segmenter.card, segmenter.network.head, Points.of(cloud)
        self.owner = self.head.prototype_owners(len(self.card.classes))
        self.tiles = [
            (tile, np.arange(len(cloud)) if rows is None else rows) for tile, rows in segmenter.tiles(self.points)
        ]
        self._last: tuple[int, Points, Reading] | None = None

    def _read(self, number: int) -> tuple[Points, Reading]:
        if self._last is None or self._last[0] != number:
            points = self.points.take(self.tiles[number][1])
            self._last = number, points, self.segmenter.read(points.only(self.card.attributes))
        return self._last[1:]

    def _tile_of(self, point: int) -> int:
        if not 0 <= point < len(self.cloud):
            raise DataError(
                f"{self.cloud.name}: has no point {point}; its {len(self.cloud):,} points are numbered from 0"
            )
        if not np.isfinite(self.points.xyz[point]).all():
            raise DataError(f"{self.cloud.name}: point {point} has no position, so it has no label")
        cell, _ = cell_bounds(self.points.xyz[point : point + 1], 1 / self.card.voxel_size)
        origin = np.zeros((1, 3), np.int64)
        return next(n for n, (tile, _) in enumerate(self.tiles) if tile is None or tile.depth(origin, cell) >= 0)

    @torch.no_grad()
    def explain(self, point: int) -> Explanation:
        number, classes = self._tile_of(point), self.card.classes
        row = int(np.searchsorted(self.tiles[number][1], point))
        with self.segmenter.threads():
            points, reading = self._read(number)
            entry = reading.entries_of(np.array([row]))
            (answer,) = self.segmenter.answer(reading, entry, points.only(self.card.attributes))
            similarities = self.head.prototype_scores(reading.embeddings(entry))[:, 0].cpu().numpy()

        matches = []
        for index, (name, code) in enumerate(zip(classes.names, classes.codes, strict=True)):
            best = int(np.where(self.owner == index, similarities, -np.inf).argmax())
            matches.append(
                Match(name, code, best, float(similarities[best]), self.exemplars[best] if self.exemplars else None)
            )
        matches.sort(key=lambda match: (match.code != classes.codes[answer["nearest"]], -match.similarity))
        return Explanation(
            point=int(point),
            position=tuple(self.cloud.xyz[point].tolist()),
            label=classes.unknown_code if answer["unknown"] else matches[0].code,
            unknown=bool(answer["unknown"]),
            confidence=int(answer["confidence"]),
            unknown_score=float(answer["score"]),
            threshold=self.segmenter.threshold,
            matches=matches,
            query=Exemplar.cut(matches[0].class_name, points, np.ones(len(points), bool), row, self.card.voxel_size),
            anchored=self.card.anchored,
            measure="cosine" if isinstance(self.head, ProtoSegHead) else "logit",
        )

    @torch.no_grad()
    def similarities(self) -> np.ndarray:
        """(prototypes, points); NaN for a point with no position."""
        found = np.full((len(self.owner), len(self.points)), np.nan, np.float32)
        with self.segmenter.threads():
            for number, (tile, rows) in enumerate(self.tiles):
                reading = self._read(number)[1]
                voxels, entries = reading.scene.voxels, np.arange(len(rows))
                if tile is not None:
                    entries = entries[tile.depth(voxels.cells, voxels.corner)[voxels.voxel_of] >= 0]
                scores = self.head.prototype_scores(reading.embeddings(entries))
                found[:, rows[voxels.order[entries]]] = scores.cpu().numpy()
        return found
