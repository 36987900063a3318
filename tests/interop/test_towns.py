"""The stand-in's towns, as the official client sees them."""

import itertools
import json
import math
import queue
import shutil
import subprocess
from contextlib import ExitStack

import carla
import numpy as np
import pytest

import support

OWN_FILES = support.PROTOS.parent / "services/roads/tests/files"
Label, State = carla.CityObjectLabel, carla.TrafficLightState


@pytest.fixture
def connect(official, version):
    """Starts a stand-in with switches, and gives a client whose world is synchronous."""
    # The 0.10.0 client crashes if it is freed during a callback, so each outlives its stand-in.
    clients = []
    with ExitStack() as stack:

        def connect(*switches):
            standin = stack.enter_context(
                support.standin(f"--standin-dialect={version}", *switches)
            )
            client = official(standin.port)
            client.standin = standin
            clients.append(client)
            client.get_world().apply_settings(
                carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=0.05)
            )
            return client

        yield connect


def spawn(world, name, x=0.0, y=0.0, z=0.0, *, pose=None, parent=None, **attributes):
    blueprint = world.get_blueprint_library().find(name)
    for key, value in attributes.items():
        blueprint.set_attribute(key, str(value))
    pose = pose or carla.Transform(carla.Location(x, y, z))
    return world.spawn_actor(blueprint, pose, attach_to=parent)


def run(world, seconds):
    for _ in range(round(seconds / 0.05)):
        world.tick()


def measure(client, sensor):
    """One frame's data, once the late subscription has taken effect."""
    data = queue.Queue()
    sensor.listen(data.put)
    support.until(
        "the sensor has a subscriber",
        lambda: any(it["actor"] == sensor.id for it in client.standin.events("subscribe")),
    )
    client.get_world().tick()
    measured = data.get(timeout=support.TIMEOUT)
    sensor.stop()
    return measured


def generated(client, name):
    text = (OWN_FILES / f"{name}.xodr").read_text()
    client.get_world().apply_settings(carla.WorldSettings())
    world = client.generate_opendrive_world(text)
    world.apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=0.05))
    world.tick()
    return world


def test_the_built_in_town_has_its_straight_road_and_no_dead_end(connect):
    town = connect().get_world().get_map()
    points = [(it.location.x, it.location.y, it.rotation.yaw) for it in town.get_spawn_points()]
    lanes = [(1.75, 0), (5.25, 0), (-1.75, 180), (-5.25, 180)]
    assert points == [(20 * row, y, yaw) for y, yaw in lanes for row in range(10)]
    ends = [town.get_waypoint(carla.Location(x, 1.75)) for x in (-399, 599)]
    assert [(it.road_id, it.lane_id, round(it.s)) for it in ends] == [(0, -1, 1), (0, -1, 999)]
    for waypoint in town.generate_waypoints(2.0):
        here, ahead = waypoint.transform, [it.transform for it in waypoint.next(2.5)]
        assert ahead, waypoint
        for there in ahead:
            assert here.location.distance(there.location) < 3.5
            assert here.get_forward_vector().dot(there.get_forward_vector()) > 0.9


def test_crossing_a_mark_gives_a_lane_invasion(connect):
    world = connect().get_world()
    car = spawn(world, support.COMMON_CAR, 0, 5.25, 0.1)
    sensor, crossed = spawn(world, "sensor.other.lane_invasion", parent=car), []
    world.tick()
    sensor.listen(lambda event: crossed.extend(str(it.type) for it in event.crossed_lane_markings))
    car.apply_control(carla.VehicleControl(throttle=0.5, steer=-0.1))
    while car.get_location().y > -2:
        world.tick()
    support.until("the centre line is reported", lambda: "SolidSolid" in crossed)
    sensor.stop()
    # Frames are handled in turn, so no callback runs after these.
    run(world, 0.1)
    assert crossed[0] == "Broken"


