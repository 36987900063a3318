from collections.abc import Iterator

import pytest
from calls import Client, load_messages
from kube import Pod, Release, advertise, eventually, namespace


@pytest.fixture(scope="session", autouse=True)
def messages(tmp_path_factory: pytest.TempPathFactory) -> None:
    load_messages(tmp_path_factory.mktemp("stubs"))


@pytest.fixture(scope="session")
def fleet() -> Iterator[Release]:
    """Three pods on three GPUs, so that as on a full cluster a new pod has to wait for one."""
    advertise("nvidia.com/gpu", 3)
    with namespace("fleet") as release:
        release.upgrade({"replicas": 3, "gpu": {"count": 1}, "pool": {"map": "Town03"}})
        release.settled()
        yield release


@pytest.fixture(scope="session")
def client(fleet: Release) -> Client:
    return Client(fleet.token())


@pytest.fixture
def pods(fleet: Release, client: Client) -> Iterator[list[Pod]]:
    """The fleet's pods, each with its server free."""
    settled = fleet.settled()

    def free(pod: Pod) -> bool:
        (pool,) = client.call(pod.address, "LeaseService/ListPools")["pools"]
        return "freeCount" in pool

    eventually("every server is free", lambda: all(map(free, settled)))
    yield settled
    print(fleet.report())
