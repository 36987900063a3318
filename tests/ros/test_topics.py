"""What the bridge publishes has ros-bridge's names and forms, and its parts agree."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from carla_msgs import msg as carla_msgs
from derived_object_msgs.msg import ObjectArray
from geometry_msgs.msg import Twist, Vector3
from harness import TIMEOUT
from nav_msgs.msg import Odometry
from PIL import Image as Picture
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Imu, NavSatFix, PointCloud2, Range
from stack import (
    EGO,
    LATCHED,
    SMALL,
    Scene,
    matrix,
    nanoseconds,
    objects,
    sensor,
    stamp,
    vehicle,
    xyz,
)
from std_msgs.msg import Float32, String
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

EXAMPLE = Path(__file__).parents[2] / "ros/example"
FIELD_TYPES = {1: "i1", 4: "<u2", 6: "<u4", 7: "<f4", 8: "<f8"}
# Askew in every way, so that no wrong sign can hide.
ASKEW = {"spawn_point": {"x": 1, "y": 0.4, "z": 2.6, "roll": 7, "pitch": 9, "yaw": 15}}
LIDAR = {"rotation_frequency": 20, "points_per_second": 60000, "range": 30, **ASKEW}
RIG = objects(
    {"type": "sensor.pseudo.traffic_lights", "id": "traffic_lights"},
    {"type": "sensor.pseudo.opendrive_map", "id": "map"},
    sensor("other.gnss", "mast"),
    vehicle(
        sensor("camera.rgb", "rgb_front", **SMALL, **ASKEW),
        sensor("camera.depth", "depth_front", **SMALL, **ASKEW),
        sensor("camera.semantic_segmentation", "semantic", **SMALL, **ASKEW),
        sensor("camera.dvs", "dvs_front", **SMALL),
        sensor("lidar.ray_cast", "lidar", **LIDAR),
        sensor("lidar.ray_cast_semantic", "semantic_lidar", **LIDAR),
        sensor("other.radar", "radar_front", points_per_second=8000, **ASKEW),
        sensor("other.imu", "imu"),
        sensor("other.obstacle", "obstacle", distance=30, spawn_point={"z": 1}),
        sensor("other.collision", "collision"),
        sensor("other.lane_invasion", "lane_invasion"),
        {"type": "sensor.pseudo.tf", "id": "tf"},
        {"type": "sensor.pseudo.odom", "id": "odom"},
        at={"x": 0, "y": 40, "z": 0.3, "yaw": 20},
    ),
    vehicle(name="parked", at={"x": 11, "y": 45, "z": 0.3, "yaw": -50}),
    {"type": "walker.*", "id": "ped", "spawn_point": {"x": 5, "y": 45, "z": 1}},
)
# By topic: its type, and the frame of its header.
STAMPED = {
    f"{EGO}/rgb_front/image": (Image, "ego_vehicle/rgb_front"),
    f"{EGO}/rgb_front/image/compressed": (CompressedImage, "ego_vehicle/rgb_front"),
    f"{EGO}/depth_front/image": (Image, "ego_vehicle/depth_front"),
    f"{EGO}/depth_front/camera_info": (CameraInfo, "ego_vehicle/depth_front"),
    f"{EGO}/semantic/image": (Image, "ego_vehicle/semantic"),
    f"{EGO}/semantic/image/compressed": (CompressedImage, "ego_vehicle/semantic"),
    f"{EGO}/lidar": (PointCloud2, "ego_vehicle/lidar"),
    f"{EGO}/semantic_lidar": (PointCloud2, "ego_vehicle/semantic_lidar"),
    f"{EGO}/radar_front": (PointCloud2, "ego_vehicle/radar_front"),
    f"{EGO}/imu": (Imu, "ego_vehicle/imu"),
    f"{EGO}/odom": (Odometry, "map"),
    f"{EGO}/objects": (ObjectArray, "map"),
    f"{EGO}/vehicle_status": (carla_msgs.CarlaEgoVehicleStatus, "map"),
    "/carla/mast": (NavSatFix, "mast"),
}
STAMP_OF = {
    "/clock": (Clock, lambda it: nanoseconds(it.clock)),
    "/tf": (TFMessage, lambda it: stamp(it.transforms[0])),
    "/carla/markers": (MarkerArray, lambda it: stamp(it.markers[0])),
} | {topic: (kind, stamp) for topic, (kind, _) in STAMPED.items()}


def points(cloud):
    names, offsets, kinds = zip(
        *((it.name, it.offset, it.datatype) for it in cloud.fields), strict=True
    )
    layout = {"names": names, "offsets": offsets, "formats": [FIELD_TYPES[it] for it in kinds]}
    return np.frombuffer(cloud.data, np.dtype(layout | {"itemsize": cloud.point_step}))


def pixels(image, kind=np.uint8):
    return np.frombuffer(image.data, kind).reshape(image.height, image.width, -1)


def decoded(compressed):
    return np.array(Picture.open(io.BytesIO(compressed.data)))[:, :, ::-1].astype(int)


class Frame(dict):
    """One frame's messages by topic."""

    def to_map(self, frame_id, *coordinates):
        links = {
            it.child_frame_id: it
            for topic in ("/tf", "/tf_static")
            for it in self[topic].transforms
        }
        places = np.array([*coordinates, np.ones(len(coordinates[0]))])
        while frame_id != "map":
            link = links[frame_id]
            places = matrix(link.transform.translation, link.transform.rotation) @ places
            frame_id = link.header.frame_id
        return places

    def beyond_boxes(self, places, topic="/carla/markers"):
        """By marker id: how far each place lies outside its box, or inside if negative."""

        def beyond(marker):
            inside = np.linalg.inv(matrix(marker.pose.position, marker.pose.orientation)) @ places
            return (np.abs(inside[:3].T) - xyz(marker.scale) / 2).max(axis=1)

        return {marker.id: beyond(marker) for marker in self[topic].markers}

    def check_on_surfaces(self, places, margin):
        """Each place is on the ground or on a marker, and some are on a marker."""
        gaps = np.abs(list(self.beyond_boxes(places).values())).min(axis=0)
        own = np.abs(list(self.beyond_boxes(places, f"{EGO}/marker").values())).min(axis=0)
        is_raised = places[2] > margin
        assert np.all(np.minimum(gaps, own)[is_raised] < margin)
        assert np.sum(gaps[is_raised] < margin) > 10


