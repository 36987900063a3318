"""The daemon's errors as exceptions, grouped by what a caller can do about them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import grpc
from google.rpc.error_details_pb2 import ErrorInfo
from google.rpc.status_pb2 import Status


class CarladError(Exception):
    """A call failed, and the message says what to do.

    `reason` names a value of `carlad.v1.ErrorReason`. It is empty if the daemon gave no answer.
    """

    def __init__(
        self, message: str, reason: str = "", metadata: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.metadata = dict(metadata or {})


class InvalidRequest(CarladError):
    """An argument, a rig or a file is wrong."""


class NotAllowed(CarladError):
    """The token is missing or wrong, or the operator does not allow that path or host."""


class NotFound(CarladError):
    """No server, pool, map, actor, blueprint or recording has that name."""


class AlreadyExists(CarladError):
    """A different server or recording has that name."""


class Busy(CarladError):
    """Another lease has the server or its clock."""


class SpawnPointTaken(CarladError):
    """Something is in the way at the pose, or at every spawn point."""


class Unsupported(CarladError):
    """This build or launch mode of the simulator cannot do that."""


class LimitReached(CarladError):
    """A configured limit is reached, or the daemon's disk is full."""


class PoolExhausted(LimitReached):
    """No server of the pool came free in time."""


class Unavailable(CarladError):
    """The simulator or the daemon cannot be used now. A retry may help."""


class DaemonUnreachable(Unavailable):
    """Nothing answers at the daemon's address."""


class ServerFailed(CarladError):
    """The simulator failed. `metadata["cause"]` names a `carlad.v1.Diagnosis.Cause`."""


class LeaseEnded(CarladError):
    """The lease is over. `metadata["end_reason"]` names a `carlad.v1.Lease.EndReason`."""


class TimedOut(CarladError):
    """An answer did not come in time."""


class SensorSilent(TimedOut):
    """A periodic sensor sent nothing. `metadata["sensor"]` names it."""


class SensorDestroyed(CarladError):
    """Someone else destroyed a sensor. `metadata["sensor"]` names it."""


class CallMissing(CarladError):
    """The daemon is older than this client."""


class ServerFailedInCall(ServerFailed, Unavailable):
    """Also what such a call raises when the daemon has no diagnosis."""


class ServerFailedBeforeCall(ServerFailed, LeaseEnded):
    """Also what any call on an ended lease raises."""


_WITH_DIAGNOSIS: dict[str, type[CarladError]] = {
    "LEASE_ENDED": ServerFailedBeforeCall,
    "SIMULATOR_UNREACHABLE": ServerFailedInCall,
}
_BY_REASON: dict[str, type[CarladError]] = {
    "CLOCK_OWNED": Busy,
    "LEASE_ENDED": LeaseEnded,
    "POOL_EXHAUSTED": PoolExhausted,
    "SENSOR_DESTROYED": SensorDestroyed,
    "SENSOR_SILENT": SensorSilent,
    "SERVER_FAILED": ServerFailed,
    "SERVER_LEASED": Busy,
    "SERVER_NOT_READY": Unavailable,
    "SPAWN_POINT_TAKEN": SpawnPointTaken,
    "UNSUPPORTED_BY_SIMULATOR": Unsupported,
}
_BY_CODE: dict[grpc.StatusCode, type[CarladError]] = {
    grpc.StatusCode.ALREADY_EXISTS: AlreadyExists,
    grpc.StatusCode.DEADLINE_EXCEEDED: TimedOut,
    grpc.StatusCode.INVALID_ARGUMENT: InvalidRequest,
    grpc.StatusCode.NOT_FOUND: NotFound,
    grpc.StatusCode.PERMISSION_DENIED: NotAllowed,
    grpc.StatusCode.RESOURCE_EXHAUSTED: LimitReached,
    grpc.StatusCode.UNAUTHENTICATED: NotAllowed,
    grpc.StatusCode.UNAVAILABLE: Unavailable,
    grpc.StatusCode.UNIMPLEMENTED: CallMissing,
}


@contextmanager
def typed_errors(address: str, has_replied: bool) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        raise _translate(error, address, has_replied) from None


def _translate(error: grpc.RpcError, address: str, has_replied: bool) -> CarladError:
    info, code, message = _error_info(error), error.code(), error.details() or ""
    if not info.reason:
        if code == grpc.StatusCode.UNAVAILABLE and has_replied:
            return DaemonUnreachable(
                f"the connection to the daemon at {address} broke; check the network, and that "
                f"the daemon still runs ({message})"
            )
        if code == grpc.StatusCode.UNAVAILABLE:
            return DaemonUnreachable(
                f"no daemon answers at {address}; start one with 'carlad serve' or point "
                f"CARLAD_ADDR at yours, and set CARLAD_TLS_CA if it uses TLS ({message})"
            )
        if code == grpc.StatusCode.UNIMPLEMENTED:
            message = "it lacks this call; upgrade it to this client's version"
        message = f"the call to the daemon at {address} failed: {message}"
    kind = _BY_REASON.get(info.reason) or _BY_CODE.get(code, CarladError)
    if "cause" in info.metadata:
        kind = _WITH_DIAGNOSIS.get(info.reason, kind)
    return kind(message, info.reason, info.metadata)


def _error_info(error: grpc.RpcError) -> ErrorInfo:
    info = ErrorInfo()
    for entry in error.trailing_metadata() or ():
        if entry.key == "grpc-status-details-bin":
            for detail in Status.FromString(entry.value).details:
                if detail.Unpack(info) and info.domain == "carlad":
                    return info
    return ErrorInfo()
