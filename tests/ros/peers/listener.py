"""Prints a line for each message of a topic: listener.py PACKAGE.msg.TYPE TOPIC"""

import importlib
import sys

import rclpy

module, kind = sys.argv[1].rsplit(".", 1)
kind = getattr(importlib.import_module(module), kind)
rclpy.init(args=["--ros-args", "--disable-external-lib-logs"])
node = rclpy.create_node("listener", enable_rosout=False, start_parameter_services=False)
node.create_subscription(kind, sys.argv[2], lambda data: print(len(data), flush=True), 10, raw=True)
rclpy.spin(node)
