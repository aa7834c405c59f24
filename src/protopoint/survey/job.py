"""Everything that decides a file's output, in a form that can be sent to another machine."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

from protopoint.errors import FileError, ProtopointError, SettingError
from protopoint.io import ReadOptions
from protopoint.model.choice import check_is
from protopoint.model.classifier.sample import unstated_in
from protopoint.model.ready import SUFFIX, locate
from protopoint.products.cells import check_has_ground
from protopoint.products.clearance import check_clearance
from protopoint.products.export import check_objects_file
from protopoint.products.lattice import Lattice, check_on_a_map
from protopoint.products.parts import objects_need_terrain
from protopoint.segment.options import SegmentOptions
from protopoint.survey.source import Source
from protopoint.vocabulary.cloud import PointCloud

if TYPE_CHECKING:
    from protopoint.model.model import Model
    from protopoint.segment.segmenter import Segmenter

log = logging.getLogger("protopoint")

Task = Callable[..., Any]  # of a job and a call's arguments
_SCRAP = 50_000  # points
_LEDGER_FORMAT = 5


class Call(NamedTuple):
    name: str  # of what it works on, for messages
    arguments: tuple[Any, ...]
    is_large: bool  # enough to keep all of a machine's threads busy


@dataclass(frozen=True)
class Job:
    model: Model | str | Path | bytes | None = field(repr=False)  # None until a ready one is chosen
    read_options: ReadOptions
    options: SegmentOptions
    objects: Path | None = field(repr=False)
    device: str = field(repr=False)
    kind: str | None = field(default=None, repr=False)  # where that chose the model: files of another are refused
    writes_points: bool = True
    height: bool = False
    resolution: float | None = None
    clearance: float | None = None
    codes: str | None = None
    separate: bool = False
    in_one_frame: bool = True  # unlike a folder of rooms or sweeps; it is looked into only for rasters and reports
    deliverables: dict[str, Path] = field(default_factory=dict, repr=False)  # by kind: dtm, dsm, chm or report

    @property
    def products(self) -> dict[str, Path]:
        """The files that are made from all the inputs, by kind."""
        return self.deliverables | ({"objects": self.objects} if self.objects else {})

    @property
    def needs_heights(self) -> bool:
        return self.height or bool(self.objects and objects_need_terrain(self.segmenter.card.classes))

    @property
    def needs_maps(self) -> bool:
        """For a raster, or for a report, which has maps where there is one terrain to draw."""
        return any(kind != "report" or self._has_one_terrain for kind in self.deliverables)

    @property
    def _has_one_terrain(self) -> bool:
        classes = self.segmenter.card.classes
        return classes.ground is not None or (bool(classes.terrain) and self.in_one_frame)

    @property
    def needs_terrain(self) -> bool:
        return self.needs_heights or self.needs_maps

    @property
    def needs_kinds(self) -> bool:
        return bool(self.objects) or "report" in self.deliverables

    def lattice(self, cloud: PointCloud, density: float) -> Lattice:
        return Lattice.of(cloud, density, self.resolution)

    def check_model(self) -> None:
        """Refuses what the model can't give, before any file is read through."""
        card = self.segmenter.card
        check_clearance(self.clearance, list(card.objects.values()))
        if self.needs_terrain:
            check_has_ground(card.classes)
        if self.needs_maps and not self._has_one_terrain:
            raise SettingError(
                "these scans each have coordinates of their own, so they make no one raster;"
                " run them one at a time, or give --crs if they are on one map"
            )

    def admit(self, source: Source, cloud: PointCloud, is_tile: bool = False) -> PointCloud:
        """Refuses a file on its first chunk, or gives that back levelled, as the source's later chunks will be."""
        # A survey's rim is cut into scraps, which may look like anything.
        checks_kind = not (is_tile and len(cloud) < _SCRAP)
        if source.up is None and (unstated_in(cloud) or (self.kind and checks_kind)):
            verdict = source.verdict(cloud, self.kind or self.segmenter.card.scan_kind)
            if self.kind and checks_kind and (verdict.kind or not is_tile):
                check_is(verdict, self.kind)
            source.up = verdict.accepted_up()
            cloud = cloud.with_up(source.up)
        if self.objects:
            check_objects_file(self.objects, cloud)
        if self.needs_maps:
            check_on_a_map(cloud)
        if source.up and self.deliverables.keys() - {"report"}:
            log.warning("%s: its rasters are drawn in the levelled frame, and not in its own coordinates", cloud.name)
        return cloud

    def attempt(self, task: Task, call: Call) -> Any:
        """What the task gives, or the error that stopped it, without the points that its traceback holds."""
        try:
            return task(self, *call.arguments)
        except ProtopointError as error:
            return type(error)(str(error))
        except OSError as error:
            return FileError(f"{error.filename or call.name}: {error.strerror or error}")
        except MemoryError:
            return FileError(f"{call.name}: too large for this machine's memory")

    @cached_property
    def segmenter(self) -> Segmenter:
        """PyTorch is first imported here."""
        from protopoint.model.model import Model, load
        from protopoint.segment.segmenter import Segmenter

        assert self.model is not None
        if isinstance(self.model, bytes):
            with TemporaryDirectory() as folder:
                (path := Path(folder, f"model{SUFFIX}")).write_bytes(self.model)
                model = load(path, self.device)
        else:
            model = self.model if isinstance(self.model, Model) else load(self.model, self.device)
        return Segmenter(model.card, model.network, self.options)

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
        facts = f"{version('protopoint')} {_LEDGER_FORMAT} {self!r} {self.objects and self.objects.suffix.lower()}"
        facts += f" {bool(self.deliverables)} {'report' in self.deliverables}"
        return hashlib.sha256(facts.encode() + self.model_bytes).hexdigest()

    def portable(self, device: str) -> Job:
        return replace(self, model=self.model_bytes, device=device)
