"""Labels tiles: predict, refine, pack. A subclass says what runs the network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from protopoint.errors import DataError, SettingError
from protopoint.segment.answers import TileAnswers, pack
from protopoint.segment.labels import Facts, Rules
from protopoint.segment.options import SegmentOptions
from protopoint.segment.prediction import Prediction
from protopoint.segment.records import Chunk, ReceptiveField, Records, TileRecords
from protopoint.segment.refine import refine
from protopoint.segment.stitch import BAND
from protopoint.segment.tiles import Grid, Tile
from protopoint.segment.tiling import PlannedTile
from protopoint.support.spill import Spill
from protopoint.support.threads import R, T, each
from protopoint.unknown.calibration import Threshold
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.kept import FREE, is_classified, kept_labels
from protopoint.vocabulary.points import Points

_JUDGED_POINTS = 3_000_000  # of a site, that set its threshold for unknown points
_LARGEST_LOCK = np.iinfo(np.int32).max

Predicted = tuple[TileRecords, list[Prediction]]


class Labeller(ABC):
    def __init__(
        self, rules: Rules, receptive_field: ReceptiveField, attributes: tuple[str, ...], options: SegmentOptions
    ) -> None:
        self.rules, self.receptive_field, self.attributes, self.options = rules, receptive_field, attributes, options
        self.grid = None if options.tile_size is None else Grid.of_metres(receptive_field.voxel_size, options.tile_size)
        self.details: dict[str, int] = {}  # the widths of a prediction's details
        # Objects and the terrain go on beyond the core, so a band around it is labelled too.
        self.band = BAND if rules.objects or rules.bands else 0
        self.threshold([])  # refuses a bad rate
        if (code := rules.classes.unknown_code) in rules.freeze:
            advice = f"--keep-classes {code} keeps its points"
            raise SettingError(f"class {code} can't be frozen, as unclassified points go there; {advice}")

    @abstractmethod
    def predict(self, tiles: Sequence[tuple[Points, Tile | None]]) -> list[list[Prediction]]:
        """For each tile, predictions that share out its core. A tile of None is all of its points."""

    def tiles_per_call(self, sizes: Sequence[int]) -> int:
        """Of tiles with these numbers of points, how many of the first should go to `predict` together."""
        return 1

    def threads(self) -> AbstractContextManager[None]:
        return nullcontext()

    def run(self, job: Callable[[T], R], items: list[T]) -> Iterator[R]:
        """Many items get a thread each, and a lone one gets all."""
        return map(job, items) if len(items) == 1 else each(job, items)

    def bars(self, cloud: PointCloud) -> bool:
        """Whether free points may not join a frozen class. In a cloud with no class at all, they may."""
        return bool(self.options.freeze) and bool(is_classified(cloud, self.rules.classes).any())

    def chunk_of(self, cloud: PointCloud) -> Chunk:
        if self.rules.freeze and cloud.label is None:
            raise DataError(f"{cloud.name}: has no classes to freeze; name their field with --label-field")
        rows, codes = kept_labels(cloud, self.rules.classes, self.options.kept_classes, self.options.only_unclassified)
        locked = None
        if len(rows):
            locked = np.full(len(cloud), FREE, np.int32)
            locked[rows] = np.minimum(codes.astype(np.int64), _LARGEST_LOCK)
        return Chunk(Points.of(cloud, self.attributes), locked)

    def sample(self, tiles: list[PlannedTile]) -> list[PlannedTile]:
        """Of a site's tiles, a spread that can stand for it when its threshold is found."""
        if not self.rules.calibration.is_relative(self.rules.method):
            return []
        ends = np.cumsum([tile.points for tile in tiles])
        count = 2 * max(1, round(_JUDGED_POINTS * len(tiles) / ends[-1] / 2))  # an even number keeps two cores busy
        if count >= len(tiles):
            return tiles
        spread = np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count)
        return [tiles[number] for number in np.unique(spread)]

    def threshold(self, predictions: Iterable[Prediction]) -> Threshold:
        scores = [prediction.voxel_scores() for prediction in predictions]
        return self.rules.calibration.scan_threshold(scores, self.rules.method, self.options.false_alarm)

    def calls(self, tiles: list[PlannedTile]) -> list[list[PlannedTile]]:
        """These tiles, in the batches that go to the network."""
        sizes, batches, start = [round(tile.points) for tile in tiles], [], 0
        while start < len(tiles):
            stop = start + self.tiles_per_call(sizes[start : start + 64])
            batches.append(tiles[start:stop])
            start = stop
        return batches

    def judge(self, records: Records, sample: list[PlannedTile]) -> tuple[Threshold, list[TileAnswers]]:
        """A site's threshold, from its sample; and the answers of the sample's tiles."""
        batches = self.run(lambda tiles: self._predicted(records, tiles), self.calls(sample))
        predicted = [tile for batch in batches for tile in batch]
        threshold = self.threshold(prediction for _, predictions in predicted for prediction in predictions)
        return threshold, list(self.run(lambda tile: self._answers(*tile, threshold, records.store), predicted))

    def label(self, records: Records, tiles: list[PlannedTile], threshold: Threshold) -> list[TileAnswers]:
        return [self._answers(*tile, threshold, records.store) for tile in self._predicted(records, tiles)]

    def _predicted(self, records: Records, tiles: list[PlannedTile]) -> list[Predicted]:
        loaded = [records.load(tile) for tile in tiles]
        cores = [None if tile.alone else tile.core for tile in tiles]
        views = [self.receptive_field.views(tile.points) for tile in loaded]
        found = iter(self.predict([(seen, core) for core, own in zip(cores, views, strict=True) for _, seen in own]))
        predictions = [[one.among(rows) for rows, _ in own for one in next(found)] for own in views]
        return list(zip(loaded, predictions, strict=True))

    def _answers(
        self, tile: TileRecords, predictions: list[Prediction], threshold: Threshold, store: Spill
    ) -> TileAnswers:
        parts = []
        for prediction in predictions:
            locked = None if tile.locked is None else tile.locked.take(prediction.rows)
            barred = None if tile.barred is None else tile.barred.take(prediction.rows)
            facts = Facts(self.rules, prediction, prediction.threshold or threshold, tile.points.xyz, locked, barred)
            parts.append((facts, refine(facts)))
        return pack(tile, parts, store)
