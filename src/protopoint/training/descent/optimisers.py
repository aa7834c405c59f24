"""The optimisers that a recipe names, and the schedule of their learning rate."""

import math
from typing import Literal

import torch
from pydantic import Field
from torch import nn

from protopoint.settings import Settings
from protopoint.training.descent.muon import Muon


class OptimiserSettings(Settings):
    name: Literal["muon", "adamw", "sgd"] = "muon"
    learning_rate: float = Field(0.014, gt=0)
    weight_decay: float = Field(0.05, ge=0)
    momentum: float = Field(0.9, ge=0, lt=1)
    schedule: Literal["linear", "cosine", "per-epoch"] = "linear"
    epoch_factor: float = Field(0.9, gt=0, le=1)  # of the per-epoch schedule
    warm_up: float = Field(0.03, ge=0, lt=1)  # share of the run

    def build(self, network: nn.Module) -> list[torch.optim.Optimizer]:
        named = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        rate, decay = self.learning_rate, self.weight_decay
        if self.name == "sgd":
            return [torch.optim.SGD(named.values(), rate, self.momentum, weight_decay=decay)]
        if self.name == "adamw":
            return [torch.optim.AdamW(named.values(), rate, weight_decay=decay, fused=True)]
        hidden = {
            name: weight
            for name, weight in named.items()
            if weight.ndim == 2
            and min(weight.shape) >= 16
            and not name.endswith("taps")
            and not name.startswith("head")
        }
        rest = [weight for name, weight in named.items() if name not in hidden]
        return [
            Muon(list(hidden.values()), rate, decay, self.momentum),
            torch.optim.AdamW(rest, rate, betas=(self.momentum, 0.99), weight_decay=decay / 5, fused=True),
        ]

    def rate(self, progress: float, epoch: int) -> float:
        warmth = min(1.0, (progress + 1e-3) / self.warm_up) if self.warm_up else 1.0
        decay = {
            "linear": min(1.0, (1.005 - progress) / 0.8),
            "cosine": (1 + math.cos(math.pi * progress)) / 2,
            "per-epoch": self.epoch_factor**epoch,
        }
        return self.learning_rate * warmth * decay[self.schedule]
