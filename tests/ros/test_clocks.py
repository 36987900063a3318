"""Who ticks, who publishes /clock, and the services that hold and replace the scene."""

import time

import numpy as np
import pytest
from carla_msgs.msg import CarlaControl, CarlaEgoVehicleControl, CarlaStatus
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Twist, Vector3
from harness import verdict
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, Imu
from stack import EGO, SMALL, START, Scene, nanoseconds, objects, sensor, stamp, vehicle, xyz

RIG = objects(vehicle(sensor("camera.rgb", "front", **SMALL), sensor("other.imu", "imu")))
FORWARD = Twist(linear=Vector3(x=5.0))


def test_real_time_never_runs_ahead_and_pause_step_and_reset_work(processes, stack):
    scene = Scene(processes, stack, RIG, fixed_delta_seconds=0.1, control_timeout=0, town="Town01")
    track, states = (
        stack.listen(Odometry, f"{EGO}/odometry"),
        stack.listen(CarlaStatus, "/carla/status"),
    )
    stack.send(
        f"{EGO}/twist", FORWARD, lambda: states and track and track[-1].pose.pose.position.x > 5
    )
    assert "has no parameter town" in scene.bridge.log()
    assert "at the start" in stack.set("clock", "fast").reason

    stack.trigger("pause")
    paused = stack.until(lambda: states[-1], lambda it: not it.synchronous_mode_running).frame
    for _ in range(3):
        stack.trigger("step")
    stack.publisher(CarlaControl, "/carla/control")
    stack.diagnosed("rig", "paused", "true")
    stack.until(lambda: states[-1].frame >= paused + 3)
    assert states[-1].frame == paused + 3

    began = time.monotonic()
    stack.trigger("resume")
    stack.until(lambda: states[-1].frame > paused + 30)
    stack.trigger("pause")
    # Two frames may catch up, one is due at once, and one may run early.
    assert 0.1 * (states[-1].frame - paused - 3 - 4) < time.monotonic() - began

    before = scene.world.spawned()
    stack.trigger("reset")
    at_start = stack.until(lambda: track[-1], lambda it: it.pose.pose.position.x == 0)
    assert xyz(at_start.pose.pose.position).tolist() == [0, START["y"], 0]
    assert len(scene.world.spawned()) == 3 and not set(before) & set(scene.world.spawned())
    stack.send("/carla/control", CarlaControl(command=0), lambda: track[-1] is not at_start)
    assert stack.next(track).twist.twist.linear.x == 0, "the old vehicle's command is forgotten"


def test_ready_waits_for_every_sensor_and_an_external_clock_is_followed(processes, stack):
    daemon = processes.daemon("0.9.16")
    server = daemon.call("server", "start", "carla", "--standin")
    world = processes.world(server["endpoint"]["rpcPort"])
    world.set_synchronous(True, 0.05)
    rig = processes.rig_file(RIG)
    processes.bridge(daemon, stack.env, rig=rig, clock="external", spawn=False, rig_parent="hero")
    track, images = (
        stack.listen(Odometry, f"{EGO}/odometry"),
        stack.listen(Image, f"{EGO}/front/image"),
    )
    clock = stack.listen(Clock, "/clock")

    def tick():
        world.call("tick_cue")

    def summary():
        return stack.statuses["carlad: rig"].message if "carlad: rig" in stack.statuses else ""

    stack.until(lambda: tick() or clock)
    stack.until(summary, "waiting for ego_vehicle, ego_vehicle/front, ego_vehicle/imu".__eq__)
    hero = world.spawn("vehicle.nissan.patrol", "hero", 0.0, -40.0)
    tick()
    stack.until(lambda: len(world.spawned()) == 3)
    stack.until(summary, "waiting for ego_vehicle/front, ego_vehicle/imu".__eq__)
    assert not any(message.data for message in stack.readiness)
    stack.until(lambda: tick() or stack.drain() or (stack.ready and images))

    go = CarlaEgoVehicleControl(throttle=1.0)
    stack.send(
        f"{EGO}/vehicle_control_cmd", go, lambda: tick() or track[-1].twist.twist.linear.x > 1
    )
    stack.until(lambda: stamp(images[-1]) == stamp(track[-1]) == nanoseconds(clock[-1].clock))
    assert "another client ticks" in stack.trigger("pause", success=False)

    world.call("destroy_actor", hero)
    stack.until(lambda: tick() or (stack.ready is False and world.spawned() == []))
    world.spawn("vehicle.audi.tt", "hero", 0.0, 40.0)
    stack.until(
        lambda: tick() or stack.drain() or (stack.ready and track[-1].pose.pose.position.y == -40)
    )
    assert world.is_synchronous()


