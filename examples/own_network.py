"""ProtoSEG's head on a network of your own. Any module that gives (N, D) embeddings will do.

python examples/own_network.py
"""

import torch
from torch import nn

from protopoint.heads import ProtoSegHead

STEPS = 200


def shells(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Stands in for your data: points on three spheres, one inside the other."""
    labels = torch.randint(3, (count,))
    return nn.functional.normalize(torch.randn(count, 3)) * (labels[:, None] + 1), labels


def main() -> float:
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(3, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 32))
    head = ProtoSegHead(width=32, counts=[4, 4, 4])  # prototypes for each class
    optimiser = torch.optim.AdamW([*network.parameters(), *head.parameters()], lr=0.003)

    for step in range(STEPS):
        points, labels = shells(512)
        loss = head.loss(network(points), labels)
        optimiser.zero_grad()
        loss.value.backward()
        optimiser.step()
        head.update(loss.tally, progress=step / STEPS)  # prototypes move here, not by gradient

    points, labels = shells(2000)
    return (head(network(points)).argmax(1) == labels).float().mean().item()


if __name__ == "__main__":
    print(f"Accuracy: {main():.1%}")
