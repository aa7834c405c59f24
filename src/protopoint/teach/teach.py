"""Adds or corrects a class from a few points. The backbone and the older prototypes stay as they are."""

import copy
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from protopoint.errors import ModelError, SettingError
from protopoint.explain.exemplars import Exemplar
from protopoint.instances.catalogue import USUAL_LINK, ObjectClass
from protopoint.network import Network, Wanted
from protopoint.network.card import MOST_LESSONS, Card
from protopoint.network.devices import torch_threads
from protopoint.segment.options import SegmentOptions
from protopoint.segment.segmenter import Segmenter
from protopoint.teach.examples import GROWN, MARKED, Example, MarkedSite, study
from protopoint.teach.lesson import fit_lesson
from protopoint.teach.memory import Memory
from protopoint.teach.things import KindLesson, kind_lesson
from protopoint.vocabulary.classes import ClassSet

PROTOTYPES = 4
_ENOUGH_RECALL = 0.8  # of the marked points, for object prototypes to need no lesson on points beside them
_REMEMBERED = 128  # points of each lesson, so that later lessons respect it


class Taught(NamedTuple):
    """A model's parts."""

    card: Card
    network: Network
    exemplars: list[Exemplar]
    memory: Memory | None
    object_exemplars: list[Exemplar]


def teach(model: Taught, examples: Sequence[Example], name: str, code: int | None) -> Taught:
    """A kind of thing gets object prototypes. A lesson on points is for all else, and for marks that those miss."""
    card = model.card
    if model.network.head.unit_prototypes() is None:
        raise ModelError("only a model with the ProtoSEG head can be taught; train one with the default recipe")
    if MOST_LESSONS in (card.lessons, card.taught_classes):
        raise ModelError(f"this model has had {MOST_LESSONS} lessons, the limit; fine-tune it instead")
    classes, is_new = _with_class(card.classes, name, code), name not in card.classes.names
    index = classes.names.index(name)
    kinds = {prototype.owner for prototype in card.catalogue.prototypes if prototype.reach is not None}

    with torch.random.fork_rng([]), torch_threads(1):
        torch.manual_seed(0)
        if card.catalogue.knows_kinds and (is_new or index in kinds):
            segmenter = Segmenter(card, model.network, SegmentOptions(false_alarm=0))
            if lesson := kind_lesson(segmenter, examples, classes, name):
                model, is_new = _with_kind(model, classes, lesson), False
                if lesson.recall >= _ENOUGH_RECALL:
                    return model
        return _with_point_lesson(model, examples, classes, index, is_new)


def _with_kind(old: Taught, classes: ClassSet, lesson: KindLesson) -> Taught:
    known = old.card.catalogue
    catalogue = known.model_copy(update={"prototypes": (*known.prototypes, *lesson.prototypes)})
    card = _with_new_class(old.card, classes, votes=True).model_copy(update={"catalogue": catalogue})
    network = _grown(old.network, card)
    network.head.load_state_dict(old.network.head.state_dict())
    shown = old.object_exemplars or [Exemplar.missing(classes.names[one.owner]) for one in known.prototypes]
    return old._replace(card=card, network=network, object_exemplars=[*shown, *lesson.exemplars])


def _with_point_lesson(old: Taught, examples: Sequence[Example], classes: ClassSet, index: int, is_new: bool) -> Taught:
    studied = study(examples, old.card, old.network, classes, classes.codes[index])
    memory = old.memory and old.memory.completed(studied.negatives)
    remembered = memory.rows[memory.labels != index] if memory else studied.negatives[:0]
    probe = fit_lesson(old.card, old.network, studied, remembered, is_new)

    # The same network, with one more lesson and room for its prototypes after the class's own
    card = _with_new_class(old.card, classes, votes=False)
    counts = card.counts
    at = sum(counts[: index + 1])
    counts[index] += (added := min(PROTOTYPES, sum(int((site.roles == MARKED).sum()) for site in studied.sites)))
    changes = {"lessons": card.lessons + 1, "lessons_overrule_bands": True, "prototype_counts": tuple(counts)}
    card = card.model_copy(update=changes)
    network = _grown(old.network, card)
    network.lessons[-1].load_state_dict(probe.state_dict())

    prototypes, new_exemplars = _anchor(network, studied.sites, classes.names[index], added)
    known = cast(Tensor, old.network.head.unit_prototypes()).cpu()
    kept = functional.pad(known, (0, network.width - old.network.width))
    network.head.set_prototypes(torch.arange(sum(counts)), torch.cat([kept[:at], prototypes, kept[at:]]))
    rows = studied.marked[torch.randperm(len(studied.marked))[:_REMEMBERED]]
    labels = torch.full((len(rows),), index, dtype=torch.int16)
    if memory:
        rows, labels = torch.cat([memory.rows, rows]), torch.cat([memory.labels, labels])
    shown = old.exemplars or [Exemplar.missing(classes.names[owner]) for owner in old.network.head.owners]
    exemplars = [*shown[:at], *new_exemplars, *shown[at:]]
    return Taught(card, network, exemplars, Memory.of(rows, labels), old.object_exemplars)


def _grown(old: Network, card: Card) -> Network:
    """A network for this card, with all the old one's weights but its head's."""
    network = Network(card, copy.deepcopy(old.backbone)).to(old.device).eval()
    shared = {key: value for key, value in old.state_dict().items() if not key.startswith("head.")}
    network.load_state_dict(shared, strict=False)
    return network


def _with_class(classes: ClassSet, name: str, code: int | None) -> ClassSet:
    if code is not None:
        return classes.with_class(name, code)
    if name not in classes.names:
        raise SettingError(f"class {name} is new, so it needs a code")
    return classes


def _with_new_class(card: Card, classes: ClassSet, votes: bool) -> Card:
    """If `classes` have one more than the card. It is a thing class, since what was an unknown object stays one."""
    new = classes.names[len(card.classes) :]
    changes = {
        "classes": classes.model_copy(update={"things": card.classes.things + new}),
        "shares": card.shares + (0.0,) * len(new),
        "objects": card.objects | {name: ObjectClass(link=USUAL_LINK * card.voxel_size, votes=votes) for name in new},
        "taught_classes": card.taught_classes + len(new),
        "prototype_counts": (*card.counts, *[0] * len(new)),
        "scores": {},
    }
    return card.model_copy(update=changes)


@torch.no_grad()
def _anchor(network: Network, sites: list[MarkedSite], name: str, count: int) -> tuple[Tensor, list[Exemplar]]:
    """Prototypes that are taught points: among those that the lesson is surest of, as varied as can be."""
    places, parts = [], []
    for site in sites:
        rows = np.flatnonzero(site.roles == MARKED)
        rows = rows[:: len(rows) // 500 + 1]
        inputs = network.prepare(site.points)
        parts.append(network.infer(inputs, inputs.entries_of(rows), Wanted(embeddings=True)).embeddings)
        places += [(site, int(row)) for row in rows]
    embeddings = torch.cat(parts)
    strength = embeddings[:, network.backbone.widths[0] + len(network.lessons) - 1]
    doubt = 2.0 * (strength < strength.quantile(0.7))
    unit = functional.normalize(embeddings, dim=1)
    chosen = [int((unit @ unit.mean(0) - doubt).argmax())]
    while len(chosen) < count:
        chosen.append(int(((unit @ unit[chosen].T).amax(1) + doubt).argmin()))
    patches = []
    for site, row in (places[number] for number in chosen):
        origin = site.digest, int(site.rows[row])
        patches.append(Exemplar.cut(name, site.points, site.roles <= GROWN, row, network.voxel_size, origin))
    return unit[chosen], patches
