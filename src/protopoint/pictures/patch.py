"""The small patch of points around an exemplar."""

from typing import Protocol

import numpy as np

from protopoint.pictures.palette import BACKDROP, INK, Colour
from protopoint.pictures.render import render


class Patch(Protocol):
    @property
    def class_name(self) -> str: ...
    @property
    def xyz(self) -> np.ndarray: ...  # (P, 3) metres, with the exemplar at 0
    @property
    def rgb(self) -> np.ndarray | None: ...
    @property
    def same_class(self) -> np.ndarray: ...


def patch_colours(patch: Patch, class_colour: Colour | np.ndarray, grey: Colour = BACKDROP) -> np.ndarray:
    """(P, 3) uint8: its own class in colour, the rest in grey."""
    own = class_colour if patch.rgb is None else patch.rgb
    return np.where(patch.same_class[:, None], own, grey).astype(np.uint8)


def draw_patch(patch: Patch, class_colour: Colour | np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """With a pin on the exemplar itself."""
    pin = np.linspace(0, [0, 0, 0.5 * np.abs(patch.xyz).max(initial=0)], 24)
    colours = np.vstack([patch_colours(patch, class_colour), np.full(pin.shape, INK, np.uint8)])
    return render(np.vstack([patch.xyz, pin]), colours, size)
