"""What the benchmarks share: the daemon of the other suites, and the rows of the report."""

from support import CARLAD, Daemon, daemon

__all__ = ["CARLAD", "Daemon", "daemon", "row"]


def row(work: str, goal: str, measured: str, met: bool | None) -> None:
    """Prints one row of the report. `met` is None for a figure that has no goal."""
    verdict = {True: "met", False: "MISSED", None: ""}[met]
    print(f"| {work} | {goal} | {measured} | {verdict} |", flush=True)
