"""The report's pictures, as data URLs."""

import base64
import io
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Protocol

import numpy as np

from protopoint.classes import ClassSet
from protopoint.evaluation.scores import ScanSample, Scores
from protopoint.pictures import palette, render
from protopoint.pictures.curves import LINE, charts
from protopoint.pictures.patch import Patch, draw_patch

_EXEMPLARS_A_CLASS = 8
_VIEW_SIZE, _PATCH_SIZE = (720, 500), (200, 200)


class HasExemplars(Protocol):
    @property
    def classes(self) -> ClassSet: ...
    def exemplars(self) -> Sequence[Patch]: ...


def curves(scores: Scores) -> list[tuple[str, str]]:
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


def scan_views(sample: ScanSample, classes: ClassSet) -> dict[str, str]:
    """A room is seen from higher up and without its ceiling, which would hide it."""
    ceilings = [index for index, name in enumerate(classes.names) if name.lower() == "ceiling"]
    shown = ~np.isin(sample.truth, ceilings)
    truth, predicted = sample.truth[shown], sample.predicted[shown]
    colours = palette.index_colours(classes)
    verdicts = np.array([palette.BACKDROP, palette.WRONG], np.uint8)
    views = {
        "Truth": colours[truth],
        "Prediction": colours[predicted.clip(-1)],
        "Errors": verdicts[((truth >= 0) & (truth != predicted)).astype(int)],
    }
    draw = partial(render, sample.xyz[shown], size=_VIEW_SIZE, elevation=62 if ceilings else 38)
    return {name: _picture_url(draw(rgb)) for name, rgb in views.items()}


def gallery(model: HasExemplars) -> dict[str, tuple[int, list[str]]]:
    """For each class, how many exemplars it has, and pictures of the first few."""
    by_class = defaultdict(list)
    for exemplar in model.exemplars():
        by_class[exemplar.class_name].append(exemplar)
    colours = dict(zip(model.classes.names, palette.class_colours(model.classes), strict=True))
    return {
        name: (
            len(found),
            [_picture_url(draw_patch(one, colours[name], _PATCH_SIZE)) for one in found[:_EXEMPLARS_A_CLASS]],
        )
        for name, found in by_class.items()
    }


def _picture_url(picture: np.ndarray) -> str:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=88, subsampling=0)
    return _data_url(file, "jpeg")


def _data_url(file: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
