"""The benchmark's subscriber: frame_counter.py PORT CLOCK SECONDS PID...

It takes the messages unparsed, so that its own cost hides little. It prints the whole frames a
second, the processes' CPU seconds for each, and the median delay: from the tick with `realtime`,
and from its own control with `lockstep`.
"""

import json
import statistics
import struct
import sys
import time
from collections import Counter

import carla
import psutil
import rclpy
from carla_msgs.msg import CarlaEgoVehicleControl
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import Image, PointCloud2

WARM_UP_FRAMES = 10
port, clock, seconds, *pids = sys.argv[1:]
processes = [psutil.Process(int(pid)) for pid in pids]
parts, began_at, delays = Counter(), {}, []
frames, sent = 0, 0.0


def cpu_seconds():
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def note_tick(snapshot):
    began_at[round(1000 * snapshot.timestamp.elapsed_seconds)] = time.monotonic()


def receive(message):
    global frames, sent
    whole, nanoseconds = struct.unpack_from("<iI", message, 4)
    stamp = round(1000 * whole + nanoseconds / 1e6)
    parts[stamp] += 1
    if parts[stamp] == 2:
        now, frames = time.monotonic(), frames + 1
        delays.append(now - began_at.get(stamp, sent))
        if clock == "lockstep":
            sent = now
            controls.publish(CarlaEgoVehicleControl(brake=1.0))


rclpy.init(args=["--ros-args", "--disable-external-lib-logs"])
node, executor = rclpy.create_node("frame_counter"), SingleThreadedExecutor()
executor.add_node(node)
controls = node.create_publisher(CarlaEgoVehicleControl, "/carla/hero/vehicle_control_cmd", 10)
node.create_subscription(Image, "/carla/hero/front/image", receive, 10, raw=True)
node.create_subscription(PointCloud2, "/carla/hero/lidar", receive, 10, raw=True)
if clock == "realtime":
    client = carla.Client("127.0.0.1", int(port), worker_threads=1)
    client.get_world().on_tick(note_tick)

while frames < WARM_UP_FRAMES:
    executor.spin_once()
frames, delays, began, used = 0, [], time.monotonic(), cpu_seconds()
while time.monotonic() < began + float(seconds) or not frames:
    executor.spin_once(0.1)
rate, cpu = frames / (time.monotonic() - began), (cpu_seconds() - used) / frames
print(json.dumps([rate, cpu, statistics.median(delays)]), flush=True)
