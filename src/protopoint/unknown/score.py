"""The default unknown score. Three signs that a place is like nothing in training are added up:

- no class's prototypes stand out from the rest,
- its coarse features are far from all those seen in training,
- it resembles what a small discriminator was shown: distorted patches, and any simulated oddities.

They are read on the pyramid's second level, averaged over each voxel's neighbours there, and
put on one scale for all point densities.
"""

import torch
from torch import Tensor, nn

from protopoint import ops
from protopoint.backbones import PointRefiner
from protopoint.backbones.probe import LEVELS, Probe, Term
from protopoint.ops.k_means import group_means, k_means
from protopoint.ops.scene import in_cached_parts
from protopoint.unknown.density import DensityScale, local_density, neighbourhood_mean

_CENTRES = 192
_STEPS = 4000  # of a discriminator that had all the weight


class UnknownScore(nn.Module):
    """The prototypes are a copy, so that teaching a class doesn't move the calibrated score."""

    prototypes: Tensor
    owner: Tensor
    whitening: Tensor
    centres: Tensor
    gains: Tensor

    def __init__(self, widths: tuple[int, ...], counts: list[int]) -> None:
        super().__init__()
        self.widths, self.classes = widths[:LEVELS], len(counts)
        # A backbone that gives one level is read on that one.
        self.fine, self.coarse = (1, 2) if len(widths) > 2 else (0, 0)
        self.discriminator = Probe(self.widths[self.fine :], first_level=self.fine).requires_grad_(False)
        self.register_buffer("prototypes", torch.zeros(sum(counts), widths[0]))
        self.register_buffer("owner", torch.repeat_interleave(torch.tensor(counts)), persistent=False)
        self.register_buffer("whitening", torch.eye(widths[self.coarse]))
        self.register_buffer("centres", torch.zeros(_CENTRES, widths[self.coarse]))
        self.register_buffer("gains", torch.zeros(3))
        self.scale = DensityScale()

    def forward(self, levels: list[Tensor], pyramid: ops.Pyramid, refiner: PointRefiner) -> Tensor:
        """(V,): 0 is usual in training, and 1 is unusual."""
        return self._per_voxel(self.scale(*self._unscaled(levels, pyramid, refiner)), pyramid)

    def unscaled(self, levels: list[Tensor], pyramid: ops.Pyramid, refiner: PointRefiner) -> Tensor:
        """(V, 2): the score and the density that `scale` is fitted to."""
        return self._per_voxel(torch.stack(self._unscaled(levels, pyramid, refiner), dim=1), pyramid)

    def _per_voxel(self, values: Tensor, pyramid: ops.Pyramid) -> Tensor:
        return values.index_select(0, pyramid.parent_of(0)) if self.fine else values

    def _unscaled(self, levels: list[Tensor], pyramid: ops.Pyramid, refiner: PointRefiner) -> tuple[Tensor, Tensor]:
        parent = pyramid.parent_of(1)
        distance, density = self._distance(levels[self.coarse]), local_density(pyramid).index_select(0, parent)
        if self.fine:
            distance = distance.index_select(0, parent)
            children = pyramid.children[0].table.amax(1)  # one stands for each cell
            flatness = in_cached_parts(lambda some: self._flatness(levels[0].index_select(0, some), refiner), children)
        else:
            density, flatness = density[pyramid.parent_of(0)], self._flatness(levels[0], refiner)
        oddness = in_cached_parts(self.discriminator, self.discriminator.context(levels, pyramid))
        score = self.gains[0] * flatness + self.gains[1] * distance + self.gains[2] * oddness
        return neighbourhood_mean(score, pyramid.around(self.fine), steps=2), density

    def _flatness(self, finest: Tensor, refiner: PointRefiner) -> Tensor:
        """Minus the lead of the best class over the mean of all, for a point in the voxel's middle."""
        cosines = ops.best_matches(refiner.of_voxels(finest).float(), self.prototypes, self.owner, self.classes)
        return cosines.mean(0) - cosines.amax(0)

    def _whitened(self, features: Tensor) -> Tensor:
        return ops.linear(features.float(), self.whitening)

    def _distance(self, features: Tensor) -> Tensor:
        """The log of the squared distance to the nearest centre."""
        white, group = self._whitened(features), self.owner.new_zeros(_CENTRES)
        match = ops.best_matches(white, self.centres, group, 1, -self.centres.square().sum(1) / 2)[0]
        return (white.norm(dim=1).square() - 2 * match).clamp_min(1e-3).log()

    @torch.no_grad()
    def fit(
        self,
        known: Tensor,
        labels: Tensor,
        odd: Tensor,
        weights: tuple[float, float, float],
        refiner: PointRefiner,
        prototypes: Tensor,
    ) -> None:
        """`known` and `odd` are points' features on every level, side by side. `odd` are of no class."""
        self.prototypes.copy_(prototypes)
        levels, skipped = known.split(self.widths, dim=1), sum(self.widths[: self.fine])
        self._fit_centres(levels[self.coarse], labels)
        known, odd = known[:, skipped:], odd[:, skipped:]
        terms = Term(True, 1.0, odd), Term(False, 1.0, known)
        oddness = self.discriminator.fit(known, terms, round(_STEPS * max(weights[2], 0.1)))(known)
        signs = torch.stack([self._flatness(levels[0], refiner), self._distance(levels[self.coarse]), oddness])
        self.gains.copy_(signs.new_tensor(weights) / (signs.std(1, correction=0) + 1e-3))

    def _fit_centres(self, features: Tensor, labels: Tensor) -> None:
        """Whitens the spread within classes, then runs k-means."""
        class_means = group_means(features, labels, features.new_zeros(self.classes, features.shape[1]))
        within = features - class_means[labels]
        variances, axes = torch.linalg.eigh((within.T @ within / len(within)).cpu())  # MPS has none
        self.whitening.copy_(axes / (variances + 1e-3 * variances.mean() + 1e-7).sqrt())
        white = self._whitened(features[torch.randperm(len(features))[:20_000]])
        self.centres.copy_(k_means(white, white[torch.arange(_CENTRES) % len(white)], rounds=6))
