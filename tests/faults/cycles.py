"""Attaches and tears down a sensor again and again, and watches the daemon for leaks."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil

from support import daemon, until

SERVERS = 4
# The allocator's arenas and SQLite's cache take a while to reach their size.
WARM_UP_SHARE = 0.2
MAX_GROWTH_BYTES = 4 << 20
# Each cycle adds an entry to the history, which must be full by the end of the warm-up.
CONFIG = """
[simulator]
arguments = ["--standin-fps=200"]

[history]
entries = 100
"""
CAMERA = [
    "--blueprint",
    "sensor.camera.rgb",
    "--attr",
    "image_size_x=64",
    "--attr",
    "image_size_y=48",
]


def run_cycles(count: int) -> None:
    with daemon(CONFIG) as carlad:
        names = [f"sim-{number}" for number in range(SERVERS)]
        for name in names:
            carlad.start_standin(name)
        process = psutil.Process(carlad.pid)
        idle_descriptors = process.num_fds()

        def cycle(name: str, times: int) -> None:
            for turn in range(times):
                mode = ["--sync"] if turn % 2 else []
                command = carlad.command("sensor", "stream", name, *CAMERA, "--frames", "1", *mode)
                subprocess.run(command, check=True, capture_output=True)

        def memory_after(cycles: int) -> int:
            with ThreadPoolExecutor(SERVERS) as threads:
                list(threads.map(cycle, names, [cycles // SERVERS] * SERVERS))
            until("no descriptor is left over", lambda: process.num_fds() <= idle_descriptors)
            return int(process.memory_info().rss)

        warm_up = int(count * WARM_UP_SHARE)
        warm, last = memory_after(warm_up), memory_after(count - warm_up)
        print(
            f"{count} cycles: {warm / 1e6:.1f} MB after {warm_up} and {last / 1e6:.1f} MB at the "
            f"end; {idle_descriptors} descriptors before and {process.num_fds()} after"
        )
        assert last - warm < MAX_GROWTH_BYTES, "the daemon's memory grew"
