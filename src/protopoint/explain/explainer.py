"""The evidence behind a point's answer, found in the very tile that `segment` decides it in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from protopoint.errors import DataError
from protopoint.explain.exemplars import Exemplar
from protopoint.instances.score import LEAST_SCORE
from protopoint.ops.cpu.morton import cell_bounds
from protopoint.segment.answers import UNKNOWN, Columns
from protopoint.segment.driver import in_memory, label_tiles
from protopoint.segment.records import Chunk
from protopoint.segment.segmenter import Segmenter
from protopoint.segment.stitch import Pieces
from protopoint.segment.tiling import PlannedTile, Site
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.points import Points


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
class ObjectEvidence:
    """For a point that is in an object. Its matches are object prototypes, and their similarity is a cosine."""

    points: int  # of the object, in the point's tile
    score: float
    matches: list[Match]  # one for each class that has object prototypes, best first
    query: Exemplar  # the object itself

    def as_dict(self) -> dict[str, Any]:
        best = [match.as_dict() for match in self.matches[:2]]
        similarities = {match.class_name: match.similarity for match in self.matches}
        facts = {"points": self.points, "score": self.score, "nearest": best, "similarities": similarities}
        return facts | {"query": self.query.as_dict()}


@dataclass(frozen=True)
class Explanation:
    point: int
    position: tuple[float, ...]  # in the cloud's own coordinates
    label: int  # the model's answer: the winner's code, or the unknown code
    unknown: bool
    confidence: int
    unknown_score: float
    threshold: float  # infinite with unknown marking off
    matches: list[Match]  # one for each class, best first; a class of object prototypes alone only if it won
    query: Exemplar  # the patch around the point
    anchored: bool  # the exemplars are the prototypes themselves, not just their nearest real points
    measure: str  # what a similarity is
    object: ObjectEvidence | None = None

    @property
    def winner(self) -> Match:
        return self.matches[0]

    @property
    def runner_up(self) -> Match | None:
        return self.matches[1] if len(self.matches) > 1 else None

    @property
    def exemplar_note(self) -> str:
        if self.object and any(self.winner is match for match in self.object.matches):
            return "The class was taught as a kind of thing: its prototypes are whole objects."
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
            "object": self.object and self.object.as_dict(),
        }


class Explainer:
    """`segmenter` gives embeddings. The last tile's are kept, so that another point nearby is answered at once."""

    def __init__(
        self,
        segmenter: Segmenter,
        exemplars: Sequence[Exemplar],
        object_exemplars: Sequence[Exemplar],
        cloud: PointCloud,
    ) -> None:
        self.object_exemplars = object_exemplars
        self.segmenter, self.exemplars, self.cloud = segmenter, exemplars, cloud
        self.card, self.head, self.points = segmenter.card, segmenter.network.head, Points.of(cloud)
        seen = Chunk(self.points.only(self.card.attributes))
        self.records, self.sites = in_memory(seen, segmenter.receptive_field, segmenter.grid)
        self._last: tuple[PlannedTile, Columns, Pieces] | None = None

    def _answers(self, site: Site, tile: PlannedTile) -> Columns:
        """For the points of the tile's core, whose places in the cloud are in `row`."""
        if self._last is None or self._last[0] != tile:
            [found] = label_tiles(self.segmenter, self.records, [site], wanted={tile})
            self._last = (
                tile,
                {name: self.records.store.peek(stored) for name, stored in found.columns.items()},
                found.pieces,
            )
        return self._last[1]

    def _tile_of(self, point: int) -> tuple[Site, PlannedTile]:
        name, count = self.cloud.name, len(self.cloud)
        if not 0 <= point < count:
            raise DataError(f"{name}: has no point {point}; its {count:,} points are numbered from 0")
        if np.isfinite(xyz := self.points.xyz[point : point + 1]).all():
            cell, origin = cell_bounds(xyz, 1 / self.card.voxel_size)[0], np.zeros((1, 3), np.int64)
            for site in self.sites:
                for tile in site.tiles:
                    if tile.core.depth(origin, cell) >= 0:
                        return site, tile
        raise DataError(f"{name}: point {point} is withheld or has no position, so it has no label")

    @torch.no_grad()
    def _similarities(self, embeddings: np.ndarray) -> np.ndarray:
        return self.head.prototype_scores(torch.from_numpy(embeddings).to(self.segmenter.network.device)).cpu().numpy()

    def explain(self, point: int) -> Explanation:
        (site, tile), classes = self._tile_of(point), self.card.classes
        answers = self._answers(site, tile)
        [place] = np.flatnonzero(answers["row"] == point)
        answer = {name: values[place] for name, values in answers.items()}
        similarities, unknown = self._similarities(answer["embeddings"][None])[:, 0], bool(answer["flags"] & UNKNOWN)
        assert site.threshold is not None

        matches = self._best_of_each_class(similarities, self.head.owners, self.exemplars)
        evidence, code = self._object_evidence(answers, int(answer["piece"])), classes.codes[answer["nearest"]]
        if evidence and not self.head.counts[answer["nearest"]]:
            matches += [match for match in evidence.matches if match.code == code]
        matches.sort(key=lambda match: match.code != code)
        every = np.ones(len(self.points), bool)
        return Explanation(
            point=int(point),
            position=tuple(self.cloud.xyz[point].tolist()),
            label=classes.unknown_code if unknown else classes.written_codes[answer["nearest"]],
            unknown=unknown,
            confidence=int(answer["confidence"]),
            unknown_score=float(answer["score"]),
            threshold=site.threshold.value,
            matches=matches,
            query=Exemplar.cut(matches[0].class_name, self.points, every, point, self.card.voxel_size),
            anchored=self.card.anchored,
            measure=self.head.measure,
            object=evidence,
        )

    def _best_of_each_class(
        self, similarities: np.ndarray, owners: np.ndarray, exemplars: Sequence[Exemplar]
    ) -> list[Match]:
        """Best first. The arguments go by prototype."""
        classes, matches = self.card.classes, []
        for index in np.unique(owners):
            best = int(np.where(owners == index, similarities, -np.inf).argmax())
            exemplar = exemplars[best] if exemplars else None
            matches.append(Match(classes.names[index], classes.codes[index], best, float(similarities[best]), exemplar))
        return sorted(matches, key=lambda match: -match.similarity)

    def _object_evidence(self, answers: Columns, piece: int) -> ObjectEvidence | None:
        assert self._last is not None
        pieces, catalogue = self._last[2], self.card.catalogue
        if not (piece and catalogue.prototypes and pieces.scores[piece - 1] >= LEAST_SCORE):
            return None
        similarities = catalogue.embeddings @ pieces.embeddings[piece - 1].astype(np.float32)
        owners = np.array([prototype.owner for prototype in catalogue.prototypes])
        matches = self._best_of_each_class(similarities, owners, self.object_exemplars)
        is_own = answers["piece"] == piece
        query = Exemplar.of_object("", self.points.take(answers["row"].astype(np.intp)), is_own)
        return ObjectEvidence(int(is_own.sum()), float(pieces.scores[piece - 1]), matches, query)

    def similarities(self) -> np.ndarray:
        """(prototypes, points); NaN for a point with no position."""
        every = np.full((len(self.head.owners), len(self.points)), np.nan, np.float32)
        for site in self.sites:
            for tile in site.tiles:
                answers = self._answers(site, tile)
                every[:, answers["row"]] = self._similarities(answers["embeddings"])
        return every
