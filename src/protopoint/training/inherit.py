"""Gives a new network what another model knew, whatever the new classes and attributes are."""

import logging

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


def with_always_known(card: Card, start: Card) -> Card:
    """A class with no usual look stays one under its new code."""
    same = same_classes(card.classes, start)
    codes = {card.classes.codes[ours] for ours in same if start.classes.codes[same[ours]] in start.always_known}
    return card.model_copy(update={"always_known": tuple(sorted(codes.union(card.always_known)))})


@torch.no_grad()
def inherit(network: Network, card: Card, start: Model, corpus: Corpus) -> None:
    """Afterwards it sees the data as the model did, and each class has prototypes where its points are."""
    old, old_card = start.network, start.card
    if (card.architecture.backbone, card.wide_context) != (old_card.architecture.backbone, old_card.wide_context):
        raise SettingError("the recipe's backbone or inputs differ from those of the model to start from")
    for part in ("backbone", "refiner", "objects"):
        _copy(getattr(network, part), getattr(old, part))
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
    for index in np.unique(labels):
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
