"""What the object branch learns: which voxels are things, their votes, Eq. 1, and the objects' embeddings."""

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.functional import binary_cross_entropy_with_logits as binary_loss

from protopoint.instances import votes
from protopoint.instances.branch import ObjectBranch
from protopoint.instances.prototypes import distances, object_prototypes, similarity
from protopoint.instances.votes import ObjectSettings
from protopoint.training.data.object_targets import ObjectTargets
from protopoint.training.data.scans import NO_KIND

_SHARPNESS = 2.0  # log odds that a vote is an object's, for each factor e by which its distance is under 1
_KIND_SCALE = 14.0  # cosines to logits
_RADIUS_WEIGHT, _WIDTH_WEIGHT, _SURE_WEIGHT, _CUT_WEIGHT = 0.4, 0.05, 0.2, 0.4  # beside the offsets' 1


def object_loss(branch: ObjectBranch, things: Tensor, found: Tensor, targets: ObjectTargets) -> Tensor:
    """`things` are every voxel's log odds, and `found` the votes of the targets' voters."""
    settings = branch.settings
    weights = targets.voxel_weights
    gate = binary_loss(things, targets.is_thing, weights, reduction="sum") / weights.sum().clamp_min(1)
    if not len(found):
        return settings.thing_weight * gate

    # Each of these has a value for each object
    found = found.unflatten(0, targets.voters.shape)
    centres = targets.positions + found[..., votes.CENTRE]  # from the true centre
    keys = torch.cat([centres, found[..., votes.SIGNATURE]], dim=2)
    border, eq1, is_right = _grouping_losses(keys, targets, settings)
    offset = centres.norm(dim=2).mean(1) / (targets.radius + 1)
    radius = (found[..., votes.RADIUS] - targets.radius.log()[:, None]).abs().mean(1)
    width = (found[..., votes.WIDTH] - found[..., votes.RADIUS].detach() + 0.5).square().mean(1)
    sure = binary_loss(found[..., votes.SURE], is_right, reduction="none").mean(1)
    sides = (found[..., votes.CUT] * targets.points).sum(2)
    cut = binary_loss(sides, targets.is_inside, reduction="none").mean(1)
    embeddings = functional.normalize(found[..., votes.LOOK].mean(1), dim=1)
    logits = _KIND_SCALE * embeddings @ functional.normalize(branch.kinds, dim=1).T
    kind = functional.cross_entropy(logits, targets.kinds, ignore_index=NO_KIND, reduction="none")

    extras = _RADIUS_WEIGHT * radius + _WIDTH_WEIGHT * width + _SURE_WEIGHT * sure + _CUT_WEIGHT * cut
    by_object = settings.offset_weight * (offset + extras) + settings.prototype_weight * (border + eq1)
    by_object = by_object + settings.kind_weight * kind
    return settings.thing_weight * gate + (by_object * targets.weights).sum() / targets.weights.sum()


def _grouping_losses(keys: Tensor, targets: ObjectTargets, settings: ObjectSettings) -> tuple[Tensor, Tensor, Tensor]:
    """By object, the loss that puts its border at a distance of 1, and Eq. 1's. Then how right each vote is."""
    rivals, is_absent = targets.rivals.clamp_min(0), targets.rivals < 0
    shifts = functional.pad(targets.rival_centres, (0, keys.shape[2] - 3))  # into each object's own frame
    means = keys.mean(1)
    width = means[:, votes.WIDTH].exp()

    odds = -_SHARPNESS * (distances(keys, means[rivals] + shifts, width[rivals]) + 1e-3).log()
    odds = odds.masked_fill(is_absent[:, None], -30.0)
    border = (functional.softplus(-odds[..., 0]) + functional.softplus(odds[..., 1:]).sum(2)).mean(1)
    is_right = (odds[..., 0].sigmoid() * (-odds[..., 1:].amax(2)).sigmoid()).detach()

    count = settings.prototypes
    prototypes = object_prototypes(keys.detach(), width.detach(), count, settings.kappa, torch.exp)
    nearby = (prototypes[rivals] + shifts[:, :, None]).flatten(1, 2)
    nearest = distances(keys, nearby, width[rivals].repeat_interleave(count, dim=1)).unflatten(2, (-1, count)).amin(3)
    logits = (similarity(nearest) / settings.tau).masked_fill(is_absent[:, None], -torch.inf)
    return border, -logits.log_softmax(2)[..., 0].mean(1), is_right
