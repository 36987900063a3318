"""What the trials run on: a daemon on a small disk, with a pool, a named and an attached server."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from support import Daemon, Standin, standin, until

POOL_SIZE = 2
SHARED_SERVERS = ("named", "attached")
CONFIG = f"""
keep_servers = true

[simulator]
arguments = ["--standin-fps=40"]
probe_interval_seconds = 0.2
unresponsive_after_seconds = 1
hang_grace_seconds = 5
stop_grace_seconds = 0.5

[[pools]]
standin = true
size = {POOL_SIZE}
recycle_after_uses = 5
"""
RIG = """
{"sensors": [
  {"id": "camera", "blueprint": "sensor.camera.rgb",
   "attributes": {"image_size_x": 64, "image_size_y": 48}},
  {"id": "imu", "blueprint": "sensor.other.imu"}
]}
"""

Server = dict[str, Any]


@dataclass
class Bed:
    daemon: Daemon
    outside: Standin
    # The uploads that the daemon acknowledged.
    uploads: set[str] = field(default_factory=set)

    @property
    def folder(self) -> Path:
        return self.daemon.folder

    def servers(self) -> list[Server]:
        return self.daemon.cli("server", "list")

    def start_servers(self) -> None:
        """Safe to repeat, and so also brings back a server that a fault ended for good."""
        self.daemon.start_standin("named", "--restart", "always", "--max-restarts", "2")
        self.daemon.cli("server", "attach", "attached", f"127.0.0.1:{self.outside.port}")


@contextmanager
def small_disk(folder: Path) -> Iterator[None]:
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def bed() -> Iterator[Bed]:
    with (
        TemporaryDirectory() as name,
        small_disk(Path(name, "state")),
        standin("--standin-fps=40") as outside,
    ):
        folder = Path(name)
        (folder / "carlad.toml").write_text(CONFIG)
        (folder / "rig.json").write_text(RIG)
        made = Bed(Daemon(folder), outside)
        made.daemon.start()
        try:
            made.start_servers()
            until("all is READY", lambda: all(s["state"] == "READY" for s in made.servers()))
            yield made
        finally:
            # The servers are kept, and end with the namespace.
            made.daemon.stop()
