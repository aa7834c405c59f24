"""Simulated scenes in metres, with z exactly up."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import ndarray

from protopoint.simulation import simulate
from protopoint.simulation.rng import Rng

_KEPT = 100_000  # points of a scene
_ONE_HEAD = {"16": 1.0, "32": 1.5, "64": 1.5, "128": 0.5, "solid-state": 1.0, "rosette": 0.5}


@dataclass(frozen=True)
class Scene:
    """Its points are in random order, so the first few are a fair sample."""

    xyz: ndarray
    label: ndarray
    instance: ndarray
    weight: float = 1.0  # how many of the scan's points each of these stands for
    name: str = ""

    def __len__(self) -> int:
        return len(self.xyz)

    def where(self, chosen: ndarray) -> "Scene":
        rows = np.flatnonzero(chosen)
        return replace(self, xyz=self.xyz.take(rows, axis=0), label=self.label[rows], instance=self.instance[rows])

    def thinned(self, count: int) -> "Scene":
        """With fewer points in hand, which stand for the same scan."""
        weight = self.weight * max(len(self) / count, 1)
        return Scene(self.xyz[:count], self.label[:count], self.instance[:count], weight, self.name)

    def standing_for(self, points: float) -> "Scene":
        """A sample doesn't show how many points it was drawn from, unless they were too few to fill it."""
        scene = self.thinned(int(points))
        return replace(scene, weight=points / len(scene))

    def evened(self, cell: float) -> "Scene":
        """With one point in each cube of this size."""
        chosen = np.zeros(len(self), bool)
        chosen[np.unique(np.floor(self.xyz / cell) @ [1, 1e5, 1e10], return_index=True)[1]] = True
        return replace(self.where(chosen), weight=1.0)

    def at(self, xyz: ndarray) -> "Scene":
        return replace(self, xyz=xyz)


def scene_of(kind: str, seed: int) -> Scene:
    rng = Rng(f"scene {kind} {seed}")
    choices: dict[str, Any] = {}
    if kind == "indoor":
        choices = {"tilt": 0.0}
    elif kind == "street" and rng.chance(0.2):  # a scanner that is mounted askew sees another part of the street
        choices = {"scanner": rng.pick(_ONE_HEAD), "mounts": ((rng.uniform(-35, 12), 0.0),)}
    elif kind == "street" and rng.chance(0.08):  # on a mast beside the road, or on a lorry
        choices = {"scanner": rng.pick(_ONE_HEAD), "height": rng.uniform(3, 7), "sees_carrier": False}
    cloud = simulate(kind, seed, **choices)
    assert cloud.label is not None and cloud.instance is not None
    order = rng.many.permutation(len(cloud))
    xyz = (cloud.xyz - np.median(cloud.xyz, axis=0)).astype(np.float32)
    return Scene(xyz[order], cloud.label[order], cloud.instance[order], name=cloud.name).thinned(_KEPT)
