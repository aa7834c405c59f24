"""Cars, vans, trucks and buses."""

from typing import NamedTuple

import numpy as np

from protopoint.simulation.assets.thing import BALL, GLASS, GLOSS, MATT, REFLECTOR, WIRY, Thing
from protopoint.simulation.rng import Range, Rng
from protopoint.simulation.world import Plot, World

# The coarsest detail at which parts are built, in metres
_WHEELS, _FITTINGS = 0.3, 0.1


class Build(NamedTuple):
    """Metres."""

    kind: str
    weight: float
    length: Range
    height: Range
    bonnet: Range
    boot: Range
    rear_window: Range  # how far it leans in


BUILDS = (
    Build("city car", 2.0, (2.7, 3.9), (1.4, 1.6), (0.35, 0.7), (0.0, 0.08), (0.1, 0.4)),
    Build("hatchback", 4.0, (3.8, 4.4), (1.38, 1.55), (0.7, 1.0), (0.0, 0.12), (0.25, 0.6)),
    Build("saloon", 2.5, (4.3, 5.1), (1.35, 1.5), (0.95, 1.3), (0.35, 0.75), (0.55, 0.95)),
    Build("estate", 2.5, (4.3, 5.0), (1.4, 1.55), (0.9, 1.25), (0.0, 0.1), (0.2, 0.55)),
    Build("off-roader", 2.0, (4.1, 5.1), (1.6, 1.9), (0.8, 1.25), (0.0, 0.1), (0.1, 0.45)),
    Build("people carrier", 1.5, (4.0, 4.9), (1.58, 1.85), (0.45, 0.8), (0.0, 0.05), (0.05, 0.3)),
    Build("van", 1.2, (4.4, 5.7), (1.8, 2.2), (0.45, 0.85), (0.0, 0.02), (0.0, 0.1)),
    Build("sports car", 0.5, (3.9, 4.6), (1.2, 1.38), (1.1, 1.5), (0.3, 0.8), (0.5, 1.0)),
    Build("pick-up", 0.6, (5.0, 5.8), (1.75, 1.95), (1.1, 1.4), (1.4, 1.9), (0.05, 0.15)),
)


class Vehicle(NamedTuple):
    a: float  # half its length
    b: float
    build: Build | None  # None for a truck or a bus
    is_bus: bool = False


def draw(rng: Rng, trucks: float) -> Vehicle:
    """`trucks` is the chance of a truck or a bus."""
    if rng.chance(trucks):
        if rng.chance(0.22):
            return Vehicle(rng.uniform(4.2, 6.8) if rng.chance(0.9) else 9, rng.uniform(1.15, 1.28), None, True)
        a = rng.scale(2.7, 4.8) if rng.chance(0.8) else rng.uniform(5, 8.3)
        return Vehicle(a, min(0.75 + 0.11 * a + rng.uniform(0, 0.15), 1.28), None)
    build = rng.choices(BUILDS, [build.weight for build in BUILDS])[0]
    a = rng.uniform(*build.length) / 2
    return Vehicle(a, 0.57 + 0.14 * a + rng.uniform(-0.04, 0.05), build)


def build(world: World, vehicle: Vehicle, at: Plot, deck: float | None = None) -> None:
    """On the ground, or on a `deck` at that height."""
    rng, at = world.rng, at._replace(a=vehicle.a, b=vehicle.b)
    if vehicle.build:
        shine = rng.uniform(0.01, 0.14) if rng.chance(0.6) else rng.scale(0.14, 0.7)
        body = Thing(world, at, world.codes.car, shine, GLOSS, rolls=True, kind=vehicle.build.kind)
    else:
        shine, paint = rng.uniform(0.1, 0.55), rng.choice([GLOSS, MATT])
        label, kind = (world.codes.bus, "bus") if vehicle.is_bus else (world.codes.truck, "box truck")
        body = Thing(world, at, label, shine, paint, rolls=True, kind=kind)
    if deck is not None:
        body.z, body.slope = deck, 0.0
    if vehicle.build:
        _car(body, vehicle.build)
    elif vehicle.is_bus:
        _bus(body)
    else:
        _truck(body)


def _wheels(thing: Thing, axles: list[float], radius: float, half_width: float) -> None:
    rim = thing.world.rng.uniform(0.05, 0.4)
    for u in axles if thing.detail < _WHEELS else ():
        for side in (-1, 1):
            thing.disc(u, side * (thing.at.b - half_width), radius, radius, half_width, shine=0.04, paint=MATT)
            thing.disc(u, side * thing.at.b, radius, 0.62 * radius, 0.012, shine=rim, opacity=0.7, paint=WIRY)


