"""The bridge against an rclpy node on the official client, each with one subscriber.

The rig is a 1080p camera and a lidar of 1.3 million points a second, all of which hit the ground.
"""

import json
import statistics
import subprocess
import tempfile
from contextlib import contextmanager

import psutil
from harness import Processes, peer

ROUNDS, SECONDS = 3, 8
MEMORY_FRAMES = 10_000
# Keeps the Python processes' large buffers on the heap, which makes them faster.
HEAP = {"MALLOC_MMAP_THRESHOLD_": "30000000", "MALLOC_TRIM_THRESHOLD_": "100000000"}
# What the bridge sets for itself, and a user could set for the peers.
TRANSPORTS = {"FASTDDS_BUILTIN_TRANSPORTS": "DEFAULT?sockets_size=16MB"}
LIDAR = {"points_per_second": 1_300_000, "rotation_frequency": 20, "channels": 64, "range": 100}
NO_LOSS = {"upper_fov": -2, "dropoff_general_rate": 0, "dropoff_zero_intensity": 0}
RIG = {
    "type": "vehicle.nissan.patrol",
    "id": "hero",
    "sensors": [
        {
            "type": "sensor.camera.rgb",
            "id": "front",
            "spawn_point": {"z": 2.4},
            "attributes": {"image_size_x": 1920, "image_size_y": 1080},
        },
        {
            "type": "sensor.lidar.ray_cast",
            "id": "lidar",
            "spawn_point": {"z": 2.4},
            "attributes": LIDAR | NO_LOSS,
        },
    ],
}


@contextmanager
def running(side, clock):
    """Gives a function that listens for some seconds, and the processes that do the bridging."""
    with tempfile.TemporaryDirectory() as folder, Processes(folder) as processes:
        daemon, rig = (
            processes.daemon("0.9.16", ["ready-made-frames"], {"CARLAD_LOG": "error"}),
            processes.rig_file(RIG),
        )
        port = daemon.call("server", "start", "carla", "--standin")["endpoint"]["rpcPort"]
        if side == "bridge":
            bridge = processes.bridge(daemon, quiet=True, rig=rig, clock=clock)
            pids = [bridge.pid, daemon.process.pid]
        else:
            node = processes.spawn(peer("python_bridge", port, rig, clock, side), HEAP | TRANSPORTS)
            processes.callback(node.kill)
            pids = [node.pid]

        def listen(seconds):
            command = peer("frame_counter", port, clock, seconds, *pids)
            counter = processes.spawn(command, HEAP, stdout=subprocess.PIPE)
            figures = json.loads(counter.stdout.readline())
            counter.kill()
            return figures

        yield listen, pids


def compare(clock, sides=("bridge", "loop", "numpy")):
    """For the rate, the CPU and the delay: each side's median. The sides take turns."""

    def measure(side):
        with running(side, clock) as (listen, _):
            return listen(SECONDS)

    rounds = [[measure(side) for side in sides] for _ in range(ROUNDS)]
    return [
        [statistics.median(taken[side][figure] for taken in rounds) for side in range(len(sides))]
        for figure in range(3)
    ]


def row(work, goal, measured, met=None):
    verdict = {True: "met", False: "MISSED", None: ""}[met]
    print(f"| {work} | {goal} | {measured} | {verdict} |", flush=True)


def ratio_row(work, figures, scale, unit, goal="none", is_met=lambda ratio: None):
    ours, loop, numpy = (scale * figure for figure in figures)
    measured = (
        f"{ours / loop:.2f}x: {ours:.1f} against {loop:.1f} {unit}; "
        f"{ours / numpy:.2f}x of a NumPy peer's {numpy:.1f}"
    )
    row(work, goal, measured, is_met(ours / loop))


def memory_row():
    with running("bridge", "lockstep") as (listen, pids):

        def mebibytes():
            return sum(psutil.Process(pid).memory_info().rss for pid in pids) / 2**20

        listen(SECONDS)
        first = mebibytes()
        # That subscriber was killed, so DDS now fills its history of 10 pictures, once.
        listen(SECONDS)
        frames, before = 0, mebibytes()
        while frames < MEMORY_FRAMES:
            frames += 60 * listen(60)[0]
        after = mebibytes()
    measured = (
        f"{first:.0f} MiB, {before:.0f} with DDS's history full, "
        f"and {after:.0f} after {frames:.0f} more frames"
    )
    row("Bridge and daemon: memory", "flat", measured, after < 1.1 * before)


if __name__ == "__main__":
    rates, cpu, _ = compare("fast")
    ratio_row("Bridge: frames", rates, 1, "a second", "at least 2x", lambda ratio: ratio >= 2)
    ratio_row("Bridge: CPU a frame", cpu, 1000, "ms", "at most 0.5x", lambda ratio: ratio <= 0.5)
    ratio_row("Bridge: tick to subscriber", compare("realtime")[2], 1000, "ms")
    ratio_row("Bridge: round trip in lockstep", compare("lockstep")[2], 1000, "ms")
    memory_row()
