"""APF's stage 2: the feature adversarial module, trained on a frozen backbone's embeddings."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from protopoint.heads.apf import ApfHead

EPSILON = 1e-8


def _perceptron(inputs: int, outputs: int, hidden: int = 128) -> nn.Sequential:
    layers = nn.Linear(inputs, hidden), nn.Linear(hidden, hidden), nn.Linear(hidden, outputs)
    return nn.Sequential(layers[0], nn.LeakyReLU(0.2), layers[1], nn.LeakyReLU(0.2), layers[2])


class FeatureAdversary(nn.Module):
    """G and D, which are needed only in training. `step` also trains the head's mapper and prototypes."""

    def __init__(self, head: ApfHead, learning_rate: float = 1e-3) -> None:
        super().__init__()
        width = head.prototypes.shape[2]
        self.head, self.settings = head.requires_grad_(True), head.settings
        self.generator = nn.Sequential(_perceptron(width, width), nn.Sigmoid()).to(head.prototypes.device)
        self.discriminator = _perceptron(width, 1).to(head.prototypes.device)  # gives D's logit
        self.optimisers = [
            torch.optim.Adam(part.parameters(), learning_rate, betas=(0.5, 0.999))
            for part in (self.discriminator, self.generator, head)
        ]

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
        h = self.head.squared_distances(self.head.mapper(sampled)).amin(2).softmax(1)
        return -(h * torch.log(h + EPSILON)).mean(1).sum() / max(len(sampled), 1)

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
    loss.backward(inputs=optimiser.param_groups[0]["params"])
    optimiser.step()
    return loss.item()
