"""The network's view of unaugmented places, for everything that is fitted after gradient descent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch
from numpy.random import Generator

from protopoint.network import Network, Outputs, Wanted
from protopoint.ops.inputs import Inputs
from protopoint.ops.scene import Scene
from protopoint.segment.tiles import MARGIN
from protopoint.support.threads import each
from protopoint.training.data import augment
from protopoint.training.data.batches import draw_evenly
from protopoint.training.data.corpus import Corpus
from protopoint.training.data.faults import add_fault
from protopoint.training.data.scans import BLOCK, NO_CLASS, BlockedScan, Labelled
from protopoint.training.data.synthetic_unknowns import distort_patches

CORE_VOXELS = 9000
_DISTORTED = 8  # patches in a window
_POINTS = 2500  # of a window


@dataclass(frozen=True)
class Window:
    """A place with a tile's margin of context, and some of the labelled points of its core."""

    crop: Labelled
    source: int
    inputs: Inputs
    entries: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        return self.inputs.voxels.order[self.entries]

    @property
    def labels(self) -> np.ndarray:
        return self.crop.classes[self.rows].astype(np.int64)

    @torch.no_grad()
    def seen_by(self, network: Network, wanted: Wanted) -> Outputs:
        """On the network's device."""
        return network(Scene.of(self.inputs, self.entries, network.device), wanted)


def labels_of(windows: Sequence[Window]) -> np.ndarray:
    return np.concatenate([window.labels for window in windows])


def embeddings_of(network: Network, windows: Sequence[Window]) -> torch.Tensor:
    return torch.cat(list(each(lambda window: window.seen_by(network, Wanted(embeddings=True)).embeddings, windows)))


class Windows:
    def __init__(self, corpus: Corpus, network: Network) -> None:
        self.corpus, self.network = corpus, network

    def training_places(self, count: int, rng: Generator) -> list[tuple[BlockedScan, int]]:
        """First a place for each class, the rarest first, unless one so far has plenty of it."""
        scans, own, places = self.corpus.scans, self.corpus.own_scans, []
        totals = np.array([scan.class_voxels.sum(0) for scan in scans], np.float64)
        totals[len(own) :, totals[: len(own)].any(0)] = 0  # a rehearsed scene stands in only for a missing class
        covered = np.zeros(totals.shape[1])
        for index in np.argsort(totals.sum(0)):
            if covered[index] < min(200, totals[:, index].max() / 2):
                scan = scans[totals[:, index].argmax()]
                places.append((scan, int(scan.class_voxels[:, index].argmax())))
                covered += scan.class_voxels[scan.blocks_around(places[-1][1], CORE_VOXELS)].sum(0)
        return places + spread_over(self.corpus.mixed(own), count - len(places), self.corpus.class_weights, rng)

    def oddity_places(self, count: int) -> list[tuple[BlockedScan, int]]:
        """One in each scene that shows an oddity."""
        found = ((scan, np.flatnonzero(scan.labelled.negations == NO_CLASS)) for scan in self.corpus.scans)
        places = (
            (scan, np.searchsorted(scan.starts, rows[len(rows) // 2], "right")) for scan, rows in found if len(rows)
        )
        return [(scan, int(after) - 1) for scan, after in islice(places, count)]

    def open(
        self,
        place: tuple[BlockedScan, int],
        weights: np.ndarray | None,
        rng: Generator,
        vary: bool = False,
        voxels: int = CORE_VOXELS,
    ) -> Window:
        """Points are drawn by their classes' `weights`. One weight more asks for distorted patches, and None for
        oddities alone. With `vary`, the place is as another sensor might see it."""
        (scan, block), settings = place, self.corpus.recipe.augment
        core = scan.blocks_around(block, voxels)
        distances = np.linalg.norm(scan.centres - scan.centres[block], axis=1)
        margin = np.setdiff1d(np.flatnonzero(distances <= distances[core[-1]] + MARGIN / BLOCK), core)
        rows = scan.rows_of(np.concatenate([core, margin]))
        in_core = np.arange(len(rows)) < (scan.starts[core + 1] - scan.starts[core]).sum()
        if vary and not self.corpus.is_simulated(scan.source):
            density = settings.thinnest ** rng.random() if settings.thin else 1.0
            kept = np.append(True, rng.random(len(rows) - 1) < density)
            rows, in_core = rows[kept], in_core[kept]
        crop = scan.crop(rows)
        if vary and rng.random() < 1.5 * settings.faults:
            core_rows = crop.rows[in_core]
            crop = add_fault(crop, self.corpus.classes, self.corpus.origin_of(scan, len(core_rows) / voxels), rng)
            in_core = np.isin(crop.rows, core_rows)
        if weights is not None and len(weights) > len(self.corpus.classes):
            crop = distort_patches(crop, _DISTORTED, len(self.corpus.classes), self.corpus.voxel_size, rng)
        if vary:
            crop = replace(crop, points=augment.vary_attributes(crop.points, settings, rng))
        inputs = self.network.prepare(crop.points)
        wanted = crop.negations == NO_CLASS if weights is None else np.append(weights, 0)[crop.classes]
        odds = (1.0 * wanted * in_core)[inputs.voxels.order]
        return Window(crop, scan.source, inputs, np.unique(draw_evenly(odds, _POINTS, rng)))


def spread_over(
    scans: Sequence[BlockedScan], count: int, weights: np.ndarray, rng: Generator
) -> list[tuple[BlockedScan, int]]:
    """Places from each scan in turn."""
    order = rng.permutation(len(scans))
    chosen = [scans[order[turn % len(scans)]] for turn in range(count if scans else 0)]
    return [(scan, int(block)) for scan in chosen for block in draw_evenly(scan.class_voxels @ weights, 1, rng)]
