"""The clients of a round. Any of them may fail under a fault, but none may hang or crash."""

import struct
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

from bed import SHARED_SERVERS, Bed

OFFICIAL = [sys.executable, str(Path(__file__).with_name("official.py"))]
RECORDING = "drive.log"
# In a recording's header, after the version and the magic.
DATE_OFFSET = 18


@dataclass
class Client:
    process: subprocess.Popen[str]
    # Is given the exit status and the output.
    judge: Callable[[int, str], None]


def launch(
    bed: Bed, *arguments: str, judge: Callable[[int, str], None] = lambda *_: None
) -> Client:
    process = subprocess.Popen(
        bed.daemon.command(*arguments),
        cwd=bed.folder,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    return Client(process, judge)


def stream(bed: Bed, random: Random) -> Client:
    sensor = random.choice(["sensor.other.imu", "sensor.lidar.ray_cast"])
    mode = random.choice([["--frames", "20"], ["--sync", "--frames", "150"]])
    return launch(
        bed, "sensor", "stream", random.choice(SHARED_SERVERS), "--blueprint", sensor, *mode
    )


def replay(bed: Bed, random: Random) -> Client:
    server = random.choice(SHARED_SERVERS)
    return launch(bed, "replay", "play", server, RECORDING, "--follow", "hero", "--wait")


def capture(bed: Bed, random: Random) -> Client:
    server, out = random.choice(SHARED_SERVERS), f"round/dataset-{random.getrandbits(32)}"
    return launch(bed, "capture", server, RECORDING, "--rig", "rig.json", "--out", out)


def upload(bed: Bed, random: Random) -> Client:
    content = bytearray((bed.folder / RECORDING).read_bytes())
    struct.pack_into("<q", content, DATE_OFFSET, random.getrandbits(30))
    name = f"upload-{random.getrandbits(32)}.log"
    (bed.folder / "round" / name).write_bytes(content)

    def remember(status: int, _: str) -> None:
        if status == 0:
            bed.uploads.add(name)

    return launch(bed, "recording", "upload", f"round/{name}", judge=remember)


def start(bed: Bed, random: Random) -> Client:
    if random.random() < 0.3:
        return launch(bed, "server", "restart", "named")
    return launch(bed, "server", "start", "extra", "--standin", "--map", "Town01")


def lease(bed: Bed, _: Random) -> Client:
    def was_clean(_: int, output: str) -> None:
        # A second holder, or the one before, would show as a car or a frozen world.
        assert output.strip() in ("", "[]"), f"a pool handed out a world with {output}"

    return launch(bed, "run", "--", *OFFICIAL, "hold", judge=was_clean)


WORK = [stream, stream, replay, capture, upload, start, lease, lease]
