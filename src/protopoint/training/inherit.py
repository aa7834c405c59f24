"""Gives a new network what another model knew, whatever the new classes and attributes are."""

import logging
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from protopoint.errors import SettingError
from protopoint.model.model import Model
from protopoint.network import Network
from protopoint.network.card import Card
from protopoint.ops.cpu.features import ATTRIBUTE_COLUMNS
from protopoint.ops.k_means import k_means
from protopoint.training.calibrate.finish import Finisher
from protopoint.training.calibrate.windows import embeddings_of, labels_of
from protopoint.training.data.corpus import Corpus
from protopoint.vocabulary.classes import ClassSet

log = logging.getLogger("protopoint")

TRAINED_PARTS = ("backbone", "refiner", "objects")  # of a network: what carries over from one run to the next
_WINDOWS, _ROUNDS = 8, 5  # of k-means
_OWN_WEIGHT = 10  # points that an inherited prototype counts for


def same_classes(classes: ClassSet, start: Card) -> dict[int, int]:
    """Ours that the model was trained on, by name or else by ASPRS codes, with their indices there."""

    def plain(name: str) -> str:
        return "".join(filter(str.isalnum, name.casefold()))

    trained = [(index, *named) for index, named in enumerate(start.classes.classes.items()) if start.shares[index]]
    by_name = {plain(name): index for index, name, _ in trained}
    by_codes = {codes: index for index, _, codes in trained if classes.asprs and start.classes.asprs}
    found = (by_name.get(plain(name), by_codes.get(codes)) for name, codes in classes.classes.items())
    return {ours: theirs for ours, theirs in enumerate(found) if theirs is not None}


def inherited_card(card: Card, start: Model | None, objects_only: bool) -> Card:
    """Terrain, trees and a class with no usual look stay so under new codes. Objects' scores start from the model's."""
    if objects_only:
        if start is None or start.card.lessons or start.classes.classes != card.classes.classes:
            raise SettingError("objects_only needs --from a model that has these very classes, and was never taught")
        own = {name: getattr(card, name) for name in ("classes", "architecture", "learns_objects", "objects", "recipe")}
        card = start.card.model_copy(update=own | {"limits": card.limits or start.card.limits})
    assert start is not None
    theirs, same = start.card, same_classes(card.classes, start.card)
    codes = {card.classes.codes[ours] for ours in same if theirs.classes.codes[same[ours]] in theirs.always_known}
    changes: dict[str, Any] = {"always_known": tuple(sorted(codes.union(card.always_known)))}

    terrain = [ours for ours, index in same.items() if theirs.classes.names[index] in theirs.classes.terrain]
    if terrain and not card.classes.terrain_names:
        changes["classes"] = card.classes.model_copy(update={"terrain": tuple(card.classes.names[n] for n in terrain)})

    names = {theirs.classes.names[index]: card.classes.names[ours] for ours, index in same.items()}
    trees = tuple(names[name] for name in theirs.classes.trees if name in names)
    is_free = not (card.classes.trees or {*trees} & {*card.classes.things, *card.classes.terrain_names})
    if is_free and len(trees) == len(theirs.classes.trees):
        changes["classes"] = changes.get("classes", card.classes).model_copy(update={"trees": trees})

    changes["objects"] = objects = dict(card.objects)
    for ours, index in same.items():
        name, old = card.classes.names[ours], theirs.objects.get(theirs.classes.names[index])
        if name in objects and old and old.is_apart:
            objects[name] = objects[name].model_copy(update={"scorer": old.scorer})
    if card.finds_things and card.architecture.objects.width == theirs.architecture.objects.width:
        changes["catalogue"] = theirs.catalogue.model_copy(update={"prototypes": (), "strangers": ()})
    return card.model_copy(update=changes)


@torch.no_grad()
def inherit(network: Network, card: Card, start: Model, corpus: Corpus) -> None:
    """Afterwards it sees the data as the model did, and each class has prototypes where its points are."""
    old, old_card = start.network, start.card
    if (card.architecture.backbone, card.wide_context) != (old_card.architecture.backbone, old_card.wide_context):
        raise SettingError("the recipe's backbone or inputs differ from those of the model to start from")
    for part in TRAINED_PARTS:
        _copy(getattr(network, part), getattr(old, part))
    if corpus.recipe.objects_only:
        for name, module in network.named_children():
            if name != "objects":
                module.load_state_dict(getattr(old, name).state_dict())
                module.requires_grad_(False)
        return
    # The weights of an attribute that the model never read are still random.
    for attribute in set(card.attributes) - set(old_card.attributes):
        of_voxels, of_points = ATTRIBUTE_COLUMNS[attribute]
        network.backbone.ignore_inputs(of_voxels)
        network.refiner.detail.weight[of_points] = 0

    same = same_classes(card.classes, old_card)
    network.head.inherit(old.head, same)
    if (prototypes := network.head.unit_prototypes()) is None:
        return
    windows = Finisher(card, network.eval(), corpus, corpus.seed, _WINDOWS).training_windows
    unit, labels = functional.normalize(embeddings_of(network, windows), dim=1), labels_of(windows)
    kept = list(same) if corpus.recipe.keeps_prototypes else []
    for index in np.setdiff1d(labels, kept):
        rows, own = torch.from_numpy(np.flatnonzero(network.head.owners == index)), unit[labels == index]
        some = own[np.linspace(0, len(own) - 1, len(rows)).astype(int)]
        first = _OWN_WEIGHT * prototypes[rows] if index in same else some
        network.head.set_prototypes(rows, k_means(own, first, _ROUNDS, spherical=True))
    new = [name for index, name in enumerate(card.classes.names) if index not in same]
    log.info("Classes: %d known to that model%s", len(same), f"; seeded from the data: {', '.join(new)}" * bool(new))


def _copy(ours: nn.Module | None, theirs: nn.Module | None) -> None:
    """Where both have the part, in the same size."""
    if ours is not None and theirs is not None:
        shapes = [{name: value.shape for name, value in part.state_dict().items()} for part in (ours, theirs)]
        if shapes[0] == shapes[1]:
            ours.load_state_dict(theirs.state_dict())
