"""The official Traffic Manager in the built-in town and in CARLA's own."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import support

# The counts of traffic lights. The file of Town03 has no signals.
LIGHTS = {"built-in": 4, "Town01": 36, "Town03": 0, "Town10HD": 15}


@pytest.mark.parametrize("town", LIGHTS)
def test_twenty_cars_keep_to_the_road_stop_at_red_and_repeat_with_a_seed(request, town):
    is_real = town in support.REAL_TOWNS
    switches = [f"--standin-maps={request.getfixturevalue('real_maps')}"] if is_real else []

    def drive():
        with support.standin("--standin-traffic-frame-time=0", *switches) as standin:
            arguments = [str(standin.port), town if is_real else "Town02", "1"]
            command = [sys.executable, Path(__file__).with_name("traffic_run.py"), *arguments]
            return json.loads(subprocess.check_output(command, timeout=2 * support.TIMEOUT))

    report = drive()
    assert (report["alive"], report["lights"]) == (20, LIGHTS[town])
    assert min(report["driven"]) > 50 and report["in_junction"] > 0
    # Half a lane, which a lane change passes through. In Town03 some roads overlap at two heights.
    assert report["off_centre"] < 1.8 and report["off_height"] < 0.6
    assert (report["highest"] > 5) == (town == "Town03")
    assert report["ran_red"] == 0
    if LIGHTS[town]:
        assert report["waited_at_red"] >= report["went_on_after_red"] >= 3
    assert drive() == report
