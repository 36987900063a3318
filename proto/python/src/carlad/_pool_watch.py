"""Warns while a call waits for a pool none of whose own servers can start."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from carlad._connection import Api
from carlad._errors import CarladError
from carlad._warning import warn
from carlad.v1.lease_pb2 import ListPoolsRequest

_INTERVAL_SECONDS = 2


@contextmanager
def warning_of_failure(api: Api, name: str) -> Iterator[None]:
    """With peers to ask, such a pool fails no call, so the wait would be silent."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(_INTERVAL_SECONDS):
            with suppress(CarladError):
                pools = api.leases.ListPools(ListPoolsRequest()).pools
                pool = next((pool for pool in pools if name in ("", pool.name)), None)
                if pool is not None and pool.cannot_start:
                    warn(f"only a peer can grant a lease of the pool {pool.name!r}: {pool.detail}")
                    return

    threading.Thread(target=watch, name="carlad-pool-watch", daemon=True).start()
    try:
        yield
    finally:
        done.set()
