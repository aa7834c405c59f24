"""Buildings, from sheds to halls, and the town blocks that they stand in."""

import math

import numpy as np

from protopoint.simulation.aerial import sites, vegetation
from protopoint.simulation.assets.roofs import HALL_ROOFS, HOUSE_ROOFS, flat_roof, pitched_roof
from protopoint.simulation.assets.trees import SPECIES
from protopoint.simulation.codes import BUILDING
from protopoint.simulation.world import BUILT, DOME, PAVED, SHEER, STRAIGHT, TANK, TENDED, Block, Plot, World


def building(
    world: World, plot: Plot, height: float, roof: str, number: int = 0, skews: tuple[float, float] = (0, 0)
) -> int:
    """Walls of `height` under a roof. Returns its id, which a wing takes as `number`."""
    rng = world.rng
    low, high = world.span(world.height, plot)
    if not number and rng.chance(0.5 if high - low < 6 else 1):
        low = high = rng.uniform(low, high)
        world.grade(plot.grown(rng.uniform(0.3, 4)), low, bank=rng.scale(0.6, 10), reach=rng.uniform(2, 8))
    eaves = max(rng.uniform(low, (low + high) / 2) + height, high + rng.uniform(0, 1))  # uphill, it may meet the land
    number = number or world.new_id(roof)
    paint = BUILDING, number, rng.scale(0.12, 0.8) if rng.chance(0.93) else rng.scale(0.008, 0.06)
    ends = {"skew_front": skews[0], "skew_back": skews[1]}
    walls = paint if roof == "flat" else (BUILDING, number, rng.uniform(0.1, 0.35))
    world.add(Block(*walls, *plot, low - 2, eaves - low + 2, **ends))
    world.claim(plot.grown(0.2), BUILT)
    if roof != "flat":
        pitched_roof(world, paint, plot.grown(rng.choice([0.05, 0.3, 0.6])), eaves, roof, **ends)
    elif not any(skews) and rng.chance(0.7):
        flat_roof(world, paint, plot, eaves)
    if height > 8 and world.detail < 0.6 and rng.chance(0.35):
        side, floors = rng.choice(list(plot.sides())), np.arange(high + 3, eaves - 2, 3)[:, None]
        balconies = side.part(np.arange(3 - side.a, side.a - 2, rng.uniform(3, 8)), -0.6, 1.6, 0.7)
        world.add_many(Block(*walls, *balconies, floors, rng.choice([0.2, 1.0])))
    return number


def _wings(world: World, plot: Plot, height: float, roofs: dict[str, float], mean: float) -> None:
    """A building, with wings and annexes against it."""
    rng = world.rng
    roof = rng.pick(roofs)
    number = building(world, plot, height, roof)
    for _ in rng.times(mean):
        a, b = plot.b * rng.uniform(0.5, 1.2), min(plot.a, plot.b) * rng.uniform(0.4, 0.9)
        wing = plot.part(
            rng.uniform(-1, 1) * (plot.a - b), rng.sign() * plot.b * rng.uniform(0.6, 1.2), a, b, math.pi / 2
        )
        if rng.chance(0.2):  # a canopy
            z = world.span(world.height, wing)[1] + rng.uniform(2.3, max(2.5, min(height, 5)))
            world.add(Block(BUILDING, number, rng.scale(0.1, 0.7), *wing, z, 0.2, opacity=rng.choice([1, 1, 0.6])))
        elif world.span(world.use, wing)[1] <= BUILT:
            tall = max(2.3, height * rng.choice([1, rng.uniform(0.3, 1.2)]))
            building(world, wing, tall, rng.choice([roof, roof, "flat"]), number)


def house(world: World, lot: Plot, roofs: dict[str, float] = HOUSE_ROOFS) -> None:
    rng = world.rng
    a, b = min(rng.uniform(4, 10), lot.a * rng.uniform(0.7, 1)), min(rng.uniform(3, 6.5), 0.7 * lot.b)
    plot = lot.within(rng, a, b)
    plot = plot.part(0, 0, a, b, rng.gauss(0, 0.05)) if a > b else plot.part(0, 0, b, a, math.pi / 2)
    if world.is_free(plot):
        _wings(world, plot, rng.scale(2.4, 8), roofs, 0.8)
    if rng.chance(0.5) and world.is_free(shed := lot.within(rng, rng.uniform(1.2, 3.5), rng.uniform(1, 2.2))):
        building(world, shed, rng.uniform(1.9, 2.8), rng.choice(["flat", "gable", "lean-to"]))
    if rng.chance(0.4):
        sites.vehicle(world, lot.within(rng, 2.5, 1), lorries=0)


