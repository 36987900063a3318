"""What the official client finds after a client of carlad, or carlad itself, is killed."""

import subprocess
from contextlib import contextmanager

import carla
import pytest

from support import COMMON_CAR, until

RIG = """
parent = "hero"
sensors = [{ blueprint = "sensor.camera.rgb" }, { blueprint = "sensor.lidar.ray_cast" }]
"""


@pytest.fixture
def world(daemon, standin, official):
    """An attached world with a car and a sensor of the official client's own."""
    daemon.cli("server", "attach", "sim", f"127.0.0.1:{standin.port}")
    world = official(standin.port).get_world()
    library = world.get_blueprint_library()
    car = library.find(COMMON_CAR)
    car.set_attribute("role_name", "hero")
    hero = world.spawn_actor(car, world.get_map().get_spawn_points()[0])
    world.spawn_actor(library.find("sensor.other.gnss"), carla.Transform(), attach_to=hero)
    return world


def sensors(world):
    return sorted(actor.type_id for actor in world.get_actors().filter("sensor.*"))


@contextmanager
def stepping(daemon, world):
    """A client in the middle of a synchronous stream."""
    (daemon.folder / "rig.toml").write_text(RIG)
    command = daemon.command("sensor", "stream", "sim", "--rig", "rig.toml", "--sync")
    with subprocess.Popen(command, cwd=daemon.folder, stdout=subprocess.PIPE) as client:
        try:
            assert client.stdout.readline()
            until("the rig shows", lambda: len(sensors(world)) == 3)
            assert world.get_settings().synchronous_mode
            yield client
        finally:
            client.kill()


def assert_clean(world):
    until("the world runs by itself", lambda: not world.get_settings().synchronous_mode)
    until("only the official client's sensor is left", lambda: len(sensors(world)) == 1)
    assert sensors(world) == ["sensor.other.gnss"]
    assert world.get_settings().fixed_delta_seconds is None
    assert len(world.get_actors().filter("vehicle.*")) == 1
    assert world.wait_for_tick().frame < world.wait_for_tick().frame


def test_a_killed_client_leaves_nothing(daemon, standin, world):
    with stepping(daemon, world) as client:
        client.kill()
    assert_clean(world)
    assert standin.events("cut_off") == []


def test_the_next_daemon_cleans_up_after_a_killed_one(daemon, world):
    with stepping(daemon, world):
        daemon.kill_and_restart()
        assert_clean(world)
