"""RandLA-Net (Hu et al., 2020) from torch-pointcloud, with its SemanticKITTI layers."""

from dataclasses import replace

import numpy as np
import torch
import torch_geometric.nn.pool
from scipy.spatial import KDTree
from torch_geometric.utils import scatter
from torch_pointcloud.models.randlanet import RandLANetSegmentation

from peers.networks import CHANNELS, CROP_VOXELS, Network, fit
from protopoint.datasets import Dataset
from protopoint.vocabulary.classes import ClassSet


def train(dataset: Dataset, minutes: float) -> Network:
    return replace(fit(_module, _forward, dataset, minutes, rate=0.01), most_voxels=2 * CROP_VOXELS)


def untrained(classes: ClassSet) -> Network:
    """Takes a whole scan at once, on the paper's 6 cm grid."""
    return Network(_module(classes), _forward, classes, voxel_size=0.06)


def _module(classes: ClassSet) -> torch.nn.Module:
    return RandLANetSegmentation(
        CHANNELS,
        len(classes),
        encoder_channels=[32, 128, 256, 512],
        fp_channels=[256, 128, 32, 32],
        aggr_channels=512,
        act="leaky_relu",
        act_kwargs={"negative_slope": 0.2},
    )


def _forward(module, features, positions, batch):
    centred = positions - scatter(positions, batch, reduce="mean")[batch]
    return module(features, centred / 16, batch)


def _knn(x, y, k, batch_x=None, batch_y=None, **_):
    """(2, edges): rows of `y` above their neighbours in `x`. A fourth coordinate keeps the crops apart."""
    data, queries = (np.column_stack([p.numpy(), 1e6 * b.numpy()]) for p, b in ((x, batch_x), (y, batch_y)))
    k = min(k, int(batch_x.bincount().min()))
    tree = KDTree(data, balanced_tree=False, compact_nodes=False)
    neighbours = tree.query(queries, k, workers=torch.get_num_threads())[1]
    return torch.stack([torch.arange(len(y)).repeat_interleave(k), torch.from_numpy(neighbours).ravel()])


def _knn_graph(x, k, batch=None, **_):
    return _knn(x, x, k, batch, batch).flip(0)


# These need pyg-lib, which is not on PyPI.
torch_geometric.nn.pool.knn, torch_geometric.nn.pool.knn_graph = _knn, _knn_graph