def _gardens(world: World, plot: Plot, per_hectare: float, tallest: float = 20) -> None:
    rng, hectares = world.rng, plot.a * plot.b / 2500
    for name in (rng.pick(vegetation.USUAL), rng.pick(vegetation.USUAL), "shrubs"):
        count = len(rng.times(hectares * per_hectare * (2 if name == "shrubs" else 0.5)))
        x, y = plot.at(*(rng.many.uniform(-1, 1, (2, count)) * [[plot.a], [plot.b]]))
        if name == "shrubs":
            vegetation.shrubs(world, x, y, rng.scale(0.7, 3))
        else:
            height = min(rng.scale(*SPECIES[name].height), tallest)
            vegetation.trees(world, x, y, name, height * rng.many.lognormal(0, 0.3, count))


def houses(world: World, plot: Plot) -> None:
    """Detached houses in gardens, which on a hillside are terraced."""
    rng = world.rng
    world.claim(plot, TENDED, rng.uniform(0.3, 0.6), rng.choice([0, 0, 0.12]), 4)
    wide, deep = max(1, round(plot.a / rng.scale(5.5, 16))), max(1, round(plot.b / rng.uniform(9, 20)))
    a, b, terraced, bounded = plot.a / wide, plot.b / deep, rng.chance(0.5), rng.random() * min(1, 0.6 / world.detail)
    roofs = HOUSE_ROOFS | {rng.pick(HOUSE_ROOFS): 12}
    lots = [plot.part(u, v, a, b) for u, v in zip(*(axis.tolist() for axis in plot.rows(2 * a, 2 * b)), strict=True)]
    lots = [lot for lot in lots if world.holds(lot, a + b)]
    for lot in lots if terraced else ():
        world.grade(lot.grown(-0.5), world.ground(lot.x, lot.y), bank=rng.scale(1, 12), reach=2)
    for lot in lots:
        if rng.chance(0.9):
            house(world, lot, roofs)
        for side in list(lot.sides())[:2]:
            if rng.chance(0.5 * bounded):
                sites.fence(world, side)
            elif rng.chance(0.6 * bounded):
                vegetation.hedge(world, side, rng.scale(0.8, 4), rng.uniform(0.3, 1.1))
        sites.oddments(world, lot, 0.6)
    _gardens(world, plot, rng.scale(10, 130))


def village(world: World, plot: Plot) -> None:
    """Low, wide houses that stand close together, with trees in the yards between them."""
    rng = world.rng
    world.claim(plot, TENDED, rng.uniform(0.2, 0.55))
    pitch, roofs = rng.uniform(13, 24), HOUSE_ROOFS | {rng.choice(["hipped", "gable"]): 12}
    for u, v in zip(*plot.rows(pitch, pitch), strict=True):
        a = pitch * rng.uniform(0.28, 0.48)
        lot = plot.part(u + rng.gauss(0, 1.5), v + rng.gauss(0, 1.5), a, a * rng.uniform(0.55, 1))
        lot = lot._replace(heading=lot.heading + rng.choice([0, math.pi / 2]) + rng.gauss(0, 0.1))
        if rng.chance(0.8) and world.is_free(lot.grown(-1.5)):
            _wings(world, lot, rng.uniform(2.2, 3.6), roofs, 0.7)
    _shelters(world, plot, 6)
    _gardens(world, plot, rng.scale(30, 200), rng.uniform(5, 14))


def _shelters(world: World, plot: Plot, per_hectare: float) -> None:
    """Roofs on posts: pavilions, carports and open barns."""
    rng = world.rng
    for _ in rng.times(per_hectare * plot.a * plot.b / 2500):
        a = rng.scale(1.8, 7)
        site = plot.within(rng, a, a * rng.uniform(0.5, 1))._replace(heading=rng.angle())
        if world.is_free(site.grown(0.5)):
            low, high = world.span(world.height, site)
            eaves, paint = high + rng.uniform(2.1, 3.5), (BUILDING, world.new_id("shelter"), rng.scale(0.1, 0.7))
            world.claim(site, PAVED, rng.scale(0.12, 0.45))
            pitched_roof(world, paint, site, eaves, rng.choice(["hipped", "hipped", "gable", "lean-to"]))
            along, across = np.array([[1, 1, -1, -1], [1, -1, 1, -1]]) * 0.8
            world.add_many(Block(*paint, *site.part(along * site.a, across * site.b, 0.1, 0.1), low, eaves - low))


