"""The official client's Traffic Manager beside a lease.

Each runs in a process of its own, as it lives until that process ends.
"""

import multiprocessing
import os
import signal
import socket
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import carla
import psutil
import pytest

import carlad
import support
from carlad.v1.sensor_pb2 import StepRequest

FRAMES = 150
# What the official client must not free, in a worker process.
kept = []
EIGHT_TESTS = """
import carla, pytest

@pytest.mark.parametrize("run", range(8))
def test_traffic_moves(simulator, run):
    client = carla.Client(simulator.host, simulator.port, worker_threads=2)
    client.set_timeout(60)
    client.get_trafficmanager(simulator.tm_port).set_synchronous_mode(True)
    car = simulator.spawn("vehicle.nissan.patrol")
    simulator.step()
    client.apply_batch_sync([carla.command.SetAutopilot(car.id, True, simulator.tm_port)])
    *_, last = simulator.steps(20, actors=True)
    assert last.actors[0].velocity.x > 0
"""


@contextmanager
def worker():
    """Gives a process's id, and what runs a function of this module in it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pid = pool.submit(os.getpid).result(support.TIMEOUT)
        process = psutil.Process(pid)
        try:
            yield pid, lambda *call: pool.submit(*call).result(support.TIMEOUT)
        finally:
            if process.is_running():
                process.kill()


def start_traffic(port, tm_port, cars=1):
    """Makes the world synchronous, and gives the ids of cars that a new Traffic Manager drives."""
    client = carla.Client("127.0.0.1", port, worker_threads=2)
    client.set_timeout(support.TIMEOUT)
    world = client.get_world()
    world.apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=0.05))
    manager = client.get_trafficmanager(tm_port)
    manager.set_synchronous_mode(True)
    manager.set_random_device_seed(7)
    blueprint = world.get_blueprint_library().find(support.COMMON_CAR)
    places = world.get_map().get_spawn_points()[len(kept) * cars :][:cars]
    spawned = [world.spawn_actor(blueprint, place) for place in places]
    for car in spawned:
        car.set_autopilot(True, tm_port)
    kept.append((client, manager))
    return [car.id for car in spawned]


def shut_down():
    kept[-1][1].shut_down()


def drive(address, how):
    """The cars' places in each frame, with the Traffic Manager in the process that steps."""
    warnings.simplefilter("error")
    with carlad.Client(address) as client, client.launch(standin=True) as sim:
        cars = start_traffic(sim.port, sim.tm_port, cars=4)
        world = kept[-1][0].get_world()
        sim.attach(carlad.sensor("sensor.other.gnss", "gnss"), parent=cars[0])
        if how == "steps":
            bundles = list(sim.steps(FRAMES, actors=cars))
        elif how == "step":
            bundles = [sim.step(actors=cars) for _ in range(FRAMES)]
        else:
            bundles = [sim.bundle(world.tick(), actors=cars) for _ in range(FRAMES)]
        shut_down()
    assert all(bundle["gnss"].number == bundle.number for bundle in bundles)
    return [[(it.pose.location.x, it.pose.location.y) for it in b.actors] for b in bundles]


def speed(sim, car):
    return sim.step(actors=[car]).actors[0].velocity.x


def test_steps_drive_exactly_as_the_official_tick_does(daemon):
    runs = {}
    for how in ("tick", "step", "steps"):
        with worker() as (_, run):
            runs[how] = run(drive, daemon.address, how)
    assert runs["tick"][-1][0][0] > runs["tick"][0][0][0] + 10
    assert runs["step"] == runs["tick"]
    assert runs["steps"] == runs["tick"]


# The official client's apply_settings ticks.
@pytest.mark.filterwarnings("error", "ignore:the world ran")
def test_one_that_starts_between_steps_is_ticked_by_the_next_and_may_go_again(sim):
    with worker() as (_, run):
        for _each_manager in range(2):
            sim.step()
            [car] = run(start_traffic, sim.port, sim.tm_port)
            sim.step()
            assert speed(sim, car) > 0
            run(shut_down)
        sim.step()


def test_frames_without_sensors_are_not_cued_ahead_of_it(client):
    ends = []
    for counts in ([FRAMES], [1] * FRAMES):
        with client.launch(standin=True) as sim, worker() as (_, run):
            [car] = run(start_traffic, sim.port, sim.tm_port)
            for count in counts:
                list(sim.steps(count))
            ends.append(sim.step(actors=[car]).actors[0].pose.location.x)
    assert ends[0] == ends[1] > 10


def watch(port):
    kept.append(carla.Client("127.0.0.1", port, worker_threads=2))
    kept[-1].get_world().wait_for_tick()


@pytest.mark.filterwarnings("error")
def test_a_paused_viewer_is_not_waited_for(sim):
    with worker() as (viewer, in_viewer), worker() as (_, run):
        in_viewer(watch, sim.port)
        [car] = run(start_traffic, sim.port, sim.tm_port)
        sim.step()
        os.kill(viewer, signal.SIGSTOP)
        assert [speed(sim, car) for _ in range(5)][-1] > 0


def test_it_can_be_left_to_the_caller(sim):
    with worker() as (_, run):
        [car] = run(start_traffic, sim.port, sim.tm_port)
        sim.ticks_traffic = False
        assert [speed(sim, car) for _ in range(3)] == [0, 0, 0]


def test_one_that_hangs_fails_the_step_and_one_that_died_is_reported(sim):
    with worker() as (pid, run):
        run(start_traffic, sim.port, sim.tm_port)
        sim.step()
        os.kill(pid, signal.SIGSTOP)
        with pytest.raises(carlad.CarladError, match=f"port {sim.tm_port} did not finish its step"):
            list(sim.api.sensors.Step(StepRequest(lease=sim.name, sensor_timeout_seconds=1)))
    assert "has died" in first_warning(sim)


def test_one_on_the_port_of_another_lease_is_reported(daemon, client):
    daemon.start_standin("shared")
    with (
        client.lease_server("shared"),
        client.lease_server("shared") as first,
        client.lease_server("shared") as second,
        worker() as (_, run),
    ):
        run(start_traffic, first.port, first.tm_port)
        assert f"start it on port {second.tm_port}" in first_warning(second)


def test_another_program_on_the_port_is_reported_and_left_alone(sim):
    with socket.create_server(("127.0.0.1", sim.tm_port)) as other:
        assert "is no Traffic Manager of this simulator" in first_warning(sim)
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


def first_warning(sim):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        support.until("a step warns", lambda: sim.step() and caught)
    return str(caught[0].message)


def test_identical_tests_in_one_process_each_get_their_own(pytester):
    pytester.makepyfile(EIGHT_TESTS)
    result = pytester.runpytest_subprocess("--carlad-standin", timeout=2 * support.TIMEOUT)
    result.assert_outcomes(passed=8)


def test_a_second_worker_can_start_one_while_the_first_lives():
    with (
        support.daemon("[[pools]]\nstandin = true") as daemon,
        carlad.Client(daemon.address) as client,
        worker() as (_, first),
        worker() as (_, second),
    ):
        for run in (first, second):
            with client.lease(timeout=support.TIMEOUT) as sim:
                [car] = run(start_traffic, sim.port, sim.tm_port)
                sim.step()
                assert speed(sim, car) > 0
