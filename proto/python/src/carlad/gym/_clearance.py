"""Whether a car fits at a place. CARLA checks that for a spawn, but not for a new pose."""

import math

from carlad.v1.geometry_pb2 import Pose
from carlad.v1.world_pb2 import Actor

# The metres to keep free along the car, and across it.
_MARGINS = (2.0, 0.25)


def is_in_the_way(other: Actor, car: Actor, place: Pose) -> bool:
    """Compares their boxes along the car's axes, so it errs towards True."""
    ours, theirs = car.bounding_box.extent, other.bounding_box.extent
    here, there = place.location, other.pose.location
    if abs(there.z - here.z) > 2 * (ours.z + theirs.z):
        return False
    for turn, half_size, margin in zip((0, 90), (ours.x, ours.y), _MARGINS, strict=True):
        axis = math.radians(place.rotation.yaw + turn)
        gap = (there.x - here.x) * math.cos(axis) + (there.y - here.y) * math.sin(axis)
        angle = math.radians(other.pose.rotation.yaw) - axis
        reach = theirs.x * abs(math.cos(angle)) + theirs.y * abs(math.sin(angle))
        if abs(gap) > half_size + reach + margin:
            return False
    return True
