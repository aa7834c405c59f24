"""Writing a file again with a model's answers, a chunk at a time."""

from collections.abc import Callable, Collection
from pathlib import Path

from protopoint.cloud import PointCloud
from protopoint.io.formats import CHUNK_POINTS, open_writer, read_chunks
from protopoint.io.options import ReadOptions
from protopoint.result import Result


def write_labelled(
    source: Path,
    output: Path,
    result_of: Callable[[PointCloud], Result],
    options: ReadOptions | None = None,
    *,
    overwrite: bool = False,
    points: int = CHUNK_POINTS,
    attributes: Collection[str] = (),
    cache: Path | None = None,
) -> None:
    """Writes every point and field of `source` to `output`, with the fields of `result_of(chunk)`.

    `result_of` is called on this thread for consecutive chunks of any length, in the file's order. A chunk has what
    `read_chunks` gives with `attributes`: always positions (computed when first used), returns, flags, labels and
    the fields of an earlier run. `cache` is the one that `read_chunks` filled, if any; it saves decoding LAZ again.
    """
    filled = cache if cache and cache.exists() else None
    with open_writer(output, overwrite=overwrite) as add:
        for chunk in read_chunks(source, options, points, cache=filled):
            add(chunk, result_of(chunk))
