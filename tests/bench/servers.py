"""How soon the supervisor sees a start and an exit, and what it costs while nothing happens."""

import json
import os
import signal
import statistics
import subprocess
import time
from datetime import datetime

import psutil
from harness import Daemon, daemon, row

RUNS = 20
IDLE_SERVERS = 8
IDLE_SECONDS = 20
FLOOD_BYTES = 10**9
LOG_BOUND = 32 << 20
CONFIG = """
[simulator]
arguments = ["--standin-call-log={dir}/calls.jsonl", "--standin-boot-time=0.5"]
"""


def ready_delay(carlad: Daemon, ready_time: str) -> float:
    """Seconds from the stand-in's first episode, by its own log, to the server's READY."""
    events = map(json.loads, (carlad.folder / "calls.jsonl").read_text().splitlines())
    could_answer: float = [event["time"] for event in events if event["event"] == "ready"][-1]
    return datetime.fromisoformat(ready_time).timestamp() - could_answer


def exit_delay(carlad: Daemon, name: str, pid: int) -> float:
    """Seconds from a SIGKILL of the simulator until a watching client reads FAILED."""
    with subprocess.Popen(carlad.command("server", "watch", name), stdout=subprocess.PIPE) as watch:
        assert watch.stdout is not None
        states = (json.loads(line)["state"] for line in watch.stdout)
        assert next(states) == "READY"
        killed = time.perf_counter()
        os.kill(pid, signal.SIGKILL)
        assert "FAILED" in states
        seen = time.perf_counter()
        watch.terminate()
    return seen - killed


def flood_peak(carlad: Daemon) -> int:
    """The most bytes of disk that the log takes while the simulator floods it."""
    carlad.start_standin("flood")
    log, peak = carlad.folder / "state/servers/flood/output.log", 0
    while (status := log.stat()).st_size < FLOOD_BYTES:
        peak = max(peak, status.st_blocks * 512)
        time.sleep(0.001)
    return peak


def report(work: str, delays: list[float], goal_ms: int) -> None:
    median, worst = 1000 * statistics.median(delays), 1000 * max(delays)
    measured = f"{median:.0f} ms median, {worst:.0f} ms worst of {len(delays)}"
    row(work, f"{goal_ms} ms", measured, worst <= goal_ms)


def main() -> None:
    with daemon(CONFIG) as carlad:
        readies, exits = [], []
        for _ in range(RUNS):
            server = carlad.start_standin("sim")
            readies.append(ready_delay(carlad, server["readyTime"]))
            exits.append(exit_delay(carlad, "sim", server["pid"]))
        report("READY after the simulator can answer", readies, 100)
        report("A simulator's exit seen by a client", exits, 50)

    with daemon() as carlad:
        for number in range(IDLE_SERVERS):
            carlad.start_standin(f"idle-{number}")
        process = psutil.Process(carlad.pid)
        cpu = process.cpu_percent(IDLE_SECONDS)
        megabytes = process.memory_info().rss / 1e6
        row(
            f"Idle daemon with {IDLE_SERVERS} servers",
            "30 MB, 1% of a core",
            f"{megabytes:.1f} MB, {cpu:.2f}%",
            megabytes < 30 and cpu < 1,
        )

    with daemon(f'[simulator]\narguments = ["--standin-log-flood={FLOOD_BYTES}"]') as carlad:
        peak = flood_peak(carlad)
        measured = f"{peak / 2**20:.1f} MiB at the peak"
        row("Disk for a log flood of 1 GB", f"{LOG_BOUND >> 20} MiB", measured, peak <= LOG_BOUND)


if __name__ == "__main__":
    main()
