"""Everything that decides a file's output, in a form that can be sent to another machine."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from protopoint.cloud import PointCloud
from protopoint.errors import FileError, ProtopointError
from protopoint.frame_check import check_frame
from protopoint.instances.export import check_objects_file
from protopoint.io import ReadOptions
from protopoint.model.ready import SUFFIX, locate
from protopoint.survey.plan import FilePair
from protopoint.survey.suitability import check_aerial

if TYPE_CHECKING:
    from protopoint.model.model import Model
    from protopoint.segment.label import Segmenter

Task = Callable[..., Any]  # of a job and one file's arguments
Calls = dict[FilePair, tuple[Any, ...]]
Outcomes = Iterator[tuple[FilePair, Any]]


@dataclass(frozen=True)
class Job:
    model: Model | str | Path | bytes | None = field(repr=False)  # None: the bundled one, where it suits
    options: ReadOptions
    settings: dict[str, Any]  # the Segmenter's
    keep_classes: tuple[int, ...]
    only_unclassified: bool
    objects: Path | None = field(repr=False)
    device: str = field(repr=False)
    aerial_only: bool = field(repr=False)

    def admit(self, cloud: PointCloud) -> None:
        """Refuses a file on its first chunk."""
        if self.aerial_only:
            check_aerial(cloud)
        if self.objects:
            check_objects_file(self.objects, cloud)
        check_frame(cloud, self.segmenter.card.voxel_size)

    def attempt(self, task: Task, item: FilePair, arguments: tuple[Any, ...]) -> Any:
        """What the task gives, or the error that stopped it, without the points that its traceback holds."""
        try:
            return task(self, *arguments)
        except ProtopointError as error:
            return type(error)(str(error))
        except OSError as error:
            return FileError(f"{error.filename or item.path}: {error.strerror or error}")
        except MemoryError:
            return FileError(f"{item.path}: too large for this machine's memory")

    @cached_property
    def segmenter(self) -> Segmenter:
        """PyTorch is first imported here."""
        from protopoint.model.model import Model, load

        if isinstance(self.model, Model):
            return self.model.segmenter(**self.settings)
        if isinstance(self.model, bytes):
            with TemporaryDirectory() as folder:
                (path := Path(folder, f"model{SUFFIX}")).write_bytes(self.model)
                return load(path, self.device).segmenter(**self.settings)
        return load(self.model or "aerial", self.device).segmenter(**self.settings)

    @cached_property
    def model_bytes(self) -> bytes:
        if isinstance(self.model, bytes):
            return self.model
        if self.model is None or isinstance(self.model, str | Path):
            return locate(self.model or "aerial").read_bytes()
        with TemporaryDirectory() as folder:
            self.model.save(path := Path(folder, f"model{SUFFIX}"), exemplars=False)
            return path.read_bytes()

    @cached_property
    def fingerprint(self) -> str:
        """The same for two jobs that write the same."""
        facts = f"{version('protopoint')} {self!r} {self.objects and self.objects.suffix.lower()}"
        return hashlib.sha256(facts.encode() + self.model_bytes).hexdigest()

    def portable(self) -> Job:
        return replace(self, model=self.model_bytes)
