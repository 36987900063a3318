"""Controls as callers give them, and what else a step's request says about actors."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from carlad._arguments import ActorLike, VectorLike, actor_id, mismatch, vector
from carlad._connection import Api
from carlad.v1.sensor_pb2 import StepRequest
from carlad.v1.world_pb2 import (
    ControlVehicleRequest,
    ControlWalkerRequest,
    VehicleControl,
    WalkerControl,
)


class _Pedals(Protocol):
    @property
    def throttle(self) -> float: ...
    @property
    def steer(self) -> float: ...
    @property
    def brake(self) -> float: ...


class _Walk(Protocol):
    @property
    def direction(self) -> VectorLike: ...
    @property
    def speed(self) -> float: ...


ControlLike = _Pedals | _Walk


class _Items(Protocol):
    """A mapping whose keys have a narrower type, which `Mapping` does not allow."""

    def items(self) -> Iterable[tuple[ActorLike, ControlLike]]: ...


Controls = Mapping[ActorLike, ControlLike] | _Items
ActorChoice = bool | Iterable[ActorLike]


def message(control: Any) -> VehicleControl | WalkerControl:
    """A dict has the fields of a `VehicleControl`."""
    if isinstance(control, (VehicleControl, WalkerControl)):
        return control
    if isinstance(control, dict):
        return VehicleControl(**control)
    try:
        if hasattr(control, "direction"):
            direction = vector(control.direction)
            return WalkerControl(direction=direction, speed=control.speed, jump=control.jump)
        return VehicleControl(
            throttle=control.throttle,
            steer=control.steer,
            brake=control.brake,
            hand_brake=control.hand_brake,
            reverse=control.reverse,
            manual_gear_shift=control.manual_gear_shift,
            gear=control.gear,
        )
    except AttributeError:
        raise mismatch(control, "a VehicleControl or a WalkerControl, ours or carla's") from None


def send(api: Api, lease: str, actor: ActorLike, given: ControlLike | None) -> None:
    """Applies one control outside a step. None releases a vehicle's pedals."""
    target, control = actor_id(actor), VehicleControl() if given is None else message(given)
    if isinstance(control, VehicleControl):
        api.world.ControlVehicle(
            ControlVehicleRequest(lease=lease, actor_id=target, control=control)
        )
    else:
        api.world.ControlWalker(ControlWalkerRequest(lease=lease, actor_id=target, control=control))


def add_controls(request: StepRequest, controls: Controls | None) -> None:
    """This runs for each step of a loop, so it must stay quick."""
    if controls is None:
        return
    try:
        items = controls.items()
    except AttributeError:
        raise mismatch(controls, "controls by actor, such as {car: control}") from None
    for actor, given in items:
        key = actor if type(actor) is int else actor_id(actor)
        control = message(given)
        if isinstance(control, VehicleControl):
            request.controls[key].CopyFrom(control)
        else:
            request.walker_controls[key].CopyFrom(control)


def choose_actors(request: StepRequest, actors: ActorChoice) -> None:
    if actors is False:
        return
    if isinstance(actors, Iterable):
        request.actor_ids.extend(map(actor_id, actors))
    elif hasattr(actors, "id"):
        raise mismatch(actors, "True or a list of actors")
    else:
        request.include_actors = bool(actors)
