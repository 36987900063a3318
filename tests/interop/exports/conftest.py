"""Two scenes of a real recording, captured once with sensors that are turned about every axis."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

import support


def sensor(name, blueprint, pose, **attributes):
    keys = ["x", "y", "z", "pitch", "yaw", "roll"]
    pose = dict(zip(keys, pose, strict=True))
    return {"id": name, "blueprint": f"sensor.{blueprint}", "pose": pose, "attributes": attributes}


SIZE = {"image_size_x": 400, "image_size_y": 226, "sensor_tick": 0.2}
RIG = [
    sensor("ahead", "camera.rgb", [1.6, 0.4, 2.0, -7, 9, 5], **SIZE),
    sensor("rear", "camera.rgb", [-2.0, -0.3, 2.1, -10, 170, -4], **SIZE, fov=110),
    sensor("top", "lidar.ray_cast", [0.3, -0.2, 2.3, 3, 25, -2], range=60, rotation_frequency=5),
    sensor("radar", "other.radar", [2.5, 0.3, 0.8, 2, -6, 3], horizontal_fov=90, vertical_fov=6),
]
STARTS = {"early": 5.5, "late": 12}


@dataclass
class Captures:
    folder: Path

    def lines(self, scene, name):
        text = (self.folder / scene / f"{name}.jsonl").read_text()
        return [json.loads(line) for line in text.splitlines()]

    def export(self, kind, out, *options):
        command = [support.CARLAD, "dataset", "export", "early", "--val=late", "--format", kind]
        subprocess.run([*command, *options, "--out", out], cwd=self.folder, check=True)
        return out


@pytest.fixture(scope="session")
def captures():
    if not os.getenv("CARLAD_REAL_RECORDINGS"):
        pytest.skip("needs CARLAD_REAL_RECORDINGS")
    recording = Path(os.environ["CARLAD_REAL_RECORDINGS"], "v0.9.6-town03-walkers.log").resolve()
    with support.daemon() as daemon:
        daemon.start_standin("sim")
        (daemon.folder / "rig.json").write_text(json.dumps({"parent": "hero", "sensors": RIG}))
        options = ["--rig=rig.json", "--labels", "--whole-turns", "--rate=10", "--duration=3"]
        for name, start in STARTS.items():
            daemon.cli("capture", "sim", str(recording), *options, f"--start={start}", "-o", name)
        daemon.cli("dataset", "check", *STARTS)
        yield Captures(daemon.folder)
