"""The official client and carlad's wire client read the same frames, and must agree on them."""

import math
import operator
from types import SimpleNamespace

import carla
import grpc
import numpy as np
import pytest

import support

SMALL = {"image_size_x": "96", "image_size_y": "64", "fov": "100"}
CAMERAS = [
    "rgb",
    "depth",
    "semantic_segmentation",
    "instance_segmentation",
    "normals",
    "optical_flow",
    "dvs",
]
SENSORS = {
    **{name: (f"sensor.camera.{name}", SMALL) for name in CAMERAS},
    "lidar": ("sensor.lidar.ray_cast", {"points_per_second": "4000"}),
    "semantic_lidar": ("sensor.lidar.ray_cast_semantic", {"points_per_second": "4000"}),
    "radar": ("sensor.other.radar", {}),
    "imu": ("sensor.other.imu", {}),
    "gnss": ("sensor.other.gnss", {}),
    "obstacle": ("sensor.other.obstacle", {}),
    "collision": ("sensor.other.collision", {}),
}
xyz = operator.attrgetter("x", "y", "z")
angles = operator.attrgetter("pitch", "yaw", "roll")


@pytest.fixture(scope="module")
def drive(stubs, version):
    """One car drives into another. Gives what each client saw, by sensor and frame number."""
    with support.daemon() as daemon, grpc.insecure_channel(daemon.address) as channel:
        server = daemon.start_standin("sim", "--dialect", version)
        client = carla.Client("127.0.0.1", server["endpoint"]["rpcPort"])
        client.set_timeout(support.TIMEOUT)
        yield run_drive(channel, client)


def run_drive(channel, client):
    from carlad.v1 import lease_pb2, lease_pb2_grpc, sensor_pb2, sensor_pb2_grpc

    world = client.get_world()
    request = lease_pb2.AcquireLeaseRequest(server="sim", ttl_seconds=3600)
    lease = lease_pb2_grpc.LeaseServiceStub(channel).AcquireLease(request).name
    model = world.get_blueprint_library().find(support.COMMON_CAR)
    hero = world.spawn_actor(model, carla.Transform(carla.Location(20, 30), carla.Rotation(yaw=10)))
    world.spawn_actor(model, carla.Transform(carla.Location(28, 32)))

    service = sensor_pb2_grpc.SensorServiceStub(channel)
    pose = {"location": {"x": 1.5, "y": 0.2, "z": 1}, "rotation": {"pitch": -2, "roll": 1}}
    specs = [
        {"id": id, "blueprint": blueprint, "attributes": attributes, "pose": pose}
        for id, (blueprint, attributes) in SENSORS.items()
    ]
    rig = {"sensors": specs, "parent": {"id": hero.id}}
    attached = service.AttachRig(sensor_pb2.AttachRigRequest(lease=lease, rig=rig)).sensors

    seen = SimpleNamespace(channel=channel, client=client, world=world)
    seen.ours, seen.theirs, seen.bundles, seen.snapshots = {}, {}, [], {}
    listeners = [world.get_actor(sensor.actor_id) for sensor in attached]
    for sensor, listener in zip(attached, listeners, strict=True):
        id = sensor.spec.id
        seen.ours[id], seen.theirs[id] = {}, {}
        listener.listen(lambda data, frames=seen.theirs[id]: frames.setdefault(data.frame, data))
    on_tick = world.on_tick(lambda snapshot: seen.snapshots.setdefault(snapshot.frame, snapshot))

    def step(**fields):
        request = sensor_pb2.StepRequest(lease=lease, include_actors=True, **fields)
        for reply in service.Step(request):
            if reply.HasField("bundle"):
                seen.bundles.append(reply.bundle)
            else:
                seen.ours[reply.frame.sensor_id].setdefault(reply.frame.number, reply.frame)

    def subscribed():
        step()
        return all(seen.theirs[id] for id in ("rgb", "optical_flow", "lidar", "gnss", "obstacle"))

    support.until("the official client's subscriptions work", subscribed)
    step(count=50, controls={hero.id: {"throttle": 1, "steer": 0.05}})
    last = seen.bundles[-1].number
    support.until("the official client has caught up", lambda: last in seen.theirs["rgb"])
    world.remove_on_tick(on_tick)
    for listener in listeners:
        listener.stop()
    return seen


def pairs(drive, id):
    """The frames that both clients got, after a check of what all sensors have in common."""
    ours, theirs = drive.ours[id], drive.theirs[id]
    # On 0.9.15 two lots of DVS events can bear one number. Each side keeps the first, which the
    # official client may have missed at its start.
    numbers = sorted(theirs)[1:] if id == "dvs" else sorted(theirs)
    found = [(ours[number], theirs[number]) for number in numbers if number in ours]
    assert len(found) >= (1 if id in ("collision", "obstacle", "dvs") else 40)
    for our, their in found:
        assert our.time_seconds == their.timestamp
        assert_same_pose(our.pose, their.transform)
    return found


def assert_same_pose(ours, theirs):
    assert xyz(ours.location) == pytest.approx(xyz(theirs.location))
    assert angles(ours.rotation) == pytest.approx(angles(theirs.rotation))


@pytest.mark.parametrize("camera", CAMERAS)
def test_cameras(drive, camera):
    found = pairs(drive, camera)
    for ours, theirs in found:
        image = ours.image
        assert (image.width, image.height, image.fov) == (theirs.width, theirs.height, theirs.fov)
        assert ours.data == bytes(theirs.raw_data)
    assert len({ours.data for ours, _ in found}) > 1


