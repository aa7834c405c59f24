"""The backbones' sizes, their speed beside the peers', and whether each can overfit one real crop.

python benchmarks/backbones.py sizes|peers|overfit SCAN [--voxel-size 0.04] [--only ptv2,unet]

`peers` needs benchmarks/requirements.txt, and `overfit` a labelled scan.
"""

import argparse
import time
from collections.abc import Callable
from unittest.mock import patch

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

import protopoint as pp
from protopoint import ops
from protopoint.backbones import PointRefiner
from protopoint.backbones.ptv2 import PTv2Settings
from protopoint.heads import ProtoSegHead
from protopoint.network.devices import torch_threads
from protopoint.ops import primitives
from protopoint.ops.inputs import POINT_INPUTS, Inputs, voxel_inputs
from protopoint.ops.plain.cells import adjacent
from protopoint.ops.scene import Scene, voxel_centres
from protopoint.support.threads import thread_count
from protopoint.training.optim.optimisers import OptimiserSettings
from protopoint.training.recipe import load_recipe
from protopoint.vocabulary.points import Points

RECIPES = {
    "unet": None,
    "large": "large",
    "ptv2": "protoseg-s3dis",
    "ptv2-deep": "protoseg-scannet",
    "ptv1": "apf-s3dis",
    "cylinder3d": "apf-semantickitti",
}
CROP_POINTS = 1000
MOST_STEPS = 150
clock = time.process_time if thread_count() == 1 else time.perf_counter  # the first ignores other programs


def seconds(job: Callable[[], object], repeats: int = 2) -> float:
    """The fastest run; the first may compile."""
    times = []
    for _ in range(repeats):
        began = clock()
        job()
        times.append(clock() - began)
    return min(times)


def scene_of(points: Points, voxel_size: float, levels: int) -> Scene:
    inputs = Inputs.build(points, voxel_size, levels)
    return Scene.of(inputs, inputs.entries_of(np.arange(len(points))), torch.device("cpu"))


def build(name: str) -> torch.nn.Module:
    torch.manual_seed(0)
    return load_recipe(RECIPES[name]).backbone.build(voxel_inputs(False))


class CountedPrimitives:
    """Adds up the multiply-adds of our own kernels, which PyTorch's counter can't see."""

    def __init__(self) -> None:
        self.form, self.multiply_adds = primitives.cpu, 0

    def __getattr__(self, name: str) -> Callable:
        def counted(x, *args):
            rest = args
            if name in ("convolve", "convolve_fully", "block"):
                links, weight, *rest = args
                self.multiply_adds += int((links.forward.table >= 0).sum()) * weight[0].numel()
            if name in ("mlp", "block"):
                self.multiply_adds += len(x) * (rest[0].numel() + rest[2].numel())
            elif name == "linear":
                self.multiply_adds += len(x) * rest[0].numel()
            return getattr(self.form, name)(x, *args)

        return counted


@torch.no_grad()
def sizes(cloud: pp.PointCloud, voxel_size: float, names: list[str]) -> None:
    print("backbone      parameters   GFLOPs  seconds")
    for name in names:
        backbone, ours = build(name).eval().requires_grad_(False), CountedPrimitives()
        scene = scene_of(Points.of(cloud), voxel_size, backbone.levels)
        with torch_threads(thread_count() if backbone.uses_torch_threads else 1):
            with FlopCounterMode(display=False) as theirs, patch.object(primitives, "cpu", ours):
                backbone(scene.inputs, scene.pyramid)
            took = seconds(lambda: backbone(scene.inputs, scene.pyramid), 1)  # noqa: B023
        flops = theirs.get_total_flops() + 2 * ours.multiply_adds
        weights = sum(weight.numel() for weight in backbone.parameters())
        print(f"{name:12}{weights:12,}{flops / 1e9:9.1f}{took:9.2f}")


