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
from protopoint.training.calibrate.windows import Window, embeddings_of, labels_of
from protopoint.training.data.corpus import Corpus

NEAREST = 1
STEADIEST = 400  # of a prototype's nearest points, the one that changes the fewest answers in its place


class Anchors:
    """Chosen once. Each is a point of the prototype's own class, and no two are the same point."""

    def __init__(
        self,
        network: Network,
        windows: Sequence[Window],
        stand_ins: Container[int],
        chosen: list[int] | None = None,
        choices: int = NEAREST,
    ) -> None:
        """Scans whose sources are among the `stand_ins` give anchors only to classes that the others lack."""
        self.network, self.windows = network, windows
        self.owner = network.head.owners
        self.window_of = np.repeat(np.arange(len(windows)), [len(window.entries) for window in windows])
        self.entries = np.concatenate([window.entries for window in windows])
        self.labels = labels_of(windows)
        self.is_preferred = np.array([window.source not in stand_ins for window in windows]).take(self.window_of)
        # A resumed run keeps its anchors, unless its windows have changed.
        still_fit = chosen is not None and all(
            at < 0 or (at < len(self.labels) and self.labels[at] == owner)
            for at, owner in zip(chosen, self.owner, strict=True)
        )
        self.chosen = np.array(chosen) if still_fit else self._choose(choices)  # -1 where a class has no point

    @torch.no_grad()
    def _choose(self, choices: int) -> np.ndarray:
        embeddings = embeddings_of(self.network.eval(), self.windows)
        scores = self.network.head.prototype_scores(embeddings).cpu().numpy()
        unit, answers = functional.normalize(embeddings.float()).cpu().numpy(), self.owner[scores.argmax(axis=0)]
        # Windows overlap, so a point may be listed twice.
        identity = np.concatenate([window.source << 40 | window.crop.rows[window.rows] for window in self.windows])
        chosen, free = np.full(len(self.owner), -1), np.ones(len(self.labels), bool)
        for prototype, owner in enumerate(self.owner):
            own = self.labels == owner
            if (own & self.is_preferred).any():
                own &= self.is_preferred
            candidates = np.flatnonzero(own & free if (own & free).any() else own)
            if not len(candidates):
                continue
            nearest = candidates[np.argsort(-scores[prototype, candidates], kind="stable")[:choices]]
            best = nearest[0]
            if len(nearest) > 1:
                best = nearest[self._changes(prototype, unit[nearest], unit, scores, answers).argmin()]
                scores[prototype] = unit @ unit[best]
            chosen[prototype] = best
            free &= identity != identity[best]
        return chosen

    def _changes(
        self, prototype: int, candidates: np.ndarray, unit: np.ndarray, scores: np.ndarray, answers: np.ndarray
    ) -> np.ndarray:
        """How many of the `answers` each candidate would change, if it took the prototype's place."""
        is_own = self.owner == self.owner[prototype]
        rivals = scores[~is_own].max(axis=0, initial=-1)
        is_own[prototype] = False
        is_open = scores[is_own].max(axis=0, initial=-1) < rivals  # no other prototype of the class wins there
        wins = candidates @ unit[is_open].T > rivals[is_open]
        return (wins != (answers[is_open] == self.owner[prototype])).sum(axis=1)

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
