"""A lease's single steps, on one open `StepLoop` call and the fastest transport that works."""

import os
import threading
import weakref
from queue import SimpleQueue
from typing import Any, NoReturn

from carlad import _bundles, _channel
from carlad._connection import Api
from carlad._errors import CallMissing, CarladError, DaemonUnreachable
from carlad._frames import Bundle
from carlad._memory import Buffers
from carlad.v1.lease_pb2 import KeepLeaseAliveRequest
from carlad.v1.loop_pb2 import StepLoopRequest
from carlad.v1.sensor_pb2 import StepRequest

# The fastest first.
_TRANSPORTS = ("shared-memory", "tcp", "grpc")


class Loop:
    """Opens its call at the first step, and again after a failure. Threads take turns."""

    def __init__(self, api: Api, lease: str) -> None:
        self.transport = ""
        self._api = api
        self._lease = lease
        self._call: _Call | None = None
        # Those that have not failed, once the first step has read the choice.
        self._transports: list[str] | None = None
        # Reentrant, as a signal handler may close the loop in the middle of a step.
        self._turn = threading.RLock()

    def step(self, request: StepRequest) -> Bundle:
        with self._turn:
            call = self._open_call()
            if call is None:
                [bundle] = _bundles.from_replies(self._api.sensors.Step(request), Buffers())
                return bundle
            try:
                return call.step(request) or self._fail()
            except BaseException as error:
                was_closed = self._call is None
                # The rest of this step's reply would be taken for the next one's.
                self.close()
                if was_closed and type(error) is CarladError:
                    self._fail()
                raise

    def close(self) -> None:
        if call := self._call:
            call.interrupt()
        with self._turn:
            if self._call:
                self._call = None
                self._close_call()

    def _open_call(self) -> "_Call | None":
        if (call := self._call) and call.has_ended:
            self.close()
        if self._transports is None:
            self._transports = _allowed_transports()
        while self._call is None and self._transports:
            try:
                self._call = _Call(self._api, self._lease, self._transports[0])
            except _NoChannel:
                del self._transports[0]
            # An older daemon has no loops, and an interpreter that is exiting starts no thread.
            except (CallMissing, RuntimeError):
                self._transports.clear()
            else:
                # It also runs at exit, while gRPC's threads can still let go of the call.
                self._close_call = weakref.finalize(self, self._call.close)
        self.transport = self._transports[0] if self._transports else "grpc"
        return self._call

    def _fail(self) -> NoReturn:
        """For a call that ended without an error: its lease is over, or its channel broke."""
        self._api.leases.KeepLeaseAlive(KeepLeaseAliveRequest(name=self._lease))
        raise DaemonUnreachable(
            f"the connection to the daemon at {self._api.address} broke in the middle of a step, "
            "which may have run; check the network, and step again"
        )


class _NoChannel(Exception):
    """The call is closed, as the daemon may have taken the ticket all the same."""


class _Call:
    """One open call, with its channel if it has one."""

    def __init__(self, api: Api, lease: str, transport: str) -> None:
        self.has_ended = False
        self._pid = os.getpid()
        self._buffers = Buffers()
        self._channel: _channel.Channel | None = None
        self._requests: SimpleQueue[StepLoopRequest | None] = SimpleQueue()
        self._requests.put(StepLoopRequest(lease=lease, offer_channel=transport != "grpc"))
        self._replies: Any = api.loops.StepLoop(iter(self._requests.get, None))
        try:
            offer = next(self._replies).opened.channel
            if transport == "shared-memory":
                self._channel = _channel.on_this_host(offer)
            elif transport == "tcp":
                self._channel = _channel.over_tcp(offer, api.endpoint)
            if transport != "grpc" and self._channel is None:
                raise _NoChannel
        except BaseException:
            self.close()
            raise
        if not self._replies.add_callback(self.interrupt):
            self.interrupt()

    def step(self, request: StepRequest) -> Bundle | None:
        replies, channel, buffers = self._replies, self._channel, self._buffers
        if channel is None:
            self._requests.put(StepLoopRequest(step=request))
        else:
            try:
                channel.send(StepLoopRequest(step=request))
                head = channel.receive().bundle
                return _bundles.assemble(head, lambda: channel.receive_frame(buffers))
            except OSError:
                # The call's status has the cause.
                self.interrupt()
        return next(_bundles.from_replies(replies, buffers), None)

    def interrupt(self) -> None:
        """Ends the requests, and a wait on the channel, which cannot tell that a host has gone."""
        self.has_ended = True
        self._requests.put(None)
        if self._channel:
            self._channel.interrupt()

    def close(self) -> None:
        if os.getpid() != self._pid:
            return  # A forked child shares the sockets, and its exit must leave them open.
        self.interrupt()
        self._replies.cancel()
        # A call that is left for the interpreter's exit to delete can hang that exit.
        self._replies = iter(())
        # Frees the spare ones now, as gRPC may refer to this object until a garbage collection.
        self._buffers = Buffers()
        if self._channel:
            self._channel.close()


def _allowed_transports() -> list[str]:
    fastest = os.getenv("CARLAD_TRANSPORT") or _TRANSPORTS[0]
    if fastest not in _TRANSPORTS:
        raise ValueError(f"CARLAD_TRANSPORT is {fastest!r}; give one of {', '.join(_TRANSPORTS)}")
    return list(_TRANSPORTS[_TRANSPORTS.index(fastest) :])
