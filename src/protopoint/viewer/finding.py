"""The page's requests that go to places and objects, and label objects by their looks."""

from typing import Literal

import numpy as np

from protopoint.errors import DataError
from protopoint.support.progress import Report
from protopoint.viewer.actions import Action, Answer, Index
from protopoint.viewer.evidence import evidence, typical_point
from protopoint.viewer.overview import counted, overview, selection
from protopoint.viewer.places import parse_place, point_at
from protopoint.viewer.search import Search, unnamed_kinds
from protopoint.viewer.session import Combine, Session


class Visit(Action):
    """Selects what a list names, and explains a typical point of it."""

    what: Literal["object", "segment", "suggestion", "kind"]
    number: Index
    combine: Combine = "replace"

    def run(self, session: Session, report: Report) -> Answer:
        members = self._members(session)
        session.select(members, self.combine)
        if self.what == "kind":  # all are selected, and the one in the picture is flown to
            members = session.labelling.footing.segments.number == self.number
        return _arrival(session, members, typical_point(session, members))

    def _members(self, session: Session) -> np.ndarray:
        labelling = session.labelling
        segments = labelling.footing.segments
        if self.what == "object":
            members = labelling.instance == self.number
        elif self.what == "suggestion":
            members = np.isin(labelling.node_of, labelling.suggestions[self.number : self.number + 1])
        else:
            members = segments.points_of(_kind_of(session, self.number) if self.what == "kind" else self.number)
        if not (self.number or self.what == "suggestion") or not (members := members & (labelling.node_of >= 0)).any():
            raise DataError(f"this scan has no {self.what} {self.number}")
        return members


class GoTo(Action):
    place: str  # as it was typed

    def run(self, session: Session, report: Report) -> Answer:
        labelling = session.labelling
        point = point_at(session.cloud, labelling, parse_place(self.place))
        is_unknown = labelling.codes[point] == labelling.legend.blank and labelling.instance[point]
        if is_unknown:
            session.select(members := labelling.thing_at(point))
            return _arrival(session, members, point)
        session.select(np.zeros_like(session.selection))
        return _arrival(session, np.array([point]), point)


def _arrival(session: Session, members: np.ndarray, point: int) -> Answer:
    xyz = session.points.xyz[members] - session.display.origin
    return selection(session) | {
        "evidence": evidence(session, point),
        "fly_to": [xyz.min(0).tolist(), xyz.max(0).tolist()],
    }


def _kind_of(session: Session, segment: int) -> np.ndarray:
    """A kind is known by any of its objects."""
    for kind in unnamed_kinds(session.labelling):
        if segment in kind:
            return kind
    raise DataError("that kind is no longer on the list")


class NameKind(Action):
    segment: Index
    name: str

    def run(self, session: Session, report: Report) -> Answer:
        kind = _kind_of(session, self.segment)
        code = session.teach_as(session.labelling.footing.segments.points_of(kind), self.name.strip())
        session.select(np.zeros_like(session.selection))
        return overview(session) | {
            "message": f"You taught {counted(len(kind), 'object')} as {session.legend.names[code]}."
        }


class FindSimilar(Action):
    """To the selection; or, with none, to what was labelled last."""

    def run(self, session: Session, report: Report) -> Answer:
        selected = session.selection.copy()
        if not selected.any() and session.steps and session.steps[-1].has_points:
            selected[session.steps[-1].rows] = True
        session.look_for(Search.of(session.labelling.footing, selected))
        return overview(session)


class EndSearch(Action):
    def run(self, session: Session, report: Report) -> Answer:
        session.look_for(None)
        return overview(session)


class Judge(Action):
    """Gives look-alikes the class, or takes one off the list."""

    verdict: Literal["accept", "accept-all", "reject"]
    segment: Index = 0
    code: int = -1

    def run(self, session: Session, report: Report) -> Answer:
        if (search := session.search) is None:
            raise DataError("that search has ended; press Find similar again")
        found = search.found(session.labelling)
        chosen = found.alike if self.verdict == "accept-all" else np.intersect1d(np.concatenate(found), self.segment)
        if not len(chosen):
            raise DataError("that object is no longer on the list")
        answer: Answer = {}
        if self.verdict == "reject":
            search = search.rejecting(self.segment)
        else:
            search, answer = self._accept(session, search, chosen)
        self._take_back(session, search)
        session.look_for(search)
        session.select(np.zeros_like(session.selection))
        return overview(session) | answer

    def _accept(self, session: Session, search: Search, chosen: np.ndarray) -> tuple[Search, Answer]:
        """The example gets the class too, if the user hasn't labelled it yet."""
        example = search.selected & ~session.labelling.own
        session.label(search.footing.segments.points_of(chosen) | example, self.code, teach=True)
        also = ", with the example" if example.any() else ""
        message = f"You taught {counted(len(chosen), 'look-alike')} as {session.legend.names[self.code]}{also}."
        return search.accepting(chosen), {"message": message}

    def _take_back(self, session: Session, search: Search) -> None:
        """A rejected object that strokes have spread the class to gets its old class again."""
        labelling = session.labelling
        rejected = search.footing.segments.points_of(np.array(search.rejected))
        strayed = rejected & (labelling.codes == self.code) & labelling.changed & ~labelling.own
        for code in np.unique(labelling.baseline.codes[strayed]).tolist():
            session.label(strayed & (labelling.baseline.codes == code), code, teach=False)


FINDING: dict[str, type[Action]] = {
    "visit": Visit,
    "go": GoTo,
    "name-kind": NameKind,
    "similar": FindSimilar,
    "end-search": EndSearch,
    "judge": Judge,
}
