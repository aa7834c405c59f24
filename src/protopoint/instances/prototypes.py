"""An object's prototypes, and a vote's distance to them (ProtoSEG, appendix section 2).

Training passes tensors and inference passes NumPy arrays, so this uses only what the two share.
"""

from collections.abc import Callable
from typing import Any

from protopoint.instances import votes
from protopoint.ops.sinkhorn import sinkhorn

Array = Any


def distances(keys: Array, prototypes: Array, width: Array) -> Array:
    """(O, N, P), from each object's (O, N, K) keys to (O, P, K) prototypes of (O, P) widths. At 1 an object ends."""

    def squared(columns: slice) -> Array:
        ours, theirs = keys[..., columns], prototypes[..., columns]
        products = ours @ theirs.swapaxes(1, 2)
        return ((ours**2).sum(2)[:, :, None] + (theirs**2).sum(2)[:, None] - 2 * products).clip(min=0)

    return squared(votes.CENTRE) / width[:, None] ** 2 + squared(votes.SIGNATURE)


def similarity(distance: Array) -> Array:
    """From 1 down to 0. It stands for the cosine of Eq. 1 and 2."""
    return 1 / (1 + distance)


def object_prototypes(keys: Array, width: Array, count: int, kappa: float, exp: Callable[[Array], Array]) -> Array:
    """(O, T, K): each object's sub-centres, by the association of Eq. 2 on a sample (O, N, K) of its own keys."""
    samples = keys.shape[1]
    starts = keys[:, [(2 * slot + 1) * samples // (2 * count) for slot in range(count)]]
    alike = similarity(distances(keys, starts, width[:, None])).swapaxes(0, 2)  # (T, N, O)
    transport = sinkhorn(exp((alike - 1) / kappa), lambda shares: shares.sum(1)[:, None])
    shares = transport.swapaxes(0, 1).swapaxes(0, 2) + 1e-6  # (O, T, N)
    return shares @ keys / shares.sum(2)[:, :, None]
