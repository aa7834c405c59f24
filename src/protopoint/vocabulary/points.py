"""What a model sees of a cloud: metres with z up, and the attributes in one form."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from protopoint.support.threads import kernel
from protopoint.vocabulary.cloud import PointCloud

Attribute = Literal["colour", "intensity", "returns"]
ATTRIBUTES: tuple[str, ...] = get_args(Attribute)


@dataclass(frozen=True)
class Points:
    xyz: np.ndarray  # (N, 3) float64
    colour: np.ndarray | None = None  # (N, 3) uint8
    intensity: np.ndarray | None = None  # (N,) float32, on any scale from 0
    returns: np.ndarray | None = None  # (N,) uint8: bit 0, an echo came before; bit 1, one came after
    surround: np.ndarray | None = None  # (M, 3): the lowest points far around, for a network that sees wide context

    @staticmethod
    def of(cloud: PointCloud, attributes: tuple[str, ...] = ATTRIBUTES) -> "Points":
        echoes = cloud.returns() if "returns" in attributes else None
        return Points(
            cloud.positions(),
            cloud.colour() if "colour" in attributes else None,
            cloud.brightness() if "intensity" in attributes else None,
            None if echoes is None else (echoes[0] > 1) + np.uint8(2) * (echoes[0] < echoes[1]),
        )

    def __len__(self) -> int:
        return len(self.xyz)

    @property
    def attributes(self) -> tuple[str, ...]:
        return tuple(name for name in ATTRIBUTES if getattr(self, name) is not None)

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """The arrays that have a row for each point."""
        return {name: values for name in ("xyz", *ATTRIBUTES) if (values := getattr(self, name)) is not None}

    def take(self, rows: np.ndarray) -> "Points":
        return replace(self, **{name: values.take(rows, axis=0) for name, values in self.columns.items()})

    def only(self, attributes: tuple[str, ...]) -> "Points":
        absent: dict = {name: None for name in ATTRIBUTES if name not in attributes}
        return replace(self, **absent)

    def moved(self, matrix: np.ndarray, shift: np.ndarray) -> "Points":
        """At xyz @ matrix + shift."""
        surround = None if self.surround is None else _transformed(self.surround, matrix, shift)
        return replace(self, xyz=_transformed(self.xyz, matrix, shift), surround=surround)


def turning(angle: float) -> np.ndarray:
    """The matrix of a turn about z."""
    return np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0], [0, 0, 1]])


@kernel
def _transformed(xyz: np.ndarray, matrix: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Without waking BLAS's threads."""
    out = np.empty_like(xyz)
    for i in range(len(xyz)):
        for axis in range(3):
            out[i, axis] = xyz[i, 0] * matrix[0, axis] + xyz[i, 1] * matrix[1, axis] + xyz[i, 2] * matrix[2, axis]
            out[i, axis] += shift[axis]
    return out