def test_a_folder_serves_each_file_under_two_names_and_no_other(connect, version, tmp_path):
    shutil.copy(OWN_FILES / "spirals.xodr", tmp_path / "Hill.xodr")
    shutil.copy(OWN_FILES / "spirals.xodr", tmp_path / "Vale.xodr")
    shutil.copy(OWN_FILES / "polynomials.xodr", tmp_path / "Vale_Opt.xodr")
    (tmp_path / "Worn.xodr").write_text("<OpenDRIVE>\n<road/>")
    (tmp_path / "._Hill.xodr").write_bytes(b"\0\5")
    (tmp_path / "Hill.bin").touch()
    client = connect(f"--standin-maps={tmp_path}")
    names = [name.split("/")[-1] for name in client.get_available_maps()]
    assert names == ["Hill", "Hill_Opt", "Vale", "Vale_Opt", "Worn", "Worn_Opt"]
    assert client.get_world().get_map().name == "Carla/Maps/Hill"
    for name, file in [("Hill_Opt", "spirals"), ("Vale_Opt", "polynomials")]:
        town = client.load_world(name).get_map()
        assert town.to_opendrive() == (OWN_FILES / f"{file}.xodr").read_text()
    for name, cause in [
        ("Town01", "'Town01' not found"),
        ("Worn", r"Worn\.xodr: line 2: <road> needs the attribute length"),
    ]:
        # The 0.10.0 client drops the server's words.
        with pytest.raises(RuntimeError, match=None if version == "0.10.0" else cause):
            client.load_world(name)


def test_a_generated_world_has_its_files_hill(connect):
    world = generated(connect(), "spirals")
    town = world.get_map()
    assert town.name == "Carla/Maps/OpenDriveMap"
    start = town.get_waypoint_xodr(1, -1, 5.0).transform
    start.location.z += 1
    car = spawn(world, support.COMMON_CAR, pose=start)
    car.apply_control(carla.VehicleControl(throttle=0.4))
    run(world, 5)
    pose = car.get_transform()
    lane = town.get_waypoint(pose.location).transform
    assert lane.location.z > 2 and pose.location.z == pytest.approx(lane.location.z, abs=0.03)
    assert pose.rotation.pitch == pytest.approx(lane.rotation.pitch, abs=0.5)


def test_gnss_starts_from_the_files_place_on_earth(connect, version):
    if version == "0.9.16":
        pytest.skip("this client alone mirrors the latitude, which the stand-in does not copy")
    client = connect()
    world = generated(client, "spirals")
    fix = measure(client, spawn(world, "sensor.other.gnss", 100, 200, 3))
    expected = world.get_map().transform_to_geolocation(carla.Location(100, 200, 3))
    assert fix.latitude == pytest.approx(expected.latitude, abs=1e-7) and fix.latitude > 48
    assert fix.longitude == pytest.approx(expected.longitude, abs=1e-7)


@pytest.mark.parametrize("name", support.REAL_TOWNS)
def test_a_real_towns_spawn_points_and_lights_are_on_its_lanes(connect, real_maps, name):
    world = connect(f"--standin-maps={real_maps}").load_world(f"{name}_Opt")
    town = world.get_map()
    assert len(town.get_spawn_points()) > 100
    for point in town.get_spawn_points():
        lane = town.get_waypoint(point.location).transform
        assert abs((point.location - lane.location).dot(lane.get_right_vector())) < 0.05
        assert point.location.z - lane.location.z == pytest.approx(0.3, abs=0.05)
        assert point.get_forward_vector().dot(lane.get_forward_vector()) > 0.99

    for light in world.get_actors().filter("traffic.traffic_light"):
        landmark = town.get_all_landmarks_from_id(light.get_opendrive_id())[0]
        assert world.get_traffic_light(landmark).id == light.id
        # The client moves a signal off a lane, by up to two lanes' width.
        assert light.get_location().distance_2d(landmark.transform.location) < 7
        entries = [waypoint.transform.location for waypoint in light.get_affected_lane_waypoints()]
        assert light.get_stop_waypoints()
        for stop in light.get_stop_waypoints():
            reached = [it.transform.location for step in range(1, 45) for it in stop.next(step)]
            assert not stop.is_junction
            assert min(a.distance(b) for a in reached for b in entries) < 1


def changed_town(connect, folder, old, new):
    """A world with the built-in town's file, in which one piece of text is replaced."""
    text = connect().get_world().get_map().to_opendrive()
    (folder / "Changed.xodr").write_text(text.replace(old, new))
    return connect(f"--standin-maps={folder}").get_world()


def test_the_lights_and_signs_of_a_real_recording_are_where_the_file_puts_them(
    connect, real_maps, real_recordings
):
    recording = real_recordings / "v0.9.13-town01-lane-center.log"
    rows = subprocess.check_output([support.CARLAD, "--json", "recording", "actors", recording])
    recorded = [row for row in map(json.loads, rows.splitlines()) if "actor" in row]
    recorded = [row for row in recorded if row["actor"]["blueprint"].startswith("traffic.")]
    client = connect(f"--standin-maps={real_maps}")
    world = client.load_world("Town01")
    world.wait_for_tick()
    assert len(recorded) == 57
    for row in recorded:
        at, yaw = (
            carla.Location(**row["lastPose"]["location"]),
            row["lastPose"]["rotation"].get("yaw", 0),
        )
        poses = [it.get_transform() for it in world.get_actors().filter(row["actor"]["blueprint"])]
        pose = min(poses, key=lambda it: it.location.distance(at))
        assert pose.location.distance_2d(at) < 0.35
        assert math.cos(math.radians(pose.rotation.yaw - yaw)) > 0.999


