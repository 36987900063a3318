"""Labels, exports and picture files, against NumPy, Python and OpenCV.

`python tests/bench/datasets.py [CASE]...` runs some of the cases. The rig is six cameras of 1600 by
900 and a lidar, on a car among 60 others and 20 walkers.
"""

import json
import os
import queue
import random
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import carla
import cv2
import numpy as np
import skimage.data
import tomllib
from growth import cpu_seconds, peak_megabytes
from harness import CARLAD, READY_MADE_FRAMES, Daemon, compare, daemon, rate_row, row
from numpy_labels import Box, label_cloud, label_picture

from support import PROTOS

RATE, FRAMES, PEER_FRAMES = 20, 100, 20
RIG = tomllib.loads((PROTOS.parent / "examples/surround.toml").read_text())["sensors"][:7]
CAMERAS = RIG[:6]
EXTRA = [
    {**camera, "id": f"{camera['id']}_{kind}", "blueprint": f"sensor.camera.{kind}"}
    for camera in CAMERAS
    for kind in ["depth", "instance_segmentation"]
]
CORES = len(os.sched_getaffinity(0))


@contextmanager
def official(carlad: Daemon) -> Iterator[tuple[Any, list[Any]]]:
    """The official client, and the actors of the scene. The first is the hero."""
    client = carla.Client("127.0.0.1", carlad.cli("server", "get", "sim")[0]["endpoint"]["rpcPort"])
    client.set_timeout(60)
    world, chance = client.get_world(), random.Random(1)
    found = world.get_settings()
    world.apply_settings(carla.WorldSettings(True, False, 1 / RATE))
    library = world.get_blueprint_library()
    places = [(x * 12, 300 + y * 7) for x in range(-5, 6) for y in range(-5, 6) if x or y]
    actors: list[Any] = []
    for index, (x, y) in enumerate([(0, 300), *chance.sample(places, 80)]):
        is_car = index <= 60
        model = library.find("vehicle.audi.tt" if is_car else "walker.pedestrian.0015")
        model.set_attribute("role_name", "traffic" if index else "hero")
        turn = carla.Rotation(yaw=chance.uniform(0, 360) if index else 0)
        place = carla.Transform(carla.Location(x, y, 0 if is_car else 0.93), turn)
        actors.append(world.spawn_actor(model, place))
    for _ in range(RATE):
        world.tick()
    yield client, actors
    for actor in actors:
        actor.destroy()
    world.apply_settings(found)


@contextmanager
def scene(frames: int) -> Iterator[Daemon]:
    """A daemon with a stand-in, and a recording in which nothing moves."""
    with daemon(READY_MADE_FRAMES) as carlad:
        carlad.start_standin("sim")
        with official(carlad) as (client, _):
            client.start_recorder(str(carlad.folder / "parked.log"))
            for _ in range(frames + 2):
                client.get_world().tick()
            client.stop_recorder()
        yield carlad


def capture(carlad: Daemon, rig: list[Any], frames: int, *options: str) -> tuple[float, float]:
    """Frames a second over the whole command, and the daemon's processor seconds for a frame."""
    shutil.rmtree(carlad.folder / "out", ignore_errors=True)
    (carlad.folder / "rig.json").write_text(json.dumps({"parent": "hero", "sensors": rig}))
    command = ["capture", "sim", "parked.log", "--rig=rig.json", "--out=out", *options]
    began, used = time.perf_counter(), cpu_seconds(carlad)
    carlad.cli(*command, f"--duration={frames / RATE}")
    return frames / (time.perf_counter() - began), (cpu_seconds(carlad) - used) / frames


