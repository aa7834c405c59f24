"""The evidence behind a point's answer, found in the very tile that `segment` decides it in."""

from collections.abc import Sequence

import numpy as np
import torch

from protopoint.errors import DataError
from protopoint.explain.exemplars import Exemplar
from protopoint.explain.explanation import Explanation, Match, ObjectEvidence
from protopoint.instances.catalogue import is_mapped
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
            columns = {name: self.records.store.peek(stored) for name, stored in found.columns.items()}
            self._last = tile, columns, found.pieces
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
            classes=classes,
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
        if not (0 < piece <= len(pieces) and catalogue.prototypes and pieces.scores[piece - 1] >= LEAST_SCORE):
            return None
        names, index = self.card.classes.names, pieces.classes[piece - 1]
        if 0 <= index < len(names) and is_mapped(self.card.classes, names[index], self.card.objects.get(names[index])):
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
