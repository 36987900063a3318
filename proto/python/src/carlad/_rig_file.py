"""Rig files, which the daemon parses."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from carlad import _specs
from carlad._arguments import ActorLike, mismatch
from carlad._connection import Api
from carlad._warning import warn
from carlad.v1.capture_pb2 import BagOptions
from carlad.v1.rig_pb2 import ParseRigRequest
from carlad.v1.sensor_pb2 import Rig, SensorSpec

Axes = Literal["carla", "ros"]
File = str | os.PathLike[str]

# One more than the daemon takes, so that a larger file is refused without being read.
_MAX_BYTES = (1 << 20) + 1
_AXES = {
    None: ParseRigRequest.AXES_UNSPECIFIED,
    "carla": ParseRigRequest.CARLA,
    "ros": ParseRigRequest.ROS,
}


@dataclass(frozen=True)
class RigFile:
    """What a rig file says: its sensors, each with its parent, and what was left out or assumed."""

    sensors: list[SensorSpec]
    warnings: list[str]
    live_bag: BagOptions = field(default_factory=BagOptions, repr=False, compare=False)


def read(
    api: Api,
    file: File,
    parent: ActorLike | str | None,
    vehicle: str = "",
    axes: Axes | None = None,
) -> RigFile:
    if axes not in _AXES:
        raise ValueError(f"axes is {axes!r}; give 'carla' or 'ros'")
    with Path(file).open("rb") as source:
        content = source.read(_MAX_BYTES)
    request = ParseRigRequest(
        content=content,
        file_name=os.fspath(file).encode(errors="replace").decode(),
        parent=_specs.selector(parent),
        vehicle=vehicle,
        axes=_AXES[axes],
    )
    reply = api.rigs.ParseRig(request)
    for sensor in reply.rig.sensors:
        if reply.rig.HasField("parent") and not sensor.HasField("parent"):
            sensor.parent.CopyFrom(reply.rig.parent)
    return RigFile(list(reply.rig.sensors), list(reply.warnings), reply.live_bag)


def rig(
    api: Api,
    parts: File | Iterable[SensorSpec | File | dict[str, Any]],
    parent: ActorLike | str | None,
    bag: BagOptions | None = None,
) -> Rig:
    """The rig of sensors and files. A dict has a `SensorSpec`'s fields, and a file may warn.

    A `bag` that asks for live names gets those of each file, unless it has its own.
    """
    sensors = []
    for part in [parts] if isinstance(parts, str | os.PathLike) else parts:
        if isinstance(part, str | os.PathLike):
            parsed = read(api, part, parent)
            sensors += parsed.sensors
            if bag is not None and bag.live_names:
                parsed.live_bag.MergeFrom(bag)
                bag.CopyFrom(parsed.live_bag)
            for warning in parsed.warnings:
                warn(f"{part}: {warning}")
        elif not isinstance(part, SensorSpec | dict):
            raise mismatch(part, "a carlad.sensor() or the path of a rig file")
        else:
            # Each sensor gets the parent, as the rig's would also carry a file's fixed sensors.
            sensors.append(SensorSpec(parent=_specs.selector(parent)))
            sensors[-1].MergeFrom(SensorSpec(**part) if isinstance(part, dict) else part)
    return Rig(sensors=sensors)