def numpy_capture(carlad: Daemon) -> tuple[float, float]:
    """Frames a second without the set-up, and the processor seconds for a frame's labels."""
    out = carlad.folder / "numpy"
    out.mkdir(exist_ok=True)
    with official(carlad) as (client, (hero, *others)), ThreadPoolExecutor(CORES) as pool:
        world, sensors = client.get_world(), []
        queues: dict[str, queue.Queue[Any]] = {it["id"]: queue.Queue() for it in [*RIG, *EXTRA]}
        for spec in [*RIG, *EXTRA]:
            model, pose = world.get_blueprint_library().find(spec["blueprint"]), spec["pose"]
            for key, value in spec["attributes"].items():
                model.set_attribute(key, str(value))
            place = carla.Location(*(pose.get(axis, 0) for axis in "xyz"))
            mount = carla.Transform(place, carla.Rotation(yaw=pose.get("yaw", 0)))
            sensors.append(world.spawn_actor(model, mount, attach_to=hero))
            sensors[-1].listen(queues[spec["id"]].put)
        while any(it.empty() for it in queues.values()):
            world.tick()
            time.sleep(0.5)

        def take(name: str, frame: int) -> Any:
            while (data := queues[name].get(timeout=60)).frame != frame:
                pass
            return data

        def of_camera(frame: int, boxes: list[Box], name: str) -> tuple[list[Any], float]:
            images = [take(name + end, frame) for end in ["", "_depth", "_instance_segmentation"]]
            rgb, *rest = (
                np.frombuffer(it.raw_data, np.uint8).reshape(it.height, it.width, 4)
                for it in images
            )
            cv2.imwrite(str(out / f"{name}{frame}.png"), cv2.cvtColor(rgb, cv2.COLOR_BGRA2BGR))
            began, image = time.thread_time(), images[0]
            focal = image.width / 2 / float(np.tan(np.radians(image.fov) / 2))
            labels, mask = label_picture(
                boxes, np.array(image.transform.get_inverse_matrix()), focal, *rest
            )
            file = cv2.imencode(".png", mask)[1]
            used = time.thread_time() - began
            (out / f"{name}{frame}.mask.png").write_bytes(file.tobytes())
            return labels, used

        began, used = time.perf_counter(), 0.0
        for _ in range(PEER_FRAMES):
            frame, boxes = world.tick(), list(map(box_of, others))
            cameras = pool.map(partial(of_camera, frame, boxes), [it["id"] for it in CAMERAS])
            cloud, start = take("top", frame), time.thread_time()
            points = np.frombuffer(cloud.raw_data, np.float32).reshape(-1, 4)
            counts = label_cloud(boxes, np.array(cloud.transform.get_inverse_matrix()), points)
            used += time.thread_time() - start
            points.tofile(out / f"{frame}.bin")
            labels, times = zip(*cameras, strict=True)
            used += sum(times)
            (out / "labels.json").write_text(json.dumps([labels, counts]))
        rate = PEER_FRAMES / (time.perf_counter() - began)
        for sensor in sensors:
            sensor.stop()
            sensor.destroy()
    return rate, used / PEER_FRAMES


def box_of(actor: Any) -> Box:
    own, pose = actor.bounding_box, actor.get_transform()
    to_world = np.array(pose.get_matrix()) @ np.array(carla.Transform(own.location).get_matrix())
    extent = np.array([own.extent.x, own.extent.y, own.extent.z])
    return Box(actor.id, actor.semantic_tags[0], to_world, extent)


def check_same_labels(folder: Path) -> None:
    ours = json.loads((folder / "out/labels.jsonl").read_text().splitlines()[0])["cameras"]
    theirs, _ = json.loads((folder / "numpy/labels.json").read_text())
    for camera, labels in zip(CAMERAS, theirs, strict=True):
        own = [it for it in ours[camera["id"]]["objects"] if it["class"] in {"car", "pedestrian"}]
        sizes = [sorted(it["pixels"] for it in side if it["pixels"]) for side in (own, labels)]
        assert sizes[0] and np.allclose(*sizes, rtol=0.02, atol=2), sizes


def labels() -> None:
    with scene(FRAMES) as carlad:
        _, plain, _, labelled, our_rate, _, their_rate, theirs = compare(
            lambda: capture(carlad, [*RIG, *EXTRA], FRAMES),
            lambda: capture(carlad, [*RIG, *EXTRA], FRAMES, "--labels"),
            lambda: capture(carlad, RIG, FRAMES, "--labels"),
            lambda: numpy_capture(carlad),
        )
        check_same_labels(carlad.folder)
    ours = labelled - plain
    measured = f"{theirs / ours:.1f}x: {ours * 1e3:.0f} ms of a core against {theirs * 1e3:.0f}"
    row("Labelling a frame, against NumPy", "at least 5x", measured, theirs >= 5 * ours)
    measured = f"{our_rate / their_rate:.1f}x: {our_rate:.1f} against {their_rate:.1f} a second"
    row(
        "A whole capture with labels, against the official client and NumPy", "none", measured, None
    )


