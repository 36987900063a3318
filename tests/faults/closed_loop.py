"""A client that drives in a closed loop on SERVER, and keeps some of its pictures.

Exits with 1 if a call fails with one of carlad's errors, and with 2 if it gets wrong data.
"""

import sys
import traceback
from contextlib import ExitStack

import numpy as np

import carlad

STEPS = 150
SIZE = {"image_size_x": 96, "image_size_y": 64}


def drive(sim: carlad.Lease) -> None:
    car = sim.spawn("vehicle.nissan.patrol")
    sim.attach(carlad.sensor("sensor.camera.rgb", "eye", carlad.pose(z=3), **SIZE), parent=car.id)
    last = None
    with ExitStack() as at_the_end:
        for index in range(STEPS):
            bundle = sim.step({car.id: carlad.VehicleControl(throttle=1)})
            assert bundle["eye"].number == bundle.number
            assert last is None or bundle.number > last + bundle.missed_frames
            last, picture = bundle.number, bundle["eye"].array
            if index % 10 == 0:
                at_the_end.callback(np.testing.assert_array_equal, picture, picture.copy())


def main() -> int:
    print("started", flush=True)
    try:
        with carlad.Client() as client, client.lease_server(sys.argv[1]) as sim:
            drive(sim)
    except Exception as error:
        traceback.print_exc()
        # The lease's block replaces any error with the diagnosis of a crash.
        first = error.__cause__ or error
        return 1 if isinstance(first, carlad.CarladError) else 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
