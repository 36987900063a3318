"""Puts bundles together from the daemon's messages."""

from collections.abc import Callable, Iterator
from typing import Any

from carlad._frames import Bundle, Frame, join_pieces
from carlad._memory import Buffers
from carlad._warning import warn
from carlad.v1 import sensor_pb2
from carlad.v1.loop_pb2 import StepLoopResponse


class _Frames(dict[str, Frame]):
    """Periodic frames. A DVS camera's newest can be looked up too, but is not listed twice."""

    def __init__(self, *items: Any) -> None:
        super().__init__(*items)
        self.newest: dict[str, Frame] = {}

    def get(self, sensor_id: str, default: Any = None, /) -> Any:
        return super().get(sensor_id, self.newest.get(sensor_id, default))

    def __missing__(self, sensor_id: str) -> Frame:
        return self.newest[sensor_id]

    def __contains__(self, sensor_id: object) -> bool:
        return super().__contains__(sensor_id) or sensor_id in self.newest


def assemble(head: sensor_pb2.Bundle, next_frame: Callable[[], Frame]) -> Bundle:
    frames, events = _Frames(), []
    for _ in range(head.frame_count):
        frame = next_frame()
        if not frame.is_event:
            frames[frame.sensor_id] = frame
            continue
        events.append(frame)
        if frame.is_image:
            frames.newest[frame.sensor_id] = frame
    for warning in head.warnings:
        warn(warning)
    return Bundle(
        head.number,
        head.time_seconds,
        frames,
        events,
        head.actors[:],
        head.delta_seconds,
        head.traffic_lights[:],
        head.missed_frames,
    )


def from_replies(
    replies: Iterator[sensor_pb2.StepResponse | StepLoopResponse], buffers: Buffers
) -> Iterator[Bundle]:
    for reply in replies:
        yield assemble(reply.bundle, lambda: join_pieces(next(replies).frame, replies, buffers))
