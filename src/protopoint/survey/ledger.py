"""What an output folder remembers, in a hidden folder of its own, so that a rerun can carry on."""

import hashlib
import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from protopoint.errors import FileError
from protopoint.io.atomic import check_free, whole_file
from protopoint.survey.plan import FilePair
from protopoint.survey.summary import Tally

FOLDER = ".protopoint"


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
    def current(self) -> bool:
        return self.note("origin") == self.origin

    @property
    def finished(self) -> bool:
        receipt = self.note("receipt")
        return self.current and receipt is not None and receipt["output"] == stamp(self.item.output)

    def check_free(self) -> None:
        if self.item.output.is_file() and not self.overwrite:
            raise FileError(
                f"{self.item.output}: already exists, and is not what this input, model and options gave;"
                " use --overwrite to replace it"
            )
        check_free(self.item.output, self.overwrite)

    def begin(self) -> None:
        self._drop_drafts()
        self.clear()
        self.set_note("origin", self.origin)

    def draft(self) -> Path:
        """Where to write the output. What a killed attempt left there goes."""
        self._drop_drafts()
        return self.scratch.folder / "draft" / self.item.output.name

    def _drop_drafts(self) -> None:
        RecordFolder(self.scratch.folder / "draft").clear()
        if (hidden := (self.note("receipt") or {}).get("hidden", "")).startswith("."):
            self.item.output.with_name(hidden).unlink(missing_ok=True)

    def abandon(self, why: str) -> str:
        """After a failure: keeps only what a rerun can use, and gives the reason in the user's terms."""
        why = why.replace(str(self.draft()), str(self.item.output))
        if not self.has("pieces"):
            self.clear()
        return why

    def deliver(self, draft: Path, tally: Tally, shares_ids: bool) -> None:
        """The receipt comes first, so that no kill leaves an output that a rerun doesn't know."""
        with whole_file(self.item.output, self.overwrite) as hidden:
            receipt = {"output": stamp(draft), "tally": asdict(tally), "shares_ids": shares_ids}
            self.set_note("receipt", receipt | {"hidden": hidden.name})
            shutil.move(draft, hidden)
        self.scratch.clear()
