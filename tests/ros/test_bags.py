"""ROS bags through the command, and messages as a live node has them."""

import runpy
import sys
from array import array
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

import protopoint as pp
from protopoint import ros
from protopoint.cli.app import app
from protopoint.io.pointcloud2 import TYPE
from protopoint.ros.writing import _empty
from protopoint.simulation import simulate

DATATYPES = {name: number for number, name in enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"], 1)}
VELODYNE = np.dtype(
    {
        "names": ["x", "y", "z", "intensity", "ring"],
        "formats": ["f4"] * 4 + ["u2"],
        "offsets": [0, 4, 8, 16, 20],
        "itemsize": 22,
    }
)
TYPES = get_typestore(Stores.LATEST)
new = partial(_empty, TYPES)


@cache
def records(seed):
    scan = simulate("street", seed, world="town", scanner="32", columns=700, intensity="calibrated")
    rows = np.zeros(len(scan), VELODYNE)
    rows["x"], rows["y"], rows["z"] = scan.xyz.T
    rows["intensity"], rows["ring"] = scan.intensity, np.arange(len(scan)) % 32
    rows["x"][:5] = np.nan
    return rows


def message_of(rows, second=1, types=TYPES, height=1, padding=0):
    message = _empty(types, TYPE)
    message.header.frame_id, message.header.stamp.sec, message.header.stamp.nanosec = "lidar", second, 7
    message.height, message.width, message.point_step = height, len(rows) // height, rows.itemsize
    message.row_step, message.is_bigendian = message.width * rows.itemsize + padding, rows.dtype["x"].byteorder == ">"
    field = types.types["sensor_msgs/msg/PointField"]
    for name, (kind, offset) in rows.dtype.fields.items():
        message.fields.append(field(name, offset, DATATYPES[kind.str[1:]], 1))
    lines = rows.view(np.uint8).reshape(height, message.width * rows.itemsize)
    message.data = np.pad(lines, ((0, 0), (0, padding))).ravel()
    return message


def record(path, topics=("/points",), sweeps=None):
    """Three sweeps, of which one is empty, between messages of a type of the user's own."""
    is_ros1 = path.suffix == ".bag"
    types = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.LATEST)
    types.register(get_types_from_msg("float32 charge", "robot/msg/Battery"))
    encode = types.serialize_ros1 if is_ros1 else types.serialize_cdr
    storage = rosbag2.StoragePlugin.MCAP if path.suffix == ".mcap" else rosbag2.StoragePlugin.SQLITE3
    folder = path.with_suffix("")
    with rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(folder, version=9, storage_plugin=storage) as writer:
        battery = writer.add_connection("/battery", "robot/msg/Battery", typestore=types)
        clouds = [writer.add_connection(topic, TYPE, typestore=types) for topic in topics]
        for second, rows in enumerate(sweeps or [records(1), records(1)[:0], records(2)], 1):
            writer.write(battery, second * 10**9, encode(types.types[battery.msgtype](second / 4), battery.msgtype))
            for connection in clouds:
                writer.write(connection, second * 10**9 + 50, encode(message_of(rows, second, types), TYPE))
    return next(folder.glob("*.mcap")).rename(path) if path.suffix == ".mcap" else path


def contents(path):
    """By topic: each message's time, its bytes, and the message."""
    with AnyReader([path]) as reader:
        found = {topic: [] for topic in reader.topics}
        for connection, time, data in reader.messages():
            found[connection.topic].append((time, bytes(data), reader.deserialize(data, connection.msgtype)))
    return found


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture(scope="module")
def model():
    return pp.load("street", "cpu")


@pytest.fixture
def bag(tmp_path):
    return record(tmp_path / "drive.mcap")


@pytest.mark.parametrize(
    ("name", "output"), [("a.mcap", "b.mcap"), ("a", "b.db3"), ("a", "b.mcap"), ("a.bag", "b.bag")]
)
def test_the_output_keeps_every_message_and_adds_labels_and_boxes(tmp_path, model, name, output):
    source = record(tmp_path / name)
    run("segment", source, "-o", tmp_path / output)
    before, after = contents(source), contents(tmp_path / output)
    assert set(after) == {*before, "/points/labelled", "/points/boxes"}
    for topic, messages in before.items():
        assert [one[:2] for one in after[topic]] == [one[:2] for one in messages]

    added = zip(before["/points"], after["/points/labelled"], after["/points/boxes"], strict=True)
    for (time, _, sweep), (labelled_time, _, labelled), (boxes_time, _, boxes) in added:
        cloud, written = ros.cloud_of(sweep), ros.cloud_of(labelled)
        result = model.segment(cloud)
        assert time == labelled_time == boxes_time
        assert all(repr(one.header) == repr(sweep.header) for one in (labelled, *boxes.markers))
        assert np.array_equal(written.xyz, cloud.xyz, equal_nan=True)
        assert np.array_equal(written.fields["ring"], cloud.fields["ring"])
        assert np.array_equal(written.label, result.label) and np.array_equal(written.instance, result.instance)
        assert [marker.id for marker in boxes.markers[1:]] == sorted(set(result.instance.tolist()) - {0})
    assert "car" in {marker.ns for marker in boxes.markers}
    assert not [path for path in tmp_path.iterdir() if path.name.startswith(".")]


