"""One HTML file with the scores and their pictures. It has no script and fetches nothing."""

from __future__ import annotations

import base64
import io
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from protopoint.evaluation.scores import ScanSample, Scores, number
from protopoint.io.atomic import whole_file
from protopoint.pictures import palette, render
from protopoint.pictures.curves import LINE, charts
from protopoint.support.safe_text import printable
from protopoint.vocabulary.classes import ClassSet

if TYPE_CHECKING:
    from protopoint.model.model import Model

_MOST_SCANS = 50
_MOST_CLASSES_IN_A_MATRIX = 60
_EXEMPLARS_A_CLASS = 8
_VIEW_SIZE, _PATCH_SIZE = (720, 500), (200, 200)
_VERDICTS = {"right": palette.RIGHT, "wrong": palette.WRONG, "not scored": palette.NO_CLASS}


def write_report(
    path: str | Path, scores: Scores, model: Model | None = None, *, title: str = "Evaluation", overwrite: bool = False
) -> None:
    """With a model, the report ends with its prototypes, which are pictures of its training data."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters.update(number=number, printable=printable, hex=palette.hex_colour)
    with whole_file(path, overwrite) as temporary:
        page = templates.get_template("report.html").render(
            title=title,
            scores=scores,
            summary=scores.totals(),
            per_class=scores.per_class(),
            per_scan=scores.per_scan(_MOST_SCANS),
            show_matrix=len(scores.classes) <= _MOST_CLASSES_IN_A_MATRIX,
            colours=palette.class_colours(scores.classes),
            palette=palette,
            verdicts=_VERDICTS,
            curves=_curves(scores),
            worst=[(sample.scores, _scan_views(sample, scores.classes)) for sample in scores.worst],
            gallery=_gallery(model) if model is not None else {},
        )
        temporary.write_text(page, encoding="utf-8")


def _curves(scores: Scores) -> list[tuple[str, str]]:
    """(title, picture) of each curve that the data gives."""
    drawn = []
    for title, points, x_label, y_label, diagonal in (
        ("Unknown points: ROC", scores.roc_curve, "false alarms", "unseen found", True),
        ("Unknown points: precision and recall", scores.precision_recall_curve, "recall", "precision", False),
        ("Confidence against accuracy", scores.reliability, "confidence", "accuracy", True),
    ):
        if not points:
            continue
        figure, (panel,) = charts(1)
        if diagonal:
            panel.plot([0, 100], [0, 100], color="#b9b7b0", linewidth=1, linestyle="--")
        panel.plot(*np.transpose(points), color=LINE, linewidth=2, marker="o" if len(points) <= 10 else "")
        panel.set(xlabel=f"{x_label}, %", ylabel=f"{y_label}, %", xlim=(-2, 102), ylim=(-2, 102))
        file = io.BytesIO()
        figure.savefig(file, format="png", dpi=180)
        drawn.append((title, _data_url(file, "png")))
    return drawn


def _scan_views(sample: ScanSample, classes: ClassSet) -> dict[str, str]:
    """A room is seen from higher up and without its ceiling, which would hide it."""
    ceilings = [index for index, name in enumerate(classes.names) if name.lower() == "ceiling"]
    shown = ~np.isin(sample.truth, ceilings)
    truth, predicted = sample.truth[shown], sample.predicted[shown]
    colours, verdicts = palette.index_colours(classes), np.array(list(_VERDICTS.values()), np.uint8)
    views = {
        "Truth": colours[truth],
        "Prediction": colours[predicted.clip(-1)],
        "Errors": verdicts[sample.verdicts[shown]],
    }
    draw = partial(render, sample.xyz[shown], size=_VIEW_SIZE, elevation=62 if ceilings else 38)
    return {name: _picture_url(draw(rgb)) for name, rgb in views.items()}


def _gallery(model: Model) -> dict[str, tuple[int, list[str]]]:
    """For each class, how many exemplars it has, and pictures of the first few."""
    gallery = {}
    for name, colour in zip(model.classes.names, palette.class_colours(model.classes), strict=True):
        if found := [exemplar for exemplar in model.exemplars() if exemplar.class_name == name]:
            pictures = [_picture_url(exemplar.draw(colour, _PATCH_SIZE)) for exemplar in found[:_EXEMPLARS_A_CLASS]]
            gallery[name] = len(found), pictures
    return gallery


def _picture_url(picture: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=88, subsampling=0)
    return _data_url(file, "jpeg")


def _data_url(file: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
