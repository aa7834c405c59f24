"""Labels one tile: classes, unknown points and the pieces of objects."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from numpy import ndarray

from protopoint import ops
from protopoint.card import Card
from protopoint.classes import ASPRS_GROUND, ASPRS_VEGETATION
from protopoint.cloud import PointCloud
from protopoint.devices import torch_threads
from protopoint.errors import DataError, SettingError
from protopoint.network import Network, Outputs, Wanted
from protopoint.ops.heights import with_measured_bands
from protopoint.points import Points, turning
from protopoint.segment.answers import ANSWER, blank_answers
from protopoint.segment.objects import find_objects, merging_classes, object_sizes
from protopoint.segment.stitch import BAND, Pieces, stitch
from protopoint.segment.tiles import MARGIN, Grid, Tile, smaller_tiles
from protopoint.threads import R, T, each, thread_count

_SCORE_BITS = np.uint32(0xFFFFF000)  # 11 bits of mantissa are plenty, and LAZ packs the zeros quickly
_JUDGED_POINTS = 3_000_000  # of a scan, that set its threshold
_SURE = 90  # a point this surely of a frozen class has no next best worth writing


@dataclass(frozen=True)
class TileAnswers:
    rows: ndarray  # the core's points, among those given
    answers: ndarray
    pieces: Pieces
    at_edge: ndarray  # the numbers of the pieces that may go on in a neighbouring file
    threshold: float  # of the unknown score


@dataclass(frozen=True)
class Share:
    """One file's part of a survey."""

    area: Tile
    own: ndarray  # by point; the others are lent by its neighbours, and get no answer


