"""Writing a file again with a model's answers, a chunk at a time."""

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

from protopoint.io.formats import CHUNK_POINTS, open_writer, read_chunks, reading, streamed
from protopoint.io.options import ReadOptions
from protopoint.io.sidecars import is_copc
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result


def write_labelled(
    source: Path,
    output: Path,
    result_of: Callable[[PointCloud], Result],
    options: ReadOptions | None = None,
    *,
    overwrite: bool = False,
    points: int = CHUNK_POINTS,
    cache: Path | None = None,
) -> None:
    """Writes every point and field of `source` to `output`, with the fields of `result_of(chunk)`.

    `result_of` is called on this thread for consecutive chunks of any length, in the file's order, and must not change
    them. A chunk always has positions (computed when first used), returns, flags, labels and the fields of an earlier
    run. `cache` is the one that `read_chunks` filled, if any. It saves decoding LAZ again if it was filled with the
    attributes that `attributes_to_cache` gives.
    """
    filled = cache if cache and cache.exists() else None
    splicer = _splicer(source, output)
    with streamed(output, splicer, overwrite) if splicer else open_writer(output, overwrite=overwrite) as add:
        for chunk in read_chunks(source, options, points, attributes=() if splicer else None, cache=filled):
            add(chunk, result_of(chunk))


def attributes_to_cache(source: Path, output: Path, attributes: Collection[str]) -> Collection[str] | None:
    """What a first reading should decode, so that `write_labelled` decodes nothing: `attributes`, or everything."""
    return attributes if _splicer(source, output) else None


def _splicer(source: Path, output: Path) -> Callable[..., Any] | None:
    """What makes a writer that reuses the source's compressed layers, where one can."""
    if not source.suffix.lower() == output.suffix.lower() == ".laz":
        return None
    from protopoint.io.las import copc, splice

    with reading(source):
        blocks = splice.reusable_blocks(source, variable=is_copc(output))
    if blocks is None:
        return None
    if is_copc(output):
        return partial(copc.SplicingCopcWriter, source=blocks) if copc.has_reusable_octree(blocks) else None
    return partial(splice.SplicingWriter, source=blocks)
