"""The training points behind the prototypes, each with a small patch around it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from protopoint.pictures.palette import BACKDROP, INK, Colour
from protopoint.pictures.render import render
from protopoint.vocabulary.points import Points

PATCH_POINTS = 384
PATCH_RADIUS = 14  # voxels
_SURROUNDINGS = 0.2  # of an object's longest side
Origin = tuple[str, int]  # an exemplar's `digest` and `point`


@dataclass(frozen=True, eq=False)
class Exemplar:
    class_name: str
    xyz: np.ndarray  # (P, 3) float32 metres from the exemplar, which comes first; empty if training had none
    rgb: np.ndarray | None  # (P, 3) uint8
    same_class: np.ndarray  # (P,) bool
    digest: str = ""  # of the file that it is from
    point: int = -1  # its index there

    @staticmethod
    def cut(
        class_name: str, points: Points, same_class: np.ndarray, row: int, voxel_size: float, origin: Origin = ("", -1)
    ) -> "Exemplar":
        """The patch around `points[row]`, thinned more towards its rim."""
        radius, centre = PATCH_RADIUS * voxel_size, points.xyz[row]
        near = np.flatnonzero(np.abs(points.xyz[:, 0] - centre[0]) < radius)
        offsets = points.xyz[near] - centre
        distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        inside = (distances < radius) & (near != row)
        priority = (distances[inside] + radius) * np.random.default_rng(0).random(inside.sum())
        rows = np.append(row, near[inside][np.argsort(priority)[: PATCH_POINTS - 1]])
        rgb = None if points.colour is None else points.colour[rows]
        return Exemplar(class_name, (points.xyz[rows] - centre).astype(np.float32), rgb, same_class[rows], *origin)

    @staticmethod
    def of_object(
        class_name: str, points: Points, is_own: np.ndarray, digest: str = "", file_rows: np.ndarray | None = None
    ) -> "Exemplar":
        """A whole object and a little of what is around it, from the point that is nearest to its middle."""
        own, rng = np.flatnonzero(is_own), np.random.default_rng(0)
        low, high = points.xyz[own].min(axis=0), points.xyz[own].max(axis=0)
        middle = own[np.square(points.xyz[own] - (low + high) / 2).sum(axis=1).argmin()]
        margin = _SURROUNDINGS * (high - low).max()
        around = np.flatnonzero(((points.xyz > low - margin) & (points.xyz < high + margin)).all(axis=1) & ~is_own)
        around = rng.permutation(around)[: PATCH_POINTS // 5]
        rows = np.concatenate([[middle], rng.permutation(own[own != middle])[: PATCH_POINTS - 1 - len(around)], around])
        xyz = (points.xyz[rows] - points.xyz[middle]).astype(np.float32)
        rgb = None if points.colour is None else points.colour[rows]
        return Exemplar(class_name, xyz, rgb, is_own[rows], digest, -1 if file_rows is None else int(file_rows[middle]))

    def colours(self, class_colour: Colour | np.ndarray, grey: Colour = BACKDROP) -> np.ndarray:
        """(P, 3) uint8: its own class in colour, the rest in grey."""
        own = class_colour if self.rgb is None else self.rgb
        return np.where(self.same_class[:, None], own, grey).astype(np.uint8)

    def draw(self, class_colour: Colour | np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """With a pin on the exemplar itself."""
        pin = np.linspace(0, [0, 0, 0.5 * np.abs(self.xyz).max(initial=0)], 24)
        colours = np.vstack([self.colours(class_colour), np.full(pin.shape, INK, np.uint8)])
        return render(np.vstack([self.xyz, pin]), colours, size)

    def as_dict(self) -> dict[str, Any]:
        patch = {"xyz": self.xyz.astype(float).round(4), "rgb": self.rgb, "same_class": self.same_class}
        lists = {name: None if values is None else values.tolist() for name, values in patch.items()}
        return {"class": self.class_name, "digest": self.digest, "point": self.point, **lists}

    @staticmethod
    def missing(class_name: str) -> "Exemplar":
        return Exemplar(class_name, np.zeros((0, 3), np.float32), None, np.zeros(0, bool))


def sharing_note(private_file: Path | None) -> str:
    """For whoever has just saved a model."""
    note = "The model file holds no points of your scans."
    if private_file:
        note += f" Their patches, which explain and teach use, are in {private_file.name}; share the model without it."
    return note


def pack(exemplars: Sequence[Exemplar]) -> dict[str, np.ndarray]:
    colours = [np.zeros(one.xyz.shape, np.uint8) if one.rgb is None else one.rgb for one in exemplars]
    return {
        "sizes": np.array([len(one.xyz) for one in exemplars], np.int32),
        "xyz": np.concatenate([one.xyz for one in exemplars]).astype(np.float16),
        "rgb": np.concatenate(colours),
        "same_class": np.concatenate([one.same_class for one in exemplars]),
        "digest": np.array([list(one.digest.encode().ljust(64)) for one in exemplars], np.uint8),
        "point": np.array([one.point for one in exemplars], np.int64),
    }


def unpack(arrays: dict[str, np.ndarray], class_names: Sequence[str]) -> list[Exemplar]:
    """`class_names` has an entry for each prototype."""
    patches = (np.split(arrays[name], np.cumsum(arrays["sizes"])[:-1]) for name in ("xyz", "rgb", "same_class"))
    digests = (bytes(digest).decode().strip() for digest in arrays["digest"])
    return [
        Exemplar(name, xyz.astype(np.float32), rgb if rgb.any() else None, same, *origin)
        for name, xyz, rgb, same, *origin in zip(class_names, *patches, digests, arrays["point"].tolist(), strict=True)
    ]
