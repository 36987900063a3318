import socket

import pytest

import carlad
import support

pytest_plugins = ["pytester"]


@pytest.fixture(autouse=True)
def no_default_daemon(monkeypatch):
    """Points CARLAD_ADDR at a port of our own with no listener, so no test reaches the user's."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("CARLAD_ADDR", f"127.0.0.1:{unused.getsockname()[1]}")
        yield


@pytest.fixture
def client(daemon):
    with carlad.Client(daemon.address) as connected:
        yield connected


@pytest.fixture
def sim(client):
    with client.launch(standin=True) as lease:
        yield lease


@pytest.fixture
def pool(monkeypatch):
    """The examples' daemon, with its pool of two, at CARLAD_ADDR."""
    config = (support.PROTOS.parent / "examples" / "pool.toml").read_text()
    with support.daemon(config) as daemon:
        monkeypatch.setenv("CARLAD_ADDR", daemon.address)
        yield daemon
