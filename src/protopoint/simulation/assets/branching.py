"""Trees as they look from close by: crooked stems, boughs, branches and twigs, with sprays of leaves at their ends."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.simulation.assets.thing import FULL, LEAVES, ROUGH
from protopoint.simulation.assets.trees import SPECIES, crown_radius
from protopoint.simulation.rng import Range, Rng
from protopoint.simulation.world import Crown, Rod, Rounded, Values, World

_UP = np.array([0.0, 0.0, 1.0])
_THINNEST = 0.003  # a twig's radius, in metres
_MOST_BLADES = 14  # in a spray
_LEAFY = 0.01  # a thinner twig that bears leaves counts as foliage


class Habit(NamedTuple):
    """How a species branches. Its outline is in `trees.SPECIES`."""

    rise: Range  # of a bough where it leaves the stem, in degrees
    boughs: Range  # in a metre of the crown's height
    spray: Range  # a spray's radius, in metres
    flatness: Range  # a spray's height, as a share of its width
    forks: float  # the chance that the stem divides
    crook: Range = (0.01, 0.07)  # how much the stem wanders
    has_twigs: bool = False


HABITS = {
    "spruce": Habit((-30, 20), (3, 7), (0.15, 0.45), (0.2, 0.8), 0.04, (0.002, 0.015)),
    "young conifer": Habit((-10, 35), (5, 10), (0.1, 0.3), (0.3, 1.0), 0.04, (0.002, 0.025)),
    "pine": Habit((-10, 50), (2, 6), (0.15, 0.45), (0.4, 1.3), 0.1, (0.003, 0.03)),
    "broadleaf": Habit((10, 60), (1.2, 3.5), (0.2, 0.6), (0.25, 1.0), 0.5, has_twigs=True),
    "leafless": Habit((15, 65), (1.3, 3.5), (0.2, 0.6), (0.6, 1.2), 0.5, has_twigs=True),
    "poplar": Habit((40, 70), (1.5, 3.5), (0.2, 0.5), (0.7, 1.8), 0.2, (0.005, 0.04)),
    "rainforest": Habit((15, 60), (1.2, 3), (0.25, 0.7), (0.3, 0.9), 0.7, (0.005, 0.04), has_twigs=True),
    "gum": Habit((35, 70), (1.2, 3), (0.25, 0.6), (0.7, 1.6), 0.7, has_twigs=True),
    "scrub": Habit((10, 65), (2, 5), (0.12, 0.4), (0.4, 1.2), 0.8, (0.04, 0.14)),
}


class Form(NamedTuple):
    """What the trees of one species share in one wood."""

    name: str
    spread: float
    bole: float
    waist: float
    taper: float
    rise: float  # radians
    lift: float  # how far a bough bends up along its length, or down
    boughs: float
    dead_boughs: float  # in a metre of the bare stem
    dead_length: float
    spray: float
    flatness: float
    density: float  # of a spray; 0 for no leaves
    gaps: float
    leafy_share: float  # of a branch, at its outer end
    crook: float
    slenderness: float  # height over diameter
    lean: float
    flare: float
    sleeves: float  # the radius of needles or small leaves that clothe its twigs, in place of sprays; or 0
    creepers: float  # the chance that a tree is hung with them
    blade: float = 0.0  # half the length of a leaf, where each is built by itself; or 0

    @staticmethod
    def draw(name: str, rng: Rng) -> "Form":
        species, habit = SPECIES[name], HABITS[name]
        is_bare = name == "leafless" and rng.chance(0.7)
        return Form(
            name=name,
            spread=rng.uniform(*species.spread) * rng.uniform(0.7, 1.1),
            bole=rng.uniform(*species.bole),
            waist=rng.uniform(*species.waist),
            taper=max(rng.uniform(*species.taper), 0),
            rise=math.radians(rng.uniform(*habit.rise)),
            lift=rng.uniform(-0.5, 0.9),
            boughs=rng.scale(*habit.boughs),
            dead_boughs=rng.scale(0.1, 1) if habit.has_twigs else rng.scale(0.2, 12),
            dead_length=rng.scale(0.15, 1.8),
            spray=rng.scale(*habit.spray),
            flatness=rng.uniform(*habit.flatness),
            density=0.0 if is_bare else rng.scale(0.1, 0.6) if name == "leafless" else rng.scale(0.5, 16),
            gaps=rng.uniform(-2.5, 0.5),
            leafy_share=rng.choice([0.03, 0.4, 0.9]),
            crook=rng.scale(*habit.crook),
            slenderness=rng.scale(38, 125),
            lean=rng.scale(0.01, 0.09),
            flare=rng.uniform(1.1, 1.9),
            sleeves=rng.scale(0.015, 0.09) * rng.chance(0.15 if habit.has_twigs else 0.4),
            creepers=rng.choice([0.1, 0.7]) if name == "rainforest" else 0.06,
        )


class Shoots(NamedTuple):
    """Crooked lines of wood, all with as many joints."""

    joints: ndarray  # (shoots, joints, 3)
    radii: ndarray  # (shoots, joints)
    length: ndarray

    def ends(self) -> tuple[ndarray, ndarray, ndarray, ndarray, ndarray, ndarray]:
        """The x, y and z at which each piece starts, and those at which it stops."""
        x, y, z = np.moveaxis(self.joints, 2, 0)
        return x[:, :-1], y[:, :-1], z[:, :-1], x[:, 1:], y[:, 1:], z[:, 1:]

    def at(self, shoot: ndarray, share: ndarray) -> tuple[ndarray, ndarray, ndarray]:
        """The place, direction and radius at this share of the length of each of these shoots."""
        along = np.clip(share, 0, 0.999) * (self.joints.shape[1] - 1)
        joint = along.astype(int)
        start, step = self.joints[shoot, joint], self.joints[shoot, joint + 1] - self.joints[shoot, joint]
        return start + (along - joint)[:, None] * step, _unit(step), self.radii[shoot, joint]


class Tree:
    """Built into the world by `grow`. With an `instance` of 0 it is a shrub or a sapling, and no object."""

    def __init__(self, world: World, form: Form, instance: int) -> None:
        self.world, self.form, self.instance = world, form, instance
        self.rng, self.many = world.rng, world.rng.many
        self.is_dead, self.has_creepers = self.rng.chance(0.04), self.rng.chance(form.creepers)

    def grow(self, x: float, y: float, height: float) -> float:
        """Returns the stem's diameter at breast height."""
        rng, form = self.rng, self.form
        radius = 0.5 * height / form.slenderness * (height / 20) ** 0.2 * rng.lognormvariate(0, 0.18)
        foot = np.array([x, y, self.world.ground(x, y) - 0.15])
        lean = rng.uniform(0.1, 0.4) if rng.chance(0.04) else form.lean
        direction = _UP + np.append(self.many.normal(0, lean, 2), 0)
        bole = min(form.bole * rng.lognormvariate(0, 0.2), 0.85)
        pieces = int(np.clip(1.2 * height, 5, 30))
        stem = self.shoots(foot[None], direction[None], np.array([0.97 * height]), radius, pieces, form.crook, lean)
        self.add_wood(stem)
        self._flare(foot, radius)

        reach = crown_radius(form.spread, height) * rng.lognormvariate(0, 0.15)
        stems = [(stem, bole)]
        if rng.chance(HABITS[form.name].forks):
            stems += [self._fork(stem, bole, reach) for _ in range(rng.choice([1, 1, 2, 3]))]
        for leader, bare in stems:
            self._crown(leader, bare, reach / len(stems) ** 0.35, form.boughs / len(stems) ** 0.5)
        self._dead_boughs(stem, bole)
        if self.has_creepers and height > 6:
            self._ivy(stem, radius)
        return 2 * float(stem.at(np.array([0]), np.array([1.45 / stem.length[0]]))[2][0])

    def shoots(
        self,
        start: ndarray,
        direction: ndarray,
        length: ndarray,
        radius: Values,
        pieces: int,
        crook: float,
        lift: float,
    ) -> Shoots:
        along = np.linspace(0, 1, pieces + 1)
        kinks = self.many.normal(0, crook, (len(start), pieces, 3))
        steps = _unit(direction)[:, None] + 0.7 * kinks + 0.5 * kinks.cumsum(axis=1) + lift * along[:-1, None] * _UP
        steps = _unit(steps) * (length / pieces)[:, None, None]
        joints = np.concatenate([start[:, None], steps], axis=1).cumsum(axis=1)
        radii = np.reshape(radius, (-1, 1)) * (1 - 0.97 * along**1.35) * np.ones((len(start), 1))
        return Shoots(joints, np.maximum(radii, _THINNEST), length)

    def add_wood(self, shoots: Shoots, bears_leaves: bool = False, label: int | None = None) -> None:
        codes, radii = self.world.codes, shoots.radii[:, :-1]
        labels = np.where(bears_leaves & (radii < _LEAFY), codes.leaves, label or codes.trunk)
        self.world.add_many(Rod(labels, self.instance, 0.45, *shoots.ends(), radii, paint=ROUGH))

    def side_shoots(self, parents: Shoots, mean: float, share: float) -> Shoots:
        """About `mean` of them on the longest parents. Their length is about this `share` of their parent's."""
        counts = np.ceil(mean * np.minimum(parents.length / (5 * self.form.spray), 1) * 0.999).astype(int)
        parent = np.repeat(np.arange(len(counts)), counts)
        along = self.many.uniform(0.25, 1, len(parent))
        start, direction, radius = parents.at(parent, along)
        aside = self.many.normal(size=start.shape) * [1, 1, min(self.form.flatness, 1)]
        aside = _unit(aside - direction * (aside * direction).sum(axis=1, keepdims=True))
        length = parents.length[parent] * share * (1.3 - 0.8 * along) * self.many.uniform(0.6, 1.3, len(parent))
        return self.shoots(start, direction + 0.9 * aside, length, 0.55 * radius, 2, 0.2, 0.5 * self.form.lift)

    def _flare(self, foot: ndarray, radius: float) -> None:
        """The swelling at its foot, and for some, roots or buttresses."""
        world, flare = self.world, self.form.flare
        wide, half = flare * radius, min(0.2 + 1.2 * radius, 0.6)
        shape = foot[0], foot[1], foot[2] + half - 0.1, wide, wide, half, FULL, FULL
        world.add(Rounded(world.codes.trunk, self.instance, 0.45, *shape, taper=1 - 0.95 / flare, paint=ROUGH))
        if flare > 1.6 and radius > 0.12:
            for _ in range(self.rng.randint(3, 6)):
                turn, out = self.rng.angle(), radius * self.rng.uniform(2, 5)
                x, y = foot[0] + out * math.cos(turn), foot[1] + out * math.sin(turn)
                z = foot[2] + np.linspace(0.4, 1, 4) * min(3 * radius + 0.2, 1.3)
                ends = foot[0], foot[1], z, x, y, world.ground(x, y) - 0.1
                world.add_many(Rod(world.codes.trunk, self.instance, 0.45, *ends, 0.35 * radius, paint=ROUGH))

    def _fork(self, stem: Shoots, bole: float, reach: float) -> tuple[Shoots, float]:
        """A second stem, and the share of it that is bare."""
        rng, height = self.rng, stem.length[0]
        share = rng.uniform(0.08, 0.3) if rng.chance(0.15) else min(bole * rng.uniform(0.7, 1.3) + 0.05, 0.85)
        start, direction, radius = stem.at(np.array([0]), np.array([share]))
        length, turn = np.array([height * (1 - share) * rng.uniform(0.75, 1.05)]), rng.angle()
        aside = np.array([math.cos(turn), math.sin(turn), 0]) * min(rng.uniform(0.7, 1.6) * reach / length[0], 1.2)
        thickness = radius * rng.uniform(0.55, 0.9)
        fork = self.shoots(start, direction + aside, length, thickness, 10, self.form.crook + 0.05, 0.8)
        self.add_wood(fork)
        return fork, max((bole - share) / (1 - share), 0.25)

    def _around(self, rise: ndarray) -> ndarray:
        turn = self.many.uniform(0, math.tau, len(rise))
        return np.column_stack([np.cos(turn) * np.cos(rise), np.sin(turn) * np.cos(rise), np.sin(rise)])

    def _crown(self, stem: Shoots, bole: float, reach: float, boughs: float) -> None:
        form, many = self.form, self.many
        count = int(np.clip(boughs * stem.length[0] * (1 - bole), 9, 70))
        up = (np.arange(count) + many.random(count)) / count
        if not HABITS[form.name].has_twigs and self.rng.chance(0.6):
            up = np.ceil(up * count / 4) * 4 / (count + 3)  # in whorls
        start, _, radius = stem.at(np.zeros(count, int), bole + (1 - bole) * up)
        past_waist = np.where(up > form.waist, (up - form.waist) / (1 - form.waist), 0.7 * (1 - up / form.waist))
        outline = form.taper * (1 - past_waist) + (1 - form.taper) * np.sqrt(1 - np.minimum(past_waist, 1) ** 2)
        rise = np.minimum(form.rise + 0.45 * (up - 0.4) + many.normal(0, 0.15, count), 1.3)
        length = (0.1 + 0.9 * outline) * reach * many.uniform(0.55, 1.15, count) / np.maximum(np.cos(rise), 0.6)
        length = np.minimum(length, (1.08 - up) * (1 - bole) * stem.length[0] / np.maximum(np.sin(rise), 0.2) + 0.3)
        thickness = np.minimum(0.7 * radius, length * self.rng.uniform(0.005, 0.016))
        levels = [self.shoots(start, self._around(rise), length, thickness, 4, self.rng.uniform(0.06, 0.25), form.lift)]
        levels.append(self.side_shoots(levels[0], 5, 0.48))
        if HABITS[form.name].has_twigs:
            levels.append(self.side_shoots(levels[1], 3, 0.55))
        has_leaves = form.density > 0 and not self.is_dead
        for shoots in levels:
            self.add_wood(shoots, has_leaves and form.name != "leafless")
        if has_leaves and form.sleeves:
            for shoots in (levels[-1], self.side_shoots(levels[-1], 2, 0.7)):
                self._sleeves(shoots)
        elif has_leaves:
            self._sprays(np.concatenate([stem.joints[:, -1], levels[0].joints[:, -1]]))
            self._sprays(self._leafy_places(levels[-1]))
        if has_leaves and self.has_creepers:
            self._curtains(levels[0])

    def _leafy_places(self, shoots: Shoots) -> ndarray:
        counts = np.clip(self.form.leafy_share * shoots.length / self.form.spray, 1, 3).astype(int)
        shoot = np.repeat(np.arange(len(counts)), counts)
        return shoots.at(shoot, 1 - self.form.leafy_share * self.many.random(len(shoot)))[0]

    def _sleeves(self, twigs: Shoots) -> None:
        radii = self.form.sleeves * self.many.lognormal(0, 0.3, twigs.radii[:, 1:].shape)
        opacity = min(0.1 + 0.12 * self.form.density, 0.9)
        self.world.add_many(Rod(self.world.codes.leaves, self.instance, 0.35, *twigs.ends(), radii, opacity, LEAVES))

    def _curtains(self, boughs: Shoots) -> None:
        """Creepers that cling to the boughs, and hang from them."""
        count, many = self.rng.randint(4, 25), self.many
        held = boughs.at(many.integers(len(boughs.length), size=count), many.uniform(0.1, 1, count))[0]
        steps = many.normal([0, 0, -self.rng.uniform(0.05, 0.3)], 0.06, (10, count, 3))
        self._sprays((held + steps.cumsum(axis=0)).reshape(-1, 3), self.rng.uniform(0.08, 0.25) / self.form.spray)

    def _blades(self, places: ndarray, size: float) -> None:
        """Flat leaves, which a dense scan shows as small surfaces."""
        form, many = self.form, self.many
        spray = size * form.spray
        leaves = int(np.clip(0.25 * form.density * spray**3 / form.blade**2, 3, _MOST_BLADES))
        places = places.repeat(leaves, axis=0)
        x, y, z = (places + many.normal(0, 0.45 * spray, places.shape) * [1, 1, form.flatness]).T
        long = form.blade * many.lognormal(0, 0.25, len(places))
        wide, tilt = self.rng.uniform(0.3, 0.7) * long, self.rng.uniform(0.3, 1.2)
        heading, pitch, roll = many.normal(0, [[3.0], [tilt], [tilt]], (3, len(places)))
        shape = x, y, z, long, wide, 0.003, long, wide, 0.003, heading, pitch, roll
        self.world.add_many(Rounded(self.world.codes.leaves, self.instance, 0.35, *shape, paint=LEAVES))

    def _sprays(self, places: ndarray, size: float = 1.0) -> None:
        form, count = self.form, len(places)
        if form.blade:
            return self._blades(places, size)
        a, b, c = size * form.spray * self.many.lognormal(0, 0.2, (3, count))
        half, (x, y, z) = c * form.flatness, places.T
        outline = x, y, self.many.uniform(0, math.tau, count), a, b, z - half, 2 * half
        leaves = max(form.density, 0.1) * self.many.lognormal(0, 0.3, count), 0.5, 0.1, 0.2, form.gaps
        self.world.add_many(Crown(self.world.codes.leaves, self.instance, 0.35, *outline, *leaves, paint=LEAVES))

    def _dead_boughs(self, stem: Shoots, bole: float) -> None:
        form, many = self.form, self.many
        count = min(many.poisson(form.dead_boughs * bole * stem.length[0]), 120)
        up = many.random(count) ** 0.7
        start, _, radius = stem.at(np.zeros(count, int), bole * up)
        length = radius + min(form.dead_length, 0.12 * stem.length[0]) * (0.4 + up) * many.uniform(0.15, 1.2, count)
        direction = self._around(form.rise - 0.2 + many.normal(0, 0.25, count))
        boughs = self.shoots(start, direction, length, np.minimum(0.004 + 0.009 * length, 0.5 * radius), 3, 0.12, 0.0)
        self.add_wood(boughs)
        if form.dead_length > 0.9:
            self.add_wood(self.side_shoots(boughs, 2, 0.4))

    def _ivy(self, stem: Shoots, radius: float) -> None:
        """Or shoots that sprout from the stem."""
        count = self.rng.randint(5, 40)
        places = stem.at(np.zeros(count, int), self.many.uniform(0.02, self.rng.uniform(0.2, 0.7), count))[0]
        self._sprays(places + self.many.normal(0, radius + 0.05, places.shape), 0.7)


def _unit(vectors: ndarray) -> ndarray:
    return vectors / np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True) + 1e-12)
