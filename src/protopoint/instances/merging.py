"""Eq. 1 over classes as well as objects: a doubtful group joins the larger object that it resembles."""

import numpy as np
import torch
from numpy import ndarray

from protopoint.instances.branch import ObjectSettings, Votes, object_prototypes, object_similarities
from protopoint.instances.components import roots_of
from protopoint.instances.grouping import nearest_objects
from protopoint.instances.sizes import centres_of, radii_of
from protopoint.support.sorting import order_by_group

_DOUBTFUL = 0.6  # mean confidence
_ALIKE = 0.5  # mean cosine to the other's prototypes
_INSIDE = 0.8  # of the other's own radius, within which the votes must fall
_SAMPLE = 32  # voxels of each group


def merge_objects(
    outputs: torch.Tensor,
    positions: ndarray,
    groups: ndarray,
    radius: ndarray,
    fewest_voxels: ndarray,
    confidence: ndarray,
    waves: torch.Tensor,
    settings: ObjectSettings,
) -> ndarray:
    """The group that each group ends in. The first three arguments are by voxel, and the next three by group.

    A group is judged only by other groups' prototypes, since its own would always confirm it.
    """
    sizes, ends_in = np.bincount(groups), np.arange(len(radius))
    hosts, guests = np.flatnonzero(sizes >= fewest_voxels), np.flatnonzero(confidence < _DOUBTFUL)
    if not len(hosts) or not len(guests):
        return ends_in

    # Pair each doubtful group with the larger objects that its votes fall in
    votes = positions + outputs[:, :3].numpy() * radius[groups, None]
    centres, spread = centres_of(votes, groups), radii_of(positions, groups, centres_of(positions, groups))
    near = nearest_objects(centres[guests], centres[hosts], _INSIDE * spread[hosts].max())
    guest, host = guests[np.nonzero(near >= 0)[0]], hosts[near[near >= 0]]
    inside = np.linalg.norm(centres[guest] - centres[host], axis=1) < _INSIDE * spread[host]
    guest, host = (column[inside & (sizes[guest] < sizes[host])] for column in (guest, host))
    if not len(guest):
        return ends_in

    # Embed both at the scale of the host's class, and compare
    order, starts = order_by_group(groups), sizes.cumsum() - sizes

    def embedded(chosen: ndarray, scale: ndarray) -> torch.Tensor:
        rows = order[starts[chosen, None] + sizes[chosen, None] * np.arange(_SAMPLE) // _SAMPLE].ravel()
        places = torch.from_numpy(votes[rows] / scale.repeat(_SAMPLE)[:, None]).float()
        return Votes.embed(places, outputs[rows], waves)

    asked, pair_host = np.unique(host, return_inverse=True)
    owner = torch.arange(len(asked)).repeat_interleave(_SAMPLE)
    prototypes = object_prototypes(embedded(asked, radius[asked]), owner, len(asked), settings)
    candidates = torch.from_numpy(pair_host.repeat(_SAMPLE))[:, None]
    likeness = object_similarities(embedded(guest, radius[host]), prototypes, candidates).view(-1, _SAMPLE).mean(1)
    best_first = np.argsort(-likeness.numpy(), kind="stable")[: int((likeness > _ALIKE).sum())]
    joining, best = np.unique(guest[best_first], return_index=True)
    ends_in[joining] = host[best_first[best]]
    return roots_of(ends_in)
