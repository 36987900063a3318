"""A test of a small controller that needs no GPU: pytest --carlad-standin test_lane_keeping.py"""

import carla

import carlad


def steer(car: carla.Vehicle, town: carla.Map) -> float:
    """Towards the middle of the lane, four metres ahead."""
    pose = car.get_transform()
    target = town.get_waypoint(pose.location).next(4.0)[0].transform.location
    return float(0.5 * (target - pose.location).dot(pose.get_right_vector()))


def test_the_car_keeps_to_its_lane(simulator: carlad.Lease) -> None:
    client = carla.Client(simulator.host, simulator.port)
    world = client.get_world()
    world.apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=0.05))
    town = world.get_map()
    start = next(it for it in town.get_spawn_points() if town.get_waypoint(it.location).next(60.0))
    car = world.spawn_actor(world.get_blueprint_library().find("vehicle.nissan.patrol"), start)
    world.tick()

    for _ in range(200):
        car.apply_control(carla.VehicleControl(throttle=0.2, steer=steer(car, town)))
        world.tick()
        lane = town.get_waypoint(car.get_location())
        assert car.get_location().distance_2d(lane.transform.location) < lane.lane_width / 2
    assert car.get_location().distance(start.location) > 20
