"""What hangs over a street: wires on poles, service drops, span wires, and traffic lights on arms."""

import numpy as np

from protopoint.simulation.assets import poles, power
from protopoint.simulation.street.place import WIRE, Place
from protopoint.simulation.street.roads import Road, Side
from protopoint.simulation.world import Plot, Rod


def string_wires(place: Place, road: Road, kerbside: float) -> None:
    """`kerbside` is how far from the carriageway their poles stand."""
    rng = place.rng
    for sign in (-1, 1):
        side = Side(road, sign)
        if rng.chance(0.5):
            (x0, y0, _), (x1, y1, _) = (side.at(s + rng.uniform(-15, 15), kerbside) for s in (-45, 45))
            power.distribution(place, Plot.between(x0, y0, x1, y1, 0.0), heights=(6, 12), spans=(18, 45))
    for _ in rng.times(rng.choice([1, 4])):
        _span(place, road, kerbside)


def _span(place: Place, road: Road, kerbside: float) -> None:
    """From a pole across the road, to another pole or a wall."""
    rng, s = place.rng, place.rng.gauss(0, 20)
    near = Side(road, sign := rng.sign()).plot(s, kerbside)
    height = rng.uniform(5, 9.5)
    poles.post(place, near, height + rng.uniform(0.2, 1.5), rng.uniform(0.07, 0.18), "utility pole")
    for _ in range(rng.choice([1, 1, 2, 3])):
        far = Side(road, -sign).plot(s + rng.gauss(0, 10), kerbside + rng.choice([0, rng.uniform(0, 8)]))
        far_height = height + rng.uniform(-1.5, 1)
        if rng.chance(0.6):
            poles.post(place, far, far_height + 0.3, rng.uniform(0.07, 0.18), "utility pole")
        share = np.linspace(0, 1, 9)
        x, y = near.x + share * (far.x - near.x), near.y + share * (far.y - near.y)
        ends = place.ground(near.x, near.y) + height, place.ground(far.x, far.y) + far_height
        z = np.interp(share, [0, 1], ends) - 4 * share * (1 - share) * rng.uniform(0.05, 0.9)
        looks = WIRE, 0, rng.uniform(0.05, 0.45)
        place.add_many(Rod(*looks, x[:-1], y[:-1], z[:-1], x[1:], y[1:], z[1:], rng.scale(0.005, 0.03)))


def signals(place: Place, road: Road, kerbside: float) -> None:
    rng = place.rng
    at = Side(road, rng.sign()).plot(rng.gauss(0, 22), kerbside)
    if place.span(place.away, at)[0] > 0:
        poles.signal(place, at, arm=kerbside + road.half * rng.uniform(0.4, 1.2))
