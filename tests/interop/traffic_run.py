"""Lets the official Traffic Manager drive for a minute: traffic_run.py PORT TOWN SEED.

It prints a report as JSON. Lanes and stop lines come from the client's own reading of the map.
A Traffic Manager lives until its process ends, so this is a program of its own.
"""

import hashlib
import json
import math
import os
import random
import socket
import sys
from collections import Counter

import carla

CARS = 20
STEP = 0.05
FRAMES = 1200
# A car that is too near to stop when the light turns has crossed within this many seconds.
CLEARING_TIME = 1.0


def before_junction(waypoint):
    while waypoint.is_junction:
        waypoint = waypoint.previous(0.5)[0]
    return waypoint


class StopLine:
    """Where a light stops one lane: at the signal, or else where the lane enters its junction."""

    def __init__(self, light, waypoint):
        pose = before_junction(waypoint).transform
        self.light, self.at, self.ahead = (
            light,
            carla.Location(pose.location),
            pose.get_forward_vector(),
        )

    def distance(self, pose):
        """How far a car in this lane has yet to go, or None for any other car."""
        offset = self.at - pose.location
        beside = offset.x * self.ahead.y - offset.y * self.ahead.x
        is_in_lane = abs(beside) < 1.75 and pose.get_forward_vector().dot(self.ahead) > 0.7
        return offset.dot(self.ahead) if is_in_lane else None


def spawn_points(town, seed):
    """The map's own, and some before junctions, as the built-in town's is far from those."""
    chance = random.Random(seed)
    crossing = [it for it in town.generate_waypoints(10.0) if it.is_junction]
    crossing.sort(key=lambda it: (it.road_id, it.lane_id, it.s))
    near = [before_junction(it).previous(25.0)[0].transform for it in chance.sample(crossing, 6)]
    for pose in near:
        pose.location.z += 0.3
    points = []
    for pose in near + chance.sample(town.get_spawn_points(), 2 * CARS):
        if all(pose.location.distance(other.location) > 6 for other in points):
            points.append(pose)
    return points[:CARS]


def drive(port, name, seed):
    client = carla.Client("127.0.0.1", port, worker_threads=2)
    client.set_timeout(60)
    world = client.load_world(name)
    world.apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=STEP))
    with socket.create_server(("", 0)) as free:
        manager_port = free.getsockname()[1]
    manager = client.get_trafficmanager(manager_port)
    manager.set_synchronous_mode(True)
    manager.set_random_device_seed(seed)
    world.tick()
    town, lights = world.get_map(), list(world.get_actors().filter("traffic.traffic_light"))
    lines = [StopLine(it, point) for it in lights for point in it.get_affected_lane_waypoints()]
    blueprint = world.get_blueprint_library().find("vehicle.tesla.model3")
    cars = [world.spawn_actor(blueprint, point) for point in spawn_points(town, seed)]
    world.tick()
    client.apply_batch_sync([carla.command.SetAutopilot(it.id, True, manager_port) for it in cars])

    report = {"lights": len(lights), "off_centre": 0.0, "off_height": 0.0, "highest": -math.inf}
    trace, driven, red_for, before = hashlib.sha256(), Counter(), Counter(), {}
    waited, crossed, ran_red, in_junction = set(), set(), set(), set()
    for frame in range(FRAMES):
        world.tick()
        for light in lights:
            is_red = light.state == carla.TrafficLightState.Red
            red_for[light.id] = red_for[light.id] + STEP if is_red else 0
        for car in cars if frame % 10 == 9 else []:
            pose, speed = car.get_transform(), car.get_velocity().length()
            at, lane = pose.location, town.get_waypoint(pose.location)
            centre = lane.transform.location
            trace.update(repr((at.x, at.y, at.z, pose.rotation.yaw)).encode())
            driven[car.id] += 10 * STEP * speed
            report["off_centre"] = max(report["off_centre"], at.distance_2d(centre))
            report["off_height"] = max(report["off_height"], abs(at.z - centre.z))
            report["highest"] = max(report["highest"], at.z)
            in_junction |= {car.id} if lane.is_junction else set()
            for line in (line for line in lines if line.at.distance_2d(at) < 15):
                key, distance = (car.id, line), line.distance(pose)
                last, before[key] = before.get(key), distance
                if distance is None:
                    continue
                if 0 < distance < 8 and speed < 0.1 and red_for[line.light.id]:
                    waited.add(car.id)
                if last is not None and last > 0 >= distance:
                    (ran_red if red_for[line.light.id] > CLEARING_TIME else crossed).add(car.id)
    return report | {
        "alive": len(world.get_actors().filter("vehicle.*")),
        "driven": sorted(driven.values()),
        "waited_at_red": len(waited),
        "went_on_after_red": len(waited & crossed),
        "ran_red": len(ran_red),
        "in_junction": len(in_junction),
        "trace": trace.hexdigest(),
    }, (client, manager)


if __name__ == "__main__":
    result, kept = drive(int(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
    print(json.dumps(result), flush=True)
    # The official client can crash as it frees a Traffic Manager.
    os._exit(0)
