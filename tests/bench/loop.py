"""The closed loop, against the official client: send a control, step, and read every picture.

Each side runs in a process of its own, so that it is not connected while another is measured.
"""

import mmap
import multiprocessing
import os
import queue
import socket
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from typing import Any
from unittest.mock import patch

import numpy as np
from harness import READY_MADE_FRAMES, Daemon, compare, daemon, example, rate_row

from support import COMMON_CAR

ROUNDS = 5
WARM_UP = 20
# The official client's buffers otherwise start 16 bytes into a page, where AMD's Zen copies slowly.
ON_THE_HEAP = {"MALLOC_MMAP_THRESHOLD_": "30000000", "MALLOC_TRIM_THRESHOLD_": "100000000"}


@dataclass(frozen=True)
class Work:
    name: str
    cameras: int
    width: int
    height: int
    steps: int

    @property
    def size(self) -> dict[str, str]:
        return {"image_size_x": str(self.width), "image_size_y": str(self.height)}


FULL_HD = Work("One 1080p camera", 1, 1920, 1080, 300)
THREE = Work("Three cameras of 800 by 600", 3, 800, 600, 400)
NONE = Work("No sensor", 0, 0, 0, 5000)


def read(pixels: Any) -> None:
    """Reads every byte of a picture."""
    assert np.frombuffer(pixels, np.uint32).max()


def rate(work: Work, step: Callable[[float], object]) -> float:
    for _ in range(WARM_UP):
        step(0)
    began = time.perf_counter()
    for index in range(work.steps):
        step(index % 10 / 100)
    return work.steps / (time.perf_counter() - began)


def official(work: Work, port: int) -> float:
    """The loop of CARLA's synchronous_mode.py."""
    carla = import_module("carla")
    world = carla.Client("127.0.0.1", port).get_world()
    library = world.get_blueprint_library()
    car = world.spawn_actor(library.find(COMMON_CAR), carla.Transform(carla.Location(100, 50)))
    camera = library.find("sensor.camera.rgb")
    for key, value in work.size.items():
        camera.set_attribute(key, value)
    sensors = [world.spawn_actor(camera, carla.Transform(), car) for _ in range(work.cameras)]
    queues: list[queue.Queue[Any]] = [queue.Queue() for _ in sensors]
    for sensor, images in zip(sensors, queues, strict=True):
        sensor.listen(images.put)
        images.get(timeout=30)
    found = world.get_settings()
    world.apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=0.05))

    def step(throttle: float) -> None:
        car.apply_control(carla.VehicleControl(throttle=throttle))
        frame = world.tick()
        for images in queues:
            while (image := images.get(timeout=30)).frame < frame:
                pass
            read(image.raw_data)

    result = rate(work, step)
    for sensor in sensors:
        sensor.stop()
        sensor.destroy()
    car.destroy()
    world.apply_settings(found)
    return result


def python(work: Work, address: str, transport: str) -> float:
    carlad = import_module("carlad")
    os.environ["CARLAD_TRANSPORT"] = transport
    with carlad.Client(address) as client, client.lease_server("sim") as sim:
        car = sim.spawn(COMMON_CAR, carlad.pose(x=100, y=50))
        for _ in range(work.cameras):
            sim.attach(carlad.sensor("sensor.camera.rgb", **work.size), parent=car.id)

        def step(throttle: float) -> None:
            bundle = sim.step({car.id: carlad.VehicleControl(throttle=throttle)})
            assert len(bundle.frames) == work.cameras
            for frame in bundle.frames.values():
                read(frame.array)

        result = rate(work, step)
        assert sim.transport == transport
    return result


def bare_socket(work: Work) -> float:
    """The limit: a process that answers each byte with the pictures, by `sendfile` over TCP."""
    size = max(4, 4 * work.cameras * work.width * work.height)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        if not (child := os.fork()):
            served, pictures = listener.accept()[0], b"\1" * size
            served.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with os.fdopen(os.memfd_create("pictures"), "r+b") as file:
                file.write(pictures)
                file.flush()
                while served.recv(1):
                    sent = 0
                    while sent < size:
                        sent += os.sendfile(served.fileno(), file.fileno(), sent, size - sent)
            os._exit(0)
        with socket.create_connection(listener.getsockname()) as client:
            # At the start of a page, where a copy from the socket is fastest.
            pixels = mmap.mmap(-1, size, mmap.MAP_PRIVATE)

            def step(_: float) -> None:
                client.send(b"\0")
                assert client.recv_into(pixels, size, socket.MSG_WAITALL) == size
                read(pixels)

            result = rate(work, step)
    os.waitpid(child, 0)
    return result


def apart(side: Callable[..., float], *arguments: object, **env: str) -> Callable[[], tuple[float]]:
    def run() -> tuple[float]:
        spawn = multiprocessing.get_context("spawn")
        with patch.dict(os.environ, env), ProcessPoolExecutor(1, spawn) as process:
            return (process.submit(side, *arguments).result(),)

    return run


def measure(carlad: Daemon, port: int, work: Work) -> None:
    rust = ["sim", work.steps, work.cameras, work.width, work.height]
    sides = {
        "Python": apart(python, work, carlad.address, "shared-memory"),
        "Python over TCP": apart(python, work, carlad.address, "tcp"),
        "Python over gRPC": apart(python, work, carlad.address, "grpc"),
        "Rust": lambda: (example(carlad, "step_loop", *rust),),
        "a bare socket": apart(bare_socket, work),
    }
    goals = {"Python": 0.5}
    if work.cameras:
        goals = {"Python": 1.5, "Python over TCP": 1, "Rust": 2}
        sides["the official client on the heap"] = apart(official, work, port, **ON_THE_HEAP)
    theirs, *rates = compare(apart(official, work, port), *sides.values(), rounds=ROUNDS)
    for name, ours in zip(sides, rates, strict=True):
        rate_row(f"{work.name}: {name}, against the official client", ours, theirs, goals.get(name))


def main() -> None:
    with daemon(READY_MADE_FRAMES) as carlad:
        port = carlad.start_standin("sim")["endpoint"]["rpcPort"]
        for work in (FULL_HD, THREE, NONE):
            measure(carlad, port, work)


if __name__ == "__main__":
    main()
