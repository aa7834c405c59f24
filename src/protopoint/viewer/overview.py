"""What the page shows around the scan: its classes, selection, places worth a look, and the state of the work."""

from typing import Any

import numpy as np
import polars as pl

from protopoint.pictures.palette import hex_colour
from protopoint.viewer.colourings import available
from protopoint.viewer.journal import Step
from protopoint.viewer.session import Session

_LISTED_OBJECTS = 100
_DONE = {
    "add": "added the class {name}, with code {code}",
    "rename": "renamed a class to {name}",
    "edit": "labelled {points} as {name}",
    "teach": "taught {points} as {name}",
    "erase": "took your label off {points}",
    "learn": "had the model learn",
}


def overview(session: Session) -> dict[str, Any]:
    display, journal, model = session.display, session.journal, session.labelling.baseline.model
    return {
        "name": session.name,
        "points": len(session.cloud),
        "placed": int(session.labelling.counts.sum()),
        "shown": len(display.rows),
        "box": display.box.tolist(),
        "level": display.level,
        "origin": display.origin.tolist(),
        "spacing": display.spacing,
        "has_model": model is not None,
        "colourings": available(session),
        "legend": _legend(session),
        "free_code": session.legend.free_code(session.file_codes),
        "unknown_objects": _unknown_objects(session),
        "suggestions": [_suggestion(session, nodes) for nodes in session.labelling.suggestions],
        "own": int(np.count_nonzero(session.labelling.own)),
        "undo": described(session.steps[-1]) if journal.done else None,
        "redo": described(journal.steps[journal.done]) if journal.steps[journal.done :] else None,
        "saved": session.saved,
        "notes": [] if session.revision else session.notes,
    } | selection(session)


def selection(session: Session) -> dict[str, Any]:
    counts = session.labelling.count(session.selection)
    return {
        "revision": session.revision,
        "selected": int(counts.sum()),
        "selected_codes": [(code, int(counts[code])) for code in np.flatnonzero(counts).tolist()],
    }


def counted(number: int | np.integer, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def described(step: Step) -> str:
    points = counted(len(step.rows), "point") if step.has_points else ""
    return _DONE[step.act].format(name=step.name or "of no class", code=step.code, points=points)


def _legend(session: Session) -> list[dict[str, Any]]:
    """The row for no class comes last."""
    labelling, legend = session.labelling, session.legend
    model, colours = labelling.baseline.model, labelling.colours
    fixed = {legend.blank, *(model.classes.codes if model else ())}
    return [
        {"code": code, "name": name, "colour": hex_colour(colours[code]), "count": int(labelling.counts[code])}
        | {"renames": code not in fixed}
        for code, name in (legend.names | {legend.blank: labelling.blank_name}).items()
    ]


def _suggestion(session: Session, nodes: np.ndarray) -> dict[str, Any]:
    labelling = session.labelling
    cells = labelling.footing.nodes
    xyz = session.points.xyz[cells.rows[nodes]] - session.display.origin
    box = [xyz.min(0).tolist(), xyz.max(0).tolist()]
    return {"points": int(cells.sizes[nodes].sum()), "code": int(labelling.spread.codes[nodes[0]]), "box": box}


def _unknown_objects(session: Session) -> dict[str, Any]:
    """How many there are and what they hold, and the least familiar, with boxes in the page's coordinates."""
    labelling, baseline = session.labelling, session.labelling.baseline
    unknown = (labelling.codes == labelling.legend.blank) & ~labelling.changed
    rows = np.flatnonzero(unknown & (baseline.instance > 0) & (labelling.node_of >= 0))
    xyz = dict(zip("xyz", (session.points.xyz[rows] - session.display.origin).T, strict=True))
    columns = {"id": baseline.instance, "like": baseline.nearest, "score": baseline.unknown_score}
    table = (
        pl.DataFrame(xyz | {name: values[rows] for name, values in columns.items()})
        .group_by("id")
        .agg(
            points=pl.len(),
            like=pl.col("like").mode().min(),
            score=pl.col("score").fill_nan(0).mean(),
            low=pl.concat_list(pl.min(axis) for axis in "xyz"),
            high=pl.concat_list(pl.max(axis) for axis in "xyz"),
        )
        .sort("score", "id", descending=[True, False])
    )
    return {"count": len(table), "points": len(rows), "listed": table.head(_LISTED_OBJECTS).to_dicts()}
