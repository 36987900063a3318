"""Sensor frames and steps against the official client, memory under a stall, and cleanup."""

import multiprocessing
import queue
import subprocess
import time
from importlib import import_module
from typing import Any

import grpc
import psutil
from harness import READY_MADE_FRAMES, Daemon, compare, daemon, example, rate_row, row

from support import until

FULL_HD = {"image_size_x": "1920", "image_size_y": "1080"}
IMAGE_BYTES = 1920 * 1080 * 4
ROUNDS = 3
FRAMES = 150
STEPS = 5000
WARM_UP = 10
STALL_SECONDS = 10


def official_loop(port: int, count: int, camera: bool) -> tuple[float, float]:
    """Frames a second and CPU seconds a frame, in the loop of CARLA's synchronous_mode.py."""
    carla = import_module("carla")
    world = carla.Client("127.0.0.1", port).get_world()
    images: queue.Queue[Any] = queue.Queue()
    if camera:
        blueprint = world.get_blueprint_library().find("sensor.camera.rgb")
        for key, value in FULL_HD.items():
            blueprint.set_attribute(key, value)
        sensor = world.spawn_actor(blueprint, carla.Transform())
        sensor.listen(images.put)
        images.get(timeout=30)
    found = world.get_settings()
    world.apply_settings(carla.WorldSettings(synchronous_mode=True, fixed_delta_seconds=0.05))

    def step(times: int) -> None:
        for _ in range(times):
            frame = world.tick()
            while camera and images.get(timeout=30).frame < frame:
                pass

    step(WARM_UP)
    began, cpu = time.perf_counter(), time.process_time()
    step(count)
    result = count / (time.perf_counter() - began), (time.process_time() - cpu) / count
    if camera:
        sensor.stop()
        sensor.destroy()
    world.apply_settings(found)
    return result


def official(port: int, count: int, camera: bool) -> tuple[float, float]:
    """In a process of its own, so that it is not connected while the other side is measured."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(official_loop, (port, count, camera))


def sensor_api(channel: grpc.Channel) -> tuple[Any, Any]:
    service = import_module("carlad.v1.sensor_pb2_grpc").SensorServiceStub(channel)
    return import_module("carlad.v1.sensor_pb2"), service


def cameras(count: int) -> dict[str, Any]:
    return {"sensors": [{"blueprint": "sensor.camera.rgb", "attributes": FULL_HD}] * count}


def python_rate(carlad: Daemon) -> float:
    """Frames a second for a stock Python client, which joins each frame's pieces."""
    with grpc.insecure_channel(carlad.address) as channel:
        messages, service = sensor_api(channel)
        # The last frame comes after the teardown, so it is not timed.
        request = messages.StepRequest(server="sim", rig=cameras(1), count=WARM_UP + FRAMES + 1)
        pieces: list[bytes] = []
        times = []
        for message in service.Step(request):
            if not message.HasField("bundle"):
                pieces.append(message.data_piece or message.frame.data)
            if sum(map(len, pieces)) == IMAGE_BYTES:
                assert len(b"".join(pieces)) == IMAGE_BYTES
                pieces.clear()
                times.append(time.perf_counter())
    return FRAMES / (times[-2] - times[WARM_UP - 1])


def frames(carlad: Daemon, port: int) -> None:
    their_rate, their_cpu, our_cpu, rust, python = compare(
        lambda: official(port, FRAMES, camera=True),
        lambda: (example(carlad, "wire_camera", f"127.0.0.1:{port}", FRAMES),),
        lambda: (example(carlad, "step", "sim", FRAMES, "--camera"), python_rate(carlad)),
    )
    row(
        "CPU for a 1080p frame, the wire client against the official client",
        "at most 0.5x",
        f"{our_cpu / their_cpu:.2f}x: {1000 * our_cpu:.2f} against {1000 * their_cpu:.2f} ms",
        our_cpu <= their_cpu / 2,
    )
    work = "1080p frames of one call to a {} client, against the official client"
    rate_row(work.format("Rust"), rust, their_rate, 1)
    rate_row(work.format("Python"), python, their_rate, None)


def steps(carlad: Daemon, port: int) -> None:
    theirs, _, ours = compare(
        lambda: official(port, STEPS, camera=False),
        lambda: (example(carlad, "step", "sim", STEPS),),
    )
    rate_row("Steps without sensors in one call, against a `world.tick()` loop", ours, theirs, 2)


def stall(carlad: Daemon) -> None:
    with grpc.insecure_channel(carlad.address) as channel:
        messages, service = sensor_api(channel)
        stream = service.StreamSensors(messages.StreamSensorsRequest(server="sim", rig=cameras(6)))
        next(stream)
        megabytes = []
        for _ in range(10 * STALL_SECONDS):
            time.sleep(0.1)
            megabytes.append(psutil.Process(carlad.pid).memory_info().rss / 1e6)
        # Without losses there was no stall to measure.
        assert any(next(stream).frame.dropped for _ in range(200))
    half = len(megabytes) // 2
    early, late = max(megabytes[:half]), max(megabytes[half:])
    row(
        "The daemon's memory with six 1080p cameras and a stalled client",
        "flat, under 400 MB",
        f"{early:.0f} MB in the first {STALL_SECONDS // 2} s, {late:.0f} MB in the next",
        max(megabytes) < 400 and late <= early + IMAGE_BYTES / 1e6,
    )


def cleanup_seconds(carlad: Daemon, world: Any, kill_daemon: bool) -> float:
    """From a SIGKILL in the middle of a stepped stream until the official client finds no trace."""

    def traces() -> list[bool]:
        return [
            world.get_settings().synchronous_mode,
            len(world.get_actors().filter("sensor.*")) > 0,
        ]

    stream = carlad.command("sensor", "stream", "sim", "--blueprint", "sensor.camera.rgb", "--sync")
    with subprocess.Popen(stream, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as client:
        until("the stream runs", lambda: all(traces()))
        killed = time.perf_counter()
        if kill_daemon:
            carlad.kill_and_restart()
        client.kill()
    until("the world is clean", lambda: not any(traces()))
    return time.perf_counter() - killed


def kills(carlad: Daemon, port: int) -> None:
    world = import_module("carla").Client("127.0.0.1", port).get_world()
    for victim, kill_daemon in (("a client", False), ("the daemon and its restart", True)):
        worst = max(cleanup_seconds(carlad, world, kill_daemon) for _ in range(ROUNDS))
        work = f"A clean world after SIGKILL of {victim}, as the official client sees it"
        row(work, "2 s", f"{worst:.2f} s, worst of {ROUNDS}", worst <= 2)


def main() -> None:
    with daemon(READY_MADE_FRAMES) as carlad:
        port = carlad.start_standin("sim")["endpoint"]["rpcPort"]
        frames(carlad, port)
        steps(carlad, port)
        stall(carlad)
        kills(carlad, port)


if __name__ == "__main__":
    main()
