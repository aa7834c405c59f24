"""What the page shows around the scan: its classes, selection, places worth a look, and the state of the work."""

from typing import Any

import numpy as np

from protopoint.pictures.palette import hex_colour
from protopoint.viewer.colourings import available
from protopoint.viewer.display import file_units
from protopoint.viewer.journal import Step
from protopoint.viewer.lists import lists
from protopoint.viewer.session import Session

_DONE = {
    "add": "added the class {name}, with code {code}",
    "rename": "renamed a class to {name}",
    "edit": "labelled {points} as {name}",
    "teach": "taught {points} as {name}",
    "erase": "took your label off {points}",
    "learn": "had the model learn",
}


def overview(session: Session) -> dict[str, Any]:
    display, journal, baseline = session.display, session.journal, session.labelling.baseline
    return {
        "name": session.name,
        "points": len(session.cloud),
        "placed": int(session.labelling.counts.sum()),
        "shown": len(display.rows),
        "box": display.box.tolist(),
        "level": display.level,
        "origin": display.origin.tolist(),
        "spacing": display.spacing,
        "units": file_units(session.cloud),
        "has_model": baseline.is_scored,
        "has_colour": session.points.colour is not None,
        "is_bare": baseline.origin == "none",
        "at": None if session.revision else session.at,
        "colourings": available(session),
        "legend": _legend(session),
        "free_code": session.legend.free_code(session.file_codes),
        "own": int(np.count_nonzero(session.labelling.own)),
        "undo": described(session.steps[-1]) if journal.done else None,
        "redo": described(journal.steps[journal.done]) if journal.steps[journal.done :] else None,
        "saved": session.saved,
        "notes": [] if session.revision else session.notes,
        **lists(session),
        **selection(session),
    }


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
    colours, fixed = labelling.colours, session.fixed_codes
    return [
        {"code": code, "name": name, "colour": hex_colour(colours[code]), "count": int(labelling.counts[code])}
        | {"renames": code not in fixed}
        for code, name in (legend.names | {legend.blank: labelling.blank_name}).items()
    ]