def timed(command: list[Any], out: Path) -> tuple[float, float]:
    """The seconds, and the busy cores."""
    shutil.rmtree(out, ignore_errors=True)
    before, began = sum(os.times()[2:4]), time.perf_counter()
    subprocess.run([*command, out], stdout=subprocess.DEVNULL, check=True)
    seconds = time.perf_counter() - began
    return seconds, (sum(os.times()[2:4]) - before) / seconds


def megabytes(command: list[Any], out: Path) -> float:
    """At the peak. Watching takes a share of a core, so no run is both watched and timed."""
    shutil.rmtree(out, ignore_errors=True)
    peak = 0
    with subprocess.Popen([*command, out], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
            time.sleep(0.002)
    assert process.returncode == 0
    return peak * 1024 / 1e6


def exports() -> None:
    peaks: dict[str, list[float]] = {}
    for frames in [FRAMES + 1, 10 * FRAMES + 1]:
        with scene(frames) as carlad:
            capture(carlad, RIG, frames, "--labels", "--png=small")
            peaks.setdefault("the daemon in a capture", []).append(peak_megabytes(carlad))
            source, out = carlad.folder / "out", carlad.folder / "export"
            export = [CARLAD, "dataset", "export", source, "--val-share=0"]
            peer = [sys.executable, Path(__file__).with_name("python_export.py")]
            for kind in ["nuscenes", "coco", "kitti", "yolo"]:
                ours, theirs = [*export, "--format", kind, "--out"], [*peer, kind, source]
                peaks.setdefault(f"an export to {kind}", []).append(megabytes(ours, out))
                # The Python export to COCO would take minutes for the larger one.
                if (kind, frames > 2 * FRAMES) in [("nuscenes", True), ("coco", False)]:
                    our_time, cores, their_time, _ = compare(
                        partial(timed, ours, out), partial(timed, theirs, out)
                    )
                    work = f"Frames exported to {kind} on {cores:.1f} of {CORES} cores"
                    rate_row(f"{work}, against Python", frames / our_time, frames / their_time, 5)
    for work, (few, many) in peaks.items():
        measured = f"{many / few:.2f}x: {many:.0f} MB against {few:.0f}"
        row(
            f"Memory of {work} at ten times the frames",
            "at most 1.25x",
            measured,
            many <= 1.25 * few,
        )


def pictures() -> None:
    with scene(1) as carlad:
        capture(carlad, CAMERAS[:1], 1)
        flat = cv2.imread(str(next(carlad.folder.glob("out/*/000000.png"))))
        photograph = cv2.cvtColor(skimage.data.stereo_motorcycle()[0], cv2.COLOR_RGB2BGR)
        for name, picture in [
            ("the stand-in's picture", np.asarray(flat)),
            ("a photograph", photograph),
        ]:
            raw = carlad.folder / "pixels"
            cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA).tofile(raw)
            for kind, end in [("fast", ".png"), ("small", ".png"), ("jpeg", ".jpg")]:
                command = [
                    CARLAD.parent / "examples/encode_picture",
                    raw,
                    str(picture.shape[1]),
                    kind,
                ]
                seconds, size = map(float, subprocess.check_output(command).split())
                quality, began = (
                    [cv2.IMWRITE_JPEG_QUALITY, 90] if kind == "jpeg" else [],
                    time.perf_counter(),
                )
                their_size, *_ = (len(cv2.imencode(end, picture, quality)[1]) for _ in range(20))
                their_seconds = (time.perf_counter() - began) / 20
                measured = (
                    f"{seconds * 1e3:.1f} ms and {size / 1e3:.0f} kB, "
                    f"against {their_seconds * 1e3:.1f} ms and {their_size / 1e3:.0f} kB"
                )
                row(f"Encoding {name} as `{kind}`, against OpenCV", "none", measured, None)


if __name__ == "__main__":
    cases = {case.__name__: case for case in [labels, exports, pictures]}
    for name in sys.argv[1:] or cases:
        cases[name]()
