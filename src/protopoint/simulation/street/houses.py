"""Buildings, with the windows, doors and balconies that show from a street."""

import math

import numpy as np

from protopoint.simulation.assets.roofs import HOUSE_ROOFS, flat_roof, pitched_roof
from protopoint.simulation.assets.thing import CLIPPED, GLASS, MATT, ROUGH, WIRY, Thing
from protopoint.simulation.street.place import BUILDING, VEGETATION, Place
from protopoint.simulation.world import Block, Plot


def house(place: Place, plot: Plot, storeys: int, away: float, blank: float = 0.15) -> bool:
    """Its front is on its right. Each wall has the chance `blank` of no windows."""
    rng, about = place.rng, place.rng.uniform
    if min(plot.a, plot.b) < 1.2 or not place.take(plot.grown(-0.4), away):
        return False
    body = Thing(place, plot, BUILDING, about(0.18, 0.58), MATT if rng.chance(0.7) else ROUGH)
    body.z = place.ground(*plot.at(0, -plot.b - 0.3))
    storey, floor = about(2.6, 3.3), rng.choice([0, about(0, 1.0), about(0.5, 1.5)])
    top, shine = floor + storeys * storey, body.looks["shine"]
    room = min(about(0.5, 3), 0.6 * min(plot.a, plot.b))
    body.box(0, 0, -3, top, plot.a - room, plot.b - room, shine=about(0.1, 0.4))
    plinth = about(0.005, 0.06) if rng.chance(0.5) else -0.2
    body.box(0, 0, -3, floor + 0.05, plot.a + plinth, plot.b + plinth, shine=about(0.1, 0.5))
    roof, tiles = rng.pick(HOUSE_ROOFS), (BUILDING, 0, about(0.15, 0.45))
    eaves = (plot if rng.chance(0.65) else plot.part(0, 0, plot.b, plot.a, math.pi / 2)).grown(rng.scale(0.05, 0.8))
    if roof == "flat":
        place.add(Block(*tiles, *eaves, body.z + top, about(0.1, 0.3)))
        flat_roof(place, tiles, plot, body.z + top)
    else:
        pitched_roof(place, tiles, eaves, body.z + top, roof)

    for wall in plot.sides():
        thick = about(0.06, 0.16)
        inner = wall.part(0, thick, wall.a, thick)
        if rng.chance(blank) or place.remoteness(wall.x, wall.y) > 55:
            place.add(Block(BUILDING, 0, shine, *inner, body.z - 3, top + 3, paint=body.looks["paint"]))
        else:
            _facade(body, inner, floor + storey * np.arange(storeys + 1))
    for _ in rng.times(0.25 * plot.a + 0.3):
        _feature(body, floor, storey, top)
    return True


def _facade(body: Thing, wall: Plot, floors: np.ndarray) -> None:
    """Piers and bands, with glass or blinds behind the gaps that they leave."""
    place, about = body.world, body.world.rng.uniform
    rng, shine, paint = place.rng, body.looks["shine"], body.looks["paint"]
    bays = max(round(2 * wall.a / about(2.2, 4.5)), 1)
    pier = wall.a / bays * (about(0.45, 0.75) if rng.chance(0.85) else about(0.1, 0.4))
    u = np.linspace(-wall.a, wall.a, bays + 1)
    low, high = np.maximum(u - pier, -wall.a), np.minimum(u + pier, wall.a)
    piers = wall.part((low + high) / 2, 0, (high - low) / 2, wall.b)
    place.add_many(Block(BUILDING, 0, shine, *piers, body.z - 1, floors[-1] + 1, paint=paint))
    lintel, sill = floors - about(0.3, 0.7), floors + about(0.7, 1.1)
    lintel[0], sill[-1] = -3, floors[-1]
    if rng.chance(0.2):  # shop windows, or doors
        sill[0] = floors[0] + about(0, 0.4)
    elif floors[0] > 0.6:  # cellar windows
        lintel[0] = floors[0] - about(0.1, 0.3)
        place.add(Block(BUILDING, 0, shine, *wall, body.z - 3, 3 + about(0, 0.2), paint=paint))
    place.add_many(Block(BUILDING, 0, shine, *wall, body.z + lintel, sill - lintel, paint=paint))
    panes = wall.part((u[1:] + u[:-1]) / 2, wall.b * about(0, 1), wall.a / bays, 0.01)
    shut = rng.many.random((len(floors) - 1, bays)) < about(0.1, 0.8)
    heights = body.z + floors[:-1, None], floors[1] - floors[0]
    looks = {
        "opacity": np.where(shut, 1, about(0.1, 0.7)),
        "paint": np.where(shut, MATT, rng.choice([GLASS, WIRY, CLIPPED])),
    }
    place.add_many(Block(BUILDING, 0, np.where(shut, about(0.15, 0.6), 0.1), *panes, *heights, **looks))


def _feature(body: Thing, floor: float, storey: float, top: float) -> None:
    rng, about, plot = body.world.rng, body.world.rng.uniform, body.at
    u, v, half = about(-0.8, 0.8) * plot.a, -plot.b, about(0.6, 1.8)
    kind = rng.pick(
        {"pipe": 2, "balconies": 1.5, "bay": 1.2, "porch": 1.5, "ledge": 1, "columns": 0.7, "shutters": 1, "ivy": 0.3}
    )
    if kind == "pipe":
        body.rod((u, v - 0.08, 0), (u, v - 0.08, top), 0.05, shine=about(0.1, 0.4))
    elif kind == "balconies":
        deep, opacity = about(0.5, 1.4), about(0.3, 1.5)
        for level in np.arange(floor + storey * (floor < 0.8), top - 1, storey):
            body.box(u, v, level - 0.15, level, half, deep)
            body.box(u, v, level, level + 0.95, half, deep, opacity=opacity, paint=WIRY if opacity < 1 else MATT)
    elif kind == "bay":
        body.box(u, v, rng.choice([-1, floor + 0.8 * storey]), top, half, about(0.15, 0.9))
    elif kind == "porch":
        body.box(u, v, floor + 2.2, floor + 2.35, half, about(0.4, 1.2))
        for step in range(int(floor / 0.25) + 1):
            body.box(u, v, -0.5, floor + 0.1 - 0.2 * step, 0.7, 0.3 + 0.22 * step)
    elif kind == "columns":
        deep, girth = rng.choice([0.05, about(0.8, 2)]), rng.scale(0.07, 0.3)
        body.box(u, v, storey, storey + 0.3, half + girth, deep + girth)
        for end in (u - half, u + half):
            body.box(end, v - deep, -0.5, storey, girth, girth)
    elif kind == "shutters":  # also boxes, boards and sills
        for _ in range(rng.randint(2, 8)):
            low, size = about(0.2, 2.2), (rng.scale(0.15, 0.7), rng.scale(0.02, 0.2))
            body.box(about(-0.9, 0.9) * plot.a, v, low, low + rng.scale(0.08, 1.4), *size, shine=about(0.05, 0.7))
    elif kind == "ivy":
        body.box(u, v, -0.3, about(1.5, top), half, 0.3, (1, 0.3, 1), label=VEGETATION, shine=0.35, paint=CLIPPED)
    else:
        body.box(0, v, (level := floor + about(0.6, 1) * storey), level + 0.15, plot.a, about(0.04, 0.2))
