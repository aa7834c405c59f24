"""The evidence behind one point's answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from protopoint.cloud import PointCloud
from protopoint.errors import DataError
from protopoint.heads import ProtoSegHead
from protopoint.model.exemplars import Exemplar
from protopoint.model.segmenter import Segmenter
from protopoint.points import Points


@dataclass(frozen=True)
class Match:
    """A class's best prototype for the point."""

    class_name: str
    code: int
    prototype: int
    similarity: float
    exemplar: Exemplar | None  # None in a model shared without them

    def as_dict(self) -> dict[str, Any]:
        exemplar = self.exemplar and self.exemplar.as_dict()
        return {
            "class": self.class_name,
            "code": self.code,
            "prototype": self.prototype,
            "similarity": self.similarity,
            "exemplar": exemplar,
        }


@dataclass(frozen=True)
class Explanation:
    point: int
    position: tuple[float, ...]  # in the cloud's own coordinates
    label: int  # the model's answer: the winner's code, or the unknown code
    unknown: bool
    confidence: int
    unknown_score: float
    threshold: float  # infinite with unknown marking off
    matches: list[Match]  # one for each class, best first
    query: Exemplar  # the patch around the point
    anchored: bool  # the exemplars are the prototypes themselves, not just their nearest real points
    measure: str  # what a similarity is

    @property
    def winner(self) -> Match:
        return self.matches[0]

    @property
    def runner_up(self) -> Match | None:
        return self.matches[1] if len(self.matches) > 1 else None

    @property
    def exemplar_note(self) -> str:
        if self.winner.exemplar is None:
            return "This model was shared without its exemplars."
        if self.anchored:
            return "Each prototype is a real training point."
        return "Prototypes are not training points in this model: each is shown by its nearest real one."

    def as_dict(self) -> dict[str, Any]:
        plain = {
            name: getattr(self, name)
            for name in (
                "point",
                "position",
                "label",
                "unknown",
                "confidence",
                "unknown_score",
                "anchored",
                "measure",
            )
        }
        return plain | {
            "nearest_class": self.winner.code,
            "threshold": self.threshold if np.isfinite(self.threshold) else None,
            "note": self.exemplar_note,
            "winner": self.winner.as_dict(),
            "runner_up": self.runner_up and self.runner_up.as_dict(),
            "similarities": {match.class_name: match.similarity for match in self.matches},
            "query": self.query.as_dict(),
        }


@torch.no_grad()
def explain(
    segmenter: Segmenter, exemplars: Sequence[Exemplar], cloud: PointCloud, point: int
) -> Explanation:
    card, head, point = segmenter.card, segmenter.network.head, int(point)
    if not 0 <= point < len(cloud):
        raise DataError(f"{cloud.name}: has no point {point}; its {len(cloud):,} points are numbered from 0")
    points = Points.of(cloud)
    if not np.isfinite(points.xyz[point]).all():
        raise DataError(f"{cloud.name}: point {point} has no position, so it has no label")

    # The very tile that `segment` decides the point in
    rows = segmenter.rows_around(points, point)
    points, row = points.take(rows), int(np.searchsorted(rows, point))
    with segmenter.threads():
        reading = segmenter.read(points.only(card.attributes))
        entry = reading.entries_of(np.array([row]))
        (answer,) = segmenter.answer(reading, entry, points.only(card.attributes))
        similarities = head.prototype_scores(reading.embeddings(entry))[:, 0].cpu().numpy()

    classes, matches = card.classes, []
    owner = np.repeat(np.arange(len(classes)), head.prototype_counts(len(classes)))
    for index, (name, code) in enumerate(zip(classes.names, classes.codes, strict=True)):
        best = int(np.where(owner == index, similarities, -np.inf).argmax())
        matches.append(
            Match(name, code, best, float(similarities[best]), exemplars[best] if exemplars else None)
        )
    matches.sort(key=lambda match: (match.code != classes.codes[answer["nearest"]], -match.similarity))
    return Explanation(
        point=point,
        position=tuple(cloud.xyz[point].tolist()),
        label=classes.unknown_code if answer["unknown"] else matches[0].code,
        unknown=bool(answer["unknown"]),
        confidence=int(answer["confidence"]),
        unknown_score=float(answer["score"]),
        threshold=segmenter.threshold,
        matches=matches,
        query=Exemplar.cut(matches[0].class_name, points, np.ones(len(points), bool), row, card.voxel_size),
        anchored=card.anchored,
        measure="cosine" if isinstance(head, ProtoSegHead) else "logit",
    )


@torch.no_grad()
def similarities(segmenter: Segmenter, cloud: PointCloud) -> np.ndarray:
    points, head = Points.of(cloud, segmenter.card.attributes), segmenter.network.head
    found = np.full(
        (sum(head.prototype_counts(len(segmenter.card.classes))), len(points)), np.nan, np.float32
    )
    with segmenter.threads():
        for tile, rows in segmenter.tiles(points):
            rows = np.arange(len(points)) if rows is None else rows
            reading = segmenter.read(points.take(rows))
            voxels = reading.scene.voxels
            entries = (
                np.arange(len(rows))
                if tile is None
                else np.flatnonzero(tile.depth(voxels.cells, voxels.corner)[voxels.voxel_of] >= 0)
            )
            found[:, rows[voxels.order[entries]]] = (
                head.prototype_scores(reading.embeddings(entries)).cpu().numpy()
            )
    return found
