"""Trains protopoint with a module of your own as the backbone, and reads its probabilities and embeddings.

python examples/own_backbone.py
"""

import numpy as np
import torch
from torch import nn

import protopoint as pp
from protopoint.simulation import simulate

CLASSES = pp.ClassSet(classes={"ground": (2,), "above": (5, 4, 6)})


class Pointwise(nn.Module):
    """Stands in for your network. It gets a row for each voxel, and may use their positions and clouds too."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.LazyLinear(64), nn.ReLU(), nn.Linear(64, 32))

    def forward(self, features: torch.Tensor, positions: torch.Tensor, batch: torch.Tensor) -> torch.Tensor:
        return self.layers(features)


def main(path: str = "own.safetensors") -> tuple[float, pp.Result]:
    *known, new = (simulate("aerial", seed, world="suburb", size=40, density=6, faults=()) for seed in range(9))
    torch.manual_seed(0)  # `train` seeds all but the weights that it is handed
    settings = {"crop_voxels": 1000, "crops": 2, "loss_points": 512, "windows": 2, "wide_context": True}
    pp.train(known, classes=CLASSES, backbone=Pointwise(), epochs=20, settings=settings).save(path)

    result = pp.load(path, backbone=Pointwise()).segment(new, probabilities=True, embeddings=True)
    truth = CLASSES.encode(new.label)
    return float(np.mean((result.probabilities.argmax(1) == truth)[truth >= 0])), result


if __name__ == "__main__":
    accuracy, result = main()
    print(f"Accuracy: {accuracy:.1%}. Embeddings: {result.embeddings.shape}")
