"""`Lease.step` on each of its transports."""

import dataclasses
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import carla
import numpy as np
import psutil
import pytest

import carlad
import support
from carlad.v1.frame_pb2 import PICTURE_FORMAT_JPEG as JPEG
from carlad.v1.frame_pb2 import PICTURE_FORMAT_PNG as PNG
from carlad.v1.server_pb2 import GetServerRequest

SIZE = {"image_size_x": 160, "image_size_y": 120}
FULL_THROTTLE = carlad.VehicleControl(throttle=1)


@pytest.fixture(params=["shared-memory", "tcp", "grpc"])
def transport(request, monkeypatch):
    monkeypatch.setenv("CARLAD_TRANSPORT", request.param)
    return request.param


def camera(kind="rgb", **attributes):
    mount = carlad.pose(x=3, z=2)
    return carlad.sensor(f"sensor.camera.{kind}", kind, mount, **{**SIZE, **attributes})


def car_with(sim, *sensors):
    car = sim.spawn(support.COMMON_CAR, carlad.pose(x=100, y=50))
    sim.attach(*sensors, parent=car.id)
    return car


def shared_mappings(pid):
    return Path(f"/proc/{pid}/maps").read_text().count("carlad-frames")


def simulator_pid(sim):
    return sim.api.servers.GetServer(GetServerRequest(name=sim.server)).pid


def test_the_pictures_are_those_that_the_official_client_gets(transport, sim):
    car = sim.spawn(support.COMMON_CAR, carlad.pose(x=100, y=50))
    rig = sim.attach(camera(image_size_x=800, image_size_y=600), parent=car.id)
    theirs = {}
    [sensor] = (
        carla.Client(sim.host, sim.port).get_world().get_actors([rig.sensors["rgb"].actor_id])
    )
    sensor.listen(lambda image: theirs.update({image.frame: bytes(image.raw_data)}))
    support.until("the official client listens", lambda: theirs)
    for _ in range(5):
        frame = sim.step({car.id: FULL_THROTTLE})["rgb"]
        expected = support.until("it has the frame", lambda frame=frame: theirs.get(frame.number))
        assert frame.array.tobytes() == frame.message.data == expected
        assert not frame.array.flags.writeable
    assert sim.transport == transport
    sensor.stop()


def test_a_view_of_a_frame_outlives_its_frame_its_lease_and_a_full_memory(transport):
    with (
        support.daemon("limits.shared_memory_bytes = 400000") as daemon,
        carlad.Client(daemon.address) as client,
        client.launch(standin=True) as sim,
    ):
        car = car_with(sim, camera())
        kept = []
        for index in range(60):
            view = sim.step({car.id: FULL_THROTTLE})["rgb"].array[60:, ::2].T
            if index % 3 == 0:
                kept.append((view, view.copy()))
    assert len({copy.tobytes() for _, copy in kept[5:]}) == 15
    assert all(np.array_equal(view, copy) for view, copy in kept)


def test_a_frame_is_kept_through_the_end_of_its_loop_and_later_steps(transport, sim):
    car = car_with(sim, camera())
    *_, last = sim.steps(40, {car: FULL_THROTTLE})
    kept = [sim.step()["rgb"].array for _ in range(3)]
    copies = [array.copy() for array in kept]
    with pytest.raises(carlad.InvalidRequest):
        sim.step(delta=-1)
    later = [bundle["rgb"].array.tobytes() for bundle in (*sim.steps(5), sim.step())]
    assert len({last["rgb"].array.tobytes(), *later}) == 7
    assert np.array_equal(kept, copies)


def test_slots_are_used_again_and_nothing_stays_after_the_lease(daemon, client):
    def use_a_lease():
        with client.launch(standin=True) as sim:
            car_with(sim, camera())
            addresses = [sim.step()["rgb"].array.ctypes.data for _ in range(50)]
            assert len(set(addresses[5:])) <= 3
            return sim.step()["rgb"].array

    use_a_lease()
    gc.collect()
    me = psutil.Process()
    mappings, descriptors = shared_mappings(me.pid), me.num_fds()
    kept = [use_a_lease() for _ in range(3)]
    assert shared_mappings(me.pid) == mappings + 3
    support.until("the daemon has none", lambda: shared_mappings(daemon.pid) == 0)
    support.until("no descriptor stays", lambda: me.num_fds() <= descriptors)
    kept.clear()
    support.until("the mappings are gone", lambda: shared_mappings(me.pid) == mappings)


