"""What comes back from a survey's pulses."""

from typing import NamedTuple

import numpy as np

from protopoint.simulation.cast import Beam, Caster
from protopoint.simulation.codes import BRIDGE, GROUND, VEGETATION
from protopoint.simulation.rng import Rng
from protopoint.simulation.world import World

# Where ground ends and the three bands of vegetation meet. France's IGN calls grass below 8 cm ground.
BANDS = (0.08, 0.5, 1.5)


class Echoes(NamedTuple):
    """In the order of the pulses, and from near to far."""

    pulse: np.ndarray
    xyz: np.ndarray
    strength: np.ndarray
    label: np.ndarray
    instance: np.ndarray

    @staticmethod
    def of(caster: Caster, through: np.ndarray, direction: np.ndarray, beam: Beam, rng: Rng) -> "Echoes":
        hits = caster.cast(through, direction, rng.many, beam)
        return Echoes(hits.ray, hits.xyz, hits.shine, hits.label, hits.instance)

    def select(self, mask: np.ndarray) -> "Echoes":
        rows = np.flatnonzero(mask)
        return Echoes(*(values.take(rows, axis=0) for values in self))

    def followed_by(self, other: "Echoes") -> "Echoes":
        return Echoes(*map(np.concatenate, zip(self, other, strict=True)))

    def name_by_height(self, world: World, grass: float) -> None:
        """Gives plants their band, and calls a deck ground where it lies on the ground."""
        for code in (VEGETATION, BRIDGE):
            index = np.flatnonzero(self.label == code)
            x, y, z = self.xyz.take(index, axis=0).T
            band = np.searchsorted((grass, *BANDS[1:]), z - world.read(world.height, x, y))
            self.label[index] = GROUND + band if code == VEGETATION else np.where(band < 2, GROUND, BRIDGE)
            self.instance[index[band < len(BANDS)]] = 0
