"""What surfaces look like."""

from collections.abc import Callable
from colorsys import hsv_to_rgb
from typing import NamedTuple

from protopoint.simulation.dice import Dice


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


Painter = Callable[[Dice], Paint]


def one_of(dice: Dice, *painters: Painter) -> Paint:
    return dice.choice(painters)(dice)


def pale(dice: Dice) -> Paint:
    hue = dice.uniform(0.07, 0.18) if dice.chance(0.8) else dice.random()
    return Paint(*hsv_to_rgb(hue, 0.25 * dice.random() ** 1.6, dice.uniform(0.66, 0.92)), dice.scale(0.004, 0.03))


def white(dice: Dice) -> Paint:
    return Paint(*hsv_to_rgb(dice.random(), dice.uniform(0, 0.04), dice.uniform(0.78, 0.97)), 0.01)


def grey(dice: Dice) -> Paint:
    return Paint(*hsv_to_rgb(dice.uniform(0.05, 0.65), dice.uniform(0, 0.2), dice.uniform(0.3, 0.7)))


def dark(dice: Dice) -> Paint:
    return Paint(
        *hsv_to_rgb(dice.random(), 0.3 * dice.random() ** 2, dice.scale(0.09, 0.33)), dice.scale(0.04, 0.3), 0.2
    )


def wood(dice: Dice) -> Paint:
    value = dice.uniform(0.62, 0.9) if dice.chance(0.55) else dice.uniform(0.22, 0.62)
    colour = hsv_to_rgb(dice.uniform(0.035, 0.07) + 0.05 * value, dice.uniform(0.25, 0.62), value)
    return Paint(*colour, dice.scale(0.02, 0.1), dice.scale(0.1, 0.8), 0.15)


def coloured(dice: Dice) -> Paint:
    return Paint(*hsv_to_rgb(dice.random(), 0.1 + 0.7 * dice.random() ** 1.5, dice.uniform(0.25, 0.85)))


def printed(dice: Dice) -> Paint:
    """Posters, the spines of books, packaging."""
    pattern = dice.uniform(0.08, 0.5), dice.scale(0.06, 0.4), dice.uniform(0.1, 0.6)
    return Paint(*one_of(dice, coloured, pale, grey, wood, white)[:3], *pattern, speckle=dice.uniform(0, 0.3))


def cloth(dice: Dice) -> Paint:
    pattern = dice.scale(0.02, 0.25), dice.scale(0.06, 0.5), dice.uniform(0, 0.4)
    return Paint(*one_of(dice, coloured, dark, dark, grey, pale, wood)[:3], *pattern, lumps=dice.scale(0.0005, 0.007))


def veneer(dice: Dice) -> Paint:
    return one_of(dice, wood, wood, wood, wood, wood, white, pale, dark, grey)


def metal(dice: Dice) -> Paint:
    return one_of(dice, dark, dark, grey, pale)


def anything(dice: Dice) -> Paint:
    return one_of(dice, dark, dark, grey, white, pale, wood, coloured, printed, printed)


def flooring(dice: Dice) -> Paint:
    paint = one_of(dice, grey, grey, grey, grey, wood, wood, pale, pale, dark, cloth)
    return Paint(
        *paint[:3], dice.scale(0.015, 0.16), dice.scale(0.06, 1), dice.uniform(0, 0.3), speckle=dice.scale(0.005, 0.08)
    )


def plaster(dice: Dice, home: bool) -> Paint:
    """Paint, or now and then paper, tiles, bricks or panelling."""
    paint = pale(dice) if dice.chance(0.72 if home else 0.93) else one_of(dice, coloured, wood, wood, grey)
    if dice.chance(0.2 if home else 0.05):
        return paint._replace(grain=dice.scale(0.03, 0.18), grain_size=dice.scale(0.06, 0.5), motley=0.15)
    return paint._replace(grain=dice.scale(0.002, 0.02))


def lamplight(dice: Dice) -> Paint:
    return Paint(1, 1, dice.uniform(0.85, 1), 0.08, 0.3, glow=1) if dice.chance(0.7) else pale(dice)


def outdoors(dice: Dice) -> Paint:
    """A pane, which shows the day or the night and sends back little."""
    paint = one_of(dice, white, white, white, grey, grey, dark).times(1.15, dice.uniform(-0.03, 0.18))
    cover = dice.choice([0, dice.random(), dice.uniform(0.5, 1), 1, 1])
    pattern = dice.uniform(0.08, 0.45), dice.scale(0.15, 0.9), 0.15
    return Paint(
        *paint[:3], *pattern, glow=1, cover=cover, lumps=dice.scale(0.0005, 0.025), speckle=dice.uniform(0, 0.2)
    )
