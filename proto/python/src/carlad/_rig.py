"""Sensors that were attached together."""

from collections import Counter
from collections.abc import Iterable, Iterator

from carlad import _pictures
from carlad._cleanup import Closing
from carlad._connection import Api
from carlad._frames import Frame, join_pieces
from carlad._memory import Buffers
from carlad.v1 import sensor_pb2


class Rig(Closing):
    """Attached sensors, which `close`, the end of its `with` block or the lease's end destroys.

    `sensors` describes them by ID, and `dropped` counts the frames that live streams lost of each.
    `warnings` says what may be wrong with their data.
    """

    def __init__(
        self,
        api: Api,
        lease: str,
        sensors: Iterable[sensor_pb2.Sensor],
        warnings: Iterable[str] = (),
    ) -> None:
        self._api = api
        self._lease = lease
        self.sensors = {sensor.spec.id: sensor for sensor in sensors}
        self.warnings = list(warnings)
        self.dropped: Counter[str] = Counter()

    def stream(
        self,
        limit: int | None = None,
        *,
        pictures: _pictures.Format | None = None,
        quality: int = 0,
    ) -> Iterator[Frame]:
        """Yields frames as they come, up to `limit` of each periodic sensor.

        A slow loop loses frames and never slows the world; `Lease.steps` does the opposite.
        `pictures` and `quality` are as for `Lease.step`.
        """
        if limit == 0:
            return
        request = sensor_pb2.StreamSensorsRequest(
            lease=self._lease,
            sensor_ids=self.sensors,
            frame_limit=limit or 0,
            pictures=_pictures.options(pictures, quality),
        )
        replies, buffers = self._api.sensors.StreamSensors(request), Buffers()
        for reply in replies:
            if reply.HasField("frame"):
                self.dropped[reply.frame.sensor_id] += reply.frame.dropped
                yield join_pieces(reply.frame, replies, buffers)
            elif reply.HasField("ended"):
                self.dropped[reply.ended.sensor_id] += reply.ended.dropped

    def _close(self) -> None:
        for sensor in self.sensors.values():
            self._api.sensors.DestroySensor(sensor_pb2.DestroySensorRequest(name=sensor.name))
