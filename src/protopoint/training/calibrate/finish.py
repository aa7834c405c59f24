"""From a trained network to a model: exemplars, the unknown score and calibration."""

import logging
import time
from functools import cached_property

import numpy as np
import torch

from protopoint.explain.exemplars import Exemplar
from protopoint.model.model import Model
from protopoint.network import Network, Wanted
from protopoint.network.card import Card
from protopoint.ops.scene import Scene
from protopoint.support.threads import each
from protopoint.teach.memory import Memory
from protopoint.training.calibrate.anchors import Anchors
from protopoint.training.calibrate.catalogue import with_prototypes, with_scorers
from protopoint.training.calibrate.found_objects import FoundObjects, objects_in
from protopoint.training.calibrate.thresholds import WindowScores, thresholds_of
from protopoint.training.calibrate.windows import CORE_VOXELS, Window, Windows, labels_of, spread_over
from protopoint.training.data.corpus import Corpus
from protopoint.training.data.scans import BlockedScan
from protopoint.unknown.calibration import Calibration, fit_confidence

_REMEMBERED = 4096  # points
_FEWEST_TO_REPORT = 1000  # held-out points, for an accuracy that means something
_SPARSE_LABELS = 0.1  # of the points; so few are mostly the easy ones
_PASSES = 17  # over that many windows, in `finish`
_WIDE_VOXELS = 30_000  # in the core of a window that stands for a whole scan
_LEEWAY = 0.5  # of the threshold; with more, a large unknown thing would hide itself
_FEW_SCANS = 8  # fewer can't show what is familiar to a model that already knew many places
_ANY_RISE = 100.0  # the leeway then

log = logging.getLogger("protopoint")