class Segmenter:
    """A network, with the options of one run."""

    def __init__(
        self,
        card: Card,
        network: Network,
        false_alarm: float | None = None,
        unknown_method: str | None = None,
        tile_size: float | None = None,
        objects: bool = True,
        votes: int = 1,
        vegetation_heights: tuple[float, float] | None = None,
        probabilities: bool = False,
        embeddings: bool = False,
        freeze: Iterable[int] = (),
    ) -> None:
        if not 1 <= votes <= 100:
            raise SettingError(f"votes must be from 1 to 100, not {votes}")
        self.card, self.network, self.objects, self.views = card, network, objects, votes
        self.kin, self.probabilities = network.kin.cpu(), probabilities
        self.bands = card.classes.vegetation_bands(vegetation_heights or card.vegetation_heights)
        method = network.unknown_method(unknown_method)
        self.threshold = card.calibration.threshold(method, false_alarm)
        self.threshold_for = partial(card.calibration.threshold_for, method=method, false_alarm=false_alarm)
        self.fixed_grid = None if tile_size is None else Grid.of_metres(card.voxel_size, tile_size)
        self.freeze = tuple(freeze)
        if card.classes.unknown_code in self.freeze:
            code = card.classes.unknown_code
            raise SettingError(f"class {code} can't be frozen, as unclassified points go there; --keep-classes {code}"
                               " keeps its points")  # fmt: skip
        self.barred = np.isin(card.classes.codes, self.freeze)  # by class
        self.merging = merging_classes(card) & ~self.barred
        self.wanted = Wanted(method, objects, probabilities or votes > 1 or bool(self.barred.any()), embeddings)
        self.waves = network.objects.waves.detach().cpu() if network.objects else None
        details = [("probabilities", "f4", (len(card.classes),))] * probabilities
        self.dtype = np.dtype(ANSWER.descr + details + [("embeddings", "f4", (network.width,))] * embeddings)

    def points_of(self, cloud: PointCloud) -> Points:
        points = Points.of(cloud, self.card.attributes)
        if not self.freeze:
            return points
        if cloud.label is None:
            raise DataError(f"{cloud.name}: has no classes to freeze; name their field with --label-field")
        frozen = np.where(np.isin(cloud.label, self.freeze), self.card.classes.encode(cloud.label), np.int16(-1))
        return replace(points, frozen=frozen)

    def threads(self) -> AbstractContextManager[None]:
        return torch_threads(thread_count() if self.network.backbone.uses_torch_threads else 1)

    def run(self, job: Callable[[T], R], tiles: list[T]) -> Iterator[R]:
        """Many tiles get a thread each. A lone tile, or a backbone with threads of its own, gets all."""
        alone = len(tiles) == 1 or (self.network.backbone.uses_torch_threads and self.network.device.type == "cpu")
        return map(job, tiles) if alone else each(job, tiles)

    def stitch(self, pieces: list[Pieces]) -> tuple[list[ndarray], ndarray]:
        return stitch(pieces, object_sizes(self.card))

    def label_tile(
        self, points: Points, tile: Tile | None, share: Share | None = None, threshold: float | None = None
    ) -> TileAnswers:
        """With no `threshold`, it is judged as a whole scan. If it overflows a GPU, it is labelled in smaller tiles."""
        with suppress(torch.OutOfMemoryError):  # leaving the block frees what the attempt held
            return self._label_at_once(points, tile, share, threshold)
        if not (parts := smaller_tiles(points.xyz, self.card.voxel_size, tile)):
            raise DataError(f"{self.network.device}: out of memory even on the smallest tile; use --device cpu")

        def label(part: tuple[Tile, ndarray], threshold: float) -> TileAnswers:
            within = share and Share(share.area, share.own[part[1]])
            return self.label_tile(points.take(part[1]), part[0], within, threshold)

        if threshold is None:
            threshold = self.threshold_for(np.concatenate([label(part, np.inf).answers["score"] for part in parts]))
        rows, answers, at_edge, pieces = [], [], [], Pieces.none()
        for part in parts:
            found = label(part, threshold)
            found.answers["piece"][found.answers["piece"] > 0] += len(pieces.classes)
            rows.append(part[1].take(found.rows).astype(np.int64))
            answers.append(found.answers)
            at_edge.append(found.at_edge + len(pieces.classes))
            pieces = pieces.followed_by(found.pieces)
        return TileAnswers(np.concatenate(rows), np.concatenate(answers), pieces, np.concatenate(at_edge), threshold)

    def scan_threshold(
        self, sizes: Sequence[int], label: Callable[[int, float], TileAnswers]
    ) -> tuple[float, dict[int, TileAnswers]]:
        """For a scan in tiles of these sizes, from a spread of them, which `label` takes by number and threshold.

        Also gives those tiles' answers, where they stand.
        """
        if len(sizes) < 2 or not self.card.calibration.relative or self.threshold == np.inf:
            return self.threshold, {}
        ends, count = np.cumsum(sizes), max(2, int(_JUDGED_POINTS / np.mean(sizes)))
        spread = np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count)
        numbers = list(range(len(sizes))) if count >= len(sizes) else np.unique(spread).tolist()
        found = dict(zip(numbers, self.run(lambda number: label(number, self.threshold), numbers), strict=True))
        threshold = self.threshold_for(np.concatenate([tile.answers["score"] for tile in found.values()]))
        return threshold, found if threshold == self.threshold else {}

    def _label_at_once(
        self, points: Points, tile: Tile | None, share: Share | None, threshold: float | None
    ) -> TileAnswers:
        inputs = self.network.prepare(points)
        voxels = inputs.voxels
        depth = np.full(len(voxels), MARGIN) if tile is None else tile.depth(voxels.cells, voxels.corner)
        core, seam, at_edge = depth >= 0, depth < BAND, np.zeros(0, np.int64)
        if share:
            is_own = share.own.take(voxels.order)
            own_counts = np.add.reduceat(is_own, voxels.starts[:-1], dtype=np.int32)
            edge = (own_counts < np.diff(voxels.starts)) | (share.area.depth(voxels.cells, voxels.corner) < BAND)
            core, seam = core & (own_counts > 0), seam | edge
        if not core.any():
            return TileAnswers(
                np.zeros(0, np.int64), blank_answers(0, self.dtype), Pieces.none(), at_edge, self.threshold
            )

        # Objects and the terrain go on beyond the core, so a band around it is labelled too
        wanted = depth >= (-BAND if self.objects or self.bands else 0)
        entries = np.arange(len(points)) if tile is None else np.flatnonzero(wanted.take(voxels.voxel_of))
        found, voxel_of = self.network.infer(inputs, entries, self.wanted), voxels.voxel_of.take(entries)
        score = (found.unknown_score.numpy().view(np.uint32) & _SCORE_BITS).view(np.float32)
        threshold = self.threshold_for(score) if threshold is None else threshold
        answers, pieces = self._answers(found, points, voxels.order.take(entries), score, threshold), Pieces.none()
        if self.objects:
            answers["piece"], pieces = find_objects(
                inputs, found, self.waves, self.card, voxel_of, answers, core, seam, self.merging
            )
            if share:
                at_edge = np.unique(answers["piece"][edge.take(voxel_of) & (answers["piece"] > 0)])
        if tile is None:
            return TileAnswers(voxels.order, answers, pieces, at_edge, threshold)
        own = np.flatnonzero(core.take(voxel_of) & is_own.take(entries) if share else core.take(voxel_of))
        return TileAnswers(voxels.order.take(entries.take(own)), answers.take(own), pieces, at_edge, threshold)

    def _answers(self, found: Outputs, points: Points, rows: ndarray, score: ndarray, threshold: float) -> ndarray:
        answers, nearest, margin = np.zeros(len(rows), self.dtype), found.nearest, found.margin
        scores = found.class_scores
        if self.probabilities or self.views > 1:
            others = (self._from_another_view(points, rows, view) for view in range(1, self.views))
            probabilities = sum(others, found.class_scores.softmax(1)) / self.views
            if self.views > 1:
                scores = probabilities.clamp_min(1e-30).log()
                nearest, margin = ops.top_two(scores.T.contiguous(), self.kin)
            if self.probabilities:
                answers["probabilities"] = probabilities
        if self.wanted.embeddings:
            answers["embeddings"] = found.embeddings
        answers["score"], answers["unknown"] = score, score > threshold
        answers["confidence"] = self.card.calibration.confidence(margin.numpy())
        classes, free = nearest.numpy(), None
        if points.frozen is not None:
            free = self._freeze(answers, classes, scores, points.frozen.take(rows))
        if self.card.lessons and self.card.lessons_overrule_bands:
            free = ~found.taught.numpy() & (True if free is None else free)
        answers["nearest"] = self._banded(classes, points.xyz, rows, free) if self.bands else classes
        return answers

    def _freeze(self, answers: ndarray, nearest: ndarray, scores: torch.Tensor, frozen: ndarray) -> ndarray:
        """Frozen points take their own class, and others leave the frozen classes for the next best. Gives the others.

        Those with no likely next best stay, for `Result.keeping` to leave them unclassified.
        """
        free, confidence = frozen < 0, self.card.calibration.confidence
        if len(rows := np.flatnonzero(free & self.barred.take(nearest))) and not self.barred.all():
            theirs = scores[torch.from_numpy(rows)]
            allowed = theirs.masked_fill(torch.from_numpy(self.barred), -1e4)
            second, margin = ops.top_two(allowed.T.contiguous(), self.kin)
            likely = confidence((theirs.amax(1) - allowed.amax(1)).numpy()) < _SURE
            nearest[rows[likely]] = second.numpy()[likely]
            answers["confidence"][rows[likely]] = confidence(margin.numpy())[likely]
        nearest[~free], answers["confidence"][~free], answers["unknown"][~free] = frozen[~free], 100, False
        return free

    def _banded(self, nearest: ndarray, xyz: ndarray, rows: ndarray, free: ndarray | None) -> ndarray:
        """Vegetation takes its band from its height above the ground found. With none near, the network's stands."""
        classes = self.card.classes
        codes = np.array(classes.codes, np.uint16).take(nearest)
        if free is not None:  # a frozen plant keeps its band, and a frozen class's terrain is its own points alone
            is_plant, barred = np.isin(codes, ASPRS_VEGETATION), self.barred.take(nearest)
            codes[np.where(is_plant, ~free, free & barred)] = 0
        grass = ASPRS_VEGETATION[0] if self.barred[classes.codes.index(ASPRS_GROUND)] else ASPRS_GROUND
        banded = with_measured_bands(codes, xyz, rows, self.bands, self.card.voxel_size, grass)
        changed = np.flatnonzero(banded != codes)
        nearest[changed] = classes.encode(banded[changed])
        return nearest

    def _from_another_view(self, points: Points, rows: ndarray, view: int) -> torch.Tensor:
        """(rows, C) class probabilities of the points turned, mirrored, scaled and shifted."""
        matrix = turning(view * np.pi / 2) * [[(-1) ** (view // 4)], [1], [1]] * (1, 1.05, 0.95)[view // 8 % 3]
        inputs = self.network.prepare(points.moved(matrix, view * np.array([5.37, 3.61, 2.29]) * self.card.voxel_size))
        return self.network.infer(inputs, inputs.entries_of(rows), Wanted(class_scores=True)).class_scores.softmax(1)
