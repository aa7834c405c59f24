"""The evidence behind a point's answer, found in the very tile that `segment` decides it in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from protopoint.cloud import PointCloud
from protopoint.errors import DataError
from protopoint.explain.exemplars import Exemplar
from protopoint.ops.cpu.morton import cell_bounds
from protopoint.points import Points
from protopoint.segment.label import Look, Segmenter, TileAnswers
from protopoint.segment.tiles import tiles_of
from protopoint.unknown.calibration import Threshold


@dataclass(frozen=True)
class Match:
    """A class's best prototype for the point."""

    class_name: str
    code: int
    prototype: int
    similarity: float
    exemplar: Exemplar | None  # None in a model shared without them

    def as_dict(self) -> dict[str, Any]:
        facts = {"class": self.class_name, "code": self.code, "prototype": self.prototype}
        return facts | {"similarity": self.similarity, "exemplar": self.exemplar and self.exemplar.as_dict()}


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
        if self.runner_up and self.runner_up.similarity > self.winner.similarity + 1e-4:
            return "Another class is more similar: this one comes from the point's height, or from its object."
        if self.winner.exemplar is None:
            return "This model is without its exemplars, which stay in a .private file beside the original."
        if not len(self.winner.exemplar.xyz):
            return "The model has no exemplar for this prototype."
        if self.anchored:
            return "Each prototype is a training point."
        return "Prototypes are not training points in this model: each is shown by its nearest real one."

    def as_dict(self) -> dict[str, Any]:
        plain = ("point", "position", "label", "unknown", "confidence", "unknown_score", "anchored", "measure")
        return {name: getattr(self, name) for name in plain} | {
            "nearest_class": self.winner.code,
            "threshold": self.threshold if np.isfinite(self.threshold) else None,
            "note": self.exemplar_note,
            "winner": self.winner.as_dict(),
            "runner_up": self.runner_up and self.runner_up.as_dict(),
            "similarities": {match.class_name: match.similarity for match in self.matches},
            "query": self.query.as_dict(),
        }


class Explainer:
    """`segmenter` gives embeddings. The last tile's are kept, so that another point nearby is answered at once."""

    def __init__(self, segmenter: Segmenter, exemplars: Sequence[Exemplar], cloud: PointCloud) -> None:
        self.segmenter, self.exemplars, self.cloud = segmenter, exemplars, cloud
        self.card, self.head, self.points = segmenter.card, segmenter.network.head, Points.of(cloud)
        self.tiles = list(tiles_of(self.points, self.card.voxel_size, segmenter.fixed_grid, self.card.wide_context))
        self._last: tuple[int, Points, TileAnswers, Threshold] | None = None

    def _look(self, number: int) -> tuple[Points, list[Look]]:
        tile, _, make_points = self.tiles[number]
        points = make_points()
        return points, self.segmenter.look(points.only(self.card.attributes), tile)

    def _label(self, number: int) -> tuple[Points, TileAnswers, Threshold]:
        segmenter = self.segmenter
        if self._last is None or self._last[0] != number:
            with segmenter.threads():
                points, looks = self._look(number)
                sample = [] if self._last else segmenter.sample([len(rows) for _, rows, _ in self.tiles])
                seen = (looks if n == number else self._look(n)[1] for n in sample)  # as `segment` finds the standard
                standard = self._last[3] if self._last else segmenter.standard(seen)
                self._last = number, points, segmenter.answer(looks, standard), standard
        return self._last[1:]

    def _tile_of(self, point: int) -> int:
        name, count = self.cloud.name, len(self.cloud)
        if not 0 <= point < count:
            raise DataError(f"{name}: has no point {point}; its {count:,} points are numbered from 0")
        if not np.isfinite(self.points.xyz[point]).all():
            raise DataError(f"{name}: point {point} is withheld or has no position, so it has no label")
        cell, _ = cell_bounds(self.points.xyz[point : point + 1], 1 / self.card.voxel_size)
        origin = np.zeros((1, 3), np.int64)
        return next(n for n, (tile, *_) in enumerate(self.tiles) if tile is None or tile.depth(origin, cell) >= 0)

    @torch.no_grad()
    def _similarities(self, answers: np.ndarray) -> np.ndarray:
        embeddings = torch.from_numpy(answers["embeddings"].copy()).to(self.segmenter.network.device)
        return self.head.prototype_scores(embeddings).cpu().numpy()

    def explain(self, point: int) -> Explanation:
        number, classes = self._tile_of(point), self.card.classes
        row, (points, found, standard) = int(np.searchsorted(self.tiles[number][1], point)), self._label(number)
        answers = found.answers[found.rows == row]
        answer, similarities = answers[0], self._similarities(answers)[:, 0]

        matches = []
        for index, (name, code) in enumerate(zip(classes.names, classes.codes, strict=True)):
            best = int(np.where(self.head.owners == index, similarities, -np.inf).argmax())
            exemplar = self.exemplars[best] if self.exemplars else None
            matches.append(Match(name, code, best, float(similarities[best]), exemplar))
        matches.sort(key=lambda match: (match.code != classes.codes[answer["nearest"]], -match.similarity))
        return Explanation(
            point=int(point),
            position=tuple(self.cloud.xyz[point].tolist()),
            label=classes.unknown_code if answer["unknown"] else classes.written_codes[answer["nearest"]],
            unknown=bool(answer["unknown"]),
            confidence=int(answer["confidence"]),
            unknown_score=float(answer["score"]),
            threshold=standard.value,
            matches=matches,
            query=Exemplar.cut(matches[0].class_name, points, np.ones(len(points), bool), row, self.card.voxel_size),
            anchored=self.card.anchored,
            measure=self.head.measure,
        )

    def similarities(self) -> np.ndarray:
        """(prototypes, points); NaN for a point with no position."""
        every = np.full((len(self.head.owners), len(self.points)), np.nan, np.float32)
        for number, (_, rows, _) in enumerate(self.tiles):
            found = self._label(number)[1]
            every[:, rows[found.rows]] = self._similarities(found.answers)
        return every
