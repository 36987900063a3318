"""The bridge leaves nothing behind, and spawns again after a loss."""

import os
import signal

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from harness import TIMEOUT, eventually
from sensor_msgs.msg import Imu
from stack import EGO, SMALL, Scene, objects, sensor, vehicle

RIG = objects(vehicle(sensor("camera.rgb", "front", **SMALL), sensor("other.imu", "imu")))


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("dialect", ["0.9.16", "dev"])
def test_the_world_is_clean_after_the_bridge(processes, stack, dialect, ending):
    scene = Scene(processes, stack, RIG, dialect, clock="lockstep")
    stack.until(lambda: stack.ready)
    assert len(scene.world.spawned()) == 3 and scene.world.is_synchronous()

    def is_clean():
        return scene.world.spawned() == [] and not scene.world.is_synchronous()

    scene.bridge.send_signal(ending)
    if ending == signal.SIGINT:
        assert scene.bridge.wait(TIMEOUT) == 0 and is_clean()
    eventually(is_clean)


def test_the_rig_is_spawned_again_after_each_loss(processes, stack):
    scene = Scene(processes, stack, RIG)
    daemon, imu = scene.daemon, stack.listen(Imu, f"{EGO}/imu")

    def world():
        return processes.world(daemon.get("carla")["endpoint"]["rpcPort"])

    def crash_simulator():
        os.kill(daemon.get("carla")["pid"], signal.SIGKILL)
        eventually(lambda: daemon.get("carla")["state"] == "FAILED")
        daemon.call("server", "restart", "carla")

    def kill_daemon():
        daemon.process.kill()
        daemon.process.wait()
        daemon.serve()

    losses = [
        lambda: stack.trigger("restart_server"),
        crash_simulator,
        kill_daemon,
        lambda: world().call("destroy_actor", world().spawned()[0]),
        lambda: world().call("load_new_episode", "Town03", True, 0xFFFF),
    ]
    stack.until(lambda: stack.ready)
    for count, lose in enumerate(losses, 1):
        seen, spawned = (
            len(stack.readiness),
            stack.diagnosed("rig", "spawn_count", bool) and int(stack.values("rig")["spawn_count"]),
        )
        lose()
        stack.until(lambda: stack.ready and len(stack.readiness) > seen)  # noqa: B023
        stack.diagnosed("rig", "spawn_count", lambda now: int(now) > spawned)  # noqa: B023
        stack.next(imu)
        assert len(world().spawned()) == 3
        assert scene.bridge.log().count("spawned the rig again") >= count
    assert stack.values("rig")["last_failure"]


def test_a_rig_waits_for_a_stopped_server_without_filling_the_daemons_log(processes, stack, capfd):
    daemon = processes.daemon("0.9.16", env={"CARLAD_LOG": "info"})
    daemon.call("server", "start", "carla", "--standin")
    daemon.call("server", "stop", "carla")
    bridge = processes.bridge(daemon, stack.env, rig=processes.rig_file(RIG))
    eventually(lambda: "carla is STOPPED" in bridge.log())
    reports = stack.listen(DiagnosticArray, "/diagnostics")
    stack.until(lambda: len(reports) >= 3)
    assert capfd.readouterr().err.count("the call failed") == 1

    daemon.call("server", "start", "carla", "--standin")
    stack.until(lambda: stack.ready)


def test_a_start_without_carla_names_the_bridges_own_settings(processes, stack):
    processes.bridge(processes.daemon(env={"CARLA_TARGET": ""}), stack.env)
    assert "launch.standin" in stack.trigger("start_server", success=False)


@pytest.mark.parametrize("is_attached", [True, False])
def test_a_rig_uses_a_server_that_runs_already(processes, stack, is_attached):
    daemon = processes.daemon("0.9.16")
    if is_attached:
        daemon.call("server", "attach", "carla", f"127.0.0.1:{processes.standin()}")
    else:
        daemon.call("server", "start", "carla", "--standin", "--quality", "low")
    rig = processes.rig_file(RIG)
    bridge = processes.bridge(daemon, stack.env, rig=rig, launch__standin="0.9.16")
    stack.trigger("start_server")
    stack.until(lambda: stack.ready)
    assert ("with other options" in bridge.log()) != is_attached
