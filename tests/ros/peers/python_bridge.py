"""The benchmark's peer: an rclpy node on the official client that converts as ros-bridge does.

Usage: python_bridge.py PORT RIG CLOCK loop|numpy

`loop` packs a cloud point by point, which is ros-bridge's way, and `numpy` copies it whole.
"""

import json
import queue
import struct
import sys
import time
from pathlib import Path

import carla
import numpy as np
import rclpy
from carla_msgs.msg import CarlaEgoVehicleControl
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_msgs.msg import Header

STEP = 0.05
POINT = struct.Struct("<4f")
FIELDS = [
    PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
    for index, name in enumerate(["x", "y", "z", "intensity"])
]
port, rig, clock, packing = sys.argv[1:]
rclpy.init(args=["--ros-args", "--disable-external-lib-logs"])
node = rclpy.create_node("python_bridge")
client = carla.Client("127.0.0.1", int(port))
world = client.get_world()
world.apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=STEP))
library = world.get_blueprint_library()
ego = json.loads(Path(rig).read_text())
car = world.spawn_actor(library.find(ego["type"]), world.get_map().get_spawn_points()[0])


def attach(entry):
    blueprint, readings = library.find(entry["type"]), queue.Queue()
    for name, value in entry["attributes"].items():
        blueprint.set_attribute(name, str(value))
    place = carla.Transform(carla.Location(**entry["spawn_point"]))
    sensor = world.spawn_actor(blueprint, place, attach_to=car)
    sensor.listen(readings.put)
    return sensor, readings


def reading(readings, frame):
    while (found := readings.get(timeout=1)).frame < frame:
        pass
    return found


def picture(header, image):
    pixels = np.ndarray((image.height, image.width, 4), np.uint8, image.raw_data)
    message = Image(header=header, height=image.height, width=image.width, encoding="bgra8")
    message.step = 4 * image.width
    message.data.frombytes(pixels.tobytes())
    return message


def cloud(header, scan):
    points = np.frombuffer(scan.raw_data, np.float32).reshape(-1, 4).copy()
    points[:, 1] *= -1
    if packing == "loop":
        data = bytearray(points.nbytes)
        for index, point in enumerate(points):
            POINT.pack_into(data, index * POINT.size, *point)
    else:
        data = points.tobytes()
    message = PointCloud2(header=header, height=1, width=len(points), fields=FIELDS)
    message.point_step, message.row_step = POINT.size, points.nbytes
    message.data.frombytes(data)
    return message


def steer(control):
    car.apply_control(carla.VehicleControl(control.throttle, control.steer, control.brake))


(camera, pictures), (lidar, scans) = map(attach, ego["sensors"])
base = f"/carla/{ego['id']}"
clocks = node.create_publisher(Clock, "/clock", 10)
infos = node.create_publisher(CameraInfo, f"{base}/front/camera_info", 10)
images = node.create_publisher(Image, f"{base}/front/image", 10)
clouds = node.create_publisher(PointCloud2, f"{base}/lidar", 10)
node.create_subscription(CarlaEgoVehicleControl, f"{base}/vehicle_control_cmd", steer, 10)
while True:
    began, frame = time.monotonic(), world.tick()
    header = Header(stamp=Time(seconds=world.get_snapshot().timestamp.elapsed_seconds).to_msg())
    clocks.publish(Clock(clock=header.stamp))
    try:
        image, scan = reading(pictures, frame), reading(scans, frame)
    except queue.Empty:  # A new subscription may miss the first frames.
        continue
    # A control that came before the frame is no answer to it.
    rclpy.spin_once(node, timeout_sec=0)
    infos.publish(CameraInfo(header=header, height=image.height, width=image.width))
    images.publish(picture(header, image))
    clouds.publish(cloud(header, scan))
    if clock == "lockstep":
        rclpy.spin_once(node, timeout_sec=1)
    elif clock == "realtime":
        time.sleep(max(0, began + STEP - time.monotonic()))
