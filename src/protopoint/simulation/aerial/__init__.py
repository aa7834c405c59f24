"""A landscape, surveyed from the air."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from protopoint.errors import SettingError
from protopoint.simulation.aerial.landscapes import LANDSCAPES, build
from protopoint.simulation.aerial.scanners import SCANNERS, survey
from protopoint.simulation.assets.oddities import TAUGHT, add_family_member, add_oddities
from protopoint.simulation.codes import BRIDGE, BUILDING, GROUND
from protopoint.simulation.lookup import named
from protopoint.simulation.rng import Rng
from protopoint.simulation.world import World
from protopoint.vocabulary.cloud import PointCloud


def scan(
    seed: int,
    world: str | None = None,
    scanner: str | None = None,
    size: float | None = None,
    roof_size: float | None = None,
    oddities: Sequence[str] = (),
    **settings: Any,
) -> PointCloud:
    """The seed draws whatever is not chosen: `world` (one of LANDSCAPES), `scanner` (one of SCANNERS), `size` and
    `roof_size` in metres, and any field of `scanners.Scanner`, such as `density`, `noise` or `misfit`.
    `oddities` names things of no class to add. With any that are taught come a few members of random families.
    """
    for name, value in {"size": size, "roof_size": roof_size, "density": settings.get("density")}.items():
        if value is not None and not 0 < value < math.inf:
            raise SettingError(f"{name} must be above 0, not {value}")
    rng = Rng(seed)
    drawn = rng.pick({name: landscape.weight for name, landscape in LANDSCAPES.items()})
    landscape = named(LANDSCAPES, world := world or drawn, "world")
    drawn = rng.pick({name: weight for name, (weight, _) in SCANNERS.items()})
    if landscape.matched and rng.chance(landscape.matched):
        drawn = "image-matching"
    sensor = named(SCANNERS, scanner := scanner or drawn, "scanner")[1](rng)
    extras = Rng(f"delivery {seed}")
    colour, outlined = extras.chance(0.9 if sensor.pattern == "images" else 0.35), extras.chance(0.06)
    sensor = replace(replace(sensor, colour=colour, outlined=outlined), **settings)

    pulses = rng.uniform(120e3, 200e3) * (0.65 if landscape.woods[1] > 1 else 1)  # a pulse has more echoes in woods
    roof_size = roof_size or (landscape.roof and min(rng.scale(*landscape.roof), 0.75 * (size or math.inf)))
    if not size:
        size = min(max(math.sqrt(pulses / sensor.density), 18), 520)
        if roof_size:
            size = max(size, roof_size * rng.uniform(1.15, 1.7))
            sensor = replace(sensor, density=settings.get("density", min(sensor.density, 350e3 / size**2)))
    for attempt in range(8):
        place = World(size, sensor.density**-0.5, Rng(f"world {seed} {attempt}"))
        build(place, landscape, roof_size)
        least = max(2.5, 9 * place.detail)
        add_oddities(place, oddities, (least, max(least, min(30, size / 4))), size)
        if any(name in TAUGHT for name in oddities):  # a test on the others must hold no shape that training has seen
            for _ in place.rng.times(2.5):
                add_family_member(place)
        cloud = survey(place, sensor, Rng(f"scanner {seed} {attempt}"))
        counts = np.bincount(np.asarray(cloud.label), minlength=BRIDGE + 1)
        if counts[GROUND] >= 0.08 * (counts[BUILDING] + counts[BRIDGE]):  # a roof alone can't be told from a field
            break
    cloud.name = f"{seed}-{world}-{scanner}"
    return cloud
