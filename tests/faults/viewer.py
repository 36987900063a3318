"""A viewer of SERVER: it watches the fleet and the world, and previews the sensors that it finds.

With `guest`, it first leases SERVER, and has `carlad sensor stream` use that lease.
Exits with 1 if a call fails with one of carlad's errors, and with 2 if it gets wrong data.
"""

import os
import subprocess
import sys
import time
import traceback

import grpc

import carlad
from carlad.v1 import view_pb2
from carlad.v1.sensor_pb2 import ListSensorsRequest, Sensor

SECONDS = 1.0


def watch(client: carlad.Client, server: str) -> None:
    views, known, episode = client.api.views, set[int](), 0
    fleet = views.WatchFleet(view_pb2.WatchFleetRequest(frame_rates=True))
    assert f"servers/{server}" in (entry.server.name for entry in next(fleet).servers)
    end = time.monotonic() + SECONDS
    # A world that stands still sends nothing, so the deadline ends the watch.
    for update in views.WatchWorld(view_pb2.WatchWorldRequest(server=server), timeout=3 * SECONDS):
        known = known if update.episode_id == episode else set()
        assert known >= {*update.removed, *(state.id for state in update.changed)}
        known = known - set(update.removed) | {actor.id for actor in update.added}
        episode = update.episode_id
        for sensor in update.sensors[:2]:
            preview = views.GetPreview(view_pb2.GetPreviewRequest(name=sensor.name))
            assert not preview.frame.HasField("image") or preview.jpeg.startswith(b"\xff\xd8")
        if time.monotonic() > end:
            return


def host_a_guest(client: carlad.Client, server: str) -> int:
    with client.lease_server(server) as sim:
        sim.spawn("vehicle.nissan.patrol")
        stream = ["sensor", "stream", server, "--lease", sim.name, "--sync", "--frames", "30"]
        command = [os.environ["CARLAD"], *stream, "--blueprint", "sensor.other.imu"]
        if status := subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
            return status
        left = client.api.sensors.ListSensors(ListSensorsRequest(lease=sim.name)).sensors
        assert all(sensor.state == Sensor.GONE for sensor in left)
    return 0


def main() -> int:
    print("started", flush=True)
    try:
        with carlad.Client() as client:
            if sys.argv[2:] == ["guest"]:
                return host_a_guest(client, sys.argv[1])
            watch(client, sys.argv[1])
    except Exception as error:
        traceback.print_exc()
        return 1 if isinstance(error.__cause__ or error, carlad.CarladError | grpc.RpcError) else 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
