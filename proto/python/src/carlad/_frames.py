"""Sensor data as numpy arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from carlad import _pictures
from carlad._memory import Buffers
from carlad.v1 import frame_pb2
from carlad.v1.frame_pb2 import Image, PointCloud
from carlad.v1.world_pb2 import Actor

_DVS_EVENT = np.dtype([("x", "<u2"), ("y", "<u2"), ("t", "<i8"), ("polarity", "?")])
_SEMANTIC_POINT = np.dtype(
    [("xyz", "<f4", (3,)), ("cos_incidence", "<f4"), ("object_id", "<u4"), ("tag", "<u4")]
)
_FAR_PLANE_METRES = 1000


class Frame:
    """One measurement of one sensor.

    `time` is in simulated seconds and `pose` is in the world. `dropped` counts the frames of this
    sensor that a live stream lost just before this one. `message` has every other field.
    """

    def __init__(self, message: frame_pb2.Frame, data: NDArray[np.uint8] | None = None) -> None:
        """`data` takes the place of the message's, and is not copied."""
        self._head = message
        self._data = data
        self.sensor_id = message.sensor_id
        self.number = message.number
        self.time = message.time_seconds
        self.pose = message.pose
        self.dropped = message.dropped

    def __repr__(self) -> str:
        return f"<Frame {self.number} of {self.sensor_id}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Frame, (self.message,)

    @cached_property
    def message(self) -> frame_pb2.Frame:
        if self._data is None:
            return self._head
        whole = frame_pb2.Frame(data=self._data.tobytes())
        whole.MergeFrom(self._head)
        return whole

    @property
    def is_event(self) -> bool:
        """True for a collision, obstacle or DVS sensor, which sends only when something happens."""
        # An older daemon does not say.
        return self._head.event or self._kind in ("collision", "obstacle")

    @property
    def is_image(self) -> bool:
        return self._kind == "image"

    @cached_property
    def array(self) -> NDArray[Any]:
        """The data of a camera, lidar or radar as CARLA lays it out. It is read-only.

        Cameras give (height, width, 4) BGRA bytes, optical flow (height, width, 2) floats, a lidar
        rows of x, y, z and intensity, and a radar rows of velocity, azimuth, altitude and depth.
        DVS events and semantic lidar points are structured arrays.
        """
        self._require("packed data", "image", "point_cloud", "radar")
        image = self._head.image
        data = self._head.data if self._data is None else self._data.data.toreadonly()
        if not self.is_image:
            if self._head.point_cloud.encoding == PointCloud.XYZ_SEMANTIC:
                return np.frombuffer(data, _SEMANTIC_POINT)
            return np.frombuffer(data, "<f4").reshape(-1, 4)
        if image.encoding == Image.DVS_EVENTS:
            return np.frombuffer(data, _DVS_EVENT)
        if image.format:
            data = _pictures.bgra(data)
        channel = "<f4" if image.encoding == Image.OPTICAL_FLOW else "u1"
        return np.frombuffer(data, channel).reshape(image.height, image.width, -1)

    def rgb(self) -> NDArray[np.uint8]:
        """A new (height, width, 3) array of red, green and blue."""
        pixels = self._pixels("colours", Image.BGRA8, Image.NORMALS)
        return np.stack([pixels[..., 2], pixels[..., 1], pixels[..., 0]], axis=-1)

    def depth(self) -> NDArray[np.float32]:
        """Metres along a depth camera's axis, as (height, width)."""
        # Read as one big-endian number, B G R A is the 24-bit code and a byte of alpha.
        codes = self._pixels("depth", Image.DEPTH).view(">u4")[..., 0] >> 8
        metres: NDArray[np.float32] = codes.astype(np.float32)
        metres *= _FAR_PLANE_METRES / (2**24 - 1)
        return metres

    def tags(self) -> NDArray[np.uint8]:
        """The semantic tag of each pixel of a segmentation camera, as (height, width)."""
        return self._pixels("tags", Image.SEMANTIC, Image.INSTANCE)[..., 2]

    @property
    def intrinsics(self) -> NDArray[np.float64]:
        """A camera's 3 by 3 pinhole matrix. A fisheye camera has none."""
        self._require("intrinsics", "image")
        if not self._head.image.HasField("intrinsics"):
            raise TypeError(f"{self.sensor_id} is a fisheye, which has no intrinsics")
        lens = self._head.image.intrinsics
        return np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])

    @property
    def imu(self) -> frame_pb2.Imu:
        self._require("IMU values", "imu")
        return self._head.imu

    @property
    def gnss(self) -> frame_pb2.Gnss:
        self._require("position fix", "gnss")
        return self._head.gnss

    @property
    def collision(self) -> frame_pb2.Collision:
        self._require("collision", "collision")
        return self._head.collision

    @property
    def obstacle(self) -> frame_pb2.Obstacle:
        self._require("obstacle", "obstacle")
        return self._head.obstacle

    @property
    def _kind(self) -> str | None:
        return self._head.WhichOneof("measurement")

    def _require(self, wanted: str, *kinds: str) -> None:
        if self._kind not in kinds:
            raise TypeError(f"{self.sensor_id!r} gives no {wanted}, as its frames are {self._kind}")

    def _pixels(self, wanted: str, *encodings: "Image.Encoding.ValueType") -> NDArray[np.uint8]:
        self._require(wanted, "image")
        if self._head.image.encoding not in encodings:
            kind = Image.Encoding.Name(self._head.image.encoding)
            raise TypeError(f"{self.sensor_id!r} gives no {wanted}, as its images are {kind}")
        return self.array


@dataclass(frozen=True)
class Bundle:
    """One step of the world. `bundle["front"]` is short for `bundle.frames["front"]`.

    `frames` has each periodic sensor that was due, by ID. `events` has the collisions, obstacles
    and DVS frames that have arrived, each with its own frame number. A DVS camera's ID also gives
    its newest frame. `delta_seconds` is how far this step moved the world: the engine keeps it
    within 0.0005 to 0.4, whatever `time` advanced by. `missed_frames` counts the frames that
    someone else ran since the last step.
    """

    number: int
    time: float
    frames: dict[str, Frame]
    events: list[Frame]
    actors: Sequence[Actor]
    delta_seconds: float = 0.0
    traffic_lights: Sequence[Actor] = ()
    missed_frames: int = 0

    def __getitem__(self, sensor_id: str) -> Frame:
        return self.frames[sensor_id]

    def __contains__(self, sensor_id: str) -> bool:
        return sensor_id in self.frames

    def __iter__(self) -> Iterator[str]:
        return iter(self.frames)


def join_pieces(head: frame_pb2.Frame, replies: Iterator[Any], buffers: Buffers) -> Frame:
    """Takes the rest of a frame's data from the replies that follow it."""
    piece = head.data
    if len(piece) == head.data_size:
        return Frame(head)
    head.ClearField("data")
    data, filled = buffers.array(head.data_size), 0
    while True:
        data.data[filled : filled + len(piece)] = piece
        filled += len(piece)
        if filled == len(data):
            return Frame(head, data)
        piece = next(replies).data_piece
