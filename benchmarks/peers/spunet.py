"""SpUNet from torch-pointcloud, on spconv's CPU build, with its published layers (39M parameters)."""

import spconv.pytorch.ops
import torch
from torch_pointcloud.models.spunet import SparseUNetSegmentation

from peers.networks import CHANNELS, Network, fit
from protopoint.datasets import Dataset
from protopoint.vocabulary.classes import ClassSet


def train(dataset: Dataset, minutes: float) -> Network:
    return fit(_module, _forward, dataset, minutes, rate=0.002)


def untrained(classes: ClassSet) -> Network:
    """Takes a whole scan at once, on the 5 cm grid published for SemanticKITTI."""
    return Network(_module(classes), _forward, classes, voxel_size=0.05)


def _module(classes: ClassSet) -> torch.nn.Module:
    return SparseUNetSegmentation(CHANNELS, len(classes))


def _forward(module, features, positions, batch):
    return module(features, positions.int(), batch)


# spconv's backward pass asks for a CUDA stream even on the CPU, where it never uses it.
spconv.pytorch.ops.get_current_stream = lambda: 0
