"""A simulated town, with a tower crane that no aerial model was taught."""

from itertools import pairwise, product

import numpy as np

from protopoint.simulation.aerial import buildings, vegetation
from protopoint.simulation.aerial.landscapes import Landscape, build
from protopoint.simulation.aerial.scanners import Scanner, survey
from protopoint.simulation.rng import Rng
from protopoint.simulation.world import BUILT, TENDED, Block, Plot, Rod, World
from protopoint.vocabulary.cloud import PointCloud

CRANE = 64


def _houses(world: World, plot: Plot) -> None:
    """With trees that stay well below the crane."""
    rng = world.rng
    world.claim(plot, TENDED, rng.uniform(0.4, 0.55))
    a, b = (half / max(1, round(half / 10)) for half in (plot.a, plot.b))
    for u, v in zip(*plot.rows(2 * a, 2 * b), strict=True):
        buildings.house(world, lot := plot.part(u, v, a, b))
        vegetation.hedge(world, next(lot.sides()), rng.uniform(0.9, 2), 0.6)
    x, y = plot.at(*rng.many.uniform(-1, 1, (2, 30)) * [[plot.a], [plot.b]])
    vegetation.trees(world, x[:10], y[:10], "broadleaf", rng.many.uniform(6, 14, 10), spread=0.3)
    vegetation.shrubs(world, x[10:], y[10:], 1.2)


_TOWN = Landscape(
    weight=0, slope=(0.02, 0.03), uses={_houses: 1}, parcel=(45, 55), streets=1, woods=(0, 0), lushness=0.3, water=0,
    bridges=0, roads=0, railways=0, pylons=0, poles=0, bare=0,
)  # fmt: skip
_SCANNER = Scanner(density=12, noise=0.018, misfit=0.01, strips=2, pattern="lines")


def make_town(seed: int = 0, size: float = 120.0) -> PointCloud:
    """`size` metres square at about 15 points/m², with true labels and object ids."""
    world, scale = World(size, _SCANNER.density**-0.5, Rng(f"town {seed}")), min(1.0, size / 100)
    site = Plot(size / 2, size / 2, 0.35, 7 * scale, 7 * scale)
    world.claim(site, BUILT)
    build(world, _TOWN)
    _crane(world, site, scale)
    town = survey(world, _SCANNER, Rng(f"flight {seed}"))
    town.name = "town"
    return town


def _crane(world: World, site: Plot, scale: float) -> None:
    foot, height, jib, tail = world.ground(site.x, site.y), 36 * scale, 42 * scale, -14 * scale

    def at(u: float, v: float, z: float) -> tuple[float, float, float]:
        return *site.at(u, v), foot + z

    bars = [(at(0, 0, height), at(0, 0, height + 8))]
    bars += [(at(0, 0, height + 8), at(u, 0, height + 1.5)) for u in (0.6 * jib, 0.9 * tail)]
    bars += [(at(0.7 * jib, 0, height), at(0.7 * jib, 0, 0.6 * height))]
    for here, there in pairwise([(-1.1, -1.1), (-1.1, 1.1), (1.1, 1.1), (1.1, -1.1), (-1.1, -1.1)]):
        bars += [(at(*here, 0), at(*here, height))]
        bars += [(at(*here, low), at(*there, high)) for low, high in pairwise(np.linspace(0, height, 13))]
    bars += [(at(tail, v, height + z), at(jib, v, height + z)) for v, z in ((-0.9, 0), (0.9, 0), (0, 1.7))]
    for (near, far), v in product(pairwise(np.linspace(tail, jib, 20)), (-0.9, 0.9)):
        bars += [(at(near, v, height), at(far, 0, height + 1.7))]
    for start, end in bars:
        world.add(Rod(CRANE, 0, 0.7, *start, *end, 0.12))

    cab, counterweight = (
        (site.part(1.5, -2, 1.3, 1), height - 2, 2.4),
        (site.part(tail + 2, 0, 2, 1.4), height - 2, 3.6),
    )
    for plot, z, tall in (cab, counterweight, (site.part(0.7 * jib, 0, 3, 1.2), 0.6 * height - 1.3, 2.6)):
        world.add(Block(CRANE, 0, 0.7, *plot, foot + z, tall))
