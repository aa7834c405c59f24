"""What a run remembers, in a hidden folder of its own, so that a rerun can carry on."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import takewhile
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from filelock import FileLock, Timeout

from protopoint.errors import FileError
from protopoint.io.atomic import whole_file
from protopoint.products.cells import FileCells
from protopoint.survey.plan import FilePair
from protopoint.survey.summary import Tally

if TYPE_CHECKING:
    import polars as pl

FOLDER = ".protopoint"
_TEMPORARY = f"{FOLDER}-part"  # ends the name of a ledger that no rerun will use
_SCRATCH = "scratch"  # in a ledger, while a run lasts


def stamp(path: Path) -> list[int] | None:
    """Changes whenever the file does."""
    if not path.exists():
        return None
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def unlimited(path: PureWindowsPath) -> str:
    """An absolute path in the form that Windows doesn't limit to 260 characters."""
    text = str(path)
    if text.startswith("\\\\?\\"):
        return text
    return f"\\\\?\\UNC{text[1:]}" if text.startswith("\\\\") else f"\\\\?\\{text}"


@dataclass(frozen=True)
class RecordFolder:
    """Named notes and arrays in one folder, each whole or absent."""

    folder: Path
    durable: bool  # they must be whole after a power cut too

    def note(self, name: str) -> Any:
        try:
            return json.loads((self.folder / f"{name}.json").read_bytes())
        except (OSError, ValueError):
            return None

    def set_note(self, name: str, value: Any) -> None:
        with self._writing(f"{name}.json") as file:
            file.write(json.dumps(value, default=sorted).encode())

    def drop_note(self, name: str) -> None:
        (self.folder / f"{name}.json").unlink(missing_ok=True)

    def has(self, name: str) -> bool:
        return (self.folder / f"{name}.arrays").is_file()

    def arrays(self, name: str) -> dict[str, Any]:
        with (self.folder / f"{name}.arrays").open("rb") as file:
            return {key: np.load(file) for key in np.load(file).tolist()}

    def set_arrays(self, name: str, arrays: dict[str, Any]) -> None:
        """Their names and then each array, as .npy end to end. An .npz takes several times as long to read."""
        with self._writing(f"{name}.arrays") as file:
            for values in (list(arrays), *arrays.values()):
                np.save(file, values)

    def clear(self) -> None:
        if self.folder.exists():
            shutil.rmtree(self.folder)

    @contextmanager
    def _writing(self, name: str) -> Iterator[BinaryIO]:
        draft = self.folder / f"{secrets.token_hex(4)}.part"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                yield file
                file.flush()
                if self.durable:
                    os.fsync(file.fileno())
            draft.replace(self.folder / name)
        except OSError as error:
            raise FileError(f"{self.folder}: can't be written: {error.strerror or error}") from None
        finally:
            with suppress(OSError):
                draft.unlink()


@dataclass(frozen=True)
class Ledger(RecordFolder):
    fingerprint: str  # of the job

    @property
    def is_temporary(self) -> bool:
        """That of a run on one file, which has nothing to carry on from."""
        return not self.durable

    @property
    def scratch(self) -> Path:
        return self.folder / _SCRATCH

    @property
    def has_density(self) -> bool:
        return (self.note("density") or [None])[0] == self.fingerprint

    def settle_density(self, density: float) -> float:
        """The first that this job was given, so that the cells of all its files are on one lattice."""
        if not self.has_density:
            self.set_note("density", [self.fingerprint, density])
        return self.note("density")[1]

    def last_id(self) -> int:
        """Of the objects of all its files, also those of other runs."""
        tables = (RecordFolder(path.parent, self.durable).arrays("ids") for path in self.folder.glob("*/ids.arrays"))
        return max((int(table["ids"].max(initial=0)) for table in tables), default=0)


