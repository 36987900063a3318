"""The official client on the stand-in's world."""

import pytest


@pytest.fixture
def client(standin, official):
    return official(standin.port)


def test_the_versions_agree(client):
    assert client.get_server_version() == client.get_client_version() == "0.9.16"
