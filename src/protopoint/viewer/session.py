"""What a viewer was opened on, and all that the user has done since."""

import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from protopoint import io
from protopoint.datasets.dataset import Scan
from protopoint.errors import DataError, FileError, SettingError
from protopoint.explain.exemplars import sharing_note
from protopoint.explain.explainer import Explainer, Explanation
from protopoint.io.atomic import unused, whole_file
from protopoint.io.sidecars import LAS_SUFFIXES
from protopoint.model.model import Model
from protopoint.model.ready import SUFFIX
from protopoint.model.verdict import levelled
from protopoint.products.rasters import heights_above_ground
from protopoint.support.progress import Report, silent
from protopoint.viewer.baseline import Origin, usual_origin
from protopoint.viewer.display import MOST_SHOWN, Display
from protopoint.viewer.journal import Journal, Step
from protopoint.viewer.journal_files import JournalFiles
from protopoint.viewer.labelling import Labelling
from protopoint.viewer.learning import named_as, trained, with_lessons
from protopoint.viewer.legend import Legend, class_file_of
from protopoint.viewer.places import Place, check_holds
from protopoint.viewer.replay import Replay, learning
from protopoint.viewer.search import Search
from protopoint.viewer.truth import Truth
from protopoint.vocabulary.classes import MAX_CODE, ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.kept import HEIGHT, earlier_fields, input_class_of
from protopoint.vocabulary.result import TAUGHT_FIELD

Combine = Literal["replace", "add", "remove"]
_QUICK_MINUTES = 0.5


class CodeInUse(SettingError):
    """The user may know better, and insist."""


