"""Calls that mypy must accept, and some that it must refuse. It is checked, and never run."""

from dataclasses import dataclass

import carlad


@dataclass(frozen=True)
class OfficialActor:
    id: int


@dataclass
class OfficialVector:
    x: float
    y: float
    z: float


def accepted(sim: carlad.Lease, theirs: OfficialActor) -> None:
    car, drive = sim.spawn("vehicle.nissan.patrol"), carlad.VehicleControl(throttle=1)
    by_id = {car.id: drive}
    by_actor = {car: drive}
    sim.step(by_id)
    sim.step(by_actor, actors=[car, theirs, 7])
    sim.step({car: drive, theirs: carlad.WalkerControl(speed=1), 7: drive})
    sim.attach(carlad.sensor("sensor.other.imu", pose=OfficialVector(0, 0, 1)), parent=theirs)
    sim.set_pose(car, carlad.pose(1), velocity=OfficialVector(1, 0, 0), angular_velocity=(0, 0, 1))


def refused(sim: carlad.Lease) -> None:
    sim.destroy("hero")  # type: ignore[arg-type]
    sim.control(7, carlad.pose())  # type: ignore[arg-type]
    sim.set_pose(7, carlad.VehicleControl())  # type: ignore[arg-type]
