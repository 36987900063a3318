"""Reads the output of a lease's simulator, whether it still runs or has ended."""

from contextlib import suppress

from carlad._connection import Api
from carlad._errors import NotFound
from carlad.v1.history_pb2 import StreamHistoryLogRequest
from carlad.v1.lease_pb2 import GetLeaseRequest, Lease
from carlad.v1.server_pb2 import StreamServerLogsRequest


def read(api: Api, lease: Lease, tail: int) -> list[str]:
    lines: list[str] = []
    if not lease.history_entry:
        with suppress(NotFound):
            running = StreamServerLogsRequest(name=lease.server, tail_lines=tail)
            lines = [line for part in api.servers.StreamServerLogs(running) for line in part.lines]
        # If it has ended meanwhile, those lines may be the next generation's.
        lease = api.leases.GetLease(GetLeaseRequest(name=lease.name))
    if lease.history_entry:
        ended = StreamHistoryLogRequest(name=lease.history_entry, tail_lines=tail)
        with suppress(NotFound):
            lines = [line for part in api.history.StreamHistoryLog(ended) for line in part.lines]
    return lines
