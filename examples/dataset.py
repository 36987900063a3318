"""Turns the start of a recording into a dataset of images and point clouds. Needs no daemon.

    CARLA_TARGET=/opt/carla python examples/dataset.py drive.log out
    python examples/dataset.py --standin out

Without a recording it makes one first.
"""

import argparse
from pathlib import Path

import carlad
from carlad.v1.recording_pb2 import Recording

ROOF = carlad.pose(x=1.5, z=2.4)
RIG = [
    carlad.sensor("sensor.camera.rgb", "front", ROOF, image_size_x=640, image_size_y=360),
    carlad.sensor("sensor.lidar.ray_cast", "lidar", ROOF, range=50, rotation_frequency=10),
]


def record_a_drive(sim: carlad.Lease) -> Recording:
    car = sim.spawn("vehicle.nissan.patrol", role_name="hero")
    with sim.record("drive.log") as recorder:
        for _ in sim.steps(60, {car.id: carlad.VehicleControl(throttle=0.8)}):
            pass
    return recorder.recording


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", nargs="?", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--standin", action="store_true", help="use the stand-in, not CARLA")
    args = parser.parse_args()

    with carlad.local_daemon() as client, client.launch(standin=args.standin) as sim:
        recording = args.recording or record_a_drive(sim)
        done = sim.capture(recording, RIG, args.out, parent="hero", rate=10, duration=1)
    print(f"{done.frame_count} frames, {done.size_bytes / 1e6:.1f} MB in {args.out}")


if __name__ == "__main__":
    main()
