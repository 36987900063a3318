"""Rigs, and their frames as arrays. The scene is known, so the values are checked by geometry."""

import pickle

import numpy as np
import pytest

import carlad
import support
from carlad.v1.sensor_pb2 import ListSensorsRequest

CAR = "vehicle.tesla.model3"
CAR_TAG = 14
EYE = carlad.pose(x=100, y=50, z=1)


def camera(kind, **attributes):
    size = {"image_size_x": 64, "image_size_y": 48}
    return carlad.sensor(f"sensor.camera.{kind}", kind, EYE, **{**size, **attributes})


def test_every_sensor_sees_the_car_ahead_at_its_distance(sim):
    car = sim.spawn(CAR, carlad.pose(x=110, y=50), color="255,0,0")
    distance = 10 - car.bounding_box.extent.x
    sim.attach(
        *map(camera, ["rgb", "depth", "semantic_segmentation", "optical_flow"]),
        carlad.sensor("sensor.lidar.ray_cast", "lidar", EYE, rotation_frequency=20),
        carlad.sensor("sensor.lidar.ray_cast_semantic", "tagged", EYE, rotation_frequency=20),
        carlad.sensor("sensor.other.radar", "radar", EYE, horizontal_fov=2, vertical_fov=2),
        carlad.sensor("sensor.other.imu", "imu", EYE),
        carlad.sensor("sensor.other.gnss", "gnss", EYE),
    )
    bundle = sim.step(actors=True)
    assert {frame.number for frame in bundle.frames.values()} == {bundle.number}
    assert [actor.id for actor in bundle.actors] == [car.id]

    red, green, blue = bundle["rgb"].rgb()[24, 32]
    assert red > max(green, blue)
    assert bundle["rgb"].intrinsics == pytest.approx(
        np.array([[32, 0, 32], [0, 32, 24], [0, 0, 1]])
    )
    assert bundle["depth"].depth()[24, 32] == pytest.approx(distance, abs=0.01)
    assert bundle["semantic_segmentation"].tags()[24, 32] == CAR_TAG
    assert bundle["optical_flow"].array.shape == (48, 64, 2)

    points = bundle["lidar"].array
    assert np.median(points[points[:, 2] > -0.9, 0]) == pytest.approx(distance, abs=0.01)
    on_car = bundle["tagged"].array[bundle["tagged"].array["object_id"] == car.id]
    assert set(on_car["tag"]) == {CAR_TAG}
    assert on_car["xyz"][:, 0].min() == pytest.approx(distance, abs=0.01)
    assert np.median(bundle["radar"].array[:, 3]) == pytest.approx(distance, abs=0.05)
    assert bundle["imu"].imu.acceleration.z == pytest.approx(9.81)
    assert bundle["gnss"].gnss.altitude == pytest.approx(1)

    assert (pickle.loads(pickle.dumps(bundle))["rgb"].array == bundle["rgb"].array).all()
    for wrong in (bundle["rgb"].depth, bundle["lidar"].rgb, lambda: bundle["imu"].array):
        with pytest.raises(TypeError, match="gives no"):
            wrong()


def test_steps_lose_nothing_and_keep_events_apart(sim):
    hero = sim.spawn(CAR, carlad.pose(x=100, y=50), role_name="hero")
    other = sim.spawn(CAR, carlad.pose(x=107, y=50))
    sim.attach(
        carlad.sensor("sensor.other.imu", "imu"),
        carlad.sensor("sensor.other.gnss", "slow", sensor_tick=0.2),
        carlad.sensor("sensor.other.collision", "bumper"),
        carlad.sensor("sensor.camera.dvs", "dvs", carlad.pose(x=2, z=2), image_size_x=64),
        parent="hero",
    )
    bundles = list(sim.steps(30, {hero.id: carlad.VehicleControl(throttle=1)}, delta=0.1))

    assert np.diff([bundle["imu"].number for bundle in bundles]).tolist() == [1] * 29
    assert sum("slow" in bundle for bundle in bundles) == 15
    frames = [frame for bundle in bundles for frame in (*bundle.events, *bundle.frames.values())]
    assert max(f.array["x"].max(initial=0) for f in frames if f.sensor_id == "dvs") == 63
    hits = [e.collision for bundle in bundles for e in bundle.events if e.sensor_id == "bumper"]
    assert {hit.other.id for hit in hits} == {other.id}
    assert list(sim.steps(0)) == []


def test_a_step_beyond_the_engines_limit_warns_and_says_how_far_the_world_moved(sim):
    with pytest.warns(RuntimeWarning, match="simulates 0.4 s"):
        first, second = sim.steps(2, delta=1)
    assert (second.time - first.time, second.delta_seconds) == pytest.approx((1, 0.4))


def test_a_1080p_frame_arrives_whole(sim):
    sim.attach(camera("rgb", image_size_x=1920, image_size_y=1080))
    assert sim.step()["rgb"].array.shape == (1080, 1920, 4)


def test_a_stream_accounts_for_every_frame_and_its_rig_goes_with_the_block(sim):
    with sim.attach(camera("rgb")) as rig:
        frames = list(rig.stream(limit=5))
        assert len(frames) == 5
        assert frames[-1].number - frames[0].number == 4 + sum(f.dropped for f in frames[1:])
        assert next(rig.stream()).sensor_id == "rgb"
    [sensor] = sim.api.sensors.ListSensors(ListSensorsRequest(lease=sim.name)).sensors
    assert sensor.state == sensor.GONE
    support.until("the camera is gone", lambda: not sim.actors("sensor."))


def test_leaving_a_loop_early_gives_the_clock_back(sim):
    for bundle in sim.steps(10**9):
        left_at = bundle.number
        break
    assert sim.step().number > left_at


def test_a_stream_fails_with_the_reason_and_the_rig_closes_quietly(sim):
    with sim.attach(camera("rgb")) as rig, pytest.raises(carlad.LeaseEnded):
        for _ in rig.stream():
            sim.release()
