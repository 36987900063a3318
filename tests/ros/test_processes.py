"""The probe and the Zenoh router are kept running, and nothing of them is left behind."""

import json
import os
import re
import signal
import subprocess
from itertools import takewhile
from pathlib import Path

from harness import (
    CARLAD,
    eventually,
    free_port,
    is_listening,
    is_running,
    peer,
    read_proc,
    verdict,
)


def replacement(daemon, word, old):
    return eventually(lambda: [pid for pid in daemon.children(word) if pid != old])[0]


def test_a_killed_probe_is_restarted_and_the_server_stays_ready(processes):
    daemon = processes.daemon()
    port = daemon.start("a")["endpoint"]["rpcPort"]
    command = [CARLAD, "--json", "server", "watch", "a"]
    watch = processes.spawn(command, daemon.env, stdout=subprocess.PIPE)
    changes = (verdict(json.loads(line)) for line in watch.stdout)
    assert next(changes) == ("READY", "PUBLISHING")

    [first] = daemon.children("probe")
    os.kill(first, signal.SIGKILL)
    second = replacement(daemon, "probe", first)
    # Only a working probe can notice this.
    processes.world(port).set_synchronous(True)
    daemon.reaches("a", "READY", "WAITING_FOR_TICK")
    before = takewhile(lambda change: change != ("READY", "WAITING_FOR_TICK"), changes)
    assert {state for state, _ in before} <= {"READY"}

    daemon.call("server", "stop", "a")
    eventually(lambda: not is_running(second))
    assert not (processes.folder / ".ros").exists()


def test_the_probe_ends_with_a_killed_daemon_and_the_next_one_probes_again(processes):
    daemon = processes.daemon()
    before = daemon.start("a", "--ros-domain-id", "auto")
    probes = daemon.children("probe")
    daemon.process.kill()
    daemon.process.wait()

    successor = processes.daemon()
    assert probes
    eventually(lambda: not any(map(is_running, probes)))
    assert successor.reaches("a", "READY", "PUBLISHING")["domainId"] == before["ros"]["domainId"]
    assert successor.get("a")["pid"] == before["pid"]


def test_zenoh_without_a_router_is_refused_before_the_spawn(processes):
    daemon = processes.daemon()
    assert "rmw_zenohd" in daemon.refusal("a", "--rmw", "zenoh")
    assert daemon.children("standin") == []


def test_a_running_router_is_used_and_a_middleware_that_is_not_built_in_is_named(processes):
    processes.spawn(peer("zenoh_router", "127.0.0.1:7447"))
    eventually(lambda: is_listening(7447))
    daemon = processes.daemon()
    assert "not compiled into this binary" in daemon.refusal("a", "--rmw", "zenoh")
    assert verdict(daemon.get("a")) == ("DEGRADED", "DISABLED")


def test_the_configured_router_is_supervised(processes):
    port = free_port()
    address = f"127.0.0.1:{port}"
    command = peer("zenoh_router", address)
    daemon = processes.daemon(
        "0.9.16", ["ros-not-built"], zenoh_router=address, zenoh_router_command=command
    )
    assert "rmw_zenoh_cpp" in daemon.refusal("a", "--rmw", "zenoh")
    override = daemon.reaches("a", "DEGRADED", "CANNOT_VERIFY")["environment"][
        "ZENOH_CONFIG_OVERRIDE"
    ]
    assert override == f'connect/endpoints=["tcp/{address}"]'
    variables = read_proc(f"{daemon.get('a')['pid']}/environ").split("\0")
    assert f"ZENOH_CONFIG_OVERRIDE={override}" in variables

    [first] = daemon.children(address)
    os.kill(first, signal.SIGKILL)
    second = replacement(daemon, address, first)
    eventually(lambda: is_listening(port))
    processes.end(daemon.process)
    assert not is_running(second)


def test_the_daemon_prints_what_the_launch_file_waits_for(processes):
    launch_file = (Path(__file__).parents[2] / "ros/launch/drive.launch.py").read_text()
    [awaited] = re.findall(r'b"(.+)" in output.text', launch_file)
    daemon = processes.spawn([CARLAD, "serve", "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE)
    assert awaited in daemon.stdout.readline()