def test_a_simulators_own_clock_is_never_doubled(processes, stack):
    daemon = processes.daemon("dev")
    rig = processes.rig_file(RIG)
    processes.bridge(daemon, stack.env, rig=rig, launch__standin="dev", ros__enabled=True)
    clock, imu = (
        stack.listen(Clock, "/clock", qos_profile_sensor_data),
        stack.listen(Imu, f"{EGO}/imu"),
    )
    stack.trigger("start_server")
    nodes = set()

    def shares_a_stamp():
        nodes.update(it.node_name for it in stack.node.get_publishers_info_by_topic("/clock"))
        return stack.ready and {nanoseconds(it.clock) for it in clock} & set(map(stamp, imu))

    stack.until(shares_a_stamp)
    stack.diagnosed("rig", "clock_publisher", "simulator")
    assert nodes == {"_CREATED_BY_BARE_DDS_APP_"}
    assert daemon.get("carla")["state"] == "READY"


def test_the_bridge_gives_way_to_a_clock_that_it_was_not_told_of(processes, stack):
    daemon = processes.daemon("0.9.16")
    # This release publishes on domain 0 all the same, so the bridge's domain needs a clock.
    daemon.refusal("carla", "--ros-domain-id", stack.env["ROS_DOMAIN_ID"])
    processes.bridge(daemon, stack.env, rig=processes.rig_file(RIG))
    clock = stack.listen(Clock, "/clock")
    stack.until(lambda: stack.ready and len(clock) > 60)
    stack.diagnosed("rig", "clock_publisher", "bridge")
    assert verdict(daemon.get("carla")) == ("DEGRADED", "WRONG_DOMAIN"), "the probe is not misled"

    processes.cyclone_writer(stack.env["ROS_DOMAIN_ID"])
    assert stack.diagnosed("rig", "clock_publisher", "unknown").level == DiagnosticStatus.WARN
    stack.until(
        lambda: [it.node_name for it in stack.node.get_publishers_info_by_topic("/clock")],
        ["_CREATED_BY_BARE_DDS_APP_"].__eq__,
    )


def test_a_recording_plays_into_the_stack(processes, stack):
    daemon = processes.daemon("0.9.16", top="[[pools]]\nstandin = true")
    source = daemon.call("server", "start", "source", "--standin")
    world = processes.world(source["endpoint"]["rpcPort"])
    world.set_synchronous(True, 0.05)
    daemon.call("recording", "record", "start", "source", "drive.log")
    for frame in range(60):
        if frame == 3:
            hero = world.spawn("vehicle.audi.tt", "hero", 30.0, 30.0)
            world.call("apply_control_to_vehicle", hero, [1.0, -0.2, 0.0, False, False, False, 0])
        world.tick()
    daemon.call("recording", "record", "stop", "source")

    processes.bridge(
        daemon, stack.env, rig=processes.rig_file(RIG), pool="default", replay__recording="none.log"
    )
    track, images = (
        stack.listen(Odometry, f"{EGO}/odometry"),
        stack.listen(Image, f"{EGO}/front/image"),
    )
    stack.until(lambda: stack.ready)
    own = processes.world(daemon.get("default-0")["endpoint"]["rpcPort"])
    spawned = own.spawned()
    assert "none.log" in stack.trigger("play_replay", success=False)
    stack.next(images)
    assert len(spawned) == 3 and sorted(own.spawned()) == sorted(spawned)
    assert stack.set("replay.recording", "drive.log").successful
    assert "drive.log" in stack.trigger("play_replay")

    moving = stack.next(track, lambda it: it.twist.twist.linear.x > 5)
    before = track[track.index(moving) - 1]
    moved = np.linalg.norm(xyz(moving.pose.pose.position) - xyz(before.pose.pose.position))
    assert moving.pose.pose.position.x > 31 and moving.twist.twist.angular.z > 0.1
    assert moving.twist.twist.linear.x == pytest.approx(moved / 0.05, rel=0.01)
    stack.until(lambda: stamp(moving) in map(stamp, images))
    stack.diagnosed("replay", "state", "COMPLETED")

    # From the middle, the first frame has its picture and its speed.
    assert stack.set("replay.start", 1.5).successful
    seen = len(track)
    stack.trigger("play_replay")
    first = stack.until(lambda: [it for it in track[seen:] if it.pose.pose.position.x < 36])[0]
    assert 4 < first.twist.twist.linear.x < 8
    stack.until(lambda: stamp(first) in map(stamp, images))

    assert "drive.log" in stack.trigger("stop_replay")
    stack.until(lambda: track[-1].pose.pose.position.y == START["y"])
    stack.next(images)