class Session:
    """`cloud` was read from `source`, if from a file. Saved files and the journal go to `folder`.

    `labels` says what to start from. A model whose answers are not shown still lends its objects and features.
    The page opens `at` a place, if one is given.
    """

    def __init__(
        self,
        cloud: PointCloud,
        model: Model | None = None,
        *,
        source: Path | None = None,
        folder: Path = Path(),
        labels: Origin | None = None,
        classes: ClassSet | None = None,
        false_alarm: float | None = None,
        at: Place | None = None,
        most_shown: int = MOST_SHOWN,
        report: Report = silent,
    ) -> None:
        self._as_read = cloud  # what is saved
        if model:
            cloud = levelled(cloud, model.card.scan_kind)
        if at:
            check_holds(cloud, at)
        self.cloud, self.source, self.folder, self.false_alarm = cloud, source, folder.absolute(), false_alarm
        self.at, self.name = at, Path(source or cloud.name).name
        if classes is None and source and class_file_of(source).is_file():
            classes = ClassSet.read(class_file_of(source))
        files = self._journal_files(labels)
        origin: Origin = "none" if files.origin == "model" and not (labels or model) else files.origin
        self._replay = Replay(cloud, model, origin, classes, self.file_codes, false_alarm, report)
        self.points, opened = self._replay.points, self._replay.opened
        self.truth = Truth.of(cloud, classes, opened.legend, opened.baseline.codes)

        self.journal = Journal(files.own, files.older)
        self.labelling = self._resumed(report)
        # What the user should know as the scan opens
        self.notes = self._on_resuming() if self.steps else files.hints([Path(), *([source.parent] if source else [])])
        if model and opened.baseline.is_delivered and not (labels or self.steps):
            self.notes.append("These are the labels that the file was delivered with. --labels model labels it afresh.")
        self.display = Display.of(self.points.xyz, self.labelling.codes == self.legend.blank, most_shown)
        self._explainer: Explainer | None = None
        self._model: tuple[Labelling, Model] | None = None
        self.selection = np.zeros(len(cloud), bool)
        self._search: Search | None = None
        self._saved: list[Step] = []
        self.revision = 0  # counts changes, so that a second tab can't act on what it doesn't show

    # What there is

    @property
    def steps(self) -> list[Step]:
        return self.journal.steps[: self.journal.done]

    @property
    def legend(self) -> Legend:
        return self.labelling.legend

    @property
    def saved(self) -> bool:
        """Whether a cloud holds the work as it stands. The journal always does."""
        return self._saved == self.steps

    @property
    def model(self) -> Model:
        """With all that has been taught."""
        return self.taught_model()

    @property
    def search(self) -> Search | None:
        """For look-alikes, if one is under way. Learn ends it, since it finds other objects."""
        return self._search if self._search and self._search.footing is self.labelling.footing else None

    @property
    def fixed_codes(self) -> set[int]:
        """Of the classes that keep their names: those of the model that the scan was opened with."""
        model = self._replay.opened.baseline.model
        return {self.legend.blank, *(model.classes.codes if model else ())}

    @cached_property
    def file_codes(self) -> dict[int, int]:
        """How many points the file gives each code."""
        found: dict[int, int] = {}
        for labels in (self.cloud.label, input_class_of(self.cloud)):
            if labels is not None:
                codes, counts = np.unique(labels, return_counts=True)
                found |= zip(codes.tolist(), counts.tolist(), strict=True)
        return found

    def explain(self, point: int) -> Explanation | None:
        if (model := self.labelling.baseline.model) is None:
            return None
        if self._explainer is None or self._explainer.segmenter.network is not model.network:
            self._explainer = model.explainer(self.cloud, false_alarm=self.false_alarm)
        return self._explainer.explain(point)

    # What the user does

    def select(self, mask: np.ndarray, combine: Combine = "replace") -> None:
        if combine == "replace":
            self.selection = mask
        else:
            self.selection = self.selection | mask if combine == "add" else self.selection & ~mask
        self.revision += 1

    def add_class(self, name: str, code: int | None = None, insist: bool = False) -> int:
        """With no code it takes one that neither a class nor the file uses. Gives the code."""
        code = self._new_code(name, code)
        if code in self.file_codes and not insist:
            raise CodeInUse(f"the file already gives code {code} to {self.file_codes[code]:,} points")
        self._do(Step("add", name, code))
        return code

    def rename(self, code: int, name: str) -> None:
        old = self._name_of(code)
        if code in self.fixed_codes:
            raise SettingError(f"{old or 'that'} is a name that the model uses, so it stays")
        self.legend.check_name(name, code)
        self._do(Step("rename", name, code, old.encode()))

    def label(self, mask: np.ndarray, code: int, teach: bool) -> None:
        """These points get the class and keep it. Only with `teach` does any other point change."""
        name = self._name_of(code)
        if teach and code == self.legend.blank:
            raise SettingError("only a class can be taught; choose one, or use Edit to take the points' class away")
        self._do(Step.on_points("teach" if teach else "edit", name, code, self._some(mask)))

    def teach_as(self, mask: np.ndarray, name: str) -> int:
        """In one step, even if the class is new. Gives its code."""
        code = self.legend.code_of(self._own_name(name))
        code = self._new_code(name, None) if code is None else code
        self._do(Step.on_points("teach", self.legend.names.get(code, name), code, self._some(mask)))
        return code

    def look_for(self, search: Search | None) -> None:
        self._search, self.revision = search, self.revision + 1

    def erase(self, mask: np.ndarray, report: Report = silent) -> None:
        """Takes the user's own labels off these points."""
        if not (own := self._some(mask) & self.labelling.own).any():
            raise DataError("none of these points has a label of yours")
        self._do(Step.on_points("erase", "", 0, own), report)

    def learn(self, minutes: float, report: Report = silent) -> bool:
        """Trains the whole network. It changes labels only if the user has taught it something.

        A model that is trained on nothing but its own answers only grows worse. Then it does nothing, and gives False.
        """
        baseline, is_taught = self.labelling.baseline, bool(self.labelling.marks.taught.any())
        if not is_taught and baseline.model and (baseline.origin == "model" or baseline.is_delivered):
            return False
        self._do(learning(self._trained(minutes, report), self.labelling), report)
        return True

    def undo(self, report: Report = silent) -> Step:
        if not self.journal.done:
            raise DataError("there is nothing to undo")
        self._move_to(self.journal.done - 1, report)
        return self.journal.steps[self.journal.done]

    def redo(self, report: Report = silent) -> Step:
        if self.journal.done == len(self.journal.steps):
            raise DataError("there is nothing to redo")
        self._move_to(self.journal.done + 1, report)
        return self.steps[-1]

    # What comes out

    def taught_model(self, report: Report = silent) -> Model:
        """The model on the page, with lessons for what it gets wrong of the taught points; or else a new one."""
        labelling, model = self.labelling, self.labelling.baseline.model
        if self._model is None or self._model[0] is not labelling:
            has_lessons = labelling.marks.taught.any()
            if model is None or (has_lessons and model.network.head.unit_prototypes() is None):
                model = self._trained(_QUICK_MINUTES, report)
            model = named_as(model, self.legend)
            if has_lessons and model.network.head.unit_prototypes() is not None:
                model = with_lessons(model, self.cloud, labelling, self._digest, report)
            self._model = labelling, model
        return self._model[1]

    def save_model(self, report: Report = silent) -> str:
        model, marks = self.taught_model(report), self.labelling.marks
        edited = np.count_nonzero(self.labelling.own & ~marks.taught)
        edits = f" No model learns from Edit: Save cloud keeps your {edited:,} edited points." if edited else ""
        if model is self._replay.model:
            cause = "it already agrees with all that you taught" if marks.taught.any() else "Teach it or Learn first"
            raise DataError(f"nothing was saved, as the model is unchanged: {cause}.{edits}")
        # Not named after the scan: models get shared, and survey files are named by their coordinates.
        path = unused(self.folder / f"taught{SUFFIX}")
        private_file = model.save(path, overwrite=False)
        return f"Saved {path}.{edits} {sharing_note(private_file)}"

    def save_cloud(self) -> str:
        if self.legend.classes is None:
            raise DataError("there is nothing to save yet; add a class and label some points")
        path, result = unused(self.folder / self._cloud_name), self.labelling.result()
        if HEIGHT in self.cloud.fields and earlier_fields(self.cloud) and result.classes.terrain_names:
            result.height_above_ground = heights_above_ground(self.cloud, result)  # the ground may have been corrected
        io.write(path, self._as_read, result)
        with whole_file(class_file_of(path), overwrite=True) as draft:  # it belongs to a cloud that is gone
            draft.write_text(self.legend.as_class_file(), "utf-8")
        self._saved = self.steps
        return f"Saved {path}, with the classes' names beside it."

    # How

    def _journal_files(self, labels: Origin | None) -> JournalFiles:
        """Work that was begun on the model's answers carries on from them, even in a delivered file."""

        def files_of(origin: Origin) -> JournalFiles:
            return JournalFiles.of(self.cloud, self.folder, self.name, origin, self._digest)

        files = files_of(labels or usual_origin(self.cloud))
        if labels or files.origin == "model" or files.own.exists() or TAUGHT_FIELD in self.cloud.fields:
            return files
        relabelled = files_of("model")
        return relabelled if relabelled.own.exists() or relabelled.older else files

    def _resumed(self, report: Report) -> Labelling:
        if any(step.has_points and step.rows[-1] >= len(self.cloud) for step in self.journal.steps):
            raise FileError(f"{self.journal.files[0]}: is the journal of a scan with more points than {self.name}")
        try:
            return self._replay.after(self.steps, report)
        except SettingError as error:
            advice = "open the scan with the model that it was made with, or keep new work apart with -o"
            raise FileError(f"{self.journal.files[0]}: your earlier work doesn't fit ({error}); {advice}") from None

    def _on_resuming(self) -> list[str]:
        first, *older = self.journal.files
        also = f" and {older[0].name}" if older else ""
        notes = [f"Carrying on from {first}. To start afresh, move it{also} away."]
        if self.labelling.baseline.origin == "model" and any(step.act == "learn" for step in self.steps):
            notes.append("The labels and the model that Learn made stand, whichever model the scan is opened with.")
        *_, fitted = self._replay.fitted(self.steps, silent)
        recoded = {now.name: (was.code, now.code) for was, now in zip(self.steps, fitted, strict=True)}
        return notes + [
            f"Your class {name} had code {was}, and has {now} here."
            for name, (was, now) in recoded.items()
            if was != now
        ]

    def _do(self, step: Step, report: Report = silent) -> None:
        self._change([*self.steps, step], lambda: self.journal.add(step), report)

    def _move_to(self, done: int, report: Report) -> None:
        self._change(self.journal.steps[:done], lambda: self.journal.move_to(done), report)

    def _change(self, steps: list[Step], write_down: Callable[[], None], report: Report) -> None:
        """Nothing changes unless the labels can be worked out and the journal written."""
        labelling = self._replay.after(steps, report)
        write_down()
        self.labelling, self.revision = labelling, self.revision + 1

    def _trained(self, minutes: float, report: Report) -> Model:
        return trained(self.labelling.baseline.model or self._replay.model, self.cloud, self.labelling, minutes, report)

    def _own_name(self, name: str) -> str:
        return self.legend.classes.own_name(name) if self.legend.classes else name

    def _new_code(self, name: str, code: int | None) -> int:
        """It refuses a class that can't be added."""
        code = self.legend.free_code(self.file_codes) if code is None else code
        is_las = self._cloud_name.suffix.lower() in LAS_SUFFIXES
        if not 0 <= code <= (largest := 255 if is_las else MAX_CODE):
            raise SettingError(f"code {code} doesn't fit: in this kind of file, codes run from 0 to {largest:,}")
        self.legend.with_class(self._own_name(name), code)
        return code

    def _name_of(self, code: int) -> str:
        """Empty for no class."""
        if code != self.legend.blank and code not in self.legend.names:
            raise SettingError("choose a class first, or add one")
        return self.legend.names.get(code, "")

    def _some(self, mask: np.ndarray) -> np.ndarray:
        if not (mask := mask & (self.labelling.node_of >= 0)).any():
            raise DataError("select some points first")
        return mask

    @property
    def _cloud_name(self) -> Path:
        source = self.source or Path("cloud.ply")
        stem, suffix = re.sub(r"-labelled(-\d+)?$", "", source.stem), source.suffix
        # A KITTI scan's labels have no room to say which are the user's.
        return io.output_name(Path(f"{stem}-labelled{'.ply' if suffix.lower() == '.bin' else suffix}"))

    @cached_property
    def _digest(self) -> str:
        """With it, `explain --data` finds the file of a taught exemplar."""
        path = self.source if self.source and self.source.is_file() else None
        return Scan(self.cloud.name, path, "", lambda: self.cloud).digest()
