"""Short ways to write the messages that describe actors."""

from collections.abc import Iterable, Mapping
from typing import SupportsFloat

from carlad import _arguments
from carlad._arguments import ActorLike, PoseLike, VectorLike
from carlad.v1.geometry_pb2 import ActorSelector, Pose, Rotation, Vector3
from carlad.v1.sensor_pb2 import SensorSpec
from carlad.v1.world_pb2 import Weather

Value = str | float | bool
WeatherChoice = str | Mapping[str, float] | Weather


def pose(
    x: float = 0, y: float = 0, z: float = 0, *, pitch: float = 0, yaw: float = 0, roll: float = 0
) -> Pose:
    """Metres and degrees in CARLA's axes: x forward, y right, z up."""
    return Pose(location=Vector3(x=x, y=y, z=z), rotation=Rotation(pitch=pitch, yaw=yaw, roll=roll))


def vector(x: float | VectorLike = 0, y: float = 0, z: float = 0) -> Vector3:
    """Three numbers in CARLA's axes, or a copy of a `carla.Vector3D`."""
    is_number = isinstance(x, SupportsFloat) and not isinstance(x, Iterable)
    return _arguments.vector((x, y, z) if is_number else x)


def sensor(
    blueprint: str,
    id: str = "",
    pose: PoseLike | None = None,
    *,
    parent: ActorLike | str | None = None,
    ros: bool = False,
    **attributes: Value,
) -> SensorSpec:
    """One sensor of a rig. The other keywords are its blueprint's attributes, such as `fov=110`.

    `pose` is relative to the parent, by default the rig's. `ros` publishes it on ROS 2 too.
    """
    return SensorSpec(
        id=_arguments.text("id", id),
        blueprint=_arguments.text("blueprint", blueprint),
        attributes=texts(attributes),
        pose=_arguments.pose(pose),
        parent=selector(parent),
        ros=ros,
    )


def selector(actor: ActorLike | str | None) -> ActorSelector | None:
    if actor is None:
        return None
    if isinstance(actor, str):
        return ActorSelector(role=actor)
    return ActorSelector(id=_arguments.actor_id(actor))


def texts(attributes: Mapping[str, Value]) -> dict[str, str]:
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in attributes.items()
    }


def weather(choice: WeatherChoice) -> str:
    """As `--weather` takes it. Like a `Weather`, a `carla.WeatherParameters` gives every value."""
    if isinstance(choice, str):
        return choice
    if not isinstance(choice, Mapping):
        choice = {name: getattr(choice, name) for name in Weather.DESCRIPTOR.fields_by_name}
    return ",".join(f"{name}={value}" for name, value in choice.items())
