"""What the page shows around the scan: its legend, unknown objects, selection and lessons."""

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from protopoint.classes import ASPRS_OVERLAP, ASPRS_UNLABELLED, MAX_CODE
from protopoint.viewer.colourings import available
from protopoint.viewer.session import Session

_FIRST_USER_CODE = 64  # LAS 1.4 leaves 64 to 255 to its users


def overview(session: Session) -> dict[str, Any]:
    display, labelling = session.display, session.labelling
    return {
        "name": Path(session.source or session.cloud.name).name,
        "points": len(session.cloud),
        "shown": len(display.rows),
        "box": display.box.tolist(),
        "spacing": display.spacing,
        "colourings": available(session),
        "legend": labelling.legend,
        "unknown_objects": labelling.unknown_objects(session.points.xyz, display.origin),
        "lessons": [step.lesson for step in session.steps[1:]],
        "saved": session.steps[-1].saved,
    } | selection(session)


def selection(session: Session) -> dict[str, Any]:
    selected = int(np.count_nonzero(session.selection))
    return {
        "revision": session.revision,
        "selected": selected,
        "selected_kinds": np.bincount(session.labelling.kinds[session.selection]).tolist(),
        "code": _new_code(session) if selected else None,
    }


def _new_code(session: Session) -> int:
    """For a new class: the code that the file gives the selected points if it is free, else one unused."""
    classes = session.model.classes
    taken = {classes.unknown_code, *(code for codes in classes.classes.values() for code in codes)}
    taken |= {*ASPRS_UNLABELLED, ASPRS_OVERLAP} if classes.asprs else {0}
    if session.truth is not None:
        codes, counts = np.unique(session.truth[session.selection], return_counts=True)
        commonest = int(codes[counts.argmax()])
        if 2 * counts.max() > counts.sum() and 0 <= commonest <= MAX_CODE and commonest not in taken:
            return commonest
    in_file = [labels for labels in (session.truth, session.cloud.label) if labels is not None]
    candidates = (code for code in count(_FIRST_USER_CODE if classes.asprs else 1) if code not in taken)
    return next(code for code in candidates if not any((labels == code).any() for labels in in_file))
