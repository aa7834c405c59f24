"""Walls, fences and guard rails, along lines of straight pieces."""

from typing import Any

import numpy as np

from protopoint.simulation.assets.thing import CLIPPED, MATT, ROUGH, WIRY
from protopoint.simulation.world import Block, Rod, Values, World

FENCES = {"wall": 2, "pickets": 3, "railing": 2, "mesh": 2.5, "panels": 2.5, "rails": 0.8, "boards": 1, "lattice": 1.5}
_PICKETS = 0.085  # the coarsest detail at which they are built one by one, in metres


class Run:
    """The pieces of a line, each (x, y, x, y), on the ground."""

    def __init__(self, world: World, pieces: np.ndarray) -> None:
        self.world, self.start, self.span = world, pieces[:, :2].T, (pieces[:, 2:] - pieces[:, :2]).T
        self.foot = world.read(world.height, *self.start)
        self.climb = world.read(world.height, *(self.start + self.span)) - self.foot
        self.middle, self.half = self.start + self.span / 2, np.hypot(*self.span) / 2
        self.heading, self.level = np.arctan2(self.span[1], self.span[0]), self.foot + self.climb / 2
        self.label = world.codes.fence
        self.shine, self.paint = world.rng.uniform(0.18, 0.52), world.rng.choice([MATT, ROUGH, WIRY])

    def sheet(self, low: float, high: float, half_width: float, **more: Any) -> None:
        x, y = self.middle
        outline = x, y, self.heading, self.half + 0.01, half_width, self.level + low, high - low
        tilt = np.clip(self.climb / (2 * self.half), -0.12, 0.12)
        self.world.add_many(Block(self.label, 0, self.shine, *outline, tilt_a=tilt, **more))

    def uprights(
        self, apart: float, low: float, high: Values, half: float, half_width: float = 0, lean: float = 0
    ) -> None:
        """Round, unless they have a `half_width`. Round ones can `lean` along the line."""
        count = max(round(2 * float(self.half.mean()) / apart), 1)
        share = (np.arange(count) / count)[:, None]
        x, y = self.start[:, None] + share * self.span[:, None]
        z, looks = self.foot + share * self.climb, (self.label, 0, self.shine)
        if half_width:
            self.world.add_many(Block(*looks, x, y, self.heading, half, half_width, z + low, high - low))
        else:
            dx, dy = lean * self.span / (2 * self.half)
            ends = x - dx, y - dy, z + low, x + dx, y + dy, z + high
            self.world.add_many(Rod(*looks, *ends, half, paint=self.paint if half < 0.03 else MATT))

    def rail(self, height: float, radius: float) -> None:
        (x, y), (dx, dy), z = self.start, self.span, self.foot + height
        self.world.add_many(Rod(self.label, 0, self.shine, x, y, z, x + dx, y + dy, z + self.climb, radius))


def fence(world: World, pieces: np.ndarray, style: str | None = None) -> None:
    """One of FENCES, or a `guard rail`, `wire` or `noise wall`."""
    if not len(pieces):
        return
    rng, run, about = world.rng, Run(world, pieces), world.rng.uniform
    style, top, low = style or rng.pick(FENCES), rng.scale(0.7, 2.5), about(0.02, 0.15)
    near = world.detail_at(*run.middle.mean(axis=1)) < _PICKETS
    if style == "guard rail":
        top = about(0.65, 0.85)
        run.sheet(top - 0.32, top, 0.04)
        run.rail(top - 0.06, 0.06)
        run.rail(top - 0.26, 0.06)
        return run.uprights(about(1.3, 4), -0.2, top - 0.05, 0.05)
    if style in ("wall", "noise wall"):
        top = rng.scale(0.3, 2.1) if style == "wall" else about(2, 4)
        run.sheet(-0.6, top, about(0.08, 0.2), paint=rng.choice([MATT, ROUGH]))
        return run.uprights(3, -0.5, top + about(-0.2, 0.25), 0.18, about(0.1, 0.24))
    if style != "wire" and rng.chance(0.5):  # on a plinth, perhaps between piers
        low = rng.scale(0.12, 0.6 * top)
        run.sheet(-0.6, low, about(0.07, 0.16))
        if rng.chance(0.35):
            run.uprights(3, -0.3, top + 0.1, about(0.12, 0.22), 0.17)
        run.shine = about(0.12, 0.55)
    run.uprights(3, -0.2, top + about(0, 0.12), rng.scale(0.02, 0.08))
    if style != "wire" and rng.chance(0.08):  # reed matting, or a creeper too thin to be a hedge
        run.sheet(0, top * about(0.5, 1), 0.04, opacity=about(0.1, 0.4), paint=CLIPPED)
    if style in ("pickets", "railing"):
        apart, cover = about(0.1, 0.18), about(0.4, 0.8) if style == "pickets" else about(0.12, 0.25)
        if near:
            run.uprights(apart, low, top, cover * apart / 2, about(0.008, 0.03) * (style == "pickets"))
        else:
            run.sheet(low, top, 0.015, opacity=cover + 0.15, paint=run.paint)
        run.rail(low + 0.12, 0.022)
        run.rail(top - about(0, 0.2), 0.022)
    elif style in ("mesh", "panels"):
        opacity = rng.scale(0.1, 0.7) if style == "mesh" else about(0.85, 1.3)
        run.sheet(low, top, about(0.005, 0.03), opacity=opacity, paint=run.paint)
        run.rail(top, about(0.005, 0.025))
    elif style == "lattice":
        for lean in (-1, 1):
            run.uprights(about(0.2, 0.35), low, top, about(0.012, 0.03), lean=lean * 0.4 * (top - low))
        run.rail(low + 0.2, 0.03)
        run.rail(top - 0.2, 0.03)
    elif style == "boards":
        for edge in np.arange(low, top - 0.1, apart := about(0.15, 0.35)):
            run.sheet(edge, edge + min(apart - 0.03, 0.15), 0.015)
    else:
        for height in np.linspace(top, 0.3, rng.randint(2, 4)):
            run.rail(height, 0.003 if style == "wire" else about(0.018, 0.05))


def retaining_wall(world: World, pieces: np.ndarray) -> None:
    """Up to the higher ground beside it."""
    if len(pieces):
        run, rng = Run(world, pieces), world.rng
        across = 0.3 * np.array([np.sin(run.heading), -np.cos(run.heading)])
        run.level = np.maximum(*(world.read(world.height, *(run.middle + side * across)) for side in (-1, 1)))
        run.climb = 0 * run.climb
        run.sheet(-2, rng.uniform(0, 0.15), 0.17, paint=rng.choice([MATT, ROUGH]))
