"""The page's lists of places: unknown objects, their kinds, look-alikes, and where a label would teach most."""

from typing import Any

import numpy as np
import polars as pl

from protopoint.pictures.render import render
from protopoint.products.kinds import CLUTTER, picture_of
from protopoint.viewer.search import unnamed_kinds
from protopoint.viewer.session import Session

_LISTED = 100  # of each sort
_PICTURE_POINTS, _PICTURE_SIZE = 20_000, (128, 104)


def lists(session: Session) -> dict[str, Any]:
    """Sizes are in metres."""
    return {
        "unknown_objects": _unknown_objects(session),
        "kinds": _kinds(session),
        "search": _search(session),
        "suggestions": [_suggestion(session, nodes) for nodes in session.labelling.suggestions],
    }


def picture(session: Session, segment: int) -> np.ndarray | None:
    """In the scan's own colours, if it has any."""
    labelling = session.labelling
    rows = np.flatnonzero(labelling.footing.segments.number == segment)
    if not (segment and len(rows)):
        return None
    rows = rows[:: len(rows) // _PICTURE_POINTS + 1]
    xyz, own = session.points.xyz[rows], session.points.colour
    if own is None:
        return picture_of(xyz, CLUTTER, _PICTURE_SIZE)
    return render(xyz, own[rows], _PICTURE_SIZE)


def _described(session: Session, segments: np.ndarray) -> list[dict[str, Any]]:
    """Going by their nodes, which is quick in any scan."""
    labelling = session.labelling
    cut, rows = labelling.footing.segments, labelling.footing.nodes.rows
    segment_of, described = cut.number[rows], []
    for segment in segments[:_LISTED].tolist():
        own = rows[segment_of == segment]
        own = own if len(own) else np.flatnonzero(cut.number == segment)
        facts = {
            "segment": segment,
            "points": int(cut.sizes[segment]),
            "code": int(np.bincount(labelling.codes[own]).argmax()),
        }
        described.append(facts | {"size": np.ptp(session.points.xyz[own], axis=0).tolist()})
    return described


def _kinds(session: Session) -> dict[str, Any]:
    kinds = unnamed_kinds(session.labelling)
    pictured = _described(session, np.array([kind[len(kind) // 3] for kind in kinds], int))  # a large one, but no freak
    listed = [one | {"objects": len(kind)} for one, kind in zip(pictured, kinds, strict=False)]
    return {"count": len(kinds), "listed": listed}


def _search(session: Session) -> dict[str, Any] | None:
    if session.search is None:
        return None
    alike, less_alike = session.search.found(session.labelling)
    return {"count": len(alike), "alike": _described(session, alike), "less_alike": _described(session, less_alike)}


def _suggestion(session: Session, nodes: np.ndarray) -> dict[str, Any]:
    labelling = session.labelling
    cells = labelling.footing.nodes
    size = np.ptp(session.points.xyz[cells.rows[nodes]], axis=0).tolist()
    return {"points": int(cells.sizes[nodes].sum()), "code": int(labelling.spread.codes[nodes[0]]), "size": size}


def _unknown_objects(session: Session) -> dict[str, Any]:
    """How many there are and what they hold, and the least familiar."""
    labelling, baseline = session.labelling, session.labelling.baseline
    unknown = (labelling.codes == labelling.legend.blank) & ~labelling.changed & baseline.is_scored
    rows = np.flatnonzero(unknown & (labelling.instance > 0) & (labelling.node_of >= 0))
    xyz = dict(zip("xyz", session.points.xyz[rows].T, strict=True))
    columns = {"id": labelling.instance, "like": baseline.nearest, "score": baseline.unknown_score}
    table = (
        pl.DataFrame(xyz | {name: values[rows] for name, values in columns.items()})
        .group_by("id")
        .agg(
            points=pl.len(),
            like=pl.col("like").mode().min(),
            score=pl.col("score").fill_nan(0).mean(),
            size=pl.concat_list(pl.max(axis) - pl.min(axis) for axis in "xyz"),
        )
        .sort("score", "id", descending=[True, False])
    )
    return {"count": len(table), "points": len(rows), "listed": table.head(_LISTED).to_dicts()}
