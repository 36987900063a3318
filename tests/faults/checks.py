"""What must hold after each round, seen through procfs and the official client."""

import json
import os
import subprocess

import psutil
from bed import POOL_SIZE, SHARED_SERVERS, Bed, Server
from work import OFFICIAL

from support import until


def settle(bed: Bed) -> list[Server]:
    """Does what the round's users would do last, and waits for the daemon to do the rest."""

    def attempt(*arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(bed.daemon.command(*arguments), capture_output=True, text=True)

    def at_peace() -> list[Server] | None:
        try:
            bed.start_servers()
        except subprocess.CalledProcessError:
            return None
        leases, servers = bed.daemon.cli("lease", "list"), bed.servers()
        ready = [server for server in servers if server["state"] == "READY"]
        whole = len(ready) == len(servers) == POOL_SIZE + len(SHARED_SERVERS)
        return servers if whole and not leases else None

    attempt("server", "delete", "extra")
    until("no lease is left and each server is READY", at_peace)
    # A replay without a lease keeps its actors until it is stopped.
    for server in SHARED_SERVERS:
        until(
            f"the replay on {server} is stopped",
            lambda server=server: (
                (stop := attempt("replay", "stop", server)).returncode == 0
                or "played nothing" in stop.stderr
            ),
        )
    return until("all is at peace", at_peace)


def check_processes_and_ports(bed: Bed, servers: list[Server]) -> None:
    simulators = {
        bed.outside.process.pid,
        *(server["pid"] for server in servers if "pid" in server),
    }
    expected = {1, os.getpid(), bed.daemon.pid, *simulators}

    def strays() -> list[dict[str, object]]:
        processes = psutil.process_iter(["pid", "status", "cmdline"])
        return [process.info for process in processes if process.pid not in expected]

    try:
        until("no process strays", lambda: not strays())
    except TimeoutError:
        raise AssertionError(f"stray processes: {strays()}") from None
    listeners = [each for each in psutil.net_connections("tcp") if each.status == "LISTEN"]
    assert len(listeners) == 1 + 3 * len(simulators), f"bound ports: {listeners}"


def check_worlds(servers: list[Server]) -> None:
    ports = [str(server["endpoint"]["rpcPort"]) for server in servers]
    flaws = json.loads(subprocess.check_output([*OFFICIAL, "inspect", *ports]))
    assert flaws == {port: [] for port in ports}, f"left in the worlds: {flaws}"


def check_uploads(bed: Bed) -> None:
    """Each acknowledged upload is there, and each that is listed is whole."""
    listed = [
        entry["name"].removeprefix("recordings/") for entry in bed.daemon.cli("recording", "list")
    ]
    assert bed.uploads <= set(listed), f"lost uploads: {bed.uploads - set(listed)}"
    for name in filter(lambda name: name.startswith("upload-"), listed):
        copy = bed.folder / "round" / f"copy-of-{name}"
        bed.daemon.cli("recording", "download", name, "--out", str(copy))
        assert copy.read_bytes() == (bed.folder / "round" / name).read_bytes(), name
        bed.daemon.cli("recording", "delete", name)
    bed.uploads.clear()


def check(bed: Bed) -> list[Server]:
    servers = settle(bed)
    check_processes_and_ports(bed, servers)
    check_worlds(servers)
    check_uploads(bed)
    return servers
