"""From the page's labels to a model that others can use: by lessons, in seconds, or by training."""

from dataclasses import replace

import numpy as np

from protopoint.errors import DataError
from protopoint.model.model import Model
from protopoint.model.ready import SCRATCH
from protopoint.support.progress import Report
from protopoint.teach.examples import Example
from protopoint.training.run import train
from protopoint.viewer.labelling import EDITED, Labelling
from protopoint.viewer.legend import Legend, renamed
from protopoint.vocabulary.classes import IGNORED
from protopoint.vocabulary.cloud import PointCloud

_LEAST_RECALL = 0.88  # of a class's taught points; a model that gets fewer right is given a lesson
_LEAST_LEAD = 0.1  # a label that is in more doubt is not trained on


def named_as(model: Model, legend: Legend) -> Model:
    """A class may have been renamed since the model was saved."""
    if legend.has(model.classes):
        return model
    classes = renamed(model.classes, legend.names)
    new = dict(zip(model.classes.names, classes.names, strict=True))
    objects = {new[name]: size for name, size in model.card.objects.items()}
    exemplars, of_objects = (
        [replace(one, class_name=new[one.class_name]) for one in shown]
        for shown in (model.exemplars(), model.object_exemplars())
    )
    card = model.card.model_copy(update={"classes": classes, "objects": objects})
    return Model(card, model.network, exemplars, model.memory, of_objects)


def with_lessons(model: Model, cloud: PointCloud, labelling: Labelling, digest: str, report: Report) -> Model:
    """It is taught each class whose taught points it misses; and once more, as one lesson may undo another."""
    lessons, names = labelling.marks.lessons, labelling.legend.names
    marked, codes = _labelled(cloud, lessons), np.unique(lessons[lessons >= 0]).tolist()
    first = None
    for _ in range(min(len(codes), 2)):
        answers = model.segment(replace(marked, label=None), objects=False, report=report).class_code
        first = answers if first is None else first
        missed = {code: mask for code in codes if (mask := _missed(lessons == code, first, answers, code)) is not None}
        for number, (code, mask) in enumerate(missed.items()):
            report(f"Teaching {names[code]}", number, len(missed))
            model = model.teach_all([Example(marked, mask, digest)], names[code], code)
    return model


def _missed(taught: np.ndarray, first: np.ndarray, answers: np.ndarray, code: int) -> np.ndarray | None:
    """The points for a lesson, if one is needed. A correction counts however much else the strokes only confirmed."""
    corrected = taught & (first != code)
    for mask in (taught, corrected):
        if mask.any() and np.mean(answers[mask] == code) < _LEAST_RECALL:
            return mask
    return None


def trained(start: Model | None, cloud: PointCloud, labelling: Labelling, minutes: float, report: Report) -> Model:
    """On the labels as they stand, but for those in doubt and those that were only edited."""
    legend, lead = labelling.legend, np.append(labelling.spread.lead, 0).take(labelling.node_of)
    used = labelling.marks.taught | ((lead >= _LEAST_LEAD) & (labelling.authors != EDITED))
    label = np.where(used & (labelling.codes != legend.blank), labelling.codes.astype(np.int32), IGNORED)
    if legend.classes is None or np.count_nonzero(np.bincount(label[label >= 0])) < 2:
        raise DataError("a model needs two classes to tell apart; teach a few points of each first")
    data = replace(_labelled(cloud, label), instance=labelling.instance)
    start = start and named_as(start, legend) if start is labelling.baseline.model else start
    device = str(start.network.device) if start else "auto"
    settings = {
        "rehearsal": 0.0,  # this scan is what the user is after
        "keeps_prototypes": start is not None,  # a run this short can't keep up with their drift
    }
    return train(
        [data], classes=legend.classes, minutes=minutes, settings=settings, start_from=start or SCRATCH, device=device,
        report=report,
    )  # fmt: skip


def _labelled(cloud: PointCloud, label: np.ndarray) -> PointCloud:
    """With these labels alone, and no trace of an earlier run."""
    sensed = cloud.xyz, cloud.rgb, cloud.intensity, cloud.return_number, cloud.number_of_returns
    fields = {} if (withheld := cloud.withheld()) is None else {"withheld": withheld}
    frame = {"crs": cloud.crs, "units": cloud.units, "up": cloud.up}
    return PointCloud(*sensed, label, fields=fields, name=cloud.name, traits=cloud.find_traits(), **frame)  # type: ignore[arg-type]
