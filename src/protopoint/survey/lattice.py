"""One lattice for all of a survey's files. A file that can't be opened is left for its own task to report."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from protopoint.errors import DataError, ProtopointError
from protopoint.frame import parse_crs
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
    """Refuses files that are not on one map. One with no CRS is taken to have that of the others."""
    chosen = None
    for cloud in (source.first for source in _opened(job, items, chunk=1000) if source.count):
        chosen = cloud if chosen is None else chosen
        systems = [parse_crs(one.crs).to_2d() for one in (chosen, cloud) if one.crs]
        same = len({system.name for system in systems}) < 2 or systems[0].equals(systems[1], ignore_axis_order=True)
        if not (same and cloud.coordinate_units.like(chosen.coordinate_units)):
            raise DataError(f"{cloud.name}: has another CRS or unit than {chosen.name}, so they make no one raster")
        chosen = chosen if chosen.crs else cloud
    return None if chosen is None else job.lattice(chosen)
