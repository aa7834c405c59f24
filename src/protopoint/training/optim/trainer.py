"""One step of gradient descent, on threads, a GPU, or several processes under DDP."""

import math
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import count

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel

from protopoint.heads import Loss
from protopoint.network import Network, Wanted
from protopoint.network.devices import trains_in_bfloat16
from protopoint.ops.primitives import batches_operations
from protopoint.ops.scene import transfer
from protopoint.support.threads import each, thread_count
from protopoint.training.data.batches import Batch, Batches
from protopoint.training.data.loaders import Loaders
from protopoint.training.optim.object_loss import object_loss

_ODD_FROM, _ODD_SCALE = 0.3, 20.0  # oddities lie beyond this along the first axis of unit embeddings


class Objective(nn.Module):
    def __init__(self, network: Network, mixed_precision: bool, objects_only: bool = False) -> None:
        super().__init__()
        self.network, self.mixed_precision, self.objects_only = network, mixed_precision, objects_only

    def forward(self, batch: Batch, generator: torch.Generator) -> Loss:
        network, targets = self.network, batch.objects
        voters = targets.voters.flatten() if targets else None
        with torch.autocast("cuda", torch.bfloat16) if self.mixed_precision else nullcontext():
            found = network(batch.scene, Wanted(embeddings=True, votes=voters is not None), voters)
        objects = object_loss(network.objects, found.things, found.votes, targets) if network.objects and targets else 0
        if self.objects_only and isinstance(objects, Tensor):
            return Loss(objects)
        labelled, negated, odd = found.embeddings.split([len(batch.labels), len(batch.ruled_out), batch.oddities])
        # A crop may have lost all its labels to thinning; the other ranks still wait for its gradients.
        value, tally = network.head.loss(labelled, batch.labels, generator) if len(labelled) else Loss(labelled.sum())
        if len(negated):
            value = value.lerp(
                network.head.partial_loss(negated, batch.ruled_out), len(negated) / len(found.embeddings)
            )
        if len(odd):  # keeps what sets them apart in the features, for the unknown score to find
            oddness = _ODD_SCALE * (functional.normalize(found.embeddings, dim=1)[:, 0] - _ODD_FROM)
            known, unknown = oddness.split([len(oddness) - len(odd), len(odd)])
            value = value + (functional.softplus(known).sum() + functional.softplus(-unknown).sum()) / len(oddness)
        if batch.twins is not None:
            one, other = network.head(found.embeddings[batch.twins.flatten()]).softmax(1).chunk(2)
            value = value + batch.agreement * (one - other).abs().sum() / max(2 * len(one), 1)
        return Loss(value + objects, tally)


class Trainer:
    """On the CPU each thread takes its own crops from loading to gradients, so that no part of a step is
    serial. Elsewhere the threads load ahead."""

    def __init__(self, network: Network, batches: Batches, device: torch.device, seed: int) -> None:
        self.network, self.batches, self.device, self.seed = network, batches, device, seed
        self.recipe, self.steps, self.progress = batches.recipe, 0, 0.0
        self.optimisers = self.recipe.optimiser.build(network)
        self.weights = [weight for weight in network.parameters() if weight.requires_grad]
        self.rank, self.ranks = (
            (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)
        )
        mixed_precision = self.recipe.mixed_precision and trains_in_bfloat16(device)
        self.objective: nn.Module = Objective(network, mixed_precision, self.recipe.objects_only)
        if self.ranks > 1:
            self.objective = DistributedDataParallel(
                self.objective, broadcast_buffers=False, find_unused_parameters=True
            )
        self.sharded = device.type == "cpu" and self.ranks == 1 and not network.backbone.uses_torch_threads
        self._ahead: Iterator[tuple[Batch, torch.Generator]] | None = None
        self._loaders: Loaders | None = None

    @property
    def voxels_per_step(self) -> int:
        return self.recipe.crops * self.recipe.crop_voxels * self.ranks

    def epochs_in(self, steps: int) -> int:
        """Whole ones."""
        return int(steps * self.voxels_per_step / self.batches.corpus.voxels)

    def _load(self, step: int, progress: float, shard: int, crops: int) -> tuple[Batch, torch.Generator]:
        rng = np.random.default_rng([self.seed, step, self.rank, shard])
        return self.batches.draw(crops, rng, progress), torch.Generator().manual_seed(int(rng.integers(2**62)))

    def _shard_gradients(self, shard: tuple[int, int]) -> tuple[Loss, tuple[Tensor, ...]]:
        loss = self.objective(*self._load(self.steps, self.progress, *shard))
        value = loss.value * shard[1] / self.recipe.crops
        return Loss(value.detach(), loss.tally), torch.autograd.grad(value, self.weights, materialize_grads=True)

    def _sharded_gradients(self) -> Loss:
        shards = np.array_split(range(self.recipe.crops), min(thread_count(), self.recipe.crops))
        losses, gradients = zip(*each(self._shard_gradients, enumerate(map(len, shards))), strict=True)
        for weight, first, *others in zip(self.weights, *gradients, strict=True):
            weight.grad = sum(others, first).contiguous()
        tallies = [loss.tally for loss in losses if loss.tally is not None]
        return Loss(
            torch.stack([loss.value for loss in losses]).sum(), torch.stack(tallies).sum(0) if tallies else None
        )

    def _next_batch(self) -> tuple[Batch, torch.Generator]:
        # Only Linux forks safely, and even there a fork can't read files: the decoders' threads are not copied.
        if self.recipe.loaders and sys.platform == "linux" and self.batches.corpus.is_all_in_memory:
            seed = [self.seed, self.steps, self.rank]
            self._loaders = self._loaders or Loaders(self.batches, self.device, seed, self.progress)
            return self._loaders.take(self.progress), torch.default_generator
        if self._ahead is None:
            coming = ((step, self.progress) for step in count(self.steps))
            self._ahead = each(lambda when: self._load(when[0], when[1], 0, self.recipe.crops), coming)
        batch, generator = next(self._ahead)
        return transfer(batch, self.device), generator

    def _whole_gradients(self) -> Loss:
        self.network.zero_grad()
        loss: Loss = self.objective(*self._next_batch())
        loss.value.backward()
        return loss

    def step(self, progress: float, moves_prototypes: bool = True) -> float:
        self.progress = progress
        self.network.train()
        loss = self._sharded_gradients() if self.sharded else self._whole_gradients()
        longest = self.recipe.optimiser.clip or math.inf
        if nn.utils.clip_grad_norm_(self.weights, longest, foreach=batches_operations(self.device)).isfinite():
            for optimiser in self.optimisers:
                optimiser.param_groups[0]["lr"] = self.recipe.optimiser.rate(progress, self.epochs_in(self.steps))
                optimiser.step()
            if moves_prototypes:
                self.network.head.update(loss.tally, progress)
        self._count_step()
        return loss.value.item()

    @torch.no_grad()
    def frozen_step(self) -> tuple[Tensor, Tensor]:
        """The embeddings and labels of a step's fresh crops, for a stage in which the backbone learns nothing."""
        batch = self._next_batch()[0]
        embeddings = self.network.eval()(batch.scene, Wanted(embeddings=True)).embeddings
        self._count_step()
        return embeddings[: len(batch.labels)], batch.labels

    def _count_step(self) -> None:
        self.steps += 1
        if not self._loaders:
            self.batches.corpus.take_turns(self.voxels_per_step / self.ranks, self.steps)

    def close(self) -> None:
        if self._loaders:
            self._loaders.close()
