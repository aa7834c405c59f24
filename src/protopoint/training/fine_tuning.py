"""Starting from another model's weights."""

from typing import Any

import torch

from protopoint.card import Card
from protopoint.errors import SettingError
from protopoint.heads import ProtoSegHead
from protopoint.model.model import Model
from protopoint.network import Network

_LEARNING_RATE = 0.004  # a third of the default keeps more of what the model knew


def settings_of(start: Model) -> dict[str, Any]:
    """What a recipe inherits from the model that it starts from."""
    inherited = start.card.model_dump(include={"voxel_size", "attributes"}) | start.card.architecture.model_dump()
    return inherited | {"optimiser": {"learning_rate": _LEARNING_RATE}}


@torch.no_grad()
def inherit(network: Network, card: Card, start: Model) -> None:
    """Copies the backbone, and the head's part for each class that has the same name and code in both."""
    old, old_card = start.network, start.card
    if card.architecture.backbone != old_card.architecture.backbone:
        raise SettingError("the recipe's backbone differs from that of the model to start from")
    network.backbone.load_state_dict(old.backbone.state_dict())
    network.refiner.load_state_dict(old.refiner.state_dict())
    if network.objects is not None and old.objects is not None:
        network.objects.load_state_dict(old.objects.state_dict())
    if isinstance(network.head, ProtoSegHead) and isinstance(old.head, ProtoSegHead):
        known = list(zip(old_card.classes.names, old_card.classes.codes, strict=True))
        for index, same in enumerate(zip(card.classes.names, card.classes.codes, strict=True)):
            if same in known and old_card.shares[known.index(same)] > 0:
                theirs, ours = old.head.prototypes[old.head.owner == known.index(same)], network.head.owner == index
                cycled = theirs[torch.arange(int(ours.sum())) % len(theirs), : network.head.prototypes.shape[1]]
                network.head.prototypes[ours] = torch.nn.functional.normalize(cycled).to(network.device)
                network.head.seeded[ours] = True
    elif card.classes == old_card.classes and card.architecture.head == old_card.architecture.head:
        network.head.load_state_dict(old.head.state_dict())
