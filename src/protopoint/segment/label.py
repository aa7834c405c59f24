"""Labels a cloud tile by tile."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from numpy import ndarray

from protopoint.card import Card
from protopoint.devices import torch_threads
from protopoint.errors import DataError, SettingError
from protopoint.network import Network
from protopoint.ops.scene import Scene
from protopoint.points import Points, turning
from protopoint.progress import Report, silent
from protopoint.result import Result
from protopoint.segment.answers import answers_from, as_result, blank_answers, scatter
from protopoint.segment.objects import find_objects, object_sizes
from protopoint.segment.reading import Reading
from protopoint.segment.stitch import BAND, Pieces, stitch
from protopoint.segment.tiles import MARGIN, Grid, Tile, smaller_tiles, tiles_of
from protopoint.threads import R, T, each, thread_count
from protopoint.unknown.methods import choose_method


@dataclass(frozen=True)
class TileAnswers:
    rows: ndarray  # the core's points, among those given
    answers: ndarray  # of ANSWER
    pieces: Pieces
    at_edge: ndarray  # the numbers of the pieces that may go on in a neighbouring file


@dataclass(frozen=True)
class Share:
    """One file's part of a survey."""

    area: Tile
    own: ndarray  # by point; the others are lent by its neighbours, and get no answer


