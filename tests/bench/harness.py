"""What the benchmarks share: the daemon of the other suites, and the rows of the report."""

import os
import statistics
import subprocess
from collections.abc import Callable

from support import CARLAD, Daemon, daemon

__all__ = ["CARLAD", "Daemon", "daemon"]

# Each camera renders once and repeats its picture, so that drawing costs nothing.
READY_MADE_FRAMES = """
[simulator]
arguments = ["--standin-ready-made-frames"]
"""


def example(carlad: Daemon, name: str, *arguments: object) -> float:
    """The figure that one of the Rust examples prints."""
    command = [str(CARLAD.parent / "examples" / name), *map(str, arguments)]
    return float(
        subprocess.check_output(command, env={**os.environ, "CARLAD_ADDR": carlad.address})
    )


def compare(*sides: Callable[[], tuple[float, ...]], rounds: int = 3) -> list[float]:
    """The median of each figure, with the sides taking turns."""
    taken = [[figure for side in sides for figure in side()] for _ in range(rounds)]
    return [statistics.median(figures) for figures in zip(*taken, strict=True)]


def rate_row(work: str, ours: float, theirs: float, goal: float | None) -> None:
    measured = f"{ours / theirs:.2f}x: {ours:.0f} against {theirs:.0f} a second"
    wanted = "none" if goal is None else f"at least {goal:g}x"
    row(work, wanted, measured, None if goal is None else ours >= goal * theirs)


def row(work: str, goal: str, measured: str, met: bool | None) -> None:
    """Prints one row of the report. `met` is None for a figure that has no goal."""
    verdict = {True: "met", False: "MISSED", None: ""}[met]
    print(f"| {work} | {goal} | {measured} | {verdict} |", flush=True)
