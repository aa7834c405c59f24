"""Sinkhorn-Knopp, for tensors and NumPy arrays alike."""

from collections.abc import Callable
from typing import Any

_TINY = 1e-30


def sinkhorn(transport: Any, totals: Callable[[Any], Any], iterations: int = 3) -> Any:
    """Scales `transport` in place, until each point's shares sum to 1 and its group's prototypes get equal amounts.

    Its first axis is the prototypes. `totals` sums it over each group's points, in a shape that it can be divided by.
    """
    for _ in range(iterations):
        transport /= totals(transport).clip(min=_TINY)
        transport /= transport.sum(0).clip(min=_TINY)
    return transport
