"""What the official client does in the trials, each time in a process of its own.

It reconnects without pause to a simulator that has gone, and dies on garbage in a stream.
"""

import json
import os
import sys
from typing import Any

import carla

SPAWNED = ("vehicle.", "walker.", "sensor.", "controller.")


def connect(port: int) -> Any:
    client = carla.Client("127.0.0.1", port, worker_threads=1)
    client.set_timeout(20.0)
    return client


def leftovers(port: int) -> list[str]:
    """What a clean, running world would not have."""
    world = connect(port).get_world()
    if world.get_settings().synchronous_mode:
        return ["synchronous mode"]
    world.wait_for_tick()
    return [actor.type_id for actor in world.get_actors() if actor.type_id.startswith(SPAWNED)]


def spawn_hero(world: Any) -> Any:
    blueprint = world.get_blueprint_library().find("vehicle.tesla.model3")
    blueprint.set_attribute("role_name", "hero")
    return world.spawn_actor(blueprint, world.get_map().get_spawn_points()[0])


def hold(port: int) -> None:
    """As a pool's client, reports what it was handed and leaves a car in a synchronous world."""
    print(json.dumps(leftovers(port)), flush=True)
    world = connect(port).get_world()
    spawn_hero(world)
    world.apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=0.05))
    world.tick()


def record(port: int, path: str) -> None:
    client = connect(port)
    world = client.get_world()
    hero = spawn_hero(world)
    hero.apply_control(carla.VehicleControl(throttle=1.0))
    client.start_recorder(path)
    for _ in range(20):
        world.wait_for_tick()
    client.stop_recorder()
    world.wait_for_tick()
    hero.destroy()


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["inspect", *ports]:
            print(json.dumps({port: leftovers(int(port)) for port in ports}), flush=True)
        case ["hold"]:
            hold(int(os.environ["CARLA_PORT"]))
        case ["record", port, path]:
            record(int(port), path)
        case _:
            sys.exit("usage: official.py inspect PORT... | hold | record PORT FILE")
    # Its threads can crash an orderly exit.
    os._exit(0)
