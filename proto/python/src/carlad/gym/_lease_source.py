"""Gives an environment one lease after another."""

from collections.abc import Callable
from contextlib import suppress

from carlad._client import Client
from carlad._connection import Credentials
from carlad._errors import (
    CarladError,
    DaemonUnreachable,
    LeaseEnded,
    ServerFailed,
    TimedOut,
    Unavailable,
)
from carlad._lease import Lease


class LeaseSource:
    """Connects only when it is first asked for a lease.

    gRPC does not survive a fork, and `AsyncVectorEnv` makes one environment before it forks.
    """

    def __init__(
        self,
        address: str | None,
        credentials: Credentials | None,
        acquire: Callable[[Client], Lease],
    ) -> None:
        self._address = address
        self._credentials = credentials
        self._acquire = acquire
        self._client: Client | None = None
        self.lease: Lease | None = None

    def replace(self) -> Lease:
        """Releases first, as a pool may have no other server."""
        self.release()
        self._client = self._client or Client(self._address, self._credentials)
        self.lease = self._acquire(self._client)
        return self.lease

    def is_lost_by(self, error: Exception) -> bool:
        """Whether another simulator could do what failed with this error."""
        if self.lease is not None and self.lease.failure:
            # The error may be anything, such as the timeout of a `carla.Client`.
            return True
        if self.lease is None and isinstance(error, DaemonUnreachable):
            return False
        return isinstance(error, ServerFailed | LeaseEnded | TimedOut | Unavailable)

    def release(self) -> None:
        lease, self.lease = self.lease, None
        if lease is not None:
            # The daemon ends a lease by itself once nothing holds it.
            with suppress(CarladError):
                lease.release()

    def close(self) -> None:
        self.release()
        client, self._client = self._client, None
        if client is not None:
            client.close()
