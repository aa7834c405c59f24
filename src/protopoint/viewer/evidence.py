"""One point's explanation, with its patches coloured for the page."""

from typing import Any

import numpy as np

from protopoint.explain.exemplars import PATCH_RADIUS, Exemplar
from protopoint.viewer.session import Session

_GREY = (108, 114, 124)  # recedes on the page's dark backdrop


def evidence(session: Session, point: int) -> dict[str, Any]:
    model, labelling, xyz = session.model, session.labelling, session.points.xyz
    found = session.explain(point)
    kind, names = labelling.kinds[point], model.classes.names
    # Cut again, now that the neighbours' labels are known, so that it is drawn as the exemplars are.
    query = Exemplar.cut("", session.points, labelling.kinds == kind, point, model.card.voxel_size)
    matches = [
        {"kind": names.index(match.class_name), "similarity": match.similarity, "prototype": match.prototype}
        for match in found.matches
    ]
    exemplars = [
        _patch(match.exemplar, labelling.colours[names.index(match.class_name)]) for match in found.matches[:2]
    ]
    told = found.as_dict()
    return {
        **{name: told[name] for name in ("point", "position", "confidence", "unknown_score", "threshold")},
        "measure": found.measure,
        "note": found.exemplar_note,
        "kind": int(kind),
        "object": int(labelling.result.instance[point]),
        "truth": None if session.truth is None else int(session.truth[point]),
        "place": (xyz[point] - session.display.origin).tolist(),
        "matches": matches,
        "patches": [_patch(query, labelling.colours[kind]), *exemplars],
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
    return {
        "xyz": patch.xyz.astype(float).round(4).ravel().tolist(),
        "rgb": patch.colours(class_colour, _GREY).ravel().tolist(),
    }
