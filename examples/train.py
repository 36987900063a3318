"""Tunes a cruise control among traffic, on a pool of simulators.

carlad supplies clean simulators, steps them and resets the episodes. The official client's
Traffic Manager drives the other cars, and each step ticks it.

    carlad serve --config examples/pool.toml &
    python examples/train.py
"""

import math
import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

import carla

import carlad
from carlad.v1.geometry_pb2 import Pose
from carlad.v1.world_pb2 import Actor

CAR = "vehicle.nissan.patrol"
CAMERA = carlad.sensor(
    "sensor.camera.rgb", "front", carlad.pose(x=2.5, z=1.5), image_size_x=160, image_size_y=120
)
TRAFFIC = 4
TARGET_SPEED = 5.0  # metres a second
DELTA = 0.1  # seconds
STEPS = 40
WORKERS = 2


@contextmanager
def traffic(sim: carlad.Lease, cars: list[Actor]) -> Iterator[None]:
    """Hands the cars to a Traffic Manager on the lease's own port."""
    client = carla.Client(sim.host, sim.port)
    client.set_timeout(30)
    manager = client.get_trafficmanager(sim.tm_port)
    manager.set_synchronous_mode(True)
    manager.set_random_device_seed(0)
    client.apply_batch_sync([carla.command.SetAutopilot(car.id, True, sim.tm_port) for car in cars])
    yield
    manager.shut_down()


def episode(sim: carlad.Lease, ego: Actor, starts: dict[Actor, Pose], gain: float) -> float:
    """The mean error of the speed. Each car first goes back to its start, at rest."""
    for car, start in starts.items():
        sim.set_pose(car, start)
    speed, errors = 0.0, []
    for _ in range(STEPS):
        throttle = min(max(gain * (TARGET_SPEED - speed), 0), 1)
        bundle = sim.step({ego: carlad.VehicleControl(throttle=throttle)}, actors=[ego])
        # A policy that drives by sight would read bundle["front"].array here.
        velocity = bundle.actors[0].velocity
        speed = math.hypot(velocity.x, velocity.y)
        errors.append(abs(TARGET_SPEED - speed))
    return sum(errors) / STEPS


def evaluate(gains: list[float]) -> list[tuple[float, float]]:
    """The error of each gain, from one episode each on one lease."""
    try:
        with carlad.Client() as client, client.lease(timeout=600) as sim:
            points = sim.world().spawn_points[: 1 + TRAFFIC]
            # Nothing destroys these: the end of the lease resets the world.
            starts = {sim.spawn(CAR, point): point for point in points}
            ego, *others = starts
            sim.attach(CAMERA, parent=ego)
            sim.step(delta=DELTA)
            with traffic(sim, others):
                return [(episode(sim, ego, starts, gain), gain) for gain in gains]
    except carlad.ServerFailed as failure:
        print(failure, flush=True)
        # A Traffic Manager whose simulator has died would hang a normal exit.
        os._exit(1)


def evaluate_apart(gains: list[float], retries: int = 2) -> list[tuple[float, float]]:
    """Evaluates in a process of its own, which a crash of the simulator ends."""
    try:
        # Neither gRPC nor the official client survives a fork.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(evaluate, gains).result()
    except BrokenProcessPool:
        if not retries:
            raise
        print("trying again on a fresh simulator")
        return evaluate_apart(gains, retries - 1)


def main() -> None:
    best = 0.02
    with ThreadPoolExecutor(WORKERS) as workers:
        for generation in range(2):
            shares = [[best / 2, best * 2], [best, best * 4]]
            error, best = min(map(min, workers.map(evaluate_apart, shares)))
            print(f"generation {generation}: gain {best:.2f} is off by {error:.2f} m/s")


if __name__ == "__main__":
    main()
