"""What a model sees of a cloud: metres with z up, and the attributes in one form."""

from dataclasses import dataclass, replace

import numpy as np

from protopoint.cloud import PointCloud
from protopoint.threads import kernel

ATTRIBUTES = ("colour", "intensity", "returns")


@dataclass(frozen=True)
class Points:
    xyz: np.ndarray  # (N, 3) float64
    colour: np.ndarray | None = None  # (N, 3) uint8
    intensity: np.ndarray | None = None  # (N,) float32, on any scale from 0
    returns: np.ndarray | None = None  # (N,) uint8: bit 0, an echo came before; bit 1, one came after

    @staticmethod
    def of(cloud: PointCloud, attributes: tuple[str, ...] = ATTRIBUTES) -> "Points":
        echoes = cloud.returns() if "returns" in attributes else None
        return Points(
            cloud.metres(),
            cloud.colour() if "colour" in attributes else None,
            cloud.brightness() if "intensity" in attributes else None,
            None if echoes is None else (echoes[0] > 1) + np.uint8(2) * (echoes[0] < echoes[1]),
        )

    def __len__(self) -> int:
        return len(self.xyz)

    @property
    def attributes(self) -> tuple[str, ...]:
        return tuple(name for name in ATTRIBUTES if getattr(self, name) is not None)

    def take(self, rows: np.ndarray) -> "Points":
        return Points(**{name: getattr(self, name).take(rows, axis=0) for name in ("xyz", *self.attributes)})

    def only(self, attributes: tuple[str, ...]) -> "Points":
        absent: dict = {name: None for name in ATTRIBUTES if name not in attributes}
        return replace(self, **absent)

    def moved(self, matrix: np.ndarray, shift: np.ndarray) -> "Points":
        """At xyz @ matrix + shift."""
        xyz = _times(self.xyz, matrix)
        xyz += shift
        return replace(self, xyz=xyz)


def turning(angle: float) -> np.ndarray:
    """The matrix of a turn about z."""
    return np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0], [0, 0, 1]])


@kernel
def _times(xyz: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """xyz @ matrix, without waking BLAS's threads."""
    out = np.empty_like(xyz)
    for i in range(len(xyz)):
        for axis in range(3):
            out[i, axis] = xyz[i, 0] * matrix[0, axis] + xyz[i, 1] * matrix[1, axis] + xyz[i, 2] * matrix[2, axis]
    return out
