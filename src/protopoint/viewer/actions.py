"""What the page may ask for: each request's fields, and what it does to the session."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from protopoint.classes import Code, Name
from protopoint.errors import DataError, SettingError
from protopoint.instances.table import UNKNOWN_NAME
from protopoint.progress import Report
from protopoint.settings import Settings
from protopoint.viewer.display import inside_outline
from protopoint.viewer.overview import evidence, overview, selection, typical_point
from protopoint.viewer.session import Combine, Session

Answer = dict[str, Any]
Index = Annotated[int, Field(ge=0, lt=2**32)]
OnScreen = Annotated[float, Field(ge=-1, le=1)]


class Action(Settings):
    revision: int  # of the session, as the page shows it

    def run(self, session: Session, report: Report) -> Answer:
        raise NotImplementedError


class ExplainPoint(Action):
    shown: Index  # among the points that the page draws

    def run(self, session: Session, report: Report) -> Answer:
        if self.shown >= len(session.display.rows):
            raise DataError(f"the page has no point {self.shown}")
        return evidence(session, int(session.display.rows[self.shown]))


class ObjectAction(Action):
    object: Index

    def members(self, session: Session) -> np.ndarray:
        members = session.labelling.result.instance == self.object
        if not (self.object and members.any()):
            raise DataError(f"there is no object {self.object}")
        return members


class ExplainObject(ObjectAction):
    def run(self, session: Session, report: Report) -> Answer:
        return evidence(session, typical_point(session, self.members(session)))


class SelectObject(ObjectAction):
    combine: Combine = "replace"

    def run(self, session: Session, report: Report) -> Answer:
        session.select(self.members(session), self.combine)
        return selection(session)


class Lasso(Action):
    matrix: list[float] = Field(min_length=16, max_length=16)  # column by column, as three.js holds it
    outline: list[tuple[OnScreen, OnScreen]] = Field(min_length=3, max_length=10_000)
    hidden: tuple[Index, ...] = ()  # rows of the legend
    combine: Combine = "replace"

    def run(self, session: Session, report: Report) -> Answer:
        matrix, labelling = np.reshape(self.matrix, (4, 4), order="F"), session.labelling
        inside = inside_outline(session.points.xyz, session.display.origin, matrix, np.array(self.outline))
        visible = ~np.isin(np.arange(len(labelling.legend)), self.hidden)
        session.select(inside & visible[labelling.kinds], self.combine)
        return selection(session)


class Deselect(Action):
    def run(self, session: Session, report: Report) -> Answer:
        session.select(np.zeros_like(session.selection))
        return selection(session)


class Teach(Action):
    name: Name
    code: Code | None = None

    def run(self, session: Session, report: Report) -> Answer:
        classes = session.model.classes
        if self.name.casefold() == UNKNOWN_NAME and self.name not in classes.names:
            raise SettingError(f"{self.name} is the mark for points of no class; choose another name")
        if session.cloud.asprs and (self.code or 0) > 255:
            raise SettingError(f"code {self.code} does not fit a LAS file, whose codes end at 255")
        session.teach(self.name, self.code, report)
        return overview(session)


class Undo(Action):
    def run(self, session: Session, report: Report) -> Answer:
        session.undo(report)
        return overview(session)


class Save(Action):
    what: Literal["model", "cloud"]

    def run(self, session: Session, report: Report) -> Answer:
        message = session.save_model() if self.what == "model" else session.save_cloud()
        return {"message": message, "saved": session.steps[-1].saved}


ACTIONS: dict[str, type[Action]] = {
    "explain-point": ExplainPoint,
    "explain-object": ExplainObject,
    "select-object": SelectObject,
    "lasso": Lasso,
    "deselect": Deselect,
    "teach": Teach,
    "undo": Undo,
    "save": Save,
}
