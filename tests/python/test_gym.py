"""The Gymnasium environment, under Gymnasium's checker and in its vector environments."""

import dataclasses
import os
import signal
import subprocess
import sys

import carla
import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env

import carlad
import support
from carlad.gym import DriveEnv
from carlad.v1.server_pb2 import GetServerRequest

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ID = "carlad.gym:carlad/Drive-v0"
SMALL = {"image_size_x": 32, "image_size_y": 24}
NOSE = carlad.pose(x=3, z=1)
CAMERA = carlad.sensor("sensor.camera.rgb", "front", NOSE, **SMALL)
AHEAD = np.array([0, 1], np.float32)


def kill_simulator(env):
    sim = env.unwrapped.sim
    os.kill(sim.api.servers.GetServer(GetServerRequest(name=sim.server)).pid, signal.SIGKILL)


def active_leases(daemon):
    return [it for it in daemon.cli("lease", "list") if it["state"] != "ENDED"]


def run_script(script):
    subprocess.run([sys.executable, "-c", f"if True:{script}"], check=True, timeout=150)


class Blocked(DriveEnv):
    """A parked car stands 9 m ahead of the first spawn point."""

    def set_up(self):
        self.sim.spawn(support.COMMON_CAR, carlad.pose(9, 1.75))


def test_gymnasiums_checker_passes_without_a_warning(pool):
    sensors = [CAMERA, carlad.sensor("sensor.other.imu"), carlad.sensor("sensor.other.gnss")]
    with gymnasium.make(ID, sensors=sensors, render_mode="rgb_array", render_camera=CAMERA) as made:
        env = made.unwrapped
        # Unlike CARLA, the stand-in repeats itself exactly, so the checker can demand that too.
        env.spec = dataclasses.replace(env.spec, nondeterministic=False)
        check_env(env)
    assert active_leases(pool) == []


def test_a_seed_chooses_the_start_and_nothing_is_respawned(pool):
    with gymnasium.make(ID, render_mode="rgb_array") as env:
        first, info = env.reset(seed=1)
        actors = [actor.id for actor in env.unwrapped.sim.actors()]
        assert first["front"].shape == (120, 160, 3) and env.render().shape == (360, 640, 3)
        for _ in range(5):
            moved, reward, *_ = env.step(np.array([0.5, 1], np.float32))
        assert (moved["motion"][[0, 2]] > 0).all() and 0 < reward < 1

        assert (env.reset(seed=2)[1]["location"] != info["location"]).any()
        again, info_again = env.reset(seed=1)
        assert (info_again["location"] == info["location"]).all()
        assert (again["front"] == first["front"]).all() and not again["motion"].any()
        assert [actor.id for actor in env.unwrapped.sim.actors()] == actors


def test_every_kind_of_sensor_fills_its_space(pool):
    cameras = "rgb normals depth semantic_segmentation instance_segmentation optical_flow dvs"
    others = "lidar.ray_cast lidar.ray_cast_semantic other.radar other.imu other.gnss"
    sensors = [carlad.sensor(f"sensor.camera.{it}", pose=NOSE, **SMALL) for it in cameras.split()]
    sensors += [carlad.sensor(f"sensor.{it}", pose=NOSE, sensor_tick=1) for it in others.split()]
    sensors += [carlad.sensor(f"sensor.other.{it}") for it in ("collision", "obstacle")]
    with Blocked(sensors, frame_skip=4) as env:
        observations = [env.reset(options={"spawn_point": 0})[0]]
        terminated = False
        while not terminated:
            observation, reward, terminated, truncated, info = env.step(AHEAD)
            observations.append(observation)
            assert not truncated and len(observations) < 50
        assert info["collided"] and reward < -90

        # The next episode has nothing of that collision.
        assert not env.reset(options={"pose": carla.Location(-50, 0, 0)})[1]["collided"]
        assert not env.step(AHEAD)[2]

    for observation in observations:
        assert observation in env.observation_space
        assert all(array.flags.writeable for array in observation.values())
    for key in env.observation_space:
        assert len({observation[key].tobytes() for observation in observations}) > 1, key
    assert observations[0]["ray_cast"].shape == (32 * 88, 4)
    assert observations[0]["collision"] == 0 < observations[-1]["collision"]


def test_a_task_is_a_subclass(pool):
    class Sprint(DriveEnv):
        """Other cars stand on all but the last two spawn points."""

        def __init__(self):
            super().__init__([], frame_skip=10, actors=True, traffic_lights=True, map="Town03")
            self.action_space = gymnasium.spaces.Discrete(2)

        def set_up(self):
            self.sim.set_pose(self.car, carlad.pose(-100))
            for point in self.spawn_points[:-2]:
                self.sim.spawn(support.COMMON_CAR, point)

        def control(self, action):
            return carla.VehicleControl(throttle=action)

        def reward(self, bundle):
            return len(bundle.actors) + len(bundle.traffic_lights) / 10

        def terminated(self, bundle):
            return self.motion()[0] > 0.6

    with Sprint() as env:
        starts = {tuple(env.reset(seed=seed)[1]["location"][:2]) for seed in range(6)}
        assert starts == {(160, -5.25), (180, -5.25)} and env.sim.world().map == "Town03"
        assert env.step(0)[1:3] == (pytest.approx(10 * 39.4), False)
        assert env.step(1)[1:3] == (pytest.approx(3 * 39.4), True)


