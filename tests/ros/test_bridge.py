"""An rclpy client controls a server through a bridge that has no rig."""

import subprocess

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from harness import CARLAD_ROS, TIMEOUT, verdict

DOMAIN = {"ROS_DOMAIN_ID": "21"}


@pytest.fixture
def client(new_stack):
    return new_stack(int(DOMAIN["ROS_DOMAIN_ID"]))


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
    assert "rig:=FILE" in client.trigger("pause", success=False)

    starting = run_wait(processes, "--start")
    assert "ROS2 extension not build" in starting.communicate(timeout=TIMEOUT)[1]
    assert starting.returncode == 1
    assert client.diagnosed("topics", "condition", "DISABLED").level == DiagnosticStatus.ERROR
    assert run_wait(processes, "--timeout", "1").wait(TIMEOUT) == 1

    processes.end(daemon.process)
    assert "cannot reach carlad" in client.trigger("start_server", success=False)
    client.until(lambda: client.statuses["carlad: server"].level == DiagnosticStatus.STALE)
