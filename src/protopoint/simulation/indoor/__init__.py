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
    # Every choice is drawn even if it is given, so that giving one leaves the others as they were.
    drawn_world = rng.pick({name: layout.weight for name, layout in LAYOUTS.items()})
    world = world or drawn_world
    layout = named(LAYOUTS, world, "world")
    drawn_scanner = rng.pick(_AT_HOME if layout.home else _AT_WORK)
    drawn_rooms = rng.pick({1: 0.86, 2: 0.1, 3: 0.04})
    scanner = scanner or drawn_scanner
    sensor = replace(named(SCANNERS, scanner, "scanner")(rng), **settings)
    is_tall = not sensor.carried and Rng(f"storeys {seed}").chance(0.04)
    storeys = storeys or (2 if is_tall else 1)

    storey_rngs = [Rng(f"interior {seed}"), *(Rng(f"interior {seed} storey {n}") for n in range(1, storeys))]
    plan = draw_plan(layout, rooms or drawn_rooms, storey_rngs[0])
    cloud = stacked([capture(build(plan, own), sensor, rng) for own in storey_rngs], plan.height, rng)
    cloud.xyz = misplace(cloud.xyz, sensor, rng)
    cloud.name = f"{seed}-{world}-{scanner}"
    return cloud
