"""What grows with the size of a job: each case at its usual size, and at ten times that.

`python tests/bench/growth.py [CASE]...` runs some of the cases. Each size gets a fresh daemon.
Memory is the daemon's peak resident size, and what it had when idle is not subtracted.
"""

import importlib
import re
import struct
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
import psutil
from harness import Daemon, daemon, row
from recordings import packet, records, spawn, text

from support import until

LOOK_ALIKES = 1000
SPAWNS = 200
STALLED = 240
FAILURES = 100
# What ten times the size may cost, if the cost is linear or n log n.
LINEAR = 15
# Above the ids of the map's own actors.
FIRST_ID = 1000
VEHICLE, OTHER = 1, 0


def api(name: str) -> Any:
    return importlib.import_module(f"carlad.v1.{name}")


def peak_megabytes(carlad: Daemon) -> float:
    status = Path(f"/proc/{carlad.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


def wait_until_idle(carlad: Daemon) -> None:
    until("the daemon is idle", lambda: psutil.Process(carlad.pid).cpu_percent(0.3) < 5)


def cpu_seconds(carlad: Daemon) -> float:
    times = psutil.Process(carlad.pid).cpu_times()
    return times.user + times.system


def disk_megabytes(paths: Iterable[Path]) -> float:
    return sum(path.stat().st_blocks for path in paths) * 512 / 1e6


def write_recording(
    path: Path, spawns: Iterable[bytes], positions: Iterable[bytes], frames: int
) -> None:
    """The actors come in the first frame, and then stand still."""
    created, moved = records(2, *spawns), records(6, *positions)
    with path.open("wb") as file:
        file.write(struct.pack("<H", 1) + text("CARLA_RECORDER") + bytes(8) + text("Town10HD_Opt"))
        for number in range(frames):
            file.write(packet(0, struct.pack("<Qdd", number + 1, 0.05, number * 0.05)))
            file.write((b"" if number else created) + moved + packet(1, b""))


def position(index: int, spacing: float) -> bytes:
    """On a grid of 100 columns, `spacing` metres apart. The file has centimetres."""
    x, y = (100 * spacing * steps for steps in divmod(index, 100))
    return struct.pack("<I3f12x", FIRST_ID + index, x, y, 0)


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    # How many times as much ten times the size may take. None for no goal.
    most_growth: float | None


def look_alikes(count: int, spacing: float | None) -> list[Figure]:
    """A replay of equal cars, while cones hold their ids. A spacing of None records no poses."""
    ids = range(FIRST_ID, FIRST_ID + count)
    with daemon() as carlad:
        cones = (spawn(actor, OTHER, "static.prop.trafficcone01", "cone") for actor in ids)
        write_recording(carlad.folder / "cones.log", cones, [], 10)
        cars = (spawn(actor, VEHICLE, "vehicle.audi.tt", "npc") for actor in ids)
        poses = [] if spacing is None else [position(index, spacing) for index in range(count)]
        write_recording(carlad.folder / "cars.log", cars, poses, 10)
        carlad.start_standin("sim")
        carlad.cli("replay", "play", "sim", "cones.log", "--time-factor=0")
        began, cpu = time.perf_counter(), cpu_seconds(carlad)
        replay = carlad.cli("replay", "play", "sim", "cars.log", "--keep-scene", "--wait")[-1]
        seconds, cpu = time.perf_counter() - began, cpu_seconds(carlad) - cpu
        live_ids = {actor["liveId"] for actor in replay["actors"]}
        assert len(live_ids) == count and live_ids.isdisjoint([0, *ids])
        return [
            Figure("peak memory", peak_megabytes(carlad), "MB", LINEAR),
            Figure("time to play 0.5 s", seconds, "s", LINEAR),
            Figure("the daemon's CPU", cpu, "s", None),
        ]


def spawns(count: int) -> list[Figure]:
    """One call for each actor. What the daemon writes to files is its journal."""
    leases, world = api("lease_pb2"), api("world_pb2")
    # A spawn waits for a frame.
    config = "[simulator]\narguments = ['--standin-fps=240']"
    with daemon(config) as carlad, grpc.insecure_channel(carlad.address) as channel:
        carlad.start_standin("sim")
        request = leases.AcquireLeaseRequest(server="sim", ttl_seconds=3600)
        lease = api("lease_pb2_grpc").LeaseServiceStub(channel).AcquireLease(request).name
        stub, process = api("world_pb2_grpc").WorldServiceStub(channel), psutil.Process(carlad.pid)
        began, before = time.perf_counter(), process.io_counters().write_chars
        for index in range(count):
            x, y = divmod(index, 100)
            pose = {"location": {"x": 10 * x, "y": 10 * y}}
            blueprint = "static.prop.trafficcone01"
            stub.SpawnActor(world.SpawnActorRequest(lease=lease, blueprint=blueprint, pose=pose))
        seconds, written = time.perf_counter() - began, process.io_counters().write_chars - before
        return [
            Figure("written by the daemon", written / 1e6, "MB", LINEAR),
            Figure("time", seconds, "s", LINEAR),
        ]


def stalled_queries(count: int) -> list[Figure]:
    """Callers that read one batch of a trajectory of 100 cars, and then no more."""
    cars, frames = 100, 1000
    request = api("recording_pb2").QueryTrajectoriesRequest(name="long.log")
    stub = api("recording_pb2_grpc").RecordingServiceStub
    # Otherwise this process would buffer the answers, and the daemon would see no stall.
    fixed_window = [("grpc.http2.bdp_probe", 0)]
    with (
        daemon(f"[limits]\nstreams = {count + 1}") as carlad,
        grpc.insecure_channel(carlad.address, fixed_window) as stalling,
        grpc.insecure_channel(carlad.address) as healthy,
    ):
        actors = (spawn(FIRST_ID + n, VEHICLE, "vehicle.audi.tt", "npc") for n in range(cars))
        poses = (position(index, 10) for index in range(cars))
        write_recording(carlad.folder / "long.log", actors, poses, frames)
        carlad.cli("recording", "upload", "long.log", "--name", "long.log")
        calls = [stub(stalling).QueryTrajectories(request, timeout=120) for _ in range(count)]
        for call in calls:
            assert next(call).samples
        wait_until_idle(carlad)
        threads, began = psutil.Process(carlad.pid).num_threads(), time.perf_counter()
        answer = stub(healthy).QueryTrajectories(request, timeout=60)
        assert sum(len(batch.samples) for batch in answer) == cars * frames
        return [
            Figure("peak memory", peak_megabytes(carlad), "MB", 5),
            Figure("threads", threads, "", 3),
            Figure("time of a query that is read", time.perf_counter() - began, "s", None),
        ]


def failed_servers(count: int) -> list[Figure]:
    """Servers with names of their own, whose simulators crash at once."""
    config = "[simulator]\narguments = ['--standin-crash-after=0', '--standin-crash-status=1']"
    servers = api("server_pb2")
    with daemon(config) as carlad, grpc.insecure_channel(carlad.address) as channel:
        start = api("server_pb2_grpc").ServerServiceStub(channel).StartServer
        for first in range(0, count, 10):
            names = (f"sim-{number}" for number in range(first, first + 10))
            requests = (
                servers.StartServerRequest(server_id=n, spec={"standin": {}}) for n in names
            )
            for call in [start.future(request) for request in requests]:
                assert call.code() == grpc.StatusCode.FAILED_PRECONDITION, call.details()
        wait_until_idle(carlad)
        listed = len(carlad.cli("server", "list"))
        state = carlad.folder / "state"
        return [
            Figure("listed", listed, "", 1.1),
            Figure("peak memory", peak_megabytes(carlad), "MB", 1.5),
            Figure("disk for logs", disk_megabytes((state / "servers").rglob("*")), "MB", 1.1),
            # SQLite's write-ahead log grows to 4 MB with use, whatever the journal holds.
            Figure("disk for the journal", disk_megabytes(state.glob("journal.*")), "MB", None),
        ]


def compare(what: str, usual: int, measure: Callable[[int], list[Figure]]) -> None:
    for small, large in zip(measure(usual), measure(10 * usual), strict=True):
        growth, most = large.value / small.value, small.most_growth
        values = [f"{it.value:,.{2 if it.value < 10 else 0}f}" for it in (small, large)]
        row(
            f"{usual:,} and {10 * usual:,} {what}: {small.name}",
            "none" if most is None else f"at most {most}x",
            f"{' and '.join(values)} {small.unit}".rstrip() + f" ({growth:.1f}x)",
            None if most is None else growth <= most,
        )


def look_alike_cases() -> None:
    compare("look-alikes with poses", LOOK_ALIKES, lambda count: look_alikes(count, 10))
    compare("look-alikes at one spot", LOOK_ALIKES, lambda count: look_alikes(count, 0))
    compare("look-alikes without poses", LOOK_ALIKES, lambda count: look_alikes(count, None))


CASES: dict[str, Callable[[], None]] = {
    "look-alikes": look_alike_cases,
    "spawns": lambda: compare("spawns under one lease", SPAWNS, spawns),
    "queries": lambda: compare("stalled trajectory queries", STALLED, stalled_queries),
    "failures": lambda: compare("failed servers", FAILURES, failed_servers),
}


def main() -> None:
    for name in sys.argv[1:] or CASES:
        CASES[name]()


if __name__ == "__main__":
    main()
