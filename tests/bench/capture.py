"""Saving rendered 1080p frames as PNG: carlad against the official client, on one stand-in."""

import json
import os
import queue
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import carla
import cv2
import numpy as np
from harness import Daemon, daemon, row

FRAMES = 300
SAVE_TO_DISK_FRAMES = 8
RATE = 20
WIDTH, HEIGHT = 1920, 1080
MOUNT = {"x": -7, "z": 4, "pitch": -14}
CONFIG = """
[simulator]
arguments = ["--standin-ready-made-frames"]
"""

Saver = Callable[[Callable[[], Any], Path], int]


def record_parked_cars(client: Any, path: Path) -> list[Any]:
    """Nothing moves, so that every side saves the same picture. The first car is the hero."""
    world = client.get_world()
    models = world.get_blueprint_library().filter("vehicle.*")
    cars = []
    for model, place in zip(models, world.get_map().get_spawn_points()[::3], strict=False):
        model.set_attribute("role_name", "traffic" if cars else "hero")
        cars.append(world.spawn_actor(model, place))
    for _ in range(RATE):
        world.tick()
    client.start_recorder(str(path))
    for _ in range(FRAMES + 2):
        world.tick()
    client.stop_recorder()
    return cars


def save_to_disk(next_image: Callable[[], Any], folder: Path) -> int:
    for index in range(SAVE_TO_DISK_FRAMES):
        next_image().save_to_disk(str(folder / f"{index:06}.png"))
    return SAVE_TO_DISK_FRAMES


def save_with_opencv(next_image: Callable[[], Any], folder: Path) -> int:
    def write(image: Any, index: int) -> None:
        pixels = np.frombuffer(image.raw_data, np.uint8).reshape(HEIGHT, WIDTH, 4)
        cv2.imwrite(str(folder / f"{index:06}.png"), cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR))

    threads = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(threads) as pool:
        writes: deque[Future[None]] = deque()
        for index in range(FRAMES):
            writes.append(pool.submit(write, next_image(), index))
            if len(writes) > 2 * threads:
                writes.popleft().result()
    return FRAMES


def official_rate(world: Any, hero: Any, save: Saver, folder: Path) -> float:
    """Frames a second, without the time that the set-up takes."""
    blueprint = world.get_blueprint_library().find("sensor.camera.rgb")
    blueprint.set_attribute("image_size_x", str(WIDTH))
    blueprint.set_attribute("image_size_y", str(HEIGHT))
    location = carla.Location(x=MOUNT["x"], z=MOUNT["z"])
    mount = carla.Transform(location, carla.Rotation(pitch=MOUNT["pitch"]))
    camera = world.spawn_actor(blueprint, mount, attach_to=hero)
    images: queue.Queue[Any] = queue.Queue()
    camera.listen(images.put)
    while images.empty():
        world.tick()
        time.sleep(0.2)

    def next_image() -> Any:
        frame = world.tick()
        while (image := images.get(timeout=60)).frame != frame:
            pass
        return image

    folder.mkdir()
    began = time.perf_counter()
    rate = save(next_image, folder) / (time.perf_counter() - began)
    camera.stop()
    camera.destroy()
    return rate


def carlad_rate(carlad: Daemon) -> float:
    """Frames a second over the whole command, from the upload to the teardown."""
    size = {"image_size_x": WIDTH, "image_size_y": HEIGHT}
    camera = {"id": "camera", "blueprint": "sensor.camera.rgb", "pose": MOUNT, "attributes": size}
    (carlad.folder / "rig.json").write_text(json.dumps({"parent": "hero", "sensors": [camera]}))
    options = ["--rig", "rig.json", "--out", "carlad", "--duration", str(FRAMES / RATE)]
    began = time.perf_counter()
    [progress] = carlad.cli("capture", "sim", "parked.log", *options)
    return int(progress["frameCount"]) / (time.perf_counter() - began)


def main() -> None:
    with daemon(CONFIG) as carlad:
        folder = carlad.folder
        client = carla.Client("127.0.0.1", carlad.start_standin("sim")["endpoint"]["rpcPort"])
        client.set_timeout(60)
        world = client.get_world()
        found = world.get_settings()
        world.apply_settings(carla.WorldSettings(True, False, 1 / RATE))
        hero = record_parked_cars(client, folder / "parked.log")[0]
        plain = official_rate(world, hero, save_to_disk, folder / "plain")
        pooled = official_rate(world, hero, save_with_opencv, folder / "opencv")
        world.apply_settings(found)
        del hero, world, client
        ours = carlad_rate(carlad)

        files = [folder / side / "000000.png" for side in ("carlad/camera", "plain", "opencv")]
        pictures = [np.asarray(cv2.imread(str(file))) for file in files]
        assert all((picture == pictures[0]).mean() > 0.999 for picture in pictures)
        our_size, plain_size, pooled_size = (file.stat().st_size // 1000 for file in files)

    for peer, goal, rate, size in [
        ("`save_to_disk`", 20, plain, plain_size),
        ("OpenCV writers in a thread pool", 1, pooled, pooled_size),
    ]:
        measured = (
            f"{ours / rate:.1f}x: {ours:.0f} frames/s of {our_size} kB, "
            f"against {rate:.1f} of {size} kB"
        )
        row(f"Capture of 1080p to PNG, against {peer}", f"{goal}x", measured, ours > goal * rate)


if __name__ == "__main__":
    main()
