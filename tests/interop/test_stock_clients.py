"""gRPC clients that know nothing of carlad, with their default settings."""

import json
import subprocess

import grpc
import numpy as np
import psutil

import support


def test_grpcurl_starts_plays_and_stops_through_reflection(daemon, real_recordings, official):
    def call(method, **request):
        command = ["grpcurl", "-plaintext", "-d", "@", daemon.address, f"carlad.v1.{method}"]
        return json.loads(subprocess.check_output(command, input=json.dumps(request), text=True))

    server = call("ServerService/StartServer", server_id="sim", spec={"standin": {}})
    assert server["state"] == "READY"
    [stored] = daemon.cli(
        "recording", "upload", str(real_recordings / "v0.9.15-town03-collision.log")
    )

    options = {"follow": {"role": "hero"}, "time_factor": 0.01}
    replay = call(
        "ReplayService/PlayReplay", server="sim", recording=stored["name"], options=options
    )
    assert (replay["state"], replay["map"]) == ("PLAYING", "Town03")
    world = official(server["endpoint"]["rpcPort"]).get_world()
    support.until(
        "the replay's cars are there", lambda: len(world.get_actors().filter("vehicle.*"))
    )

    assert call("ReplayService/StopReplay", name="sim")["state"] == "STOPPED"
    support.until("they are gone", lambda: not len(world.get_actors().filter("vehicle.*")))
    assert call("ServerService/StopServer", name="sim")["state"] == "STOPPED"
    assert not psutil.pid_exists(server["pid"])


def test_grpcurl_shows_the_reason_of_an_error(daemon):
    method = "carlad.v1.ServerService/GetServer"
    command = ["grpcurl", "-plaintext", "-d", '{"name": "nobody"}', daemon.address, method]
    failed = subprocess.run(command, capture_output=True, text=True)
    assert "NotFound" in failed.stderr
    assert '"reason": "SERVER_NOT_FOUND"' in failed.stderr


def test_a_1080p_frame_passes_the_default_receive_limit_in_pieces(daemon, stubs):
    from carlad.v1.sensor_pb2 import StreamSensorsRequest
    from carlad.v1.sensor_pb2_grpc import SensorServiceStub

    daemon.start_standin("sim")
    camera = {
        "blueprint": "sensor.camera.rgb",
        "attributes": {"image_size_x": "1920", "image_size_y": "1080"},
        "pose": {"location": {"z": 2}},
    }
    request = StreamSensorsRequest(server="sim", rig={"sensors": [camera]}, frame_limit=1)
    with grpc.insecure_channel(daemon.address) as channel:
        replies = list(SensorServiceStub(channel).StreamSensors(request))

    [frame] = [reply.frame for reply in replies if reply.HasField("frame")]
    data = frame.data + b"".join(reply.data_piece for reply in replies)
    assert len(data) == frame.data_size > 4 << 20
    pixels = np.frombuffer(data, np.uint8).reshape(1080, 1920, 4)
    sky, ground = pixels[0, 0], pixels[-1, -1]
    assert sky[0] > sky[2] and (sky != ground).any()