class Finisher:
    def __init__(
        self, card: Card, network: Network, corpus: Corpus, seed: int, windows: int, start: Model | None = None
    ) -> None:
        self.card, self.network, self.corpus, self.seed = card, network, corpus, seed
        cores = sum(int(scan.voxels.sum()) for scan in corpus.scans) // 4000 + 1
        self.count, self.windows = min(windows, cores), Windows(corpus, network)
        self.scans, self.start = corpus.mixed(corpus.scans), start
        self.leeway = _ANY_RISE if start and corpus.total_scans < _FEW_SCANS else _LEEWAY

    def _open(
        self, places: list[tuple[BlockedScan, int]], weights: np.ndarray | None, vary: bool, voxels: int = CORE_VOXELS
    ) -> list[Window]:
        def open_one(number: int) -> Window:
            rng = np.random.default_rng([self.seed, number, vary])
            return self.windows.open(places[number], weights, rng, vary, voxels)

        return [window for window in each(open_one, range(len(places))) if len(window.entries)]

    @cached_property
    def training_windows(self) -> list[Window]:
        places = self.windows.training_places(self.count, np.random.default_rng(self.seed))
        return self._open(places, self.corpus.class_weights, vary=False)

    def anchors(self, chosen: list[int] | None = None) -> Anchors:
        rehearsed = {scan.source for scan in self.corpus.scans[len(self.corpus.own_scans) :]}
        return Anchors(self.network, self.training_windows, rehearsed, chosen)

    def seconds_per_window(self) -> float:
        """Of opening a window and reading it, with all threads busy."""
        began, rng = time.monotonic(), np.random.default_rng(self.seed)
        windows = self._open(
            spread_over(self.corpus.scans, 2, self.corpus.class_weights, rng), self.corpus.class_weights, False
        )
        list(each(self._look, windows))
        return (time.monotonic() - began) / 2

    @staticmethod
    def seconds_needed(windows: int, seconds_per_window: float) -> float:
        return 1.5 + _PASSES * windows * seconds_per_window

    def finish(self, anchors: Anchors | None) -> Model:
        torch.manual_seed(self.seed)
        self.network.eval()
        if self.start and self.corpus.recipe.objects_only:
            return self._with_objects(Model(self.card, self.network, self.start.exemplars(), self.start.memory))
        anchored = bool(anchors or self.network.head.anchored)
        if anchors is None:
            anchors = self.anchors()
            if anchored:  # no step is left in which the network could adapt to them
                anchors.steady()
        if anchored:
            anchors.follow()
        memory = self._fit_unknown_score()
        card = self._calibrated().model_copy(update={"anchored": anchored})
        return self._with_objects(Model(card, self.network, anchors.exemplars(self.corpus), memory))

    def _with_objects(self, model: Model) -> Model:
        """With the objects' scores and prototypes, fitted to what it finds in training places and held-out ones."""
        if not (model.card.objects or model.card.learns_objects):
            return model
        corpus, even, rng = self.corpus, np.ones(len(self.card.classes)), np.random.default_rng([self.seed, 5])
        places = spread_over(self.scans, self.count, even, rng)
        trained = len(places)
        places += spread_over(corpus.held_out, min(self.count // 2, 2 * len(corpus.held_out)), even, rng)
        crops = [scan.crop(scan.rows_of(scan.blocks_around(block, _WIDE_VOXELS))) for scan, block in places]
        segmenter = model.segmenter(false_alarm=0)
        found = FoundObjects.join(list(each(lambda n: objects_in(crops[n], segmenter, n), range(len(crops)))))

        card, sources = with_scorers(model.card, found), np.array([scan.source for scan, _ in places])
        is_trained, known = found.window < trained, sum(int((crop.classes >= 0).sum()) for crop in crops)
        of_objects = sources[found.window]
        is_simulated = np.array([corpus.is_simulated(source) for source in sources])[found.window]
        catalogue, chosen = with_prototypes(card.catalogue, found, of_objects, is_trained, is_simulated, known)
        shown = found.take(chosen)
        digests = {source: corpus.scan(source).digest() for source in set(sources[shown.window].tolist())}
        exemplars = []
        for window, truth, index in zip(shown.window, shown.truth, shown.true_class, strict=True):
            crop, name = crops[window], card.classes.names[index]
            origin = digests[sources[window]], crop.rows
            exemplars.append(Exemplar.of_object(name, crop.points, crop.objects == truth, *origin))
        card = card.model_copy(update={"catalogue": catalogue})
        return Model(card, self.network, model.exemplars(), model.memory, exemplars)

    def _fit_unknown_score(self) -> Memory | None:
        network, prototypes = self.network, self.network.head.unit_prototypes()
        if (score := network.unknown_score) is None or prototypes is None:
            return None
        weights, classes = self.corpus.class_weights, len(self.card.classes)
        places = spread_over(self.scans, 2 * self.count, weights, np.random.default_rng([self.seed, 1]))
        varied = self._open(places[::2], weights, vary=True)
        # Things of no class: distorted patches, which are drawn as class C, and any simulated oddities
        strange = self._open(places[1::2], np.append(np.zeros(classes), 1), vary=True)
        strange += self._open(self.windows.oddity_places(2 * self.count), None, vary=True)

        def features_of(windows: list[Window]) -> torch.Tensor:
            return torch.cat(list(each(lambda window: network.features(window.inputs, window.entries), windows)))

        windows, levels = self.training_windows + varied, slice(sum(score.widths))
        features, labels = features_of(windows), torch.from_numpy(labels_of(windows))
        known, odd = (rows[:, levels].to(network.device) for rows in (features, features_of(strange or windows)))
        score.fit(
            known, labels.to(network.device), odd, self.corpus.recipe.unknown_weights, network.refiner, prototypes
        )

        @torch.no_grad()
        def unscaled(window: Window) -> torch.Tensor:
            scene = Scene.of(window.inputs, window.entries, network.device)
            found = network(scene, Wanted(levels=True))
            return score.unscaled(found.levels, scene.pyramid, network.refiner)[scene.voxel_of]

        score.scale.fit(*torch.cat(list(each(unscaled, windows))).T)
        remembered = torch.randperm(len(labels))[:_REMEMBERED]
        return Memory.of(features[remembered], labels[remembered])

    def _look(self, window: Window) -> WindowScores:
        return WindowScores.of(window, self.network)

    @torch.no_grad()
    def _calibrated(self) -> Card:
        corpus, even = self.corpus, np.ones(len(self.card.classes))

        def seen(scans: list[BlockedScan], stream: int, vary: bool) -> list[WindowScores]:
            places = spread_over(scans, self.count, even, np.random.default_rng([self.seed, stream]))
            return list(each(self._look, self._open(places, even, vary, _WIDE_VOXELS)))

        held = seen(corpus.mixed(corpus.held_out) or self.scans, 2, vary=False)
        embeddings, nearest, margins = (
            torch.cat([getattr(window.found, name) for window in held]) for name in ("embeddings", "nearest", "margin")
        )
        self.network.head.calibrate(embeddings)
        labels, margin = np.concatenate([window.labels for window in held]), margins.cpu().numpy()
        kin, methods = self.network.kin.cpu().numpy(), self.network.unknown_methods()
        correct = kin[nearest.cpu().numpy()] == kin[labels]
        # For the thresholds only: training places as they are, and as other sensors would see them
        others = seen(self.scans, 4, vary=False), seen(self.scans, 3, vary=True)
        thresholds = {name: thresholds_of(self.network, name, held, *others) for name in methods}
        steps, accuracies = fit_confidence(margin, correct)
        usual = float(np.median([window.ordinary for window in held]))
        calibration = Calibration(
            margins=steps, accuracies=accuracies, thresholds=thresholds, ordinary=usual, leeway=self.leeway
        )

        telling = corpus.held_out and len(labels) >= _FEWEST_TO_REPORT and len(set(labels)) > 1
        scores = {"held-out accuracy": round(100 * float(correct.mean()), 1)}
        if not telling or corpus.labelled_share < _SPARSE_LABELS:
            scores = {}
            log.warning("The labels are too few to measure the model on: check its answers on other points yourself.")
        return self.card.model_copy(update={"calibration": calibration, "scores": scores})
