"""The `simulator` fixture, in pytest runs of their own."""

import subprocess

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
LAUNCHING_STANDINS = """
import carlad, functools
carlad.Client.launch = functools.partialmethod(carlad.Client.launch, standin=True)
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


FAILING = """
import pytest
from carlad.v1.recording_pb2 import ListRecordingsRequest

def test_fails(simulator):
    simulator.spawn("vehicle.nissan.patrol", role_name="witness")
    simulator.step()
    assert False

def test_passes(simulator):
    simulator.step()

def test_store_is_clean(carlad_client):
    assert not carlad_client.api.recordings.ListRecordings(ListRecordingsRequest()).recordings
"""


def test_a_failed_test_shows_the_log_and_keeps_a_recording(pytester):
    pytester.makepyfile(FAILING)
    result = pytester.runpytest_subprocess("--carlad-standin", "--carlad-record=kept")
    result.assert_outcomes(passed=2, failed=1)
    (kept,) = (pytester.path / "kept").iterdir()
    assert "test_fails" in kept.name
    shown = ["*Simulator log of servers/*", "Disabling core dumps.", "*Recording*", str(kept)]
    result.stdout.fnmatch_lines(shown)
    assert "witness" in subprocess.check_output(["carlad", "recording", "actors", kept], text=True)


@pytest.mark.parametrize("has_pool", [True, False])
def test_a_crash_keeps_its_log_and_recording(pytester, monkeypatch, daemon, has_pool):
    monkeypatch.setenv("CARLAD_HISTORY_DIR", str(pytester.path / "history"))
    # The last test of a session, whose teardown also stops a private daemon.
    crashing = CRASHING.replace("    os.kill", "    simulator.step()\n    os.kill")
    pytester.makepyfile(crashing.partition("def test_goes_on")[0])
    if not has_pool:
        monkeypatch.setenv("CARLAD_ADDR", daemon.address)
        pytester.makeconftest(LAUNCHING_STANDINS)
    options = ["--carlad-standin"] if has_pool else []
    result = pytester.runpytest_subprocess(*options, "--carlad-record=kept")
    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(["*Simulator log of servers/*", "Disabling core dumps."])
    assert len(list((pytester.path / "kept").iterdir())) == 1
    assert "KILLED" in subprocess.check_output(["carlad", "history", "--failed"], text=True)
