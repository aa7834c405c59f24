"""Scans of rooms: `layouts` builds an interior, and `scanners` looks at it."""

import math
from dataclasses import replace
from typing import Any

from protopoint.errors import SettingError
from protopoint.simulation.indoor.layouts import LAYOUTS, build, draw_plan
from protopoint.simulation.indoor.scanners import SCANNERS, capture, misplace
from protopoint.simulation.indoor.storeys import stacked
from protopoint.simulation.lookup import named
from protopoint.simulation.rng import Rng
from protopoint.vocabulary.cloud import PointCloud

_MOST = 12  # rooms on a storey, and storeys
_AT_HOME = {"fused": 0.14, "hand-held": 0.74, "tripod": 0.06, "frame": 0.06}
_AT_WORK = {"fused": 0.62, "hand-held": 0.24, "tripod": 0.08, "frame": 0.06}


def scan(
    seed: int,
    world: str | None = None,
    scanner: str | None = None,
    rooms: int | None = None,
    storeys: int | None = None,
    **settings: Any,
) -> PointCloud:
    """`world` is one of LAYOUTS, `scanner` one of SCANNERS, and `settings` are fields of `scanners.Scanner`."""
    for name, given in {"rooms": rooms, "storeys": storeys}.items():
        if given is not None and not 1 <= given <= _MOST:
            raise SettingError(f"{name} must be from 1 to {_MOST}, not {given}")
    if not 0 < settings.get("spacing", 1) < math.inf:
        raise SettingError(f"spacing must be above 0, not {settings['spacing']}")
    rng = Rng(f"indoor {seed}")
    drawn = rng.pick({name: layout.weight for name, layout in LAYOUTS.items()})
    layout = named(LAYOUTS, world := world or drawn, "world")
    drawn, count = rng.pick(_AT_HOME if layout.home else _AT_WORK), rng.pick({1: 0.86, 2: 0.1, 3: 0.04})
    sensor = replace(named(SCANNERS, scanner := scanner or drawn, "scanner")(rng), **settings)
    is_tall = not sensor.carried and Rng(f"storeys {seed}").chance(0.04)
    plan = draw_plan(layout, rooms or count, first := Rng(f"interior {seed}"))
    makes = [first, *(Rng(f"interior {seed} storey {n}") for n in range(1, storeys or 1 + is_tall))]
    cloud = stacked([capture(build(plan, make), sensor, rng) for make in makes], plan.height, rng)
    cloud.xyz = misplace(cloud.xyz, sensor, rng)
    cloud.name = f"{seed}-{world}-{scanner}"
    return cloud