def test_a_killed_client_leaves_no_memory_in_the_daemon(daemon):
    port = daemon.start_standin("sim")["endpoint"]["rpcPort"]
    program = f"""if True:
        import carlad
        sim = carlad.Client({daemon.address!r}).lease_server("sim")
        sim.attach(carlad.sensor("sensor.camera.rgb", **{SIZE}))
        kept = [sim.step() for _ in range(5)]
        print(sim.transport, flush=True)
        while True:
            sim.step()
    """
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"shared-memory\n"
            assert shared_mappings(daemon.pid) == 1
        finally:
            process.kill()
    world = carla.Client("127.0.0.1", port).get_world()
    support.until("the memory is gone", lambda: shared_mappings(daemon.pid) == 0)
    support.until("the world runs", lambda: not world.get_settings().synchronous_mode)


def test_a_loop_goes_on_after_a_refusal_other_calls_and_a_restart(transport):
    with support.daemon("keep_servers = true") as daemon, carlad.Client(daemon.address) as client:
        with client.launch(standin=True) as sim:
            first = sim.step().number
            with pytest.raises(carlad.InvalidRequest, match="throttle"):
                sim.step({1: carlad.VehicleControl(throttle=7)})
            assert [bundle.number - first for bundle in (sim.step(), *sim.steps(2))] == [1, 2, 3]
            with ThreadPoolExecutor(4) as threads:
                numbers = sorted(threads.map(lambda _: sim.step().number - first, range(40)))
            assert numbers == list(range(4, 44))

            with daemon.process:
                daemon.process.kill()
            daemon.start(daemon.address)
            support.until("the server is back", lambda: answers(sim))
            assert sim.step().number > first + 43
            assert sim.transport == transport
        with pytest.raises(carlad.LeaseEnded):
            sim.step()


def answers(sim):
    try:
        return sim.world()
    except carlad.Unavailable:
        return None


def test_an_interrupted_step_does_not_give_its_frame_to_the_next(transport, sim):
    car_with(sim, camera())
    first, pid = sim.step().number, simulator_pid(sim)
    main, done = threading.main_thread().ident, threading.Event()

    def interrupt_once_it_waits():
        support.until("the step waits", lambda: waits_for_a_reply(sys._current_frames()[main]))
        signal.pthread_kill(main, signal.SIGINT)
        done.set()

    os.kill(pid, signal.SIGSTOP)
    threading.Thread(target=interrupt_once_it_waits).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            sim.step(delta=0.05)
    finally:
        os.kill(pid, signal.SIGCONT)
    bundle = sim.step(delta=0.125)
    assert done.wait(support.TIMEOUT) and bundle.number == bundle["rgb"].number > first
    assert bundle.delta_seconds == 0.125


def waits_for_a_reply(frame):
    calls = [caller.f_code.co_name for caller, _ in traceback.walk_stack(frame)]
    return calls[0] in ("_fill", "wait") and "step" in calls


@pytest.mark.parametrize("moment", ["during", "between"])
def test_a_crash_raises_its_diagnosis_from_the_step(transport, sim, moment):
    car = car_with(sim, camera())
    sim.step()
    kill = threading.Thread(target=os.kill, args=[simulator_pid(sim), signal.SIGKILL])
    kill.start()
    if moment == "between":
        support.until("the lease is over", lambda: sim.failure)
    with pytest.raises(carlad.ServerFailed) as raised:
        while True:
            sim.step({car.id: FULL_THROTTLE})
    assert raised.value.metadata["cause"] == sim.failure.metadata["cause"]
    assert sim.info.diagnosis.summary in str(raised.value)
    # Programs that were written to catch these go on working.
    assert isinstance(raised.value, carlad.Unavailable | carlad.LeaseEnded)
    assert pickle.loads(pickle.dumps(raised.value)).metadata == raised.value.metadata


def test_a_tick_of_the_official_client_between_two_steps_is_reported(sim):
    world = carla.Client(sim.host, sim.port).get_world()
    sim.step()
    for _ in range(3):
        world.tick()
    with pytest.warns(RuntimeWarning, match="3 frames") as warned:
        assert sim.step().missed_frames == 3
    assert warned[0].filename == __file__


def test_every_dvs_frame_arrives_as_an_event(sim):
    car = sim.spawn(support.COMMON_CAR, carlad.pose(x=100, y=50))
    rig = sim.attach(camera("dvs", positive_threshold=0.01), parent=car.id)
    sent = []
    [sensor] = (
        carla.Client(sim.host, sim.port).get_world().get_actors([rig.sensors["dvs"].actor_id])
    )
    sensor.listen(lambda events: sent.append(events.frame))
    bundles = []

    def drive_on():
        bundles.extend(sim.steps(30, {car.id: carlad.VehicleControl(throttle=0.5, steer=0.2)}))
        return sum(len(bundle.events) > 1 for bundle in bundles) >= 3

    support.until("three bundles have several frames", drive_on)
    arrived = [event.number for bundle in bundles for event in bundle.events]
    support.until("the official client has as much", lambda: arrived[-1] in sent)
    sensor.stop()

    first = max(arrived[0], sent[0])
    assert [n for n in arrived if n >= first] == [n for n in sent if first <= n <= arrived[-1]]
    crowded = next(bundle for bundle in bundles if len(bundle.events) > 1)
    assert all(event.is_event for event in crowded.events) and list(crowded.frames) == []
    assert "dvs" in crowded and crowded["dvs"] is crowded.frames.get("dvs") is crowded.events[-1]
    assert dataclasses.asdict(crowded)["number"] == crowded.number


