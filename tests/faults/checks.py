"""What must hold after each round, seen through procfs, the journal and the official client."""

import json
import os
import shutil
import sqlite3
import subprocess
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import product
from pathlib import Path

import psutil
from environment import SERVER_COUNT, SHARED_SERVERS, Environment
from work import OFFICIAL

import carlad
from carlad.v1.lease_pb2 import ListLeasesRequest
from carlad.v1.recording_pb2 import DeleteRecordingRequest, ListRecordingsRequest
from carlad.v1.replay_pb2 import StopReplayRequest
from carlad.v1.server_pb2 import DeleteServerRequest, Server
from carlad.v1.world_pb2 import GetWorldRequest
from support import until

# The journal's rows that describe a server. Every other row describes work, and goes with it.
SERVER_ROWS = ("server", "uses")


def await_idle(env: Environment) -> list[Server]:
    def idle() -> list[Server] | None:
        try:
            env.start_servers()
            # A server whose connection is stuck in half a message stays READY for a moment.
            for server in env.servers():
                env.client.api.world.GetWorld(GetWorldRequest(server=server.name))
        except carlad.CarladError:
            return None
        leases, servers = env.client.api.leases.ListLeases(ListLeasesRequest()), env.servers()
        ready = [server for server in servers if server.state == Server.READY]
        return servers if len(ready) == len(servers) == SERVER_COUNT and not leases.leases else None

    return until("no lease is left and each server is READY", idle)


def remove_unleased_work(env: Environment) -> None:
    """Does what the jobs' users would do last, as no lease does it for them."""

    def stop_replay(server: str) -> bool:
        try:
            with suppress(carlad.NotFound):
                env.client.api.replays.StopReplay(StopReplayRequest(name=server))
        except carlad.CarladError:
            return False
        return True

    with suppress(carlad.NotFound):
        env.client.api.servers.DeleteServer(DeleteServerRequest(name="extra"))
    await_idle(env)
    for server in SHARED_SERVERS:
        until(f"the replay on {server} is stopped", lambda server=server: stop_replay(server))


def await_none(what: str, find: Callable[[], list[object]]) -> None:
    try:
        until(f"there are no {what}", lambda: not find())
    except TimeoutError:
        raise AssertionError(f"{what}: {find()}") from None


def check_processes_and_ports(env: Environment, servers: list[Server]) -> None:
    simulators = {env.attached.process.pid, *(server.pid for server in servers if server.pid)}
    expected = {1, os.getpid(), env.daemon.pid, *simulators}

    def unexpected() -> list[object]:
        processes = psutil.process_iter(["pid", "status", "cmdline"])
        return [process.info for process in processes if process.pid not in expected]

    await_none("unexpected processes", unexpected)
    listeners = [each for each in psutil.net_connections("tcp") if each.status == "LISTEN"]
    assert len(listeners) == 1 + 3 * len(simulators), f"bound ports: {listeners}"


def check_shared_memory(env: Environment) -> None:
    """With no loop open, the daemon has neither their memory nor their sockets."""

    def leftovers() -> list[object]:
        maps = Path(f"/proc/{env.daemon.pid}/maps").read_text().splitlines()
        sockets = Path("/proc/net/unix").read_text().splitlines()
        return [line for line in maps + sockets if "carlad-frames" in line or "@carlad-" in line]

    await_none("leftovers of loops", leftovers)


def check_worlds(servers: list[Server]) -> None:
    ports = [str(server.endpoint.rpc_port) for server in servers]
    leftovers = json.loads(subprocess.check_output([*OFFICIAL, "inspect", *ports]))
    assert leftovers == {port: [] for port in ports}, f"left in the worlds: {leftovers}"


def check_journal(env: Environment, servers: list[Server]) -> None:
    """An idle daemon has rows only for its servers. The others may take a moment to go."""
    ids = [server.name.removeprefix("servers/") for server in servers]
    allowed = set(product(SERVER_ROWS, ids))

    def stale_rows() -> list[object]:
        uri = f"{(env.folder / 'state' / 'journal.sqlite').as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, uri=True)) as journal:
            rows = journal.execute("SELECT kind, id, body FROM entries").fetchall()
        return [row for row in rows if row[:2] not in allowed]

    await_none("stale rows in the journal", stale_rows)


def check_store(env: Environment) -> None:
    """Each acknowledged upload is there, and each that is listed is whole. Deletes the round's."""
    store = env.client.api.recordings
    recordings = store.ListRecordings(ListRecordingsRequest()).recordings
    listed = [recording.name.removeprefix("recordings/") for recording in recordings]
    assert env.uploads <= set(listed), f"lost uploads: {env.uploads - set(listed)}"
    for name in listed:
        if name.startswith("upload-"):
            copy = env.folder / "round" / f"copy-of-{name}"
            env.client.download(name, copy)
            assert copy.read_bytes() == (env.folder / "round" / name).read_bytes(), name
        if name.startswith(("upload-", "recorded-")):
            store.DeleteRecording(DeleteRecordingRequest(name=name))
    env.uploads.clear()


def check_disk(env: Environment) -> None:
    """The journal, the logs and the history have limits, which together are under half the disk."""
    disk = shutil.disk_usage(env.folder / "state")
    assert disk.used < disk.total / 2, f"the state folder has grown to {disk.used} bytes"


def check(env: Environment) -> None:
    servers = await_idle(env)
    check_processes_and_ports(env, servers)
    check_shared_memory(env)
    check_worlds(servers)
    check_journal(env, servers)
    check_store(env)
    check_disk(env)
