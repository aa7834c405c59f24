"""Adds or corrects a class from a few points. The backbone and the older prototypes stay as they are."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from protopoint.errors import ModelError, SettingError
from protopoint.explain.exemplars import Exemplar
from protopoint.instances.sizes import ObjectSize
from protopoint.network import Network, Wanted
from protopoint.network.card import MOST_LESSONS, Card
from protopoint.network.devices import torch_threads
from protopoint.teach.examples import GROWN, MARKED, Example, MarkedSite, study
from protopoint.teach.lesson import fit_lesson
from protopoint.teach.memory import Memory
from protopoint.vocabulary.classes import ClassSet

PROTOTYPES = 4
_REMEMBERED = 128  # points of each lesson, so that later lessons respect it


def teach(
    old_card: Card,
    old: Network,
    exemplars: Sequence[Exemplar],
    memory: Memory | None,
    examples: Sequence[Example],
    name: str,
    code: int | None,
) -> tuple[Card, Network, list[Exemplar], Memory]:
    if (known := old.head.unit_prototypes()) is None:
        raise ModelError("only a model with the ProtoSEG head can be taught; train one with the default recipe")
    if old_card.lessons == MOST_LESSONS:
        raise ModelError(f"this model has had {MOST_LESSONS} lessons, the limit; fine-tune it instead")
    classes = _with_class(old_card.classes, name, code)
    index = classes.names.index(name)
    studied = study(examples, old_card, old, classes, classes.codes[index])

    with torch.random.fork_rng([]), torch_threads(1):
        torch.manual_seed(0)
        memory = memory and memory.completed(studied.negatives)
        remembered = memory.rows[memory.labels != index] if memory else studied.negatives[:0]
        probe = fit_lesson(old_card, old, studied, remembered, is_new=name not in old_card.classes.names)

        # The same network, with one more lesson and room for its prototypes after the class's own
        counts = [*old.head.counts, 0][: len(classes)]
        at = sum(counts[: index + 1])
        added = min(PROTOTYPES, sum(int((site.roles == MARKED).sum()) for site in studied.sites))
        counts[index] += added
        card = _next_card(old_card, classes, counts)
        network = Network(card, copy.deepcopy(old.backbone)).to(old.device).eval()
        shared = {key: value for key, value in old.state_dict().items() if not key.startswith("head.")}
        network.load_state_dict(shared, strict=False)
        network.lessons[-1].load_state_dict(probe.state_dict())

        prototypes, new_exemplars = _anchor(network, studied.sites, name, added)
        kept = functional.pad(known.cpu(), (0, network.width - old.width))
        network.head.set_prototypes(torch.arange(sum(counts)), torch.cat([kept[:at], prototypes, kept[at:]]))
        rows = studied.marked[torch.randperm(len(studied.marked))[:_REMEMBERED]]
    labels = torch.full((len(rows),), index, dtype=torch.int16)
    if memory:
        rows, labels = torch.cat([memory.rows, rows]), torch.cat([memory.labels, labels])
    exemplars = exemplars or [Exemplar.missing(old_card.classes.names[owner]) for owner in old.head.owners]
    return card, network, [*exemplars[:at], *new_exemplars, *exemplars[at:]], Memory.of(rows, labels)


def _with_class(classes: ClassSet, name: str, code: int | None) -> ClassSet:
    if code is not None:
        return classes.with_class(name, code)
    if name not in classes.names:
        raise SettingError(f"class {name} is new, so it needs a code")
    return classes


def _next_card(card: Card, classes: ClassSet, counts: list[int]) -> Card:
    objects, new = dict(card.objects), classes.names[len(card.classes) :]
    # What was an unknown object stays an object.
    objects |= {name: ObjectSize.of_unknown(card.voxel_size) for name in new}
    changes = {
        "classes": classes.model_copy(update={"things": classes.things + new}),
        "shares": card.shares + (0.0,) * len(new),
        "objects": objects,
        "lessons": card.lessons + 1,
        "lessons_overrule_bands": True,
        "taught_classes": card.taught_classes + len(new),
        "prototype_counts": tuple(counts),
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
