"""Trees and shrubs, as they are seen from below."""

import math

from protopoint.simulation.plants import SPECIES
from protopoint.simulation.street.place import CLIPPED, CLUTTER, FULL, LEAVES, ROUGH, TRUNK, VEGETATION, Place, Thing
from protopoint.simulation.world import BUILT, Crown, Plot

_USUAL = {"broadleaf": 10, "leafless": 1, "spruce": 1.5, "pine": 1, "poplar": 0.5, "scrub": 2, "palm": 0.2}


def tree(place: Place, at: Plot, pruned: bool = False) -> None:
    """A `pruned` one leaves headroom."""
    rng, about = place.rng, place.rng.uniform
    if not place.take(at._replace(a=0.25, b=0.25), 0.1):
        return
    name = rng.pick(_USUAL)
    species = SPECIES[name]
    height = rng.scale(max(species.height[0] - 1, 3.5), min(species.height[1], 22))
    radius = about(*species.spread) * 15 * (height / 15) ** 0.8
    bole = min(about(1.9, 4) if pruned else about(0.7, 3.2), 0.55 * height)
    bole = about(*species.bole) * height if name in ("pine", "palm") else bole
    if place.remoteness(at.x, at.y) < 1.4 * radius + 1.5:  # or the scanner would be among its leaves
        bole = max(bole, 3.2)
        height = max(height, bole + 2)
    girth = 0.03 + height * about(0.005, 0.024)
    wood = Thing(place, at._replace(heading=rng.angle()), TRUNK, about(0.15, 0.45), ROUGH)
    fork = (rng.gauss(0, 0.05 * bole), 0.0, bole + about(0, 0.4))
    knee = (fork[0] / 2 + rng.gauss(0, 0.04), rng.gauss(0, 0.03), bole / 2)
    wood.box(0, 0, -0.3, about(0.2, 0.7), 1.6 * girth, 1.6 * girth, (FULL, FULL, 0), taper=0.4)
    wood.rod((0, 0, 0), knee, girth)
    wood.rod(knee, fork, 0.9 * girth)
    for _ in rng.times(0.15 * (not pruned)):  # more stems
        wood.rod((0, 0, 0.1), (rng.gauss(0, 0.25 * bole), rng.gauss(0, 0.25 * bole), bole + 0.5), 0.7 * girth)
    if pruned and height < 8 and rng.chance(0.3):
        stakes = place.new_id("tree stakes")
        for turn in (0, 2.1, 4.2):
            u, v = 0.4 * math.cos(turn), 0.4 * math.sin(turn)
            wood.rod((u, v, 0), (0.8 * u, 0.8 * v, bole - 0.2), 0.04, label=CLUTTER, instance=stakes)
    bare = name == "leafless"
    wood.rod(fork, (fork[0], 0, bole + 0.25 * (height - bole)), 0.7 * girth)

    shine, density = about(0.25, 0.47), rng.scale(0.15, 0.6) if bare else rng.scale(1.3, 14)

    def foliage(u: float, v: float, low: float, wide: float, tall: float) -> None:
        x, y, z = wood.point(u, v, low)
        leaves = density, about(*species.waist), about(*species.taper), about(0.1, 0.28), about(-0.9, 0.5)
        outline = x, y, rng.angle(), wide, wide * about(0.8, 1.1), z, tall
        place.add(Crown(VEGETATION, 0, shine, *outline, *leaves, species.fronds, LEAVES))

    foliage(fork[0], 0, bole, radius, height - bole)
    if name in ("broadleaf", "leafless", "scrub") and place.remoteness(at.x, at.y) < 40:
        for _ in range(rng.randint(2, 5)):
            turn, reach, up = rng.angle(), about(0.4, 0.85) * radius, bole + about(0.15, 0.6) * (height - bole)
            u, v, wide = reach * math.cos(turn), reach * math.sin(turn), about(0.3, 0.5) * radius
            elbow = (fork[0] + 0.4 * u, 0.4 * v, (bole + up) / 2)
            wood.rod((fork[0], 0, fork[2] - about(0, 0.4)), elbow, 0.5 * girth)
            wood.rod(elbow, (u, v, up), 0.25 * girth, label=VEGETATION)
            foliage(u, v, max(up - 1.4 * wide, 0.8 * bole), wide, 2 * wide)


def bed(place: Place, plot: Plot) -> None:
    """Low shrubs, often round a tree."""
    rng = place.rng
    if rng.chance(0.75):
        tree(place, plot, pruned=True)
    place.claim(plot, BUILT)
    tall = rng.scale(0.25, 0.9)
    for _ in range(round(7 * plot.a * plot.b)):
        shrub(place, plot.within(rng, 0.3, 0.3), tall * rng.uniform(0.7, 1.2), wide=rng.uniform(0.4, 0.7))


def shrub(place: Place, at: Plot, tall: float, wide: float = 0.0) -> None:
    rng, about = place.rng, place.rng.uniform
    wide = wide or (0.15 + tall * about(0.15, 0.65)) * about(0.85, 1.2)
    if not place.holds(at) or place.span(place.away, at._replace(a=0.7 * wide, b=0.7 * wide))[0] < 0.5 * tall - 0.3:
        return
    shine = about(0.25, 0.48)
    place.overgrow(at._replace(a=0.85 * wide, b=0.85 * wide))
    if tall < 2.5 and rng.chance(0.15):
        bush = Thing(place, at, VEGETATION, shine, CLIPPED)
        radii = (about(0.5, 1) * wide,) * 2
        return bush.box(0, 0, -0.2, tall, wide, wide, (*radii, about(0.2, 0.5) * tall), taper=about(0, 0.5))
    outline = at.x, at.y, rng.angle(), wide * about(1, 1.4), wide, place.ground(at.x, at.y) - 0.2 * tall, 1.2 * tall
    leaves = rng.scale(4, 35), about(0.25, 0.55), about(-0.28, 0.5), about(0.08, 0.28), about(-1.8, 0.2)
    place.add(Crown(VEGETATION, 0, shine, *outline, *leaves, paint=LEAVES))
