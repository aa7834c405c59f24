"""A world with roads, and the codes of its classes."""

import math
from typing import NamedTuple

import numpy as np

from protopoint.simulation.codes import Codes
from protopoint.simulation.rng import Rng
from protopoint.simulation.world import BUILT, TENDED, Plot, Values, World

GHOST, CARRIER, CAR, BICYCLE, BUS, WIRE, MOTORCYCLE, TRUCK, PERSON = 0, 2, 10, 11, 13, 14, 15, 18, 30
ROAD, SIDEWALK, BUILDING, FENCE = 40, 48, 50, 51
VEGETATION, TRUNK, TERRAIN, POLE, SIGN, CLUTTER = 70, 71, 72, 80, 81, 99
SIZE, STEP = 120.0, 0.125  # metres
_BETWEEN_RAYS = 0.003  # radians, about


class Tree(NamedTuple):
    name: str
    x: float
    y: float
    height: float
    spread: float
    bole: float


class Shrub(NamedTuple):
    x: float
    y: float
    tall: float
    wide: float


class Place(World):
    """`roads.pave` lays its land."""

    most_nodes = 1000
    codes = Codes(
        ground=TERRAIN, water=TERRAIN, leaves=VEGETATION, trunk=TRUNK, building=BUILDING, fence=FENCE, car=CAR,
        truck=TRUCK, bus=BUS, bicycle=BICYCLE, motorcycle=MOTORCYCLE, person=PERSON, pole=POLE, sign=SIGN,
        clutter=CLUTTER, wire=WIRE, pylon=POLE,
    )  # fmt: skip
    numbers_trees = False
    away: np.ndarray  # each node's distance from the carriageway, negative on it
    strip: np.ndarray  # each node's row of `strips`
    strips: np.ndarray

    def __init__(self, rng: Rng) -> None:
        super().__init__(SIZE, STEP, rng, cell=1.25)
        self.trees: list[Tree] = []  # until `greenery.grow` builds them
        self.shrubs: list[Shrub] = []

    def remoteness(self, x: Values, y: Values) -> Values:
        """From the middle, where the scanner is."""
        return ((x - SIZE / 2) ** 2 + (y - SIZE / 2) ** 2) ** 0.5

    def detail_at(self, x: Values, y: Values) -> Values:
        return _BETWEEN_RAYS * self.remoteness(x, y)

    def overgrow(self, plot: Plot) -> None:
        """Labellers count the grass and soil under a bush as part of it."""
        self.claim(plot, TENDED, herbs=1)

    def take(self, plot: Plot, away: float = -math.inf) -> bool:
        """Claims a plot, if it is free and at least this far from the carriageway."""
        if not self.holds(plot) or self.span(self.use, plot)[1] >= BUILT or self.span(self.away, plot)[0] < away:
            return False
        self.claim(plot, BUILT)
        return True
