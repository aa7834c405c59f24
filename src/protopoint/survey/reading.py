"""The read stage for one file: its records, and the index by which its survey is planned."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from protopoint.products.density import Pulses
from protopoint.segment.blocks import Blocks
from protopoint.segment.records import Chunk, FileRecords, read_records
from protopoint.support.progress import Report
from protopoint.support.spill import Spill
from protopoint.survey.job import Job
from protopoint.survey.source import Source, ahead, count_of
from protopoint.vocabulary.kept import has_stale_heights


@dataclass(frozen=True)
class FileIndex:
    blocks: Blocks
    pulses: Pulses  # none, unless the terrain is needed
    has_returns: bool
    has_heights: bool  # from an earlier run, which would go stale if they were not measured again

    def as_arrays(self) -> dict[str, Any]:
        pulses = {f"pulse_{name}": values for name, values in self.pulses._asdict().items()}
        blocks = {field.name: getattr(self.blocks, field.name) for field in fields(Blocks)}
        return blocks | pulses | {"has_returns": self.has_returns, "has_heights": self.has_heights}

    @staticmethod
    def of_arrays(arrays: dict[str, Any]) -> "FileIndex":
        blocks = Blocks(*(arrays[field.name] for field in fields(Blocks)))
        pulses = Pulses(*(arrays[f"pulse_{name}"] for name in Pulses._fields))
        return FileIndex(blocks, pulses, bool(arrays["has_returns"]), bool(arrays["has_heights"]))


@dataclass(frozen=True)
class FileRead:
    index: FileIndex
    records: FileRecords | None
    left_unclassified: bool  # it has no class at all, so nothing in it was frozen
    up: str | None  # what it was levelled to


def read_file(
    job: Job, source: Source, number: int, store: Spill | None, cache: Path | None, is_tile: bool, report: Report
) -> FileRead:
    """With no `store`, only the index is made. A file that `is_tile` has others in its frame."""
    segmenter, classes = job.segmenter, job.segmenter.card.classes
    attributes = source.to_cache(segmenter.attributes) if cache and job.writes_points else segmenter.attributes
    pulses, done = Pulses.none(), 0
    has_returns = has_heights = has_classes = False

    def chunks() -> Iterator[Chunk]:
        nonlocal pulses, done, has_returns, has_heights, has_classes
        for place, cloud in enumerate(source.chunks(attributes, cache)):
            if not place:
                cloud = job.admit(source, cloud, is_tile)
                has_heights = job.writes_points and has_stale_heights(cloud, classes)
            chunk = segmenter.chunk_of(cloud)
            has_returns |= chunk.points.returns is not None
            has_classes = has_classes or segmenter.bars(cloud)
            if job.needs_terrain or has_heights:
                pulses = Pulses.union([pulses, Pulses.of(cloud, chunk.points.xyz)])
            yield chunk
            report("Reading", done := done + len(cloud), count_of(cloud))

    blocks, records = read_records(ahead(chunks()), segmenter.receptive_field.voxel_size, store, number)
    left_unclassified = bool(job.options.freeze and done) and not has_classes
    index = FileIndex(blocks, pulses, has_returns, has_heights)
    return FileRead(index, records and replace(records, barred=has_classes), left_unclassified, source.up)
