"""Time from a simulator's first sample to READY, beside rclpy probes of the same simulator."""

import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from harness import Processes, peer

RUNS = 7


def measure(processes, daemon, domain):
    """Milliseconds for carlad, an rclpy probe run once the world is up, and a waiting one."""
    env = {"ROS_DOMAIN_ID": str(domain), "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4?sockets_size=4MB"}

    def listening_probe():
        probe = processes.spawn(peer("rclpy_probe"), env, stdout=subprocess.PIPE)
        assert probe.stdout.readline() == "listening\n"
        return probe

    def start():
        daemon.start("a", "--ros-domain-id", domain)
        return time.time()

    waiting = listening_probe()
    with ThreadPoolExecutor() as pool:
        ready = pool.submit(start)
        first_sample = float(waiting.stdout.readline())
        waiting_done = time.time()
        assert first_sample > 0, "the sample bears no time"
        # No script that waits for the world could start its probe sooner than this.
        float(listening_probe().stdout.readline())
        fresh_done = time.time()
    assert daemon.run("server", "delete", "a").returncode == 0
    return [1000 * (done - first_sample) for done in (ready.result(), fresh_done, waiting_done)]


with tempfile.TemporaryDirectory() as folder, Processes(folder) as processes:
    # CARLA, too, makes its writers well before its first frame.
    daemon = processes.daemon(
        switches=["boot-time=2"], env={"CARLAD_LOG": "error"}, survey_seconds=1
    )
    runs = [measure(processes, daemon, domain) for domain in range(1, RUNS + 1)]
ours, fresh, waiting = map(statistics.median, zip(*runs, strict=True))
print(
    f"| ROS 2: first sample to READY (median of {RUNS}) "
    "| sooner than an rclpy probe run once the world is up "
    f"| {ours:.0f} ms against {fresh:.0f} ms (an rclpy node left waiting: {waiting:.0f} ms) "
    f"| {'met' if ours < fresh else 'MISSED'} |"
)
