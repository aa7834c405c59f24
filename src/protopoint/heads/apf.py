"""APF (Li and Dong, CVPR 2023): the prototypical constraint module, the feature adversarial module and inference."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, distributed, nn
from torch.nn import functional

from protopoint.heads.base import BaseHeadSettings, Head, Loss, MakeOptimiser, Scorer

EPSILON = 1e-8
_ADAM = partial(torch.optim.Adam, lr=1e-3, betas=(0.5, 0.999), foreach=False)  # as is usual for a GAN


class ApfSettings(BaseHeadSettings):
    name: Literal["apf"] = "apf"
    prototypes: int = Field(1, ge=1, le=200)  # a class (Figure 8c)
    lambda_attr: float = Field(0.1, ge=0)  # 0 drops the term (Table 4)
    lambda_info: float = Field(0.1, ge=0)
    lambda_s: float = Field(0.6, ge=0, le=1)
    lambda_adv: float = Field(0.1, ge=0)
    entropy_sign: Literal[1, -1] = 1  # Eq. 10 is printed with the softmax of +d^2; Eq. 2 has -d
    gan: bool = True  # Table 3's three modules
    feature_sampling: bool = True
    mapper: bool = True
    second_stage: float = Field(0.1, gt=0, lt=1)  # its share of the training budget

    def counts(self, shares: Sequence[float]) -> list[int]:
        return [self.prototypes] * len(shares)

    def build(self, width: int, counts: Sequence[int]) -> "ApfHead":
        return ApfHead(width, len(counts), self)


class Mapper(nn.Module):
    """M, from [0, 1] to [0, 1]. It starts as the identity, so stage 2 begins where stage 1 ended."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.widen, self.narrow = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        nn.init.zeros_(self.narrow.weight)
        nn.init.zeros_(self.narrow.bias)

    def forward(self, features: Tensor) -> Tensor:
        return torch.sigmoid(torch.logit(features, eps=1e-6) + self.narrow(self.widen(features).relu()))


class ApfHead(Head):
    divisor: Tensor  # Eq. 13's maximum, fixed at calibration

    def __init__(self, width: int, classes: int, settings: ApfSettings | None = None) -> None:
        settings = settings or ApfSettings()
        super().__init__([settings.prototypes] * classes)
        self.settings, self.second_stage_share = settings, settings.second_stage * settings.gan
        self.prototypes = nn.Parameter(torch.rand(classes, self.settings.prototypes, width))
        self.mapper = Mapper(width).requires_grad_(False) if self.settings.mapper else nn.Identity()
        self.register_buffer("divisor", torch.ones(()))

    @staticmethod
    def features(embeddings: Tensor) -> Tensor:
        return embeddings.float().sigmoid()

    def squared_distances(self, features: Tensor) -> Tensor:
        """(N, C, K): |f - P|^2"""
        lengths = features.square().sum(1)[:, None, None] + self.prototypes.square().sum(2)
        return lengths - 2 * self._dots(features)

    def hybrid_distances(self, features: Tensor) -> Tensor:
        """(N, C, K): Eq. 1"""
        return self.squared_distances(features) - self._dots(features)

    def _dots(self, features: Tensor) -> Tensor:
        return torch.einsum("nd,ckd->nck", features, self.prototypes)

    def forward(self, embeddings: Tensor) -> Tensor:
        """The logits of Eq. 2, whose argmax is Eq. 14's class."""
        return -self.hybrid_distances(self.mapper(self.features(embeddings))).amin(2)

    def prototype_scores(self, embeddings: Tensor) -> Tensor:
        return -self.hybrid_distances(self.mapper(self.features(embeddings))).flatten(1).T

    def constraint(self, features: Tensor, labels: Tensor) -> Tensor:
        """L_PCM"""
        distances, nearest = self.hybrid_distances(features).min(2)
        dce = functional.cross_entropy(-distances, labels)  # Eq. 2, 3
        slot = labels * self.settings.prototypes + nearest.gather(1, labels[:, None])[:, 0]
        attr = (features - self.prototypes.flatten(0, 1).index_select(0, slot)).square().sum(1).mean()  # Eq. 4
        info = (self.prototypes - 1).abs().mean()  # Eq. 5
        return dce + self.settings.lambda_attr * attr + self.settings.lambda_info * info  # Eq. 6

    def loss(self, embeddings: Tensor, labels: Tensor, generator: torch.Generator | None = None) -> Loss:
        """Stage 1, on the unmapped features."""
        return Loss(self.constraint(self.features(embeddings), labels))

    def second_stage(self, make_optimiser: MakeOptimiser | None = None) -> "FeatureAdversary":
        return FeatureAdversary(self, make_optimiser or _ADAM)

    def entropies(self, features: Tensor) -> Tensor:
        """(N,): the terms of Eq. 10."""
        h = (self.settings.entropy_sign * self.squared_distances(self.mapper(features)).amin(2)).softmax(1)
        return -(h * torch.log(h + EPSILON)).mean(1)

    def distance_sums(self, embeddings: Tensor) -> Tensor:
        return self.squared_distances(self.mapper(self.features(embeddings))).sum((1, 2))

    def calibrate(self, embeddings: Tensor) -> None:
        self.divisor.copy_(self.distance_sums(embeddings).max())

    def unseen_probability(self, embeddings: Tensor) -> Tensor:
        """Eq. 13, with the calibrated divisor in place of the scan's maximum."""
        return 1 - self.distance_sums(embeddings) / self.divisor

    def unknown_scores(self) -> dict[str, Scorer]:
        return {"apf": lambda embeddings, _: self.unseen_probability(embeddings), **super().unknown_scores()}


