"""Rounds that end a lease during a map load, a play or a capture, and then lease the world anew."""

import json
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from random import Random
from typing import Literal

from environment import POOL_OF_ONE, SHARED_SERVERS, Environment
from lease_client import CAR, Action, Kind, Script, another_map

import carlad
import simulator
from carlad.v1.lease_pb2 import GetLeaseRequest, Lease, ReleaseLeaseRequest
from carlad.v1.replay_pb2 import StopReplayRequest
from carlad.v1.world_pb2 import GetWorldRequest, LoadMapRequest
from support import TIMEOUT, until

Process = subprocess.Popen[bytes]
Ending = Literal["release", "kill", "expiry"]
ENDINGS: tuple[Ending, ...] = ("release", "kill", "expiry")
SPAWNED = ("vehicle.", "walker.", "sensor.", "controller.")


@dataclass(frozen=True)
class Activity:
    """What goes on in the world when the lease ends."""

    name: str
    # What the lease's own client does.
    action: Action
    # The kinds of lease, which take turns. The first pass has the first three, one for each ending.
    kinds: tuple[Kind, ...]
    # Who loads a map: the lease's client, another client of carlad, or one of the simulator.
    loader: Literal["lease", "carlad", "simulator"] | None = None
    slow_holder: bool = False


MOSTLY_SHARED: tuple[Kind, ...] = ("shared", "pool", "shared", "exclusive", "shared", "dedicated")
EACH_KIND: tuple[Kind, ...] = ("dedicated", "shared", "pool", "exclusive")
ACTIVITIES = [
    Activity("its own load", "load", MOSTLY_SHARED, loader="lease"),
    Activity("a play's load", "play", MOSTLY_SHARED, loader="lease"),
    Activity("a capture's load", "capture", MOSTLY_SHARED, loader="lease"),
    Activity("another client's load", "wait", ("shared",), loader="carlad"),
    Activity("a load that bypasses carlad", "wait", MOSTLY_SHARED, loader="simulator"),
    Activity("a play", "play", EACH_KIND),
    Activity("a capture", "capture", EACH_KIND),
    Activity("a wait for a holder", "play", ("pool", "shared", "exclusive"), slow_holder=True),
]


@contextmanager
def program(env: Environment, name: str, *arguments: str) -> Iterator[Process]:
    """Runs a script of this folder, which must exit when the block closes its input."""
    command = [sys.executable, Path(__file__).with_name(name), *arguments]
    process = subprocess.Popen(
        command, cwd=env.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    )
    try:
        yield process
        process.send_signal(signal.SIGCONT)
        process.communicate(timeout=TIMEOUT)
        assert process.returncode in (0, -signal.SIGKILL), f"{name} crashed"
    finally:
        process.kill()


def read_line(process: Process) -> str:
    assert process.stdout is not None
    return process.stdout.readline().decode().strip()


def current(env: Environment, name: str) -> Lease:
    return env.client.api.leases.GetLease(GetLeaseRequest(name=name))


def load_another_map(env: Environment, activity: Activity, lease: Lease, random: Random) -> None:
    world = env.client.api.world
    wanted = another_map(world.GetWorld(GetWorldRequest(server=lease.server)).map, random)
    if activity.loader == "carlad":
        world.LoadMap(LoadMapRequest(server=lease.server, map=wanted))
    else:
        simulator.load_map(lease.endpoint.rpc_port, wanted)


@contextmanager
def under_way(
    env: Environment, activity: Activity, lease: Lease, client: Process, random: Random
) -> Iterator[None]:
    """Begins the activity. A map load, or the wait for a holder, lasts until the block ends."""
    port = lease.endpoint.rpc_port
    with ThreadPoolExecutor() as threads, ExitStack() as delays:
        env.clear_call_log()
        if activity.slow_holder:
            holder = delays.enter_context(program(env, "slow_holder.py", str(port)))
            assert read_line(holder) == "connected"
            interrupted = threads.submit(read_line, holder)
        if activity.loader:
            delays.enter_context(simulator.held(port, "map-load"))
        other_load = None
        if activity.loader in ("carlad", "simulator"):
            other_load = threads.submit(load_another_map, env, activity, lease, random)
        assert client.stdin is not None
        client.stdin.write(b"\n")

        def has_begun() -> bool:
            assert client.poll() is None, f"the client failed with no fault: {read_line(client)}"
            if other_load is not None and other_load.done():
                other_load.result()
            if activity.slow_holder:
                return interrupted.done()
            if activity.loader:
                return bool(env.attached.events("loading"))
            return any(call["method"] == "replay_file" for call in env.attached.events("call"))

        until(f"{activity.name} has begun", has_begun)
        yield


