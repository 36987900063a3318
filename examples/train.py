"""Tunes a cruise control on a pool of simulators, one episode a lease.

carlad supplies clean simulators and steps them, and the official client does the driving.

    carlad serve --config examples/pool.toml &
    python examples/train.py
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import carla

import carlad

TARGET_SPEED = 5.0  # metres a second
STEPS = 40
WORKERS = 2


def drive(sim: carlad.Lease, gain: float) -> float:
    """The mean error of the speed over one episode."""
    client = carla.Client(sim.host, sim.port)
    client.set_timeout(60)
    world = client.get_world()
    blueprint = world.get_blueprint_library().filter("vehicle.*")[0]
    # Nothing destroys this car: the end of the lease resets the world.
    car = world.spawn_actor(blueprint, world.get_map().get_spawn_points()[0])
    sim.attach(carlad.sensor("sensor.other.imu", "imu"), parent=car.id)

    speed, errors = 0.0, []
    for _ in range(STEPS):
        throttle = min(max(gain * (TARGET_SPEED - speed), 0), 1)
        command = carla.command.ApplyVehicleControl(car.id, carla.VehicleControl(throttle=throttle))
        client.apply_batch_sync([command])
        speed += 0.1 * sim.step(delta=0.1)["imu"].imu.acceleration.x
        errors.append(abs(TARGET_SPEED - speed))
    return sum(errors) / STEPS


def episode(gain: float, retries: int = 2) -> float:
    try:
        with carlad.Client() as client, client.lease(timeout=600) as sim:
            return drive(sim, gain)
    except carlad.ServerFailed as failure:
        if not retries:
            raise
        print(f"trying again on a fresh simulator: {failure}")
        return episode(gain, retries - 1)


def main() -> None:
    best = 0.02
    # Neither gRPC nor the official client survives a fork.
    with ProcessPoolExecutor(WORKERS, multiprocessing.get_context("spawn")) as workers:
        for generation in range(2):
            gains = [best / 2, best * 2, best * 4]
            error, best = min(zip(workers.map(episode, gains), gains, strict=True))
            print(f"generation {generation}: gain {best:.2f} is off by {error:.2f} m/s")


if __name__ == "__main__":
    main()
