"""Subscribers and bridges on another host, and subscribers of another user."""

import select
import subprocess

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from harness import CARLAD, CARLAD_ROS, OtherHost, eventually, peer
from nav_msgs.msg import Odometry
from stack import EGO, SMALL, Scene, objects, sensor, vehicle

REACHABLE = f'insecure = true\nadvertise_host = "{OtherHost.HERE}"'
# The user may read everything, so that it finds Python wherever that is.
READ_ALL = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
ON_THIS_HOST = {
    "user": ["setpriv", "--reuid=65534", *READ_ALL],
    "container": [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs none /dev/shm && exec "$@"',
        "-",
    ],
}


def listener(processes, prefix, env, kind, topic):
    return processes.spawn([*prefix, *peer("listener", kind, topic)], env, stdout=subprocess.PIPE)


def hears(process):
    return (
        eventually(lambda: select.select([process.stdout], [], [], 0.1)[0])
        and process.stdout.readline()
    )


@pytest.mark.parametrize("place", ["user", "container", "host"])
def test_a_subscriber_elsewhere_gets_samples_with_the_given_variables(processes, stack, place):
    prefix = OtherHost(processes).prefix if place == "host" else ON_THIS_HOST[place]
    if subprocess.run([*prefix, "true"]).returncode != 0:
        pytest.skip("needs root")
    # Shared memory is Fast DDS's, so a node with that stands for the simulator's publishers.
    processes.spawn(peer("rclpy_writer"), stack.env)
    address = f"127.0.0.1:{processes.standin('--standin-dialect=dev')}"
    daemon = processes.daemon(top=REACHABLE if place == "host" else "")
    flags = ["--ros2", "--ros-domain-id", stack.env["ROS_DOMAIN_ID"], "--ros-map-topic", "waived"]
    environment = daemon.call("server", "attach", "a", address, *flags)["ros"]["environment"]

    bare, told = (
        listener(processes, prefix, env, "rosgraph_msgs.msg.Clock", "/clock")
        for env in (stack.env, environment)
    )
    for _ in range(40):
        assert hears(told)
    assert not select.select([bare.stdout], [], [], 0)[0], "the domain alone is not enough"


def test_a_commands_own_transports_and_peers_stay(processes):
    OtherHost(processes)
    daemon = processes.daemon(top=f"{REACHABLE}\n[[pools]]\nstandin = true\nros2 = true")
    own = {"FASTDDS_BUILTIN_TRANSPORTS": "LARGE_DATA", "ROS_STATIC_PEERS": "10.77.0.9"}
    command = [CARLAD, "run", "--pool", "default", "--", "printenv", *own]
    printed = processes.spawn(command, daemon.env | own, stdout=subprocess.PIPE).communicate()[0]
    assert printed.split() == ["LARGE_DATA", f"10.77.0.9;{OtherHost.HERE}"]


def test_the_bridge_runs_on_another_host(processes, stack):
    host = OtherHost(processes)
    daemon = processes.daemon("0.9.15", top=REACHABLE)
    daemon.call("server", "start", "carla", "--standin")
    env = stack.env | {
        "CARLAD_ADDR": f"{host.HERE}:{daemon.port}",
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
    }
    rig = processes.rig_file(objects(vehicle(sensor("camera.rgb", "front", **SMALL))))
    processes.bridge(daemon, env, [*host.prefix, CARLAD_ROS], rig=rig)
    images = listener(processes, host.prefix, env, "sensor_msgs.msg.Image", f"{EGO}/front/image")
    assert int(hears(images)) > 96 * 54 * 4


@pytest.mark.parametrize("clock", ["realtime", "fast"])
def test_a_subscriber_on_a_slow_link_loses_pictures_and_the_world_runs_on(processes, stack, clock):
    host = OtherHost(processes)
    host.slow_down("8mbit")
    rig = objects(vehicle(sensor("camera.rgb", "front", image_size_x=640, image_size_y=480)))
    Scene(processes, stack, rig, switches=["ready-made-frames"], clock=clock)
    topic, track = f"{EGO}/front/image", stack.listen(Odometry, f"{EGO}/odometry")
    stack.next(track)
    env = stack.env | {"ROS_STATIC_PEERS": host.HERE}
    listener(processes, host.prefix, env, "sensor_msgs.msg.Image", topic)

    def has_lost_most(dropped):
        return int(dropped or 0) > 2 * int(stack.values(topic)["published"] or 0) + 40

    assert stack.diagnosed(topic, "dropped", has_lost_most).level == DiagnosticStatus.WARN
    stack.diagnosed(topic, "rate_hz", lambda rate: 0 < float(rate) < 10)
    stack.next(track)
