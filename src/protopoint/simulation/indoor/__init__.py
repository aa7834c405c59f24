"""Scans of rooms: `layouts` builds an interior, and `scanners` looks at it."""

import math
from dataclasses import replace
from typing import Any

from protopoint.errors import SettingError
from protopoint.simulation.indoor.layouts import LAYOUTS, build
from protopoint.simulation.indoor.scanners import SCANNERS, capture
from protopoint.simulation.lookup import named
from protopoint.simulation.rng import Rng
from protopoint.vocabulary.cloud import PointCloud

_MOST_ROOMS = 12
_AT_HOME = {"fused": 0.17, "hand-held": 0.75, "tripod": 0.08}
_AT_WORK = {"fused": 0.64, "hand-held": 0.27, "tripod": 0.09}


def scan(
    seed: int, world: str | None = None, scanner: str | None = None, rooms: int | None = None, **settings: Any
) -> PointCloud:
    """`world` is one of LAYOUTS, `scanner` one of SCANNERS, and `settings` are fields of `scanners.Scanner`."""
    if rooms is not None and not 1 <= rooms <= _MOST_ROOMS:
        raise SettingError(f"rooms must be from 1 to {_MOST_ROOMS}, not {rooms}")
    if not 0 < settings.get("spacing", 1) < math.inf:
        raise SettingError(f"spacing must be above 0, not {settings['spacing']}")
    rng = Rng(f"indoor {seed}")
    drawn = rng.pick({name: layout.weight for name, layout in LAYOUTS.items()})
    layout = named(LAYOUTS, world := world or drawn, "world")
    drawn, count = rng.pick(_AT_HOME if layout.home else _AT_WORK), rng.pick({1: 0.86, 2: 0.1, 3: 0.04})
    sensor = replace(named(SCANNERS, scanner := scanner or drawn, "scanner")(rng), **settings)
    cloud = capture(build(layout, rooms or count, Rng(f"interior {seed}")), sensor, rng)
    cloud.name = f"{seed}-{world}-{scanner}"
    return cloud
