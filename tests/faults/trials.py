"""Seeded rounds of random work under random faults. The seed fixes the choices, not the timing."""

import argparse
import shutil
import signal
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from random import Random

from bed import Bed, Server, bed
from checks import check
from cycles import run_cycles
from work import OFFICIAL, RECORDING, WORK, Client

from faults import FAULTS, Scene
from support import PATIENCE

# The status of a Rust program that panicked.
PANIC = 101


def finish(client: Client) -> bool:
    """Waits for a client, and returns whether its work succeeded."""
    output, errors = client.process.communicate(timeout=2 * PATIENCE)
    status = client.process.returncode
    assert status not in (PANIC, 2, -signal.SIGABRT), f"{client.process.args!r}: {errors}"
    client.judge(status, output)
    return status == 0


def play_round(
    on: Bed, servers: list[Server], number: int, random: Random, tally: Counter[str]
) -> None:
    jobs = random.choices(WORK, k=3)
    fault = FAULTS[number % len(FAULTS)]
    print(f"round {number}: {fault.__name__} during", *(job.__name__ for job in jobs), flush=True)
    clients = [job(on, random) for job in jobs]
    # These pauses place the fault in time; nothing waits on them.
    time.sleep(random.uniform(0, 0.3))
    with contextmanager(fault)(Scene(on, servers, clients, random)):
        time.sleep(random.uniform(0, 0.3))
    for job, client in zip(jobs, clients, strict=True):
        tally[f"{job.__name__} {'done' if finish(client) else 'failed'}"] += 1


def run_rounds(count: int, seed: int) -> None:
    tally: Counter[str] = Counter()
    with bed() as on:
        port, recording = str(on.outside.port), on.folder / RECORDING
        subprocess.run([*OFFICIAL, "record", port, recording], check=True)
        scratch = on.folder / "round"
        scratch.mkdir()
        # Without a fault each kind of work must succeed, or the rounds would try nothing.
        for job in dict.fromkeys(WORK):
            assert finish(job(on, Random(seed))), f"{job.__name__} fails with no fault"
        servers = check(on)
        for number in range(count):
            shutil.rmtree(scratch)
            scratch.mkdir()
            try:
                play_round(on, servers, number, Random(f"{seed}/{number}"), tally)
                servers = check(on)
            except Exception:
                for listing in ("server", "lease"):
                    subprocess.run(on.daemon.command(listing, "list"), timeout=PATIENCE)
                raise
    print(f"{count} rounds with seed {seed}:", dict(sorted(tally.items())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2 * len(FAULTS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cycles", type=int, default=100, help="attach and teardown cycles")
    arguments = parser.parse_args()
    if arguments.rounds:
        run_rounds(arguments.rounds, arguments.seed)
    if arguments.cycles:
        run_cycles(arguments.cycles)
    print(f"faults: {arguments.rounds + bool(arguments.cycles)} passed, 0 failed")


if __name__ == "__main__":
    main()