def _car(car: Thing, build: Build) -> None:
    rng, a, b, about = car.world.rng, car.at.a, car.at.b, car.world.rng.uniform
    height, bonnet, boot = about(*build.height), about(*build.bonnet), about(*build.boot)
    belt, floor, soft = 0.3 + about(0.41, 0.48) * height, about(0.1, 0.15) * height + 0.03, about(0.6, 1.25)
    nose = belt - about(0.22, 0.36)

    # The body: sills and bumpers, then a shoulder that falls to the nose.
    car.box(0, 0, floor, nose, a, b, (0.55 * soft, 0.4 * soft, 0.05))
    car.box(0, 0, floor + 0.1, nose + 0.18, a - 0.02, b, (0.55 * soft, 0.3 * soft, 0.2))
    car.box(0, 0, nose - 0.1, belt, a - 0.04, b, (0.35 * soft, 0.2 * soft, 0.09), rake_front=bonnet, taper=0.04)

    # The cabin is glass, under a roof on pillars.
    front, back, taper = a - bonnet, boot - a + 0.08, about(0.1, 0.2)
    middle, half = (front + back) / 2, (front - back) / 2
    rakes = [max(lean - 0.7 * taper * half, 0) for lean in (about(0.6, 1.0), about(*build.rear_window))]
    cabin = middle, 0, belt - 0.1, height - 0.03, half, b - 0.04, (0.45 * soft, 0.25 * soft, 0.08)
    glazing = {"shine": about(0, 0.06), "paint": GLASS, "opacity": rng.choice([0.03, 0.1, about(0, 1), 1])}
    car.box(*cabin, taper=taper, rake_front=rakes[0], rake_back=rakes[1], **glazing)
    fore, aft = middle + half * (1 - taper) - rakes[0], middle - half * (1 - taper) + rakes[1]
    top = (b - 0.04) * (1 - taper)
    car.box((fore + aft) / 2, 0, height - 0.15, height, (fore - aft) / 2 + 0.05, top + 0.02, (0.6, 0.25, 0.075))
    if height > 1.8 and boot < 0.1 and rng.chance(0.5):  # panels in place of windows
        car.box(back + 0.6 * half, 0, belt - 0.2, height, 0.62 * half, b - 0.01, (0.15, 0.12, 0.1), taper=0.08)
    if car.detail >= _WHEELS:
        return

    for end in (-1, 1):  # grilles, trim and exhausts scatter the range
        if rng.chance(0.6):
            grille = end * (a - 0.3), 0, floor - 0.04, about(floor + 0.15, nose + 0.1), 0.3, about(0.35, 0.65)
            car.box(*grille, (0.15, 0.2, 0), shine=about(0, 0.35), paint=WIRY)
    _wheels(car, [a - about(0.7, 0.95), about(0.6, 1.0) - a], 0.12 + 0.13 * height, 0.1)
    for side in (-1, 1):
        pillars = (front - 0.25, fore - 0.1, 0.04), (middle - 0.1, middle - 0.2, 0.05), (back + 0.22, aft + 0.18, 0.09)
        for foot, head, girth in pillars:
            car.rod((foot, side * (b - 0.09 - girth), belt), (head, side * (top - girth), height - 0.07 - girth), girth)
        if car.detail < _FITTINGS:
            car.box(front - 0.55, side * (b + 0.05), belt, belt + 0.14, 0.06, 0.11, BALL)
            car.box(middle - 0.1, side * 0.37, belt - 0.1, height - 0.2, 0.1, 0.24, (0.1, 0.15, 0.2), taper=0.4)
            lamp = {"shine": about(0.2, 0.9), "paint": REFLECTOR}
            car.box(0.15 - a, side * (b - 0.28), nose + 0.05, nose + 0.2, 0.1, 0.16, (0.08, 0.08, 0.04), **lamp)
        car.box(side * a, 0, floor + 0.2, floor + 0.31, 0.01, 0.26, shine=about(0.5, 1), paint=REFLECTOR)


