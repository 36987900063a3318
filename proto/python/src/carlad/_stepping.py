"""The calls of a `Lease` that give bundles."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from carlad import _bundles, _controls, _pictures
from carlad._arguments import whole_number
from carlad._connection import Api
from carlad._controls import ActorChoice, Controls
from carlad._errors import ServerFailed
from carlad._frames import Bundle
from carlad._loop import Loop
from carlad._memory import Buffers
from carlad.v1.sensor_pb2 import StepRequest


class Stepping(ABC):
    """`ticks_traffic` is whether each step also ticks a Traffic Manager on the lease's port."""

    def __init__(self, api: Api, name: str) -> None:
        self.api = api
        self.name = name
        self.ticks_traffic = True
        self._loop = Loop(api, name)

    @property
    def transport(self) -> str:
        """What carries `step`: "shared-memory", "tcp" or "grpc". Empty before the first."""
        return self._loop.transport

    def step(
        self,
        controls: Controls | None = None,
        *,
        delta: float = 0,
        actors: ActorChoice = False,
        traffic_lights: bool = False,
        pictures: _pictures.Format | None = None,
        quality: int = 0,
    ) -> Bundle:
        """Advances the world by one frame, and gives the frames of this lease's sensors.

        The world stays synchronous until the lease ends. `controls` apply first, by vehicle or
        walker. `delta` is the simulated seconds of a frame; 0 keeps the world's, or is 0.05.
        `actors` fills in `Bundle.actors`: True with every vehicle and walker, a list with only
        those. `traffic_lights` fills in `Bundle.traffic_lights`. `pictures` has the daemon compress
        them for a slow link, and `quality` is a JPEG's, from 1 to 100.
        """
        request = self._request(actors, traffic_lights, pictures, quality)
        request.fixed_delta_seconds = delta
        _controls.add_controls(request, controls)
        return self._one(request)

    def steps(
        self,
        count: int,
        controls: Controls | None = None,
        *,
        delta: float = 0,
        actors: ActorChoice = False,
        traffic_lights: bool = False,
        pictures: _pictures.Format | None = None,
        quality: int = 0,
    ) -> Iterator[Bundle]:
        """Like `step`, for `count` frames. The world may run ahead of the loop."""
        if count == 0:
            return iter(())
        request = self._request(actors, traffic_lights, pictures, quality)
        request.count, request.fixed_delta_seconds = whole_number("count", count), delta
        _controls.add_controls(request, controls)
        return self._each(_bundles.from_replies(self.api.sensors.Step(request), Buffers()))

    def bundle(
        self,
        frame: int,
        *,
        actors: ActorChoice = False,
        traffic_lights: bool = False,
        pictures: _pictures.Format | None = None,
        quality: int = 0,
    ) -> Bundle:
        """The bundle of a frame that the caller has just ticked: `sim.bundle(world.tick())`."""
        request = self._request(actors, traffic_lights, pictures, quality)
        request.ticked_frame = whole_number("frame", frame, least=1)
        return self._one(request)

    @abstractmethod
    def _on_crash(self) -> None: ...

    def _request(
        self, actors: ActorChoice, lights: bool, pictures: _pictures.Format | None, quality: int
    ) -> StepRequest:
        request = StepRequest(
            lease=self.name,
            include_traffic_lights=lights,
            skip_traffic_manager=not self.ticks_traffic,
            pictures=_pictures.options(pictures, quality),
        )
        _controls.choose_actors(request, actors)
        return request

    def _one(self, request: StepRequest) -> Bundle:
        try:
            return self._loop.step(request)
        except ServerFailed:
            self._on_crash()
            raise

    def _each(self, bundles: Iterator[Bundle]) -> Iterator[Bundle]:
        try:
            yield from bundles
        except ServerFailed:
            self._on_crash()
            raise