def _perceptron(inputs: int, outputs: int, hidden: int = 128) -> nn.Sequential:
    layers = nn.Linear(inputs, hidden), nn.Linear(hidden, hidden), nn.Linear(hidden, outputs)
    return nn.Sequential(layers[0], nn.LeakyReLU(0.2), layers[1], nn.LeakyReLU(0.2), layers[2])


class FeatureAdversary(nn.Module):
    """Stage 2's G and D, needed only in training. `step` also trains the head's mapper and prototypes."""

    def __init__(self, head: ApfHead, make_optimiser: MakeOptimiser = _ADAM) -> None:
        super().__init__()
        width = head.prototypes.shape[2]
        self.head, self.settings = head.requires_grad_(True), head.settings
        self.generator = nn.Sequential(_perceptron(width, width), nn.Sigmoid()).to(head.prototypes.device)
        self.discriminator = _perceptron(width, 1).to(head.prototypes.device)  # gives D's logit
        self.optimisers = [make_optimiser(part.parameters()) for part in (self.discriminator, self.generator, head)]
        for weight in self.parameters() if distributed.is_initialized() else ():
            distributed.broadcast(weight.data, 0)

    def discriminator_loss(self, real: Tensor, synthetic: Tensor) -> Tensor:
        """Minus Eq. 7."""
        log_d = functional.logsigmoid(self.discriminator(real))
        log_not_d = functional.logsigmoid(-self.discriminator(synthetic))
        return -(log_d.mean() + log_not_d.mean())

    def sample(self, synthetic: Tensor) -> Tensor:
        """Eq. 9: keeps the features that don't pass for real ones."""
        if not self.settings.feature_sampling:
            return synthetic
        return synthetic[self.discriminator(synthetic)[:, 0].sigmoid() < self.settings.lambda_s]

    def adversarial_force(self, sampled: Tensor) -> Tensor:
        """Eq. 10; 0 when sampling kept nothing."""
        return self.head.entropies(sampled).sum() / max(len(sampled), 1)

    def generator_loss(self, synthetic: Tensor) -> Tensor:
        """Minus Eq. 11."""
        deception = functional.logsigmoid(self.discriminator(synthetic)).mean()  # Eq. 8
        return -(deception + self.settings.lambda_adv * self.adversarial_force(self.sample(synthetic)))

    def mapper_loss(self, real: Tensor, labels: Tensor, synthetic: Tensor) -> Tensor:
        """Eq. 12."""
        constraint = self.head.constraint(self.head.mapper(real), labels)
        return constraint - self.settings.lambda_adv * self.adversarial_force(self.sample(synthetic))

    def step(self, embeddings: Tensor, labels: Tensor) -> float:
        real = self.head.features(embeddings.detach())
        synthetic = self.generator(torch.randn_like(real))
        for_discriminator, for_generator, for_head = self.optimisers
        _descend(for_discriminator, self.discriminator_loss(real, synthetic.detach()))
        _descend(for_generator, self.generator_loss(synthetic))
        return _descend(for_head, self.mapper_loss(real, labels, synthetic.detach()))


def _descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> float:
    optimiser.zero_grad()
    weights = optimiser.param_groups[0]["params"]
    loss.backward(inputs=weights)
    for weight in weights if distributed.is_initialized() else ():
        distributed.all_reduce(weight.grad.div_(distributed.get_world_size()))
    optimiser.step()
    return loss.item()
