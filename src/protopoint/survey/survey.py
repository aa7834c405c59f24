"""A folder's files, in batches: lend points to neighbours, label, number the objects, write."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from protopoint.model.choice import spread
from protopoint.products.cells import FileCells
from protopoint.products.terrain import REACH
from protopoint.segment.tiles import context_reach, widened
from protopoint.survey import neighbours, tasks
from protopoint.survey.job import Job
from protopoint.survey.ledger import FileRecord
from protopoint.survey.numbering import last_id_in, number_objects
from protopoint.survey.workers import Workers
from protopoint.unknown.calibration import Threshold

# A batch bounds the scratch space. Within one, objects of any shape and size are joined exactly.
BATCH_FILES, BATCH_POINTS = 1024, 5_000_000_000
_JUDGED_FILES = 4


class Survey:
    def __init__(self, job: Job, entries: list[FileRecord], finished: set[int], workers: Workers) -> None:
        self.job, self.entries, self.finished, self.workers = job, entries, finished, workers
        self.standards: dict[int, Threshold] = {}
        self.reach = context_reach(job.segmenter.card.voxel_size, job.segmenter.card.wide_context)

    def run(self, output: Path) -> None:
        # A benchmark's scans and KITTI's sweeps each have coordinates of their own.
        placed = [n for n, e in enumerate(self.entries) if not e.item.scan and e.item.path.suffix.lower() != ".bin"]
        outlines = self._each("Surveying", neighbours.outline, {n: (self.entries[n].item,) for n in placed})
        self.tiles = neighbours.survey_tiles({number: found for number, found in outlines.items() if found})
        self.links = neighbours.find_neighbours(self.tiles, self.reach, self._count)

        alone = self._to_do(n for n in range(len(self.entries)) if n not in self.tiles)
        self._each("Segmenting", tasks.segment_alone, {n: (self.entries[n],) for n in alone})
        last_id = last_id_in(output)
        for batch in self._batches():
            around = self._with_neighbours(self._to_do(batch))
            self._label([n for n in self._to_do(around) if not tasks.is_labelled(self.entries[n])])
            due = {n for n in self._to_do(batch) if not self.entries[n].has("ids")}
            labelled = {n: self.entries[n] for n in self._sound(around) if self.entries[n].has("pieces")}
            last_id = number_objects(self.job.segmenter, labelled, self.links, due, last_id)
            measures = self.job.needs_heights
            calls = {n: (self.entries[n], self._ground_near(n) if measures else []) for n in self._to_do(batch)}
            self.finished |= set(self._each("Writing", tasks.write, calls))

    def _ground_near(self, number: int) -> list[FileCells]:
        """Of the labelled files of the same survey that a lake in this one could reach."""
        near, (low, high) = [number], widened(self.tiles[number].box, REACH)
        for found in near:
            boxes = {n: self.tiles[n].box for n in self.links[found].difference(near)}
            near += [n for n, box in boxes.items() if (box[0] <= high).all() and (low <= box[1]).all()]
        return [cells for n in self._sound(near) if (cells := self.entries[n].cells).store.has("index")]

    def _label(self, numbers: list[int]) -> None:
        for number in numbers:
            self._find_standard(number)
        wanted, loans = set(numbers), {}
        for lender in self._sound(self._with_neighbours(numbers)):
            if borrowers := sorted(self.links[lender] & wanted):
                boxes = [(self.entries[n], self.tiles[n].box) for n in borrowers]
                loans[lender] = (self.entries[lender], boxes)
        self._each("Reading edges", tasks.lend, loans)
        lenders = {n: [self.entries[m] for m in self._sound(self.links[n])] for n in self._sound(numbers)}
        calls = {n: (self.entries[n], lenders[n], self.standards.get(n)) for n in lenders}
        self._each("Segmenting", tasks.label, calls)

    def _find_standard(self, number: int) -> None:
        """Files that adjoin, however indirectly, are one scan, so that unknown points show no seam between them."""
        if number in self.standards or not (self.links[number] and self.job.segmenter.is_relative):
            return
        joined, rim = {number}, {number}
        while rim := self._with_neighbours(list(rim)) - joined:
            joined |= rim
        sample = spread(self._sound(joined))[:_JUDGED_FILES]
        seen = self._each("Sampling", tasks.sample_scores, {n: (self.entries[n],) for n in sample})
        self.standards |= dict.fromkeys(joined, self.job.segmenter.standard_of(list(chain(*seen.values()))))

    def _batches(self) -> Iterator[list[int]]:
        """From west to east, whatever the files are called."""
        batch: list[int] = []
        points = 0
        for number in sorted(self.tiles, key=lambda n: self.tiles[n].box[0].round(-1).tolist()):
            batch.append(number)
            points += self.tiles[number].points
            if len(batch) >= BATCH_FILES or points >= BATCH_POINTS:
                yield batch
                batch, points = [], 0
        yield batch

    def _count(self, boxes: dict[int, list[np.ndarray]]) -> dict[int, np.ndarray]:
        return self._each("Comparing", neighbours.count_within, {n: (self.entries[n].item, boxes[n]) for n in boxes})

    def _each(self, stage: str, task: Callable[..., Any], arguments: dict[int, tuple[Any, ...]]) -> dict[int, Any]:
        found = self.workers.each(stage, task, {self.entries[n].item: arguments[n] for n in arguments})
        return {n: found[self.entries[n].item] for n in arguments if self.entries[n].item in found}

    def _with_neighbours(self, numbers: list[int]) -> set[int]:
        return set(numbers).union(*(self.links[number] for number in numbers))

    def _sound(self, numbers: Iterable[int]) -> list[int]:
        return sorted(n for n in numbers if self.entries[n].item.path not in self.workers.failed)

    def _to_do(self, numbers: Iterable[int]) -> list[int]:
        return [number for number in self._sound(numbers) if number not in self.finished]
