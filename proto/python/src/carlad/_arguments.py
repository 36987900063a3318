"""Actors, poses and vectors as callers give them: ours, or the official client's.

The official client's classes are known by their attributes, so that it need not be installed.
"""

import operator
from collections.abc import Iterable
from typing import Any, Protocol, SupportsIndex

from carlad.v1.geometry_pb2 import Pose, Rotation, Vector3
from carlad.v1.world_pb2 import Actor


class _HasId(Protocol):
    @property
    def id(self) -> int: ...


class _Xyz(Protocol):
    @property
    def x(self) -> float: ...
    @property
    def y(self) -> float: ...
    @property
    def z(self) -> float: ...


class _Angles(Protocol):
    @property
    def pitch(self) -> float: ...
    @property
    def yaw(self) -> float: ...
    @property
    def roll(self) -> float: ...


class _Transform(Protocol):
    @property
    def location(self) -> _Xyz: ...
    @property
    def rotation(self) -> _Angles: ...


ActorLike = SupportsIndex | _HasId
VectorLike = _Xyz | Iterable[float]
PoseLike = _Transform | _Xyz


def _hash_by_id(actor: Actor) -> int:
    return hash(actor.id)


# Messages refuse to be hashed, as they can change. An actor's id does not, and equal actors share
# it, so this lets an actor be a key of a step's controls.
Actor.__hash__ = _hash_by_id  # type: ignore[assignment, method-assign]


def mismatch(value: object, wanted: str) -> TypeError:
    return TypeError(f"expected {wanted}, not {type(value).__name__}")


def text(name: str, value: Any) -> Any:
    """Passes on what a message takes for a string."""
    if not isinstance(value, str | bytes | None):
        raise mismatch(value, f"a string as the {name}")
    return value


def whole_number(name: str, value: Any, least: int = 0) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise mismatch(value, f"a whole number as the {name}") from None
    if number < least:
        raise ValueError(f"{name} is {number}; give {least} or more")
    return number


def actor_id(actor: Any) -> int:
    try:
        return operator.index(getattr(actor, "id", actor))
    except TypeError:
        raise mismatch(actor, "an actor, a carla.Actor or an actor's id") from None


def vector(value: Any) -> Vector3:
    try:
        x, y, z = (value.x, value.y, value.z) if hasattr(value, "x") else value
        return Vector3(x=x, y=y, z=z)
    except (AttributeError, TypeError, ValueError):
        raise mismatch(value, "three numbers, a carlad.vector() or a carla.Vector3D") from None


def pose(value: Any) -> Pose | None:
    """A location alone has no rotation. A dict has the message's fields."""
    if value is None or isinstance(value, Pose):
        return value
    if isinstance(value, dict):
        return Pose(**value)
    try:
        if hasattr(value, "x"):
            return Pose(location=vector(value))
        angles = value.rotation
        rotation = Rotation(pitch=angles.pitch, yaw=angles.yaw, roll=angles.roll)
        return Pose(location=vector(value.location), rotation=rotation)
    except (AttributeError, TypeError):
        raise mismatch(value, "a carlad.pose(), a carla.Transform or a carla.Location") from None
