"""One connection to a daemon, with its credentials."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import grpc

from carlad import _exit, _interruption, _sigint
from carlad._errors import typed_errors
from carlad.v1.history_pb2_grpc import HistoryServiceStub
from carlad.v1.lease_pb2_grpc import LeaseServiceStub
from carlad.v1.loop_pb2_grpc import LoopServiceStub
from carlad.v1.recording_pb2_grpc import RecordingServiceStub
from carlad.v1.replay_pb2_grpc import ReplayServiceStub
from carlad.v1.rig_pb2_grpc import RigServiceStub
from carlad.v1.sensor_pb2_grpc import SensorServiceStub
from carlad.v1.server_pb2_grpc import ServerServiceStub
from carlad.v1.view_pb2_grpc import ViewServiceStub
from carlad.v1.world_pb2_grpc import WorldServiceStub

DEFAULT_ADDRESS = "127.0.0.1:50051"

_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", 512 << 20),
    # Large HTTP/2 frames and windows are what lets camera data flow at the speed of the socket.
    ("grpc.http2.max_frame_size", 1 << 20),
    ("grpc.http2.lookahead_bytes", 16 << 20),
    # A held lease is a silent call, so only pings can show that the daemon's host has gone.
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.ping_timeout_ms", 60_000),
    # gRPC would also ping to size its window. On a slow link the answer queues behind data, and
    # its timeout ends a healthy call. The pings above are sent only after silence.
    ("grpc.http2.bdp_probe", 0),
    # A restarted daemon must be found again before the lease expires.
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
    # The command line does not use a proxy either.
    ("grpc.enable_http_proxy", 0),
]


@dataclass(frozen=True, kw_only=True)
class Credentials:
    """What a daemon may ask of its callers. The files are PEM, and `tls_ca` turns TLS on."""

    token: str | None = field(default=None, repr=False)
    token_file: str | Path | None = None
    tls_ca: str | Path | None = None
    tls_server_name: str | None = None
    tls_cert: str | Path | None = None
    tls_key: str | Path | None = None

    @staticmethod
    def from_env() -> "Credentials":
        """Reads each field from its variable: `token` from `CARLAD_TOKEN`, and so on."""
        names = Credentials.__dataclass_fields__
        return Credentials(**{name: os.getenv(f"CARLAD_{name.upper()}") or None for name in names})


class Api:
    """The generated stubs of one daemon. Their calls block, and raise `CarladError`."""

    def __init__(self, address: str, credentials: Credentials) -> None:
        host, _, port = address.rpartition(":")
        if not host or "/" in host or not port.isdecimal():
            raise ValueError(
                f"{address!r} is no daemon address; give HOST:PORT, such as {DEFAULT_ADDRESS}"
            )
        self.address = address
        self.closed = False
        self.endpoint = (host.strip("[]"), int(port))
        self._credentials = credentials
        self._channel = _Channel(address, credentials)
        channel = cast(grpc.Channel, self._channel)
        self.servers = ServerServiceStub(channel)
        self.leases = LeaseServiceStub(channel)
        self.world = WorldServiceStub(channel)
        self.replays = ReplayServiceStub(channel)
        self.sensors = SensorServiceStub(channel)
        self.recordings = RecordingServiceStub(channel)
        self.loops = LoopServiceStub(channel)
        self.rigs = RigServiceStub(channel)
        self.history = HistoryServiceStub(channel)
        self.views = ViewServiceStub(channel)

    def peer(self, address: str) -> "Api":
        """A new connection to another daemon of the cluster, which has the same certificate."""
        name = self._credentials.tls_server_name or self.endpoint[0]
        return Api(address, replace(self._credentials, tls_server_name=name))

    @contextmanager
    def reopened(self) -> Iterator["Api"]:
        """This connection, or if it is closed a new one for the block."""
        if not self.closed:
            yield self
            return
        with closing(Api(self.address, self._credentials)) as api:
            yield api

    def close(self) -> None:
        self.closed = True
        self._channel.inner.close()


class _Channel:
    """As much of a channel as stubs use. gRPC's own call credentials would need TLS."""

    def __init__(self, address: str, credentials: Credentials) -> None:
        self.address = address
        # Once the daemon has replied, the address and the TLS settings are known to be right.
        self.has_replied = False
        self._metadata = _bearer(credentials)
        self.inner = _open(address, credentials)

    def unary_unary(self, name: str, **codecs: Any) -> Callable[..., Any]:
        method = self.inner.unary_unary(name, **codecs)

        def call(request: Any, **options: Any) -> Any:
            if _interruption.of(name) is None:
                return method(request, **options)
            return _begun(name, method.future(request, **options)).result()

        return self._wrap(call)

    def stream_unary(self, name: str, **codecs: Any) -> Callable[..., Any]:
        return self._wrap(self.inner.stream_unary(name, **codecs))

    def unary_stream(self, name: str, **codecs: Any) -> Callable[..., Any]:
        return self._streaming(name, self.inner.unary_stream(name, **codecs))

    def stream_stream(self, name: str, **codecs: Any) -> Callable[..., Any]:
        return self._streaming(name, self.inner.stream_stream(name, **codecs))

    def _streaming(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        start = self._wrap(method, returns_reply=False)

        def call(request: Any, **options: Any) -> _Replies:
            with _sigint.deferred():
                return _Replies(_begun(name, start(request, **options)), self)

        return call

    def _wrap(self, method: Callable[..., Any], returns_reply: bool = True) -> Callable[..., Any]:
        def call(request: Any, metadata: Any = None, **options: Any) -> Any:
            with typed_errors(self.address, self.has_replied):
                result = method(request, metadata=(*self._metadata, *(metadata or ())), **options)
            if returns_reply:
                self.has_replied = True
            return result

        return call


class _Replies(Iterator[Any]):
    """A streaming call, which gRPC cancels when the last reference to it goes."""

    def __init__(self, call: Any, channel: _Channel) -> None:
        self._call = call
        self._channel = channel

    def __next__(self) -> Any:
        with typed_errors(self._channel.address, self._channel.has_replied):
            reply = next(self._call)
        self._channel.has_replied = True
        return reply

    def __getattr__(self, name: str) -> Any:
        return getattr(self._call, name)


def _begun(name: str, call: Any) -> Any:
    _exit.protect(call)
    if interruption := _interruption.of(name):
        interruption.add(call)
    return call


def _bearer(credentials: Credentials) -> tuple[tuple[str, str], ...]:
    token = credentials.token
    if token is None and credentials.token_file is not None:
        token = Path(credentials.token_file).read_text(encoding="utf-8-sig")
    if token is None:
        return ()
    token = token.strip()
    if not (token.isascii() and token.isprintable()):
        raise ValueError("a header cannot carry this token; use one line of printable ASCII")
    return (("authorization", f"Bearer {token}"),)


def _open(address: str, credentials: Credentials) -> grpc.Channel:
    files = (credentials.tls_ca, credentials.tls_key, credentials.tls_cert)
    ca, key, cert = (None if file is None else Path(file).read_bytes() for file in files)
    if (key is None) != (cert is None) or (ca is None and key is not None):
        raise ValueError(
            "mutual TLS needs all three of CARLAD_TLS_CA, CARLAD_TLS_CERT and CARLAD_TLS_KEY"
        )
    # Without the scheme, gRPC would take a host named `unix` or `dns` for one.
    target = f"dns:///{address}"
    options: list[tuple[str, int | str]] = [*_CHANNEL_OPTIONS]
    if ca is None:
        return grpc.insecure_channel(target, options)
    if credentials.tls_server_name is not None:
        options.append(("grpc.ssl_target_name_override", credentials.tls_server_name))
    return grpc.secure_channel(target, grpc.ssl_channel_credentials(ca, key, cert), options)
