"""Fits a run to the memory at hand, before it starts."""

import copy
import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import torch
from torch import Tensor, distributed

from protopoint.errors import SettingError
from protopoint.network.devices import trains_in_bfloat16
from protopoint.ops.scene import transfer
from protopoint.training.data.batches import Batches
from protopoint.training.optim.trainer import Objective
from protopoint.training.recipe import Recipe

log = logging.getLogger("protopoint")

_GB = 2**30
_CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")
_SCANS_SHARE = 0.5  # of the free memory
_TRIAL_CROPS, _TRIAL_VOXELS = 2, 2000
_FEWEST_VOXELS = 1000  # in a crop
_PEAK = 2.0  # of a step, over what its forward pass keeps for the backward one
_WEIGHT_COPIES = 5  # gradients, the optimiser's state, and a checkpoint on its way to the disk


def free_bytes(device: torch.device) -> int:
    """For this process. Those of a run on one machine share its memory, but each has a GPU of its own."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0]
    free = psutil.virtual_memory().available
    for limit in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # there is no such file, or it says "max"
            free = min(free, int(limit.read_text()) - psutil.Process().memory_info().rss)
    return free // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


def with_scans_that_fit(recipe: Recipe) -> Recipe:
    most = _least_of_all_ranks(_SCANS_SHARE * free_bytes(torch.device("cpu")) / _GB)
    if recipe.memory_gb <= most:
        return recipe
    most = max(round(most, 1), 0.1)
    log.info("Memory: scans get %g GB, not %g, and take turns if they need more", most, recipe.memory_gb)
    return recipe.model_copy(update={"memory_gb": most})


def with_crops_that_fit(batches: Batches) -> Recipe:
    """Their recipe, with its crops halved until a step fits on the network's device."""
    recipe, network = batches.recipe, batches.network
    if recipe.crops * recipe.crop_voxels <= _TRIAL_CROPS * _TRIAL_VOXELS:
        return recipe
    largest_scan = max(int(scan.voxels.sum()) for scan in batches.corpus.scans)
    for_weights = _WEIGHT_COPIES * sum(weight.nbytes for weight in network.parameters())
    per_voxel = -_least_of_all_ranks(-_PEAK * _bytes_kept_per_voxel(batches))
    free = _least_of_all_ranks(free_bytes(network.device))

    def needed(crop_voxels: int) -> float:
        return for_weights + per_voxel * recipe.crops * min(crop_voxels, largest_scan)

    voxels = recipe.crop_voxels
    while needed(voxels) > free and voxels // 2 >= _FEWEST_VOXELS:
        voxels //= 2
    if needed(voxels) > free:
        raise SettingError(
            f"{network.device}: even {recipe.crops} crops of {voxels:,} voxels need about {needed(voxels) / _GB:.1f} GB"
            f" a step, and {free / _GB:.1f} GB is free; lower crops with --set, or choose a smaller backbone"
        )
    if voxels == recipe.crop_voxels:
        return recipe
    log.warning(
        f"Crops of {recipe.crop_voxels:,} voxels need about {needed(recipe.crop_voxels) / _GB:.1f} GB a step, and"
        f" {free / _GB:.1f} GB is free, so this run uses crops of {voxels:,}. --set crop_voxels={voxels} repeats it."
    )
    return recipe.model_copy(update={"crop_voxels": voxels})


def _bytes_kept_per_voxel(batches: Batches) -> float:
    """By a forward pass on small crops. It uses a copy of the network, so that the run is the same as without it."""
    trial, network = copy.copy(batches), copy.deepcopy(batches.network).train()
    trial.recipe = batches.recipe.model_copy(update={"crop_voxels": _TRIAL_VOXELS})
    batch = transfer(trial.draw(_TRIAL_CROPS, np.random.default_rng(0)), network.device)
    objective = Objective(network, trial.recipe.mixed_precision and trains_in_bfloat16(network.device))
    kept: dict[int, Tensor] = {}  # by address, since many share their memory

    def keep(tensor: Tensor) -> None:
        kept[tensor.untyped_storage().data_ptr()] = tensor.detach()

    with torch.random.fork_rng([]), torch.autograd.graph.saved_tensors_hooks(keep, lambda _: torch.empty(0)):
        loss = objective(batch, torch.Generator()).value
    for array in _kernel_inputs(loss):
        keep(torch.from_numpy(array))
    for weight in network.parameters():
        kept.pop(weight.untyped_storage().data_ptr(), None)
    return sum(tensor.untyped_storage().nbytes() for tensor in kept.values()) / len(batch.scene.inputs)


def _kernel_inputs(loss: Tensor) -> Iterator[np.ndarray]:
    """Our CPU kernels keep theirs as `arrays` on the graph's nodes, where autograd's hooks don't see them."""
    waiting, seen = [loss.grad_fn], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            yield from getattr(node, "arrays", ())


def _least_of_all_ranks(value: float) -> float:
    if not distributed.is_initialized():
        return value
    values = [value] * distributed.get_world_size()
    distributed.all_gather_object(values, value)
    return min(values)
