"""Kinds of wood, and where their trees stand."""

from typing import NamedTuple

import numpy as np

from protopoint.simulation.assets.branching import HABITS, Form, Tree
from protopoint.simulation.codes import Codes
from protopoint.simulation.forest import floor
from protopoint.simulation.rng import Range, Rng
from protopoint.simulation.world import World

WOOD = 64
_MOST_TREES = 0.25  # in a square metre
_OVERHANG = 1.0  # metres outside the plot, from where trees reach in


class Wood(World):
    codes = Codes(trunk=WOOD)

    def __init__(self, size: float, rng: Rng) -> None:
        super().__init__(size, 0.08, rng, cell=0.6)
        self.diameters = [0.0]  # of each object id
        self.stems: list[tuple[float, float]] = []
        self.top = 2.0  # the height of its tallest tree

    def plant(self, form: Form, x: float, y: float, height: float) -> None:
        self.diameters.append(Tree(self, form, self.new_id(form.name)).grow(x, y, height))
        self.stems.append((x, y))
        self.top = max(self.top, height)


class Stand(NamedTuple):
    weight: float
    species: tuple[str, ...]
    height: Range  # of the canopy
    mixed: int = 1  # species, at most
    uneven: Range = (0.05, 0.25)  # how much the heights differ
    saplings: float = 0.3  # for each tree of the canopy, on average
    in_rows: bool = False
    is_one_tree: bool = False
    size: Range = (7, 17)
    blades: float = 0.0  # the chance that broad leaves are built one by one, which only a few trees can afford


_BROAD = "rainforest", "broadleaf"
STANDS = {
    "plantation": Stand(1.6, ("pine", "pine", "spruce", "poplar", "gum"), (7, 28), 1, (0.03, 0.15), 0.05, True),
    "conifers": Stand(2.2, ("pine", "spruce"), (9, 38), 3, saplings=0.7),
    "broadleaves": Stand(1.6, ("broadleaf", "broadleaf", "poplar", "gum"), (9, 32), 2, saplings=0.7),
    "winter": Stand(0.7, ("leafless", "leafless", "leafless", "spruce"), (9, 32), 2, saplings=0.7),
    "mixed": Stand(1.5, ("pine", "spruce", "broadleaf", "leafless", "poplar"), (10, 32), 4, (0.15, 0.4), 1.0),
    "rainforest": Stand(0.9, ("rainforest", "rainforest", "broadleaf"), (18, 42), 4, (0.2, 0.45), 2.5),
    "grove": Stand(1.0, (*_BROAD, "gum", "poplar"), (7, 25), 2, size=(5, 7), blades=0.8),
    "scrub": Stand(0.5, ("scrub", "young conifer", "broadleaf"), (4, 9), 2, size=(6, 12)),
    "one tree": Stand(1.5, (*HABITS, *2 * _BROAD), (6, 36), is_one_tree=True, size=(12, 18), blades=0.6),
}


def build(wood: Wood, stand: Stand) -> None:
    rng = wood.rng
    floor.shape_land(wood)
    height, uneven = rng.scale(*stand.height), rng.uniform(*stand.uneven)
    forms = [Form.draw(rng.choice(stand.species), rng) for _ in range(rng.randint(1, stand.mixed))]
    if rng.chance(stand.blades):
        forms = [form._replace(blade=rng.scale(0.04, 0.16) * HABITS[form.name].has_twigs) for form in forms]
    if rng.chance(0.35 if stand.in_rows else 0.1):
        forms = [form if HABITS[form.name].has_twigs else _unpruned(form, rng) for form in forms]
    if stand.is_one_tree:
        return wood.plant(forms[0], wood.size / 2, wood.size / 2, height)

    apart = max(height**0.7 * rng.scale(0.4, 0.9), _MOST_TREES**-0.5, min(wood.size, 20) / 5.5)
    places = _rows(wood, apart) if stand.in_rows else _scattered(wood, apart)
    for x, y in places:
        wood.plant(rng.choice(forms), x, y, max(height * min(rng.lognormvariate(0, uneven), 1.3), 3.5))
    young = Form.draw(rng.choice(["young conifer", "broadleaf", "poplar", forms[0].name]), rng)
    young = young._replace(spray=min(young.spray, 0.3))
    for _ in rng.times(stand.saplings * len(places) * rng.uniform(0, 1.5)):
        x, y = rng.uniform(0, wood.size), rng.uniform(0, wood.size)
        wood.plant(young, x, y, rng.scale(3.5, max(0.45 * height, 4)))
    floor.cover(wood)


def _unpruned(form: Form, rng: Rng) -> Form:
    """Grown in a crowd: dead boughs all the way up, under a thin crown."""
    form = form._replace(dead_boughs=rng.uniform(4, 14), dead_length=rng.uniform(0.9, 2.2), rise=rng.uniform(0, 1.0))
    return form._replace(bole=rng.uniform(0.45, 0.7), density=rng.scale(0.15, 0.8))


def _rows(wood: Wood, apart: float) -> np.ndarray:
    rng, middle = wood.rng, wood.size / 2
    field, oblong = wood.anywhere(wood.size, wood.size, edge=0.4), rng.uniform(1, 1.4)
    places = np.column_stack(field.at(*field.rows(apart / oblong, apart * oblong)))
    places += rng.many.normal(0, rng.uniform(0.03, 0.4), places.shape)
    inside = np.abs(places - middle).max(axis=1) < middle + _OVERHANG
    return places[inside & (rng.many.random(len(places)) < rng.uniform(0.75, 1))]


def _scattered(wood: Wood, apart: float) -> np.ndarray:
    """Most keep their distance, but a few stand in pairs."""
    rng, places = wood.rng, [np.full(2, wood.size * wood.rng.uniform(0.3, 0.7))]
    for place in rng.many.uniform(-_OVERHANG, wood.size + _OVERHANG, (round(((wood.size + 2) / apart) ** 2), 2)):
        if np.linalg.norm(places - place, axis=1).min() > (0.5 if rng.chance(0.3) else 0.4 * apart):
            places.append(place)
            if rng.chance(0.06):
                places.append(place + rng.uniform(0.5, 1) * np.array([rng.sign(), rng.uniform(-1, 1)]))
    return np.array(places)
