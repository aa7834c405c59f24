"""Which journal is a scan's. It goes by the points, so the scan may be renamed, converted or given another header."""

import glob
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from protopoint.io.columns import blocks
from protopoint.viewer.baseline import Origin
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.kept import earlier_fields

_DIGITS = 8  # of a digest, in a name
_ANY_DIGEST = "[0-9a-f]" * _DIGITS


def digest_of(cloud: PointCloud, with_labels: bool) -> str:
    """Of the positions in their order. Stored journals are named by it, so it must never change."""
    digest = hashlib.sha256()
    for block in blocks(len(cloud)):
        # Another LAS offset changes a coordinate's last bits. No decimal scale puts one near the edge of these cells.
        cells = np.floor(np.nan_to_num(cloud.xyz[block], posinf=0, neginf=0) * 10_000 + 1 / 3)
        digest.update(cells.astype("<f8", copy=False).data)
    if with_labels and cloud.label is not None:
        for block in blocks(len(cloud)):
            digest.update(cloud.label[block].astype("<i8").data)
    return digest.hexdigest()


@dataclass(frozen=True)
class JournalFiles:
    """A journal is NAME.DIGEST.ORIGIN.journal, where the name is only for people."""

    folder: Path
    name: str
    digest: str
    origin: Origin
    file_digest: str

    @staticmethod
    def of(cloud: PointCloud, folder: Path, name: str, origin: Origin, file_digest: str) -> "JournalFiles":
        # A scan and the clouds that were saved from it have the same points, and each has work of its own.
        with_labels = origin == "file" or bool(earlier_fields(cloud))
        return JournalFiles(folder, name[:50], digest_of(cloud, with_labels)[:_DIGITS], origin, file_digest[:_DIGITS])

    @property
    def own(self) -> Path:
        """It may not exist yet."""
        return self._found(self.folder, self._ending) or self.folder / f"{self.name}{self._ending}"

    @property
    def older(self) -> Path | None:
        """That of an earlier release, which was named by the file's bytes and served every origin."""
        return self._found(self.folder, self._older_ending)

    def hints(self, other_folders: Iterable[Path]) -> list[str]:
        """For a scan that opens with no work: where the work that the user may expect is."""
        hints = []
        for path in sorted(self.folder.glob(f"{glob.escape(self.name)}.{_ANY_DIGEST}.*journal")):
            if path in (self.own, self.older) or path.suffix != ".journal":
                continue
            origin = path.stem.rpartition(".")[2]
            if origin != self.origin and len(origin) != _DIGITS:
                hints.append(f"Your work with --labels {origin} is kept apart, in {path}.")
            else:
                hints.append(
                    f"{path} is for a file of this name with other content. "
                    f"If that had these points in this order, rename the journal to {self.own.name} to carry on."
                )
        for folder in sorted({folder.resolve() for folder in other_folders} - {self.folder.resolve()}):
            if found := self._found(folder, self._ending) or self._found(folder, self._older_ending):
                hints.append(f"You have worked on this scan in {found}. Give -o {folder} to carry on.")
        return hints

    @property
    def _ending(self) -> str:
        return f".{self.digest}.{self.origin}.journal"

    @property
    def _older_ending(self) -> str:
        return f".{self.file_digest}.journal"

    def _found(self, folder: Path, ending: str) -> Path | None:
        """Of several, the one with this scan's name, or else the latest."""
        paths = [path for path in folder.glob(f"*{ending}") if path.is_file()]
        return max(paths, key=lambda path: (path.name == self.name + ending, path.stat().st_mtime), default=None)
