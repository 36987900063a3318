"""`Lease`, the right to use a simulator, and the calls that its holder can make."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

from carlad import (
    _arguments,
    _controls,
    _dataset,
    _log,
    _pictures,
    _recordings,
    _rig_file,
    _roads,
    _specs,
)
from carlad._arguments import ActorLike, PoseLike, VectorLike
from carlad._connection import Api
from carlad._controls import ControlLike
from carlad._errors import CarladError, NotFound, ServerFailed
from carlad._hold import Hold
from carlad._replay import Recorder, Replay
from carlad._rig import Rig
from carlad._stepping import Stepping
from carlad.v1 import capture_pb2, lease_pb2, recording_pb2, replay_pb2, sensor_pb2, world_pb2
from carlad.v1.diagnosis_pb2 import Diagnosis
from carlad.v1.geometry_pb2 import Pose
from carlad.v1.recording_pb2 import Recording
from carlad.v1.roads_pb2 import RoadNetwork
from carlad.v1.world_pb2 import Actor, World


class Lease(Stepping):
    """A simulator to use. It is kept alive until `release`, the end of its `with` block or the
    death of this process; each of them undoes what it changed.

    Give `host`, `port` and `tm_port` to a `carla.Client`. `api` is the daemon that owns the lease,
    and `info` is the lease's state as that daemon last reported it. `warnings` has the server's.
    """

    def __init__(self, api: Api, info: lease_pb2.Lease, *, hold: bool) -> None:
        self.info = info
        self.server = info.server
        self.host = info.endpoint.host
        self.port = info.endpoint.rpc_port
        self.tm_port = info.endpoint.traffic_manager_port
        self.warnings = list(info.warnings)
        self.ros_environment = dict(info.ros.environment)
        self._owns_api = info.daemon_address not in ("", api.address)
        super().__init__(api.peer(info.daemon_address) if self._owns_api else api, info.name)
        self._hold = Hold(self.api, info, self._update) if hold else None

    def release(self) -> None:
        """Ends the lease, and returns when its teardown is done. Safe to repeat."""
        hold, self._hold = self._hold, None
        if hold is None:
            self._loop.close()
            return
        try:
            if self.info.state != lease_pb2.Lease.ENDED:
                request = lease_pb2.ReleaseLeaseRequest(name=self.name)
                self._update(self.api.leases.ReleaseLease(request))
        except NotFound:
            pass  # The daemon has restarted without it.
        finally:
            self._loop.close()
            hold.drop()
            if self._owns_api:
                self.api.close()

    @property
    def failure(self) -> ServerFailed | None:
        """The diagnosis, if the simulator has failed under this lease."""
        if not self.info.HasField("diagnosis"):
            return None
        found = self.info.diagnosis
        lines = [found.summary, found.remedy, *(f"  | {line}" for line in found.evidence)]
        if found.history_entry:
            lines.append(f"Its log: carlad history --log {found.history_entry.split('/')[-1]}")
        cause = Diagnosis.Cause.Name(found.cause)
        return ServerFailed("\n".join(lines), "SERVER_FAILED", {"cause": cause})

    def log(self, tail: int = 0) -> list[str]:
        """The simulator's output, also after a crash: the last `tail` lines, or with 0 all."""
        with self.api.reopened() as api:
            return _log.read(api, self.info, tail)

    def __enter__(self) -> "Lease":
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        try:
            self.release()
        except CarladError:
            # Do not hide the block's own error. The daemon ends the lease by itself.
            if error is None:
                raise
        # Raise the diagnosis, since a `carla.Client` reports a crash only as a timeout.
        if isinstance(error, Exception) and (failure := self.failure):
            raise failure from error

    def world(self) -> World:
        """The map, its spawn points, the settings and the weather."""
        return self.api.world.GetWorld(world_pb2.GetWorldRequest(server=self.server))

    def roads(self) -> RoadNetwork:
        """The map's lanes, marks, junctions and signals."""
        return _roads.read(self.api, self.server)

    def load_map(self, map: str) -> World:
        """Loads a map, which destroys every actor."""
        return self.api.world.LoadMap(world_pb2.LoadMapRequest(lease=self.name, map=map))

    def actors(self, prefix: str = "") -> list[Actor]:
        """The live actors whose blueprint starts with `prefix`, such as `vehicle.`."""
        request = world_pb2.ListActorsRequest(server=self.server, blueprint_prefix=prefix)
        actors: list[Actor] = []
        while True:
            page = self.api.world.ListActors(request)
            actors += page.actors
            if not page.next_page_token:
                return actors
            request.page_token = page.next_page_token

    def spawn(
        self, /, blueprint: str, pose: PoseLike | None = None, **attributes: _specs.Value
    ) -> Actor:
        """Spawns an actor of this lease, by default at the first free spawn point.

        Raises `SpawnPointTaken` if something is in the way.
        """
        request = world_pb2.SpawnActorRequest(
            lease=self.name,
            blueprint=_arguments.text("blueprint", blueprint),
            attributes=_specs.texts(attributes),
            pose=_arguments.pose(pose),
        )
        return self.api.world.SpawnActor(request)

    def destroy(self, actor_id: ActorLike) -> bool:
        """Destroys an actor of this lease with its sensors. False if it was gone already."""
        target = _arguments.actor_id(actor_id)
        request = world_pb2.DestroyActorRequest(lease=self.name, actor_id=target)
        return self.api.world.DestroyActor(request).destroyed

    def control(self, actor_id: ActorLike, control: ControlLike) -> None:
        """Sets a vehicle's or a walker's control, which holds until it is set again."""
        _controls.send(self.api, self.name, actor_id, control)

    def set_pose(
        self,
        actor: ActorLike,
        pose: PoseLike,
        *,
        velocity: VectorLike | None = (0, 0, 0),
        angular_velocity: VectorLike | None = (0, 0, 0),
    ) -> None:
        """Puts an actor somewhere else, by default at rest. It keeps its sensors and its control.

        The velocities are as for `set_velocity`. Nothing checks that the place is free.
        """
        if isinstance(pose, Pose) and not pose.ListFields():
            raise ValueError(
                "this pose is unset, as an actor's is until a frame has shown it; give a spawn "
                "point, a carlad.pose() or the pose of an actor in a bundle"
            )
        self._move(actor, pose, velocity, angular_velocity)

    def set_velocity(
        self,
        actor: ActorLike,
        velocity: VectorLike | None = None,
        angular_velocity: VectorLike | None = None,
    ) -> None:
        """Sets metres and degrees a second in the world's axes, once. None keeps the present one.

        A walker follows only its control.
        """
        self._move(actor, None, velocity, angular_velocity)

    def attach(
        self,
        *sensors: sensor_pb2.SensorSpec | _rig_file.File,
        parent: ActorLike | str | None = None,
    ) -> Rig:
        """Attaches all of the sensors or none. `parent` is an actor's id or role.

        The path of a rig file stands for its sensors.
        """
        rig = _rig_file.rig(self.api, sensors, parent)
        reply = self.api.sensors.AttachRig(sensor_pb2.AttachRigRequest(lease=self.name, rig=rig))
        return Rig(self.api, self.name, reply.sensors, reply.warnings)

    def play(
        self,
        recording: str | Path | Recording,
        *,
        start: float = 0,
        duration: float = 0,
        follow: ActorLike | str | None = None,
        speed: float = 1,
        weather: _specs.WeatherChoice = "",
        substitutes: Mapping[str, str] | None = None,
        refuse_substitutes: bool = False,
        options: replay_pb2.ReplayOptions | None = None,
    ) -> Replay:
        """Clears the scene and plays a file, which is uploaded, or a recording of the store.

        Times are recorded seconds, and `follow` is a recorded id or role. `weather` is a preset
        such as "ClearNoon", or values by name; it lasts until the lease's teardown. `substitutes`
        maps recorded blueprints to the server's, and `refuse_substitutes` allows no others.
        `options` has the rest.
        """
        wanted = replay_pb2.ReplayOptions(
            start_seconds=start,
            duration_seconds=duration,
            follow=_specs.selector(follow),
            time_factor=speed,
            weather=_specs.weather(weather),
            substitutes=substitutes,
            refuse_substitutes=refuse_substitutes,
        )
        wanted.MergeFrom(options or replay_pb2.ReplayOptions())
        name = _recordings.stored(self.api, recording)
        request = replay_pb2.PlayReplayRequest(lease=self.name, recording=name, options=wanted)
        return Replay(self.api, self.name, self.api.replays.PlayReplay(request))

    def record(self, name: str, *, additional_data: bool = False) -> Recorder:
        """Starts to record into the store of the lease's daemon."""
        request = recording_pb2.StartRecorderRequest(
            lease=self.name, recording_id=name, additional_data=additional_data
        )
        return Recorder(self.api, self.name, self.api.recordings.StartRecorder(request))

    def capture(
        self,
        recording: str | Path | Recording,
        sensors: Iterable[sensor_pb2.SensorSpec | _rig_file.File] | _rig_file.File,
        out: str | Path,
        *,
        parent: ActorLike | str | None = None,
        format: Literal["folder", "mcap"] = "folder",
        rate: float = 20,
        start: float = 0,
        duration: float = 0,
        weather: _specs.WeatherChoice = "",
        substitutes: Mapping[str, str] | None = None,
        refuse_substitutes: bool = False,
        live_names: bool = False,
        zstd: bool = False,
        labels: bool = False,
        whole_turns: bool = False,
        pictures: _pictures.Format | None = None,
        quality: int = 0,
        png: Literal["fast", "small"] | None = None,
        resume: bool = False,
        options: capture_pb2.CaptureOptions | None = None,
        on_progress: Callable[[capture_pb2.CaptureProgress], object] | None = None,
    ) -> capture_pb2.CaptureProgress:
        """Replays a recording, and writes every frame of the sensors into the new folder `out`.

        `sensors` may be a rig file, and `parent` is a recorded id or role. The weather and the
        substitutes are as for `play`. MCAP can have the ROS 2 bridge's `live_names`, and `zstd`.
        A folder can have `labels`, "jpeg" `pictures` of a `quality`, and `png` files that are
        "fast" or "small". Any exception leaves a valid part, with which `resume` goes on.
        """
        wanted = capture_pb2.CaptureOptions(
            format=capture_pb2.DatasetFormat.Value(format.upper()),
            rate_hz=rate,
            start_seconds=start,
            duration_seconds=duration,
            weather=_specs.weather(weather),
            substitutes=substitutes,
            refuse_substitutes=refuse_substitutes,
            bag=capture_pb2.BagOptions(live_names=live_names, zstd=zstd),
            labels=labels,
            whole_turns=whole_turns,
            pictures=_pictures.options(pictures, quality),
            png_compression=capture_pb2.PngCompression.Value(
                f"PNG_COMPRESSION_{png or 'unspecified'}".upper()
            ),
        )
        wanted.MergeFrom(options or capture_pb2.CaptureOptions())
        wanted.bag.metadata = wanted.format == capture_pb2.MCAP
        rig = _rig_file.rig(self.api, sensors, parent, wanted.bag)
        with closing(_dataset.Dataset(Path(out), resume)) as dataset:
            wanted.resume_manifest = dataset.earlier_manifest
            request = sensor_pb2.CaptureRequest(
                lease=self.name,
                recording=_recordings.stored(self.api, recording),
                rig=rig,
                options=wanted,
            )
            call = self.api.sensors.Capture(request)
            try:
                return dataset.receive(call, wanted, on_progress)
            finally:
                call.cancel()

    def _move(
        self,
        actor: ActorLike,
        pose: PoseLike | None,
        linear: VectorLike | None,
        angular: VectorLike | None,
    ) -> None:
        request = world_pb2.MoveActorRequest(
            lease=self.name,
            actor_id=_arguments.actor_id(actor),
            pose=_arguments.pose(pose),
            velocity=None if linear is None else _arguments.vector(linear),
            angular_velocity=None if angular is None else _arguments.vector(angular),
        )
        self.api.world.MoveActor(request)

    def _on_crash(self) -> None:
        # The hold reports it too, but on another thread.
        with suppress(CarladError):
            self._update(self.api.leases.GetLease(lease_pb2.GetLeaseRequest(name=self.name)))

    def _update(self, info: lease_pb2.Lease) -> None:
        if self.info.state != lease_pb2.Lease.ENDED:
            self.info = info
