"""A live ROS 2 node, which labels each sweep and publishes its objects' boxes. Source your ROS 2 install first.

python examples/ros2_node.py --ros-args -r points:=/velodyne_points
"""

import rclpy
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosidl_runtime_py.utilities import get_message
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

import protopoint as pp
from protopoint import ros


def new(name: str):
    return get_message(name)()


class Segmenter(Node):
    def __init__(self) -> None:
        super().__init__("protopoint")
        self.model = pp.load("street")
        self.model.warmup()
        self.clouds = self.create_publisher(PointCloud2, "points/labelled", 1)
        self.boxes = self.create_publisher(MarkerArray, "points/boxes", 1)
        newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)  # a late sweep is dropped
        self.create_subscription(PointCloud2, "points", self.on_sweep, newest)

    def on_sweep(self, message: PointCloud2) -> None:
        cloud = ros.cloud_of(message)
        result = self.model.segment(cloud)
        self.clouds.publish(ros.labelled_cloud(message, result, new))
        self.boxes.publish(ros.box_markers(message, cloud, result, new))


if __name__ == "__main__":
    rclpy.init()
    rclpy.spin(Segmenter())
