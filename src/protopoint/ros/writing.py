"""Writes a bag that holds all of another's messages, and more."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Final

import numpy as np

from protopoint.errors import SettingError
from protopoint.io.atomic import whole_file
from protopoint.io.bags import ROS1, ROS2, Bag

_NO_HASH = "RIHS01_" + "0" * 64  # for a type of the user's own, in a bag from before types had hashes
_ROS2_VERSION: Final = 8  # Humble can't read the QoS profiles of the next
_EMPTY: dict[str, Any] = {"string": "", "bool": False, "float32": 0.0, "float64": 0.0}


def check_bag_output(path: Path, is_ros1: bool) -> None:
    """Messages are copied as they are, and the two versions of ROS encode them differently."""
    if path.suffix not in (suffixes := ROS1 if is_ros1 else ROS2):
        raise SettingError(f"{path}: a ROS {1 if is_ros1 else 2} bag is written as {' or '.join(suffixes)}")


class BagWriter:
    def __init__(self, writer: Any, source: Bag) -> None:
        self.writer, self.source = writer, source
        self._topics: dict[str, Any] = {}  # the connections of those that are added
        self.new = partial(_empty, source.types)
        # Two publishers on one topic may differ in nothing that a bag records.
        alike = {_key(connection): connection for connection in source.reader.connections}
        copies = {key: self._like(connection) for key, connection in alike.items()}
        self._copies = {connection.id: copies[_key(connection)] for connection in source.reader.connections}

    def copy(self, connection: Any, time: int, data: bytes) -> None:
        self.writer.write(self._copies[connection.id], time, data)

    def add(self, topic: str, time: int, message: Any) -> None:
        types, name = self.source.types, message.__msgtype__
        if topic not in self._topics:
            self._topics[topic] = self.writer.add_connection(topic, name, typestore=types)
        encode = types.serialize_ros1 if self.source.is_ros1 else types.serialize_cdr
        self.writer.write(self._topics[topic], time, encode(message, name))

    def _like(self, connection: Any) -> Any:
        types, name, definition = self.source.types, connection.msgtype, connection.msgdef.data
        add = partial(self.writer.add_connection, connection.topic, name, **connection.ext._asdict())
        if self.source.is_ros1:
            return add(msgdef=definition, md5sum=connection.digest)
        if name not in types.types:
            return add(msgdef=definition, rihs01=connection.digest or _NO_HASH)
        definition = definition or types.generate_msgdef(name, ros_version=2)[0]
        return add(msgdef=definition, rihs01=connection.digest or types.hash_rihs01(name))


def _key(connection: Any) -> tuple[str, ...]:
    return connection.topic, connection.msgtype, repr(connection.ext)


@contextmanager
def open_bag_writer(path: Path, source: Bag, overwrite: bool) -> Iterator[BagWriter]:
    """The file appears only once it is whole."""
    from rosbags import rosbag1, rosbag2

    with whole_file(path, overwrite) as draft, TemporaryDirectory(prefix=draft.name, dir=draft.parent) as folder:
        writer: Any
        if source.is_ros1:
            writer = rosbag1.Writer(Path(folder, "out.bag"))
        else:  # ROS 2 makes a folder, whose one file holds all that is needed
            storage = rosbag2.StoragePlugin.MCAP if path.suffix == ".mcap" else rosbag2.StoragePlugin.SQLITE3
            writer = rosbag2.Writer(Path(folder, "out"), version=_ROS2_VERSION, storage_plugin=storage)
        with writer:
            yield BagWriter(writer, source)
        shutil.move(next(Path(folder).rglob(f"*{path.suffix}")), draft)


def _empty(types: Any, name: str) -> Any:
    """A message with zeros and empty lists, as rclpy makes one. The rosbags library's have no defaults."""
    from rosbags.interfaces import Nodetype

    def empty(node: Any, details: Any) -> Any:
        if node == Nodetype.NAME:
            return _empty(types, details)
        if node == Nodetype.BASE:
            return _EMPTY.get(details[0], 0)
        element_node, element = details[0]
        return np.zeros(0, element[0]) if element_node == Nodetype.BASE else []

    return types.types[name](**{field: empty(*kind) for field, kind in types.fielddefs[name][1]})
