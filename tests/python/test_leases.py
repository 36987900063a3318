"""Servers and leases keep themselves alive, and leave nothing."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

import carlad
import support
from carlad.v1.lease_pb2 import GetLeaseRequest, Lease
from carlad.v1.server_pb2 import GetServerRequest

CAR = "vehicle.tesla.model3"


def pid_of(lease):
    return lease.api.servers.GetServer(GetServerRequest(name=lease.server)).pid


def state_of(client, lease):
    return client.api.leases.GetLease(GetLeaseRequest(name=lease.name))


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_package_comes_from_its_wheel():
    package = Path(carlad.__file__).parent
    assert package.is_relative_to(sys.prefix)
    assert (package / "py.typed").exists() and (package / "v1" / "lease_pb2.pyi").exists()


def test_a_launched_server_goes_with_its_block(client, daemon):
    with pytest.raises(KeyError), client.launch(standin=True, map="Town03") as sim:
        assert sim.world().map == "Town03"
        pid = pid_of(sim)
        raise KeyError
    assert not psutil.pid_exists(pid)
    assert daemon.cli("server", "list") == []
    sim.release()


def test_a_lease_undoes_its_own_changes_only(client, daemon):
    daemon.start_standin("sim")
    other = client.lease_server("sim")
    kept = other.spawn(CAR)
    with client.lease_server("sim") as lease:
        lease.spawn(CAR)
        lease.step()
        assert other.world().settings.synchronous
        with pytest.raises(carlad.Busy) as busy:
            other.step()
        assert busy.value.reason == "CLOCK_OWNED"
    assert not other.world().settings.synchronous
    support.until(
        "one car is left", lambda: [car.id for car in other.actors("vehicle.")] == [kept.id]
    )

    with pytest.raises(carlad.LeaseEnded) as ended:
        lease.spawn(CAR)
    assert ended.value.metadata == {"end_reason": "RELEASED"}
    client.close()
    assert daemon.cli("lease", "list") == []


def test_a_pool_hands_out_each_server_once_and_clean(pool):
    with carlad.Client() as client:
        first, second = client.lease(map="Town05"), client.lease()
        assert first.port != second.port and first.tm_port != second.tm_port
        assert first.world().map == "Town05"
        first.spawn(CAR)
        for timeout in (0, 1):
            with pytest.raises(carlad.PoolExhausted):
                client.lease(timeout=timeout)
        first.release()
        with pytest.raises(carlad.NotFound, match="Atlantis"):
            client.lease(map="Atlantis")
        again = client.lease(timeout=support.TIMEOUT)
        assert (again.server, again.actors("vehicle.")) == (first.server, [])


def test_calls_follow_the_lease_to_its_daemon():
    pool = "[[pools]]\nstandin = true\n"
    with (
        support.daemon(f"advertise_host = '127.0.0.1'\n{pool}") as owner,
        support.daemon(f"[peers]\naddresses = ['{owner.address}']\n{pool}size = 0") as front,
        carlad.Client(front.address) as client,
    ):
        with client.lease() as sim:
            assert sim.api.address == owner.address
            assert sim.step().number > 0
        assert sim.info.end_reason == Lease.RELEASED


def test_a_lease_is_held_again_after_a_restart_of_the_daemon(client, daemon):
    daemon.start_standin("sim")
    with client.lease_server("sim", exclusive=True) as lease:
        car = lease.spawn(CAR)
        granted = lease.info
        daemon.process.kill()
        daemon.process.wait()
        daemon.start(daemon.address)
        support.until("the lease is held again", lambda: lease.info is not granted)
        support.until(
            "the server is back", lambda: daemon.cli("server", "list")[0]["state"] == "READY"
        )
        assert lease.destroy(car.id)
    assert state_of(client, lease).end_reason == Lease.RELEASED


def test_a_release_that_fails_does_not_leave_the_lease_held(client, daemon):
    daemon.start_standin("sim")
    lease = client.lease_server("sim", exclusive=True)
    daemon.process.kill()
    daemon.process.wait()
    with pytest.raises(carlad.Unavailable):
        lease.release()
    daemon.start(daemon.address)
    support.until(
        "nothing holds it", lambda: not any(lease.name in it.name for it in threading.enumerate())
    )


def test_a_rig_can_be_closed_after_its_client(daemon):
    with carlad.Client(daemon.address) as client:
        rig = client.launch(standin=True).attach(carlad.sensor("sensor.other.imu"))
    rig.close()
    support.until("its server is gone", lambda: not daemon.cli("server", "list"))


def test_a_crash_turns_the_blocks_error_into_a_diagnosis(client):
    with pytest.raises(carlad.ServerFailed) as failed, client.launch(standin=True) as sim:
        os.kill(pid_of(sim), signal.SIGKILL)
        raise RuntimeError("time-out of 10000ms while waiting for the simulator")
    assert isinstance(failed.value.__cause__, RuntimeError)

    copy = pickle.loads(pickle.dumps(failed.value))
    assert (copy.reason, copy.metadata) == ("SERVER_FAILED", {"cause": "KILLED"})
    assert str(copy) == str(failed.value)


@pytest.mark.parametrize("client_source", ["carlad.Client()", "carlad.local_daemon()"])
def test_sigkill_of_the_script_leaves_nothing(daemon, tmp_path, client_source):
    script = f"""if True:
        import carlad
        with {client_source} as client, client.launch(standin=True):
            print("ready", flush=True)
            input()"""
    env = {**os.environ, "CARLAD_ADDR": daemon.address, "TMPDIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], env=env, **pipes) as user:
        assert user.stdout.readline() == b"ready\n"
        parents = map(psutil.Process, (user.pid, daemon.pid))
        started = [child for parent in parents for child in parent.children(recursive=True)]
        assert any("standin" in process.cmdline() for process in started)
        user.kill()
    support.until("all that it started is gone", lambda: all(map(gone, started)))
    assert list(tmp_path.iterdir()) == []


def test_a_pool_that_cannot_start_says_so_while_it_asks_its_peers(pool):
    broken = f"""
        simulator.arguments = ["--standin-crash-after=0"]
        peers.addresses = ["{pool.address}"]
        pools = [{{ name = "{pool.cli("lease", "pools")[0]["name"]}", standin = true }}]"""
    with support.daemon(broken) as front, carlad.Client(front.address) as client:
        support.until("it has given up", lambda: front.cli("lease", "pools")[0].get("cannotStart"))
        first, _second = client.lease(), client.lease()
        assert "before its first answer" in first.warnings[0]
        with pytest.warns(RuntimeWarning, match="only a peer"), pytest.raises(carlad.PoolExhausted):
            client.lease(timeout=8)
        first.release()
        assert "Disabling core dumps." in first.log()
