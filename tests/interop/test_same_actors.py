"""What carlad says of actors and does to them, beside the official client's reads and calls."""

import operator

import carla
import grpc
import pytest

import support

xyz = operator.attrgetter("x", "y", "z")
pedals = operator.attrgetter("throttle", "steer", "brake", "hand_brake", "reverse")


class Scene:
    """A lease through the generated stubs, and the official client on its simulator."""

    def __init__(self, channel, world):
        from carlad.v1 import lease_pb2, lease_pb2_grpc, sensor_pb2_grpc, world_pb2_grpc

        request = lease_pb2.AcquireLeaseRequest(server="sim", ttl_seconds=3600)
        self.lease = lease_pb2_grpc.LeaseServiceStub(channel).AcquireLease(request).name
        self.sensors = sensor_pb2_grpc.SensorServiceStub(channel)
        self.ours = world_pb2_grpc.WorldServiceStub(channel)
        self.theirs = world

    def spawn(self, blueprint, x, y, z=0):
        model = self.theirs.get_blueprint_library().find(blueprint)
        return self.theirs.spawn_actor(model, carla.Transform(carla.Location(x, y, z)))

    def step(self, **fields):
        """The last bundle, once the official client has its frame too."""
        from carlad.v1.sensor_pb2 import StepRequest

        *_, last = self.sensors.Step(StepRequest(lease=self.lease, include_actors=True, **fields))
        number = last.bundle.number
        support.until("it has the frame", lambda: self.theirs.get_snapshot().frame == number)
        return last.bundle


@pytest.fixture
def scene(stubs, version, daemon, official):
    server = daemon.start_standin("sim", "--dialect", version)
    client = official(server["endpoint"]["rpcPort"])
    with grpc.insecure_channel(daemon.address) as channel:
        scene = Scene(channel, client.get_world())
        scene.step()
        yield scene


def test_motion_and_controls(scene):
    from carlad.v1.world_pb2 import ListActorsRequest

    car, walker = (
        scene.spawn(support.COMMON_CAR, 0, 30),
        scene.spawn("walker.pedestrian.0015", 0, 40, 1),
    )
    walk = {"direction": {"x": 0.6, "y": -0.8}, "speed": 1.5, "jump": True}
    drive = {"throttle": 0.75, "steer": -0.5, "brake": 0.125}
    bundle = scene.step(count=10, controls={car.id: drive}, walker_controls={walker.id: walk})
    listed = scene.ours.ListActors(ListActorsRequest(server="sim")).actors
    assert listed[-2:] == list(bundle.actors)

    for ours, theirs in zip(bundle.actors, (car, walker), strict=True):
        assert xyz(ours.velocity) == xyz(theirs.get_velocity())
        assert xyz(ours.angular_velocity) == xyz(theirs.get_angular_velocity())
        assert xyz(ours.acceleration) == xyz(theirs.get_acceleration())
    driving, walking = bundle.actors
    assert pedals(driving.vehicle_control) == pedals(car.get_control())
    assert car.get_control().steer == -0.5
    ours, theirs = walking.walker_control, walker.get_control()
    assert xyz(ours.direction) == xyz(theirs.direction) == pytest.approx((0.6, -0.8, 0))
    assert (ours.speed, ours.jump) == (theirs.speed, theirs.jump) == (1.5, True)

    # Degrees a second, and metres a second squared.
    after = scene.step().actors[0]
    turned = after.pose.rotation.yaw - driving.pose.rotation.yaw
    assert after.angular_velocity.z == pytest.approx(turned / 0.05, rel=1e-3) and turned < 0
    gained = after.velocity.x - driving.velocity.x
    assert after.acceleration.x == pytest.approx(gained / 0.05, rel=1e-3) and gained > 0


def test_a_move_does_what_the_official_calls_do(scene):
    from carlad.v1.world_pb2 import MoveActorRequest

    one, other = (scene.spawn(support.COMMON_CAR, 0, y) for y in (30, 50))
    scene.step()
    pose = {"location": {"x": -60, "y": 30}, "rotation": {"yaw": 30}}
    motion = {"velocity": {"x": 8, "y": 4}, "angular_velocity": {"z": -25}}
    scene.ours.MoveActor(MoveActorRequest(lease=scene.lease, actor_id=one.id, pose=pose, **motion))
    other.set_transform(carla.Transform(carla.Location(-60, 50), carla.Rotation(yaw=30)))
    other.set_target_velocity(carla.Vector3D(8, 4, 0))
    other.set_target_angular_velocity(carla.Vector3D(0, 0, -25))
    scene.theirs.get_settings()  # Those calls wait for no answer, and this one follows them.

    ours, theirs = scene.step().actors
    assert (ours.velocity, ours.angular_velocity) == (theirs.velocity, theirs.angular_velocity)
    assert ours.pose.rotation == theirs.pose.rotation
    assert ours.pose.location.x == theirs.pose.location.x
    assert -25 <= ours.angular_velocity.z < -15


