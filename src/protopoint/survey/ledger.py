"""What an output folder remembers, in a hidden folder of its own, so that a rerun can carry on."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from protopoint.errors import FileError
from protopoint.io.atomic import whole_file
from protopoint.products.cells import FileCells
from protopoint.survey.plan import FilePair
from protopoint.survey.summary import Tally

FOLDER = ".protopoint"
TERRAIN = "terrain"  # in it, while a run lasts


def stamp(path: Path) -> list[int] | None:
    """Changes whenever the file does."""
    if not path.exists():
        return None
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


@dataclass(frozen=True)
class RecordFolder:
    """Named notes and arrays in one folder, each whole or absent."""

    folder: Path

    def note(self, name: str) -> Any:
        try:
            return json.loads((self.folder / f"{name}.json").read_bytes())
        except (OSError, ValueError):
            return None

    def set_note(self, name: str, value: Any) -> None:
        with whole_file(self.folder / f"{name}.json", overwrite=True) as draft:
            draft.write_text(json.dumps(value, default=sorted))

    def drop_note(self, name: str) -> None:
        (self.folder / f"{name}.json").unlink(missing_ok=True)

    def has(self, name: str) -> bool:
        return (self.folder / f"{name}.npz").is_file()

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        with np.load(self.folder / f"{name}.npz") as file:
            return dict(file)

    def set_arrays(self, name: str, arrays: dict[str, Any]) -> None:
        with whole_file(self.folder / f"{name}.npz", overwrite=True) as draft:
            np.savez(draft, **arrays)

    def clear(self) -> None:
        if self.folder.exists():
            shutil.rmtree(self.folder)


@dataclass(frozen=True)
class FileRecord(RecordFolder):
    """One file's record."""

    item: FilePair
    origin: list[Any]  # the job's fingerprint and the input's stamp
    overwrite: bool

    @staticmethod
    def of(item: FilePair, output: Path, fingerprint: str, overwrite: bool) -> "FileRecord":
        name = hashlib.sha256(item.name.encode(errors="surrogateescape")).hexdigest()[:24]
        return FileRecord(output / FOLDER / name, item, [fingerprint, stamp(item.path)], overwrite)

    @property
    def scratch(self) -> RecordFolder:
        """For what is needed only until the output is written."""
        return RecordFolder(self.folder / "scratch")

    @property
    def objects(self) -> Path:
        return self.folder / "objects.arrow"

    @property
    def cells(self) -> FileCells:
        """What the terrain and the rasters need of it. They stay, for a rerun and for neighbours that come later."""
        return FileCells(self.folder.name, RecordFolder(self.folder / "cells"))

    @property
    def terrain_cache(self) -> RecordFolder:
        return RecordFolder(self.folder.with_name(TERRAIN))

    @property
    def current(self) -> bool:
        return self.note("origin") == self.origin

    @property
    def finished(self) -> bool:
        receipt = self.note("receipt")
        return self.current and receipt is not None and receipt["output"] == stamp(self.item.output)

    def begin(self) -> None:
        self.clear()
        self.set_note("origin", self.origin)

    def draft(self) -> Path:
        """Where to write the output. What a killed attempt left there goes."""
        RecordFolder(self.scratch.folder / "draft").clear()
        return self.scratch.folder / "draft" / self.item.output.name

    def abandon(self, why: str) -> str:
        """After a failure: keeps only what a rerun can use, and gives the reason in the user's terms."""
        why = why.replace(str(self.draft()), str(self.item.output))
        if not self.has("pieces"):
            self.clear()
        return why

    def deliver(self, draft: Path, tally: Tally, shares_ids: bool) -> None:
        """The receipt comes first, so that no kill leaves an output that a rerun doesn't know."""
        draft.parent.mkdir(parents=True, exist_ok=True)
        if not draft.exists():  # a run that writes no points leaves an empty file, in a hidden folder
            draft.touch()
        with whole_file(self.item.output, self.overwrite) as hidden:
            self.set_note("receipt", {"output": stamp(draft), "tally": asdict(tally), "shares_ids": shares_ids})
            shutil.move(draft, hidden)
        self.scratch.clear()


@contextmanager
def open_ledger(output: Path) -> Iterator[RecordFolder]:
    """An output folder's records, for one run at a time. The lock dies with the process."""
    folder, is_new = output / FOLDER, not output.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = FileLock(folder / "lock", timeout=0).acquire()
    except Timeout:
        raise FileError(f"{output}: another run is writing to this folder; wait for it, or choose another") from None
    except OSError as error:
        raise FileError(f"{folder}: can't be written: {error.strerror}") from None
    with held:
        try:
            RecordFolder(folder / TERRAIN).clear()
            yield RecordFolder(folder)
        finally:
            shutil.rmtree(folder / TERRAIN, ignore_errors=True)
            if not any(folder.glob("*/")):  # no file has a record
                shutil.rmtree(folder, ignore_errors=True)
                if is_new:
                    with suppress(OSError):
                        output.rmdir()