def test_compressed_pictures_keep_colours_closely_and_numbers_exactly(transport, sim):
    sim.spawn(support.COMMON_CAR, carlad.pose(x=110, y=50), color="255,0,0")
    kinds = ["rgb", "depth", "semantic_segmentation", "optical_flow"]
    car_with(sim, camera(exposure_mode="manual"), *map(camera, kinds[1:]))
    *_, raw = sim.steps(40)
    png, jpeg = sim.step(pictures="png"), sim.step(pictures="jpeg")

    assert [png[kind].message.image.format for kind in kinds] == [PNG, PNG, PNG, 0]
    assert [jpeg[kind].message.image.format for kind in kinds] == [JPEG, PNG, PNG, 0]
    assert all(np.array_equal(png[kind].array, raw[kind].array) for kind in kinds)
    assert all(np.array_equal(jpeg[kind].array, raw[kind].array) for kind in kinds[1:])
    assert np.abs(jpeg["rgb"].rgb().astype(int) - raw["rgb"].rgb()).mean() < 2
    rough = sim.step(pictures="jpeg", quality=20)
    sizes = [len(bundle["rgb"].message.data) for bundle in (rough, jpeg, raw)]
    assert sizes[0] < sizes[1] < sizes[2] / 8


def test_a_live_stream_compresses_too_and_bad_options_are_named(sim):
    with sim.attach(camera()) as rig:
        [frame] = rig.stream(1, pictures="jpeg")
    assert (frame.message.data[:2], frame.array.shape) == (b"\xff\xd8", (120, 160, 4))
    with pytest.raises(ValueError, match="'gif'"):
        sim.step(pictures="gif")
    for options in ({"pictures": "jpeg", "quality": 101}, {"quality": 50}):
        with pytest.raises(carlad.InvalidRequest, match="quality"):
            sim.step(**options)


def test_an_unknown_transport_is_named(sim, monkeypatch):
    monkeypatch.setenv("CARLAD_TRANSPORT", "udp")
    with pytest.raises(ValueError, match="CARLAD_TRANSPORT"):
        sim.step()


def run_program(daemon, body):
    """Runs lines that have `sim`, a lease with a camera, and gives the words that they print."""
    daemon.start_standin("sim")
    start = f"""if True:
        import os, resource, signal, sys
        import carlad, psutil
        sim = carlad.Client({daemon.address!r}).lease_server("sim")
        sim.attach(carlad.sensor("sensor.camera.rgb", "eye", **{SIZE}))"""
    command = [sys.executable, "-c", start + body]
    return subprocess.check_output(command, text=True, timeout=support.TIMEOUT).split()


def test_a_client_that_cannot_map_the_memory_takes_the_next_transport():
    body = """
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**33, -1))
        print(sim.step()["eye"].array.size, sim.transport)
    """
    with support.daemon(f"limits.shared_memory_bytes = {2**34}") as daemon:
        assert run_program(daemon, body) == [str(160 * 120 * 4), "tcp"]


def test_a_forked_child_leaves_the_loop_open(daemon):
    body = """
        first = sim.step().number
        if not os.fork():
            import atexit
            atexit._run_exitfuncs()
            os._exit(0)
        os.wait()
        print(sim.step().number - first)
    """
    assert run_program(daemon, body) == ["1"]


def test_a_signal_handler_can_release_in_the_middle_of_a_step(transport, daemon):
    body = """
        signal.signal(signal.SIGALRM, lambda *_: sim.release())
        sim.step()
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        try:
            while True:
                sim.step()
        except carlad.LeaseEnded:
            print("ended")
    """
    assert run_program(daemon, body) == ["ended"]


def test_two_loops_of_a_lease_each_have_shared_memory(client, sim, monkeypatch):
    car_with(sim, camera())
    monkeypatch.setenv("CARLAD_LEASE", sim.name)
    with client.inherited_lease() as other:
        frames = [each.step()["rgb"].array for each in (sim, other, sim, other)]
    maps = [
        line for line in Path("/proc/self/maps").read_text().splitlines() if "carlad-fr" in line
    ]
    ranges = [range(*(int(end, 16) for end in line.split()[0].split("-"))) for line in maps]
    assert all(any(frame.ctypes.data in it for it in ranges) for frame in frames)
