"""A sweep's result in standard message types, with the sweep's own stamp and frame.

Each function takes `new`, which makes an empty message from its type's name. So they serve rclpy and rosbags alike.
"""

from array import array
from collections.abc import Callable
from typing import Any

import numpy as np

from protopoint.io import pointcloud2
from protopoint.pictures import palette
from protopoint.products.boxes import PlanCells
from protopoint.products.groups import Groups
from protopoint.products.parts import UNKNOWN_NAME
from protopoint.vocabulary import frame
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

New = Callable[[str], Any]
MARKERS = "visualization_msgs/msg/MarkerArray"
_MARKER = "visualization_msgs/msg/Marker"
_CUBE, _DELETE_ALL = 1, 3  # a marker's type, and an action
_THINNEST = 0.02  # metres; RViz warns of a side of 0
_OPACITY = 0.4


def labelled_cloud(message: Any, result: Result, new: New) -> Any:
    """The PointCloud2 `message` with the fields label, instance, unknown_score, nearest_class and confidence."""
    points, labelled = pointcloud2.with_result(message, result), new(pointcloud2.TYPE)
    for name in ("header", "height", "width", "is_bigendian", "is_dense"):
        setattr(labelled, name, getattr(message, name))
    fields = [new("sensor_msgs/msg/PointField") for _ in points.fields]
    for field, layout in zip(fields, points.fields, strict=True):
        field.name, field.offset, field.datatype, field.count = layout
    labelled.fields, labelled.point_step = fields, points.point_step
    labelled.row_step = points.point_step * message.width
    labelled.data = points.data if isinstance(message.data, np.ndarray) else array("B", points.data.tobytes())
    return labelled


def box_markers(message: Any, cloud: PointCloud, result: Result, new: New) -> Any:
    """A MarkerArray that clears the last sweep's boxes, and adds a cube for each object. Its `ns` is the class."""
    clear, markers = new(_MARKER), new(MARKERS)
    clear.header, clear.action = message.header, _DELETE_ALL
    cubes = []
    for number, name, colour, centre, turn, size in _cubes(cloud.with_up(result.up), result):
        cube = new(_MARKER)
        cube.header, cube.ns, cube.id, cube.type = message.header, name, number, _CUBE
        position, orientation = cube.pose.position, cube.pose.orientation
        position.x, position.y, position.z = centre
        orientation.x, orientation.y, orientation.z, orientation.w = turn
        cube.scale.x, cube.scale.y, cube.scale.z = size
        cube.color.r, cube.color.g, cube.color.b = colour
        cube.color.a = _OPACITY
        cubes.append(cube)
    markers.markers = [clear, *cubes]
    return markers


def _cubes(cloud: PointCloud, result: Result) -> list[tuple[Any, ...]]:
    """For each object: its id, class and colour; and its box's centre, quaternion and sides, in the cloud's frame."""
    from scipy.spatial.transform import Rotation

    rows = np.flatnonzero(result.instance)
    if not len(rows):
        return []
    metres, objects = cloud.metres()[rows], Groups(result.instance[rows])
    boxes, levels = PlanCells.of(metres, objects.row).boxes(), objects.summary(metres[:, 2])
    centres = np.column_stack([boxes.middle, (levels.least + levels.most) / 2])
    sides = np.column_stack([boxes.length, boxes.width, levels.most - levels.least]).clip(_THINNEST)

    to_cloud = np.linalg.inv(frame.scale_and_turn(np.eye(3), cloud.coordinate_units, cloud.up or "z"))
    scale = np.linalg.norm(to_cloud[0])
    turns = Rotation.from_matrix(to_cloud.T / scale) * Rotation.from_euler("z", boxes.heading[:, None], degrees=True)
    codes = objects.commonest(result.class_code[rows])
    names = np.array([*result.classes.names, UNKNOWN_NAME])[result.classes.encode(codes).clip(-1)]
    colours = palette.label_colours(codes, result.classes) / 255
    columns = objects.values, names, colours, centres @ to_cloud, turns.as_quat(), sides * scale
    return list(zip(*(column.tolist() for column in columns), strict=True))