@pytest.mark.parametrize("dialect", ["0.9.15", "0.9.16", "dev"])
def test_one_frame_has_one_stamp_and_its_points_lie_on_the_markers(processes, stack, dialect):
    scene = Scene(processes, stack, RIG, dialect, clock="lockstep")
    topics = STAMP_OF | {f"{EGO}/marker": STAMP_OF["/carla/markers"]}
    heard = {topic: stack.listen(kind, topic) for topic, (kind, _) in topics.items()}
    fixed = stack.listen(TFMessage, "/tf_static", LATCHED)
    speeds = stack.listen(Float32, f"{EGO}/speedometer")
    stack.until(lambda: all(heard.values()) and fixed and speeds)

    # A moving vehicle shows a transform that is a frame off.
    turning = Twist(linear=Vector3(x=3.0), angular=Vector3(z=0.3))
    odometry = heard[f"{EGO}/odom"]
    stack.send(f"{EGO}/twist", turning, lambda: odometry[-1].twist.twist.linear.x > 2)
    stack.trigger("pause")
    stack.trigger("step")
    stack.trigger("step")

    def stamps():
        return {of(heard[topic][-1]) for topic, (_, of) in topics.items()}

    stack.until(
        lambda: (
            len(stamps()) == 1
            and speeds[-1].data == pytest.approx(odometry[-1].twist.twist.linear.x)
        )
    )
    frame = Frame(
        {topic: messages[-1] for topic, messages in heard.items()}, **{"/tf_static": fixed[0]}
    )
    assert {topic: frame[topic].header.frame_id for topic in STAMPED} == {
        topic: frame_id for topic, (_, frame_id) in STAMPED.items()
    }

    for name in ["lidar", "semantic_lidar", "radar_front"]:
        cloud = points(frame[f"{EGO}/{name}"])
        frame.check_on_surfaces(
            frame.to_map(f"ego_vehicle/{name}", cloud["x"], cloud["y"], cloud["z"]), 0.01
        )
    labelled = points(frame[f"{EGO}/semantic_lidar"])
    assert labelled.dtype.names == ("x", "y", "z", "CosAngle", "ObjIdx", "ObjTag")
    assert {it.id for it in frame["/carla/markers"].markers} < set(labelled["ObjIdx"])
    radar = points(frame[f"{EGO}/radar_front"])
    assert np.allclose(radar["z"], radar["Range"] * np.sin(radar["ElevationAngle"]), atol=1e-4)
    assert np.allclose(np.arctan2(-radar["y"], radar["x"]), radar["AzimuthAngle"], atol=1e-4)
    assert np.median(radar["Velocity"]) < -1

    # A camera's frame is its optical one.
    depth, info = (
        pixels(frame[f"{EGO}/depth_front/image"], np.float32)[:, :, 0],
        frame[f"{EGO}/depth_front/camera_info"],
    )
    rows, columns = np.nonzero(depth < 20)
    rays = np.linalg.inv(info.k.reshape(3, 3)) @ [columns, rows, np.ones(len(rows))]
    frame.check_on_surfaces(
        frame.to_map("ego_vehicle/depth_front", *rays * depth[rows, columns]), 0.02
    )

    colour, classes = frame[f"{EGO}/rgb_front/image"], frame[f"{EGO}/semantic/image"]
    assert (colour.encoding, classes.encoding, colour.step) == ("bgra8", "bgra8", 4 * 96)
    assert {(142, 0, 0, 255), (60, 20, 220, 255)} < set(map(tuple, pixels(classes).reshape(-1, 4)))
    assert (
        np.abs(
            decoded(frame[f"{EGO}/rgb_front/image/compressed"]) - pixels(colour)[:, :, :3]
        ).mean()
        < 4
    )
    assert np.array_equal(
        decoded(frame[f"{EGO}/semantic/image/compressed"]), pixels(classes)[:, :, :3]
    )

    # A left turn is positive.
    twist = frame[f"{EGO}/odom"].twist.twist
    assert (
        twist.angular.z == pytest.approx(0.1 * twist.linear.x, rel=0.01)
        and abs(twist.linear.y) < 1e-3
    )
    assert frame[f"{EGO}/imu"].angular_velocity.z == pytest.approx(twist.angular.z, rel=1e-3)
    assert frame[f"{EGO}/vehicle_status"].orientation == frame[f"{EGO}/odom"].pose.pose.orientation
    assert [it.classification for it in frame[f"{EGO}/objects"].objects] == [6, 4]
    assert "skipped lane_invasion" in scene.bridge.log()


