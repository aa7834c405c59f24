"""Labels one tile: classes, unknown points and the pieces of objects."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import partial, reduce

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
from protopoint.ops.inputs import VoxelSummary
from protopoint.points import Points, turning
from protopoint.segment.answers import ANSWER, blank_answers
from protopoint.segment.objects import find_objects, merging_classes, object_sizes
from protopoint.segment.predict import predict
from protopoint.segment.stitch import BAND, Pieces, stitch
from protopoint.segment.tiles import Grid, Tile, smaller_tiles
from protopoint.segment.wholes import judged
from protopoint.threads import R, T, each, thread_count
from protopoint.unknown.calibration import Threshold, VoxelScores, markable

_JUDGED_POINTS = 3_000_000  # of a scan, that set its standard for unknown points
_NO_ROWS = np.zeros(0, np.int64)
_SURE = 90  # a point this surely of a frozen class has no next best worth writing


@dataclass(frozen=True)
class TileAnswers:
    rows: ndarray  # the core's points, among those given
    answers: ndarray
    pieces: Pieces
    at_edge: ndarray  # the numbers of the pieces that may go on in a neighbouring file

    def followed_by(self, other: "TileAnswers") -> "TileAnswers":
        """Both as one tile's, with the other's pieces numbered after these."""
        answers, before = np.concatenate([self.answers, other.answers]), len(self.pieces.classes)
        answers["piece"][len(self.answers) :] += np.uint32(before) * (other.answers["piece"] > 0)
        at_edge = np.append(self.at_edge, other.at_edge + before)
        return TileAnswers(np.append(self.rows, other.rows), answers, self.pieces.followed_by(other.pieces), at_edge)


@dataclass(frozen=True)
class Look:
    """What the network made of a tile, or of a part that fits the device, before any point is marked unknown."""

    inputs: VoxelSummary
    links: tuple[ndarray, ndarray]  # each voxel's parent, and the parents' neighbours
    found: Outputs
    answers: ndarray  # voxel by voxel, and beyond the core; `unknown` says only that the point may be marked
    voxel_of: ndarray  # of each answer
    own: ndarray | None  # the core's answers; None for all
    rows: ndarray  # their points, among those given
    core: ndarray  # this and the rest are by voxel
    seam: ndarray
    edge: ndarray | None  # of a file in a survey

    @property
    def masks(self) -> tuple[ndarray, ndarray | None]:
        """The exempt points, and the taught ones."""
        return self.found.exempt.numpy(), None if self.found.taught is None else self.found.taught.numpy()

    def voxel_scores(self) -> VoxelScores:
        """Of the core."""
        columns = self.found.unknown_score.numpy(), markable(*self.masks), self.voxel_of
        return VoxelScores.of(*(column if self.own is None else column.take(self.own) for column in columns))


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
        self.is_relative = card.calibration.is_relative(method)
        self.standard_of = partial(card.calibration.scan_threshold, method=method, false_alarm=false_alarm)
        self.standard([])  # refuses a bad rate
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

    def sample(self, sizes: Sequence[int]) -> list[int]:
        """Of a scan's tiles of these sizes, a spread that can stand for it."""
        if not (sizes and self.is_relative):
            return []
        ends, count = np.cumsum(sizes), max(2, int(_JUDGED_POINTS / np.mean(sizes)))
        spread = np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count)
        return list(range(len(sizes))) if count >= len(sizes) else np.unique(spread).tolist()

    def standard(self, tiles: Iterable[list[Look]]) -> Threshold:
        """From the looks at the `sample` of tiles."""
        return self.standard_of([look.voxel_scores() for tile in tiles for look in tile])

    def look(self, points: Points, tile: Tile | None, share: Share | None = None) -> list[Look]:
        """If the tile overflows a GPU, it is looked at in smaller ones."""
        with suppress(torch.OutOfMemoryError):  # leaving the block frees what the attempt held
            return self._look_at_once(points, tile, share)
        if not (parts := smaller_tiles(points.xyz, self.card.voxel_size, tile)):
            raise DataError(f"{self.network.device}: out of memory even on the smallest tile; use --device cpu")
        return [
            replace(look, rows=rows.take(look.rows).astype(np.int64))
            for part, rows in parts
            for look in self.look(points.take(rows), part, share and Share(share.area, share.own[rows]))
        ]

    def answer(self, looks: list[Look], standard: Threshold) -> TileAnswers:
        """Marks a tile's unknown points, and then finds its objects."""
        if not looks:
            return TileAnswers(_NO_ROWS, blank_answers(0, self.dtype), Pieces.none(), _NO_ROWS)
        return reduce(TileAnswers.followed_by, (self._answer(look, standard) for look in looks))

    def _answer(self, look: Look, standard: Threshold) -> TileAnswers:
        answers, pieces, at_edge = look.answers, Pieces.none(), _NO_ROWS
        kinds = self.kin.numpy().take(look.found.nearest.numpy())
        scores = look.found.unknown_score.numpy()
        scores, unknown = judged(standard, scores, *look.masks, kinds, look.voxel_of, *look.links)
        answers["score"], answers["unknown"] = scores, answers["unknown"] & unknown
        if self.objects:
            answers["piece"], pieces = find_objects(
                look.inputs,
                look.found,
                self.waves,
                self.card,
                look.voxel_of,
                answers,
                look.core,
                look.seam,
                self.merging,
            )
            if look.edge is not None:
                at_edge = np.unique(answers["piece"][look.edge.take(look.voxel_of) & (answers["piece"] > 0)])
        return TileAnswers(look.rows, answers if look.own is None else answers.take(look.own), pieces, at_edge)

    def _look_at_once(self, points: Points, tile: Tile | None, share: Share | None) -> list[Look]:
        # Objects and the terrain go on beyond the core, so a band around it is labelled too
        band = BAND if self.objects or self.bands else 0
        [prediction] = predict(self.network, [(points, tile)], self.wanted, band)
        voxels, rows, voxel_of = prediction.voxels, prediction.rows, prediction.voxel_of
        core, seam, edge = prediction.depth >= 0, prediction.depth < BAND, None
        if share:
            is_own = share.own.take(rows)
            has_own, has_lent = (np.bincount(voxel_of[which], minlength=len(voxels)) > 0 for which in (is_own, ~is_own))
            edge = has_lent | (share.area.depth(voxels.cells, voxels.corner) < BAND)
            core, seam = core & has_own, seam | edge
        if not core.any():
            return []

        answers, own = self._answers(prediction.outputs, points, rows), None
        if tile is not None:
            own = np.flatnonzero(core.take(voxel_of) & is_own if share else core.take(voxel_of))
            rows = rows.take(own)
        return [Look(voxels, prediction.links, prediction.outputs, answers, voxel_of, own, rows, core, seam, edge)]

    def _answers(self, found: Outputs, points: Points, rows: ndarray) -> ndarray:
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
        answers["unknown"], answers["confidence"] = True, self.card.calibration.confidence(margin.numpy())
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
