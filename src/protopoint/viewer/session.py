"""What a viewer was opened on, and all that has been selected and taught since."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from protopoint import io
from protopoint.classes import ASPRS_UNLABELLED
from protopoint.cloud import PointCloud
from protopoint.datasets.dataset import Scan
from protopoint.errors import DataError
from protopoint.explain.explainer import Explainer, Explanation
from protopoint.frame_check import check_frame
from protopoint.io.atomic import unused
from protopoint.model.model import Model
from protopoint.model.ready import SUFFIX
from protopoint.points import Points
from protopoint.progress import Report, silent
from protopoint.result import input_class_of
from protopoint.segment.driver import label_cloud
from protopoint.teach.examples import Example
from protopoint.viewer.display import MOST_SHOWN, Display
from protopoint.viewer.labelling import Labelling

Combine = Literal["replace", "add", "remove"]


@dataclass
class Step:
    model: Model
    lesson: str | None = None  # the class whose teaching made this model
    labelling: Labelling | None = None  # only the last two steps keep theirs, to bound the memory
    saved: bool = False


class Session:
    """Segments `cloud`, which was read from `source` if from a file. Saved files go to `folder`."""

    def __init__(
        self,
        cloud: PointCloud,
        model: Model,
        *,
        source: Path | None = None,
        folder: Path = Path(),
        false_alarm: float | None = None,
        most_shown: int = MOST_SHOWN,
        report: Report = silent,
    ) -> None:
        check_frame(cloud, model.card.voxel_size)
        self.cloud, self.source, self.folder, self.false_alarm = cloud, source, folder.absolute(), false_alarm
        self.points = Points.of(cloud)
        self.steps = [Step(model, None, self._segment(model, report), saved=True)]
        self.display = Display.of(self.points.xyz, self.labelling.unknown, most_shown)
        self.selection = np.zeros(len(cloud), bool)
        self._explainer: Explainer | None = None
        self.revision = 0  # counts changes, so that a second tab can't act on what it doesn't show

    @property
    def model(self) -> Model:
        return self.steps[-1].model

    @property
    def labelling(self) -> Labelling:
        assert self.steps[-1].labelling
        return self.steps[-1].labelling

    @cached_property
    def truth(self) -> np.ndarray | None:
        """The file's own labels, unless they are blank or only an earlier run's answers."""
        fields, codes = self.cloud.fields, input_class_of(self.cloud)
        if codes is None or ("nearest_class" in fields and "input_class" not in fields):
            return None
        return codes if codes.max(initial=0) > (max(ASPRS_UNLABELLED) if self.cloud.asprs else 0) else None

    def explain(self, point: int) -> Explanation:
        if self._explainer is None or self._explainer.segmenter.network is not self.model.network:
            self._explainer = self.model.explainer(self.cloud, false_alarm=self.false_alarm)
        return self._explainer.explain(point)

    def select(self, mask: np.ndarray, combine: Combine = "replace") -> None:
        if combine == "replace":
            self.selection = mask
        else:
            self.selection = self.selection | mask if combine == "add" else self.selection & ~mask
        self.revision += 1

    def teach(self, name: str, code: int | None, report: Report = silent) -> None:
        """The selection is of class `name`. Nothing changes unless teaching and relabelling both succeed."""
        if not self.selection.any():
            raise DataError("select some points first")
        report("Teaching", 0, 1)
        model = self.model.teach_all([Example(self.cloud, self.selection, self._digest)], name, code)
        self.steps.append(Step(model, name, self._segment(model, report)))
        for step in self.steps[:-2]:
            step.labelling = None
        self.select(np.zeros_like(self.selection))

    def undo(self, report: Report = silent) -> None:
        if len(self.steps) == 1:
            raise DataError("nothing has been taught, so there is nothing to undo")
        before = self.steps[-2]
        before.labelling = before.labelling or self._segment(before.model, report)
        self.steps.pop()
        self.revision += 1

    def save_model(self) -> str:
        # Not named after the scan: models get shared, and survey files are named by their coordinates.
        path = unused(self.folder / f"taught{SUFFIX}")
        self.model.save(path, overwrite=False)
        self.steps[-1].saved = True
        return f"Saved {path}. It holds small patches around the taught points."

    def save_cloud(self) -> str:
        """What `segment` would write with the present model."""
        source, answers = self.source or Path("cloud.ply"), self.labelling.result
        path = unused(self.folder / io.output_name(Path(f"{source.stem}-labelled{source.suffix}")))
        result = answers.keeping(self.cloud)
        io.write(path, self.cloud, result)
        kept = np.count_nonzero(result.label != answers.label)
        note = f" {kept:,} points keep the file's class, being noise, withheld or of a class the model lacks."
        return f"Saved {path}.{note if kept else ''}"

    def _segment(self, model: Model, report: Report) -> Labelling:
        segmenter = model.segmenter(false_alarm=self.false_alarm)
        return Labelling(label_cloud(segmenter, self.points, report), segmenter.threshold)

    @cached_property
    def _digest(self) -> str:
        """With it, `explain --data` finds the file of a taught exemplar."""
        path = self.source if self.source and self.source.is_file() else None
        return Scan(self.cloud.name, path, "", lambda: self.cloud).digest()
