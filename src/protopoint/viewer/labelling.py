"""The scan's labels as they stand: the baseline, what the strokes have taught, and the user's own on top."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from protopoint.instances.catalogue import form_of
from protopoint.instances.components import components
from protopoint.pictures.palette import NO_CLASS, UNKNOWN, class_colours
from protopoint.products.parts import UNKNOWN_NAME
from protopoint.teach.spread import UNMARKED, Spread
from protopoint.viewer.baseline import Baseline, Marks
from protopoint.viewer.doubt import doubtful_places
from protopoint.viewer.footing import Footing
from protopoint.viewer.legend import UNLABELLED_NAME, Legend
from protopoint.viewer.segments import WHOLE
from protopoint.vocabulary.classes import MAX_CODE, ClassSet
from protopoint.vocabulary.result import Result

AUTHORS = ("", "kept from the file", "learnt from your strokes", "edited by you", "taught by you")
STARTED, KEPT, LEARNT, EDITED, TAUGHT = range(len(AUTHORS))
_STARTERS = {"model": "the model's answer", "file": "as in the file", "none": "not labelled yet"}
_SUGGESTIONS = 8
_PIECE_SCALE = 1  # of a graph's regions


@dataclass(frozen=True)
class Labelling:
    legend: Legend
    footing: Footing
    marks: Marks
    spread: Spread
    xyz: np.ndarray

    @property
    def baseline(self) -> Baseline:
        return self.footing.baseline

    @property
    def node_of(self) -> np.ndarray:
        return self.footing.nodes.node_of

    @property
    def link(self) -> float:
        """Metres within which points hang together."""
        return self.footing.graph.step if self.footing.graph else 1.0

    @property
    def starter(self) -> str:
        """The author of the labels that nothing has changed."""
        return "as delivered" if self.baseline.is_delivered else _STARTERS[self.baseline.origin]

    @property
    def blank_name(self) -> str:
        return UNKNOWN_NAME if self.baseline.is_scored else UNLABELLED_NAME

    @cached_property
    def colours(self) -> np.ndarray:
        """By code. No class is a finding where a model looked, and otherwise only work to do."""
        table = np.full((MAX_CODE + 1, 3), UNKNOWN if self.baseline.is_scored else NO_CLASS, np.uint8)
        if self.legend.classes:
            table[list(self.legend.names)] = class_colours(self.legend.classes)
        return table

    @cached_property
    def own(self) -> np.ndarray:
        return self.marks.codes != UNMARKED

    @cached_property
    def codes(self) -> np.ndarray:
        learnt = np.append(self.spread.codes, 0).astype(np.uint16).take(self.node_of)
        codes = np.where(self.baseline.kept | (self.node_of < 0), self.baseline.codes, learnt)
        codes[self.own] = self.marks.codes[self.own]
        return codes

    @cached_property
    def counts(self) -> np.ndarray:
        """By code, of the points that have a position. Every panel counts from these."""
        return self.count(self.node_of >= 0)

    def count(self, where: np.ndarray) -> np.ndarray:
        return np.bincount(self.codes[where], minlength=MAX_CODE + 1)

    @cached_property
    def changed(self) -> np.ndarray:
        return self.codes != self.baseline.codes

    @cached_property
    def authors(self) -> np.ndarray:
        authors = self.baseline.kept.astype(np.uint8)
        authors[self.changed], authors[self.own], authors[self.marks.taught] = LEARNT, EDITED, TAUGHT
        return authors

    @cached_property
    def confidence(self) -> np.ndarray:
        """What was learnt from strokes has no calibration, so its figure only ranks it."""
        confidence = self.baseline.confidence.copy()
        confidence[self.changed] = 50 + 49 * np.sqrt(self.spread.lead.clip(0, 1)).take(self.node_of[self.changed])
        confidence[self.own | self.baseline.kept] = 100
        return confidence

    @cached_property
    def instance(self) -> np.ndarray:
        """A relabelled clump joins the object of its new class that it touches, or else is an object of its own.

        So does a clump that the user has confirmed as a thing, if it had none. An object that is relabelled whole keeps
        its id, unless it becomes part of a building.
        """
        instance, model = np.where(self.changed, np.uint32(0), self.baseline.instance), self.baseline.model
        stuff = set(model.classes.codes) - _thing_codes(model.classes) if model else set()
        placed, loose = self.node_of >= 0, self.changed.copy()
        renamed, left = self._renamed(stuff)
        instance[renamed], instance[left], loose[renamed] = self.baseline.instance[renamed], 0, False
        confirmed = np.flatnonzero(self.own & (instance == 0))
        loose[confirmed] |= np.isin(self.codes[confirmed], list(_thing_codes(self.legend.classes)))
        loose &= placed
        for code in np.unique(self.codes[loose]).tolist():
            if code == self.legend.blank or code in stuff:
                continue
            own = self.codes == code
            rows, old = np.flatnonzero(own & loose), np.flatnonzero(own & (instance > 0) & placed)
            clumps = components(self.xyz[rows], self.link)
            ids = np.arange(clumps.max() + 1) + max(instance.max(), self.baseline.instance.max()) + 1
            if len(old):
                tree = KDTree(self.xyz[old], balanced_tree=False)
                gaps, nearest = tree.query(self.xyz[rows], distance_upper_bound=self.link)
                touching = np.argsort(-gaps)[np.isinf(gaps).sum() :]  # the closest is written last
                ids[clumps[touching]] = instance[old[nearest[touching]]]
            instance[rows] = ids[clumps]
        if model and model.classes.trees:  # wood and foliage are parts of one tree
            parts = [model.classes.classes[name][0] for name in model.classes.trees]
            in_tree = self.changed & np.isin(self.codes, parts) & np.isin(self.baseline.codes, parts)
            instance[in_tree] = self.baseline.instance[in_tree]
        return instance

    def _renamed(self, stuff: set[int]) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the objects that have a new class nearly throughout: those that have it, and the rest."""
        segments, classes = self.footing.segments, self.legend.classes
        buildings = {
            code for code, name in self.legend.names.items() if classes and form_of(classes, name) == "building"
        }
        rows = np.flatnonzero((segments.is_object & (segments.share(self.changed) > WHOLE)).take(segments.number))
        pairs = segments.number[rows].astype(np.int64) << 16 | self.codes[rows]
        _, pair_of, counts = np.unique(pairs, return_inverse=True, return_counts=True)
        is_most = counts[pair_of] > WHOLE * segments.sizes[segments.number[rows]]
        keeps_id = is_most & ~np.isin(self.codes[rows], [self.legend.blank, *stuff, *buildings])
        is_left = np.isin(segments.number[rows], segments.number[rows[keeps_id]]) & ~keeps_id
        return rows[keeps_id], rows[is_left]

    @cached_property
    def suggestions(self) -> list[np.ndarray]:
        """The nodes of each place that is worth a label."""
        if self.footing.graph is None:
            return []
        settled = self.baseline.kept[self.footing.nodes.rows]
        settled[self.node_of[self.own & (self.node_of >= 0)]] = True
        return doubtful_places(self.footing.graph, self.spread, settled, _SUGGESTIONS)

    def object_at(self, point: int) -> np.ndarray | None:
        """None for a point on a surface. A clump of clutter, such as a car seen from the air, counts as an object."""
        segments, classes = self.footing.segments, self.legend.classes
        if self.baseline.origin == "none":
            is_thing = segments.is_object[segments.number[point]]
        else:
            is_thing = self.instance[point] or (classes and self.legend.names.get(self.codes[point]) in classes.clutter)
        return self.thing_at(point) if is_thing else None

    def thing_at(self, point: int) -> np.ndarray:
        """Its object; or, for a point in none, all of its class that hangs together with it."""
        if self.baseline.origin == "none":
            return self._segment_at(point)
        if self.instance[point]:
            return self.instance == self.instance[point]
        thing = (self.codes == self.codes[point]) & (self.instance == 0) & (self.node_of >= 0)
        clumps = components(self.xyz[thing], self.link)
        thing[thing] = clumps == clumps[np.count_nonzero(thing[:point])]
        return thing

    def _segment_at(self, point: int) -> np.ndarray:
        """Where the user has labelled a surface already, only a piece of it, such as a door in its wall."""
        segments, graph = self.footing.segments, self.footing.graph
        assert graph
        segment = segments.number == segments.number[point]
        if segments.is_object[segments.number[point]]:
            return segment
        if not self.own[point]:
            return segment & ~self.own
        piece = graph.regions[_PIECE_SCALE].take(self.node_of)
        return segment & (piece == piece[point]) & (self.codes == self.codes[point])

    def result(self) -> Result:
        """To save. The user's points have their class's own code, even where a delivery leaves it unclassified."""
        classes, blank, baseline = self.legend.classes, self.legend.blank, self.baseline
        assert classes
        written = np.arange(MAX_CODE + 1, dtype=np.uint16)
        written[list(classes.codes)] = classes.written_codes
        label = np.where(self.own, self.codes, np.where(self.changed, written.take(self.codes), baseline.label))
        # An unknown point whose nearest class is clutter would reopen as that clutter.
        nearest = np.where(self.codes == blank, written.take(baseline.nearest), self.codes)
        answers = label, nearest, self.confidence, baseline.unknown_score, self.instance
        return Result(*answers, classes, flagged=self.codes == blank, edited=self.own, taught=self.marks.taught)


def _thing_codes(classes: ClassSet | None) -> set[int]:
    return {classes.classes[name][0] for name in classes.things} if classes else set()