def test_latched_topics_events_and_what_nobody_asks_for(processes, stack):
    scene = Scene(
        processes, stack, RIG, switches=["ready-made-frames"], clock="fast", control_timeout=0
    )
    stack.until(lambda: stack.ready)

    def latched(kind, topic):
        return stack.until(stack.listen(kind, topic, LATCHED).copy)[-1]

    road = scene.world.call("get_map_data")
    assert latched(String, "/carla/map").data == road
    assert latched(carla_msgs.CarlaWorldInfo, "/carla/world_info").opendrive == road
    info = latched(carla_msgs.CarlaEgoVehicleInfo, f"{EGO}/vehicle_info")
    assert (info.type, info.rolename, info.mass) == ("vehicle.nissan.patrol", "ego_vehicle", 1500)
    left_front = info.wheels[0]
    assert np.all(xyz(left_front.position) > 0) and left_front.radius == pytest.approx(35)
    lights = latched(
        carla_msgs.CarlaTrafficLightInfoList, "/carla/traffic_lights/info"
    ).traffic_lights
    assert xyz(lights[0].transform.position).tolist() == [50, -9, 0]
    states = stack.listen(
        carla_msgs.CarlaTrafficLightStatusList, "/carla/traffic_lights/status", LATCHED
    )
    stack.until(lambda: len(states) > 1)
    red, yellow, green = range(3)
    assert (states[0].traffic_lights[0].state, states[1].traffic_lights[0].state) in [
        (green, yellow),
        (yellow, red),
        (red, green),
    ]
    listed = stack.next(stack.listen(carla_msgs.CarlaActorList, "/carla/actor_list")).actors
    assert {"ego_vehicle", "parked", "ped"} < {actor.rolename for actor in listed}

    for topic in [*STAMP_OF, "/tf_static", "/carla/map"]:
        [publisher] = stack.until(lambda: stack.node.get_publishers_info_by_topic(topic))  # noqa: B023
        is_latched = publisher.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL
        assert publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE
        assert is_latched == (topic not in STAMP_OF)
    assert stack.diagnosed(f"{EGO}/rgb_front/image", "published", "0").message == "no subscriber"

    ranges = stack.listen(Range, f"{EGO}/obstacle")
    hits = stack.listen(carla_msgs.CarlaCollisionEvent, f"{EGO}/collision")
    assert stack.next(ranges).range == pytest.approx(10.5, abs=1) and ranges[0].max_range == 30
    stack.diagnosed(f"{EGO}/collision", "subscribers", "1")
    stack.send(f"{EGO}/twist", Twist(linear=Vector3(x=4.0)), lambda: hits)
    assert hits[0].other_actor_id == next(it.id for it in listed if it.rolename == "parked")
    assert hits[0].normal_impulse.x < -1000 and abs(hits[0].normal_impulse.y) < 1


