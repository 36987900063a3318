"""Lets one thread end the waits of another's calls, for the asyncio client."""

import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

_T = TypeVar("_T")

# The calls that may wait for long, and leave nothing behind if they are cancelled. Any other runs
# to its end, so that its result is known and can be undone.
_INTERRUPTIBLE = (
    "/carlad.v1.LeaseService/AcquireLease",
    "/carlad.v1.RecordingService/DownloadRecording",
    "/carlad.v1.ReplayService/WatchReplay",
    "/carlad.v1.SensorService/Capture",
    "/carlad.v1.SensorService/Step",
    "/carlad.v1.SensorService/StreamSensors",
    "/carlad.v1.WorldService/ReadRoads",
)


class Interruption:
    """The interruptible calls that some work has begun."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls: list[Any] | None = []

    def run(self, work: Callable[[], _T]) -> _T:
        token = _current.set(self)
        try:
            return work()
        finally:
            _current.reset(token)

    def add(self, call: Any) -> None:
        with self._lock:
            if self._calls is not None:
                self._calls.append(call)
                return
        call.cancel()

    def interrupt(self) -> None:
        """Cancels the calls, and any that the work begins later."""
        with self._lock:
            calls, self._calls = self._calls or [], None
        for call in calls:
            call.cancel()


_current: ContextVar[Interruption | None] = ContextVar("interruption", default=None)


def of(method: str) -> Interruption | None:
    """The interruption of this thread's work, if it has one and may end a call of this method."""
    return _current.get() if method in _INTERRUPTIBLE else None
