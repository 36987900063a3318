"""How long a client waits for a warm server, here and from a peer."""

import importlib
import statistics
import time
from typing import Any

import grpc
from harness import Daemon, daemon, row

from support import until

SIZE = 8
ROUNDS = 50
POOL = "[[pools]]\nstandin = true\nsize = {size}\n"


def acquire_times(asked: Daemon, owner: Daemon) -> list[float]:
    """Milliseconds for each acquire, while the other servers are leased or free but not loading."""
    messages: Any = importlib.import_module("carlad.v1.lease_pb2")
    stub: Any = importlib.import_module("carlad.v1.lease_pb2_grpc").LeaseServiceStub
    request = messages.AcquireLeaseRequest(pool="", no_wait=True)
    times = []
    with grpc.insecure_channel(asked.address) as near, grpc.insecure_channel(owner.address) as far:
        front, back = stub(near), stub(far)
        front.ListPools(messages.ListPoolsRequest())

        def is_warm() -> bool:
            return bool(back.ListPools(messages.ListPoolsRequest()).pools[0].free_count == SIZE)

        for _ in range(ROUNDS):
            until("every server is free", is_warm)
            releases = []
            for _ in range(SIZE):
                began = time.perf_counter()
                lease = front.AcquireLease(request)
                times.append(1000 * (time.perf_counter() - began))
                releases.append(messages.ReleaseLeaseRequest(name=lease.name))
            for call in [back.ReleaseLease.future(release) for release in releases]:
                call.result()
    return times


def report(work: str, times: list[float], goal_ms: int | None) -> None:
    median, slow = statistics.median(times), statistics.quantiles(times, n=100)[98]
    measured = f"{median:.1f} ms median, {slow:.1f} ms at the 99th percentile of {len(times)}"
    if goal_ms is None:
        row(work, "none", measured, None)
    else:
        row(work, f"{goal_ms} ms at the 99th percentile", measured, slow < goal_ms)


def main() -> None:
    with daemon(POOL.format(size=SIZE)) as owner:
        report("Warm acquire from Python", acquire_times(owner, owner), 10)
        with daemon(POOL.format(size=0) + f"[peers]\naddresses = ['{owner.address}']") as front:
            report("Warm acquire through a peer", acquire_times(front, owner), None)


if __name__ == "__main__":
    main()
