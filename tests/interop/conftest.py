import os
import sys

import pytest

import support


@pytest.fixture(scope="session")
def version():
    """The version of the official client in this environment, and so the stand-in's dialect."""
    return os.getenv("CARLA_CLIENT", "0.9.16")


@pytest.fixture
def standin(version):
    with support.standin(f"--standin-dialect={version}") as started:
        yield started


@pytest.fixture
def official():
    """Connects the official client to the simulator on a port."""
    import carla  # The environment of the exports' readers lacks it.

    def connect(port):
        client = carla.Client("127.0.0.1", port, worker_threads=2)
        client.set_timeout(support.TIMEOUT)
        return client

    return connect


@pytest.fixture(scope="session")
def stubs(tmp_path_factory):
    """Makes `carlad.v1.NAME_pb2` and `NAME_pb2_grpc` importable, as protoc writes them."""
    folder = tmp_path_factory.mktemp("stubs")
    support.generate_stubs(folder)
    sys.path.insert(0, str(folder))
