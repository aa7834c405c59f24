"""Segments the files of one frame as sets of points: read, label, number, measure, write.

Which file holds a point changes nothing about its answer. One file is a survey of one.
"""

import logging
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from protopoint.errors import FileError, ProtopointError
from protopoint.products.cells import FileCells
from protopoint.products.density import Pulses
from protopoint.products.terrain import REACH
from protopoint.segment.answers import TileAnswers, by_file
from protopoint.segment.blocks import BLOCK
from protopoint.segment.driver import label_tiles
from protopoint.segment.records import FileRecords, Records
from protopoint.support.progress import silent
from protopoint.support.spill import SCRATCH, SharedSpill, Spill
from protopoint.survey import coverage
from protopoint.survey.coverage import Coverage
from protopoint.survey.job import Job, Task
from protopoint.survey.ledger import FileRecord, Ledger, RecordFolder
from protopoint.survey.numbering import FileObjects, Numbered, number_objects
from protopoint.survey.reading import FileIndex, read_file
from protopoint.survey.repeats import surveys_among
from protopoint.survey.source import Source
from protopoint.survey.workers import Workers
from protopoint.survey.writing import AnsweredFile, Ground, measure_file, write_file

log = logging.getLogger("protopoint")


@dataclass(frozen=True)
class SurveyFile:
    source: Source
    record: FileRecord
    is_due: bool = True
    points: int = 0  # as far as is known before it is read


class Scratch:
    """Where the records, the answers and the decoded LAZ of some files wait."""

    def __init__(self, folder: Path, store: Spill) -> None:
        self.folder, self.store, self.records = folder, store, dict[int, FileRecords]()

    def cache(self, number: int) -> Path:
        return self.folder / f"{number}.points"


