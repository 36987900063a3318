"""Our reading of OpenDRIVE files, against the official client's."""

import math
import subprocess

import carla
import pytest

import support

OWN_FILES = support.PROTOS.parent / "services/roads/tests/files"


def worst_distance(path):
    """The farthest that one of the client's waypoints lies from our centre of its lane."""
    town = carla.Map(path.stem, path.read_text())
    driving = town.generate_waypoints(0.7)
    beside = [
        town.get_waypoint_xodr(point.road_id, lane, point.s)
        for point in driving[::5]
        for lane in range(-8, 9)
        if lane != 0
    ]
    waypoints = driving + [point for point in beside if point is not None]
    assert {point.lane_type for point in waypoints} > {carla.LaneType.Driving}
    ours = subprocess.check_output(
        [support.CARLAD.parent / "examples/lane_centres", path],
        input="".join(f"{it.road_id} {it.section_id} {it.lane_id} {it.s}\n" for it in waypoints),
        text=True,
    )
    centres = [[float(part) for part in line.split()] for line in ours.splitlines()]
    theirs = [(it.x, it.y, it.z) for it in (point.transform.location for point in waypoints)]
    worst = max(math.dist(*pair) for pair in zip(centres, theirs, strict=True))
    print(f"{path.name}: {len(waypoints)} waypoints, at most {worst:.4f} m away")
    return worst


@pytest.mark.parametrize("name", ["spirals", "polynomials"])
def test_lane_centres_of_every_curve_are_the_clients(name):
    assert worst_distance(OWN_FILES / f"{name}.xodr") < 0.05


@pytest.mark.parametrize("name", support.REAL_TOWNS)
def test_lane_centres_of_a_real_town_are_the_clients(real_maps, name):
    assert worst_distance(real_maps / f"{name}.xodr") < 0.05
