"""A program that takes a lease, changes its world and then does one slow thing in it.

It prints the lease's name when the world is changed, and goes on after a line of input. It exits
when a call fails or its input ends.
"""

import json
import os
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from random import Random
from typing import Literal

from environment import MAPS, POOL_OF_ONE, RECORDING, SILENT_SENSOR, connect

import carlad
from carlad.v1.capture_pb2 import CaptureOptions
from carlad.v1.launch_pb2 import LaunchSpec, StandinSpec
from carlad.v1.lease_pb2 import AcquireLeaseRequest, KeepLeaseAliveRequest
from carlad.v1.replay_pb2 import ReplayOptions

Kind = Literal["shared", "exclusive", "pool", "dedicated"]
Action = Literal["wait", "load", "play", "capture"]

CAR = "vehicle.tesla.model3"
SHORTEST_TTL = 1
# Longer than any round, so that only the round ends the lease.
LONG_TTL = 600


@dataclass(frozen=True)
class Script:
    kind: Kind
    # For a shared or an exclusive lease.
    server: str
    action: Action
    # Whether the action wants another map than the loaded one.
    changes_map: bool
    # True renews a short lease, which expires once this process is stopped. False holds a call.
    renews: bool
    # Whether it only takes the clock. A teardown with no actors reaches the settings soonest.
    clock_only: bool
    seed: int


def lease_request(kind: Kind, server: str, ttl: float) -> AcquireLeaseRequest:
    match kind:
        case "pool":
            return AcquireLeaseRequest(pool=POOL_OF_ONE, ttl_seconds=ttl)
        case "dedicated":
            return AcquireLeaseRequest(launch=LaunchSpec(standin=StandinSpec()), ttl_seconds=ttl)
        case _:
            exclusive = kind == "exclusive"
            return AcquireLeaseRequest(server=server, exclusive=exclusive, ttl_seconds=ttl)


def change_world(lease: carlad.Lease, random: Random, *, sensors: bool) -> None:
    """Gives a teardown work: a car, synchronous mode, and at times a sensor or a recorder."""
    car = lease.spawn(CAR)
    if sensors and random.random() < 0.5:
        lease.attach(carlad.sensor("sensor.other.imu"), parent=car.id)
    if random.random() < 0.3:
        lease.record(f"recorded-{random.getrandbits(32)}.log")
    lease.step()


def another_map(loaded: str, random: Random) -> str:
    return random.choice([name for name in MAPS if name != loaded])


def act(lease: carlad.Lease, script: Script, random: Random) -> None:
    loaded = lease.world().map
    wanted = another_map(loaded, random) if script.changes_map else loaded
    match script.action:
        case "load":
            lease.load_map(wanted)
        case "play":
            lease.play(RECORDING, options=ReplayOptions(map_override=wanted))
        case "capture":
            sensor = carlad.sensor(random.choice([SILENT_SENSOR, "sensor.other.imu"]))
            options = CaptureOptions(map_override=wanted)
            out = f"round/dataset-{script.seed}"
            lease.capture(RECORDING, [sensor], out, rate=1000, options=options)


def renew(lease: carlad.Lease) -> None:
    with suppress(carlad.LeaseEnded):
        while True:
            lease.api.leases.KeepLeaseAlive(KeepLeaseAliveRequest(name=lease.name))
            time.sleep(SHORTEST_TTL / 5)


def main(address: str, script: Script) -> None:
    api, random = connect(address).api, Random(script.seed)
    ttl = SHORTEST_TTL if script.renews else LONG_TTL
    info = api.leases.AcquireLease(lease_request(script.kind, script.server, ttl))
    lease = carlad.Lease(api, info, hold=not script.renews)
    if script.renews:
        threading.Thread(target=renew, args=[lease], daemon=True).start()
    try:
        try:
            if script.clock_only:
                lease.step()
            else:
                change_world(lease, random, sensors=script.action != "capture")
        finally:
            print(lease.name, flush=True)
        sys.stdin.readline()
        act(lease, script, random)
        sys.stdin.read()
    except carlad.CarladError as error:
        print(f"{error.reason}: {error}", flush=True)
    # An orderly exit would wait for gRPC's threads.
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1], Script(**json.loads(sys.argv[2])))
