"""The training scans in memory. When they don't all fit, they take turns; simulated ones give way to fresh ones."""

import math
import time
from collections import deque
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from protopoint.datasets import Dataset, Scan
from protopoint.errors import DataError
from protopoint.model.model import Model
from protopoint.model.verdict import levelled
from protopoint.ops.heights import heights_above
from protopoint.segment.tiles import LARGEST_TILE, Grid
from protopoint.simulation import simulate
from protopoint.simulation.assets.oddities import TAUGHT
from protopoint.support.progress import Report
from protopoint.support.threads import each, on_its_own
from protopoint.training.data import holdout, plan
from protopoint.training.data.pseudo_labels import with_pseudo_objects, with_things_of
from protopoint.training.data.rehearsal import Meanings
from protopoint.training.data.scans import NO_CLASS, BlockedScan, Labelled
from protopoint.training.recipe import Recipe, SimulateSettings
from protopoint.vocabulary.classes import IGNORED
from protopoint.vocabulary.object_kinds import KIND_FIELD

_BYTES_PER_POINT = 100  # at the peak, while a scan is being arranged
_COARSE_VOXEL = 1.0  # metres; stands for the voxel size until the data has told it
_SPARSE = 0.03  # of a scan's points; fewer labels are spread over it
_ON_THE_GROUND = 0.2  # metres
_SCENE_SEEDS = 10**9  # of each run's seed; those below are left to `protopoint simulate`


def _drawn(summed_odds: np.ndarray, rng: Generator) -> int:
    return int(np.searchsorted(summed_odds, (1 - rng.random()) * summed_odds[-1]))


