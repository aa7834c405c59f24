"""One lattice for all of a survey's files. A file that can't be opened is left for its own task to report."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from protopoint.cloud import PointCloud
from protopoint.errors import DataError, ProtopointError
from protopoint.io.frame_key import FrameKey, same_frame_key
from protopoint.products.lattice import Lattice
from protopoint.survey.job import Job
from protopoint.survey.plan import FilePair
from protopoint.survey.source import Source

_SAMPLED = 7  # files


def _opened(job: Job, items: list[FilePair], chunk: int | None = None) -> Iterator[Source]:
    for item in items:
        with suppress(ProtopointError):
            yield Source(item, job.options, chunk)


def survey_density(job: Job, items: list[FilePair]) -> float:
    """In pulses a square metre: the median over the points of a few files."""
    for sample in (items[:: -(-len(items) // _SAMPLED)], items):
        if found := [(source.density(), source.count) for source in _opened(job, sample) if source.count]:
            densities, counts = np.transpose(found)
            return float(np.quantile(densities, 0.5, weights=counts, method="inverted_cdf"))
    return 0.0


def shared_lattice(job: Job, items: list[FilePair]) -> Lattice | None:
    """Refuses files that are not on one map. One with no CRS or vertical datum is taken to have that of the others."""
    clouds: dict[FrameKey, PointCloud] = {}
    for cloud in (source.first for source in _opened(job, items, chunk=1000) if source.count):
        key = same_frame_key(cloud.crs, cloud.coordinate_units)
        for known, other in clouds.items():
            if part := key.conflict_with(known):
                raise DataError(f"{cloud.name}: has another {part} than {other.name}, so they make no one raster")
        clouds.setdefault(key, cloud)
    fullest = max(clouds, key=lambda key: (bool(key.horizontal), bool(key.vertical)), default=None)
    return None if fullest is None else job.lattice(clouds[fullest])
