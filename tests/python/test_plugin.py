"""The `simulator` fixture, in pytest runs of their own."""

import pytest

import support

DIRTYING = """
import pytest

@pytest.mark.parametrize("run", range(4))
def test_finds_a_clean_world(simulator, run):
    assert simulator.actors("vehicle.") == []
    world = simulator.world()
    assert (world.map, world.settings.synchronous) == ("Town10HD_Opt", False)
    simulator.load_map("Town02")
    simulator.spawn("vehicle.tesla.model3")
    simulator.step()

@pytest.mark.carlad(map="Town03")
def test_gets_its_map(simulator):
    assert simulator.world().map == "Town03"
"""
CRASHING = """
import os, signal
from carlad.v1.server_pb2 import GetServerRequest

def test_crashes_it(simulator):
    server = simulator.api.servers.GetServer(GetServerRequest(name=simulator.server))
    os.kill(server.pid, signal.SIGKILL)

def test_goes_on(simulator):
    assert simulator.step().number > 0
"""


def test_xdist_workers_each_bring_a_daemon(pytester):
    pytester.makepyfile(DIRTYING)
    pytester.runpytest_subprocess("--carlad-standin", "-n2").assert_outcomes(passed=5)


def test_more_workers_than_servers_share_a_pool(pytester, pool):
    pytester.makepyfile(DIRTYING)
    pytester.runpytest_subprocess("-n3").assert_outcomes(passed=5)
    support.until("no lease is left", lambda: pool.cli("lease", "list") == [])


def test_a_crash_fails_one_test_with_its_diagnosis(pytester):
    pytester.makepyfile(CRASHING)
    result = pytester.runpytest_subprocess("--carlad-standin")
    result.assert_outcomes(passed=2, errors=1)
    result.stdout.fnmatch_lines(["*the simulator failed during this test*killed*"])


def test_options_that_contradict_are_refused(pytester):
    result = pytester.runpytest_subprocess("--carlad-standin", "--carlad-pool=warm")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