class Corpus:
    """`recipe` is the one given, with the data's answers filled in. A `teacher` numbers objects that have no id."""

    def __init__(
        self, dataset: Dataset, recipe: Recipe, seed: int, deadline: float, report: Report, teacher: Model | None = None
    ) -> None:
        self.teacher = teacher
        self.dataset, self.classes, self.recipe, self.seed = dataset, dataset.classes, recipe, seed
        rng = np.random.default_rng(seed)
        self._waiting = deque(rng.permutation(len(dataset.scans)).tolist())
        loaded = self._load_first(recipe.memory_gb * 2**30 / _BYTES_PER_POINT, deadline, report)

        scans = [loaded[source] for source in sorted(loaded)]
        if teacher and not self.classes.things:
            self.classes = with_things_of(self.classes, scans)
        plan.check_units({dataset.scans[source].name: scan for source, scan in loaded.items()})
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
        self.labelled_share = sum(np.count_nonzero((s.classes >= 0) | s.negations) for s in scans) / sum(
            map(len, scans)
        )

        training, held = self._hold_out(loaded, rng)
        self.scans = list(each(self._to_train_on, training.items()))
        self.held_out = list(each(self._arrange, held.items()))
        self.total_scans = len(self.scans) + len(self._waiting)
        self.voxels = sum(int(scan.voxels.sum()) for scan in self.scans) * self.total_scans / len(self.scans)
        self.meanings: Meanings | None = None
        self._add_scenes(report)
        self._voxels_drawn = self._scene_voxels_drawn = 0.0
        self._next_scene: Future[BlockedScan] | None = None

    def rehearse(self, settings: SimulateSettings, meanings: Meanings, report: Report) -> None:
        """Adds scenes whose classes are another model's."""
        self.recipe, self.meanings = self.recipe.model_copy(update={"simulate": settings}), meanings
        self._add_scenes(report)

    @property
    def own_scans(self) -> list[BlockedScan]:
        """Without those that are only rehearsed."""
        return self.scans[: self._first_scene] if self.meanings else self.scans

    @property
    def ruled_out(self) -> np.ndarray:
        """By negation: (C,) bool."""
        stated = self.classes.ruled_out(np.array([-1, *self.classes.negated_codes]))
        return np.vstack([stated, ~self.meanings.possible]) if self.meanings else stated

    def scan(self, source: int) -> Scan:
        """The data set's, and after them simulated ones without end."""
        if not self.is_simulated(source):
            return self.dataset.scans[source]
        settings, seed = self.recipe.simulate, (self.seed + 1) * _SCENE_SEEDS + source
        kind, rng, choices = str(settings.kind), np.random.default_rng(seed), {}
        if settings.oddities:
            choices["oddities"] = rng.choice(list(TAUGHT), rng.poisson(settings.oddities)).tolist()
        for name, allowed in {"world": settings.worlds, "scanner": settings.scanners}.items():
            if allowed:
                choices[name] = str(rng.choice(allowed))
        return Scan(f"{kind} scene {seed}", None, str(seed), partial(simulate, kind, seed, **choices))

    def is_simulated(self, source: int) -> bool:
        return source >= len(self.dataset.scans)

    def origin_of(self, scan: BlockedScan, points_per_voxel: float) -> int:
        """A crop's column of FAULTS."""
        return 2 if self.is_simulated(scan.source) else int(points_per_voxel < 2)

    def _load(self, source: int) -> Labelled:
        cloud = self.scan(source).load()
        if not self.is_simulated(source):
            cloud = levelled(cloud, self.recipe.simulate.kind)
        meanings, ground = self.is_simulated(source) and self.meanings, self.classes.ground
        scan = meanings.labelled(cloud, self.classes) if meanings else Labelled.of(cloud, self.classes)
        if ground is not None and not meanings and scan.negations.any():
            # Many producers thin their ground, and leave the rest of it unclassified.
            for _, rows in Grid(_COARSE_VOXEL, LARGEST_TILE // 4).cut(xyz := scan.points.xyz):
                doubted = rows[scan.negations[rows] > 0]
                heights = heights_above(xyz[rows[scan.classes[rows] == ground]], xyz[doubted], _COARSE_VOXEL)
                scan.negations[doubted[np.abs(heights) < _ON_THE_GROUND]] = 0
        if self.teacher and KIND_FIELD not in cloud.fields and len(scan):
            scan = with_pseudo_objects(scan, self.teacher)
        if self.is_simulated(source):
            theirs = (meanings.theirs if meanings else self.classes).encode(np.asarray(cloud.label)[scan.rows])
            scan.negations[(scan.objects > 0) & (theirs == IGNORED)] = NO_CLASS
        return scan

    def _scene(self, number: int) -> BlockedScan:
        source = len(self.dataset.scans) + number
        return self._arrange((source, self._load(source)))

    def _add_scenes(self, report: Report) -> None:
        settings, self._first_scene = self.recipe.simulate, len(self.scans)
        held = 0 if self.meanings else math.ceil(settings.scenes * self.recipe.hold_out)
        for number, scene in enumerate(each(self._scene, range((settings.scenes + held) * bool(settings.kind)))):
            (self.held_out if number < held else self.scans).append(scene)
            report("Simulating", number + 1, settings.scenes + held)
        counts = np.sum([scan.labelled.class_counts(len(self.classes)) for scan in self.scans], axis=0)
        self.shares = counts / counts.sum()
        # The floor keeps a handful of stray labels from being drawn all the time.
        self.class_weights = np.maximum(self.shares, 1e-3) ** -self.recipe.balance
        self._weigh()

    def mixed(self, scans: list[BlockedScan]) -> list[BlockedScan]:
        """With the real ones repeated, so that they are about as many as they weigh in training."""
        real = [scan for scan in scans if not self.is_simulated(scan.source)]
        wanted = (len(scans) - len(real)) * (1 / self.recipe.simulate.share - 1)
        return scans + real * (round(wanted / max(len(real), 1)) - 1)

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

    def _to_train_on(self, item: tuple[int, Labelled]) -> BlockedScan:
        """Few labels are spread first. Those held out are not, so that calibration rests on true ones."""
        source, scan = item
        # In one of several scans, the labels of a few classes would cover things of all the others.
        counts, fewest = scan.class_counts(len(self.classes)), len(self.classes) / 2 * (len(self.dataset) > 1)
        sparse = counts.sum() + np.count_nonzero(scan.negations) < _SPARSE * len(scan)
        spreads = self.recipe.spread and sparse and np.count_nonzero(counts) >= max(2, fewest)
        return self._arrange((source, scan.filled_in() if spreads else scan))

    def _arrange(self, item: tuple[int, Labelled]) -> BlockedScan:
        source, scan = item
        scan = replace(scan, points=scan.points.only(self.attributes))
        if self.recipe.by_storey:
            scan = scan.with_storeys_apart(self.voxel_size)
        return BlockedScan.of(scan, source, self.voxel_size, len(self.classes), self.recipe.wide_context)

    def _weigh(self) -> None:
        by_block = [np.cumsum(scan.class_voxels @ self.class_weights) for scan in self.scans]
        # The root lets a small file of another kind of place count against a huge uniform one.
        by_scan = np.array([odds[-1] ** 0.5 for odds in by_block])
        share, real, simulated = self.recipe.simulate.share, *np.split(by_scan, [self._first_scene])
        if len(simulated):
            by_scan = np.append((1 - share) * real / real.sum(), share * simulated / simulated.sum())
        self._odds = list(self.scans), np.cumsum(by_scan), by_block  # replaced in one go, since loaders draw meanwhile

    def draw(self, rng: Generator) -> tuple[BlockedScan, int]:
        """A scan and a block of it, more often where the rarer classes are."""
        scans, by_scan, by_block = self._odds
        index = _drawn(by_scan, rng)
        return scans[index], _drawn(by_block[index], rng)

    @property
    def is_all_in_memory(self) -> bool:
        return not self._waiting

    def take_turns(self, voxels_drawn: float, step: int) -> None:
        """Swaps the oldest scan for a waiting one, each time a scan's worth of voxels has been drawn."""
        settings, scans, first_scene = self.recipe.simulate, self.scans, self._first_scene
        self._voxels_drawn += voxels_drawn
        while self._waiting and self._voxels_drawn >= scans[0].voxels.sum():
            source = self._waiting.popleft()
            scan = self._load(source)
            if (scan.classes >= 0).any():
                oldest = scans.pop(0)
                self._voxels_drawn -= oldest.voxels.sum()
                scans.insert(first_scene - 1, self._to_train_on((source, scan)))
                if self.holds_out_files or all(oldest.source != held.source for held in self.held_out):
                    self._waiting.append(oldest.source)
                else:  # reading it again would bring back the labels of its held-out squares
                    scans.insert(first_scene, oldest)
                    self._first_scene = first_scene = first_scene + 1
                self._weigh()

        # A fresh scene is made in the background, and joins at a fixed step so that a run repeats.
        self._scene_voxels_drawn += voxels_drawn * settings.share
        if settings.kind and self._scene_voxels_drawn >= settings.passes * scans[first_scene].voxels.sum():
            if self._next_scene:
                scans[first_scene:] = [*scans[first_scene + 1 :], self._next_scene.result()]
                self._weigh()
            self._scene_voxels_drawn, self._next_scene = 0.0, on_its_own(self._scene, 2 * settings.scenes + step)
