"""Rounds that stop or delete a leased server while its game thread is held."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from random import Random
from typing import Literal

import psutil
from checks import check_worlds
from environment import RECORDING, Environment
from lease_client import LONG_TTL, change_world, lease_request

import carlad
import simulator
from carlad.v1.server_pb2 import DeleteServerRequest, Server, StopServerRequest
from support import TIMEOUT, until


@dataclass(frozen=True)
class Stop:
    # The stops and deletes take turns, and this one comes up in the first pass.
    first: Literal["stop", "delete"]
    server: Literal["named", "attached"]
    # Until when the game thread is held.
    silent_until: Literal["a moment later", "the call returns", "the daemon has restarted"]

    @property
    def name(self) -> str:
        return f"end of the {self.server} server, silent until {self.silent_until}"


STOPS = [
    Stop("stop", "attached", "the call returns"),
    Stop("delete", "attached", "the daemon has restarted"),
    Stop("delete", "attached", "a moment later"),
    Stop("delete", "named", "the call returns"),
    Stop("stop", "named", "a moment later"),
]


def find(env: Environment, name: str) -> Server | None:
    return next((server for server in env.servers() if server.name == name), None)


def check_still_stopping(env: Environment, name: str) -> None:
    server = find(env, name)
    assert server is not None and server.state == Server.STOPPING, f"it was let go: {server}"


def stop_silent_server(stop: Stop, env: Environment, passes: int, random: Random) -> list[str]:
    """Runs one round, and returns what to count it as."""
    api, name = env.client.api, f"servers/{stop.server}"
    request = lease_request(random.choice(["shared", "exclusive"]), stop.server, LONG_TTL)
    lease = carlad.Lease(api, api.leases.AcquireLease(request), hold=False)
    change_world(lease, random, sensors=True)
    if random.random() < 0.3:
        lease.play(env.folder / RECORDING)
    before = find(env, name)
    assert before is not None
    deletes = (stop.first == "delete") == (passes % 2 == 0)

    def end_server() -> None:
        if deletes:
            api.servers.DeleteServer(DeleteServerRequest(name=name), timeout=TIMEOUT)
        else:
            api.servers.StopServer(StopServerRequest(name=name), timeout=TIMEOUT)

    def is_over() -> bool:
        server = find(env, name)
        return deletes if server is None else server.state == Server.STOPPED

    with ThreadPoolExecutor() as threads, simulator.held(lease.port, "game"):
        call = threads.submit(end_server)
        must_fail = before.attached and stop.silent_until != "a moment later"
        if must_fail:
            error = call.exception()
            assert isinstance(error, carlad.CarladError), "it succeeded with no teardown done"
            assert error.reason == "SIMULATOR_TIMEOUT", f"{error.reason}: {error}"
            check_still_stopping(env, name)
        elif stop.silent_until == "the call returns":
            call.result()
        if stop.silent_until == "the daemon has restarted":
            with env.daemon_down(random.choice([signal.SIGKILL, signal.SIGTERM])):
                pass
            check_still_stopping(env, name)
        # This pause places the fault in time; nothing waits on it.
        time.sleep(random.uniform(0, 0.3))
    if not must_fail:
        call.result()
        assert is_over(), "the call returned before the server was stopped"
    until("the stop is finished", is_over)
    if before.attached:
        check_worlds([before])
    else:
        assert not psutil.pid_exists(before.pid), "its simulator is still there"
    return ["silent servers deleted" if deletes else "silent servers stopped"]
