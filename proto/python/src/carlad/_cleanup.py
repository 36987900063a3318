"""The context manager that rigs, replays and recorders share."""

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import TypeVar

from carlad._connection import Api
from carlad._errors import CarladError, LeaseEnded

_Self = TypeVar("_Self", bound="Closing")


class Closing(ABC):
    _api: Api
    _closed = False

    def close(self) -> None:
        """Ends it. Safe to repeat, also once the lease has ended or its connection is closed."""
        if not (self._closed or self._api.closed):
            with suppress(LeaseEnded):
                self._close()
            self._closed = True

    @abstractmethod
    def _close(self) -> None: ...

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        try:
            self.close()
        except CarladError:
            # Do not hide the block's own error. The lease's end cleans up anyway.
            if error is None:
                raise
