"""Members of families of random shapes, which stand for all the things that have no builder."""

from collections.abc import Callable
from functools import partial

from protopoint.simulation.assets.families import Part, footprint, member
from protopoint.simulation.indoor import paints
from protopoint.simulation.indoor.paints import Paint
from protopoint.simulation.indoor.room import Room
from protopoint.simulation.indoor.solids import CLUTTER, QUARTER, Place, Span
from protopoint.simulation.rng import Rng
from protopoint.simulation.world import Rounded
from protopoint.vocabulary.object_kinds import FAMILIES, FIRST_FAMILY

# A family keeps to floors or to tops, so that one kind has one size.
_ON_FLOORS, _FLOOR_SIZES = range(FAMILIES // 2), (0.22, 1.45)
_ON_TOPS, _TOP_SIZES = range(FAMILIES // 2, FAMILIES), (0.13, 0.55)


def scatter(room: Room, amount: float) -> None:
    rng = room.rng
    if rng.chance(0.1):
        return
    for _ in rng.times(amount * min(0.55 * room.area**0.5, 3)):
        _group(rng, rng.choice(_ON_FLOORS), _FLOOR_SIZES, room.on_floor)
    areas = [top.wide * top.deep for top in room.tops]
    for _ in rng.times(min(1.2 * sum(areas), 3)):
        top = rng.choices(room.tops, areas)[0]
        _group(rng, rng.choice(_ON_TOPS), _TOP_SIZES, partial(room.on_top, top))


def _group(rng: Rng, family: int, sizes: Span, find: Callable[[float, float, float], Place | None]) -> None:
    """Up to three members side by side, often touching, in the space that `find` gives."""
    members = [member(family, rng, sizes) for _ in range(rng.pick({1: 6, 2: 3, 3: 1}))]
    turned = rng.chance(0.3)
    reaches = [footprint(parts) for parts in members]
    widths = [2 * (y if turned else x) + rng.choice([0, rng.uniform(0, 0.15)]) for x, y, _ in reaches]
    deep = max(2 * (x if turned else y) for x, y, _ in reaches)
    high = max(z for _, _, z in reaches)
    row = find(sum(widths), deep, high)
    while not row and len(members) > 1:
        del members[-1], widths[-1]
        row = find(sum(widths), deep, high)
    if not row:
        return
    left = -sum(widths) / 2
    for parts, wide in zip(members, widths, strict=True):
        turn = (turned + rng.choice([0, 2])) * QUARTER + rng.gauss(0, 0.12)
        _build(row.at(left + wide / 2, turn=turn), family, parts)
        left += wide


def _palette(rng: Rng) -> list[Paint]:
    """A paint for each of three tones. Most things are of one colour, and some are soft."""
    lumps = rng.scale(0.003, 0.02) * rng.chance(0.35)
    main = paints.one_of(rng, paints.anything, paints.anything, paints.cloth)
    others = [main if rng.chance(0.5) else paints.anything(rng) for _ in range(2)]
    return [paint._replace(lumps=lumps) for paint in (main, *others)]


def _build(place: Place, family: int, parts: list[Part]) -> None:
    rng, place = place.rng, place.new(CLUTTER, FIRST_FAMILY + family)
    palette = _palette(Rng(f"palette {family}") if rng.chance(0.7) else rng)
    shade = rng.uniform(0.85, 1.15)
    for part in parts:
        centre = place.point(*part.centre)
        turns = place.heading + part.heading, part.pitch, part.roll
        place.interior.solids.append(Rounded(CLUTTER, place.instance, 1, *centre, *part.halves, *part.radii, *turns))
        place.interior.paints.append(palette[part.tone % len(palette)].times(shade))
