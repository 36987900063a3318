"""Keeps a lease alive with one open call, which the death of this process closes."""

import threading
import time
from collections.abc import Callable

from carlad._connection import Api
from carlad._errors import CarladError, Unavailable
from carlad.v1.lease_pb2 import HoldLeaseRequest, Lease

_RECONNECT_PAUSE = 0.25


def hold(api: Api, lease: Lease, on_news: Callable[[Lease], None]) -> None:
    """Returns when the daemon has tied the lease to a call, which a thread keeps until it ends."""
    request = HoldLeaseRequest(name=lease.name)
    first_call = api.leases.HoldLease(request)
    next(first_call)

    def keep() -> None:
        call, deadline = first_call, None
        while True:
            try:
                for news in call:
                    deadline = None
                    on_news(news)
                return
            except Unavailable:
                # A lease survives a restart of its daemon, for as long as it would live unrenewed.
                deadline = deadline or time.monotonic() + lease.ttl_seconds
                if time.monotonic() > deadline:
                    return
            except CarladError:
                return
            time.sleep(_RECONNECT_PAUSE)
            try:
                call = api.leases.HoldLease(request)
            except ValueError:  # The connection was closed meanwhile.
                return

    threading.Thread(target=keep, name=f"carlad {lease.name}", daemon=True).start()
