import laspy
import numpy as np
import pytest

from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result


@pytest.fixture(scope="session")
def make_cloud():
    def make(points=50, seed=0, **changes):
        random = np.random.default_rng(seed)
        arrays = {
            "xyz": (random.random((points, 3)) * [80, 80, 20] + [650_000, 6_860_000, 30]).round(3),
            "rgb": random.integers(0, 256, (points, 3), np.uint8),
            "intensity": random.integers(0, 4000, points, np.uint16),
            "return_number": np.ones(points, np.uint8),
            "number_of_returns": random.integers(1, 4, points, np.uint8),
            "label": random.choice(np.array([1, 2, 6], np.uint8), points),
            "fields": {"gps_time": 3e8 + random.random(points), "ring": random.integers(-9, 64, points)},
        }
        return PointCloud(**(arrays | changes))

    return make


@pytest.fixture(scope="session")
def make_result():
    def make(cloud, codes=(2, 6), seed=1):
        random, points = np.random.default_rng(seed), len(cloud)
        label = random.choice(codes, points)
        return Result(
            label,
            label[::-1].copy(),
            random.integers(0, 101, points, np.uint8),
            random.random(points, np.float32),
            random.integers(0, 100_000, points, np.uint32),
            ClassSet.from_labels(codes, asprs=True),
        )

    return make


@pytest.fixture(scope="session")
def make_las():
    """laspy's own data, with random bits in every standard dimension."""

    def make(point_format=6, version=None, points=200, extras=()):
        header = laspy.LasHeader(point_format=point_format, version=version)
        header.scales, header.offsets = [0.01, 0.01, 0.001], [650_000, 6_860_000, 0]
        header.add_extra_dims(list(extras))
        las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(points, header=header))
        random = np.random.default_rng(point_format)
        for dimension in header.point_format.standard_dimensions:
            highest = 1 if dimension.name == "scanner_channel" else int(min(dimension.max, 9999)) + 1
            las[dimension.name] = random.integers(0, highest, points)
        return las

    return make


@pytest.fixture(scope="session")
def write_scan(make_las):
    def write(path, point_format=6, points=200, extras=(), channels=4):
        las, random = make_las(point_format, points=points, extras=extras), np.random.default_rng(points)
        las.scanner_channel = random.integers(0, channels, points)
        las.classification = random.choice([1, 2, 12, 40], points)  # 12 sets the overlap flag
        for extra in extras:
            las[extra.name] = random.integers(0, 999, np.shape(las[extra.name]))
        las.write(path)
        return path

    return write


@pytest.fixture(scope="session")
def in_turn():
    def make(result):
        """A `result_of` that hands out consecutive rows."""
        done = 0

        def result_of(chunk):
            nonlocal done
            done += len(chunk)
            return result.select(slice(done - len(chunk), done))

        return result_of

    return make
