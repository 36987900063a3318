"""The client's end of a loop's channel, as `loop.proto` describes it."""

import os
import socket
import sys
from contextlib import ExitStack, suppress

from carlad._frames import Frame
from carlad._memory import Buffers, SharedMemory
from carlad.v1 import loop_pb2
from carlad.v1.loop_pb2 import StepLoopRequest, StepLoopResponse

_ACCEPTED = b"\x01"
_ANSWER_SECONDS = 5
# Keeps a router from forgetting the connection of a loop that pauses.
_KEEPALIVE_SECONDS = 20


class Channel:
    """Each method raises `OSError` once the daemon has closed it."""

    def __init__(self, connected: socket.socket, memory: SharedMemory | None) -> None:
        connected.settimeout(None)
        self._socket = connected
        self._memory = memory

    def send(self, request: StepLoopRequest) -> None:
        memory = self._memory
        while memory and memory.released:
            request.released_offsets.append(memory.released.popleft())
        message = request.SerializeToString()
        self._socket.sendall(len(message).to_bytes(4, "little") + message)

    def receive(self) -> StepLoopResponse:
        return StepLoopResponse.FromString(self._read(int.from_bytes(self._read(4), "little")))

    def receive_frame(self, buffers: Buffers) -> Frame:
        reply = self.receive()
        head = reply.frame
        if (memory := self._memory) and reply.HasField("shared_offset"):
            return Frame(head, memory.array(reply.shared_offset, head.data_size))
        if head.data or not head.data_size:
            return Frame(head)
        data = buffers.array(head.data_size)
        self._fill(data.data)
        return Frame(head, data)

    def interrupt(self) -> None:
        """Ends a read that another thread is in."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Frees the memory now, as gRPC may refer to this object until a garbage collection."""
        self._socket.close()
        self._memory = None

    def _read(self, size: int) -> bytes:
        data = bytearray(size)
        self._fill(memoryview(data))
        return bytes(data)

    def _fill(self, room: memoryview) -> None:
        while room:
            count = self._socket.recv_into(room, 0, socket.MSG_WAITALL)
            if not count:
                raise ConnectionAbortedError("the daemon closed the channel")
            room = room[count:]


def on_this_host(offer: loop_pb2.Channel) -> Channel | None:
    """A channel with shared memory. None if the daemon is elsewhere, or shares none."""
    if sys.platform != "linux" or not offer.unix_socket:
        return None
    with suppress(OSError), ExitStack() as on_failure:
        connected = on_failure.enter_context(socket.socket(socket.AF_UNIX))
        connected.settimeout(_ANSWER_SECONDS)
        connected.connect(f"\0{offer.unix_socket}")
        connected.sendall(offer.ticket)
        for descriptor in socket.recv_fds(connected, len(_ACCEPTED), 1)[1]:
            try:
                channel = Channel(connected, SharedMemory(descriptor))
            finally:
                os.close(descriptor)
            on_failure.pop_all()
            return channel
    return None


def over_tcp(offer: loop_pb2.Channel, endpoint: tuple[str, int]) -> Channel | None:
    """A channel to the daemon's address. None if a proxy, or another daemon, answers there."""
    if not offer.tcp:
        return None
    with suppress(OSError), ExitStack() as on_failure:
        connected = socket.create_connection(endpoint, _ANSWER_SECONDS)
        on_failure.enter_context(connected)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connected.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if sys.platform == "linux":
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _KEEPALIVE_SECONDS)
        connected.sendall(offer.ticket)
        if connected.recv(len(_ACCEPTED)) == _ACCEPTED:
            on_failure.pop_all()
            return Channel(connected, None)
    return None
