"""What the Python suites and benchmarks share: daemons, stand-ins and waiting."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

CARLAD = Path(os.environ["CARLAD"])
PROTOS = Path(__file__).resolve().parent.parent / "proto"
# Only a failing test waits this many seconds.
TIMEOUT = 60.0
# The only vehicle that every build has.
COMMON_CAR = "vehicle.nissan.patrol"
# The files in CARLAD_REAL_MAPS.
REAL_TOWNS = ["Town01", "Town03", "Town10HD"]


def until(what: str, ask: Callable[[], T | None]) -> T:
    """Asks until the answer is true, and returns it."""
    deadline = time.monotonic() + TIMEOUT
    while not (answer := ask()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"never saw that {what}")
        time.sleep(0.02)
    return answer


def generate_stubs(folder: Path) -> None:
    """Runs the stock generator. With `folder` on the path, the modules are under `carlad.v1`."""
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={PROTOS}"]
    outputs = [f"--python_out={folder}", f"--grpc_python_out={folder}"]
    subprocess.run([*protoc, *outputs, *PROTOS.glob("carlad/v1/*.proto")], check=True)


@dataclass
class Daemon:
    """A `carlad serve` on a free port, which runs in `folder` and keeps its state there."""

    folder: Path
    address: str = ""
    process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        assert self.process is not None
        return self.process.pid

    def start(self, address: str = "127.0.0.1:0") -> None:
        serve = ["serve", "--listen", address, "--state-dir", "state"]
        self.process = subprocess.Popen(
            [CARLAD, "--json", *serve, "--config", "carlad.toml"],
            cwd=self.folder,
            env={"CARLAD_LOG": "error", **os.environ, "HOME": str(self.folder)},
            stdout=subprocess.PIPE,
        )
        assert self.process.stdout is not None
        self.address = json.loads(self.process.stdout.readline())["listening"]

    def stop(self) -> None:
        if self.process is not None:
            with self.process:
                self.process.terminate()

    def kill_and_restart(self) -> None:
        assert self.process is not None
        with self.process:
            self.process.kill()
        self.start()

    def command(self, *arguments: str) -> list[str]:
        return [str(CARLAD), "--addr", self.address, "--json", *arguments]

    def cli(self, *arguments: str) -> list[dict[str, Any]]:
        """Runs a command of the command line, and returns the JSON values that it printed."""
        output = subprocess.check_output(self.command(*arguments), cwd=self.folder, text=True)
        return [json.loads(line) for line in output.splitlines()]

    def start_standin(self, name: str, *launch: str) -> dict[str, Any]:
        return self.cli("server", "start", name, "--standin", *launch)[0]


@contextmanager
def daemon(config: str = "") -> Iterator[Daemon]:
    """A daemon with this configuration, in which `{dir}` stands for its folder."""
    with tempfile.TemporaryDirectory() as name:
        started = Daemon(Path(name))
        (started.folder / "carlad.toml").write_text(config.replace("{dir}", name))
        try:
            started.start()
            yield started
        finally:
            started.stop()


@dataclass(frozen=True)
class Standin:
    """A stand-in on free ports that no daemon started. `folder` is its `Saved` folder."""

    folder: Path
    process: subprocess.Popen[bytes]

    @property
    def port(self) -> int:
        return int(self.events("listening")[0]["rpc_port"])

    def events(self, kind: str) -> list[dict[str, Any]]:
        """The entries of one kind in its call log."""
        whole_lines = (self.folder / "calls.jsonl").read_text().split("\n")[:-1]
        return [event for event in map(json.loads, whole_lines) if event["event"] == kind]


@contextmanager
def standin(*switches: str) -> Iterator[Standin]:
    """A stand-in whose first episode runs."""
    with tempfile.TemporaryDirectory() as name:
        call_log = Path(name, "calls.jsonl")
        call_log.touch()
        ports = [f"-carla-{port}-port=0" for port in ("rpc", "streaming", "secondary")]
        files = [f"--standin-saved={name}", f"--standin-call-log={call_log}"]
        command = [str(CARLAD), "standin", *ports, *files, *switches]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                started = Standin(Path(name), process)
                until("the stand-in is ready", lambda: started.events("ready"))
                yield started
            finally:
                process.kill()