class Segmenter:
    def __init__(
        self,
        card: Card,
        network: Network,
        false_alarm: float | None = None,
        unknown_method: str | None = None,
        tile_size: float | None = None,
        objects: bool = True,
        votes: int = 1,
    ) -> None:
        if not 1 <= votes <= 100:
            raise SettingError(f"votes must be from 1 to 100, not {votes}")
        self.card, self.network, self.objects, self.votes = card, network, objects, votes
        self.method = choose_method(network.head, unknown_method)
        self.threshold = card.calibration.threshold(self.method, false_alarm)
        self.fixed_grid = None if tile_size is None else Grid.of_metres(card.voxel_size, tile_size)

    def threads(self) -> AbstractContextManager[None]:
        return torch_threads(thread_count() if self.network.backbone.uses_torch_threads else 1)

    def segment(self, points: Points, report: Report = silent) -> Result:
        answers = blank_answers(len(points))
        tiles = list(self.tiles(points))

        def label(job: tuple[Tile | None, ndarray | None]) -> tuple[ndarray, Pieces]:
            tile, rows = job
            found = self.label_tile(points if rows is None else points.take(rows), tile)
            rows = found.rows if rows is None else rows.take(found.rows)
            scatter(answers, rows, found.answers)
            return rows[found.answers["piece"] > 0], found.pieces

        done = []
        with self.threads():
            for outcome in self.run(label, tiles):
                done.append(outcome)
                report("Segmenting", len(done), len(tiles))
        tables, object_confidence = self.stitch([pieces for _, pieces in done])
        ids = answers["piece"]
        for (rows, _), table in zip(done, tables, strict=True):
            ids[rows] = table[ids[rows]]
        return as_result(answers, self.card, object_confidence)

    def run(self, job: Callable[[T], R], tiles: list[T]) -> Iterator[R]:
        """Many tiles get a thread each. A lone tile, or a backbone with threads of its own, gets all."""
        alone = len(tiles) == 1 or (self.network.backbone.uses_torch_threads and self.network.device.type == "cpu")
        return map(job, tiles) if alone else each(job, tiles)

    def tiles(self, points: Points) -> Iterator[tuple[Tile | None, ndarray | None]]:
        """Each tile with the rows that it sees, or (None, None) for the whole cloud at once."""
        return tiles_of(points.xyz, self.card.voxel_size, self.fixed_grid)

    def read(self, points: Points) -> Reading:
        return Reading(self.network, self._scene(points))

    def _scene(self, points: Points) -> Scene:
        return Scene.build(points, self.card.voxel_size, self.network.backbone.levels, self.network.device)

    def label_tile(self, points: Points, tile: Tile | None, share: Share | None = None) -> TileAnswers:
        """A tile that overflows the GPU's memory is labelled in smaller ones."""
        with suppress(torch.OutOfMemoryError):  # leaving the block frees what the attempt held
            return self._label_at_once(points, tile, share)
        if not (parts := smaller_tiles(points.xyz, self.card.voxel_size, tile)):
            raise DataError(f"{self.network.device}: out of memory even on the smallest tile; use --device cpu")
        rows, answers, at_edge, pieces = [], [], [], Pieces.none()
        for part, seen in parts:
            found = self.label_tile(points.take(seen), part, share and Share(share.area, share.own[seen]))
            found.answers["piece"][found.answers["piece"] > 0] += len(pieces.classes)
            rows.append(seen.take(found.rows).astype(np.int64))
            answers.append(found.answers)
            at_edge.append(found.at_edge + len(pieces.classes))
            pieces = pieces.followed_by(found.pieces)
        return TileAnswers(np.concatenate(rows), np.concatenate(answers), pieces, np.concatenate(at_edge))

    def _label_at_once(self, points: Points, tile: Tile | None, share: Share | None) -> TileAnswers:
        scene = self._scene(points)
        voxels = scene.voxels
        depth = np.full(len(voxels), MARGIN) if tile is None else tile.depth(voxels.cells, voxels.corner)
        core, seam, at_edge = depth >= 0, depth < BAND, np.zeros(0, np.int64)
        if share:
            is_own = share.own.take(voxels.order)
            own_counts = np.add.reduceat(is_own, voxels.starts[:-1], dtype=np.int32)
            edge = (own_counts < np.diff(voxels.starts)) | (share.area.depth(voxels.cells, voxels.corner) < BAND)
            core, seam = core & (own_counts > 0), seam | edge
        if not core.any():
            return TileAnswers(np.zeros(0, np.int64), blank_answers(0), Pieces.none(), at_edge)
        wanted = depth >= (-BAND if self.objects else 0)
        entries = np.arange(len(points)) if tile is None else np.flatnonzero(wanted.take(voxels.voxel_of))
        reading = Reading(self.network, scene)
        answers, voxel_of = self.answer(reading, entries, points), voxels.voxel_of.take(entries)
        pieces = Pieces.none()
        if self.objects:
            kinds = np.where(answers["unknown"], np.int16(len(self.card.classes)), answers["nearest"])
            answers["piece"], pieces = find_objects(
                reading, self.card, voxel_of, kinds, answers["confidence"].copy(), core, seam
            )
            if share:
                at_edge = np.unique(answers["piece"][edge.take(voxel_of) & (answers["piece"] > 0)])
        if tile is None:
            return TileAnswers(voxels.order, answers, pieces, at_edge)
        own = np.flatnonzero(core.take(voxel_of) & is_own.take(entries) if share else core.take(voxel_of))
        return TileAnswers(voxels.order.take(entries.take(own)), answers.take(own), pieces, at_edge)

    def answer(self, reading: Reading, entries: ndarray, points: Points) -> ndarray:
        others = (self._vote(points, reading.scene.voxels.order[entries], view) for view in range(1, self.votes))
        votes = [reduce(torch.add, others)] if self.votes > 1 else []
        return answers_from(reading, entries, self.method, self.threshold, self.card.calibration, votes)

    def _vote(self, points: Points, rows: ndarray, view: int) -> torch.Tensor:
        """(C, rows) class probabilities of the points turned, mirrored, scaled and shifted."""
        matrix = turning(view * np.pi / 2) * [[(-1) ** (view // 4)], [1], [1]] * (1, 1.05, 0.95)[view // 8 % 3]
        reading = self.read(points.moved(matrix, view * np.array([5.37, 3.61, 2.29]) * self.card.voxel_size))
        return reading.evidence(reading.entries_of(rows), with_strangeness=False).class_scores.softmax(0)

    def stitch(self, pieces: list[Pieces]) -> tuple[list[ndarray], ndarray]:
        return stitch(pieces, object_sizes(self.card))
