"""The client of carlad, the control plane for the CARLA driving simulator.

`Client` gives a `Lease` on a simulator, and the lease does the rest.
"""

from carlad._client import Client
from carlad._connection import Api, Credentials
from carlad._errors import (
    AlreadyExists,
    Busy,
    CarladError,
    DaemonUnreachable,
    InvalidRequest,
    LeaseEnded,
    LimitReached,
    NotAllowed,
    NotFound,
    PoolExhausted,
    SensorDestroyed,
    SensorSilent,
    ServerFailed,
    SpawnPointTaken,
    TimedOut,
    Unavailable,
    Unsupported,
)
from carlad._frames import Bundle, Frame
from carlad._lease import Lease
from carlad._local import local_daemon
from carlad._replay import Recorder, Replay
from carlad._rig import Rig
from carlad._rig_file import RigFile
from carlad._specs import pose, sensor, vector
from carlad.v1.world_pb2 import TrafficLight, VehicleControl, WalkerControl

__all__ = [
    "AlreadyExists",
    "Api",
    "Bundle",
    "Busy",
    "CarladError",
    "Client",
    "Credentials",
    "DaemonUnreachable",
    "Frame",
    "InvalidRequest",
    "Lease",
    "LeaseEnded",
    "LimitReached",
    "NotAllowed",
    "NotFound",
    "PoolExhausted",
    "Recorder",
    "Replay",
    "Rig",
    "RigFile",
    "SensorDestroyed",
    "SensorSilent",
    "ServerFailed",
    "SpawnPointTaken",
    "TimedOut",
    "TrafficLight",
    "Unavailable",
    "Unsupported",
    "VehicleControl",
    "WalkerControl",
    "local_daemon",
    "pose",
    "sensor",
    "vector",
]
