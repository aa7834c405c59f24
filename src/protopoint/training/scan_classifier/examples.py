"""What the classifier learns from: each scene's variations, in random poses."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.spatial.transform import Rotation

from protopoint.model.classifier.features import features_of
from protopoint.model.classifier.patches import LEVEL, Patches
from protopoint.model.classifier.sample import FEWEST_SAMPLED, SIZE
from protopoint.model.classifier.scores import KINDS, TILTING
from protopoint.simulation.rng import Rng
from protopoint.training.scan_classifier.made_up import (
    bare_lot,
    bare_room,
    bare_street,
    lone_object,
    no_place,
    rock_face,
)
from protopoint.training.scan_classifier.scenes import Scene
from protopoint.training.scan_classifier.variations import VARIATIONS
from protopoint.vocabulary import frame
from protopoint.vocabulary.points import turning

NO_KIND = -1
_AXES = {"z": 80, "y": 10, "-y": 3, "-z": 3, "x": 1.5, "-x": 1.5}
_SWEEP_AXES = _AXES | {"-z": 10}  # scanners are often hung upside down


class Example(NamedTuple):
    features: ndarray  # (D, F) in metres
    ups: ndarray  # (D, 3)
    is_right: ndarray  # (D,)
    kind: int


def examples_of(kind: str, scene: Scene, count: int, seed: int) -> Iterator[Example]:
    rng = Rng(f"examples {kind} {seed}")
    for _ in range(count):
        varied, called = _drawn(kind, scene, rng)
        if len(varied) >= FEWEST_SAMPLED:
            yield _posed(varied, NO_KIND if called is None else KINDS.index(called), rng)


def bare_examples(count: int) -> Iterator[Example]:
    """So many of each kind of place with nothing in it, which the simulator never makes."""
    rng = Rng("bare examples")
    for kind, make in {"aerial": bare_lot, "street": bare_street, "indoor": bare_room}.items():
        for _ in range(count):
            yield _posed(make(rng), KINDS.index(kind), rng)


def _drawn(kind: str, scene: Scene, rng: Rng) -> tuple[Scene, str | None]:
    """A variation of the scene, or now and then something made up; with its kind."""
    if kind == "indoor" and rng.chance(0.16):
        return (bare_room(rng), kind) if rng.chance(0.12) else (no_place(rng, scene), None)
    if kind == "street" and rng.chance(0.05):
        return lone_object(rng, scene) if rng.chance(0.6) else rock_face(rng), None
    return VARIATIONS[kind](scene, rng)


def _posed(scene: Scene, kind: int, rng: Rng) -> Example:
    may_tilt = kind == NO_KIND or TILTING[kind]
    tilt = rng.pick({rng.uniform(0, 2.5): 68, rng.scale(LEVEL, 40): 28, rng.uniform(40, 60): 4}) if may_tilt else 0
    heading = turning(rng.angle() if rng.chance(0.5) else rng.randrange(4) * math.pi / 2) * [1, rng.sign(), 1]
    hinge = turning(rng.angle() if rng.chance(0.6) else rng.randrange(4) * math.pi / 2)[0]
    axes = _SWEEP_AXES if kind == KINDS.index("street") else _AXES
    to_axis = frame.scale_and_turn(np.eye(3), frame.Units(), rng.pick(axes)).T
    pose = heading @ Rotation.from_rotvec(hinge * tilt, degrees=True).as_matrix() @ to_axis

    xyz = scene.xyz[:SIZE] @ pose
    patches = Patches.of(xyz)
    ups = patches.directions()
    errors = np.degrees(np.arccos((ups @ pose[2]).clip(-1, 1)))
    is_right = ups @ to_axis[2] == 1 if tilt < LEVEL else errors <= errors.min() + 1
    features = features_of(patches, round(len(scene) * scene.weight), ups)
    return Example(features.astype(np.float16), ups.astype(np.float32), is_right, kind)
