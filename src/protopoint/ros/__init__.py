"""For robots: a result as ROS messages, in a live node or in a bag."""

from protopoint.io.pointcloud2 import cloud_of
from protopoint.ros.messages import box_markers, labelled_cloud

__all__ = ["box_markers", "cloud_of", "labelled_cloud"]