def old_town(world: World, plot: Plot) -> None:
    """Rows of joined houses around a courtyard, which may be nearly built over."""
    rng = world.rng
    world.claim(plot, TENDED, rng.scale(0.12, 0.45))
    height, roofs, uneven = rng.scale(5, 24), HOUSE_ROOFS | {rng.pick(HOUSE_ROOFS): 10}, rng.uniform(0, 0.25)
    depth, frontage, bent = min(rng.scale(4, 12), 0.6 * plot.b), rng.scale(3, 14), rng.choice([0, 0.1, 0.25])
    rows = []
    for side in plot.sides():
        count, skew = max(1, round(side.a / frontage)), 0.0
        side = side.part(0, abs(turn := rng.gauss(0, 0.3 * bent)) * side.a / 2, side.a, 0, turn)
        for k in range(count):
            b, before, skew = depth * rng.uniform(0.85, 1.15), skew, rng.uniform(-bent, bent)
            rows.append((side.part(side.a * ((2 * k + 1) / count - 1), b, side.a / count, b), (skew, -before)))
    for part, skews in [row for row in rows if rng.chance(0.93) and world.is_free(row[0].grown(-1.5))]:
        tall, roof = height * rng.lognormvariate(0, uneven), rng.pick(roofs)
        building(world, part, tall, roof, world.new_id(roof), skews)
    for _ in rng.times(plot.a * plot.b / 50 * rng.random()):
        annex = plot.grown(-depth).within(rng, rng.uniform(2.5, 10), rng.uniform(2, 5))
        annex = annex._replace(heading=annex.heading + rng.choice([0, math.pi / 2]) + rng.gauss(0, bent))
        if world.is_free(annex._replace(a=1.0, b=1.0)):
            tall, roof = rng.uniform(2.5, height), rng.pick(roofs)
            building(world, annex, tall, roof, world.new_id(roof))
    _gardens(world, plot, rng.scale(5, 90))


def towers(world: World, plot: Plot) -> None:
    rng = world.rng
    world.claim(plot, TENDED, rng.scale(0.12, 0.55))
    for _ in range(1 + int(plot.a * plot.b / 400)):
        block = plot.within(rng, min(rng.uniform(9, 40), plot.a), min(rng.uniform(5, 16), plot.b))
        if not world.is_free(block):
            continue
        if rng.chance(0.06):  # a dome or a spire on a drum
            drum, tall = block._replace(a=block.b), rng.scale(6, 30)
            z, paint = world.ground(drum.x, drum.y), (BUILDING, world.new_id("silo"), rng.scale(0.1, 0.7))
            world.add(Block(*paint, *drum, z - 5, tall + 5, curve=TANK))
            world.add(Block(*paint, *drum, z + tall, drum.b * rng.scale(0.05, 1.5), curve=DOME))
            world.claim(drum, BUILT)
        else:
            _wings(world, block, rng.scale(7, 90 if rng.chance(0.3) else 30), {"flat": 5, "hipped": 1}, 1)
    sites.car_park(world, plot.within(rng, plot.a / 2, min(plot.b, 8)))
    _gardens(world, plot, rng.scale(5, 60))


def skyscrapers(world: World, plot: Plot) -> None:
    """A tower on a podium. Its walls step back, slant or curve, and glass answers few pulses."""
    rng = world.rng
    world.claim(plot, PAVED, rng.scale(0.1, 0.4))
    podium = plot.within(rng, min(0.85 * plot.a, 45), min(0.85 * plot.b, 30))
    if not world.is_free(podium, PAVED):
        return
    number, z = building(world, podium, rng.scale(4, 25), "flat"), world.ground(podium.x, podium.y)
    tower, tall = podium.within(rng, 0.7 * podium.a, 0.7 * podium.b), rng.scale(40, 250)
    paint, opacity = (BUILDING, number, rng.scale(0.03, 0.5)), rng.choice([1, rng.uniform(0.2, 1)])
    if rng.chance(0.35):
        steep = tall / tower.b * rng.uniform(1.2, 4)
        world.add(Block(*paint, *tower, z, 1, tall, steep, rng.choice([steep, SHEER]), opacity=opacity))
        return
    curve, tiers = rng.choice([STRAIGHT, STRAIGHT, TANK]), rng.randint(1, 4)
    for tier in range(1, tiers + 1):
        world.add(Block(*paint, *tower, z, tall * tier / tiers, curve=curve, opacity=opacity))
        world.add(Block(*paint, *tower, z + tall * tier / tiers, 0.3, curve=curve))
        tower = tower.within(rng, tower.a * rng.uniform(0.6, 0.9), tower.b * rng.uniform(0.6, 0.9))


