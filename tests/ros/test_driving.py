"""A stack drives through the bridge's topics."""

import json
import math
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from ackermann_msgs.msg import AckermannDrive, AckermannDriveStamped
from carla_msgs.msg import (
    CarlaEgoVehicleControl,
    CarlaEgoVehicleInfo,
    CarlaEgoVehicleStatus,
    CarlaWalkerControl,
    CarlaWeatherParameters,
)
from derived_object_msgs.msg import ObjectArray
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import (
    Point,
    Pose,
    PoseStamped,
    PoseWithCovarianceStamped,
    Quaternion,
    Twist,
    Vector3,
)
from harness import PROGRAMS
from nav_msgs.msg import Odometry
from stack import EGO, LATCHED, SMALL, START, Scene, objects, sensor, stamp, vehicle, xyz, yaw_of
from std_msgs.msg import Bool

EXAMPLE = Path(__file__).parents[2] / "ros/example"
SPEED, LOOKAHEAD, PATH_END = 6.0, 4.0, 60
RIG = objects(vehicle(sensor("camera.rgb", "front", **SMALL), sensor("other.imu", "imu")))
LOCKSTEP = {"clock": "lockstep", "lockstep_timeout": 0}


def path(x):
    return START["y"] + 4 * (1 - np.cos(x / 10))


def speed_of(odometry):
    return odometry.twist.twist.linear.x


def curvature(odometry):
    """Pure pursuit."""
    x, y, _ = xyz(odometry.pose.pose.position)
    rise = path(x + LOOKAHEAD) - y
    return (
        2 * math.sin(math.atan2(rise, LOOKAHEAD) - yaw_of(odometry)) / math.hypot(rise, LOOKAHEAD)
    )


def follow_path(stack, topic):
    """Starts a node's worth of callbacks, and gives the track."""
    stack.until(lambda: stack.ready)
    [info] = stack.until(stack.listen(CarlaEgoVehicleInfo, f"{EGO}/vehicle_info", LATCHED).copy)
    # UE5 does not say where the wheels are.
    wheelbase = info.wheels[0].position.x - info.wheels[2].position.x or 2.8

    def angle(odometry):
        return math.atan(wheelbase * curvature(odometry))

    def pedals(odometry):
        throttle = np.clip(SPEED + 0.2 - speed_of(odometry), 0, 1)
        steer = np.clip(-angle(odometry) / info.wheels[0].max_steer_angle, -1, 1)
        return CarlaEgoVehicleControl(header=odometry.header, throttle=throttle, steer=steer)

    def ackermann(odometry):
        return AckermannDrive(speed=SPEED, steering_angle=angle(odometry))

    def stamped(odometry):
        return AckermannDriveStamped(header=odometry.header, drive=ackermann(odometry))

    def twist(odometry):
        return Twist(linear=Vector3(x=SPEED), angular=Vector3(z=SPEED * curvature(odometry)))

    kind, control = {
        "vehicle_control_cmd": (CarlaEgoVehicleControl, pedals),
        "ackermann_cmd": (AckermannDrive, ackermann),
        "ackermann_control_cmd": (AckermannDriveStamped, stamped),
        "twist": (Twist, twist),
    }[topic]
    track = stack.answer(kind, topic, lambda it: None if has_arrived([it]) else control(it))
    start_lockstep(stack)
    return track


def start_lockstep(stack):
    """Runs one frame for a stack that came after the first."""
    stack.diagnosed(f"{EGO}/odometry", "subscribers", lambda count: count not in ("", "0"))
    stack.trigger("step")
    stack.trigger("resume")


def has_arrived(track):
    return bool(track) and track[-1].pose.pose.position.x > PATH_END


def check_path(track):
    x, y, _ = np.array([xyz(odometry.pose.pose.position) for odometry in track]).T
    assert np.abs(y - path(x)).max() < 0.3
    assert speed_of(track[-1]) == pytest.approx(SPEED, abs=0.1)
    assert set(np.round(np.diff([stamp(it) for it in track]) / 1e6)) == {50}


@pytest.mark.parametrize(
    ("dialect", "topic"),
    [
        ("0.9.15", "vehicle_control_cmd"),
        ("0.9.16", "ackermann_cmd"),
        ("dev", "twist"),
        ("0.10.0", "ackermann_control_cmd"),
        ("1.0", "twist"),
    ],
)
def test_a_node_follows_a_path(processes, stack, dialect, topic):
    # UE5 has no Tesla, and gets its nearest.
    rig = objects(vehicle(*RIG["objects"][0]["sensors"], kind="vehicle.tesla.model3"))
    Scene(processes, stack, rig, dialect, **LOCKSTEP)
    track = follow_path(stack, topic)
    stack.until(lambda: has_arrived(track))
    check_path(track)
    assert stack.values("controls")["lockstep_timeouts"] == "0"