def test_an_event_camera_has_a_picture_of_its_events(processes, stack):
    Scene(processes, stack, RIG, control_timeout=0)
    clouds = stack.listen(PointCloud2, f"{EGO}/dvs_front/events")
    images = stack.listen(Image, f"{EGO}/dvs_front/image")

    def pairs():
        return [
            (cloud, image) for cloud in clouds for image in images if stamp(cloud) == stamp(image)
        ]

    stack.send(f"{EGO}/twist", Twist(linear=Vector3(x=-2.0)), pairs)
    cloud, image = pairs()[0]
    events = points(cloud)
    assert events.dtype.names == ("x", "y", "t", "pol") and np.all(
        np.abs(events["t"] - stamp(cloud)) < 6e7
    )
    expected = np.zeros((54, 96, 3), np.uint8)
    expected[events["y"], events["x"], 2 * events["pol"]] = 255
    assert image.encoding == "bgr8" and expected.any() and np.array_equal(pixels(image), expected)


@pytest.mark.parametrize(
    ("name", "text", "topic"),
    [
        ("rig.toml", 'parent = "hero"\n[[sensors]]\nblueprint = "sensor.other.imu"', "hero/imu"),
        (
            "stack.json",
            json.dumps(vehicle(sensor("other.imu", "1st", attributes={}), name="my-car")),
            "my_car/sensor_1st",
        ),
    ],
)
def test_the_other_rig_formats_name_their_topics(processes, stack, name, text, topic):
    (processes.folder / name).write_text(text)
    processes.bridge(
        processes.daemon("0.9.15"), stack.env, rig=processes.folder / name, launch__standin="0.9.15"
    )
    assert (
        "~/start_server"
        in stack.until(
            lambda: stack.statuses.get("carlad: rig"), lambda it: it and "carla" in it.message
        ).message
    )
    assert "READY" in stack.trigger("start_server"), "a build without ROS 2 will do"
    assert stack.next(stack.listen(Imu, f"/carla/{topic}")).linear_acceleration.z == pytest.approx(
        9.81
    )


def test_a_bad_sensor_on_another_clients_vehicle_ends_the_bridge_too(processes, stack):
    rig = objects(vehicle(sensor("camera.rgb", "eye", fvo=90)))
    scene = Scene(processes, stack, rig, spawn=False)
    stack.diagnosed("rig", "spawn_count", "1")
    scene.world.spawn("vehicle.nissan.patrol", "ego_vehicle", 0.0, 40.0)
    assert scene.bridge.wait(TIMEOUT) == 1
    assert "fvo" in scene.bridge.log().splitlines()[-1]


def test_the_rviz_file_shows_topics_that_the_example_has(processes, stack):
    daemon = processes.daemon()
    processes.bridge(daemon, stack.env, rig=EXAMPLE / "objects.json")
    shown = re.findall(r"Value: (/carla\S+)", (EXAMPLE / "drive.rviz").read_text())
    assert len(shown) == 5
    stack.until(lambda: all(map(stack.node.count_publishers, shown)))


@pytest.mark.parametrize(
    ("rig", "parameters", "cause"),
    [
        (objects(vehicle()), {"clock": "slow"}, "realtime, fast, lockstep, external"),
        (objects(vehicle()), {"fixed_delta_seconds": 50}, "from 0.0005 to 0.4"),
        (objects(vehicle()), {"spawn_point": "1,2,3"}, "six numbers"),
        (objects(vehicle()), {"lockstep_vehicles": "hero"}, '["ego_vehicle"]'),
        (objects(vehicle()), {"rig_vehicle": "hero"}, "rig_vehicle"),
        (objects(vehicle()), {"pool": "none"}, "has no pool"),
        (objects(vehicle(kind="vehicle.nissan.petrol")), {}, "vehicle.nissan.patrol"),
        (objects(vehicle(sensor("camera.rgb", "eye", fov=400))), {}, "fov is 400"),
        (objects(vehicle(sensor("other.imu", "vehicle_status"))), {}, f"{EGO}/vehicle_status"),
        (objects(vehicle(), vehicle()), {}, '"ego_vehicle" is taken'),
    ],
)
def test_what_cannot_work_ends_the_bridge_with_its_cause(processes, stack, rig, parameters, cause):
    scene = Scene(processes, stack, rig, **parameters)
    assert scene.bridge.wait(TIMEOUT) == 1
    assert cause in scene.bridge.log().splitlines()[-1]
    assert scene.world.spawned() == [] and not scene.world.is_synchronous()
