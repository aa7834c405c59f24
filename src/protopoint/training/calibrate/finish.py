"""From a trained network to a model: exemplars, the unknown score and calibration."""

import time
from collections import defaultdict
from functools import cached_property

import numpy as np
import torch

from protopoint.card import Card
from protopoint.heads import ApfHead, ProtoSegHead
from protopoint.model.model import Model
from protopoint.network import Network
from protopoint.segment.reading import Reading
from protopoint.teach.memory import Memory
from protopoint.threads import each
from protopoint.training.calibrate.anchors import Anchors
from protopoint.training.calibrate.object_sizes import with_confidence_floors
from protopoint.training.calibrate.windows import Window, Windows, spread_over
from protopoint.training.data.corpus import Corpus
from protopoint.training.data.scans import BlockedScan
from protopoint.unknown.calibration import Calibration, fit_confidence, fit_thresholds
from protopoint.unknown.evidence import Evidence
from protopoint.unknown.methods import METHODS, methods_for

WINDOWS = 24  # of each kind: training, as other sensors would see it, distorted, and held out
_FEWEST_OF_A_SCAN = 1000  # points, for a quantile of its own
_WELL_SEEN = 9000  # points of a training scan: several windows, so that no one odd place decides
_PASSES = 9  # over that many windows, in `finish`

Seen = list[tuple[Window, Evidence]]


