"""Calls to the daemon and the stand-in of a pod."""

import importlib
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import descriptor_pool, json_format, message_factory
from kube import TIMEOUT, Json, Pod, eventually, run

import support


def load_messages(folder: Path) -> None:
    support.generate_stubs(folder)
    sys.path.insert(0, str(folder))
    for module in folder.glob("carlad/v1/*_pb2.py"):
        importlib.import_module(f"carlad.v1.{module.stem}")


@dataclass(frozen=True)
class Client:
    """A stock gRPC client that speaks in dictionaries. `tls` is a folder laid out as the Secret."""

    token: str
    tls: Path | None = None
    server_name: str = ""
    shows_certificate: bool = True

    def channel(self, address: str) -> grpc.Channel:
        if self.tls is None:
            return grpc.insecure_channel(address)
        files = ["ca.crt", "tls.key", "tls.crt"] if self.shows_certificate else ["ca.crt"]
        credentials = grpc.ssl_channel_credentials(*[(self.tls / it).read_bytes() for it in files])
        name = [("grpc.ssl_target_name_override", self.server_name)]
        return grpc.secure_channel(address, credentials, name)

    @contextmanager
    def stream(self, address: str, method: str, **fields: Any) -> Iterator[Iterator[Json]]:
        """Calls `Service/Method`. On the wire, a single reply is a stream of one."""
        found = descriptor_pool.Default().FindMethodByName(f"carlad.v1.{method.replace('/', '.')}")
        request = json_format.ParseDict(fields, message_factory.GetMessageClass(found.input_type)())
        reply = message_factory.GetMessageClass(found.output_type)
        metadata = (("authorization", f"Bearer {self.token}"),) if self.token else ()
        with self.channel(address) as channel:
            send: Any = channel.unary_stream(f"/carlad.v1.{method}")
            replies = send(request.SerializeToString(), timeout=TIMEOUT, metadata=metadata)
            yield (json_format.MessageToDict(reply.FromString(data)) for data in replies)

    def call(self, address: str, method: str, **fields: Any) -> Json:
        with self.stream(address, method, **fields) as replies:
            (reply,) = replies
        return reply

    def acquire(self, pod: Pod, **fields: Any) -> Json:
        request = {"pool": "", "ttl_seconds": 600, **fields}
        return self.call(pod.address, "LeaseService/AcquireLease", **request)

    def release(self, lease: Json) -> Json:
        return self.call(lease["daemonAddress"], "LeaseService/ReleaseLease", name=lease["name"])

    @contextmanager
    def hold(self, lease: Json) -> Iterator[Iterator[Json]]:
        """Gives the messages that follow the first. The lease ends with the block."""
        address = lease["daemonAddress"]
        with self.stream(address, "LeaseService/HoldLease", name=lease["name"]) as updates:
            assert next(updates)["state"] == "ACTIVE"
            yield updates

    def spawn(self, lease: Json) -> Json:
        """Shows that a lease works."""
        car = {"blueprint": "vehicle.tesla.model3", "pose": {"location": {"z": 1}}}
        address = lease["daemonAddress"]
        return self.call(address, "WorldService/SpawnActor", lease=lease["name"], **car)

    def server(self, pod: Pod) -> Json:
        return self.call(pod.address, "ServerService/GetServer", name="default-0")

    def await_server(self, pod: Pod, **wanted: str) -> Json:
        """Also waits for the daemon to listen."""

        def matching() -> Json | None:
            try:
                server = self.server(pod)
            except grpc.RpcError:
                return None
            return server if wanted.items() <= server.items() else None

        return eventually(f"the server of {pod.name} has {wanted}", matching)

    def cli(self, address: str, *arguments: str) -> str:
        env = {**os.environ, "CARLAD_ADDR": address, "CARLAD_TOKEN": self.token}
        return run(str(support.CARLAD), *arguments, env=env)


@contextmanager
def fails_with(code: grpc.StatusCode) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        assert error.code() == code, error
    else:
        raise AssertionError(f"the call did not fail with {code}")


def finish_boot(pod: Pod) -> None:
    """Lets a stand-in go on that was started with `--standin-hold=boot`."""
    # The msgpack-rpc request [0, 1, "standin_release", [[false], "boot"]].
    request = b"\x94\x00\x01\xafstandin_release\x92\x91\xc2\xa4boot"

    def released() -> bytes | None:
        try:
            with socket.create_connection((pod.ip, 2000), TIMEOUT) as connection:
                connection.sendall(request)
                return connection.recv(64)
        except ConnectionRefusedError:
            return None

    eventually("the stand-in answers", released)
