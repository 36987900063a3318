"""Keeps a lease alive with one open call, which the death of this process closes."""

import threading
import time
from collections.abc import Callable
from typing import Any

from carlad._connection import Api
from carlad._errors import CarladError, Unavailable
from carlad.v1.lease_pb2 import HoldLeaseRequest, Lease

_RECONNECT_PAUSE = 0.25
_JOIN_SECONDS = 2


class Hold:
    """An open `HoldLease` call. A thread reopens it after a daemon's restart, until `drop`."""

    def __init__(self, api: Api, lease: Lease, on_update: Callable[[Lease], None]) -> None:
        self._api = api
        self._lease = lease
        self._on_update = on_update
        self._dropped = threading.Event()
        self._call = self._open()
        next(self._call)
        self._thread = threading.Thread(
            target=self._keep_open, name=f"carlad {lease.name}", daemon=True
        )
        self._thread.start()

    def drop(self) -> None:
        """Lets the lease end, even if its daemon could not be told so."""
        self._dropped.set()
        self._call.cancel()
        # A thread that is still inside gRPC at the interpreter's exit can hang that exit. But a
        # signal handler may have interrupted a call, whose lock keeps the thread from ending.
        if self._thread is not threading.current_thread():
            self._thread.join(_JOIN_SECONDS)

    def _open(self) -> Any:
        return self._api.leases.HoldLease(HoldLeaseRequest(name=self._lease.name))

    def _keep_open(self) -> None:
        deadline = None
        while not self._dropped.is_set():
            try:
                for update in self._call:
                    deadline = None
                    self._on_update(update)
                return
            except Unavailable:
                # A lease survives a restart of its daemon, for as long as it would live unrenewed.
                deadline = deadline or time.monotonic() + self._lease.ttl_seconds
                if time.monotonic() > deadline or self._dropped.wait(_RECONNECT_PAUSE):
                    return
            except CarladError:
                return
            try:
                self._call = self._open()
            except ValueError:  # The connection was closed meanwhile.
                return
        self._call.cancel()
