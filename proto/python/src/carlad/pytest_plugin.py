"""The `simulator` fixture, which gives each test a clean simulator of its own."""

import json
import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from carlad import Client, DaemonUnreachable, Lease, _standin, local_daemon
from carlad._test_evidence import Evidence
from carlad.v1.lease_pb2 import ListPoolsRequest

# Of the tests that are running. `item.stash` would shut out pytest 6.
_evidence: dict[object, Evidence] = {}


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("carlad", "simulators from carlad").addoption
    add("--carlad-standin", action="store_true", help="run the stand-in, which is not CARLA")
    add("--carlad-standin-maps", metavar="DIR", help="run the stand-in, on this folder's NAME.xodr")
    add(
        "--carlad-standin-switch",
        metavar="NAME[=VALUE]",
        action="append",
        default=[],
        help="run the stand-in with this switch, such as fps=20; may be repeated",
    )
    add("--carlad-install", metavar="PATH", help="run this install of CARLA")
    add("--carlad-pool", metavar="NAME", default="", help="lease from this pool of the daemon")
    add(
        "--carlad-timeout",
        metavar="SECONDS",
        type=float,
        default=600,
        help="how long a test waits for a pool's simulator (default: 600)",
    )
    add("--carlad-record", metavar="DIR", help="record each test, and keep those that fail here")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "carlad(map): the map that the simulator fixture loads")
    others = (config.getoption("carlad_install"), config.getoption("carlad_pool"))
    if sum(map(bool, (_wants_standin(config), *others))) > 1:
        raise pytest.UsageError("give one of --carlad-standin, --carlad-install and --carlad-pool")


@pytest.fixture(scope="session")
def carlad_client(pytestconfig: pytest.Config) -> Iterator[Client]:
    """The running daemon, or else one for this process with a pool of one simulator."""
    if _wants_standin(pytestconfig):
        pool = _standin_pool(pytestconfig)
    elif install := pytestconfig.getoption("carlad_install"):
        path = pytestconfig.invocation_params.dir / Path(install).expanduser()
        pool = f"install = {_toml(str(path))}"
    else:
        with Client() as client:
            if (
                os.getenv("CARLAD_ADDR")
                or pytestconfig.getoption("carlad_pool")
                or _is_running(client)
            ):
                yield client
                return
        pool = ""
    with local_daemon(f"[[pools]]\n{pool}") as client:
        yield client


@pytest.fixture
def simulator(carlad_client: Client, request: pytest.FixtureRequest) -> Iterator[Lease]:
    """A lease on a simulator that no other test uses, in a world that no test has changed."""
    marker = request.node.get_closest_marker("carlad")
    map = _map_of(*marker.args, **marker.kwargs) if marker else None
    pool = request.config.getoption("carlad_pool")
    if pool or carlad_client.api.leases.ListPools(ListPoolsRequest()).pools:
        timeout = request.config.getoption("carlad_timeout")
        lease = carlad_client.lease(pool, map=map, timeout=timeout)
    else:
        lease = carlad_client.launch(map=map or "")
    evidence = _evidence[request.node] = Evidence(lease)
    with lease:
        if folder := request.config.getoption("carlad_record"):
            folder = request.config.invocation_params.dir / Path(folder).expanduser()
            evidence.record(folder, request.node.nodeid)
        yield lease
    evidence.finish()
    if lease.failure:
        pytest.fail(f"the simulator failed during this test: {lease.failure}", pytrace=False)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """Adds the end of the simulator's log, and the kept recording, to a failed test's report."""
    report = (yield).get_result()
    evidence = _evidence.pop(item, None) if report.when == "teardown" else _evidence.get(item)
    if evidence is not None and report.failed:
        report.sections.extend(evidence.sections_of_failure())


def _wants_standin(config: pytest.Config) -> bool:
    return any(config.getoption(f"carlad_standin{rest}") for rest in ("", "_maps", "_switch"))


def _standin_pool(config: pytest.Config) -> str:
    """The keys of a `[[pools]]` table."""
    start, keys = config.invocation_params.dir, ["standin = true"]
    if maps := config.getoption("carlad_standin_maps"):
        keys.append(f"standin_maps = {_toml(_standin.absolute(maps, start))}")
    if switches := config.getoption("carlad_standin_switch"):
        keys.append(f"standin_switches = {_toml(_standin.switches(switches, start))}")
    return "\n".join(keys)


def _toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)


def _map_of(map: str) -> str:
    return map


def _is_running(client: Client) -> bool:
    try:
        client.api.leases.ListPools(ListPoolsRequest())
    except DaemonUnreachable:
        return False
    return True
