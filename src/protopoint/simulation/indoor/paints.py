"""What surfaces look like."""

from collections.abc import Callable
from colorsys import hsv_to_rgb
from typing import NamedTuple

from protopoint.simulation.rng import Rng


class Paint(NamedTuple):
    red: float  # 0 to 1
    green: float
    blue: float
    grain: float = 0.02  # of the brightness
    grain_size: float = 0.5  # metres
    motley: float = 0.0  # how much of the grain differs between red, green and blue
    glow: float = 0.0  # 1 is lit from within
    cover: float = 1.0  # the share that a scanner gets anything back from
    lumps: float = 0.0  # metres
    speckle: float = 0.0  # marks finer than the points: writing, slats, weave

    def times(self, factor: float, bluer: float = 0.0) -> "Paint":
        red, green, blue = self.red * factor * (1 - bluer), self.green * factor, self.blue * factor * (1 + bluer)
        return Paint(red, green, blue, *self[3:])


Painter = Callable[[Rng], Paint]


def one_of(rng: Rng, *painters: Painter) -> Paint:
    return rng.choice(painters)(rng)


def pale(rng: Rng) -> Paint:
    hue = rng.uniform(0.07, 0.18) if rng.chance(0.8) else rng.random()
    return Paint(*hsv_to_rgb(hue, 0.25 * rng.random() ** 1.6, rng.uniform(0.66, 0.92)), rng.scale(0.004, 0.03))


def white(rng: Rng) -> Paint:
    return Paint(*hsv_to_rgb(rng.random(), rng.uniform(0, 0.04), rng.uniform(0.78, 0.97)), 0.01)


def grey(rng: Rng) -> Paint:
    return Paint(*hsv_to_rgb(rng.uniform(0.05, 0.65), rng.uniform(0, 0.2), rng.uniform(0.3, 0.7)))


def dark(rng: Rng) -> Paint:
    return Paint(*hsv_to_rgb(rng.random(), 0.3 * rng.random() ** 2, rng.scale(0.09, 0.33)), rng.scale(0.04, 0.3), 0.2)


def wood(rng: Rng) -> Paint:
    value = rng.uniform(0.62, 0.9) if rng.chance(0.55) else rng.uniform(0.22, 0.62)
    colour = hsv_to_rgb(rng.uniform(0.035, 0.07) + 0.05 * value, rng.uniform(0.25, 0.62), value)
    return Paint(*colour, rng.scale(0.02, 0.1), rng.scale(0.1, 0.8), 0.15)


def coloured(rng: Rng) -> Paint:
    return Paint(*hsv_to_rgb(rng.random(), 0.1 + 0.7 * rng.random() ** 1.5, rng.uniform(0.25, 0.85)))


def printed(rng: Rng) -> Paint:
    """Posters, the spines of books, packaging."""
    pattern = rng.uniform(0.08, 0.5), rng.scale(0.06, 0.4), rng.uniform(0.1, 0.6)
    return Paint(*one_of(rng, coloured, pale, grey, wood, white)[:3], *pattern, speckle=rng.uniform(0, 0.3))


def cloth(rng: Rng) -> Paint:
    pattern = rng.scale(0.02, 0.25), rng.scale(0.06, 0.5), rng.uniform(0, 0.4)
    return Paint(*one_of(rng, coloured, dark, dark, grey, pale, wood)[:3], *pattern, lumps=rng.scale(0.0005, 0.007))


def veneer(rng: Rng) -> Paint:
    return one_of(rng, wood, wood, wood, wood, wood, white, pale, dark, grey)


def metal(rng: Rng) -> Paint:
    return one_of(rng, dark, dark, grey, pale)


def anything(rng: Rng) -> Paint:
    return one_of(rng, dark, dark, grey, white, pale, wood, coloured, printed, printed)


def flooring(rng: Rng) -> Paint:
    paint = one_of(rng, grey, grey, grey, grey, wood, wood, pale, pale, dark, cloth)
    return Paint(
        *paint[:3], rng.scale(0.015, 0.16), rng.scale(0.06, 1), rng.uniform(0, 0.3), speckle=rng.scale(0.005, 0.08)
    )


def plaster(rng: Rng, home: bool) -> Paint:
    """Paint, or now and then paper, tiles, bricks or panelling."""
    paint = pale(rng) if rng.chance(0.72 if home else 0.93) else one_of(rng, coloured, wood, wood, grey)
    if rng.chance(0.2 if home else 0.05):
        return paint._replace(grain=rng.scale(0.03, 0.18), grain_size=rng.scale(0.06, 0.5), motley=0.15)
    return paint._replace(grain=rng.scale(0.002, 0.02))


def lamplight(rng: Rng) -> Paint:
    return Paint(1, 1, rng.uniform(0.85, 1), 0.08, 0.3, glow=1) if rng.chance(0.7) else pale(rng)


def outdoors(rng: Rng) -> Paint:
    """A pane, which shows the day or the night and sends back little."""
    paint = one_of(rng, white, white, white, grey, grey, dark).times(1.15, rng.uniform(-0.03, 0.18))
    cover = rng.choice([0, rng.random(), rng.uniform(0.5, 1), 1, 1])
    pattern = rng.uniform(0.08, 0.45), rng.scale(0.15, 0.9), 0.15
    return Paint(*paint[:3], *pattern, glow=1, cover=cover, lumps=rng.scale(0.0005, 0.025), speckle=rng.uniform(0, 0.2))