def test_a_junctions_lights_take_turns(connect, tmp_path):
    ids = range(1, 5)
    named = "".join(f'<controller id="{n}"/>' for n in ids)
    defined = "".join(f'<controller id="{n}"><control signalId="{n}"/></controller>' for n in ids)
    world = changed_town(connect, tmp_path, "</junction>", f"{named}</junction>{defined}")
    world.tick()
    group = world.get_actors().filter("traffic.traffic_light")[0].get_group_traffic_lights()
    assert [light.get_pole_index() for light in group] == [0, 1, 2, 3]
    group[1].set_green_time(1.0)
    group[2].reset_group()
    shown = []
    for _ in range(450):
        world.tick()
        shown.append("".join(str(light.state)[0] for light in group))
    turns = [(key, round(len(list(frames)) * 0.05)) for key, frames in itertools.groupby(shown)]
    assert turns[:6] == [
        ("GRRR", 10),
        ("YRRR", 3),
        ("RRRR", 2),
        ("RGRR", 1),
        ("RYRR", 3),
        ("RRRR", 2),
    ]

    world.reset_all_traffic_lights()
    world.freeze_all_traffic_lights(True)
    group[3].set_state(State.Green)
    run(world, 11)
    assert [light.state for light in group] == [State.Green, State.Red, State.Red, State.Green]


def test_a_vehicle_knows_its_light_and_its_speed_limit(connect, tmp_path):
    world = changed_town(connect, tmp_path, 'value="30"', 'value="70"')
    car = spawn(world, support.COMMON_CAR, 15, 1.75, 0.1)
    car.enable_constant_velocity(carla.Vector3D(10, 0, 0))
    seen = {}
    for _ in range(100):
        world.tick()
        seen[round(car.get_location().x)] = (car.get_speed_limit(), car.is_at_traffic_light())
    assert [seen[x] for x in (16, 40, 47, 60)] == [
        (30, False),
        (70, False),
        (70, True),
        (70, False),
    ]


def test_a_stop_sign_shows_red_for_two_seconds(connect):
    world = connect().get_world()
    car = spawn(world, support.COMMON_CAR, 113, -1.75, 0)
    run(world, 1.5)
    assert (car.get_traffic_light_state(), car.is_at_traffic_light()) == (State.Red, False)
    run(world, 1)
    assert car.get_traffic_light_state() == State.Green


def test_cameras_and_rays_agree_with_the_clients_lanes(connect):
    client = connect()
    world = generated(client, "polynomials")
    town, side = world.get_map(), 200
    above = carla.Transform(carla.Location(25, -30, 40), carla.Rotation(pitch=-70, yaw=20, roll=10))
    size = {"image_size_x": side, "image_size_y": side}
    tags, depths = (
        np.frombuffer(bytes(image.raw_data), np.uint8).reshape(side, side, 4).astype(float)
        for kind in ("semantic_segmentation", "depth")
        for image in [measure(client, spawn(world, f"sensor.camera.{kind}", pose=above, **size))]
    )
    depths = 1000 * (depths[..., 2] + 256 * depths[..., 1] + 65536 * depths[..., 0]) / (2**24 - 1)
    counts = dict.fromkeys([Label.Roads, Label.Sidewalks, Label.RoadLines, Label.Terrain], 0)
    for row, column in itertools.product(range(0, side, 3), repeat=2):
        right, down = ((index + 0.5) * 2 / side - 1 for index in (column, row))
        depth, tag = depths[row, column], Label.values[int(tags[row, column, 2])]
        at = carla.Location(above.transform(carla.Location(depth, depth * right, -depth * down)))
        lane = town.get_waypoint(at, lane_type=carla.LaneType.Driving | carla.LaneType.Sidewalk)
        inside = lane.lane_width / 2 - at.distance_2d(lane.transform.location)
        if not 1 < lane.s < 69 or lane.road_id != 1:
            continue
        counts[tag] += 1
        if tag == Label.Terrain:
            assert inside < 0.1 or abs(at.z - lane.transform.location.z) > 0.05
            continue
        assert at.z == pytest.approx(lane.transform.location.z, abs=0.03)
        if tag == Label.RoadLines:
            assert abs(inside) < 0.8
        elif inside > 0.1:
            assert (tag == Label.Sidewalks) == (lane.lane_type == carla.LaneType.Sidewalk)
        hit = world.project_point(above.location, at - above.location, 200)
        assert hit.label == tag and hit.location.distance(at) < 0.01
    assert min(counts.values()) > 0, counts


