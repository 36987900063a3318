"""What the trials run on: a daemon on a small disk, two pools, a named and an attached server."""

import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import carlad
from carlad.v1 import server_pb2
from carlad.v1.launch_pb2 import LaunchSpec, RestartPolicy, StandinSpec
from carlad.v1.server_pb2 import Server
from support import Daemon, Standin, standin, until

SHARED_SERVERS = ("named", "attached")
POOL_OF_ONE = "single"
SERVER_COUNT = len(SHARED_SERVERS) + 3
MAPS = ("Town01", "Town02", "Town10HD_Opt")
RECORDING = "drive.log"
# The stand-ins never send a frame of this blueprint.
SILENT_SENSOR = "sensor.other.gnss"
SWITCHES = [
    "--standin-fps=40",
    "--standin-map-load-time=0.2",
    f"--standin-silent-sensor={SILENT_SENSOR}",
]
CONFIG = """
keep_servers = true

[simulator]
arguments = {arguments}
probe_interval_seconds = 0.2
unresponsive_after_seconds = 1
hang_grace_seconds = 5
stop_grace_seconds = 0.5

# The usual limit is more than the small disk holds.
[history]
bytes = 1048576

[replay]
holders = ["slow_holder.py"]
holder_grace_seconds = 4

[[pools]]
standin = true
size = 2
recycle_after_uses = 5

[[pools]]
name = "{pool_of_one}"
standin = true
"""
RIG = """
{"sensors": [
  {"id": "camera", "blueprint": "sensor.camera.rgb",
   "attributes": {"image_size_x": 64, "image_size_y": 48}},
  {"id": "imu", "blueprint": "sensor.other.imu"}
]}
"""
BATCH = """
command = ["true", "{n}"]
matrix = { n = [1, 2, 3] }
"""


@dataclass
class Environment:
    daemon: Daemon
    client: carlad.Client
    # Every other stand-in writes to its call log too.
    attached: Standin
    attached_port: int
    # The uploads that the daemon acknowledged.
    uploads: set[str] = field(default_factory=set)

    @property
    def folder(self) -> Path:
        return self.daemon.folder

    def servers(self) -> list[Server]:
        return list(self.client.api.servers.ListServers(server_pb2.ListServersRequest()).servers)

    def start_servers(self) -> None:
        """Safe to repeat, and so also brings back a server that a fault ended for good."""
        policy = RestartPolicy(when=RestartPolicy.ALWAYS, max_restarts=2, backoff_seconds=0.1)
        spec = LaunchSpec(standin=StandinSpec(), restart_policy=policy)
        servers = self.client.api.servers
        servers.StartServer(server_pb2.StartServerRequest(server_id="named", spec=spec))
        servers.AttachServer(
            server_pb2.AttachServerRequest(
                server_id="attached", host="127.0.0.1", port=self.attached_port
            )
        )

    def clear_call_log(self) -> None:
        (self.attached.folder / "calls.jsonl").write_bytes(b"")

    @contextmanager
    def daemon_down(self, number: signal.Signals) -> Iterator[None]:
        """Ends the daemon with this signal, and starts the next one when the block ends."""
        assert self.daemon.process is not None
        with self.daemon.process:
            self.daemon.process.send_signal(number)
        self.client.close()
        yield
        self.daemon.start(self.daemon.address)
        self.client = connect(self.daemon.address)


def connect(address: str) -> carlad.Client:
    return carlad.Client(address, carlad.Credentials())


@contextmanager
def small_disk(folder: Path) -> Iterator[None]:
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def environment() -> Iterator[Environment]:
    with (
        TemporaryDirectory() as name,
        small_disk(Path(name, "state")),
        standin(*SWITCHES) as attached,
    ):
        folder, port = Path(name), attached.port
        arguments = [*SWITCHES, f"--standin-call-log={attached.folder / 'calls.jsonl'}"]
        config = CONFIG.format(arguments=arguments, pool_of_one=POOL_OF_ONE)
        (folder / "carlad.toml").write_text(config)
        (folder / "rig.json").write_text(RIG)
        (folder / "batch.toml").write_text(BATCH)
        daemon = Daemon(folder)
        daemon.start()
        try:
            env = Environment(daemon, connect(daemon.address), attached, port)
            env.start_servers()
            until("all is READY", lambda: all(s.state == Server.READY for s in env.servers()))
            yield env
        finally:
            # The servers are kept, and end with the namespace.
            daemon.stop()
