"""A plot in a wood, scanned from tripods, a backpack or a drone."""

import math
from dataclasses import replace
from typing import Any

from protopoint.errors import SettingError
from protopoint.simulation.forest.scanners import SCANNERS, record
from protopoint.simulation.forest.stands import STANDS, Wood, build
from protopoint.simulation.lookup import named
from protopoint.simulation.rng import Rng
from protopoint.vocabulary.cloud import PointCloud


def scan(
    seed: int, world: str | None = None, scanner: str | None = None, size: float | None = None, **settings: Any
) -> PointCloud:
    """The seed draws whatever is not chosen: `world` (one of STANDS), `scanner` (one of SCANNERS), `size` in metres,
    and any field of `scanners.Scanner`, such as `points`, `noise` or `keeps_ground`.

    The field `stem_diameter` holds the true diameter at breast height of each point's tree.
    """
    if size is not None and not 0 < size < math.inf:
        raise SettingError(f"size must be above 0, not {size}")
    rng = Rng(f"forest {seed}")
    drawn_world = rng.pick({name: stand.weight for name, stand in STANDS.items()})
    drawn_scanner = rng.pick({name: weight for name, (weight, _) in SCANNERS.items()})
    world, scanner = world or drawn_world, scanner or drawn_scanner
    stand = named(STANDS, world, "world")
    _, draw_sensor = named(SCANNERS, scanner, "scanner")
    sensor = draw_sensor(rng)
    sensor = replace(sensor, keeps_ground=rng.chance(0.25 if stand.is_one_tree else 0.9))
    sensor = replace(sensor, **settings)

    wood = Wood(size or rng.scale(*stand.size), Rng(f"forest world {seed}"))
    build(wood, stand)
    cloud = record(wood, sensor, rng)
    cloud.name = f"{seed}-{world}-{scanner}"
    return cloud
