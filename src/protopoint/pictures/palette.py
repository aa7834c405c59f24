"""Colours that stay apart under red-green colour blindness, by lightness as well as hue."""

from collections.abc import Iterator

import numpy as np

from protopoint.vocabulary.classes import UNSEEN, ClassSet

Colour = tuple[int, int, int]

UNKNOWN: Colour = (196, 0, 255)
NO_CLASS: Colour = (150, 150, 150)
BACKDROP: Colour = (222, 222, 222)  # points that are there only for context
RIGHT: Colour = (190, 220, 240)
WRONG: Colour = (200, 20, 40)
PAPER: Colour = (250, 249, 246)
INK: Colour = (38, 42, 48)

_ASPRS: dict[int, Colour] = {
    2: (228, 218, 196),  # ground
    3: (214, 226, 110),  # low, medium and high vegetation
    4: (126, 190, 140),
    5: (44, 130, 96),
    6: (232, 120, 48),  # building
    9: (130, 196, 238),  # water
    17: (74, 80, 112),  # bridge deck
}
_BARK: Colour = (150, 50, 20)
# In the order of use. From the eighth on, each is the farthest from all before it, in any colour vision.
_OTHERS: tuple[Colour, ...] = (
    (86, 180, 233), (230, 159, 0), (228, 218, 196), (0, 140, 105), (150, 50, 20),
    (40, 60, 120), (240, 228, 66), (50, 35, 215), (80, 200, 95), (170, 245, 125),
    (230, 65, 65), (125, 65, 170), (20, 140, 200), (140, 245, 245), (95, 20, 65),
    (35, 215, 35), (35, 215, 155), (170, 125, 20), (80, 95, 215), (170, 35, 80),
)  # fmt: skip


def class_colours(classes: ClassSet) -> np.ndarray:
    """(C, 3) uint8. ASPRS classes have fixed, natural colours, and no two classes have the same."""
    fixed = [_ASPRS.get(code) if classes.asprs else None for code in classes.codes]
    if classes.asprs and classes.trees:  # ASPRS has no code for stems
        stems = classes.names.index(classes.trees[0])
        fixed[stems] = fixed[stems] or _BARK
    taken = np.array([colour for colour in fixed if colour] + [UNKNOWN])
    spare = _spare_colours(taken)
    return np.array([colour or next(spare) for colour in fixed], np.uint8)


def _spare_colours(taken: np.ndarray) -> Iterator[Colour]:
    """The chosen ones that are unlike those taken; and then, again and again, the farthest from all so far."""
    chosen = [colour for colour in _OTHERS if np.linalg.norm(taken - colour, axis=1).min() > 70]
    yield from chosen
    grid = np.mgrid[30:256:20, 30:256:20, 30:256:20].reshape(3, -1).T
    used = np.vstack([taken, *chosen, NO_CLASS, INK, PAPER])
    gaps = np.linalg.norm(grid[:, None] - used, axis=2).min(axis=1)
    while True:
        colour = grid[gaps.argmax()]
        gaps = np.minimum(gaps, np.linalg.norm(grid - colour, axis=1))
        yield tuple(colour.tolist())


def index_colours(classes: ClassSet) -> np.ndarray:
    """A table for what `classes.encode` gives: UNSEEN (-2) finds UNKNOWN, and IGNORED (-1) finds NO_CLASS."""
    return np.vstack([class_colours(classes), UNKNOWN, NO_CLASS]).astype(np.uint8)


def label_colours(codes: np.ndarray, classes: ClassSet) -> np.ndarray:
    """(N, 3) uint8 for a result's labels: a class's colour, UNKNOWN, or NO_CLASS for any other code."""
    return index_colours(classes)[np.where(codes == classes.unknown_code, UNSEEN, classes.encode(codes))]


def object_colours(instance: np.ndarray, none: Colour = NO_CLASS) -> np.ndarray:
    """(N, 3) uint8; `none` for id 0."""
    table = np.array([*_OTHERS, none], np.uint8)
    return table[np.where(instance > 0, instance % len(_OTHERS), len(_OTHERS))]


def hex_colour(colour: Colour | np.ndarray) -> str:
    return "#" + bytes(map(int, colour)).hex()
