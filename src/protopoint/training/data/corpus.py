"""The training scans in memory. When they don't all fit, they take turns."""

import time
from collections import deque
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from protopoint.datasets import Dataset
from protopoint.errors import DataError
from protopoint.progress import Report
from protopoint.threads import each
from protopoint.training.data import holdout, plan
from protopoint.training.data.scans import BlockedScan, Labelled
from protopoint.training.recipe import Recipe

_BYTES_PER_POINT = 100  # at the peak, while a scan is being arranged


def _drawn(summed_odds: np.ndarray, rng: Generator) -> int:
    return int(np.searchsorted(summed_odds, (1 - rng.random()) * summed_odds[-1]))


class Corpus:
    """`recipe` is the one given, with the data's answers filled in."""

    def __init__(self, dataset: Dataset, recipe: Recipe, seed: int, deadline: float, report: Report) -> None:
        self.dataset, self.classes = dataset, dataset.classes
        rng = np.random.default_rng(seed)
        self._waiting = deque(rng.permutation(len(dataset.scans)).tolist())
        loaded = self._load_first(recipe.memory_gb * 2**30 / _BYTES_PER_POINT, deadline, report)

        scans = [loaded[source] for source in sorted(loaded)]
        self.voxel_size = recipe.voxel_size or plan.choose_voxel_size(scans)
        self.attributes = plan.choose_attributes(scans) if recipe.attributes is None else recipe.attributes
        terrain = self.classes.ground is not None
        by_data = {
            "turn": plan.choose_turn(scans, self.voxel_size),
            "relief": 1.0 if terrain else 0.0,
            "paste": 0.0 if terrain else 4.0,
            "restyle": 0.8 if len(self.classes.things) > 1 else 0.0,  # a lone kind has none to be confused with
        }
        augment = recipe.augment.model_copy(update=by_data | recipe.augment.model_dump(exclude_none=True))
        chosen = {"voxel_size": self.voxel_size, "attributes": self.attributes, "augment": augment}
        if "backbone" not in recipe.model_fields_set:
            chosen["backbone"] = plan.choose_backbone(self.classes)
        self.recipe = recipe.model_copy(update=chosen)

        training, held = self._hold_out(loaded, rng)
        self.scans, self.held_out = (list(each(self._arrange, part.items())) for part in (training, held))
        self.total_scans = len(self.scans) + len(self._waiting)
        self.voxels = sum(int(scan.voxels.sum()) for scan in self.scans) * self.total_scans / len(self.scans)
        counts = np.sum([scan.labelled.class_counts(len(self.classes)) for scan in self.scans], axis=0)
        self.shares = counts / counts.sum()
        # The floor keeps a handful of stray labels from being drawn all the time.
        self.class_weights = np.maximum(self.shares, 1e-3) ** -recipe.balance
        self._weigh()
        self._voxels_drawn = 0.0

    def _load(self, source: int) -> Labelled:
        return Labelled.of(self.dataset.scans[source].load(), self.classes)

    def _load_first(self, most_points: float, deadline: float, report: Report) -> dict[int, Labelled]:
        loaded, points, total = {}, 0, len(self._waiting)
        for scan in each(self._load, list(self._waiting)):
            source = self._waiting.popleft()
            report("Reading", total - len(self._waiting), total)
            if (scan.classes >= 0).any():
                loaded[source], points = scan, points + len(scan)
            if len(loaded) >= 2 and (points > most_points or time.monotonic() > deadline):
                break
        report("Reading", total, total)
        if not loaded:
            others = f" and {total - 1} more" if total > 1 else ""
            names = ", ".join(self.classes.names)
            raise DataError(f"{self.dataset.scans[0].name}{others}: no point is labelled with a class ({names})")
        return loaded

    def _hold_out(self, loaded: dict[int, Labelled], rng: Generator) -> tuple[dict[int, Labelled], dict[int, Labelled]]:
        group = [scan.group for scan in self.dataset.scans]
        counts = np.array([scan.class_counts(len(self.classes)) for scan in loaded.values()])
        chosen = holdout.choose_groups([group[source] for source in loaded], counts, self.recipe.hold_out, rng)
        self.holds_out_files = bool(chosen)
        if chosen:
            self._waiting = deque(source for source in self._waiting if group[source] not in chosen)
            held = {source: scan for source, scan in loaded.items() if group[source] in chosen}
            return {source: scan for source, scan in loaded.items() if source not in held}, held
        training, held = {}, {}
        for source, scan in loaded.items():
            training[source], rest = holdout.split_by_squares(scan, len(self.classes), self.recipe.hold_out, rng)
            if (rest.classes >= 0).any():
                held[source] = rest
        return training, held

    def _arrange(self, item: tuple[int, Labelled]) -> BlockedScan:
        source, scan = item
        scan = replace(scan, points=scan.points.only(self.attributes))
        return BlockedScan.of(scan, source, self.voxel_size, len(self.classes))

    def _weigh(self) -> None:
        by_block = [np.cumsum(scan.class_voxels @ self.class_weights) for scan in self.scans]
        # The root lets a small file of another kind of place count against a huge uniform one.
        by_scan = np.cumsum([odds[-1] ** 0.5 for odds in by_block])
        self._odds = list(self.scans), by_scan, by_block  # replaced in one go, since loaders draw meanwhile

    def draw(self, rng: Generator) -> tuple[BlockedScan, int]:
        """A scan and a block of it, more often where the rarer classes are."""
        scans, by_scan, by_block = self._odds
        index = _drawn(by_scan, rng)
        return scans[index], _drawn(by_block[index], rng)

    def take_turns(self, voxels_drawn: float) -> None:
        """Swaps the oldest scan for a waiting one, each time a scan's worth of voxels has been drawn."""
        self._voxels_drawn += voxels_drawn
        while self._waiting and self._voxels_drawn >= self.scans[0].voxels.sum():
            source = self._waiting.popleft()
            scan = self._load(source)
            if (scan.classes >= 0).any():
                oldest = self.scans.pop(0)
                self._voxels_drawn -= oldest.voxels.sum()
                self.scans.append(self._arrange((source, scan)))
                if self.holds_out_files or all(oldest.source != held.source for held in self.held_out):
                    self._waiting.append(oldest.source)
                else:  # reading it again would bring back the labels of its held-out squares
                    self.scans.append(oldest)
                self._weigh()
