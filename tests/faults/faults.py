"""What goes wrong in a round. Each fault lasts while its context is open."""

import os
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from random import Random

from bed import Bed, Server
from work import Client


@dataclass(frozen=True)
class Scene:
    bed: Bed
    # As they were when the round began.
    servers: list[Server]
    clients: list[Client]
    random: Random

    def a_simulator(self) -> int:
        """The pid of one that carlad started."""
        return int(
            self.random.choice([server["pid"] for server in self.servers if "pid" in server])
        )


def send(pid: int, number: signal.Signals) -> None:
    # The work of the round may have ended it already.
    with suppress(ProcessLookupError):
        os.kill(pid, number)


@contextmanager
def frozen(pid: int) -> Iterator[None]:
    send(pid, signal.SIGSTOP)
    yield
    send(pid, signal.SIGCONT)


def kill_client(scene: Scene) -> Iterator[None]:
    with suppress(ProcessLookupError):
        os.killpg(scene.random.choice(scene.clients).process.pid, signal.SIGKILL)
    yield


def interrupt_client(scene: Scene) -> Iterator[None]:
    scene.random.choice(scene.clients).process.send_signal(signal.SIGINT)
    yield


def freeze_client(scene: Scene) -> Iterator[None]:
    with frozen(scene.random.choice(scene.clients).process.pid):
        yield


def kill_simulator(scene: Scene) -> Iterator[None]:
    send(scene.a_simulator(), signal.SIGKILL)
    yield


def freeze_simulator(scene: Scene) -> Iterator[None]:
    with frozen(scene.random.choice([scene.a_simulator(), scene.bed.outside.process.pid])):
        yield


def ended_daemon(scene: Scene, number: signal.Signals) -> Iterator[None]:
    daemon = scene.bed.daemon
    assert daemon.process is not None
    with daemon.process:
        daemon.process.send_signal(number)
    yield
    daemon.start(daemon.address)


def kill_daemon(scene: Scene) -> Iterator[None]:
    yield from ended_daemon(scene, signal.SIGKILL)


def restart_daemon(scene: Scene) -> Iterator[None]:
    yield from ended_daemon(scene, signal.SIGTERM)


def freeze_daemon(scene: Scene) -> Iterator[None]:
    with frozen(scene.bed.daemon.pid):
        yield


def fill_disk(scene: Scene) -> Iterator[None]:
    filler = scene.bed.folder / "state" / "filler"
    with filler.open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(1 << 16))
    yield
    filler.unlink()


def call_standin(scene: Scene, method: str, *arguments: bytes) -> None:
    """A msgpack-rpc request with the arguments already encoded."""
    port = scene.random.choice(scene.servers)["endpoint"]["rpcPort"]
    name = bytes([0xD9, len(method)]) + method.encode()
    parameters = bytes([0x91 + len(arguments)]) + b"\x91\xc2" + b"".join(arguments)
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=5) as rpc:
        rpc.sendall(b"\x94\x00\x01" + name + parameters)
        rpc.recv(64)


def rubbish(random: Random) -> bytes:
    content = random.randbytes(random.randrange(1, 200))
    return bytes([0xC4, len(content)]) + content


def rubbish_on_rpc(scene: Scene) -> Iterator[None]:
    call_standin(scene, "standin_rubbish_rpc", rubbish(scene.random))
    yield


def rubbish_on_world_state(scene: Scene) -> Iterator[None]:
    call_standin(scene, "standin_rubbish_stream", b"\x01", rubbish(scene.random))
    yield


FAULTS = [
    kill_client,
    interrupt_client,
    freeze_client,
    kill_simulator,
    freeze_simulator,
    kill_daemon,
    restart_daemon,
    freeze_daemon,
    fill_disk,
    rubbish_on_rpc,
    rubbish_on_world_state,
]