@torch.no_grad()
def peers(cloud: pp.PointCloud, voxel_size: float, names: list[str]) -> None:
    import spconv.pytorch as spconv
    from peers import ptv2

    scene = scene_of(Points.of(cloud), voxel_size, 1)
    inputs, pyramid, batch = scene.inputs, scene.pyramid, torch.zeros(len(scene.inputs), dtype=torch.long)

    def compare(what: str, ours: Callable[[], object], theirs: Callable[[], object], repeats: int) -> None:
        own, other = seconds(ours, repeats), seconds(theirs, repeats)
        print(f"{what:44}{own:8.3f} s{other:8.3f} s{other / own:7.1f}x")

    print(f"{'':44}{'ours':>10}{'peer':>10}")
    if "ptv2" in names:
        settings, positions = PTv2Settings(unpool="map"), voxel_centres(pyramid.cells, inputs)
        own, other = settings.build(voxel_inputs(False)), ptv2.untrained(voxel_inputs(False), settings)
        own.eval(), other.eval()
        compare("PTv2, S3DIS's settings", lambda: own(inputs, pyramid), lambda: other(inputs, positions, batch), 2)

    cells = torch.column_stack([batch, pyramid.cells])
    for width in (32, 64, 128, 256) if "cylinder3d" in names else ():
        x, layer = (torch.randn(len(cells), width), spconv.SubMConv3d(width, width, 3, bias=False, indice_key="a"))
        weight = layer.weight.flatten(1, 3).permute(1, 2, 0).contiguous()
        sparse = spconv.SparseConvTensor(x, cells.int(), (cells.amax(0)[1:] + 1).tolist(), 1)
        links, linked = ops.Links(adjacent(cells)), layer(sparse).replace_feature(x)  # neighbours are kept
        with torch_threads(1):
            torch.testing.assert_close(
                ops.convolve_fully(x, links, weight), layer(linked).features, atol=1e-3, rtol=1e-3
            )
        jobs = (lambda: ops.convolve_fully(x, links, weight)), (lambda: layer(linked))  # noqa: B023
        compare(f"3 x 3 x 3 convolution, {width} channels", *jobs, 3)


def overfit(cloud: pp.PointCloud, voxel_size: float, names: list[str]) -> None:
    """The most evenly mixed of a few crops, with the ProtoSEG head, scored in evaluation mode."""
    points = Points.of(cloud)
    centres = points.xyz[:: len(points) // 20]
    crops = [np.linalg.norm(points.xyz - centre, axis=1).argsort()[:CROP_POINTS] for centre in centres]
    rows = min(crops, key=lambda rows: np.bincount(cloud.label[rows]).max())
    codes, classes = np.unique(cloud.label[rows], return_inverse=True)
    largest = np.bincount(classes).max() / len(rows)
    print(f"{len(rows):,} points of {len(codes)} classes; the largest has {largest:.0%}")
    for name in names:
        backbone = build(name)
        scene = scene_of(points.take(rows), voxel_size, backbone.levels)
        with torch_threads(thread_count() if backbone.uses_torch_threads else 1):
            began = clock()
            steps, accuracy = _fit(backbone, scene, torch.from_numpy(classes))
        print(f"{name:12}{accuracy:7.1%} after {steps} steps, {clock() - began:.0f} s")


def _fit(backbone: torch.nn.Module, scene: Scene, labels: torch.Tensor) -> tuple[int, float]:
    refiner = PointRefiner(POINT_INPUTS, backbone.widths[0])
    head = ProtoSegHead(backbone.widths[0], [4] * (int(labels.max()) + 1))
    network = torch.nn.ModuleList([backbone, refiner])
    (optimiser,) = OptimiserSettings(name="adamw", learning_rate=0.003).build(network)

    def embed() -> torch.Tensor:
        return refiner(backbone(scene.inputs, scene.pyramid)[0], scene.voxel_of, scene.point_inputs)

    for step in range(1, MOST_STEPS + 1):
        network.train()
        optimiser.zero_grad()
        loss = head.loss(embed(), labels)
        loss.value.backward()
        optimiser.step()
        head.update(loss.tally, progress=0)
        if step % 5 == 0:
            network.eval()
            with torch.no_grad():
                accuracy = (head(embed()).argmax(1) == labels).float().mean().item()
            if accuracy >= 0.95:
                break
    return step, accuracy


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (sizes, peers, overfit)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("scan")
    parser.add_argument("--voxel-size", type=float, default=0.04)
    parser.add_argument("--only", default=",".join(RECIPES))
    given = parser.parse_args()
    scan = pp.read(given.scan)
    voxel_count = len(ops.voxelise(scan.metres(), given.voxel_size))
    print(f"{len(scan):,} points in {voxel_count:,} voxels; threads: {thread_count()}")
    jobs[given.job](scan, given.voxel_size, given.only.split(","))
