"""Reads the point clouds of ROS 1 and ROS 2 bags, with the rosbags library. No ROS install is needed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

from protopoint.errors import FileError, ProtopointError, SettingError
from protopoint.io import pointcloud2
from protopoint.io.options import ReadOptions
from protopoint.support.extras import how_to_install
from protopoint.support.safe_text import printable
from protopoint.vocabulary.cloud import PointCloud

log = logging.getLogger("protopoint")
ROS1, ROS2 = (".bag",), (".mcap", ".db3")


def is_bag(path: Path) -> bool:
    """A file, or the folder that ROS 2 records."""
    if path.is_dir():
        return (path / "metadata.yaml").is_file() and any(set(ROS2) & set(file.suffixes) for file in path.iterdir())
    return path.suffix.lower() in ROS1 + ROS2


@dataclass(frozen=True)
class Bag:
    path: Path
    reader: Any
    types: Any  # the standard messages of its ROS release
    is_ros1: bool

    def topics(self) -> dict[str, int]:
        """Those of point clouds, with their numbers of sweeps."""
        topics = self.reader.topics.items()
        return {name: topic.msgcount for name, topic in topics if topic.msgtype == pointcloud2.TYPE and topic.msgcount}

    def topic(self, wanted: str | None) -> str:
        """The one that is wanted, with or without its first slash; or else the only one."""
        topics = self.topics()
        found = [name for name in topics if wanted is None or name.lstrip("/") == wanted.lstrip("/")]
        if len(found) == 1:
            return found[0]
        if not topics:
            raise FileError(f"{self.path}: has no PointCloud2 messages")
        lack = f"has no point clouds on {wanted}" if wanted else "has point clouds on several topics"
        raise SettingError(f"{self.path}: {lack}; give --topic with one of {printable(', '.join(topics))}")

    def messages(self, topic: str | None = None) -> Iterator[tuple[Any, int, bytes]]:
        """Of one topic or of all, in order of time: each one's connection, nanoseconds and bytes."""
        connections = [one for one in self.reader.connections if topic in (None, one.topic)]
        count = 0
        with _reading(self.path):
            for message in self.reader.messages(connections):
                count += 1
                yield message
        if count < (listed := sum(connection.msgcount for connection in connections)):
            raise FileError(f"{self.path}: is damaged or cut off: it lists {listed:,} messages, and holds {count:,}")

    def sweep(self, data: bytes, number: int, options: ReadOptions) -> tuple[Any, PointCloud]:
        """From a message's bytes: the message, and its cloud."""
        decode = self.types.deserialize_ros1 if self.is_ros1 else self.types.deserialize_cdr
        with _reading(self.path):
            message = decode(data, pointcloud2.TYPE)
            return message, pointcloud2.cloud_of(message, options, f"{self.path}, sweep {number}")

    def cloud(self, topic: str, number: int, options: ReadOptions) -> PointCloud:
        """Sweeps are numbered from 0."""
        if not 0 <= number < (count := self.topics()[topic]):
            raise SettingError(f"{self.path}: has no sweep {number}; they run from 0 to {count - 1}")
        _, _, data = next(islice(self.messages(topic), number, None))
        return self.sweep(data, number, options)[1]


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    if not find_spec("rosbags"):
        raise SettingError(f"{path}: a ROS bag needs an extra: {how_to_install('ros')}")
    from rosbags import rosbag1, rosbag2
    from rosbags.typesys import Stores, get_typestore

    if not path.exists():
        raise FileError(f"{path}: no such file or folder")
    is_ros1 = path.is_file() and path.suffix.lower() in ROS1
    with _reading(path):
        reader: Any = (rosbag1 if is_ros1 else rosbag2).Reader(path)
        reader.open()
    try:
        release = "ROS1_NOETIC" if is_ros1 else f"ROS2_{reader.ros_distro}".upper()
        yield Bag(path, reader, get_typestore(getattr(Stores, release, Stores.LATEST)), is_ros1)
    finally:
        reader.close()


def read_sweep(path: Path, options: ReadOptions) -> PointCloud:
    with open_bag(path) as bag:
        topic = bag.topic(options.topic)
        if options.sweep is None and (count := bag.topics()[topic]) > 1:
            log.info("%s: reading the first of its %d sweeps; --sweep picks another", path, count)
        return bag.cloud(topic, options.sweep or 0, options)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except ProtopointError:
        raise
    except OSError as error:
        raise FileError(f"{path}: {error.strerror or error}") from None
    except Exception as error:
        cause = next(iter(str(error).splitlines()), type(error).__name__)[:200]
        advice = "if its recording was cut off, mend it with mcap recover, ros2 bag reindex or rosbag reindex"
        raise FileError(f"{path}: damaged, or not a ROS bag ({cause}); {advice}") from error
