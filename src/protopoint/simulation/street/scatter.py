"""Stands clutter in a finished street: those of the catalogue, and members of random families."""

import math

from protopoint.simulation.assets import catalogue
from protopoint.simulation.assets.catalogue import CATALOGUE, Item
from protopoint.simulation.rng import Rng
from protopoint.simulation.street.districts import District
from protopoint.simulation.street.place import Place
from protopoint.simulation.street.spots import BACKED, Spots
from protopoint.simulation.world import Plot
from protopoint.vocabulary.object_kinds import FAMILIES

_FAMILY_SIZES = 0.25, 3.0  # metres
_FAMILY_SETTINGS = {"lane": 3, "road": 1, "kerb": 0.7, "sidewalk": 2.5, "grass": 2, "wall": 2, "car": 0.8, "pole": 0.5,
                    "thing": 1}  # fmt: skip
_GROUP_SIZES = {1: 10, 2: 3, 3: 1.5, 5: 0.7}


def scatter(place: Place, district: District, spots: Spots, view: float) -> None:
    """Each thing that it places adds spots of the setting "thing". `view` is the scanner's, in degrees."""
    rng, in_view = place.rng, (view / 360) ** 0.6
    spots["thing"] = []
    for _ in rng.times((8 + 2 * district.life) * in_view * _plenty(rng)):
        _add_named(place, spots)
    for _ in rng.times(14 * in_view * _plenty(rng)):
        _add_family(place, spots)


def _plenty(rng: Rng) -> float:
    """Some streets are nearly bare."""
    return rng.uniform(0, 0.2) if rng.chance(0.12) else rng.uniform(0.7, 1.4)


def _add_named(place: Place, spots: Spots) -> None:
    rng = place.rng
    kind = rng.pick({name: entry.weight for name, entry in CATALOGUE.items()})
    entry = CATALOGUE[kind]
    count = 1 if rng.chance(0.35) else rng.randint(1, entry.most)
    items = [catalogue.draw(rng, kind)] * count if entry.tidy else [catalogue.draw(rng, kind) for _ in range(count)]
    plots = _add_group(place, spots, dict(entry.settings), items, rng.scale(*entry.gap), entry.tidy)
    if kind == "table":
        chair = catalogue.draw(rng, "chair")
        for side in (side for plot in plots for side in plot.sides()):
            if rng.chance(0.6):
                _stand(place, chair, side.part(0, -chair.b - rng.uniform(0, 0.2), chair.a, chair.b, rng.gauss(0, 0.2)))


def _add_family(place: Place, spots: Spots) -> None:
    rng = place.rng
    family = rng.randrange(FAMILIES)
    items = catalogue.members(rng, family, _FAMILY_SIZES, rng.pick(_GROUP_SIZES))
    _add_group(place, spots, _FAMILY_SETTINGS, items, rng.scale(0.02, 2.5), tidy=rng.chance(0.4))


def _add_group(
    place: Place, spots: Spots, settings: dict[str, float], items: list[Item], gap: float, tidy: bool
) -> list[Plot]:
    """Tries a few spots. Returns the plots of the items that found room."""
    rng = place.rng
    settings = {name: weight for name, weight in settings.items() if spots[name]}
    for _ in range(4 if settings else 0):
        setting = rng.pick(settings)
        pair = rng.choices(spots[setting], k=2)
        spot = max(pair, key=lambda at: place.remoteness(at.x, at.y))  # lines of sight crowd near the scanner
        if setting in BACKED or setting == "thing":
            plots = _row(rng, spot, items, gap, behind=rng.scale(0.01, 0.35))
        elif tidy:
            plots = _row(rng, spot._replace(heading=spot.heading + rng.gauss(0, 0.08)), items, gap)
        else:
            plots = _huddle(rng, spot, items, gap)
        placed = [plot for item, plot in zip(items, plots, strict=True) if _stand(place, item, plot)]
        if placed:
            spots["thing"] += [side.part(0, 0, 0, 0, math.pi) for plot in placed for side in plot.sides()]
            return placed
    return []


def _row(rng: Rng, spot: Plot, items: list[Item], gap: float, behind: float | None = None) -> list[Plot]:
    """Along the spot's heading. `behind` is the room between their backs and what backs the spot."""
    plots, way, u = [], rng.sign(), -items[0].a
    for item in items:
        v = 0.0 if behind is None else item.b + behind
        plots.append(spot.part(way * (u + item.a), v + 0.05 * gap * rng.random(), item.a, item.b, rng.gauss(0, 0.05)))
        u += 2 * item.a + gap * rng.uniform(0.8, 1.2)
    return plots


def _huddle(rng: Rng, spot: Plot, items: list[Item], gap: float) -> list[Plot]:
    """At any heading, each beside one of those before it."""
    plots = [spot.part(0, 0, items[0].a, items[0].b, rng.angle())]
    for item in items[1:]:
        side = rng.choice(list(rng.choice(plots).sides()))
        plots.append(side.part(rng.uniform(-side.a, side.a), -item.b - gap, item.a, item.b, rng.gauss(0, 0.3)))
    return plots


def _stand(place: Place, item: Item, plot: Plot) -> bool:
    """Builds it, if the ground is free and even, and it wouldn't hide much of the street from the scanner."""
    reach = max(plot.a, plot.b)
    if not place.holds(plot) or place.remoteness(plot.x, plot.y) < 2 + 3 * reach:
        return False
    low, high = place.span(place.height, plot)
    core = plot._replace(a=max(plot.a - 0.06, 0.09), b=max(plot.b - 0.06, 0.09))  # so that things may touch
    if high - low > 0.15 + 0.2 * reach or not place.take(core):
        return False
    item.stand(place, plot)
    return True
