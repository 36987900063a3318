"""Runs the blocking client's methods on threads, as coroutines."""

import asyncio
import contextvars
import functools
import sys
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from carlad._errors import CarladError
from carlad._interruption import Interruption

_P = ParamSpec("_P")
_T = TypeVar("_T")
_Blocking = TypeVar("_Blocking", bound=AbstractContextManager[Any], covariant=True)
_Owner = TypeVar("_Owner", bound="Wrapper[Any]")

# A thread for each call in flight. With a limit, calls that wait for a simulator could take every
# thread from the calls that would free one.
_threads = ThreadPoolExecutor(sys.maxsize, "carlad")


async def run(work: Callable[[], _T], interruption: Interruption | None = None) -> _T:
    """If cancelled, returns at once. The work's waits end, and what it makes is closed."""
    interruption = interruption or Interruption()
    running = _threads.submit(contextvars.copy_context().run, interruption.run, work)
    outcome = asyncio.wrap_future(running)
    try:
        # Shielded, so that a release which no thread has begun yet still runs.
        return await asyncio.shield(outcome)
    except asyncio.CancelledError:
        interruption.interrupt()
        outcome.add_done_callback(asyncio.Future.exception)
        # On a thread, and not in a task, which the end of the event loop would cancel.
        _threads.submit(_close_result, running)
        raise


def _close_result(abandoned: Future[Any]) -> None:
    if abandoned.exception() is None and isinstance(made := abandoned.result(), Wrapper):
        with suppress(CarladError):
            made.blocking.__exit__(None, None, None)


class Wrapper(Generic[_Blocking]):
    """An object of the blocking client, which `blocking` is. `async with` ends it."""

    def __init__(self, blocking: _Blocking) -> None:
        self.blocking = blocking

    async def __aenter__(self: _Owner) -> _Owner:
        return self

    async def __aexit__(self, *error: Any) -> None:
        await run(lambda: self.blocking.__exit__(*error))


class Opening(Coroutine[Any, Any, _Owner]):
    """A coroutine that `async with` takes too."""

    def __init__(self, coroutine: Coroutine[Any, Any, _Owner]) -> None:
        self._coroutine = coroutine

    def __await__(self) -> Any:
        return self._coroutine.__await__()

    def send(self, value: Any) -> Any:
        return self._coroutine.send(value)

    def throw(self, *error: Any) -> Any:
        return self._coroutine.throw(*error)

    def close(self) -> None:
        self._coroutine.close()

    async def __aenter__(self) -> _Owner:
        self._opened: _Owner = await self._coroutine
        return self._opened

    async def __aexit__(self, *error: Any) -> None:
        await self._opened.__aexit__(*error)


def method(
    blocking: Callable[Concatenate[Any, _P], _T],
) -> Callable[Concatenate[Any, _P], Coroutine[Any, Any, _T]]:
    @functools.wraps(blocking)
    async def call(self: Wrapper[Any], /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return await run(lambda: blocking(self.blocking, *args, **kwargs))

    return call


def opener(
    blocking: Callable[Concatenate[Any, _P], _T], wrap: Callable[[_T], _Owner]
) -> Callable[Concatenate[Any, _P], Opening[_Owner]]:
    """For a method whose result must be closed."""

    @functools.wraps(blocking)
    def call(self: Wrapper[Any], /, *args: _P.args, **kwargs: _P.kwargs) -> Opening[_Owner]:
        return Opening(run(lambda: wrap(blocking(self.blocking, *args, **kwargs))))

    return call


def iterator(
    blocking: Callable[Concatenate[Any, _P], Iterator[_T]],
) -> Callable[Concatenate[Any, _P], AsyncGenerator[_T, None]]:
    @functools.wraps(blocking)
    async def call(
        self: Wrapper[Any], /, *args: _P.args, **kwargs: _P.kwargs
    ) -> AsyncGenerator[_T, None]:
        interruption = Interruption()
        try:
            items = await run(lambda: blocking(self.blocking, *args, **kwargs), interruption)
            while (item := await run(lambda: next(items, None), interruption)) is not None:
                yield item
        finally:
            interruption.interrupt()

    return call
