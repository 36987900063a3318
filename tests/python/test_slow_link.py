"""Slow and broken connections."""

import os
import select
import signal
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import pytest

import carlad
import support
from carlad import _connection
from carlad.v1.server_pb2 import WatchServerRequest

BYTES_PER_SECOND = 512 << 10


@contextmanager
def slow_proxy(address: str) -> Iterator[str]:
    """Relays each connection at a limited rate, and breaks them at the end of the block."""
    host, port = address.rsplit(":", 1)
    done = threading.Event()

    def relay(client: socket.socket) -> None:
        with suppress(OSError), client, socket.socket() as daemon:
            daemon.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 128 << 10)
            daemon.connect((host, int(port)))
            while not done.is_set():
                for source in select.select([client, daemon], [], [], 0.05)[0]:
                    if not (data := source.recv(64 << 10)):
                        return
                    (daemon if source is client else client).sendall(data)
                    time.sleep(len(data) / BYTES_PER_SECOND)

    def accept(listener: socket.socket) -> None:
        while not done.is_set():
            if select.select([listener], [], [], 0.05)[0]:
                threads.submit(relay, listener.accept()[0])

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(8) as threads:
        threads.submit(accept, listener)
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            done.set()


@pytest.fixture
def short_timers(monkeypatch):
    """Runs the client's timers, and gRPC's defaults for them, twenty times as fast."""
    timers = {
        "grpc.keepalive_time_ms": 20_000,
        "grpc.keepalive_timeout_ms": 20_000,
        "grpc.http2.ping_timeout_ms": 60_000,
        "grpc.http2.settings_timeout": 60_000,
    }
    options = timers | dict(_connection._CHANNEL_OPTIONS)
    options.update({name: options[name] // 20 for name in timers})
    monkeypatch.setattr(_connection, "_CHANNEL_OPTIONS", list(options.items()))


@pytest.mark.parametrize("transport", ["tcp", "grpc"])
def test_a_frame_that_takes_longer_than_every_timeout_arrives(short_timers, monkeypatch, transport):
    monkeypatch.setenv("CARLAD_TRANSPORT", transport)
    with (
        support.daemon("[limits]\nclient_timeout_seconds = 3") as daemon,
        slow_proxy(daemon.address) as address,
        carlad.Client(address) as client,
        client.launch(standin=True) as sim,
    ):
        sim.attach(carlad.sensor("sensor.camera.rgb", "eye", image_size_x=1024, image_size_y=640))
        assert sim.step()["eye"].array.shape == (640, 1024, 4)
        assert sim.transport == transport


def test_a_connection_that_breaks_in_a_call_gives_no_advice_about_tls(daemon):
    daemon.start_standin("sim")
    with (
        ExitStack() as proxy,
        carlad.Client(proxy.enter_context(slow_proxy(daemon.address))) as client,
    ):
        changes = client.api.servers.WatchServer(WatchServerRequest(name="sim"))
        next(changes)
        proxy.close()
        with pytest.raises(carlad.DaemonUnreachable, match="broke") as raised:
            list(changes)
    assert "TLS" not in str(raised.value)


def test_a_paused_daemon_is_found(short_timers, daemon, client):
    daemon.start_standin("sim")
    request = WatchServerRequest(name="sim")
    changes = client.api.servers.WatchServer(request, timeout=support.TIMEOUT)
    next(changes)
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        with pytest.raises(carlad.DaemonUnreachable):
            list(changes)
    finally:
        os.kill(daemon.pid, signal.SIGCONT)