def test_a_killed_simulator_truncates_the_episode(pool):
    with gymnasium.make(ID, sensors=[CAMERA]) as env:
        start, _ = env.reset(seed=3)
        last = env.step(AHEAD)[0]
        kill_simulator(env)
        observation, reward, terminated, truncated, info = env.step(AHEAD)
        assert (reward, terminated, truncated) == (0, False, True)
        assert info["reason"] and info["failure"]
        assert (observation["front"] == last["front"]).all()
        with pytest.raises(ResetNeeded):
            env.step(AHEAD)

        for _ in range(2):
            assert (env.reset(seed=3)[0]["front"] == start["front"]).all()
            assert not env.step(AHEAD)[3]
            # This one is first noticed by the reset.
            kill_simulator(env)


def test_a_lost_car_truncates_the_episode(daemon):
    with DriveEnv([], address=daemon.address, lease=lambda it: it.launch(standin=True)) as env:
        env.reset()
        env.sim.destroy(env.car)
        *_, truncated, info = env.step(AHEAD)
        assert truncated and str(env.car.id) in info["failure"]
        env.reset()
        assert not env.step(AHEAD)[3] and len(active_leases(daemon)) == 1


def test_a_vector_environment_outlives_one_simulator(pool):
    envs = gymnasium.make_vec(ID, 2, "sync", sensors=[CAMERA])
    try:
        assert envs.reset(seed=0)[0]["front"].shape == (2, 24, 32, 3)
        kill_simulator(envs.envs[1])
        *_, truncated, info = envs.step(np.stack([AHEAD, AHEAD]))
        assert list(truncated) == list(info["_failure"]) == [False, True]
        for _ in range(2):
            observation, _, _, truncated, _ = envs.step(np.stack([AHEAD, AHEAD]))
        assert not truncated.any() and (observation["motion"][:, 0] > 0).all()
    finally:
        envs.close()


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_worker_processes_lease_for_themselves(context):
    run_script(f"""
        import gymnasium, numpy, carlad
        with carlad.local_daemon("[[pools]]\\nstandin = true\\nsize = 2") as client:
            camera = carlad.sensor("sensor.camera.depth", image_size_x=16, image_size_y=8)
            envs = gymnasium.make_vec(
                {ID!r}, 2, "async", {{"context": {context!r}}},
                sensors=[camera], address=client.api.address, max_episode_steps=3,
            )
            envs.reset(seed=0)
            steps = [envs.step(numpy.array([[0, 1], [0, 0]])) for _ in range(5)]
            envs.close()
        assert [bool(step[3].all()) for step in steps] == [False, False, True, False, False]
        assert steps[-1][0] in envs.observation_space
        assert list(steps[-1][0]["motion"][:, 0] > 0) == [True, False]
    """)


def test_only_this_module_needs_gymnasium():
    run_script("""
        import sys, pytest
        sys.modules["gymnasium"] = None
        import carlad
        with pytest.raises(ModuleNotFoundError, match="with its extra"):
            import carlad.gym
    """)


def test_bad_arguments_are_refused_without_a_simulator():
    for arguments, message in [
        ({"sensors": [CAMERA, CAMERA]}, "'front' is taken"),
        ({"sensors": [carlad.sensor("sensor.other.lane_invasion")]}, "no space"),
        ({"sensors": [carlad.sensor("sensor.camera.rgb", image_size_x="wide")]}, "image_size_x"),
        ({"delta": 1}, "delta is 1"),
        ({"frame_skip": 0}, "frame_skip is 0"),
        ({"render_mode": "human"}, "render_mode"),
    ]:
        with pytest.raises(ValueError, match=message):
            DriveEnv(**arguments)
    with DriveEnv() as env, pytest.raises(carlad.DaemonUnreachable):
        env.reset()


def test_a_fault_of_the_caller_is_raised_and_leaks_no_lease(pool):
    with pytest.raises(carlad.NotFound, match=r"vehicle.nissan"):
        DriveEnv(vehicle="vehicle.nissan.petrol").reset()
    assert active_leases(pool) == []
    with DriveEnv([]) as env:
        env.reset()
        lease = env.sim.name
        with pytest.raises(ValueError, match="two numbers"):
            env.step([0, np.nan])
        with pytest.raises(ValueError, match="from 0 to 39"):
            env.reset(options={"spawn_point": 40})
        env.reset()
        assert env.sim.name == lease
