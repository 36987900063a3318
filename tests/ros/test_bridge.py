"""An rclpy client drives the bridge."""

import subprocess

import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from harness import CARLAD_ROS, TIMEOUT, eventually, verdict
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

DOMAIN = {"ROS_DOMAIN_ID": "21"}


class BridgeClient:
    """A node that knows the bridge by its ROS interface alone."""

    def __init__(self):
        self.node = rclpy.create_node("bridge_client")
        self.ready = None
        self.statuses = {}
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.node.create_subscription(Bool, "/carlad/ready", self.note_readiness, latched)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self.note_diagnostics, 1)
        names = ["start_server", "stop_server", "restart_server", "play_replay", "stop_replay"]
        kinds = dict.fromkeys(names, Trigger) | {"set_parameters": SetParameters}
        self.clients = {
            name: self.node.create_client(kind, f"/carlad/{name}") for name, kind in kinds.items()
        }

    def note_readiness(self, message):
        self.ready = message.data

    def note_diagnostics(self, message):
        self.statuses = {status.name: status for status in message.status}

    def until(self, look, accept=bool):
        return eventually(look, accept, lambda: rclpy.spin_once(self.node, timeout_sec=0.1))

    def request(self, service, message):
        self.until(self.clients[service].service_is_ready)
        reply = self.clients[service].call_async(message)
        self.until(reply.done)
        return reply.result()

    def trigger(self, service, success=True):
        reply = self.request(service, Trigger.Request())
        assert reply.success == success, reply.message
        return reply.message

    def set(self, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.request("set_parameters", SetParameters.Request(parameters=parameters)).results[
            0
        ]

    def diagnosed(self, name, key, value):
        """Waits for a status of the bridge to hold a value, and returns it."""

        def holds(status):
            return status and any((pair.key, pair.value) == (key, value) for pair in status.values)

        return self.until(lambda: self.statuses.get(f"carlad: {name}"), holds)


@pytest.fixture
def client():
    rclpy.init(
        args=["--ros-args", "--disable-external-lib-logs"], domain_id=int(DOMAIN["ROS_DOMAIN_ID"])
    )
    yield BridgeClient()
    rclpy.shutdown()


def bridge(processes, daemon):
    command = [CARLAD_ROS, "bridge", "--ros-args", "-p", "launch.standin:=dev"]
    return processes.spawn(command, daemon.env | DOMAIN)


def run_wait(processes, *flags):
    return processes.spawn([CARLAD_ROS, "wait", *flags], DOMAIN, stderr=subprocess.PIPE)


def test_a_server_is_started_restarted_and_stopped(processes, client):
    daemon = processes.daemon()
    process = bridge(processes, daemon)
    waiting = run_wait(processes)
    client.until(lambda: client.ready is False)
    assert client.set("launch.map", "Town03").successful
    assert waiting.poll() is None

    assert "READY" in client.trigger("start_server")
    server = daemon.get("carla")
    assert verdict(server) == ("READY", "PUBLISHING")
    assert (server["map"], server["ros"]["domainId"]) == ("Town03", 21)
    client.until(lambda: client.ready)
    assert waiting.wait(TIMEOUT) == 0
    assert run_wait(processes).wait(TIMEOUT) == 0, "the topic is latched"
    assert client.diagnosed("topics", "condition", "PUBLISHING").level == DiagnosticStatus.OK

    client.trigger("restart_server")
    client.diagnosed("server", "generation", "2")
    client.trigger("stop_server")
    client.until(lambda: client.ready is False)
    assert daemon.get("carla")["state"] == "STOPPED"
    process.terminate()
    assert process.wait(TIMEOUT) == 0


def test_a_replay_is_played_paused_and_stopped(processes, client):
    daemon = processes.daemon()
    bridge(processes, daemon)
    client.trigger("start_server")
    daemon.call("recording", "record", "clip", "carla", "drive.log", "--duration", 1)

    assert client.set("replay.recording", "missing.log").successful
    assert "missing.log" in client.trigger("play_replay", success=False)
    assert client.set("replay.recording", "drive.log").successful
    assert client.set("replay.speed", 0.001).successful
    client.trigger("play_replay")
    client.diagnosed("replay", "state", "PLAYING")

    assert "0 or more" in client.set("replay.speed", -1.0).reason
    assert client.set("replay.speed", 0).successful
    client.diagnosed("replay", "state", "PAUSED")
    assert "STOPPED" in client.trigger("stop_replay")


def test_failures_reach_the_caller_and_the_diagnostics(processes, client):
    daemon = processes.daemon(switches=["ros-not-built"])
    bridge(processes, daemon)
    assert not client.set("launch.port", 70000).successful
    assert client.set("ros.rmw", "opendds").successful
    assert "fastdds, cyclonedds, zenoh" in client.trigger("start_server", success=False)
    assert client.set("ros.rmw", "fastdds").successful

    starting = run_wait(processes, "--start")
    assert "ROS2 extension not build" in starting.communicate(timeout=TIMEOUT)[1]
    assert starting.returncode == 1
    assert client.diagnosed("topics", "condition", "DISABLED").level == DiagnosticStatus.ERROR
    assert run_wait(processes, "--timeout", "1").wait(TIMEOUT) == 1

    processes.end(daemon.process)
    assert "cannot reach carlad" in client.trigger("start_server", success=False)
    client.until(lambda: client.statuses["carlad: server"].level == DiagnosticStatus.STALE)
