"""The space of each kind of sensor, and its frames as a new array of that space."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from carlad import _arguments
from carlad._frames import Frame
from carlad.v1.sensor_pb2 import SensorSpec

Array = NDArray[Any]
# Takes what one sensor sent during a step, in order. Only an event sensor can have sent nothing.
Reader = Callable[[Sequence[Frame]], Array]

_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Observer:
    """`spec` states each attribute that `space` depends on, so no build's default can differ."""

    spec: SensorSpec
    space: Box
    read: Reader


def unbounded(*shape: int) -> Box:
    """Any finite numbers. Gymnasium warns of infinite bounds."""
    return Box(-_LARGEST, _LARGEST, shape, np.float32)


def observers(specs: Iterable[SensorSpec], delta: float, reserved: set[str]) -> list[Observer]:
    if isinstance(specs, str) or not isinstance(specs, Iterable):
        raise _arguments.mismatch(specs, "a list of sensors, such as client.read_rig(path).sensors")
    found, taken = [], set(reserved)
    for given in specs:
        if not isinstance(given, SensorSpec):
            raise _arguments.mismatch(given, "a carlad.sensor()")
        spec = SensorSpec()
        spec.CopyFrom(given)
        kind = spec.blueprint.rpartition(".")[2]
        spec.id = spec.id or kind
        if spec.id in taken:
            raise ValueError(f"the id {spec.id!r} is taken; give this {spec.blueprint} another")
        taken.add(spec.id)
        # Each observation needs a frame of each sensor.
        spec.attributes.pop("sensor_tick", None)
        kind = kind.removesuffix("_fisheye")
        if kind not in _KINDS:
            raise ValueError(
                f"there is no space for {spec.blueprint}; attach it in set_up and read it yourself"
            )
        found.append(Observer(spec, *_KINDS[kind](spec, delta)))
    return found


def _number(spec: SensorSpec, name: str, default: int) -> float:
    """An attribute's value. If the spec has none, it gets CARLA's default."""
    if name not in spec.attributes:
        spec.attributes[name] = str(default)
    try:
        value = float(spec.attributes[name])
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise ValueError(
            f"{name} of {spec.id!r} is {spec.attributes[name]!r}; give a number over 0"
        )
    return value


def _image(spec: SensorSpec, channels: int) -> tuple[int, int, int]:
    return (
        int(_number(spec, "image_size_y", 600)),
        int(_number(spec, "image_size_x", 800)),
        channels,
    )


def _colours(spec: SensorSpec, _delta: float) -> tuple[Box, Reader]:
    return Box(0, 255, _image(spec, 3), np.uint8), lambda frames: frames[-1].rgb()


def _depth(spec: SensorSpec, _delta: float) -> tuple[Box, Reader]:
    space = Box(0, 1000, _image(spec, 1), np.float32)
    return space, lambda frames: frames[-1].depth()[..., None].clip(0, 1000)


def _tags(spec: SensorSpec, _delta: float) -> tuple[Box, Reader]:
    return Box(
        0, 255, _image(spec, 1), np.uint8
    ), lambda frames: frames[-1].tags()[..., None].copy()


def _flow(spec: SensorSpec, _delta: float) -> tuple[Box, Reader]:
    return Box(-2, 2, _image(spec, 2), np.float32), lambda frames: frames[-1].array.clip(-2, 2)


def _dvs(spec: SensorSpec, _delta: float) -> tuple[Box, Reader]:
    shape = _image(spec, 2)

    def count(frames: Sequence[Frame]) -> Array:
        counts = np.zeros(shape, np.uint32)
        for events in (frame.array for frame in frames):
            np.add.at(counts, (events["y"], events["x"], events["polarity"].astype(np.intp)), 1)
        return counts.clip(0, 255).astype(np.uint8)

    return Box(0, 255, shape, np.uint8), count


def _rows(most: int, rows_of: Callable[[Array], Array] = np.asarray) -> tuple[Box, Reader]:
    """A varying number of rows, followed by zeros."""

    def pad(frames: Sequence[Frame]) -> Array:
        padded, rows = np.zeros((most, 4), np.float32), rows_of(frames[-1].array)[:most]
        padded[: len(rows)] = rows
        return padded

    return unbounded(most, 4), pad


def _lidar_rays(spec: SensorSpec, delta: float) -> int:
    channels = int(_number(spec, "channels", 32))
    return channels * math.ceil(_number(spec, "points_per_second", 56_000) * delta / channels)


def _lidar(spec: SensorSpec, delta: float) -> tuple[Box, Reader]:
    return _rows(_lidar_rays(spec, delta))


def _semantic_lidar(spec: SensorSpec, delta: float) -> tuple[Box, Reader]:
    return _rows(_lidar_rays(spec, delta), lambda it: np.column_stack([it["xyz"], it["tag"]]))


def _radar(spec: SensorSpec, delta: float) -> tuple[Box, Reader]:
    return _rows(math.ceil(_number(spec, "points_per_second", 1500) * delta))


def _imu(_spec: SensorSpec, _delta: float) -> tuple[Box, Reader]:
    def read(frames: Sequence[Frame]) -> Array:
        imu = frames[-1].imu
        force, turn = imu.acceleration, imu.angular_velocity
        return np.array([force.x, force.y, force.z, turn.x, turn.y, turn.z, imu.compass], "f4")

    return unbounded(7), read


def _gnss(_spec: SensorSpec, _delta: float) -> tuple[Box, Reader]:
    def read(frames: Sequence[Frame]) -> Array:
        fix = frames[-1].gnss
        return np.array([fix.latitude, fix.longitude, fix.altitude])

    # 32 bits would round a position to about half a metre.
    return Box(-_LARGEST, _LARGEST, (3,), np.float64), read


def _collision(_spec: SensorSpec, _delta: float) -> tuple[Box, Reader]:
    def read(frames: Sequence[Frame]) -> Array:
        impulses = (frame.collision.impulse for frame in frames)
        return np.array([sum(math.hypot(it.x, it.y, it.z) for it in impulses)], np.float32)

    return Box(0, _LARGEST, (1,), np.float32), read


def _obstacle(spec: SensorSpec, _delta: float) -> tuple[Box, Reader]:
    reach = _number(spec, "distance", 5)

    def read(frames: Sequence[Frame]) -> Array:
        return np.array([min([reach, *(frame.obstacle.distance for frame in frames)])], np.float32)

    return Box(0, reach, (1,), np.float32), read


# By the last part of the blueprint's id.
_KINDS: dict[str, Callable[[SensorSpec, float], tuple[Box, Reader]]] = {
    "rgb": _colours,
    "normals": _colours,
    "depth": _depth,
    "semantic_segmentation": _tags,
    "instance_segmentation": _tags,
    "optical_flow": _flow,
    "dvs": _dvs,
    "ray_cast": _lidar,
    "ray_cast_semantic": _semantic_lidar,
    "radar": _radar,
    "imu": _imu,
    "gnss": _gnss,
    "collision": _collision,
    "obstacle": _obstacle,
}
