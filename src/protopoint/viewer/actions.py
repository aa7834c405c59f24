"""What the page may ask for: each request's fields, and what it does to the session."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from protopoint.errors import DataError
from protopoint.support.progress import Report
from protopoint.support.settings import Settings
from protopoint.viewer.evidence import evidence
from protopoint.viewer.grazing import meant_points
from protopoint.viewer.overview import counted, described, overview, selection
from protopoint.viewer.selecting import Sight, Trail
from protopoint.viewer.session import CodeInUse, Combine, Session

Answer = dict[str, Any]
Index = Annotated[int, Field(ge=0, lt=2**32)]


class Action(Settings):
    revision: int  # of the session, as the page shows it

    def run(self, session: Session, report: Report) -> Answer:
        raise NotImplementedError


class OnPoint(Action):
    shown: Index  # among the points that the page draws

    def point(self, session: Session) -> int:
        if self.shown >= len(session.display.rows):
            raise DataError(f"the page has no point {self.shown}")
        return int(session.display.rows[self.shown])


class Explain(OnPoint):
    selects: bool = False  # the point's object too, if it is in one

    def run(self, session: Session, report: Report) -> Answer:
        point = self.point(session)
        found = {"evidence": evidence(session, point)}
        if not self.selects or (thing := session.labelling.object_at(point)) is None:
            return found
        session.select(thing)
        return selection(session) | found


class Labels(Action):
    """With `act`, the points are labelled at once."""

    act: Literal["edit", "teach", "erase"] | None = None
    code: int = -1

    def label(self, session: Session, mask: np.ndarray, report: Report) -> Answer:
        before = session.labelling
        if self.act == "erase":
            session.erase(mask, report)
        else:
            session.label(mask, self.code, teach=self.act == "teach")
        changed = session.labelling.codes != before.codes
        others, erased = np.count_nonzero(changed & ~mask), np.count_nonzero(changed & mask & before.own)
        reverted = f" {erased:,} of them changed class." if self.act == "erase" else ""
        followed = f" {counted(others, 'other point')} changed." if others or self.act == "teach" else ""
        return {"message": f"You {described(session.steps[-1])}.{reverted}{followed}"}


class Apply(Labels):
    def run(self, session: Session, report: Report) -> Answer:
        answer = self.label(session, session.selection, report)
        session.select(np.zeros_like(session.selection))
        return overview(session) | answer


class Stroke(Labels):
    sight: Sight
    combine: Combine = "replace"

    def reach(self, session: Session) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def run(self, session: Session, report: Report) -> Answer:
        xyz, codes = session.points.xyz, session.labelling.codes
        taken = self.sight.takes(xyz, codes, session.display, selection=session.selection, **self.reach(session))
        if self.act and taken.any():
            answer = self.label(session, taken, report)
            return overview(session) | answer
        if not self.act:
            session.select(taken, self.combine)
        return selection(session) | ({} if taken.any() else {"message": "No point is shown there."})


class Lasso(Stroke):
    trail: Trail

    def reach(self, session: Session) -> dict[str, np.ndarray]:
        return {"area": self.sight.lasso(self.trail)}


class Brush(Stroke):
    trail: Trail
    radius: float = Field(ge=1, le=500)  # pixels

    def reach(self, session: Session) -> dict[str, np.ndarray]:
        return {"area": self.sight.brush(self.trail, self.radius)}

    def label(self, session: Session, mask: np.ndarray, report: Report) -> Answer:
        if self.act != "teach":
            return super().label(session, mask, report)

        def off_trail(rows: np.ndarray) -> np.ndarray:
            return self.sight.off_trail(session.points.xyz[rows], session.display, self.trail) / self.radius

        meant = meant_points(session.labelling, mask, off_trail, self.code)
        answer = super().label(session, meant, report)
        if grazed := np.count_nonzero(mask & ~meant):
            answer["message"] += f" It left out {counted(grazed, 'point')} that the brush only grazed."
        return answer


class WholeObject(Stroke, OnPoint):
    def reach(self, session: Session) -> dict[str, np.ndarray]:
        point, labelling = self.point(session), session.labelling
        # A surface with labels may be wrong only in a patch, and where a model has cut up a bare scan, so may the cut.
        is_bare = labelling.baseline.origin == "none"
        if self.act == "teach" and (labelling.footing.prior.groups if is_bare else labelling.object_at(point) is None):
            return {"among": np.arange(len(session.cloud)) == point}  # what is like it follows
        return {"among": labelling.thing_at(point)}


class WholeClass(Stroke):
    of: Index  # its code

    def reach(self, session: Session) -> dict[str, np.ndarray]:
        return {"among": session.labelling.codes == self.of}


class Deselect(Action):
    def run(self, session: Session, report: Report) -> Answer:
        session.select(np.zeros_like(session.selection))
        return selection(session)


class AddClass(Action):
    name: str
    code: int | None = None
    insist: bool = False

    def run(self, session: Session, report: Report) -> Answer:
        try:
            code = session.add_class(self.name.strip(), self.code, self.insist)
        except CodeInUse as error:
            return {"doubt": f"Careful: {error}. Use it only if they are {self.name.strip()} too."}
        return overview(session) | {"added": code, "message": f"You {described(session.steps[-1])}."}


class Rename(Action):
    code: int
    name: str

    def run(self, session: Session, report: Report) -> Answer:
        session.rename(self.code, self.name.strip())
        return overview(session)


class Learn(Action):
    minutes: float = Field(gt=0, le=60)

    def run(self, session: Session, report: Report) -> Answer:
        before = session.labelling.codes
        if not session.learn(self.minutes, report):
            return {"message": "Nothing has changed: these are the model's own answers. Teach it something first."}
        changed = np.count_nonzero(session.labelling.codes != before)
        return overview(session) | {"message": f"The model has learnt, and changed {changed:,} of the labels."}


class Undo(Action):
    def run(self, session: Session, report: Report) -> Answer:
        step = session.undo(report)
        return overview(session) | {"message": f"Undone: {described(step)}."}


class Redo(Action):
    def run(self, session: Session, report: Report) -> Answer:
        step = session.redo(report)
        return overview(session) | {"message": f"Redone: {described(step)}."}


class Save(Action):
    what: Literal["model", "cloud"]

    def run(self, session: Session, report: Report) -> Answer:
        message = session.save_model(report) if self.what == "model" else session.save_cloud()
        return {"message": message, "saved": session.saved}


ACTIONS: dict[str, type[Action]] = {
    "explain": Explain,
    "lasso": Lasso,
    "brush": Brush,
    "object": WholeObject,
    "class": WholeClass,
    "deselect": Deselect,
    "apply": Apply,
    "add-class": AddClass,
    "rename": Rename,
    "learn": Learn,
    "undo": Undo,
    "redo": Redo,
    "save": Save,
}
