"""What goes wrong in a round. Each fault lasts while its context is open."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from random import Random

from environment import Environment
from work import Client

import simulator
from carlad.v1.server_pb2 import Server


@dataclass(frozen=True)
class Round:
    env: Environment
    # As they were when the round began.
    servers: list[Server]
    clients: list[Client]
    random: Random

    def launched_simulator(self) -> int:
        """The pid of one that carlad started."""
        return self.random.choice([server.pid for server in self.servers if server.pid])


def send(pid: int, number: signal.Signals) -> None:
    # The work of the round may have ended it already.
    with suppress(ProcessLookupError):
        os.kill(pid, number)


@contextmanager
def frozen(pid: int) -> Iterator[None]:
    send(pid, signal.SIGSTOP)
    yield
    send(pid, signal.SIGCONT)


def kill_client(current: Round) -> Iterator[None]:
    with suppress(ProcessLookupError):
        os.killpg(current.random.choice(current.clients).process.pid, signal.SIGKILL)
    yield


def interrupt_client(current: Round) -> Iterator[None]:
    current.random.choice(current.clients).process.send_signal(signal.SIGINT)
    yield


def freeze_client(current: Round) -> Iterator[None]:
    with frozen(current.random.choice(current.clients).process.pid):
        yield


def kill_simulator(current: Round) -> Iterator[None]:
    send(current.launched_simulator(), signal.SIGKILL)
    yield


def freeze_simulator(current: Round) -> Iterator[None]:
    with frozen(
        current.random.choice([current.launched_simulator(), current.env.attached.process.pid])
    ):
        yield


def kill_daemon(current: Round) -> Iterator[None]:
    with current.env.daemon_down(signal.SIGKILL):
        yield


def restart_daemon(current: Round) -> Iterator[None]:
    with current.env.daemon_down(signal.SIGTERM):
        yield


def freeze_daemon(current: Round) -> Iterator[None]:
    with frozen(current.env.daemon.pid):
        yield


def fill_disk(current: Round) -> Iterator[None]:
    filler = current.env.folder / "state" / "filler"
    with filler.open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(1 << 16))
    yield
    filler.unlink()


def call_standin(current: Round, method: str, *arguments: bytes) -> None:
    port = current.random.choice(current.servers).endpoint.rpc_port
    # The work of the round may have ended it already.
    with suppress(OSError):
        simulator.call(port, method, *arguments, timeout=5)


def garbage(random: Random) -> bytes:
    content = random.randbytes(random.randrange(1, 200))
    return bytes([0xC4, len(content)]) + content


def garbage_on_rpc(current: Round) -> Iterator[None]:
    call_standin(current, "standin_rubbish_rpc", garbage(current.random))
    yield


def garbage_on_world_state(current: Round) -> Iterator[None]:
    call_standin(current, "standin_rubbish_stream", b"\x01", garbage(current.random))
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
    garbage_on_rpc,
    garbage_on_world_state,
]
