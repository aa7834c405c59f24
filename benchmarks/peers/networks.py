"""One training loop and one way to segment, for any peer network."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from peers.points import ATTRIBUTES, Points, class_weights, result_of, training_points, voxel_size_for, voxelise
from protopoint.datasets import Dataset
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

CHANNELS = 1 + ATTRIBUTES  # height comes first
_CROPS_A_STEP = 2
CROP_VOXELS = 8192

# (network, features, positions in voxels, batch) -> logits
Forward = Callable[[torch.nn.Module, torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


@dataclass
class Network:
    module: torch.nn.Module
    forward: Forward
    classes: ClassSet
    voxel_size: float
    most_voxels: float = np.inf  # in one pass: a network that sees absolute positions needs crops like its own
    steps: int = 0

    def logits(self, crops: list[Points]) -> torch.Tensor:
        """Each crop has one point a voxel, on a grid that starts at 0."""
        positions = [torch.from_numpy(crop.xyz / np.float32(self.voxel_size)) for crop in crops]
        height = torch.cat([xyz[:, 2:] - xyz[:, 2].quantile(0.02) for xyz in positions])
        attributes = torch.from_numpy(np.concatenate([crop.attributes for crop in crops]))
        batch = torch.repeat_interleave(torch.tensor([len(xyz) for xyz in positions]))
        return self.forward(self.module, torch.cat([height / 32, attributes], 1), torch.cat(positions), batch)

    @torch.inference_mode()
    def segment(self, cloud: PointCloud) -> Result:
        self.module.eval()
        points = Points.of(cloud)
        kept, voxel = voxelise(points.xyz, self.voxel_size)
        voxels = points[kept]
        probabilities = np.empty((len(kept), len(self.classes)), np.float32)
        for part in _halved(voxels.xyz, np.arange(len(kept)), self.most_voxels):
            probabilities[part] = self.logits([voxels[part]]).softmax(1).numpy()
        return result_of(probabilities, voxel, self.classes)


def fit(
    module_for: Callable[[ClassSet], torch.nn.Module], forward: Forward, dataset: Dataset, minutes: float, rate: float
) -> Network:
    """AdamW, with a warm-up and a cosine decay that follow the clock."""
    deadline = time.monotonic() + 60 * minutes
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    scans = training_points(dataset)
    size = voxel_size_for(scans)
    scans = [scan[voxelise(scan.xyz, size)[0]] for scan in scans]
    weights = torch.from_numpy(class_weights(np.concatenate([scan.target for scan in scans]), dataset.classes))
    chance = np.sqrt([(scan.target >= 0).sum() for scan in scans])

    network = Network(module_for(dataset.classes), forward, dataset.classes, size)
    optimiser = torch.optim.AdamW(network.module.parameters(), weight_decay=0.01)
    start = time.monotonic()
    while (done := (time.monotonic() - start) / max(deadline - start, 1e-9)) < 1:
        optimiser.param_groups[0]["lr"] = rate * min(0.1 + done / 0.05, (1 + np.cos(np.pi * done)) / 2)
        chosen = rng.choice(len(scans), _CROPS_A_STEP, p=chance / chance.sum())
        crops = [_crop(scans[index], size, rng) for index in chosen]
        target = torch.from_numpy(np.concatenate([crop.target for crop in crops]).clip(-1)).long()
        loss = torch.nn.functional.cross_entropy(network.logits(crops), target, weights, ignore_index=-1)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        network.steps += 1
    return network


def _crop(scan: Points, voxel_size: float, rng: np.random.Generator) -> Points:
    """The column of points around a labelled one, turned, scaled and mirrored at random."""
    centre = scan.xyz[rng.choice(np.flatnonzero(scan.target >= 0)), :2]
    distance = np.square(scan.xyz[:, :2] - centre).sum(axis=1)
    crop = scan[np.argpartition(distance, min(CROP_VOXELS, len(distance) - 1))[:CROP_VOXELS]]
    turn = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)).as_matrix()
    xyz = crop.xyz @ turn * [rng.choice([-1, 1]), 1, 1] * rng.uniform(0.9, 1.1)
    xyz = (xyz - xyz.min(axis=0)).astype(np.float32)
    return Points(xyz, crop.attributes, crop.target)[voxelise(xyz, voxel_size)[0]]


def _halved(xyz: np.ndarray, index: np.ndarray, most: float) -> Iterator[np.ndarray]:
    if len(index) <= most:
        yield index
        return
    plan = xyz[index, :2]
    for half in np.array_split(index[plan[:, np.ptp(plan, axis=0).argmax()].argsort()], 2):
        yield from _halved(xyz, half, most)
