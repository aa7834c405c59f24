"""Walls, fences, guard rails and hedges, along lines of straight pieces."""

from typing import Any

import numpy as np

from protopoint.simulation.street.place import CLIPPED, FENCE, LEAVES, MATT, ROUGH, VEGETATION, WIRY, Place
from protopoint.simulation.world import Block, Crown, Plot, Rod, Rounded, Values

FENCES = {
    "wall": 2.0,
    "pickets": 3.0,
    "railing": 2.0,
    "mesh": 2.5,
    "panels": 2.5,
    "rails": 0.8,
    "boards": 1.0,
    "lattice": 1.5,
}


class Run:
    """The pieces of a line, each (x, y, x, y), on the ground."""

    def __init__(self, place: Place, pieces: np.ndarray) -> None:
        self.place, self.start, self.span = place, pieces[:, :2].T, (pieces[:, 2:] - pieces[:, :2]).T
        self.foot = place.read(place.height, *self.start)
        self.climb = place.read(place.height, *(self.start + self.span)) - self.foot
        self.middle, self.half = self.start + self.span / 2, np.hypot(*self.span) / 2
        self.heading, self.level = np.arctan2(self.span[1], self.span[0]), self.foot + self.climb / 2
        self.shine, self.paint = place.rng.uniform(0.18, 0.52), place.rng.choice([MATT, ROUGH, WIRY])

    def sheet(self, low: float, high: float, half_width: float, label: int = FENCE, **more: Any) -> None:
        x, y = self.middle
        outline = x, y, self.heading, self.half + 0.01, half_width, self.level + low, high - low
        tilt = np.clip(self.climb / (2 * self.half), -0.12, 0.12)
        self.place.add_many(Block(label, 0, self.shine, *outline, tilt_a=tilt, **more))

    def uprights(
        self, apart: float, low: float, high: Values, half: float, half_width: float = 0, lean: float = 0
    ) -> None:
        """Round, unless they have a `half_width`. Round ones can `lean` along the line."""
        count = max(round(2 * float(self.half.mean()) / apart), 1)
        share = (np.arange(count) / count)[:, None]
        x, y, z = (
            self.start[0] + share * self.span[0],
            self.start[1] + share * self.span[1],
            self.foot + share * self.climb,
        )
        if half_width:
            self.place.add_many(Block(FENCE, 0, self.shine, x, y, self.heading, half, half_width, z + low, high - low))
        else:
            dx, dy = lean * self.span / (2 * self.half)
            self.place.add_many(
                Rod(
                    FENCE,
                    0,
                    self.shine,
                    x - dx,
                    y - dy,
                    z + low,
                    x + dx,
                    y + dy,
                    z + high,
                    half,
                    paint=self.paint if half < 0.03 else MATT,
                )
            )

    def rail(self, height: float, radius: float) -> None:
        (x, y), (dx, dy), z = self.start, self.span, self.foot + height
        self.place.add_many(Rod(FENCE, 0, self.shine, x, y, z, x + dx, y + dy, z + self.climb, radius))


def fence(place: Place, pieces: np.ndarray, style: str | None = None) -> None:
    """One of FENCES, or a `guard rail`, `wire` or `noise wall`."""
    if not len(pieces):
        return
    rng, run, about = place.rng, Run(place, pieces), place.rng.uniform
    style, top, low = style or rng.pick(FENCES), rng.scale(0.7, 2.1), about(0.02, 0.15)
    near = place.remoteness(*run.middle.mean(axis=1)) < 28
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
        run.sheet(
            low,
            top,
            about(0.005, 0.03),
            opacity=rng.scale(0.1, 0.7) if style == "mesh" else about(0.85, 1.3),
            paint=run.paint,
        )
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


def retaining_wall(place: Place, pieces: np.ndarray) -> None:
    """Up to the higher ground beside it."""
    if len(pieces):
        run, rng = Run(place, pieces), place.rng
        across = 0.3 * np.array([np.sin(run.heading), -np.cos(run.heading)])
        run.level = np.maximum(*(place.read(place.height, *(run.middle + side * across)) for side in (-1, 1)))
        run.climb = 0 * run.climb
        run.sheet(-2, rng.uniform(0, 0.15), 0.17, paint=rng.choice([MATT, ROUGH]))


def hedge(place: Place, pieces: np.ndarray, half_width: float) -> None:
    if not len(pieces):
        return
    rng, run, about = place.rng, Run(place, pieces), place.rng.uniform
    tall, shine, count = rng.scale(0.6, 3.0), about(0.27, 0.48), len(pieces)
    for x, y, heading, length in zip(run.middle[0], run.middle[1], run.heading, run.half, strict=True):
        place.overgrow(Plot(x, y, heading, length, half_width + 0.2))
    if rng.chance(0.55):
        half, soft = tall * rng.many.normal(0.5, about(0, 0.02), count), about(0.1, 0.7) * half_width
        (x, y), size = run.middle, (run.half + soft, half_width, half + 0.2)
        box = Rounded(VEGETATION, 0, shine, x, y, run.level + half - 0.2, *size, soft, soft, soft, run.heading)
        return place.add_many(box._replace(taper=about(0, 0.05), paint=CLIPPED))
    leaves = rng.scale(7, 40), about(0.3, 0.5), about(-0.6, -0.1), about(0.04, 0.2), about(-2.5, -0.4)
    for share in (0.17, 0.5, 0.83):
        (x, y), (wide, high) = run.start + share * run.span, rng.many.lognormal(0, about(0.03, 0.2), (2, count))
        outline = x, y, run.heading, 0.3 + 0.5 * run.half, half_width * wide, run.level - 0.4, tall * high + 0.4
        place.add_many(Crown(VEGETATION, 0, shine, *outline, *leaves, paint=LEAVES))
