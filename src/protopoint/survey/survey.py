"""Segments the files of one frame as sets of points: read, label, number, measure, write.

Which file holds a point changes nothing about its answer. One file is a survey of one.
"""

import logging
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from protopoint.errors import FileError, ProtopointError
from protopoint.ops.cpu.morton import dilate
from protopoint.products.cells import FileCells
from protopoint.products.density import Pulses
from protopoint.products.terrain import REACH
from protopoint.progress import silent
from protopoint.segment.answers import by_file
from protopoint.segment.blocks import BLOCK, Blocks, runs_within
from protopoint.segment.driver import label_tiles
from protopoint.segment.records import FileRecords, Records
from protopoint.segment.tiles import MARGIN
from protopoint.segment.tiling import PlannedTile, Site, plan_sites
from protopoint.spill import SCRATCH, SharedSpill, Spill
from protopoint.survey.job import Job
from protopoint.survey.ledger import FileRecord, Ledger, RecordFolder
from protopoint.survey.numbering import FileObjects, number_objects
from protopoint.survey.reading import FileIndex, read_file
from protopoint.survey.repeats import surveys_among
from protopoint.survey.source import Source
from protopoint.survey.workers import Workers
from protopoint.survey.writing import Ground, Labelled, measure_file, write_file

log = logging.getLogger("protopoint")
BATCH_POINTS = 250_000_000  # bounds the scratch space, and the work that an interruption loses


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
        self.segmenter, self.indices = job.segmenter, dict[int, FileIndex]()
        self.last_id = ledger.last_id() if shares_ids else 0
        # One file shows its own progress, and many show how many are done.
        self.report = workers.report if len(files) == 1 and not workers.is_remote else silent

    def run(self, separate: bool) -> None:
        """With `separate`, files that cover the same ground are repeat surveys."""
        stored = {n: file.record for n, file in enumerate(self.files) if file.record.has("index")}
        self.indices = {number: FileIndex.of_arrays(record.arrays("index")) for number, record in stored.items()}
        unread = [number for number in range(len(self.files)) if number not in stored]
        fits = len(self.files) == 1 or sum(file.points for file in self.files) <= BATCH_POINTS
        with self._scratch() as scratch:
            self._read(unread, scratch if fits else None)
            blocks = {number: self.indices[number].blocks for number in self._sound(self.indices)}
            folders = {number: self.files[number].source.item.path.parent for number in blocks}
            for members in surveys_among(blocks, folders, separate):
                sites = plan_sites(Blocks.union([blocks[number] for number in members]), self.segmenter.grid)
                for batch in self._batches([number for number in members if self.files[number].is_due]):
                    with ExitStack() as stack:
                        self._segment(batch, members, sites, scratch if fits else stack.enter_context(self._scratch()))

    def _segment(self, batch: list[int], members: list[int], sites: list[Site], scratch: Scratch) -> None:
        # The tiles that see the batch's points, and the files whose points those tiles see
        wanted = {tile for site in sites for tile in site.tiles if self._holders(tile, MARGIN, batch)}
        sites = [site for site in sites if not wanted.isdisjoint(site.tiles)]
        samples = [tile for site in sites if site.threshold is None for tile in self.segmenter.sample(site.tiles)]
        reach = self.segmenter.view.reach
        needed = {number for tile in (*wanted, *samples) for number in self._holders(tile, reach, members)}
        self._read([number for number in sorted({*needed, *batch}) if number not in scratch.records], scratch, batch)
        if lost := [number for number in needed if number not in scratch.records]:
            # The survey was planned with its points, so it is planned again without them.
            members = [number for number in members if number not in lost]
            if batch := [number for number in batch if number not in lost]:
                blocks = Blocks.union([self.indices[number].blocks for number in members])
                self._segment(batch, members, plan_sites(blocks, self.segmenter.grid), scratch)
            return

        files, batch = {n: scratch.records[n] for n in self._sound({*needed, *batch})}, self._sound(batch)
        has_returns = any(self.indices[number].has_returns for number in members)
        records = Records(files, scratch.store, self.segmenter.view, has_returns)
        try:
            tiles = label_tiles(self.segmenter, records, sites, wanted, self.workers.for_tiles, self.workers.report)
            earlier = {n: FileObjects(**record.arrays("ids")) for n in files if (record := self._record(n)).has("ids")}
            ids, objects, self.last_id = number_objects(
                self.segmenter, tiles, scratch.store, earlier, set(batch), self.last_id
            )
        except ProtopointError as error:
            self.workers.failed |= {self.files[number].source.item.path: error for number in batch}
            return
        # Before any output is written, so that a run which carries on gives the same ids
        for number in batch if self.shares_ids else ():
            self._record(number).set_arrays("ids", dict(zip(FileObjects._fields[:3], objects[number], strict=False)))

        answers = by_file(tiles, ids, {number: file.sizes for number, file in files.items()})
        labelled = {n: Labelled(self.files[n].source, answers[n], scratch.store, scratch.cache(n)) for n in files}
        grounds = self._measure(batch, members, labelled, scratch)
        calls = {
            n: (labelled[n], self._record(n), objects[n]._replace(are_shared=self.shares_ids), grounds.get(n))
            for n in self._sound(batch)
        }
        self._each("Writing", write_file, {number: (*call, self.report) for number, call in calls.items()})

    def _read(self, numbers: list[int], scratch: Scratch | None, to_write: list[int] | None = None) -> None:
        """With no `scratch`, only their indices are kept."""
        calls = {}
        for number in self._sound(numbers):
            file = self.files[number]
            is_written = file.is_due if to_write is None else number in to_write
            store, cache = (scratch.store, scratch.cache(number) if is_written else None) if scratch else (None, None)
            calls[number] = (file.record, file.source, number, store, cache, len(self.files) > 1, self.report)
        for number, found in self._each("Reading", _read_unchanged, calls).items():
            if number not in self.indices and len(self.files) > 1:
                self._record(number).set_arrays("index", found.index.as_arrays())
            if found.left_unclassified:
                log.info("%s: has no classes to freeze, so the model gives them all", self._record(number).item.path)
            self.indices[number] = found.index
            if scratch and found.records:
                scratch.records[number] = found.records

    def _measure(
        self, batch: list[int], members: list[int], labelled: dict[int, Labelled], scratch: Scratch
    ) -> dict[int, Ground]:
        """Makes the batch's cells, if they are needed. Gives the ground of the files whose heights are."""
        written = {number for number in batch if self.job.height or self.indices[number].has_heights}
        high = set(batch) if self.job.needs_heights else written
        if not (high or self.job.needs_terrain):
            return {}
        density = Pulses.union([index.pulses for index in self.indices.values()]).density()
        if self.shares_ids or self.job.deliverables:
            density = self.ledger.settle_density(density)
        cells = {number: self._record(number).cells for number in members}
        made = set(batch)
        for number in labelled if high else ():
            if number not in batch and not cells[number].store.has("index"):
                # Its turn comes later. The part that was labelled with this batch is the ground around.
                name = secrets.token_hex(6)
                cells[number] = FileCells(name, RecordFolder(scratch.folder / name, durable=False))
                made.add(number)
        calls = {number: (labelled[number], cells[number], density, number in high) for number in sorted(made)}
        points = self._each("Measuring the terrain", measure_file, calls)

        ready = [number for number in self._sound(members) if cells[number].store.has("index")]
        reach = REACH / self.segmenter.view.voxel_size / BLOCK
        return {
            number: Ground(points[number], [cells[n] for n in self._near(number, reach, ready)], number in written)
            for number in high.intersection(points)
        }

    def _batches(self, numbers: list[int]) -> Iterator[list[int]]:
        """Of files that lie together, whatever they are called."""

        def morton_code(number: int) -> int:
            x, y = np.nan_to_num(self._box(number), posinf=0, neginf=0).mean(axis=0).astype(int) // 8 & 0x1FFFFF
            return dilate(x) << 1 | dilate(y)

        batch, points = list[int](), 0
        for number in sorted(numbers, key=morton_code) if numbers[1:] else numbers:
            count = int(self.indices[number].blocks.counts.sum())
            if batch and points + count > BATCH_POINTS:
                yield sorted(batch)
                batch, points = [], 0
            batch.append(number)
            points += count
        if batch:
            yield sorted(batch)

    def _box(self, number: int) -> np.ndarray:
        return self.indices[number].blocks.box

    def _near(self, number: int, reach: float, among: list[int]) -> list[int]:
        """The files whose boxes are within `reach` blocks of this one's, and itself."""
        low, high = self._box(number) + np.array([[-reach], [reach]])
        return [n for n in among if n == number or ((self._box(n)[0] < high) & (self._box(n)[1] > low)).all()]

    def _holders(self, tile: PlannedTile, margin: int, among: list[int]) -> list[int]:
        """The files that have points within `margin` voxels of the tile."""
        low, high = tile.blocks(margin)
        boxes = np.array([self._box(number) for number in among])
        near = np.compress(((boxes[:, 0] < high) & (boxes[:, 1] > low)).all(axis=1), among).tolist()
        return [number for number in near if len(runs_within(self.indices[number].blocks.keys, low, high)[0])]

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

    def _each(self, stage: str, task: Any, calls: dict[int, tuple[Any, ...]]) -> dict[int, Any]:
        items = {number: self.files[number].source.item for number in calls}
        found = self.workers.for_files(stage, task, {items[number]: calls[number] for number in calls})
        return {number: found[item] for number, item in items.items() if item in found}

    def _record(self, number: int) -> FileRecord:
        return self.files[number].record

    def _sound(self, numbers: Iterable[int]) -> list[int]:
        return sorted(n for n in numbers if self.files[n].source.item.path not in self.workers.failed)


def _read_unchanged(job: Job, record: FileRecord, *arguments: Any) -> Any:
    record.check_unchanged()
    return read_file(job, *arguments)