def hall(world: World, plot: Plot) -> None:
    """One wide roof over the whole plot."""
    rng = world.rng
    floor = sum(world.span(world.height, plot)) / 2
    world.grade(apron := plot.grown(rng.scale(0.5, 15)), floor, bank=rng.scale(0.3, 2), reach=25)
    if rng.chance(0.6):
        world.claim(apron, PAVED, rng.scale(0.06, 0.5))
    _wings(world, plot, rng.scale(3, 16), HALL_ROOFS, rng.choice([0, 1, 4]) * (plot.b < 0.22 * world.size))


def greenhouse(world: World, plot: Plot) -> None:
    rng = world.rng
    floor, count = sum(world.span(world.height, plot)) / 2, max(1, round(plot.b / rng.uniform(1.6, 5)))
    world.grade(plot.grown(1), floor)
    world.claim(plot, BUILT, rng.uniform(0.2, 0.5), rng.choice([0, 0, 0.6]))
    bays = plot.part(0, plot.b * ((2 * np.arange(count) + 1) / count - 1), plot.a, plot.b / count)
    glass, pitch = (BUILDING, world.new_id("greenhouse"), rng.scale(0.1, 0.7)), rng.choice([0, 0.3, 0.45, 0.55])
    eaves, opacity = floor + rng.uniform(2.2, 7), rng.uniform(0.15, 0.9)
    world.add_many(Block(*glass, *bays, eaves, 0.05, pitch * bays.b, pitch, opacity=opacity))
    seen = opacity * rng.choice([0.5, 0.02])  # upright glass often returns nothing
    for side in plot.sides():
        world.add(Block(*glass, *side._replace(b=0.03), floor, eaves - floor, opacity=seen))


def works(world: World, plot: Plot) -> None:
    """A hall, a barn or a greenhouse, and what stands about it."""
    rng = world.rng
    main = plot.within(rng, min(plot.a * rng.uniform(0.4, 0.92), 70), min(plot.b * rng.uniform(0.4, 0.92), 45))
    if world.is_free(main):
        (greenhouse if rng.chance(0.17) else hall)(world, main)
    radius, tall = rng.scale(1.5, 12), rng.scale(4, 22)
    for _ in rng.times(rng.choice([0, 0, 4])):  # tanks and silos
        if world.is_free(tank := plot.within(rng, radius, radius), PAVED):
            z, paint = world.ground(tank.x, tank.y), (BUILDING, world.new_id("tank"), rng.scale(0.2, 0.8))
            world.add(Block(*paint, *tank, z - 3, tall + 3, curve=TANK))
            world.add(Block(*paint, *tank, z + tall, 0.2 * radius, curve=DOME))
            world.claim(tank, BUILT)
    rng.choice([sites.car_park, sites.car_park, sites.yard])(world, plot.within(rng, 0.6 * plot.a, 0.4 * plot.b))
    for side in plot.sides() if rng.chance(0.4) else ():
        sites.fence(world, side, up_to=PAVED)


def farm(world: World, plot: Plot) -> None:
    rng = world.rng
    for _ in range(rng.randint(1, 3)):
        lot = plot.within(rng, 14, 12)._replace(heading=rng.angle())
        house(world, lot)
        _gardens(world, lot.grown(5), 60)
    if rng.chance(0.5):
        works(world, plot.within(rng, rng.uniform(12, 35), rng.uniform(8, 18)))


def park(world: World, plot: Plot) -> None:
    world.claim(plot, TENDED, world.rng.uniform(0.3, 0.6))
    _shelters(world, plot, 4)
    _gardens(world, plot, world.rng.scale(10, 150))
    sites.oddments(world, plot, 8)