def test_a_ray_gives_everything_on_its_way(connect):
    world = connect().get_world()
    spawn(world, "static.prop.constructioncone", 10, 9, 0)
    spawn(world, support.COMMON_CAR, 10, 9, 3).set_simulate_physics(False)
    world.tick()
    hits = world.cast_ray(carla.Location(10, 9, 10), carla.Location(10, 9, -1))
    assert [hit.label for hit in hits] == [Label.Car, Label.Dynamic, Label.Sidewalks]
    assert [round(hit.location.z, 2) for hit in hits[1:]] == [0.6, 0]
    assert not world.cast_ray(carla.Location(10, 9, 10), carla.Location(10, 9, 8))


def test_friction_and_physics_control_change_how_a_car_drives(connect, version):
    world = connect().get_world()
    cars = [spawn(world, support.COMMON_CAR, 200, y, 0) for y in (-10, 0, 10)]
    spawn(world, "static.trigger.friction", 200, 0, 0, friction=0.1, extent_x=9000, extent_y=100)
    control = cars[2].get_physics_control()
    wheels = control.wheels
    for wheel in wheels:
        setattr(wheel, "friction_force_multiplier" if version == "0.10.0" else "tire_friction", 0.3)
    wheels[0].max_steer_angle = 20
    control.wheels, control.mass = wheels, 900
    cars[2].apply_physics_control(control)
    assert cars[2].get_physics_control().mass == 900
    world.tick()
    for car in cars:
        car.apply_control(carla.VehicleControl(throttle=1))
    run(world, 1)
    speeds = [car.get_velocity().length() for car in cars]
    assert speeds == pytest.approx([4.65, 0.91, 2.74], abs=0.05)
    cars[2].apply_control(carla.VehicleControl(steer=0.5))
    assert math.isclose(
        cars[2].get_wheel_steer_angle(carla.VehicleWheelLocation.FL_Wheel), 10, abs_tol=1e-3
    )


def test_endless_friction_and_speed_do_not_end_the_standin(connect):
    world = connect().get_world()
    car = spawn(world, support.COMMON_CAR, 200, 0, 0)
    spawn(world, "static.trigger.friction", 200, 0, 0, friction=1e38, extent_x=900, extent_y=900)
    first = world.tick()
    car.enable_constant_velocity(carla.Vector3D(math.inf, 0, 0))
    assert [world.tick() for _ in range(3)][-1] == first + 3


@pytest.mark.parametrize(("overlap", "gets_past"), [(0.2, True), (0.8, False)])
def test_a_car_slides_past_one_that_it_only_grazes(connect, overlap, gets_past):
    world = connect().get_world()
    parked = spawn(world, support.COMMON_CAR, 210, 0, 0)
    car = spawn(world, support.COMMON_CAR, 200, 2 * parked.bounding_box.extent.y - overlap, 0)
    car.apply_control(carla.VehicleControl(throttle=1))
    run(world, 4)
    assert (car.get_location().x > 220) == gets_past


def test_by_default_a_new_listener_gets_the_very_next_frame(connect, monkeypatch):
    monkeypatch.delenv("CARLAD_STANDIN_SUBSCRIBE_DELAY", raising=False)
    world = connect().get_world()
    for _ in range(20):
        sensor, data = spawn(world, "sensor.other.gnss"), queue.Queue()
        sensor.listen(data.put)
        frame = world.tick()
        assert data.get(timeout=support.TIMEOUT).frame == frame
        sensor.stop()


def test_what_stock_scripts_ask_of_0_9_16_is_there(connect, version):
    if version != "0.9.16":
        pytest.skip("only this version has that camera and that call")
    client = connect()
    camera = spawn(client.get_world(), "sensor.camera.cosmos_visualization", z=2, image_size_x=40)
    assert measure(client, camera).width == 40
    # A Traffic Manager asks for this in a thread of its own, where an error ends the process.
    car = spawn(client.get_world(), support.COMMON_CAR)
    client.apply_batch_sync([carla.command.DestroyActor(car.id)])
    assert car.bounding_box.extent.length() == 0
