"""The official client on the stand-in: what a user's script does, with no carlad in between."""

import math

import carla
import pytest

from support import COMMON_CAR


@pytest.fixture
def client(standin, official):
    return official(standin.port)


def make_synchronous(world):
    settings = world.get_settings()
    settings.synchronous_mode, settings.fixed_delta_seconds = True, 0.05
    world.apply_settings(settings)


def spawn_hero(world):
    blueprint = world.get_blueprint_library().find(COMMON_CAR)
    blueprint.set_attribute("role_name", "hero")
    return world.spawn_actor(blueprint, world.get_map().get_spawn_points()[0])


def refusal(version, text):
    """The 0.10.0 client loses the simulator's words."""
    return pytest.raises(RuntimeError, match="std::exception" if version == "0.10.0" else text)


def test_the_versions_agree(client, version):
    assert client.get_server_version() == client.get_client_version() == version


def test_every_blueprint_can_be_read(client, daemon, standin, version):
    library = client.get_world().get_blueprint_library()
    assert all(str(attribute) for blueprint in library for attribute in blueprint)
    assert library.find("sensor.camera.rgb").get_attribute("image_size_x").as_int() == 800
    [server] = daemon.cli("server", "attach", "sim", f"127.0.0.1:{standin.port}")
    assert server["capabilities"]["dialect"] == version


def test_a_map_load_begins_a_new_episode(client, version):
    before = client.get_world()
    spawn_hero(before)
    episode = before.id
    assert any(name.endswith("/Town03") for name in client.get_available_maps())

    after = client.load_world("Town03")
    assert after.id != episode
    assert after.get_map().name.endswith("Town03")
    assert len(after.get_actors().filter("vehicle.*")) == 0
    with refusal(version, "not found"):
        client.load_world("Atlantis")


def test_each_tick_is_one_fixed_step(client):
    world = client.get_world()
    make_synchronous(world)
    first = world.tick()
    began = world.get_snapshot().timestamp.elapsed_seconds
    assert [world.tick() for _ in range(10)] == list(range(first + 1, first + 11))
    assert world.get_snapshot().timestamp.elapsed_seconds - began == pytest.approx(0.5)


def test_actors_spawn_drive_and_go(client, version):
    world = client.get_world()
    make_synchronous(world)
    hero = spawn_hero(world)
    world.tick()
    with refusal(version, "collision"):
        spawn_hero(world)

    start = hero.get_location()
    hero.apply_control(carla.VehicleControl(throttle=1))
    for _ in range(30):
        world.tick()
    assert hero.get_location().distance(start) > 1
    assert hero.get_control().throttle == 1

    [reply] = client.apply_batch_sync([carla.command.DestroyActor(hero.id)], False)
    world.tick()
    assert not reply.has_error()
    assert not world.get_snapshot().has_actor(hero.id)


def test_a_recorded_drive_replays_along_its_track(client, standin, daemon):
    world = client.get_world()
    make_synchronous(world)
    hero = spawn_hero(world)
    client.start_recorder("drive.log")
    hero.apply_control(carla.VehicleControl(throttle=1, steer=0.1))
    track = []
    for _ in range(40):
        world.tick()
        track.append(hero.get_location())
    client.stop_recorder()
    hero.destroy()
    world.tick()

    assert COMMON_CAR in client.show_recorder_file_info("drive.log", False)
    [info] = daemon.cli("recording", "info", str(standin.folder / "drive.log"))
    assert int(info["frameCount"]) == len(track)

    assert "Replaying" in client.replay_file("drive.log", 0, 0, 0, False)
    replayed = []
    for _ in range(35):
        world.tick()
        [car] = world.get_actors().filter("vehicle.*")
        replayed.append(car.get_location())
    assert car.attributes["role_name"] == "hero"
    assert replayed[-1].distance(replayed[0]) > 1
    for place in replayed:
        off_track = min(math.hypot(place.x - at.x, place.y - at.y) for at in track)
        assert off_track < 0.01


def test_every_weather_preset_is_the_official_clients(client, daemon, standin, tmp_path):
    world, names = client.get_world(), dir(carla.WeatherParameters)
    presets = {name: getattr(carla.WeatherParameters, name) for name in names if name[0].isupper()}
    assert len(presets) == 23
    make_synchronous(world)
    client.start_recorder(file := str(tmp_path / "empty.log"))
    world.tick()
    client.stop_recorder()
    daemon.cli("server", "attach", "sim", f"127.0.0.1:{standin.port}")
    for name, preset in presets.items():
        daemon.cli("replay", "play", "sim", file, "--keep-scene", "--weather", name)
        assert world.get_weather() == preset, name