def test_each_sweep_is_levelled_and_keeps_its_coordinates(tmp_path, model, said):
    upright, sweeps = ros.cloud_of(message_of(records(1))), []
    for angles in (180, 0), (170, 20):
        sweeps.append(rows := records(1).copy())
        rows["x"], rows["y"], rows["z"] = Rotation.from_euler("xy", angles, degrees=True).apply(upright.xyz).T
    run("segment", record(tmp_path / "a.mcap", sweeps=sweeps), "-o", tmp_path / "b.mcap")
    assert said.text.count("levelled for the network") == 1
    after = contents(tmp_path / "b.mcap")
    for rows, (*_, labelled), (*_, boxes) in zip(
        sweeps, after["/points/labelled"], after["/points/boxes"], strict=True
    ):
        written = ros.cloud_of(labelled)
        assert np.array_equal(written.xyz[:, 2], rows["z"], equal_nan=True)
        result = model.segment(ros.cloud_of(message_of(rows)))
        assert result.up and np.array_equal(written.label, result.label) and len(boxes.markers) > 5
        for cube in boxes.markers[1:]:
            points, centre = written.xyz[written.instance == cube.id], cube.pose.position
            reach = np.linalg.norm([cube.scale.x, cube.scale.y, cube.scale.z]) / 2 + 0.05
            assert np.linalg.norm(points - [centre.x, centre.y, centre.z], axis=1).max() < reach


@pytest.mark.parametrize("up", ["z", "-y"])
def test_each_marker_holds_its_objects_points(model, up):
    upright = ros.cloud_of(message := message_of(records(1)))
    result = model.segment(upright)
    cloud = pp.PointCloud(upright.xyz if up == "z" else upright.xyz[:, [0, 2, 1]] * (1, -1, 1), up=up)
    assert np.array_equal(cloud.metres()[5:], upright.xyz[5:])
    cubes = ros.box_markers(message, cloud, result, new).markers[1:]
    assert len(cubes) > 5
    for cube in cubes:
        centre, turn, size = (
            list(vars(part).values())[:-1] for part in (cube.pose.position, cube.pose.orientation, cube.scale)
        )
        inside = Rotation.from_quat(turn).inv().apply(cloud.xyz[result.instance == cube.id] - centre)
        assert np.abs(inside).max(axis=0) == approx(np.divide(size, 2), abs=0.02)


@given(st.sampled_from("<>"), st.sampled_from(["f4", "f8"]), st.integers(1, 3), st.integers(0, 9), st.integers(0, 99))
def test_any_layout_is_read_and_keeps_its_fields_beside_the_result(order, kind, height, padding, seed):
    rng = np.random.default_rng(seed)
    names = {"label": "u1", "x": kind, "y": kind, "z": kind, "rgb": "u4"}
    rows = np.zeros(12, [(name, order + names[name]) for name in rng.permutation(list(names))])
    for name in names:
        rows[name] = rng.integers(1, 200, 12)
    message = message_of(rows, height=height, padding=padding)
    cloud = ros.cloud_of(message)
    assert np.array_equal(cloud.xyz[:, 1], rows["y"]) and np.array_equal(cloud.rgb[:, 2], rows["rgb"])
    values = rng.integers(0, 100, (5, 12))
    labelled = ros.labelled_cloud(message, pp.Result(*values, pp.ClassSet(classes={"a": (1,)})), new)
    again = ros.cloud_of(labelled)
    assert (labelled.height, len(labelled.data)) == (height, height * labelled.row_step)
    assert np.array_equal(again.xyz, cloud.xyz) and np.array_equal(again.fields["input_label"], rows["label"])
    assert np.array_equal(again.label, values[0]) and np.array_equal(again.instance, values[4])


def test_a_message_with_no_points_needs_no_fields(model):
    cloud = ros.cloud_of(message := new(TYPE))
    result = model.segment(cloud)
    assert len(cloud) == len(ros.cloud_of(ros.labelled_cloud(message, result, new))) == 0
    assert len(ros.box_markers(message, cloud, result, new).markers) == 1


def test_padding_is_passed_over_and_a_repeated_field_is_refused():
    message = message_of(np.ones(4, [(name, "f4") for name in "xyzab"]))
    first, second = message.fields[3:]
    first.name = second.name = ""
    assert not ros.cloud_of(message).fields
    first.name = second.name = "ring"
    with pytest.raises(pp.FileError, match="same name"):
        ros.cloud_of(message)