def test_two_bridges_on_two_domains_drive_the_same_track(processes, new_stack):
    stacks, rig = [new_stack(), new_stack()], processes.rig_file(RIG)
    daemon = processes.daemon("0.9.16", top="[[pools]]\nstandin = true\nsize = 2")
    for stack in stacks:
        processes.bridge(daemon, stack.env, rig=rig, pool="default", **LOCKSTEP)
    tracks = [follow_path(stack, "ackermann_cmd") for stack in stacks]
    stacks[0].until(lambda: stacks[1].drain() or all(map(has_arrived, tracks)))

    check_path(tracks[0])
    first, second = ([(it.pose, it.twist) for it in track] for track in tracks)
    assert first == second
    assert len({stack.diagnosed("rig", "lease", bool).hardware_id for stack in stacks}) == 2
    assert "starts its own" in stacks[0].trigger("start_server")


def test_a_late_answer_is_reported_and_does_not_pass_for_the_next(processes, stack):
    bridge = Scene(
        processes, stack, objects(vehicle()), clock="lockstep", lockstep_timeout=0.05
    ).bridge
    track = stack.listen(Odometry, f"{EGO}/odometry")
    controls = stack.publisher(CarlaEgoVehicleControl, f"{EGO}/vehicle_control_cmd")
    status = stack.diagnosed("controls", "lockstep_timeouts", lambda count: count not in ("", "0"))
    assert (status.level, "ego_vehicle" in status.message) == (DiagnosticStatus.WARN, True)
    assert "in vain for a control of ego_vehicle" in bridge.log()

    stack.until(lambda: len(track) > 1)
    assert stack.set("lockstep_timeout", 0).successful
    published = []
    stack.until(
        lambda: (
            published.append(stack.statuses.pop(f"carlad: {EGO}/odometry", None))
            or sum(map(bool, published)) > 2
        )
    )
    late, current = track[-2:]
    controls.publish(CarlaEgoVehicleControl(header=late.header, steer=0.5))
    # The bridge has taken that message once it has refused the next.
    controls.publish(CarlaEgoVehicleControl(throttle=2.0))
    stack.diagnosed("controls", "refused", "1")
    assert track[-1] is current
    controls.publish(CarlaEgoVehicleControl(header=current.header))
    assert stamp(stack.next(track)) - stamp(current) == pytest.approx(50e6, abs=10)

    # The same goes for a frame that a single step has passed over.
    passed = track[-1]
    stack.trigger("step")
    stack.trigger("resume")
    current = stack.until(lambda: track[-1], lambda it: it is not passed)
    controls.publish(CarlaEgoVehicleControl(header=passed.header))
    controls.publish(CarlaEgoVehicleControl(throttle=2.0))
    stack.diagnosed("controls", "refused", "2")
    assert track[-1] is current


def test_a_vehicle_brakes_when_its_controls_stop_and_bad_ones_are_refused(processes, stack):
    scene = Scene(processes, stack, objects(vehicle()), control_timeout=0.5, **LOCKSTEP)
    stack.until(lambda: stack.ready)
    statuses = stack.listen(CarlaEgoVehicleStatus, f"{EGO}/vehicle_status")
    stack.diagnosed(f"{EGO}/vehicle_status", "subscribers", "1")
    control = CarlaEgoVehicleControl(throttle=1.0, steer=0.25, manual_gear_shift=True, gear=2)
    track = stack.answer(
        CarlaEgoVehicleControl,
        "vehicle_control_cmd",
        lambda it: control if len(track) < 19 else None,
    )
    start_lockstep(stack)
    stack.until(lambda: len(track) == 19)
    assert stack.set("lockstep_timeout", 0.01).successful
    stack.until(lambda: statuses[-1].velocity == 0)

    # 18 answers, of which the last holds for half a second.
    assert sum(status.control == control for status in statuses) == 17 + 10
    assert (statuses[-1].control.brake, statuses[-1].control.steer) == (1, 0.25)
    stack.diagnosed("controls", "braking", "ego_vehicle")
    assert "ego_vehicle brakes, as it got no control for 0.5 s" in scene.bridge.log()

    def is_refused(cause):
        return cause in stack.values("controls")["last_refusal"]

    for topic, message, cause in [
        (
            "vehicle_control_cmd",
            CarlaEgoVehicleControl(throttle=1.0, steer=math.nan),
            "steer is not",
        ),
        ("vehicle_control_cmd", CarlaEgoVehicleControl(throttle=1.5), "throttle is 1.5"),
        ("ackermann_cmd", AckermannDrive(speed=3.0, steering_angle=30.0), "steering_angle is 30"),
        ("twist", Twist(linear=Vector3(x=math.inf)), "linear.x is not"),
        ("control/set_transform", Pose(orientation=Quaternion(w=0.0)), "all zeros"),
    ]:
        stack.send(f"{EGO}/{topic}", message, partial(is_refused, cause))
    assert stack.next(statuses).velocity == 0
    assert stack.statuses["carlad: controls"].level == DiagnosticStatus.WARN