def test_dvs_events_have_the_documented_layout(drive):
    ours, theirs = max(pairs(drive, "dvs"), key=lambda pair: len(pair[0].data))
    events = np.frombuffer(ours.data, "<u2, <u2, <i8, ?").tolist()
    assert events == [(event.x, event.y, event.t, event.pol) for event in theirs] != []


@pytest.mark.parametrize(
    ("lidar", "layout", "fields"),
    [
        ("lidar", "<f4", ["intensity"]),
        ("semantic_lidar", "<f4, <u4, <u4", ["cos_inc_angle", "object_idx", "object_tag"]),
    ],
)
def test_lidars(drive, lidar, layout, fields):
    total = 0
    for ours, theirs in pairs(drive, lidar):
        points = np.frombuffer(ours.data, f"<f4, <f4, <f4, {layout}").tolist()
        read = operator.attrgetter("point.x", "point.y", "point.z", *fields)
        assert points == [read(point) for point in theirs]
        counts = [theirs.get_point_count(channel) for channel in range(theirs.channels)]
        assert ours.point_cloud.channel_point_counts == counts
        turned = math.degrees(theirs.horizontal_angle)
        assert ours.point_cloud.horizontal_angle == pytest.approx(turned, abs=1e-3)
        total += len(points)
    assert total > 100


def test_radar(drive):
    found = pairs(drive, "radar")
    for ours, theirs in found:
        detections = np.frombuffer(ours.data, "<f4, <f4, <f4, <f4").tolist()
        assert detections == [(d.velocity, d.azimuth, d.altitude, d.depth) for d in theirs]
        assert ours.radar.detection_count == len(theirs)
    assert any(ours.radar.detection_count for ours, _ in found)


def test_imu(drive):
    found = pairs(drive, "imu")
    for ours, theirs in found:
        assert xyz(ours.imu.acceleration) == pytest.approx(xyz(theirs.accelerometer))
        turning = np.degrees(xyz(theirs.gyroscope))
        assert xyz(ours.imu.angular_velocity) == pytest.approx(turning, abs=1e-3)
        assert ours.imu.compass == pytest.approx(math.degrees(theirs.compass))
    assert any(ours.imu.angular_velocity.z for ours, _ in found)


def test_gnss(drive):
    fix = operator.attrgetter("latitude", "longitude", "altitude")
    for ours, theirs in pairs(drive, "gnss"):
        assert fix(ours.gnss) == fix(theirs)
        assert all(fix(theirs))


def test_obstacles(drive):
    for ours, theirs in pairs(drive, "obstacle"):
        other = ours.obstacle.other
        assert (other.id, other.blueprint) == (theirs.other_actor.id, theirs.other_actor.type_id)
        assert ours.obstacle.distance == pytest.approx(theirs.distance)


def test_collisions(drive):
    for ours, theirs in pairs(drive, "collision"):
        hit = ours.collision
        assert (hit.actor.id, hit.other.id) == (theirs.actor.id, theirs.other_actor.id)
        assert xyz(hit.impulse) == pytest.approx(xyz(theirs.normal_impulse))


def test_the_world_state(drive):
    both = [bundle for bundle in drive.bundles if bundle.number in drive.snapshots]
    assert len(both) >= 10
    for bundle in both:
        snapshot = drive.snapshots[bundle.number]
        assert bundle.time_seconds == snapshot.timestamp.elapsed_seconds
        assert len(bundle.actors) == 2
        for ours in bundle.actors:
            theirs = snapshot.find(ours.id)
            assert_same_pose(ours.pose, theirs.get_transform())
            assert xyz(ours.velocity) == pytest.approx(xyz(theirs.get_velocity()))


def test_the_actors_descriptions(drive):
    for ours in drive.bundles[-1].actors:
        theirs = drive.world.get_actor(ours.id)
        assert (ours.blueprint, dict(ours.attributes)) == (theirs.type_id, theirs.attributes)
        assert xyz(ours.bounding_box.extent) == pytest.approx(xyz(theirs.bounding_box.extent))


def test_the_version_map_settings_and_weather(drive):
    from carlad.v1 import server_pb2, server_pb2_grpc, world_pb2, world_pb2_grpc

    servers = server_pb2_grpc.ServerServiceStub(drive.channel)
    server = servers.GetServer(server_pb2.GetServerRequest(name="sim"))
    assert server.capabilities.version == drive.client.get_server_version()

    theirs = drive.world
    theirs.set_weather(carla.WeatherParameters.HardRainSunset)
    weather, settings = theirs.get_weather(), theirs.get_settings()
    service = world_pb2_grpc.WorldServiceStub(drive.channel)
    ours = service.GetWorld(world_pb2.GetWorldRequest(server="sim"))
    assert (ours.episode_id, ours.map) == (theirs.id, theirs.get_map().name.split("/")[-1])
    assert ours.settings.synchronous == settings.synchronous_mode
    assert ours.settings.fixed_delta_seconds == settings.fixed_delta_seconds
    assert ours.weather.precipitation > 0
    for name in ours.weather.DESCRIPTOR.fields_by_name:
        assert getattr(ours.weather, name) == getattr(weather, name), name
    for our, their in zip(ours.spawn_points, theirs.get_map().get_spawn_points(), strict=True):
        assert_same_pose(our, their)


def test_the_blueprints(drive):
    from carlad.v1 import sensor_pb2, sensor_pb2_grpc

    service = sensor_pb2_grpc.SensorServiceStub(drive.channel)
    listed = service.ListBlueprints(sensor_pb2.ListBlueprintsRequest(server="sim")).blueprints
    ours = {item.id: {attribute.id for attribute in item.attributes} for item in listed}
    library = drive.world.get_blueprint_library()
    assert ours == {item.id: {attribute.id for attribute in item} for item in library}
