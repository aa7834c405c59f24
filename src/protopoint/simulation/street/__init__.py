"""A street, scanned from a vehicle."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from protopoint.simulation.assets.oddities import add_oddities
from protopoint.simulation.lookup import named
from protopoint.simulation.rng import Rng
from protopoint.simulation.street.districts import DISTRICTS, build
from protopoint.simulation.street.place import Place
from protopoint.simulation.street.receiver import record
from protopoint.simulation.street.scanners import SCANNERS, aim, with_obstructions
from protopoint.simulation.street.scatter import scatter
from protopoint.simulation.street.spots import find_spots
from protopoint.vocabulary.cloud import PointCloud


def scan(
    seed: int, world: str | None = None, scanner: str | None = None, oddities: Sequence[str] = (), **settings: Any
) -> PointCloud:
    """With the scanner at the origin, and the road along x.

    The seed draws whatever is not chosen: `world` (one of DISTRICTS), `scanner` (one of SCANNERS), and any field of
    `scanners.Scanner`, such as `height`, `noise` or `intensity`. `oddities` names things of no class to add.
    """
    rng = Rng(f"street {seed}")
    drawn = rng.pick({name: district.weight for name, district in DISTRICTS.items()})
    district = named(DISTRICTS, world := world or drawn, "world")
    drawn = rng.pick({name: weight for name, (weight, _) in SCANNERS.items()})
    sensor = named(SCANNERS, scanner := scanner or drawn, "scanner")[1](rng)
    sensor = replace(with_obstructions(sensor, Rng(f"street obstructions {seed}")), **settings)

    place = Place(Rng(f"street world {seed}"))
    route = build(place, district, sensor.path)
    add_oddities(place, oddities, (0.6, 2.5), within=14)
    place.rng = Rng(f"street things {seed}")
    scatter(place, district, find_spots(place, route, sensor), sensor.view)
    cloud = record(place, sensor, aim(place, route, sensor, rng), rng)
    cloud.name = f"{seed}-{world}-{scanner}"
    return cloud
