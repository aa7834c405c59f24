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
from protopoint.io import ReadOptions
from protopoint.model.ready import SUFFIX, locate
from protopoint.products.cells import check_has_ground
from protopoint.products.export import check_objects_file
from protopoint.products.lattice import Lattice, check_on_a_map
from protopoint.survey.plan import FilePair
from protopoint.survey.source import Source

if TYPE_CHECKING:
    from protopoint.model.model import Model
    from protopoint.segment.label import Segmenter

Task = Callable[..., Any]  # of a job and one file's arguments
Calls = dict[FilePair, tuple[Any, ...]]
Outcomes = Iterator[tuple[FilePair, Any]]
_SCRAP = 50_000  # points


@dataclass(frozen=True)
class Job:
    model: Model | str | Path | bytes | None = field(repr=False)  # None until a ready one is chosen
    options: ReadOptions
    settings: dict[str, Any]  # the Segmenter's
    keep_classes: tuple[int, ...]
    only_unclassified: bool
    objects: Path | None = field(repr=False)
    device: str = field(repr=False)
    kind: str | None = field(default=None, repr=False)  # where that chose the model: files of another are refused
    writes_points: bool = True
    height: bool = False
    resolution: float | None = None
    deliverables: dict[str, Path] = field(default_factory=dict, repr=False)  # by kind: dtm, dsm, chm or report
    density: float | None = field(default=None, repr=False)  # a survey's, so that its files share one lattice

    @property
    def needs_heights(self) -> bool:
        return self.height or bool(self.objects and self.segmenter.card.classes.ground is not None)

    @property
    def needs_terrain(self) -> bool:
        return self.needs_heights or bool(self.deliverables)

    def lattice(self, cloud: PointCloud) -> Lattice:
        assert self.density is not None
        return Lattice.of(cloud, self.density, self.resolution)

    def admit(self, source: Source, adjoins_others: bool = False) -> None:
        """Refuses a file on its first chunk. A survey's rim is cut into scraps, which may look like anything."""
        cloud = source.first
        if self.kind and not (adjoins_others and (len(cloud) < _SCRAP or source.verdict.kind is None)):
            source.verdict.check_is(self.kind)
        if self.objects:
            check_objects_file(self.objects, cloud)
        if self.deliverables:
            check_on_a_map(cloud)
        check_frame(cloud, self.segmenter.card.voxel_size)
        if self.needs_terrain:
            check_has_ground(self.segmenter.card.classes)
            self.lattice(cloud)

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

        assert self.model is not None
        if isinstance(self.model, Model):
            return self.model.segmenter(**self.settings)
        if isinstance(self.model, bytes):
            with TemporaryDirectory() as folder:
                (path := Path(folder, f"model{SUFFIX}")).write_bytes(self.model)
                return load(path, self.device).segmenter(**self.settings)
        return load(self.model, self.device).segmenter(**self.settings)

    @cached_property
    def model_bytes(self) -> bytes:
        assert self.model is not None
        if isinstance(self.model, bytes):
            return self.model
        if isinstance(self.model, str | Path):
            return locate(self.model).read_bytes()
        with TemporaryDirectory() as folder:
            self.model.save(path := Path(folder, f"model{SUFFIX}"), exemplars=False)
            return path.read_bytes()

    @cached_property
    def fingerprint(self) -> str:
        """The same for two jobs that write the same."""
        facts = f"{version('protopoint')} {self!r} {self.objects and self.objects.suffix.lower()}"
        facts += f" {self.needs_terrain} {'report' in self.deliverables}"
        return hashlib.sha256(facts.encode() + self.model_bytes).hexdigest()

    def portable(self) -> Job:
        return replace(self, model=self.model_bytes)
