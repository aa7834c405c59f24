"""What a run starts from, and what it takes over from that model."""

from typing import Any

import torch

from protopoint.card import Card
from protopoint.errors import SettingError
from protopoint.model.model import Model
from protopoint.network import Network

_FINE_TUNING_RATE = 0.004  # a third of the default keeps more of what the model knew


def settings_of(start: Model) -> dict[str, Any]:
    """What a recipe inherits from the model that it starts from."""
    inputs = start.card.input_settings
    return inputs | start.card.architecture.model_dump() | {"optimiser": {"learning_rate": _FINE_TUNING_RATE}}


@torch.no_grad()
def inherit(network: Network, card: Card, start: Model) -> None:
    """Copies the backbone, and the head's part for each class that has the same name and code in both."""
    old, old_card = start.network, start.card
    if (card.architecture.backbone, card.wide_context) != (old_card.architecture.backbone, old_card.wide_context):
        raise SettingError("the recipe's backbone or inputs differ from those of the model to start from")
    for part in ("backbone", "refiner", "objects"):
        if getattr(network, part) and getattr(old, part):
            getattr(network, part).load_state_dict(getattr(old, part).state_dict())
    ours, theirs = (list(zip(one.classes.names, one.classes.codes, strict=True)) for one in (card, old_card))
    same = {index: theirs.index(named) for index, named in enumerate(ours) if named in theirs}
    network.head.inherit(old.head, {index: other for index, other in same.items() if old_card.shares[other] > 0})
