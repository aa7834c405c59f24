"""What people leave about: each article's builder and size, and where it is found."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from protopoint.simulation.indoor import clutter, containers, devices, soft_goods
from protopoint.simulation.indoor.kinds import Kind
from protopoint.simulation.indoor.room import Room
from protopoint.simulation.indoor.solids import CLUTTER, Place, Span, about
from protopoint.simulation.rng import Rng


class Article(NamedTuple):
    build: Callable[[Place, float, float, float, Rng], None]
    wide: Span  # metres
    deep: Span
    high: Span
    twins: float = 0.0  # the chance of another beside it

    def size(self, rng: Rng) -> tuple[float, float, float]:
        """Its sides are mostly large or small together."""
        bulk = rng.random()
        wide, deep, high = (
            low * (top / low) ** (0.6 * bulk + 0.4 * rng.random()) for low, top in (self.wide, self.deep, self.high)
        )
        return wide, deep, high


ARTICLES = {
    Kind.BIN: Article(containers.open_bin, (0.22, 0.55), (0.18, 0.48), (0.24, 0.9), twins=0.35),
    Kind.LAUNDRY_BASKET: Article(containers.laundry_basket, (0.38, 0.7), (0.3, 0.5), (0.25, 0.75), twins=0.1),
    Kind.BOX: Article(containers.carton, (0.22, 0.75), (0.18, 0.55), (0.12, 0.55), twins=0.25),
    Kind.BOTTLE: Article(containers.bottle, (0.055, 0.13), (0.06, 0.13), (0.15, 0.38), twins=0.35),
    Kind.CUP: Article(containers.cup, (0.07, 0.11), (0.07, 0.11), (0.08, 0.17), twins=0.2),
    Kind.BOWL: Article(containers.bowl, (0.15, 0.34), (0.15, 0.34), (0.06, 0.15)),
    Kind.OTTOMAN: Article(soft_goods.ottoman, (0.36, 1.15), (0.33, 0.85), (0.28, 0.52), twins=0.35),
    Kind.BACKPACK: Article(soft_goods.backpack, (0.26, 0.42), (0.16, 0.32), (0.36, 0.6), twins=0.1),
    Kind.BAG: Article(soft_goods.bag, (0.24, 0.65), (0.12, 0.35), (0.22, 0.55), twins=0.15),
    Kind.SUITCASE: Article(soft_goods.suitcase, (0.33, 0.58), (0.19, 0.36), (0.45, 0.85), twins=0.2),
    Kind.SHOES: Article(soft_goods.shoes, (0.21, 0.3), (0.23, 0.33), (0.08, 0.24), twins=0.4),
    Kind.CLOTHES: Article(soft_goods.clothes, (0.35, 0.9), (0.3, 0.65), (0.08, 0.35)),
    Kind.TOWEL: Article(soft_goods.folded_towel, (0.22, 0.45), (0.16, 0.32), (0.05, 0.18), twins=0.2),
    Kind.KETTLE: Article(devices.kettle, (0.14, 0.22), (0.14, 0.22), (0.17, 0.3)),
    Kind.TOASTER: Article(devices.toaster, (0.24, 0.42), (0.15, 0.3), (0.16, 0.25)),
    Kind.COFFEE_MACHINE: Article(devices.coffee_machine, (0.16, 0.34), (0.22, 0.4), (0.26, 0.44)),
    Kind.MICROWAVE: Article(devices.microwave, (0.42, 0.62), (0.3, 0.44), (0.24, 0.36)),
    Kind.LAPTOP: Article(devices.laptop, (0.27, 0.42), (0.19, 0.29), (0.18, 0.28)),
    Kind.FAN: Article(devices.fan, (0.28, 0.52), (0.24, 0.42), (0.45, 1.4)),
    Kind.GUITAR: Article(devices.guitar, (0.3, 0.44), (0.25, 0.4), (0.9, 1.15), twins=0.1),
}

_ON_HOME_FLOORS = {
    Kind.BIN: 4, Kind.BOX: 3, Kind.BACKPACK: 2.5, Kind.BAG: 2, Kind.SHOES: 2, Kind.OTTOMAN: 1.5, Kind.CLOTHES: 1.5,
    Kind.SUITCASE: 1.2, Kind.LAUNDRY_BASKET: 1.2, Kind.FAN: 0.7, Kind.GUITAR: 0.5,
}  # fmt: skip
_ON_WORK_FLOORS = {
    Kind.BIN: 6, Kind.BOX: 5, Kind.BACKPACK: 2, Kind.BAG: 1.2, Kind.SUITCASE: 0.4, Kind.FAN: 0.3, Kind.OTTOMAN: 0.3,
}  # fmt: skip
_ON_TOPS: dict[Kind, dict[Kind, float]] = {  # by the top's use
    Kind.TABLE: {Kind.CUP: 2, Kind.BOTTLE: 2, Kind.BOWL: 1.5, Kind.LAPTOP: 1, Kind.BAG: 1, Kind.BOX: 1},
    Kind.DESK: {Kind.LAPTOP: 3, Kind.CUP: 2, Kind.BOTTLE: 2, Kind.BOX: 1, Kind.BAG: 0.7, Kind.BACKPACK: 0.5},
    Kind.SHELF: {Kind.BOX: 4, Kind.BOTTLE: 1.5, Kind.BAG: 1, Kind.BOWL: 1, Kind.CLOTHES: 0.5, Kind.MICROWAVE: 0.3},
    Kind.COUNTER: {
        Kind.KETTLE: 2, Kind.TOASTER: 2, Kind.COFFEE_MACHINE: 2, Kind.BOTTLE: 2.5, Kind.BOWL: 1.5, Kind.CUP: 1,
    },
    Kind.SINK: {Kind.BOTTLE: 4, Kind.CUP: 1.5, Kind.TOWEL: 1.5},
    Kind.BED: {Kind.CLOTHES: 3, Kind.BACKPACK: 1.5, Kind.BAG: 1, Kind.TOWEL: 1, Kind.LAPTOP: 0.7},
}  # fmt: skip


def _row(rng: Rng, kind: Kind, find: Callable[[float, float, float], Place | None], stack: float = 0) -> None:
    """An article and its twins, in the space that `find` gives. With the chance `stack`, each bears another."""
    article, seed = ARTICLES[kind], rng.getrandbits(32)
    wide, deep, high = article.size(rng)
    count = 1 + rng.chance(article.twins) * rng.choice([1, 1, 1, 2])
    layers = 1 + rng.chance(stack) * rng.randint(1, 2)
    pitch = wide + rng.scale(0.01, 0.12)
    if not (row := find(count * pitch, deep, layers * high)):
        return
    for n in range(count):
        for layer in range(layers):
            shrink = rng.uniform(0.7, 1) if layer else 1
            spot = row.at((n + 0.5 - count / 2) * pitch, 0, layer * high, rng.gauss(0, 0.3 / count**2))
            make = Rng(seed) if rng.chance(0.8) else rng
            article.build(spot.new(CLUTTER, kind), wide * shrink, deep * shrink, high, make)


def footstool(room: Room, place: Place) -> None:
    """In front of a seat, whose edge is at the place."""
    wide, deep, high = ARTICLES[Kind.OTTOMAN].size(room.rng)
    if room.claim(place, about(0, wide), (0, deep), (0, high)):
        make = Rng(room.seat_seed + 1)
        soft_goods.ottoman(place.at(y=deep / 2).new(CLUTTER, Kind.OTTOMAN), wide, deep, high, make)


def on_floor(room: Room, amount: float) -> None:
    rng = room.rng
    mean = amount * (0.25 + 0.3 * room.mess) * room.area**0.5 * (1 if room.home else 0.6)
    for _ in rng.times(mean):
        kind = rng.pick(_ON_HOME_FLOORS if room.home else _ON_WORK_FLOORS)
        _row(rng, kind, room.on_floor, stack=0.4 * (kind == Kind.BOX))


def on_tops(room: Room) -> None:
    rng = room.rng
    for top in room.tops:
        mean = 4.5 * room.mess * top.mess * top.wide * top.deep**0.5 * rng.random()
        for _ in rng.times(mean + (top.use == Kind.COUNTER)):
            if rng.chance(0.7 if top.use in (Kind.COUNTER, Kind.BED) else 0.35):
                _row(rng, rng.pick(_ON_TOPS[top.use]), partial(room.on_top, top))
                continue
            size = min(rng.scale(0.1, 0.45), top.wide, top.deep)
            if not (place := room.on_top(top, size, 0.8 * size, 0.6 * size)):
                continue
            if rng.chance(0.06):
                clutter.plant(place, 2 * size)
            else:
                clutter.oddment(place.at(turn=rng.gauss(0, 0.5)), size)
