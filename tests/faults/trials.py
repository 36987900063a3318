"""Seeded rounds of work under faults. The seed fixes the choices, not the timing."""

import argparse
import faulthandler
import shutil
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from random import Random

from checks import check, remove_unleased_work
from cycles import run_cycles
from environment import RECORDING, Environment, environment
from killed_runs import VICTIMS, kill_run
from lease_endings import ACTIVITIES, ENDINGS, end_lease
from silent_stops import STOPS, stop_silent_server
from work import OFFICIAL, WORK, Client

from faults import FAULTS, Round
from support import TIMEOUT

# The status of a Rust program that panicked.
PANIC = 101


def finish(client: Client) -> bool:
    """Waits for a client, and returns whether its work succeeded."""
    output, errors = client.process.communicate(timeout=2 * TIMEOUT)
    status = client.process.returncode
    assert status not in (PANIC, 2, -signal.SIGABRT), f"{client.process.args!r}: {errors}"
    client.check_result(status, output)
    return status == 0


def disturb_work(
    fault: Callable[[Round], Iterator[None]], env: Environment, _passes: int, random: Random
) -> list[str]:
    """Runs three random jobs under one fault, and returns how they ended."""
    servers, jobs = env.servers(), random.choices(WORK, k=3)
    print("  during", *(job.__name__ for job in jobs), flush=True)
    clients = [job(env, random) for job in jobs]
    # These pauses place the fault in time; nothing waits on them.
    time.sleep(random.uniform(0, 0.3))
    with contextmanager(fault)(Round(env, servers, clients, random)):
        time.sleep(random.uniform(0, 0.3))
    outcomes = [
        f"{job.__name__} {'done' if finish(client) else 'failed'}"
        for job, client in zip(jobs, clients, strict=True)
    ]
    remove_unleased_work(env)
    return outcomes


@dataclass(frozen=True)
class Trial:
    name: str
    # Is given the number of whole passes over the trials so far, and returns what to count.
    run: Callable[[Environment, int, Random], list[str]]


TRIALS = [
    *(Trial(fault.__name__, partial(disturb_work, fault)) for fault in 2 * FAULTS),
    *(
        Trial(f"{ending} during {activity.name}", partial(end_lease, activity, ending))
        for activity in ACTIVITIES
        for ending in ENDINGS
    ),
    *(Trial(f"SIGKILL of {victim}", partial(kill_run, victim)) for victim in VICTIMS),
    *(Trial(stop.name, partial(stop_silent_server, stop)) for stop in STOPS),
]


def run_rounds(trials: list[Trial], count: int, seed: int) -> None:
    tally: Counter[str] = Counter()
    trials = Random(seed).sample(trials, len(trials))
    with environment() as env:
        port, recording = str(env.attached_port), env.folder / RECORDING
        subprocess.run([*OFFICIAL, "record", port, recording], check=True)
        scratch = env.folder / "round"
        scratch.mkdir()
        # Without a fault each kind of work must succeed, or the rounds would try nothing.
        for job in dict.fromkeys(WORK):
            assert finish(job(env, Random(seed))), f"{job.__name__} fails with no fault"
        remove_unleased_work(env)
        check(env)
        for number in range(count):
            passes, index = divmod(number, len(trials))
            print(f"round {number}: {trials[index].name}", flush=True)
            # Not every call has a deadline, so a round that hangs ends the run.
            faulthandler.dump_traceback_later(5 * TIMEOUT, exit=True)
            shutil.rmtree(scratch)
            scratch.mkdir()
            env.clear_call_log()
            try:
                tally.update(trials[index].run(env, passes, Random(f"{seed}/{number}")))
                check(env)
            except Exception:
                for listing in ("server", "lease"):
                    subprocess.run(env.daemon.command(listing, "list"), timeout=TIMEOUT)
                raise
        faulthandler.cancel_dump_traceback_later()
    print(f"{count} rounds with seed {seed}:", dict(sorted(tally.items())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, help="default: one for each trial")
    parser.add_argument("--only", metavar="TEXT", default="", help="trials with this in their name")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cycles", type=int, default=100, help="attach and teardown cycles")
    arguments = parser.parse_args()
    trials = [trial for trial in TRIALS if arguments.only in trial.name]
    if not trials:
        names = "; ".join(dict.fromkeys(trial.name for trial in TRIALS))
        parser.error(f"no trial has {arguments.only!r} in its name; they are: {names}")
    rounds = len(trials) if arguments.rounds is None else arguments.rounds
    if rounds:
        run_rounds(trials, rounds, arguments.seed)
    if arguments.cycles:
        run_cycles(arguments.cycles)
    print(f"faults: {rounds + bool(arguments.cycles)} passed, 0 failed")


if __name__ == "__main__":
    main()
