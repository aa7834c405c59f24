"""What the page shows around the scan: its legend, unknown objects, selection, lessons and evidence."""

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from protopoint.classes import ASPRS_OVERLAP, ASPRS_UNLABELLED, MAX_CODE
from protopoint.explain.exemplars import PATCH_RADIUS, Exemplar
from protopoint.viewer.colourings import available
from protopoint.viewer.session import Session

_FIRST_USER_CODE = 64  # LAS 1.4 leaves 64 to 255 to its users
_TOLD = ("point", "position", "confidence", "unknown_score", "threshold", "measure", "note")  # of an explanation
_GREY = (108, 114, 124)  # recedes on the page's dark backdrop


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


def evidence(session: Session, point: int) -> dict[str, Any]:
    """One point's explanation, with its patches coloured for the page."""
    model, labelling, xyz = session.model, session.labelling, session.points.xyz
    found = session.explain(point)
    kind = labelling.kinds[point]
    # Cut again, now that the neighbours' labels are known, so that it is drawn as the exemplars are.
    query = Exemplar.cut("", session.points, labelling.kinds == kind, point, model.card.voxel_size)
    matches, patches = [], [_patch(query, labelling.colours[kind])]
    for rank, match in enumerate(found.matches):
        own = model.classes.names.index(match.class_name)
        matches.append({"kind": own, "similarity": match.similarity, "prototype": match.prototype})
        if rank < 2:  # the winner and the runner-up
            patches.append(_patch(match.exemplar, labelling.colours[own]))
    told = found.as_dict()
    return {
        **{name: told[name] for name in _TOLD},
        "kind": int(kind),
        "object": int(labelling.result.instance[point]),
        "truth": None if session.truth is None else int(session.truth[point]),
        "place": (xyz[point] - session.display.origin).tolist(),
        "matches": matches,
        "patches": patches,
        "patch_radius": PATCH_RADIUS * model.card.voxel_size,
    }


def typical_point(session: Session, members: np.ndarray) -> int:
    """Of an object's less familiar half, the point nearest its middle."""
    rows = np.flatnonzero(members)
    scores = session.labelling.result.unknown_score[rows]
    rows = rows[scores >= np.median(scores)]
    xyz = session.points.xyz[rows]
    return int(rows[np.linalg.norm(xyz - np.median(xyz, axis=0), axis=1).argmin()])


def _patch(patch: Exemplar | None, class_colour: np.ndarray) -> dict[str, list] | None:
    if patch is None or not len(patch.xyz):
        return None
    colours = patch.colours(class_colour, _GREY)
    return {"xyz": patch.xyz.astype(float).round(4).ravel().tolist(), "rgb": colours.ravel().tolist()}