def test_traffic_lights(scene):
    from carlad.v1.world_pb2 import TrafficLight

    lights = list(scene.theirs.get_actors().filter("traffic.traffic_light"))
    names = ["Red", "Yellow", "Green", "Off"]
    lights[0].freeze(True)
    for light, name in zip(lights, names, strict=True):
        light.set_state(getattr(carla.TrafficLightState, name))
    lights[1].set_green_time(7)
    waiting = scene.spawn(support.COMMON_CAR, 48, 5)
    bundle = scene.step(include_traffic_lights=True)

    by_id = {actor.id: actor.traffic_light for actor in bundle.traffic_lights}
    assert [TrafficLight.State.Name(by_id[it.id].state).title() for it in lights] == names
    for theirs in lights:
        ours = by_id[theirs.id]
        assert (ours.frozen, ours.opendrive_id) == (theirs.is_frozen(), theirs.get_opendrive_id())
        for phase in ("elapsed", "green", "yellow", "red"):
            assert getattr(ours, f"{phase}_seconds") == getattr(theirs, f"get_{phase}_time")()
    assert bundle.actors[0].traffic_light_id == waiting.get_traffic_light().id


def test_a_vehicles_physics(scene, version):
    from carlad.v1.world_pb2 import GetVehiclePhysicsRequest

    car = scene.spawn(support.COMMON_CAR, 20, 30)
    scene.step()
    ours = scene.ours.GetVehiclePhysics(GetVehiclePhysicsRequest(server="sim", actor_id=car.id))
    theirs, is_ue5 = car.get_physics_control(), version == "0.10.0"
    # By our name: the official client's on UE4, and on UE5.
    of_vehicle = {
        "mass": ("mass", "mass"),
        "max_rpm": ("max_rpm", "max_rpm"),
        "drag_coefficient": ("drag_coefficient", "drag_coefficient"),
        "moment_of_inertia": ("moi", "rev_up_moi"),
        "automatic_gears": ("use_gear_autobox", "use_automatic_gears"),
        "gear_switch_seconds": ("gear_switch_time", "gear_change_time"),
        "clutch_strength": ("clutch_strength", ""),
        "damping_rate_full_throttle": ("damping_rate_full_throttle", ""),
        "damping_rate_clutch_engaged": ("damping_rate_zero_throttle_clutch_engaged", ""),
        "damping_rate_clutch_disengaged": ("damping_rate_zero_throttle_clutch_disengaged", ""),
    }
    of_wheel = {
        "max_steer_angle": ("max_steer_angle", "max_steer_angle"),
        "max_brake_torque": ("max_brake_torque", "max_brake_torque"),
        "max_hand_brake_torque": ("max_handbrake_torque", "max_hand_brake_torque"),
        "tire_friction": ("tire_friction", "friction_force_multiplier"),
        "damping_rate": ("damping_rate", ""),
    }
    front, official = ours.wheels[0], theirs.wheels[0]
    for mine, other, names in [(ours, theirs, of_vehicle), (front, official, of_wheel)]:
        for name, by_engine in names.items():
            assert getattr(mine, name) == getattr(other, by_engine[is_ue5], 0), name
    assert xyz(ours.center_of_mass) == xyz(theirs.center_of_mass)
    assert 100 * front.radius == pytest.approx(official.wheel_radius if is_ue5 else official.radius)
    assert [wheel.max_steer_angle > 0 for wheel in ours.wheels] == [True, True, False, False]
    if is_ue5:
        assert not front.HasField("position")
    else:
        in_world = car.get_transform().transform(carla.Location(*xyz(front.position)))
        assert xyz(in_world) == pytest.approx(xyz(official.position / 100), abs=1e-4)


def test_the_road_network(scene):
    from carlad.v1.world_pb2 import ReadOpenDriveRequest

    pieces = scene.ours.ReadOpenDrive(ReadOpenDriveRequest(server="sim"))
    assert b"".join(it.piece for it in pieces).decode() == scene.theirs.get_map().to_opendrive()