def take_over(env: Environment, script: Script, last: Lease) -> carlad.Lease | None:
    """Leases the world as soon as the daemon allows it, spawns a car and takes the clock."""

    def try_to_lease() -> carlad.Lease | None:
        with suppress(carlad.Busy, carlad.Unavailable, carlad.ServerFailed):
            return env.client.lease_server(script.server, exclusive=script.kind == "exclusive")
        return None

    if script.kind in ("shared", "dedicated"):
        until("the lease has ENDED", lambda: current(env, last.name).state == Lease.ENDED)
    if script.kind == "dedicated":
        return None
    if script.kind == "pool":
        lease = env.client.lease(POOL_OF_ONE, timeout=TIMEOUT)
    else:
        lease = until("the server can be leased", try_to_lease)
    assert not lease.world().settings.synchronous, "the next holder found a synchronous world"
    assert not spawned(lease), f"the next holder found {spawned(lease)}"
    lease.spawn(CAR, role_name="next")
    lease.step()
    return lease


def spawned(lease: carlad.Lease) -> list[str]:
    actors = [actor for actor in lease.actors() if actor.blueprint.startswith(SPAWNED)]
    return [f"{actor.blueprint} as {actor.attributes.get('role_name')}" for actor in actors]


def check_undisturbed(lease: carlad.Lease) -> None:
    # A stop waits its turn behind any play of the last holder that is still at work.
    with suppress(carlad.NotFound):
        stop = StopReplayRequest(name=lease.server, lease=lease.name, keep_actors=True)
        lease.api.replays.StopReplay(stop)
    assert spawned(lease) == [f"{CAR} as next"], f"the next holder now has {spawned(lease)}"
    assert lease.world().settings.synchronous, "the next holder lost its clock"
    lease.step()


def end_lease(
    activity: Activity, ending: Ending, env: Environment, passes: int, random: Random
) -> list[str]:
    """Runs one round, and returns what to count it as."""
    script = Script(
        kind=activity.kinds[(ENDINGS.index(ending) + passes) % len(activity.kinds)],
        server=random.choice(SHARED_SERVERS),
        action=activity.action,
        changes_map=activity.loader == "lease",
        renews=ending == "expiry",
        clock_only=activity.loader is not None and (passes == 0 or random.random() < 0.5),
        seed=random.getrandbits(32),
    )
    arguments = [env.daemon.address, json.dumps(asdict(script))]
    with (
        ThreadPoolExecutor() as threads,
        program(env, "lease_client.py", *arguments) as client,
        ExitStack() as activity_block,
    ):
        lease = current(env, read_line(client))
        print(f"  {lease.name}, {script.kind}, on {lease.server}", flush=True)
        try:
            activity_block.enter_context(under_way(env, activity, lease, client, random))
        except (AssertionError, ConnectionError, carlad.CarladError):
            # On a busy machine a client can miss a renewal of so short a lease.
            if current(env, lease.name).end_reason == Lease.EXPIRED and script.renews:
                return ["leases that expired too early"]
            raise

        # These pauses place the fault in time; nothing waits on them.
        time.sleep(random.uniform(0, 0.1))
        # A capture keeps its lease alive, so that lease expires only after the capture is cut off.
        expires_later = ending == "expiry" and activity.action == "capture"
        release = None
        if ending == "release":
            request = ReleaseLeaseRequest(name=lease.name)
            release = threads.submit(env.client.api.leases.ReleaseLease, request)
        elif ending == "kill" or expires_later:
            client.kill()
        else:
            client.send_signal(signal.SIGSTOP)
        if not expires_later:
            until("the lease is ending", lambda: current(env, lease.name).state != Lease.ACTIVE)
        takeover = threads.submit(take_over, env, script, lease)
        time.sleep(random.uniform(0, 0.2))
        if activity.slow_holder:
            # The play must find the next holder in the world, if the daemon lets one in.
            wait([takeover])
        activity_block.close()
        successor = takeover.result()
        assert release is None or release.result().state == Lease.ENDED
    if successor is not None:
        with successor:
            check_undisturbed(successor)
    return [f"leases ended by {ending}"]