def test_a_colour_of_three_values_is_not_taken_for_a_packed_one():
    message = message_of(np.ones(4, [(name, "f4") for name in ("x", "y", "z", "rgb", "g", "b")]))
    message.fields[3].count, message.fields = 3, message.fields[:4]
    assert np.array_equal(ros.cloud_of(message).fields["rgb"], np.ones((4, 3)))


def test_the_table_has_the_objects_of_every_sweep(bag, model):
    summary = pp.segment_files(bag, objects=bag.with_name("objects.csv"), model=model)
    table = pl.read_csv(bag.with_name("objects.csv"))
    assert set(table.select("sweep", "stamp").rows()) == {(0, 10**9 + 7), (2, 3 * 10**9 + 7)}
    assert (summary.objects, summary.points) == (len(table), len(records(1)) + len(records(2)))


def test_an_empty_first_sweep_gives_the_tables_header(tmp_path, model):
    bag = record(tmp_path / "a.mcap", sweeps=[records(1)[:0], records(1)])
    summary = pp.segment_files(bag, objects=tmp_path / "objects.csv", model=model)
    table = pl.read_csv(tmp_path / "objects.csv")
    assert table["sweep"].to_list() == [1] * summary.objects and "car" in table["class"]


def test_a_topic_is_asked_for_where_there_are_several(tmp_path):
    bag = record(tmp_path / "a.mcap", ("/front", "/rear"))
    with pytest.raises(pp.SettingError, match="--topic with one of /front, /rear"):
        run("segment", bag, "-o", tmp_path / "b.mcap")
    assert len(pp.read(bag, topic="rear", sweep=2)) == len(records(2))
    with pytest.raises(pp.SettingError, match="from 0 to 2"):
        pp.read(bag, topic="/rear", sweep=3)
    shown = run("info", bag)
    assert "/battery: 3 of robot/msg/Battery" in shown and "0 of /rear" in shown and f"{len(records(1)):,}" in shown


@pytest.mark.parametrize("name", ["a.mcap", "a.bag", "a"])
@pytest.mark.parametrize("share", [0, 0.01, 0.6])
def test_a_cut_off_bag_is_refused_and_leaves_nothing(tmp_path, model, name, share):
    bag = record(tmp_path / name)
    file = next(bag.glob("*.db3")) if bag.is_dir() else bag
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    before = set(tmp_path.iterdir())
    with pytest.raises(pp.FileError, match="damaged"):
        pp.segment_files(bag, tmp_path / f"b{file.suffix}", model)
    assert set(tmp_path.iterdir()) == before


def test_damage_in_the_middle_is_found_and_leaves_nothing(bag, model):
    data = bag.read_bytes()
    at = data.rindex(b"intensity\0")
    bag.write_bytes(data[: at - 60] + b"\xff" * 100 + data[at + 40 :])
    before = set(bag.parent.iterdir())
    with pytest.raises(pp.FileError, match="damaged"):
        pp.segment_files(bag, bag.with_name("b.mcap"), model, objects=bag.with_name("b.csv"))
    assert set(bag.parent.iterdir()) == before


@pytest.mark.parametrize(
    ("output", "more", "words"),
    [("b.laz", {}, ".mcap or .db3"), ("b.bag", {}, ".mcap or .db3"), ("drive.mcap", {"overwrite": True}, "is an input"),
     ("b.mcap", {"height": True}, "--height"), ("b.mcap", {"objects": "b.gpkg"}, ".csv")],
)  # fmt: skip
def test_what_a_bag_cannot_give_is_refused(bag, output, more, words):
    with pytest.raises(pp.ProtopointError, match=words):
        pp.segment_files(bag, bag.with_name(output), **more)


def test_a_bag_without_its_library_gives_the_install_line(bag, monkeypatch):
    monkeypatch.setitem(sys.modules, "rosbags", None)
    with pytest.raises(pp.SettingError, match=r"pip install '\.\[ros\]'"):
        pp.read(bag)


def test_the_example_node_publishes_labels_and_boxes(monkeypatch):
    class Node:
        def __init__(self, name):
            self.create_subscription, self.create_publisher = MagicMock(), lambda *_: MagicMock()

    for name in ("rclpy", "rclpy.qos", "sensor_msgs.msg", "visualization_msgs.msg"):
        monkeypatch.setitem(sys.modules, name, MagicMock())
    monkeypatch.setitem(sys.modules, "rclpy.node", SimpleNamespace(Node=Node))
    utilities = SimpleNamespace(get_message=lambda name: partial(new, name))
    monkeypatch.setitem(sys.modules, "rosidl_runtime_py.utilities", utilities)
    node = runpy.run_path(str(Path(__file__).parents[2] / "examples/ros2_node.py"))["Segmenter"]()
    message = message_of(records(1))
    message.data = array("B", message.data.tobytes())  # as rclpy holds it
    node.on_sweep(message)
    (labelled,), (boxes,) = node.clouds.publish.call_args.args, node.boxes.publish.call_args.args
    assert isinstance(labelled.data, array) and ros.cloud_of(labelled).instance.max() == len(boxes.markers) - 1 > 0
