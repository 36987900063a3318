"""Calls straight to a stand-in's RPC port, of which the daemon knows nothing."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from support import TIMEOUT

FALSE = b"\xc2"
ALL_MAP_LAYERS = b"\xcd\xff\xff"


def text(value: str) -> bytes:
    return bytes([0xD9, len(value)]) + value.encode()


def call(port: int, method: str, *arguments: bytes, timeout: float = TIMEOUT) -> None:
    """Sends a msgpack-rpc request whose arguments are already encoded, and waits for its reply."""
    parameters = bytes([0x91 + len(arguments)]) + b"\x91" + FALSE + b"".join(arguments)
    with socket.create_connection(("127.0.0.1", port), timeout) as rpc:
        rpc.sendall(b"\x94\x00\x01" + text(method) + parameters)
        rpc.recv(64)


@contextmanager
def held(port: int, stage: str) -> Iterator[None]:
    """Holds the stand-in at `game` or `map-load`. It may be stopped meanwhile."""
    call(port, "standin_hold", text(stage))
    try:
        yield
    finally:
        with suppress(ConnectionError):
            call(port, "standin_release", text(stage))


def load_map(port: int, name: str) -> None:
    """Begins a load that keeps the settings. A synchronous world needs a tick for that."""
    call(port, "load_new_episode", text(name), FALSE, ALL_MAP_LAYERS)
    call(port, "tick_cue")
