"""The labels after any list of steps. Undoing, redoing and reopening are all a replay, so they agree."""

from collections.abc import Collection
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from protopoint.model.model import Model, load
from protopoint.model.ready import SUFFIX
from protopoint.support.progress import Report
from protopoint.teach.spread import UNMARKED, Spread
from protopoint.viewer.baseline import Answers, Baseline, Marks, Origin, Start, before_marks, open_scan
from protopoint.viewer.footing import Footing
from protopoint.viewer.holding import Shown
from protopoint.viewer.journal import Step
from protopoint.viewer.labelling import Labelling
from protopoint.viewer.legend import Legend
from protopoint.viewer.reconcile import reconciled
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.points import Points

# The codes of a Learn. With 0, as an earlier release wrote, the new model's answers replace all labels.
_LABELS_STAY = 1  # the file's labels stay on the page
_LABELS_HELD = 2  # the step holds the labels that were shown, beside the model


class Replay:
    def __init__(
        self,
        cloud: PointCloud,
        model: Model | None,
        origin: Origin,
        classes: ClassSet | None,
        file_codes: Collection[int],
        false_alarm: float | None,
        report: Report,
    ) -> None:
        self.cloud, self.points, self.model = cloud, Points.of(cloud), model
        self._classes, self._file_codes, self._false_alarm = classes, file_codes, false_alarm
        answers = Answers.of(model, self.points, false_alarm, report) if model else None
        self.opened = open_scan(cloud, self.points, answers, origin, classes)
        self._before_marks: Baseline | None = None
        # Only the latest of each, to bound the memory
        self._learnt: tuple[Step, Start] | None = None
        self._footings: dict[bool, tuple[Start, np.ndarray, Footing]] = {}  # by whether it is before any Learn
        self._spread: tuple[Footing, np.ndarray, set[int], Spread] | None = None

    def after(self, steps: list[Step], report: Report) -> Labelling:
        start, legend, steps = self.fitted(steps, report)
        marks = Marks(start.marks.codes.copy(), start.marks.taught.copy())
        from_file = start.baseline.origin == "file"
        spreads = not from_file  # a saved cloud's labels have had its lessons already
        erased = np.zeros(len(self.cloud), bool)  # of the marks that the baseline holds too
        # An edit changes no other point, so one that overwrites a lesson withdraws it only with the next lesson.
        last = max((at for at, step in enumerate(steps) if step.act in ("teach", "erase", "learn")), default=-1)
        lessons = marks.lessons if spreads else np.full(len(self.cloud), UNMARKED, np.int32)
        clicked: set[int] = set()  # the rows that were each taught by themselves
        spent = np.zeros(len(self.cloud), bool)  # of the lessons whose spread a Learn has taken into the baseline
        for at, step in enumerate(steps):
            if step.act == "learn":
                spent = marks.taught & (step.code == _LABELS_HELD)
            if step.has_points:
                rows, code = step.rows, step.code if step.name else legend.blank
                marks.codes[rows], marks.taught[rows] = UNMARKED if step.act == "erase" else code, step.act == "teach"
                spent[rows] = False
                if step.act == "teach" and len(rows) == 1:
                    clicked.add(int(rows[0]))
                if step.act == "erase" and from_file:
                    erased[rows] = start.marks.codes[rows] != UNMARKED
            spreads |= step.act == "teach"
            if spreads and at == last:
                lessons = np.where(spent, np.int32(UNMARKED), marks.lessons)

        footing = self._footing(start, erased, report)
        return Labelling(legend, footing, marks, self._spread_of(footing, lessons, clicked), self.points.xyz)

    def _spread_of(self, footing: Footing, lessons: np.ndarray, clicked: set[int]) -> Spread:
        known = self._spread
        if not (known and known[0] is footing and np.array_equal(known[1], lessons) and known[2] == clicked):
            known = self._spread = footing, lessons, clicked, footing.spread(lessons, np.fromiter(clicked, int))
        return known[3]

    def fitted(self, steps: list[Step], report: Report) -> tuple[Start, Legend, list[Step]]:
        """What the steps start from, all the classes, and the steps in terms of those."""
        learn = next((step for step in reversed(steps) if step.act == "learn"), None)
        start = self._after_learning(learn, report) if learn else self.opened
        model_codes = start.baseline.model.classes.codes if start.baseline.model else ()
        return start, *reconciled(start.legend, steps, model_codes, self._file_codes)

    def _after_learning(self, step: Step, report: Report) -> Start:
        """The step holds a whole model, so it stands whichever one the scan was opened with."""
        if self._learnt is None or self._learnt[0] is not step:
            stored = dict(np.load(BytesIO(step.data))) if step.code == _LABELS_HELD else {"model": step.data}
            with TemporaryDirectory() as folder:
                (path := Path(folder, f"learnt{SUFFIX}")).write_bytes(stored.pop("model"))
                model = load(path, self.model.network.device if self.model else "auto")
            answers = Answers.of(model, self.points, self._false_alarm, report)
            if step.code == _LABELS_STAY and self.opened.baseline.origin == "file":
                start = open_scan(self.cloud, self.points, answers, "file", model.classes)
            else:
                start = open_scan(self.cloud, self.points, answers, "model", self._classes, self.opened.baseline.kept)
            if stored:
                start = replace(start, baseline=Shown(**stored).improved_by(start.baseline, start.legend.blank))
            self._learnt = step, start
        return self._learnt[1]

    def _footing(self, start: Start, erased: np.ndarray, report: Report) -> Footing:
        known = self._footings.get(start is self.opened)
        if known and known[0] is start and np.array_equal(known[1], erased):
            return known[2]
        baseline = start.baseline
        if erased.any():
            if self._before_marks is None:
                self._before_marks = before_marks(self.cloud, self.points, start)
            baseline = baseline.taking(self._before_marks, erased)
        footing = Footing.of(self.points, baseline, start.answers, start.legend.blank, report)
        self._footings[start is self.opened] = start, erased, footing
        return footing


def learning(model: Model, labelling: Labelling) -> Step:
    """The step of a `model` that was trained on these labels."""
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, f"learnt{SUFFIX}"), embed=True)
        saved = path.read_bytes()
    if not labelling.marks.taught.any():
        return Step("learn", code=_LABELS_STAY, data=saved)
    np.savez_compressed(data := BytesIO(), model=np.frombuffer(saved, np.uint8), **vars(Shown.of(labelling)))
    return Step("learn", code=_LABELS_HELD, data=data.getvalue())
