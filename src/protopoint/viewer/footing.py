"""What strokes spread over, and clicks select from. It changes only with Learn."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from protopoint.model.model import Model
from protopoint.support.progress import Report
from protopoint.teach.graph import ScanGraph
from protopoint.teach.nodes import Nodes, features_of
from protopoint.teach.process import Groups
from protopoint.teach.spread import Prior, Spread
from protopoint.viewer.baseline import Answers, Baseline
from protopoint.viewer.look_alikes import LookAlikes
from protopoint.viewer.segments import Segments
from protopoint.viewer.strokes import spread_strokes
from protopoint.vocabulary.points import Points


@dataclass(frozen=True)
class Footing:
    baseline: Baseline
    nodes: Nodes
    graph: ScanGraph | None  # None for a scan with no point
    segments: Segments
    prior: Prior
    answers: Answers | None

    @staticmethod
    def of(points: Points, baseline: Baseline, answers: Answers | None, blank: int, report: Report) -> "Footing":
        """With no labels to start from, the scan is cut up as the model sees it, or else by its shape alone."""
        report("Finding surfaces", 0, 1)
        is_bare = baseline.origin == "none"
        codes = baseline.codes if not is_bare else answers.result.class_code if answers else None
        nodes = Nodes.of(points.xyz, codes)
        graph = _graph(points, nodes, answers.model if answers else None)
        segments = Segments.of(graph, baseline.instance, codes) if graph else Segments.empty(len(points))

        before = baseline.model.classes.codes if baseline.model else np.unique(baseline.codes[nodes.rows]).tolist()
        prior = Prior.of(nodes, baseline.codes, baseline.confidence, blank, set(before) - {blank})
        if is_bare and codes is not None:
            groups = Groups(codes[nodes.rows].astype(np.int64), segments.number[nodes.rows].astype(np.int64))
            prior = replace(prior, groups=groups)
        report("Finding surfaces", 1, 1)
        return Footing(baseline, nodes, graph, segments, prior, answers)

    def spread(self, lessons: np.ndarray, clicked: np.ndarray) -> Spread:
        if self.graph is None:
            return self.prior.unchanged()
        return spread_strokes(self.graph, lessons, clicked, self.prior, self.segments)

    @cached_property
    def by_embedding(self) -> LookAlikes | None:
        """If the model knows kinds of thing."""
        if self.answers is None or not (catalogue := self.answers.model.card.catalogue).knows_kinds:
            return None
        return LookAlikes.by_embedding(self.segments, self.answers.result, catalogue.alike)

    @cached_property
    def by_shape(self) -> LookAlikes:
        assert self.graph
        return LookAlikes.by_shape(self.segments, self.graph)


def _graph(points: Points, nodes: Nodes, model: Model | None) -> ScanGraph | None:
    if not len(nodes):
        return None
    features = features_of(model.network, points.only(model.card.attributes), nodes.rows) if model else None
    return ScanGraph.of(points, nodes, features)
