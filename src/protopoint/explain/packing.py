"""Exemplars as the arrays of a model file. Each is compressed by itself, and unpacked only when it is asked for."""

import lzma
from collections.abc import Sequence
from typing import Any

import numpy as np

from protopoint.explain.exemplars import Exemplar, grid_step

_CODEC: dict[str, Any] = {
    "format": lzma.FORMAT_RAW,
    "filters": [{"id": lzma.FILTER_LZMA2, "dict_size": 2**16, "lc": 0, "pb": 0}],
}


def pack(exemplars: Sequence[Exemplar]) -> dict[str, np.ndarray]:
    if isinstance(exemplars, PackedExemplars):
        return exemplars.arrays
    patches = [_compressed(one) for one in exemplars]
    return {
        "sizes": np.array([len(one.xyz) for one in exemplars], np.int32),
        "steps": np.array([grid_step(one.xyz) for one in exemplars], np.float32),
        "patches": np.frombuffer(bytearray().join(patches), np.uint8),
        "bounds": np.cumsum([0, *map(len, patches)], dtype=np.int32),
        "digest": np.array([list(one.digest.encode().ljust(64)) for one in exemplars], np.uint8),
        "point": np.array([one.point for one in exemplars], np.int64),
    }


def _compressed(exemplar: Exemplar) -> bytes:
    """A row of bytes for each column. Neighbours in a row are alike, so only their differences are kept."""
    cells = np.rint(exemplar.xyz / grid_step(exemplar.xyz)).astype(np.int8)
    rows = [exemplar.same_class.astype(np.uint8), *cells.view(np.uint8).T]
    if exemplar.rgb is not None:
        red, green, blue = exemplar.rgb.T
        rows += [green, red - green, blue - green]
    return lzma.compress(np.diff(rows, prepend=np.uint8(0)).tobytes(), **_CODEC)


class PackedExemplars(Sequence[Exemplar]):
    """`class_names` has an entry for each prototype."""

    def __init__(self, arrays: dict[str, np.ndarray], class_names: Sequence[str]) -> None:
        if len(arrays["sizes"]) != len(class_names):
            raise ValueError("each prototype needs one exemplar")
        self.arrays, self._class_names = arrays, class_names

    def __len__(self) -> int:
        return len(self._class_names)

    def __getitem__(self, number: Any) -> Any:
        number = range(len(self))[number]
        if isinstance(number, range):
            return [self[one] for one in number]
        name, size = self._class_names[number], self.arrays["sizes"][number]
        if not size:
            return Exemplar.missing(name)
        xyz, rgb, same_class = self._plain(number) if "xyz" in self.arrays else self._decompressed(number)
        digest = bytes(self.arrays["digest"][number]).decode().strip()
        return Exemplar(name, xyz, rgb, same_class, digest, int(self.arrays["point"][number]))

    def _decompressed(self, number: int) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        start, stop = self.arrays["bounds"][number : number + 2]
        content = lzma.decompress(self.arrays["patches"][start:stop].tobytes(), **_CODEC)
        differences = np.frombuffer(content, np.uint8).reshape(-1, self.arrays["sizes"][number])
        rows = differences.cumsum(axis=1, dtype=np.uint8)
        xyz = rows[1:4].view(np.int8).T * self.arrays["steps"][number]
        rgb = None
        if len(rows) > 4:
            green, more_red, more_blue = rows[4:]
            rgb = np.column_stack([green + more_red, green, green + more_blue])
        return xyz, rgb, rows[0] > 0

    def _plain(self, number: int) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        """Older files hold the points of all their patches as they are, end to end."""
        sizes = self.arrays["sizes"]
        rows = slice(sizes[:number].sum(), sizes[: number + 1].sum())
        xyz, rgb, same_class = (self.arrays[name][rows] for name in ("xyz", "rgb", "same_class"))
        return xyz.astype(np.float32), rgb if rgb.any() else None, same_class
