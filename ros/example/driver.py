#!/usr/bin/env python3
"""An example stack. It drives a short way ahead, then to each goal that is set in RViz, and stops
for what its lidar sees in the way. It answers every odometry message, so it also runs in lockstep.
"""

import math
from contextlib import suppress

import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped, Twist
from nav_msgs.msg import Odometry
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2

VEHICLE = "/carla/ego_vehicle"
# Metres and seconds.
SPEED = 5.0
FIRST_GOAL_AHEAD = 30.0
ARRIVED_WITHIN = 2.0
TIGHTEST_TURN = 6.0
# The least and most x, y and z of the space that must be free, from the lidar on the roof.
CORRIDOR = np.array([[3.0, -1.2, -1.9], [9.0, 1.2, 0.0]])


class Driver(Node):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("example_driver")
        self.goal: tuple[float, float] | None = None
        self.is_blocked = False
        self.commands = self.create_publisher(Twist, f"{VEHICLE}/twist", 10)
        self.create_subscription(Odometry, f"{VEHICLE}/odometry", self.drive, 10)
        self.create_subscription(PointCloud2, f"{VEHICLE}/lidar", self.look, 10)
        self.create_subscription(PoseStamped, "/goal_pose", self.aim, 10)

    def aim(self, goal: PoseStamped) -> None:
        self.goal = goal.pose.position.x, goal.pose.position.y

    def look(self, cloud: PointCloud2) -> None:
        points = np.frombuffer(cloud.data, np.float32).reshape(-1, cloud.point_step // 4)[:, :3]
        inside = (points > CORRIDOR[0]) & (points < CORRIDOR[1])
        self.is_blocked = bool(inside.all(axis=1).any())

    def drive(self, odometry: Odometry) -> None:
        place, turn = odometry.pose.pose.position, odometry.pose.pose.orientation
        yaw = 2 * math.atan2(turn.z, turn.w)
        if self.goal is None:
            self.goal = (
                place.x + FIRST_GOAL_AHEAD * math.cos(yaw),
                place.y + FIRST_GOAL_AHEAD * math.sin(yaw),
            )
        east, north = self.goal[0] - place.x, self.goal[1] - place.y
        distance, bearing = math.hypot(east, north), math.atan2(north, east) - yaw

        command = Twist()
        if distance > ARRIVED_WITHIN and not self.is_blocked:
            # Pure pursuit of a point in the goal's direction.
            side = math.sin(bearing)
            side = side if math.cos(bearing) > 0 else math.copysign(1, side)
            curvature = 2 * side / min(distance, 2 * TIGHTEST_TURN)
            command.linear.x = min(SPEED, distance)
            command.angular.z = command.linear.x * curvature
        self.commands.publish(command)


def main() -> None:
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Driver())


if __name__ == "__main__":
    main()
