"""The labels after any list of steps. Undoing, redoing and reopening are all a replay, so they agree."""

import hashlib
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from protopoint.classes import ClassSet
from protopoint.cloud import PointCloud
from protopoint.errors import SettingError
from protopoint.model.model import Model, load
from protopoint.model.ready import SUFFIX
from protopoint.points import Points
from protopoint.progress import Report
from protopoint.teach.graph import ScanGraph
from protopoint.teach.nodes import Nodes, features_of
from protopoint.teach.spread import UNMARKED, Prior, Spread, spread
from protopoint.viewer.baseline import Baseline, Marks, Origin, answers_of, open_scan
from protopoint.viewer.journal import Step
from protopoint.viewer.labelling import Footing, Labelling
from protopoint.viewer.legend import Legend


class Replay:
    def __init__(
        self,
        cloud: PointCloud,
        model: Model | None,
        origin: Origin,
        classes: ClassSet | None,
        false_alarm: float | None,
        report: Report,
    ) -> None:
        self.cloud, self.points, self.model = cloud, Points.of(cloud), model
        self.origin, self.false_alarm = origin, false_alarm
        self._legend, baseline, self._marks = open_scan(cloud, self.points, model, origin, classes, false_alarm, report)
        self._first = self._footing(baseline, self.model, report)
        # Only the latest of each, to bound the memory
        self._learnt: tuple[Step, Footing] | None = None
        self._spread: tuple[Footing, np.ndarray, Spread] | None = None

    def after(self, steps: list[Step], report: Report) -> Labelling:
        legend, marks = self._legend, Marks(self._marks.codes.copy(), self._marks.taught.copy())
        learnt, spreads = None, self.origin != "file"  # a saved cloud's labels have had its lessons already
        # An edit changes no other point, so one that overwrites a lesson withdraws it only with the next lesson.
        last = max((at for at, step in enumerate(steps) if step.act in ("teach", "erase", "learn")), default=-1)
        lessons = marks.lessons if spreads else np.full(len(self.cloud), UNMARKED, np.int32)
        for at, step in enumerate(steps):
            if step.act == "learn":
                learnt = step if step.name == self._start else learnt
            elif step.name:
                legend = _with_class_of(step, legend)
            if step.has_points:
                rows, code = step.rows, step.code if step.name else legend.blank
                marks.codes[rows], marks.taught[rows] = UNMARKED if step.act == "erase" else code, step.act == "teach"
            spreads |= step.act in ("teach", "learn")
            lessons = marks.lessons if spreads and at == last else lessons

        footing = self._first if learnt is None else self._after_learning(learnt, legend, report)
        if not (self._spread and self._spread[0] is footing and np.array_equal(self._spread[1], lessons)):
            strokes = _corrections(steps, lessons, footing.baseline)
            found = (
                spread(footing.graph, lessons, footing.prior, strokes) if footing.graph else footing.prior.unchanged()
            )
            self._spread = footing, lessons, found
        return Labelling(legend, footing, marks, self._spread[2], self.points.xyz)

    def learning(self, model: Model) -> Step:
        with TemporaryDirectory() as folder:
            model.save(path := Path(folder, f"learnt{SUFFIX}"), embed=True)
            return Step("learn", self._start, data=path.read_bytes())

    @property
    def _start(self) -> str:
        """What was learnt on top of one model is not replayed on top of another."""
        card = self.model.card.model_dump_json() if self.model else ""
        return hashlib.sha256(f"{self.origin} {card}".encode()).hexdigest()

    def _after_learning(self, step: Step, legend: Legend, report: Report) -> Footing:
        if self._learnt is None or self._learnt[0] is not step:
            with TemporaryDirectory() as folder:
                (path := Path(folder, f"learnt{SUFFIX}")).write_bytes(step.data)
                model = load(path, self.model.network.device if self.model else "auto")
            _, baseline = answers_of(model, self.points, self.false_alarm, report)
            baseline = baseline.keeping(self._first.baseline.kept, self.cloud, legend)
            self._learnt = step, self._footing(baseline, model, report)
        return self._learnt[1]

    def _footing(self, baseline: Baseline, model: Model | None, report: Report) -> Footing:
        report("Finding surfaces", 0, 1)
        nodes, graph, blank = Nodes.of(self.points.xyz, baseline.codes), None, self._legend.blank
        if len(nodes):
            seen = self.points.only(model.card.attributes) if model else self.points
            features = features_of(model.network, seen, nodes.rows) if model else None
            graph = ScanGraph.of(self.points, nodes, features)
        settled = set(baseline.model.classes.codes if baseline.model else np.unique(baseline.codes).tolist()) - {blank}
        report("Finding surfaces", 1, 1)
        return Footing(baseline, nodes, graph, Prior.of(nodes, baseline.codes, baseline.confidence, blank, settled))


def _corrections(steps: list[Step], lessons: np.ndarray, baseline: Baseline) -> Counter[int]:
    """For each class, how many strokes that still stand have taught its points as another."""
    counts = Counter[int]()
    for step in steps:
        if step.act == "teach":
            old = baseline.codes[(rows := step.rows)[lessons[rows] == step.code]]
            counts.update(np.unique(old[old != step.code]).tolist())
    return counts


def _with_class_of(step: Step, legend: Legend) -> Legend:
    """Any step brings its class along, since the scan may have been opened with another model this time."""
    if step.code not in legend.names:
        return legend.with_class(step.name, step.code)
    if step.act == "rename":
        return legend.renamed(step.code, step.name)
    if step.act != "add" and legend.names[step.code] != step.name:
        raise SettingError(f"code {step.code} was {step.name}, and is now {legend.names[step.code]}")
    return legend
