"""The one map that all of a run's rasters are drawn on."""

from contextlib import suppress

from protopoint.errors import DataError, ProtopointError
from protopoint.io.frame_key import FrameKey, same_frame_key
from protopoint.survey.source import Source
from protopoint.vocabulary.cloud import PointCloud


def map_of(sources: list[Source]) -> PointCloud | None:
    """A few points in that frame. Files that are not on one map are refused.

    One with no CRS or vertical datum is taken to have that of the others. One that can't be opened is left for its
    own task to report.
    """
    clouds: dict[FrameKey, PointCloud] = {}
    for source in sources:
        cloud = None
        with suppress(ProtopointError):
            cloud = next(source.chunks(points=1000))
        if cloud is None or not (len(cloud) or len(sources) == 1):
            continue
        key = same_frame_key(cloud.crs, cloud.coordinate_units)
        for known, other in clouds.items():
            if part := key.conflict_with(known):
                raise DataError(f"{cloud.name}: has another {part} than {other.name}, so they make no one raster")
        clouds.setdefault(key, cloud)
    fullest = max(clouds, key=lambda key: (bool(key.horizontal), bool(key.vertical)), default=None)
    return None if fullest is None else clouds[fullest]
