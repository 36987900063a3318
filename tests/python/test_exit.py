"""A program ends, whatever it leaves open."""

import subprocess
import sys
import threading

import pytest

import support

# At the last exit handler, a thread takes each call's lock for ever. A thread of gRPC does the same
# if the interpreter's exit stops it at the wrong moment.
PROGRAM = """if True:
    import atexit, gc, sys, threading

    def take_locks():
        for it in gc.get_objects():
            if isinstance(it, grpc.Call) and hasattr(it, "_state"):
                it._state.condition.acquire()
                print("locked", flush=True)

    @atexit.register
    def last():
        thread.start()
        thread.join()

    thread = threading.Thread(target=take_locks)
    import grpc, carlad

    gc.disable()
    sim = carlad.Client(sys.argv[1]).lease_server("sim")
    sim.attach(carlad.sensor("sensor.other.gnss"))
    sim.step()
    steps = sim.steps(1000)
    next(steps)
    if sys.argv[2] == "released":
        sim.release()
"""


@pytest.mark.parametrize("lease", ["released", "open"])
def test_the_exit_waits_for_no_call(daemon, lease):
    daemon.start_standin("sim")
    command = [sys.executable, "-c", PROGRAM, daemon.address, lease]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=support.TIMEOUT)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert "locked" in ended.stdout
    support.until("the lease is over", lambda: daemon.cli("lease", "list") == [])


def test_a_release_ends_the_thread_of_its_hold(sim):
    [thread] = [it for it in threading.enumerate() if sim.name in it.name]
    sim.release()
    assert not thread.is_alive()
