"""The unknown scores of known points, place by place, and the thresholds that follow from them."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from protopoint.network import Network, Outputs, Wanted
from protopoint.training.calibrate.windows import Window
from protopoint.unknown.calibration import DEFAULT_METHOD, Threshold, fit_thresholds, ordinary_of

_FEWEST_OF_A_SCAN = 1000  # points, for a quantile of its own
_WELL_SEEN = 9000  # points of a training scan: several windows, so that no one odd place decides


@dataclass(frozen=True)
class WindowScores:
    """What the network makes of a window's points. The window stands for their scan."""

    source: int
    labels: np.ndarray
    found: Outputs  # on the network's device
    unknown_score: np.ndarray  # the default one, relative to the window
    ordinary: float

    @staticmethod
    def of(window: Window, network: Network) -> "WindowScores":
        wanted, voxels = Wanted(class_scores=True, embeddings=True), window.inputs.voxels
        if network.unknown_score is None:
            return WindowScores(window.source, window.labels, window.seen_by(network, wanted), np.zeros(0), 0.0)
        entries = np.union1d(window.entries, voxels.starts[:-1])  # a point of every voxel tells what is ordinary
        found = network.infer(window.inputs, entries, replace(wanted, unknown=DEFAULT_METHOD))
        scores, exempt = found.unknown_score.numpy(), found.exempt.numpy()
        own, firsts = entries.searchsorted(window.entries), entries.searchsorted(voxels.starts[:-1])
        kept = {name: values[own].to(network.device) for name, values in vars(found).items() if values is not None}
        threshold = Threshold(ordinary_of(scores[firsts], ~exempt[firsts]), np.inf)
        relative = threshold.relative(scores[own])
        relative[exempt[own]] = relative.min()  # they count as known points that no threshold marks
        return WindowScores(window.source, window.labels, replace(found, **kept), relative, threshold.ordinary)

    def scores(self, network: Network, method: str) -> np.ndarray:
        if method == DEFAULT_METHOD:
            return self.unknown_score
        score = network.head.unknown_scores()[method](self.found.embeddings, self.found.class_scores.T)
        return score.float().cpu().numpy()


def thresholds_of(
    network: Network, method: str, held: list[WindowScores], plain: list[WindowScores], varied: list[WindowScores]
) -> tuple[float, ...]:
    """From held-out places, and from training places as they are and as other sensors would see them."""

    def by_scan(windows: list[WindowScores]) -> list[np.ndarray]:
        scores = defaultdict(list)
        for window in windows:
            scores[window.source].append(window.scores(network, method))
        return [np.concatenate(parts) for parts in scores.values()]

    held_out, trained_on = by_scan(held), by_scan(plain)
    scans = [scores for scores in held_out + by_scan(varied) if len(scores) >= _FEWEST_OF_A_SCAN]
    # A few held-out squares may be easier even than the training places.
    scans += [scores for scores in trained_on if len(scores) >= _WELL_SEEN]
    return fit_thresholds([np.concatenate(held_out), np.concatenate(trained_on or held_out)], scans)