def test_the_speed_controller_ramps_reverses_and_stops(processes, stack):
    Scene(processes, stack, objects(vehicle()), **LOCKSTEP)
    stack.until(lambda: stack.ready)
    goals = [(8.0, 1.0)] * 260 + [(-2.0, 0.0)] * 160 + [(0.0, 0.0)] * 40

    def control(_):
        if goals:
            speed, acceleration = goals.pop(0)
            return AckermannDrive(speed=speed, acceleration=acceleration)
        return None

    track = stack.answer(AckermannDrive, "ackermann_cmd", control)
    start_lockstep(stack)
    stack.until(lambda: not goals)
    speeds = [speed_of(odometry) for odometry in track]
    assert speeds[80] == pytest.approx(4, abs=0.4)
    assert max(speeds) < 8.3 and min(speeds) > -2.3
    assert [speeds[259], speeds[419], speeds[-1]] == pytest.approx([8, -2, 0], abs=0.1)


def test_poses_velocities_the_weather_a_walker_and_the_manual_control(processes, stack):
    walker = {
        "type": "walker.pedestrian.0015",
        "id": "ped",
        "spawn_point": {"x": 9, "y": 60, "z": 1},
    }
    scene = Scene(processes, stack, objects(vehicle(), walker), control_timeout=0)
    track, others = (
        stack.listen(Odometry, f"{EGO}/odometry"),
        stack.listen(ObjectArray, f"{EGO}/objects"),
    )
    stack.until(lambda: track and others)

    def is_at(x, y):
        return np.allclose(xyz(track[-1].pose.pose.position)[:2], [x, y])

    initial = PoseWithCovarianceStamped()
    initial.header.frame_id = "map"
    initial.pose.pose = Pose(position=Point(x=5.0, y=70.0), orientation=Quaternion(z=0.6, w=0.8))
    stack.send("/initialpose", initial, lambda: is_at(5, 70))
    assert yaw_of(track[-1]) == pytest.approx(2 * math.atan2(0.6, 0.8))
    facing_north = Pose(position=Point(x=-20.0, y=30.0), orientation=Quaternion(z=1.0, w=1.0))
    stack.send(f"{EGO}/control/set_transform", facing_north, lambda: is_at(-20, 30))
    push = Twist(linear=Vector3(x=20.0))
    stack.send(f"{EGO}/control/set_target_velocity", push, lambda: speed_of(track[-1]) > 15)
    assert track[-1].pose.pose.position.y > 30

    rain = CarlaWeatherParameters(precipitation=70.0, sun_altitude_angle=-5.0)
    stack.send(
        "/carla/weather_control", rain, lambda: scene.world.call("get_weather_parameters")[1] == 70
    )
    walk = CarlaWalkerControl(direction=Vector3(y=1.0), speed=2.0)
    stack.send(
        "/carla/ped/walker_control_cmd", walk, lambda: others[-1].objects[0].twist.linear.y == 2
    )

    statuses = stack.listen(CarlaEgoVehicleStatus, f"{EGO}/vehicle_status")
    stack.publisher(Bool, f"{EGO}/vehicle_control_manual_override", LATCHED).publish(
        Bool(data=True)
    )
    manual = CarlaEgoVehicleControl(steer=-1.0)
    stack.send(
        f"{EGO}/vehicle_control_cmd_manual",
        manual,
        lambda: statuses and statuses[-1].control == manual,
    )
    stack.send(f"{EGO}/twist", push, lambda: True)
    stack.send(
        f"{EGO}/twist",
        Twist(linear=Vector3(x=math.nan)),
        lambda: stack.values("controls")["last_refusal"],
    )
    assert stack.next(statuses).control == manual


def test_the_example_driver_needs_no_optional_package(processes, stack):
    parked = {"type": "vehicle.*", "id": "parked", "spawn_point": {"x": 20, "y": 40, "z": 0.3}}
    rig = objects(*json.loads((EXAMPLE / "objects.json").read_text())["objects"], parked)
    program = [PROGRAMS.with_name("programs-without-optional") / "carlad-ros"]
    scene = Scene(
        processes, stack, rig, program=program, spawn_point="0,40,0.3,0,0,0", clock="lockstep"
    )
    track = stack.listen(Odometry, f"{EGO}/odometry")
    processes.spawn([sys.executable, EXAMPLE / "driver.py"], stack.env)

    stopped = stack.next(track, lambda it: it.pose.pose.position.x > 5 and speed_of(it) == 0)
    assert stopped.pose.pose.position.x < 15, "it stops short of the parked car"
    goal = PoseStamped(pose=Pose(position=Point(x=-30.0, y=0.0)))
    place = Pose(position=Point(x=-20.0, y=20.0))
    stack.send(f"{EGO}/control/set_transform", place, lambda: track[-1].pose.pose.position.x < 0)
    stack.send(
        "/goal_pose", goal, lambda: math.dist(xyz(track[-1].pose.pose.position), [-30, 0, 0]) < 2.5
    )

    lacking = (
        stack.diagnosed("rig", "lacking_topics", bool) and stack.values("rig")["lacking_topics"]
    )
    assert {f"{EGO}/vehicle_control_cmd", f"{EGO}/ackermann_cmd", f"{EGO}/vehicle_status"} < set(
        lacking.split(", ")
    )
    assert "built without carla_msgs, so it lacks" in scene.bridge.log()