class Finisher:
    def __init__(self, card: Card, network: Network, corpus: Corpus, seed: int, windows: int = WINDOWS) -> None:
        self.card, self.network, self.corpus, self.seed = card, network, corpus, seed
        cores = sum(int(scan.voxels.sum()) for scan in corpus.scans) // 4000 + 1
        self.count, self.windows = min(windows, cores), Windows(corpus, network.backbone.levels)

    def _open(self, places: list[tuple[BlockedScan, int]], weights: np.ndarray, vary: bool) -> list[Window]:
        def open_one(number: int) -> Window:
            return self.windows.open(places[number], weights, np.random.default_rng([self.seed, number, vary]), vary)

        return [window for window in each(open_one, range(len(places))) if len(window.entries)]

    @cached_property
    def training_windows(self) -> list[Window]:
        places = self.windows.training_places(self.count, np.random.default_rng(self.seed))
        return self._open(places, self.corpus.class_weights, vary=False)

    def anchors(self, chosen: list[int] | None = None) -> Anchors:
        return Anchors(self.network, self.training_windows, len(self.card.classes), chosen)

    def seconds_per_window(self) -> float:
        """Of opening a window and reading it, with all threads busy."""
        began, rng = time.monotonic(), np.random.default_rng(self.seed)
        windows = self._open(
            spread_over(self.corpus.scans, 2, self.corpus.class_weights, rng), self.corpus.class_weights, False
        )
        list(each(self._evidence, windows))
        return (time.monotonic() - began) / 2

    @staticmethod
    def seconds_needed(windows: int, seconds_per_window: float) -> float:
        return 1.5 + _PASSES * windows * seconds_per_window

    def finish(self, anchors: Anchors | None) -> Model:
        torch.manual_seed(self.seed)
        head = self.network.eval().head
        anchored = anchors is not None or (isinstance(head, ProtoSegHead) and head.settings.anchored is True)
        anchors = anchors or self.anchors()
        if anchored:
            anchors.follow()
        memory = self._learn_what_is_familiar()
        card = self._calibrated().model_copy(update={"anchored": anchored})
        return Model(card, self.network, anchors.exemplars(self.corpus), memory)

    def _learn_what_is_familiar(self) -> Memory | None:
        if self.network.familiarity is None:
            return None
        weights, classes = self.corpus.class_weights, len(self.card.classes)
        places = spread_over(self.corpus.scans, 2 * self.count, weights, np.random.default_rng([self.seed, 1]))
        # Distorted patches, as class C, are the only points drawn from their windows.
        varied = self._open(places[::2], weights, vary=True)
        distorted = self._open(places[1::2], np.append(np.zeros(classes), 1), vary=True)

        windows = self.training_windows + varied
        readings = list(each(lambda window: Reading(self.network, window.scene), windows))
        seen = list(zip(readings, windows, strict=True))
        features = torch.cat([reading.ancestry(window.entries) for reading, window in seen])
        labels = torch.from_numpy(np.concatenate([window.labels for window in windows])).to(features.device)
        odd = list(each(lambda window: Reading(self.network, window.scene).ancestry(window.entries), distorted))
        familiarity, refiner, head = self.network.familiarity, self.network.refiner, self.network.head
        assert isinstance(head, ProtoSegHead)
        familiarity.fit(features, labels, torch.cat(odd or [features]), refiner, head)

        @torch.no_grad()
        def look(pair: tuple[Reading, Window]) -> tuple[torch.Tensor, torch.Tensor]:
            reading, entries = pair[0], pair[1].entries
            voxels = reading.scene.voxels.voxel_of[entries]
            return familiarity.unscaled(reading.levels, reading.pyramid, refiner)[voxels], reading.embeddings(entries)

        unscaled, embeddings = (torch.cat(parts) for parts in zip(*each(look, seen), strict=True))
        familiarity.scale.fit(*unscaled.T)
        return Memory.sample(features.cpu(), embeddings.cpu(), labels.cpu())

    def _evidence(self, window: Window) -> Evidence:
        return Reading(self.network, window.scene).evidence(window.entries)

    @torch.no_grad()
    def _calibrated(self) -> Card:
        head, even = self.network.head, np.ones(len(self.card.classes))

        def windows_of(scans: list[BlockedScan], stream: int, vary: bool) -> list[Window]:
            places = spread_over(scans, self.count, even, np.random.default_rng([self.seed, stream]))
            return self._open(places, even, vary)

        held = windows_of(self.corpus.held_out or self.corpus.scans, 2, vary=False)
        # For the thresholds only: training places as they are, and as other sensors would see them
        plain, varied = windows_of(self.corpus.scans, 4, vary=False), windows_of(self.corpus.scans, 3, vary=True)
        seen = [list(zip(windows, each(self._evidence, windows), strict=True)) for windows in (held, plain, varied)]
        evidence = [found for _, found in seen[0]]
        if isinstance(head, ApfHead):
            head.divisor.copy_(torch.stack([head.distance_sums(found.embeddings).max() for found in evidence]).max())

        labels = np.concatenate([window.labels for window in held])
        margin = np.concatenate([found.margin for found in evidence])
        correct = np.concatenate([found.nearest for found in evidence]) == labels
        margins, accuracies = fit_confidence(margin, correct)
        thresholds = {name: self._thresholds(name, *seen) for name in methods_for(head)}
        calibration = Calibration(margins=margins, accuracies=accuracies, thresholds=thresholds)
        objects = with_confidence_floors(self.card, calibration.confidence(margin[correct]) / 100, labels[correct])
        scores = {"held-out accuracy": round(100 * float(correct.mean()), 1)} if self.corpus.held_out else {}
        return self.card.model_copy(update={"calibration": calibration, "objects": objects, "scores": scores})

    def _thresholds(self, method: str, held: Seen, plain: Seen, varied: Seen) -> tuple[float, ...]:
        def by_scan(seen: Seen) -> list[np.ndarray]:
            scores = defaultdict(list)
            for window, evidence in seen:
                scores[window.source].append(METHODS[method].score(self.network.head, evidence))
            return [np.concatenate(parts) for parts in scores.values()]

        held_out, trained_on = by_scan(held), by_scan(plain)
        scans = [scores for scores in held_out + by_scan(varied) if len(scores) >= _FEWEST_OF_A_SCAN]
        # A few held-out squares may be easier even than the training places.
        scans += [scores for scores in trained_on if len(scores) >= _WELL_SEEN]
        floors = fit_thresholds(np.concatenate(trained_on or held_out))
        return tuple(map(max, fit_thresholds(np.concatenate(held_out), scans), floors))
