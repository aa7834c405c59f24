"""ProtoSEG's point-to-prototype association (Algorithm 1, `prototype_association`)."""

import torch
from torch import Tensor

_TINY = 1e-30


@torch.no_grad()
def associate(similarities: Tensor, group: Tensor, groups: int, kappa: float, iterations: int = 3) -> Tensor:
    """Splits each group's points evenly among its prototypes by Sinkhorn-Knopp, all groups at once.

    similarities: (K, N), each point to its own group's prototypes; -inf where a group has fewer than K.
    Returns each point's prototype, from 0 to K - 1. The algorithm's divisions by K and N scale a whole
    group alike, so they are left out.
    """
    transport = torch.exp((similarities.float() - 1) / kappa)
    for _ in range(iterations):
        per_prototype = transport.new_zeros(len(transport), groups).index_add_(1, group, transport)
        transport /= per_prototype.clamp_min(_TINY).index_select(1, group)
        transport /= transport.sum(0).clamp_min(_TINY)
    return transport.max(0).indices
