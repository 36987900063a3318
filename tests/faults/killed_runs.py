"""Rounds that kill `carlad run` at a random time, and look for its command's descendants."""

import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import IO, Literal

import psutil
from environment import POOL_OF_ONE, Environment

from carlad.v1.server_pb2 import GetServerRequest
from support import TIMEOUT, until

Victim = Literal["a run", "a run's process group", "a run's reaper", "a run and its reaper"]
VICTIMS: tuple[Victim, ...] = (
    "a run",
    "a run's process group",
    "a run's reaper",
    "a run and its reaper",
)
SOURCES = {
    "pool": ["--pool", POOL_OF_ONE],
    "dedicated": ["--standin"],
    # Nothing listens there in this network namespace.
    "private": ["--standin", "--addr", "127.0.0.1:1"],
}
DESCENDANTS = Path(__file__).with_name("descendants.py")


def descendants() -> list[psutil.Process]:
    processes = psutil.process_iter(["cmdline", "name"])
    named = (it for it in processes if str(DESCENDANTS) in (it.info["cmdline"] or []))
    return [process for process in named if process.info["name"] != "carlad"]


def kill_run(victim: Victim, env: Environment, _passes: int, random: Random) -> list[str]:
    """Runs one round, and returns what to count it as."""
    kills_both = victim == "a run and its reaper"
    source = "pool" if kills_both else random.choice(list(SOURCES))
    scratch = env.folder / "round"
    command = ["run", *SOURCES[source], "--", "sh", "-c", '"$@"; exit', "-", sys.executable]
    variables = {"TMPDIR": str(scratch), "CARLAD_STATE_DIR": str(scratch / "state")}
    run = subprocess.Popen(
        [os.environ["CARLAD"], *command, DESCENDANTS],
        env={**os.environ, **variables, "CARLAD_ADDR": env.daemon.address},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    with run:
        output = run.stdout
        assert output is not None
        # Half of the kills fall among the descendants' births, and the others anywhere.
        has_started = kills_both or random.random() < 0.5
        server = output.readline().decode().strip() if has_started else ""
        generation = generation_of(env, server) if server and source == "pool" else 0
        reaper = until("the reaper runs", lambda: psutil.Process(run.pid).children())[0]
        # This pause places the fault in time; nothing waits on it.
        time.sleep(random.uniform(0, 0.1 if has_started else 0.6))
        found = len(descendants())
        if kills_both:
            reaper.suspend()
        if victim == "a run's process group":
            os.killpg(run.pid, signal.SIGKILL)
        elif victim != "a run's reaper":
            run.kill()
        if "reaper" in victim:
            reaper.kill()
        run.wait(TIMEOUT)

        counts = []
        if generation:
            with env.client.lease(POOL_OF_ONE, timeout=TIMEOUT) as lease:
                is_new = lease.info.generation > generation
                assert is_new or not descendants(), f"the next holder met {descendants()}"
            assert is_new or not kills_both, "the next holder got the same simulator"
            counts.append(
                f"servers {'restarted' if is_new else 'reused'} after {victim} was killed"
            )
        if kills_both:
            until("what nobody could end is gone", lambda: end_descendants() or has_closed(output))
            return counts
        until("no descendant is left", lambda: has_closed(output))
    return [*counts, f"runs killed {'with' if found else 'before their'} descendants"]


def has_closed(output: IO[bytes]) -> bool:
    """Every descendant has this pipe open, also one that a listing of processes misses."""
    return bool(select.select([output], [], [], 0)[0]) and not os.read(output.fileno(), 4096)


def generation_of(env: Environment, server: str) -> int:
    return env.client.api.servers.GetServer(GetServerRequest(name=server)).generation


def end_descendants() -> None:
    """The trial's own processes, by their ids."""
    for process in descendants():
        with suppress(psutil.NoSuchProcess):
            process.kill()
