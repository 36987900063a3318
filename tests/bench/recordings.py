"""How long `info` and `collisions` take on a 1 GB recording, against reading its bytes.

The frames have the packets and the size of a real 0.9.15 recording with one car in Town03: 14
packets in about 640 bytes. The peer is `dd` with 128 KiB reads. Both read from the page cache,
where reading is fastest and so hardest to keep up with.
"""

import json
import os
import struct
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import CARLAD, row

GIGABYTE = 10**9
RUNS = 7
STEP = 1 / 30
HERO, SPECTATOR, SCENERY = 2, 1, 0xFFFFFFFF
FRAMES_A_COLLISION = 1700


def text(value: str) -> bytes:
    return struct.pack("<H", len(value)) + value.encode()


def packet(kind: int, body: bytes) -> bytes:
    return struct.pack("<BI", kind, len(body)) + body


def records(kind: int, *items: bytes) -> bytes:
    return packet(kind, struct.pack("<H", len(items)) + b"".join(items))


def spawn(actor: int, kind: int, blueprint: str, role: str) -> bytes:
    attributes = struct.pack("<HB", 1, 3) + text("role_name") + text(role)
    return struct.pack("<IB24xI", actor, kind, 1) + text(blueprint) + attributes


def frame_body(spawns: tuple[bytes, ...] = (), contacts: tuple[bytes, ...] = ()) -> bytes:
    """Everything after the packet that starts a frame."""
    return b"".join(
        [
            packet(20, bytes(8)),
            records(2, *spawns),
            records(3),
            records(4),
            records(5, *contacts),
            records(6, struct.pack("<I24x", SPECTATOR), struct.pack("<I24x", HERO)),
            records(7, *(struct.pack("<I6x", light) for light in range(10, 48))),
            records(8, struct.pack("<I17x", HERO)),
            records(9),
            records(10, struct.pack("<I4x", HERO)),
            records(21, struct.pack("<II36x", HERO, 4)),
            records(22),
            packet(1, b""),
        ]
    )


def write_recording(path: Path, size: int) -> int:
    """Returns how many collisions it holds."""
    actors = (spawn(SPECTATOR, 0, "spectator", ""), spawn(HERO, 1, "vehicle.audi.tt", "hero"))
    quiet = frame_body()
    crash = frame_body(contacts=(struct.pack("<IIIBB", 0, HERO, SCENERY, 1, 0),))
    start = struct.Struct("<BIQdd")
    frames = size // (start.size + len(quiet))
    with path.open("wb", buffering=1 << 20) as file:
        file.write(struct.pack("<H", 1) + text("CARLA_RECORDER") + bytes(8) + text("Town03"))
        file.write(start.pack(0, 24, 1, STEP, 0) + frame_body(spawns=actors))
        for number in range(2, frames + 1):
            file.write(start.pack(0, 24, number, STEP, (number - 1) * STEP))
            file.write(quiet if number % FRAMES_A_COLLISION else crash)
        file.flush()
        # Otherwise the write-back competes with the runs.
        os.fsync(file.fileno())
    return frames // FRAMES_A_COLLISION


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    # At least this script's own size, which a child inherits as its peak.
    peak_megabytes: float
    output: str


def run(command: list[str]) -> Run:
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    assert status == 0, command
    return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, output)


def measure(path: Path, size: int) -> dict[str, list[Run]]:
    collisions = write_recording(path, size)
    commands = {
        "read": ["dd", f"if={path}", "of=/dev/null", "bs=128K", "status=none"],
        "info": [str(CARLAD), "--json", "recording", "info", str(path)],
        "collisions": [str(CARLAD), "--json", "recording", "collisions", str(path)],
    }
    rounds = [{name: run(command) for name, command in commands.items()} for _ in range(RUNS)]
    assert int(json.loads(rounds[0]["info"].output)["collisionCount"]) == collisions
    assert len(rounds[0]["collisions"].output.splitlines()) == collisions
    return {name: [runs[name] for runs in rounds] for name in commands}


def best(runs: list[Run]) -> float:
    return min(run.seconds for run in runs)


def best_cpu(runs: list[Run]) -> float:
    return min(run.cpu_seconds for run in runs)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "long.log"
        quarter, whole = measure(path, GIGABYTE // 4), measure(path, GIGABYTE)
    read = whole["read"]
    for query in ("info", "collisions"):
        runs = whole[query]
        ratio, cpu_ratio = best(runs) / best(read), best_cpu(runs) / best_cpu(read)
        row(
            f"`{query}` on 1 GB, against `dd` from the page cache",
            "at most 2x",
            f"{ratio:.2f}x ({best(runs):.3f} s against {best(read):.3f} s; CPU {cpu_ratio:.2f}x)",
            ratio <= 2,
        )
        peak = max(run.peak_megabytes for run in runs)
        row(f"`{query}` on 1 GB, peak memory", "under 50 MB", f"at most {peak:.0f} MB", peak < 50)
        growth = best(runs) / best(quarter[query])
        row(f"`{query}` on 1 GB, against 250 MB", "at most 5x", f"{growth:.2f}x", growth <= 5)


if __name__ == "__main__":
    main()