def _bus(bus: Thing) -> None:
    rng, a, b, about = bus.world.rng, bus.at.a, bus.at.b, bus.world.rng.uniform
    floor, sill, roof, soft = about(0.22, 0.45), about(1.1, 1.8), about(2.8, 3.6), about(0.1, 0.35)
    lintel, bonnet = roof - about(0.3, 0.6), about(1, 1.6) * rng.chance(0.15)
    bus.box(0, 0, floor, sill, a, b, (soft, soft, 0.03))
    middle, half = -bonnet / 2, a - bonnet / 2
    glazing = {"shine": about(0, 0.08), "paint": GLASS, "opacity": rng.choice([0.1, about(0, 1), 1])}
    bus.box(middle, 0, sill, lintel, half - 0.02, b - 0.02, (soft, soft, 0), rake_front=about(0, 0.3), **glazing)
    bus.box(middle - 0.1, 0, lintel, roof, half - 0.1, b, (soft, soft, 0.15))
    if rng.chance(0.5):  # no rear window
        bus.box(0.3 - a, 0, sill, lintel, 0.3, b, (soft, soft, 0))
    if rng.chance(0.6):  # air conditioning
        bus.box(about(-0.5, 0.5) * a, 0, roof, roof + about(0.1, 0.35), about(0.8, 2), 0.75 * b, (0.2, 0.2, 0.1))
    _wheels(bus, [a - about(1.8, 2.7), about(2.4, 3.3) - a], 0.48, 0.16)
    for u in np.arange(0.3 - a, a - bonnet - 0.3, about(1.1, 1.7)) if bus.detail < _WHEELS else ():
        for side in (-1, 1):
            bus.box(u, side * (b - 0.04), sill, lintel, 0.06, 0.04)
            bus.box(u, side * 0.55 * b, sill, sill + 0.35, 0.06, 0.4, shine=0.15, paint=MATT)  # seats


def _truck(truck: Thing) -> None:
    rng, a, b, about = truck.world.rng, truck.at.a, truck.at.b, truck.world.rng.uniform
    light, dark = a < 3.5, {"shine": about(0.02, 0.2), "paint": MATT}
    wheel, cab, roof = (0.37, about(0.95, 1.2), about(2.0, 2.5)) if light else (0.5, about(0.8, 1.15), about(2.5, 3.6))
    deck, belt, rake = 2 * wheel + about(0.05, 0.25), about(0.52, 0.6) * roof, about(0.5, 1.2) if light else 0.15
    truck.box(a - cab, 0, 0.35, belt, cab, b - 0.05, (0.25, 0.2, 0.1), rake_front=0.3 * rake)
    glazing = {"shine": 0.04, "paint": GLASS, "opacity": about(0.2, 0.9)}
    truck.box(a - cab - 0.2 * rake, 0, belt, roof - 0.2, cab - 0.2 * rake, b - 0.1, rake_front=0.6 * rake, **glazing)
    truck.box(a - cab - rake / 2, 0, 0.85 * roof, roof, cab - rake / 2, b - 0.08, (0.25, 0.15, 0.15))
    truck.box(a - 1.7 * cab, 0, belt, roof - 0.1, 0.3 * cab, b - 0.07)
    truck.box(-0.2, 0, wheel, deck, a - 0.3, 0.45, **dark)
    truck.box(0.1 - a, 0, 0.4, 0.55, 0.05, b - 0.1, shine=about(0.2, 0.9), paint=REFLECTOR)
    _wheels(truck, [a - about(0.9, 1.4), *(k * 1.25 - 0.6 * a for k in range(1 + (a > 4.2) + (a > 6)))], wheel, 0.16)
    for side in (-1, 1):
        truck.box(a - 0.5 - 0.5 * rake, side * (b + 0.12), belt + 0.1, belt + 0.5, 0.05, 0.1, **dark)
        truck.box(about(0, 0.2) * a, side * (b - 0.3), 0.35, deck - 0.15, about(0.1, 0.25) * a, 0.25, **dark)
        truck.rod((a - 0.4 * rake, side * (b - 0.15), belt), (a - rake, side * (b - 0.15), 0.86 * roof), 0.06)

    half, top = a - cab - about(0, 0.12), min(roof + about(0.1, 1.1), 4.0)
    truck.looks |= {"shine": about(0.2, 0.6), "paint": MATT}
    load = rng.pick({"box": 6, "flat": 2.5, "tank": 0.7, "van": 2 * light})
    truck.world.set_kind(truck.looks["instance"], f"{load} truck")
    if load == "box":
        truck.box(half - a, 0, deck, top, half, b, (about(0, 0.1),) * 3)
    elif load == "van":
        truck.box(-cab / 2 - 0.3, 0, 0.35, roof + about(0, 0.4), a - cab / 2 - 0.3, b, (0.12, 0.15, 0.15), taper=0.05)
    elif load == "tank":
        truck.box(half - a, 0, deck, deck + 1.7 * b, half, b, (0.4, b, b))
    else:
        truck.box(half - a, 0, deck, deck + about(0.3, 1.3), half, b)
        for _ in rng.times(1.5):
            truck.box(about(0.5, 1.5) * half - a, 0, deck, about(deck + 0.6, top), 0.35 * half, about(0.3, b))
