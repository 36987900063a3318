"""`DriveEnv`: one car with its sensors, on a leased simulator."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from carlad._arguments import PoseLike
from carlad._client import Client
from carlad._connection import Credentials
from carlad._controls import ControlLike
from carlad._errors import CarladError, InvalidRequest, NotFound, SpawnPointTaken
from carlad._frames import Bundle, Frame
from carlad._lease import Lease
from carlad._specs import pose, sensor
from carlad.gym._clearance import is_in_the_way
from carlad.gym._lease_source import LeaseSource
from carlad.gym._observers import Array, observers, unbounded
from carlad.v1.geometry_pb2 import Pose
from carlad.v1.sensor_pb2 import SensorSpec
from carlad.v1.world_pb2 import Actor, VehicleControl

_FRONT_CAMERA = sensor(
    "sensor.camera.rgb", "front", pose(x=2.5, z=1.5), image_size_x=160, image_size_y=120
)
_CHASE_CAMERA = sensor(
    "sensor.camera.rgb", "", pose(x=-8, z=4, pitch=-15), image_size_x=640, image_size_y=360
)
_MOTION, _COLLISIONS, _RENDER = "motion", "carlad-collisions", "carlad-render"
_BRAKE = VehicleControl(brake=1)
_COLLISION_PENALTY = 100
# An IMU takes its acceleration from its last three places, so it reads a teleport for two frames.
_LEAST_SETTLE_FRAMES = 3
_RESET_ATTEMPTS = 3


class DriveEnv(gymnasium.Env[Any, Any]):
    """Drives one car. The task is to hold `target_speed` without a collision.

    For another, override `reward`, `terminated`, `observe`, `control`, `start_pose` or `set_up`.
    They can use `sim`, the lease; `car`, as of the latest frame; and the map's `spawn_points`.

    The first `reset` leases a simulator of `pool`, or calls `lease` for one. If the simulator
    fails, the episode is truncated with `info["failure"]`, and the next `reset` leases another.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(
        self,
        sensors: Iterable[SensorSpec] = (_FRONT_CAMERA,),
        *,
        vehicle: str = "vehicle.nissan.patrol",
        map: str | None = None,
        delta: float = 0.05,
        frame_skip: int = 1,
        settle_seconds: float = 0.5,
        target_speed: float = 8,
        actors: bool = False,
        traffic_lights: bool = False,
        render_mode: str | None = None,
        render_camera: SensorSpec = _CHASE_CAMERA,
        pool: str = "",
        timeout: float | None = 600,
        lease: Callable[[Client], Lease] | None = None,
        address: str | None = None,
        credentials: Credentials | None = None,
    ) -> None:
        for name, value, is_valid, wanted in (
            ("delta", delta, 0.0005 <= delta <= 0.4, "seconds from 0.0005 to 0.4"),
            ("frame_skip", frame_skip, frame_skip >= 1 and frame_skip % 1 == 0, "1 or more frames"),
            ("settle_seconds", settle_seconds, 0 <= settle_seconds < math.inf, "0 or more seconds"),
            ("target_speed", target_speed, target_speed > 0, "metres a second, over 0"),
            ("render_mode", render_mode, render_mode in (None, "rgb_array"), "'rgb_array' or None"),
        ):
            if not is_valid:
                raise ValueError(f"{name} is {value!r}; give {wanted}")
        self._observers = observers(sensors, delta, {_MOTION, _COLLISIONS, _RENDER})
        self.observation_space = spaces.Dict(
            {_MOTION: unbounded(3), **{it.spec.id: it.space for it in self._observers}}
        )
        self.action_space = spaces.Box(-1, 1, (2,), np.float32)
        self.render_mode = render_mode
        self.metadata = {**self.metadata, "render_fps": 1 / (delta * frame_skip)}
        self.target_speed = target_speed
        self.car = Actor()
        self.spawn_points: list[Pose] = []

        self._specs = [it.spec for it in self._observers]
        self._specs.append(sensor("sensor.other.collision", _COLLISIONS))
        if render_mode is not None:
            self._specs.append(deepcopy(render_camera))
            self._specs[-1].id = _RENDER
            self._specs[-1].attributes.pop("sensor_tick", None)
        self._vehicle, self._map = vehicle, map
        self._delta, self._frame_skip = delta, int(frame_skip)
        self._settle_frames = max(round(settle_seconds / delta), _LEAST_SETTLE_FRAMES)
        self._all_actors, self._traffic_lights = actors, traffic_lights
        acquire = lease or (lambda client: client.lease(pool, timeout=timeout))
        self._source = LeaseSource(address, credentials, acquire)
        # Whether the lease has the car and its sensors, and has not failed since.
        self._is_ready = False
        # The number of the frame that the last reset observed.
        self._first_frame = 0
        self._observation: Any = None
        self._picture: Frame | None = None

    @property
    def sim(self) -> Lease:
        if self._source.lease is None:
            raise ResetNeeded("there is no simulator before the first reset")
        return self._source.lease

    def set_up(self) -> None:
        """Called for each new lease once it has the car, such as to add traffic."""

    def start_pose(self, options: dict[str, Any], others: list[Actor]) -> PoseLike:
        """`options["pose"]`, the spawn point of index `options["spawn_point"]`, or a random one
        that none of the other vehicles and walkers blocks."""
        if "pose" in options:
            given: PoseLike = options["pose"]
            return given
        if "spawn_point" in options:
            index, count = options["spawn_point"], len(self.spawn_points)
            if index not in range(count):
                raise ValueError(f"spawn_point is {index!r}; give an index from 0 to {count - 1}")
            return self.spawn_points[int(index)]
        for index in self.np_random.permutation(len(self.spawn_points)):
            point = self.spawn_points[int(index)]
            if not any(is_in_the_way(other, self.car, point) for other in others):
                return point
        raise SpawnPointTaken("no spawn point is free; give reset a pose", "SPAWN_POINT_TAKEN")

    def control(self, action: Any) -> ControlLike:
        """An action is the steering, and the throttle or, below 0, the brake."""
        numbers = np.asarray(action, float)
        if numbers.shape != (2,) or np.isnan(numbers).any():
            raise ValueError(f"the action is {action!r}; give two numbers from -1 to 1")
        steer, pedal = numbers.clip(-1, 1).tolist()
        return VehicleControl(steer=steer, throttle=max(pedal, 0), brake=max(-pedal, 0))

    def observe(self, bundle: Bundle) -> Any:
        """New arrays from a step's last bundle, which has the events of its skipped frames too."""
        observation: dict[str, Array] = {_MOTION: np.array(self.motion(), np.float32)}
        frames = [*bundle.frames.values(), *bundle.events]
        for it in self._observers:
            observation[it.spec.id] = it.read([f for f in frames if f.sensor_id == it.spec.id])
        return observation

    def reward(self, bundle: Bundle) -> float:
        """For one frame: 1 at the target speed and 0 at rest, less 100 for a collision."""
        error = abs(self.motion()[0] - self.target_speed) / self.target_speed
        return 1 - error - _COLLISION_PENALTY * self.collided(bundle)

    def terminated(self, bundle: Bundle) -> bool:
        """Asked after each frame."""
        return self.collided(bundle)

    def collided(self, bundle: Bundle) -> bool:
        return any(event.sensor_id == _COLLISIONS for event in bundle.events)

    def motion(self) -> tuple[float, float, float]:
        """The car's metres a second forwards and to the right, and its degrees a second of yaw."""
        velocity, yaw = self.car.velocity, math.radians(self.car.pose.rotation.yaw)
        forward = velocity.x * math.cos(yaw) + velocity.y * math.sin(yaw)
        right = velocity.y * math.cos(yaw) - velocity.x * math.sin(yaw)
        return forward, right, self.car.angular_velocity.z

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        random_state = self.np_random.bit_generator.state
        attempts_left = _RESET_ATTEMPTS
        while True:
            was_ready = self._is_ready
            try:
                return self._observed(self._start_episode(options or {}))
            except Exception as error:
                is_lost = self._source.is_lost_by(error) or (was_ready and _ends_episode(error))
                if is_lost or not self._is_ready:
                    self._is_ready = False
                    self._source.release()
                attempts_left -= 1
                if not (is_lost and attempts_left):
                    raise
            self.np_random.bit_generator.state = random_state

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._is_ready or self._observation is None:
            raise ResetNeeded("call reset before the first step, and after a failure")
        control: ControlLike | None = self.control(action)
        reward, events = 0.0, []
        for _ in range(self._frame_skip):
            try:
                bundle = self._advance(control, self._all_actors)
            except CarladError as error:
                if not _ends_episode(error):
                    raise
                self._is_ready = False
                failure = self.sim.failure or error
                info = {**self._info(False), "failure": str(failure), "reason": failure.reason}
                return deepcopy(self._observation), reward, False, True, info
            control = None
            events += bundle.events
            reward += float(self.reward(bundle))
            if terminated := bool(self.terminated(bundle)):
                break
        observation, info = self._observed(replace(bundle, events=events))
        return observation, reward, terminated, False, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if self._picture is None:
            raise ResetNeeded("call reset before render")
        return self._picture.rgb()

    def close(self) -> None:
        """Releases the simulator. A later `reset` leases another."""
        self._is_ready = False
        self._source.close()

    def _start_episode(self, options: dict[str, Any]) -> Bundle:
        self._observation = None
        if not self._is_ready:
            self._prepare(self._source.replace())
            self._is_ready = True
        # Only a frame says where the others are.
        others = [it for it in self._advance(_BRAKE, True).actors if it.id != self.car.id]
        self.sim.set_pose(self.car, self.start_pose(options, others))
        # A spawn point is above the ground, so the car first drops onto its wheels.
        deque(self.sim.steps(self._settle_frames - 1, delta=self._delta), maxlen=0)
        bundle = self._advance(None, self._all_actors)
        self._first_frame = bundle.number
        return replace(bundle, events=[it for it in bundle.events if it.number == bundle.number])

    def _prepare(self, sim: Lease) -> None:
        world = sim.world()
        if self._map is not None and world.map != self._map:
            world = sim.load_map(self._map)
        self.spawn_points = list(world.spawn_points)
        self._first_frame = 0
        # Large maps load their tiles around the hero.
        self.car = sim.spawn(self._vehicle, role_name="hero")
        sim.attach(*self._specs, parent=self.car)
        self.set_up()

    def _advance(self, control: ControlLike | None, all_actors: bool) -> Bundle:
        car = self.car.id
        bundle = self.sim.step(
            None if control is None else {car: control},
            delta=self._delta,
            actors=all_actors or [car],
            traffic_lights=self._traffic_lights,
        )
        seen = next((actor for actor in bundle.actors if actor.id == car), None)
        if seen is None:
            raise NotFound("the car is no longer in the world", "ACTOR_NOT_FOUND")
        self.car = seen
        # An event can arrive late, and so belong to the episode before.
        bundle.events[:] = [it for it in bundle.events if it.number > self._first_frame]
        return bundle

    def _observed(self, bundle: Bundle) -> tuple[Any, dict[str, Any]]:
        self._picture = bundle.frames.get(_RENDER)
        self._observation = self.observe(bundle)
        return self._observation, self._info(self.collided(bundle))

    def _info(self, collided: bool) -> dict[str, Any]:
        at = self.car.pose.location
        return {
            "location": np.array([at.x, at.y, at.z]),
            "yaw": self.car.pose.rotation.yaw,
            "speed": self.motion()[0],
            "collided": collided,
        }


def _ends_episode(error: Exception) -> bool:
    """Whether a lease that has worked can no longer be used. The others are the caller's faults."""
    return isinstance(error, CarladError) and not isinstance(
        error, InvalidRequest | SpawnPointTaken
    )
