"""The clients of a round. Any of them may fail under a fault, but none may hang or crash."""

import os
import struct
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

from environment import MAPS, RECORDING, SHARED_SERVERS, Environment

OFFICIAL = [sys.executable, str(Path(__file__).with_name("official.py"))]
# In a recording's header, after the version and the magic.
DATE_OFFSET = 18


@dataclass
class Client:
    process: subprocess.Popen[str]
    # Is given the exit status and the output.
    check_result: Callable[[int, str], None]


def launch(
    env: Environment, *arguments: str, check_result: Callable[[int, str], None] = lambda *_: None
) -> Client:
    """A command of the command line."""
    return Client(start_process(env, env.daemon.command(*arguments)), check_result)


def start_process(env: Environment, command: list[str], **variables: str) -> subprocess.Popen[str]:
    return subprocess.Popen(
        command,
        env={**os.environ, **variables},
        cwd=env.folder,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )


def script(env: Environment, name: str, *arguments: str, **variables: str) -> Client:
    """One of the Python clients beside this file."""
    command = [sys.executable, str(Path(__file__).with_name(name)), *arguments]
    process = start_process(env, command, CARLAD_ADDR=env.daemon.address, **variables)
    # So that the fault does not strike while Python is still starting.
    assert process.stdout is not None
    process.stdout.readline()
    return Client(process, lambda *_: None)


def closed_loop(env: Environment, random: Random) -> Client:
    transport = random.choice(["shared-memory", "shared-memory", "tcp", "grpc"])
    return script(env, "closed_loop.py", random.choice(SHARED_SERVERS), CARLAD_TRANSPORT=transport)


def view(env: Environment, random: Random) -> Client:
    return script(env, "viewer.py", random.choice(SHARED_SERVERS))


def guest(env: Environment, random: Random) -> Client:
    return script(env, "viewer.py", random.choice(SHARED_SERVERS), "guest")


def look(env: Environment, random: Random) -> Client:
    picture = f"round/look-{random.getrandbits(32)}.svg"
    return launch(env, "server", "look", random.choice(SHARED_SERVERS), "--out", picture)


def batch(env: Environment, random: Random) -> Client:
    out = f"round/batch-{random.getrandbits(32)}"
    return launch(env, "batch", "run", "batch.toml", "--out", out, "--parallel", "2")


def stream(env: Environment, random: Random) -> Client:
    sensor = random.choice(["sensor.other.imu", "sensor.lidar.ray_cast"])
    mode = random.choice([["--frames", "20"], ["--sync", "--frames", "150"]])
    return launch(
        env, "sensor", "stream", random.choice(SHARED_SERVERS), "--blueprint", sensor, *mode
    )


def map_override(random: Random) -> list[str]:
    """At times another map, so that faults strike during map loads too."""
    return ["--map-override", random.choice(MAPS)] if random.random() < 0.3 else []


def replay(env: Environment, random: Random) -> Client:
    server = random.choice(SHARED_SERVERS)
    options = ["--follow", "hero", "--wait", *map_override(random)]
    return launch(env, "replay", "play", server, RECORDING, *options)


def capture(env: Environment, random: Random) -> Client:
    server, out = random.choice(SHARED_SERVERS), f"round/dataset-{random.getrandbits(32)}"
    options = ["--rig", "rig.json", "--out", out, *map_override(random)]
    options += random.choice([[], ["--labels"]])
    return launch(env, "capture", server, RECORDING, *options)


def upload(env: Environment, random: Random) -> Client:
    content = bytearray((env.folder / RECORDING).read_bytes())
    struct.pack_into("<q", content, DATE_OFFSET, random.getrandbits(30))
    name = f"upload-{random.getrandbits(32)}.log"
    (env.folder / "round" / name).write_bytes(content)

    def remember(status: int, _: str) -> None:
        if status == 0:
            env.uploads.add(name)

    return launch(env, "recording", "upload", f"round/{name}", check_result=remember)


def start(env: Environment, random: Random) -> Client:
    if random.random() < 0.3:
        return launch(env, "server", "restart", "named")
    return launch(env, "server", "start", "extra", "--standin", "--map", "Town01")


def lease(env: Environment, _: Random) -> Client:
    def was_clean(_: int, output: str) -> None:
        # A second holder, or the one before, would show as a car or as synchronous mode.
        assert output.strip() in ("", "[]"), f"a pool handed out a world with {output}"

    return launch(env, "run", "--", *OFFICIAL, "hold", check_result=was_clean)


WORK = [
    closed_loop,
    closed_loop,
    closed_loop,
    stream,
    stream,
    replay,
    capture,
    upload,
    start,
    lease,
    lease,
    batch,
    view,
    view,
    guest,
    look,
]
