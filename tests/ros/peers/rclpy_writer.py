"""Publishes /clock through Fast DDS with its default transports, as CARLA does."""

import rclpy
from rosgraph_msgs.msg import Clock

rclpy.init(args=["--ros-args", "--disable-external-lib-logs"])
node = rclpy.create_node("rclpy_writer")
publisher = node.create_publisher(Clock, "/clock", 1)
node.create_timer(0.05, lambda: publisher.publish(Clock()))
rclpy.spin(node)