class Survey:
    def __init__(self, job: Job, files: list[SurveyFile], ledger: Ledger, workers: Workers, shares_ids: bool) -> None:
        """Unless it `shares_ids` with the ledger's other files, its ids start at 1."""
        self.job, self.files, self.ledger, self.workers, self.shares_ids = job, files, ledger, workers, shares_ids
        self.segmenter, self.indices, self.pulses = job.segmenter, dict[int, FileIndex](), Pulses.none()
        self.last_id = ledger.last_id() if shares_ids else 0
        # One file shows its own progress, and many show how many are done.
        self.report = workers.report if len(files) == 1 and not workers.is_remote else silent

    def run(self, separate: bool) -> None:
        """With `separate`, files that cover the same ground are repeat surveys."""
        for number, file in enumerate(self.files):
            if file.record.has("index"):
                self._note(number, FileIndex.of_arrays(file.record.arrays("index")))
        fits = len(self.files) == 1 or sum(file.points for file in self.files) <= coverage.BATCH_POINTS
        with self._scratch() as scratch:
            self._read([n for n in range(len(self.files)) if n not in self.indices], scratch if fits else None)
            blocks = {number: self.indices[number].blocks for number in self._sound(self.indices)}
            folders = {number: self._record(number).item.path.parent for number in blocks}
            for members in surveys_among(blocks, folders, separate):
                covered = Coverage({number: blocks[number] for number in members}, self.segmenter.grid)
                for batch in covered.batches([number for number in members if self.files[number].is_due]):
                    with nullcontext(scratch) if fits else self._scratch() as own:
                        self._segment(batch, covered, own)

    def _segment(self, batch: list[int], covered: Coverage, scratch: Scratch) -> None:
        # Read the batch's files, and those whose points its tiles see
        wanted = covered.tiles_seeing(batch)
        sites = [site for site in covered.sites if not wanted.isdisjoint(site.tiles)]
        samples = [tile for site in sites if site.threshold is None for tile in self.segmenter.sample(site.tiles)]
        reach = self.segmenter.receptive_field.reach
        needed = sorted({*batch}.union(*(covered.files_within(tile, reach) for tile in (*wanted, *samples))))
        self._read([number for number in needed if number not in scratch.records], scratch, batch)
        if lost := [number for number in needed if number not in scratch.records]:
            if rest := [number for number in batch if number not in lost]:
                self._segment(rest, covered.without(lost), scratch)
            return
        files = {number: scratch.records[number] for number in needed}

        # Predict and refine each tile, and stitch their objects
        has_returns = any(self.indices[number].has_returns for number in covered.blocks)
        records = Records(files, scratch.store, self.segmenter.receptive_field, has_returns)
        try:
            tiles = label_tiles(self.segmenter, records, sites, wanted, self.workers.for_tiles, self.workers.report)
            numbered = self._number(tiles, needed, batch, scratch.store)
        except ProtopointError as error:
            self.workers.failed |= {self._record(number).item.path: error for number in batch}
            return

        # Measure the terrain, and write each file
        for number in batch:
            scratch.records.pop(number).discard(scratch.store)
        answers = by_file(tiles, numbered.tables, {number: file.sizes for number, file in files.items()})
        labelled = {n: AnsweredFile(self.files[n].source, answers[n], scratch.store, scratch.cache(n)) for n in needed}
        grounds = self._measure(batch, covered, labelled, scratch)
        wires = numbered.conductors if self.job.clearance else []
        calls = {
            n: (labelled[n], self._record(n), numbered.objects[n], grounds.get(n), wires, self.report)
            for n in self._sound(batch)
        }
        self._each("Writing", write_file, calls)

    def _read(self, numbers: list[int], scratch: Scratch | None, to_write: list[int] | None = None) -> None:
        """With no `scratch`, only their indices are kept."""
        calls = {}
        for number in self._sound(numbers):
            file = self.files[number]
            is_written = file.is_due if to_write is None else number in to_write
            store = scratch.store if scratch else None
            cache = scratch.cache(number) if scratch and is_written else None
            calls[number] = (file.record, file.source, number, store, cache, len(self.files) > 1, self.report)
        for number, found in self._each_as_done("Reading", _read_unchanged, calls):
            self.files[number].source.up = found.up  # a cluster's worker had only a copy of the source
            if number not in self.indices:
                if len(self.files) > 1:
                    self._record(number).set_arrays("index", found.index.as_arrays())
                self._note(number, found.index)
            if found.left_unclassified:
                log.info("%s: has no classes to freeze, so the model gives them all", self._record(number).item.path)
            if scratch and found.records:
                scratch.records[number] = found.records

    def _note(self, number: int, index: FileIndex) -> None:
        """Only the union of the files' pulses is kept, which doesn't grow with their number."""
        self.pulses = Pulses.union([self.pulses, index.pulses])
        self.indices[number] = replace(index, pulses=Pulses.none())

    def _number(self, tiles: list[TileAnswers], files: list[int], batch: list[int], store: Spill) -> Numbered:
        earlier = {n: FileObjects(**self._record(n).arrays("ids")) for n in files if self._record(n).has("ids")}
        numbered = number_objects(tiles, store, earlier, batch, self.last_id, self.segmenter.card.classes)
        self.last_id = numbered.last_id
        for number in batch if self.job.needs_kinds else ():
            self._record(number).set_arrays("unnamed", numbered.unnamed[number]._asdict())
        if not self.shares_ids:
            return numbered._replace(objects={n: own._replace(are_shared=False) for n, own in numbered.objects.items()})
        for number in batch:  # before any output is written, so that a run which carries on gives the same ids
            self._record(number).set_arrays("ids", numbered.objects[number]._asdict())
        return numbered

    def _measure(
        self, batch: list[int], covered: Coverage, labelled: dict[int, AnsweredFile], scratch: Scratch
    ) -> dict[int, Ground]:
        """Makes the batch's cells, if they are needed. Gives the ground of the files whose heights are."""
        written = {number for number in batch if self.job.height or self.indices[number].has_heights}
        measured = set(batch) if self.job.needs_heights else written
        if not (measured or self.job.needs_terrain):
            return {}
        density = self.pulses.density()
        if self.shares_ids or self.job.needs_maps:
            density = self.ledger.settle_density(density)
        cells = {number: self._record(number).cells for number in batch}
        for number in labelled if measured else ():
            if number not in cells and not self._record(number).cells.store.has("index"):
                # Its turn comes later. The part of it that was labelled with this batch is the ground around.
                name = secrets.token_hex(6)
                cells[number] = FileCells(name, RecordFolder(scratch.folder / name, durable=False))
        calls = {number: (labelled[number], cells[number], density, number in measured) for number in cells}
        points = self._each("Measuring the terrain", measure_file, calls)

        grounds, reach = {}, REACH / self.segmenter.receptive_field.voxel_size / BLOCK
        for number in measured.intersection(points):
            near = (cells.get(n) or self._record(n).cells for n in self._sound(covered.files_near(number, reach)))
            grounds[number] = Ground(points[number], [own for own in near if own.store.has("index")], number in written)
        return grounds

    @contextmanager
    def _scratch(self) -> Iterator[Scratch]:
        elsewhere = None if self.workers.is_remote else os.environ.get(SCRATCH)
        folder = (Path(elsewhere) if elsewhere else self.ledger.scratch) / f"protopoint-{secrets.token_hex(4)}"
        try:
            folder.mkdir(mode=0o700 if elsewhere else 0o777)
        except OSError as error:
            raise FileError(f"{folder.parent}: can't hold temporary points ({error.strerror})") from None
        try:
            with SharedSpill(folder) if self.workers.is_remote else Spill(folder / "points") as store:
                yield Scratch(folder, store)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _each(self, stage: str, task: Task, calls: dict[int, tuple[Any, ...]]) -> dict[int, Any]:
        return dict(self._each_as_done(stage, task, calls))

    def _each_as_done(self, stage: str, task: Task, calls: dict[int, tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
        numbers = {self._record(number).item: number for number in calls}
        found = self.workers.as_done(stage, task, {item: calls[number] for item, number in numbers.items()})
        return ((numbers[item], outcome) for item, outcome in found)

    def _record(self, number: int) -> FileRecord:
        return self.files[number].record

    def _sound(self, numbers: Iterable[int]) -> list[int]:
        return sorted(n for n in numbers if self.files[n].source.item.path not in self.workers.failed)


def _read_unchanged(job: Job, record: FileRecord, *arguments: Any) -> Any:
    record.check_unchanged()
    return read_file(job, *arguments)
