"""Actors, poses and controls, given as ours or as the official client's."""

import pickle

import carla
import numpy as np
import pytest

import carlad
from support import COMMON_CAR, TIMEOUT

WALKER = "walker.pedestrian.0015"


def xy(vector):
    return pytest.approx((vector.x, vector.y), abs=1e-3)


def test_a_reset_needs_no_respawn(sim):
    start = carlad.pose(-50, 20, yaw=90)
    car = sim.spawn(COMMON_CAR, start)
    sim.attach(carlad.sensor("sensor.other.gnss", "gnss"), parent=car)
    turning = carlad.VehicleControl(throttle=1, steer=0.5)
    sim.step()

    def drive():
        return [bundle["gnss"].pose for bundle in sim.steps(20, {car: turning})]

    first = drive()
    sim.set_pose(car, start)
    assert drive() == first and first[-1] != first[0]

    sim.set_pose(car, start, velocity=None, angular_velocity=None)
    assert sim.step(actors=[car]).actors[0].velocity.x < -0.01
    sim.set_pose(car, start)
    sim.set_velocity(car, np.array([0, 8, 0]))
    [seen] = sim.step({car: carlad.VehicleControl()}, actors=[car]).actors
    assert 7.5 < seen.velocity.y < 8 and seen.angular_velocity.z == 0


def test_walkers_and_cars_are_controlled_in_one_step(sim):
    car, walker = sim.spawn(COMMON_CAR), sim.spawn(WALKER, carlad.pose(-30, 30, 1))
    drive = carlad.VehicleControl(throttle=0.5)
    walk = carlad.WalkerControl(direction=carlad.vector(y=1), speed=2)
    bundle = sim.step({car: drive, np.int64(walker.id): walk}, actors=True, traffic_lights=True)
    assert [bundle.actors[0].vehicle_control, bundle.actors[1].walker_control] == [drive, walk]
    assert len(bundle.actors) == 2 and xy(bundle.actors[1].velocity) == (0, 2)
    assert [light.id for light in bundle.traffic_lights] == [
        light.id for light in sim.actors("traffic.traffic_light")
    ]

    sim.control(walker, carlad.WalkerControl())
    assert xy(sim.step(actors=[walker]).actors[0].velocity) == (0, 0)
    assert {car: 1}[pickle.loads(pickle.dumps(car))] == 1


def test_the_official_clients_objects_are_accepted(sim):
    official = carla.Client(sim.host, sim.port)
    official.set_timeout(TIMEOUT)
    world = official.get_world()
    place = carla.Transform(carla.Location(-40, 12), carla.Rotation(yaw=90))
    car = world.spawn_actor(world.get_blueprint_library().find(COMMON_CAR), place)
    walker = world.get_actor(sim.spawn(WALKER, carla.Location(-60, 12, 1)).id)
    mount = carla.Transform(carla.Location(x=2))
    sim.attach(carlad.sensor("sensor.other.gnss", "gnss", mount), parent=car)
    assert xy(sim.step()["gnss"].pose.location) == (-40, 14)

    sim.set_pose(car, carla.Transform(carla.Location(-80, 0)), velocity=carla.Vector3D(x=10))
    controls = {
        car: carla.VehicleControl(steer=-0.5, brake=0.25, reverse=True),
        walker: carla.WalkerControl(carla.Vector3D(y=-1), 1.5, True),
    }
    ours, theirs = sim.step(controls, actors=[car, walker]).actors
    assert ours.vehicle_control == carlad.VehicleControl(steer=-0.5, brake=0.25, reverse=True)
    assert -80 < ours.pose.location.x < -79 and ours.velocity.x > 9
    direction = carlad.vector(carla.Vector3D(y=-1))
    assert theirs.walker_control == carlad.WalkerControl(direction=direction, speed=1.5, jump=True)

    sim.control(car, carla.VehicleControl(hand_brake=True))
    assert sim.step(actors=[car]).actors[0].vehicle_control.hand_brake
    assert sim.destroy(walker)


def test_a_wrong_argument_says_what_is_expected(sim):
    car, control = sim.spawn(COMMON_CAR), carlad.VehicleControl()
    for call, message in [
        (lambda: sim.destroy("hero"), "an actor.* not str"),
        (lambda: sim.attach(carlad.sensor("sensor.other.imu"), parent=1.5), "an actor.* not float"),
        (lambda: sim.step({None: control}), "an actor.* not NoneType"),
        (lambda: sim.step({car: (1, 0, 0)}), "VehicleControl.* not tuple"),
        (lambda: sim.step(control), "controls by actor.* not VehicleControl"),
        (lambda: sim.step(actors=car), "list of actors, not Actor"),
        (lambda: sim.control(car, carla.VehicleAckermannControl()), "not VehicleAckermannControl"),
        (lambda: sim.spawn(COMMON_CAR, carla.Rotation()), "carla.Transform.* not Rotation"),
        (lambda: sim.set_velocity(car, (1, 2)), "three numbers.* not tuple"),
    ]:
        with pytest.raises(TypeError, match=message):
            call()


def test_a_gear_is_chosen(sim):
    car = sim.spawn(COMMON_CAR)
    control = carla.VehicleControl(manual_gear_shift=True, gear=2)
    applied = sim.step({car: control}, actors=[car]).actors[0].vehicle_control
    assert (applied.manual_gear_shift, applied.gear) == (True, 2)


def test_messages_may_still_be_given_as_dicts(sim):
    car = sim.spawn(COMMON_CAR, {"location": {"x": -25}})
    sim.control(actor_id=car.id, control={"brake": 1})
    [seen] = sim.step(actors=True).actors
    assert (seen.pose.location.x, seen.vehicle_control.brake) == (-25, 1)


def test_a_destroyed_car_takes_its_sensors_along(sim):
    for _ in range(2):
        car = sim.spawn(COMMON_CAR)
        with sim.attach(carlad.sensor("sensor.other.imu", "imu"), parent=car.id):
            assert "imu" in sim.step()
            assert sim.destroy(car.id)
            assert sim.step().frames == {} and sim.actors("sensor.") == []


def test_a_taken_spawn_point_has_its_own_error(sim):
    point = sim.world().spawn_points[3]
    sim.spawn(COMMON_CAR, point)
    with pytest.raises(carlad.CarladError) as taken:
        sim.spawn(COMMON_CAR, point)
    assert taken.value.reason == "SPAWN_POINT_TAKEN"
    assert isinstance(taken.value, carlad.SpawnPointTaken)


def test_named_actors_come_in_their_order(sim):
    cars = [sim.spawn(COMMON_CAR) for _ in range(3)]
    for order in (cars, cars[::-1]):
        assert [it.id for it in sim.step(actors=order).actors] == [car.id for car in order]


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda sim: sim.attach([carlad.sensor("sensor.other.imu")]), "not list"),
        (lambda sim: sim.spawn(carlad.pose()), "string as the blueprint"),
        (lambda _: carlad.sensor("sensor.other.imu", carlad.pose()), "string as the id"),
        (lambda sim: sim.set_pose(car := sim.spawn(COMMON_CAR), car.pose), "pose is unset"),
        (lambda sim: sim.steps({}), "whole number as the count"),
        (lambda sim: sim.steps(-1), "count is -1"),
        (lambda sim: sim.bundle(0), "frame is 0"),
        (lambda sim: sim.step(pictures="jpeg", quality=0.8), "whole number as the quality"),
    ],
)
def test_a_misplaced_argument_is_named(sim, call, named):
    with pytest.raises((TypeError, ValueError), match=named):
        call(sim)
