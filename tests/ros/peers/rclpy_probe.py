"""The usual readiness check: an rclpy node that waits for a sample on /clock and /carla/map.

Prints a line once it listens, and then the time at which the map was written.
"""

import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from std_msgs.msg import String

rclpy.init(args=["--ros-args", "--disable-external-lib-logs"])
node = rclpy.create_node("rclpy_probe", enable_rosout=False, start_parameter_services=False)
latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
written = {}
for kind, topic, qos in [
    (Clock, "/clock", qos_profile_sensor_data),
    (String, "/carla/map", latched),
]:

    def note(topic):
        return lambda _, info: written.setdefault(topic, info["source_timestamp"] / 1e9)

    node.create_subscription(kind, topic, note(topic), qos)
print("listening", flush=True)
while len(written) < 2:
    rclpy.spin_once(node)
print(written["/carla/map"], flush=True)
