"""What the benchmarks share: a daemon, a stand-in of its own, and the rows of the report."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CARLAD = Path(os.environ["CARLAD"])


def row(work: str, goal: str, measured: str, met: bool | None) -> None:
    """Prints one row of the report. `met` is None for a figure that has no goal."""
    verdict = {True: "met", False: "MISSED", None: ""}[met]
    print(f"| {work} | {goal} | {measured} | {verdict} |", flush=True)


@dataclass(frozen=True)
class Daemon:
    address: str
    pid: int
    folder: Path

    def command(self, *arguments: str) -> list[str]:
        return [str(CARLAD), "--addr", self.address, "--json", *arguments]

    def cli(self, *arguments: str) -> list[dict[str, Any]]:
        """Runs a command of the command line, and returns the JSON values that it printed."""
        output = subprocess.check_output(self.command(*arguments), cwd=self.folder, text=True)
        return [json.loads(line) for line in output.splitlines()]

    def start_standin(self, name: str) -> dict[str, Any]:
        return self.cli("server", "start", name, "--standin")[0]


@contextmanager
def daemon(config: str = "") -> Iterator[Daemon]:
    """A daemon with this configuration, in which `{dir}` stands for its folder."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "carlad.toml").write_text(config.replace("{dir}", name))
        serve = ["serve", "--listen", "127.0.0.1:0", "--state-dir", "state"]
        with subprocess.Popen(
            [CARLAD, "--json", *serve, "--config", "carlad.toml"],
            cwd=folder,
            env={**os.environ, "CARLAD_LOG": "error"},
            stdout=subprocess.PIPE,
        ) as process:
            try:
                assert process.stdout is not None
                address = json.loads(process.stdout.readline())["listening"]
                yield Daemon(address, process.pid, folder)
            finally:
                process.terminate()