@dataclass(frozen=True)
class FileRecord(RecordFolder):
    """One file's record."""

    item: FilePair
    origin: list[Any]  # the job's fingerprint and the input's stamp
    overwrite: bool

    @staticmethod
    def of(item: FilePair, ledger: Ledger, overwrite: bool) -> FileRecord:
        name = hashlib.sha256(item.name.encode(errors="surrogateescape")).hexdigest()[:24]
        return FileRecord(ledger.folder / name, ledger.durable, item, [ledger.fingerprint, stamp(item.path)], overwrite)

    @property
    def cells(self) -> FileCells:
        """What the terrain and the rasters need of it. They stay, for a rerun and for neighbours that come later."""
        return FileCells(self.folder.name, RecordFolder(self.folder / "cells", self.durable))

    @property
    def terrain_cache(self) -> RecordFolder:
        return RecordFolder(self.folder.parent / _SCRATCH / "terrain", durable=False)

    @property
    def current(self) -> bool:
        return self.note("origin") == self.origin

    @property
    def finished(self) -> bool:
        receipt = self.note("receipt")
        return self.current and receipt is not None and receipt["output"] == stamp(self.item.output)

    def objects(self) -> pl.DataFrame:
        import polars as pl

        return pl.read_ipc((self.folder / "objects.arrow").read_bytes())

    def set_objects(self, parts: pl.DataFrame) -> None:
        with self._writing("objects.arrow") as file:
            parts.write_ipc(file)

    def begin(self) -> None:
        self.clear()
        self.set_note("origin", self.origin)

    def check_unchanged(self) -> None:
        if stamp(self.item.path) != self.origin[1]:
            raise FileError(f"{self.item.path}: changed while it was being segmented")

    def draft(self) -> Path:
        """Where to write the output. What a killed attempt left there goes."""
        if not self.durable:
            return self.item.output
        RecordFolder(self.folder / "draft", durable=False).clear()
        return self.folder / "draft" / self.item.output.name

    def abandon(self, why: str) -> str:
        """After a failure: keeps only what a rerun can use, and gives the reason in the user's terms."""
        why = why.replace(str(self.draft()), str(self.item.output))
        if not self.has("ids"):
            self.clear()
        return why

    def deliver(self, draft: Path, tally: Tally, shares_ids: bool) -> None:
        """The receipt comes first, so that no kill leaves an output that a rerun doesn't know."""
        receipt = {"output": stamp(draft), "tally": asdict(tally), "shares_ids": shares_ids}
        if draft == self.item.output or not draft.exists():  # it is in place, or the run writes no points
            self.set_note("receipt", receipt)
            return
        for beside in set(draft.parent.iterdir()) - {draft}:  # such as LAS's waveforms
            with whole_file(self.item.output.with_name(beside.name), overwrite=True) as hidden:
                shutil.move(beside, hidden)
        with whole_file(self.item.output, self.overwrite) as hidden:
            self.set_note("receipt", receipt)
            shutil.move(draft, hidden)
        draft.parent.rmdir()


@contextmanager
def open_ledger(folder: Path, fingerprint: str, durable: bool = True) -> Iterator[Ledger]:
    """For one run at a time. The lock dies with the process. A folder that ends up with no record is removed."""
    shown = folder.parent
    made = list(takewhile(lambda parent: not parent.exists(), folder.parents))
    if sys.platform == "win32":
        folder = Path(unlimited(PureWindowsPath(os.path.abspath(folder))))  # noqa: PTH100
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = FileLock(folder / "lock", timeout=0).acquire()
    except Timeout:
        raise FileError(f"{shown}: another run is writing to this folder; wait for it, or choose another") from None
    except OSError as error:
        raise FileError(f"{shown}: can't be written: {error.strerror}") from None
    ledger, is_kept = Ledger(folder, durable, fingerprint), True
    try:
        with held:
            try:
                shutil.rmtree(ledger.scratch, ignore_errors=True)
                ledger.scratch.mkdir(exist_ok=True)
                yield ledger
            finally:
                shutil.rmtree(ledger.scratch, ignore_errors=True)
                is_kept = durable and any(folder.glob("*/"))
    finally:
        if not is_kept:
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):
                for parent in made:
                    parent.rmdir()


@contextmanager
def temporary_ledger(beside: Path) -> Iterator[Ledger]:
    """It goes when the run ends. Those that killed runs left in the same folder go now."""
    for scratch in beside.parent.glob(f".*{_TEMPORARY}/{_SCRATCH}"):
        with suppress(OSError):  # as is filelock's Timeout
            FileLock(scratch.with_name("lock"), timeout=0).acquire().lock.release()
            shutil.rmtree(scratch.parent)
    with open_ledger(beside.with_name(f".{secrets.token_hex(4)}{_TEMPORARY}"), "", durable=False) as ledger:
        yield ledger
