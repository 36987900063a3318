"""One file renders every real recording under three weathers, and the devkit reads the result."""

import json
import os
import signal
import subprocess
from pathlib import Path

from nuscenes import NuScenes

import support
from batches import Project

WEATHERS = {"ClearNoon": 0, "MidRainyNoon": 60, "HardRainNight": 100}
FILE = """
[capture]
recording = "{recording}"
rig = "rig.toml"
weather = "{weather}"
labels = true
rate = 10
start = 1
duration = 2

[matrix]
"""
RIG = """
parent = "hero"

[[sensors]]
id = "front"
blueprint = "sensor.camera.rgb"
pose = { x = 1.5, z = 2.0 }
attributes = { image_size_x = 160, image_size_y = 90 }

[[sensors]]
id = "top"
blueprint = "sensor.lidar.ray_cast"
pose = { z = 2.5 }
attributes = { rotation_frequency = 10, points_per_second = 5000 }
"""


def simulator_of(driver):
    """The pid of the driver's only stand-in."""
    for children in Path(f"/proc/{driver.pid}/task").glob("*/children"):
        for pid in children.read_text().split():
            if b"\0standin\0" in Path(f"/proc/{pid}/cmdline").read_bytes():
                return int(pid)
    raise AssertionError("it has no simulator")


def test_captures_go_on_through_killed_simulators_into_one_dataset(real_recordings, tmp_path):
    project = Project(tmp_path)
    matrix = f'recording = {{ files = "{real_recordings}/*.log" }}\nweather = {list(WEATHERS)}'
    project.write("batch.toml", FILE + matrix)
    project.write("rig.toml", RIG)
    run = [support.CARLAD, "batch", "run", "batch.toml", "--out=out"]
    seen, killed = set(), 0

    def new_capture():
        """The folder of one that has just written its first frames."""
        begun = {it.parents[2] for it in tmp_path.glob("out/items/*/out/front/000003.png")} - seen
        seen.update(begun)
        return next(iter(begun), None)

    slow = "--standin-switch=render-time=0.01"
    with subprocess.Popen([*run, slow], cwd=tmp_path) as driver:
        try:
            while killed < 3:
                item = support.until("a capture has begun", new_capture)
                # The daemon is in the driver's process, so this holds the capture where it is.
                driver.send_signal(signal.SIGSTOP)
                if not (item / "out/front/000012.png").exists():
                    os.kill(simulator_of(driver), signal.SIGKILL)
                    killed += 1
                driver.send_signal(signal.SIGCONT)
            assert driver.wait() == 0
        finally:
            driver.kill()

    results = project.results()
    assert len(results) == 3 * len(list(real_recordings.glob("*.log")))
    assert project.status()["failed_attempts"] == 3
    logs = tmp_path.glob("out/items/*/attempts/2/output.log")
    assert sum("wrote the last" in log.read_text() for log in logs) == 3
    for result in results:
        manifest = tmp_path / "out/items" / result["name"] / "out/manifest.json"
        rain = json.loads(manifest.read_text())["weather"]["precipitation"]
        assert rain == WEATHERS[result["values"]["weather"]]

    folders = list(tmp_path.glob("out/items/*/out"))
    export = ["dataset", "export", *folders, "--format=nuscenes", "--out=nuscenes"]
    assert project.run(support.CARLAD, *export).returncode == 0
    nusc = NuScenes("v1.0-carlad", str(tmp_path / "nuscenes"), verbose=False)
    scenes = {scene["name"]: scene["nbr_samples"] for scene in nusc.scene}
    assert scenes == {result["name"].replace(".", "_"): 4 for result in results}
    assert nusc.sample_annotation
