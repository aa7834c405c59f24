"""Each prototype's nearest real point (ProtoSEG, appendix section 4)."""

from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import distributed
from torch.nn import functional

from protopoint.explain.exemplars import Exemplar
from protopoint.network import Network
from protopoint.support.threads import each
from protopoint.training.calibrate.steadiest import CANDIDATES, Borders
from protopoint.training.calibrate.windows import Window, embeddings_of, labels_of
from protopoint.training.data.corpus import Corpus

_ROUNDS = 2  # in the second, each anchor can make up for those that were chosen after it


class Anchors:
    """Chosen once. Each is a point of the prototype's own class, and no two are the same point."""

    def __init__(
        self, network: Network, windows: Sequence[Window], stand_ins: Container[int], chosen: list[int] | None = None
    ) -> None:
        """Scans whose sources are among the `stand_ins` give anchors only to classes that the others lack."""
        self.network, self.windows = network, windows
        self.owner = network.head.owners
        self.window_of = np.repeat(np.arange(len(windows)), [len(window.entries) for window in windows])
        self.entries = np.concatenate([window.entries for window in windows])
        self.labels = labels_of(windows)
        # Windows overlap, so a point may be listed twice.
        self.identity = np.concatenate([window.source << 40 | window.crop.rows[window.rows] for window in windows])
        self.is_preferred = np.array([window.source not in stand_ins for window in windows]).take(self.window_of)
        # A resumed run keeps its anchors, unless its windows have changed.
        still_fit = chosen is not None and all(
            at < 0 or (at < len(self.labels) and self.labels[at] == owner)
            for at, owner in zip(chosen, self.owner, strict=True)
        )
        self.chosen = np.array(chosen) if still_fit else self._choose()  # -1 where a class has no point

    @torch.no_grad()
    def _choose(self) -> np.ndarray:
        scores = self.network.head.prototype_scores(embeddings_of(self.network.eval(), self.windows)).cpu().numpy()
        chosen = np.full(len(self.owner), -1)
        for prototype in range(len(chosen)):
            if len(candidates := self._candidates(prototype, chosen)):
                chosen[prototype] = candidates[scores[prototype, candidates].argmax()]
        return chosen

    def _candidates(self, prototype: int, chosen: np.ndarray) -> np.ndarray:
        """The points of its class, less the other prototypes' anchors if that leaves any."""
        own = self.labels == self.owner[prototype]
        if (own & self.is_preferred).any():
            own &= self.is_preferred
        rows, others = np.flatnonzero(own), np.delete(chosen, prototype)
        is_free = ~np.isin(self.identity[rows], self.identity[others[others >= 0]])
        return rows[is_free] if is_free.any() else rows

    @torch.no_grad()
    def steady(self) -> None:
        """Trades each anchor for a near point that moves the borders between classes less."""
        points = functional.normalize(embeddings_of(self.network.eval(), self.windows).float()).cpu()
        prototypes = self.network.head.unit_prototypes()
        assert prototypes is not None
        borders = Borders(points, prototypes := prototypes.cpu(), torch.from_numpy(self.owner))
        for prototype in np.tile(np.flatnonzero(self.chosen >= 0), _ROUNDS).tolist():
            rows = torch.from_numpy(self._candidates(prototype, self.chosen))
            rows = rows[(points[rows] @ prototypes[prototype]).argsort(descending=True, stable=True)[:CANDIDATES]]
            self.chosen[prototype] = rows[borders.move(prototype, points[rows])]

    @torch.no_grad()
    def follow(self) -> None:
        """Makes each prototype its anchor's current embedding."""
        window_of = np.where(self.chosen >= 0, self.window_of[self.chosen], -1)
        groups = {int(window): np.flatnonzero(window_of == window) for window in np.unique(window_of[window_of >= 0])}
        windows = [replace(self.windows[n], entries=self.entries[self.chosen[rows]]) for n, rows in groups.items()]
        head, rows = self.network.eval().head, torch.from_numpy(np.concatenate(list(groups.values())))
        head.set_prototypes(rows, embeddings_of(self.network, windows))
        if distributed.is_initialized() and (prototypes := head.unit_prototypes()) is not None:
            distributed.broadcast(prototypes, 0)  # ranks may differ in their normalisation statistics

    def exemplars(self, corpus: Corpus) -> list[Exemplar]:
        sources = sorted({self.windows[window].source for window in self.window_of[self.chosen[self.chosen >= 0]]})
        digests = dict(zip(sources, each(lambda source: corpus.scan(source).digest(), sources), strict=True))

        def cut(prototype: int) -> Exemplar:
            chosen, owner = self.chosen[prototype], self.owner[prototype]
            name = corpus.classes.names[owner]
            if chosen < 0:
                return Exemplar.missing(name)
            window = self.windows[self.window_of[chosen]]
            crop, row = window.crop, window.inputs.voxels.order[self.entries[chosen]]
            origin = digests[window.source], int(crop.rows[row])
            return Exemplar.cut(name, crop.points, crop.classes == owner, row, corpus.voxel_size, origin, crop.objects)

        return list(each(cut, range(len(self.owner))))
