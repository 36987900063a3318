"""Uploads, replays, the recorder and capture."""

import json
import resource
import signal
import subprocess

import pytest

import carlad
import support
from carlad.v1.replay_pb2 import Replay

RIG = [carlad.sensor("sensor.camera.rgb", "front", carlad.pose(z=2), image_size_x=64)]


@pytest.fixture
def drive(sim, tmp_path):
    """A recording of two seconds, in a file with an awkward name."""
    car = sim.spawn("vehicle.tesla.model3", role_name="hero")
    sim.step()
    with sim.record("drive.log") as recorder:
        list(sim.steps(41, {car.id: carlad.VehicleControl(throttle=1)}))
    assert recorder.recording.duration_seconds == pytest.approx(2)
    sim.destroy(car.id)
    recorder.save(file := tmp_path / "_my drivé.log")
    return file


def manifest(folder):
    return json.loads((folder / "manifest.json").read_text())


def test_a_file_goes_up_once_and_comes_back_the_same(client, daemon, drive, tmp_path):
    stored = client.upload(drive)
    daemon.start_standin("other")
    assert daemon.cli("replay", "play", "other", str(drive))[0]["recording"] == stored.name
    assert client.recording(stored.name) == stored
    client.download(stored, copy := tmp_path / "copy.log")
    assert copy.read_bytes() == drive.read_bytes()

    with pytest.raises(FileExistsError):
        client.download(stored, copy)
    with pytest.raises(carlad.NotFound):
        client.download("missing.log", tmp_path / "missing.log")
    assert set(tmp_path.iterdir()) == {drive, copy}
    with pytest.raises(carlad.InvalidRequest):
        client.upload(__file__)


def test_a_real_recording_plays_to_its_end_and_leaves_no_actor(sim, real_recordings):
    file = real_recordings / "v0.9.15-town03-collision.log"
    with sim.play(file, duration=2, follow="hero", speed=0) as replay:
        assert (replay.info.state, replay.info.map) == (Replay.PAUSED, "Town03")
        hero = replay.live_id("hero")
        assert hero in [actor.id for actor in sim.actors("vehicle.")]
        with pytest.raises(carlad.NotFound):
            replay.live_id("villain")
        replay.set_speed(10)
        replay.wait(support.TIMEOUT)
        assert replay.info.state == Replay.COMPLETED
    support.until("its cars are gone", lambda: not sim.actors("vehicle."))


def test_closing_a_replay_spares_the_one_that_replaced_it(sim, drive):
    with sim.play(drive) as earlier:
        later = sim.play(drive)
        with pytest.raises(carlad.CarladError, match="taken its place"):
            earlier.set_speed(0)
        assert [info.state for info in earlier.watch()] == [Replay.STOPPED]
    assert next(later.watch()).state == Replay.PLAYING


def test_a_stop_names_its_replay_so_that_no_other_can_slip_in(sim, drive, monkeypatch):
    earlier, stop, later = sim.play(drive), sim.api.replays.StopReplay, []

    def stop_just_too_late(request):
        later.append(sim.play(drive))
        return stop(request)

    monkeypatch.setattr(sim.api.replays, "StopReplay", stop_just_too_late)
    earlier.close()
    assert (earlier.info.state, next(later[0].watch()).state) == (Replay.STOPPED, Replay.PLAYING)


def test_a_capture_takes_a_rig_file(sim, drive, tmp_path):
    (tmp_path / "rig.toml").write_text('[[sensors]]\nid = "fix"\nblueprint = "sensor.other.gnss"')
    assert sim.capture(drive, tmp_path / "rig.toml", tmp_path / "out", parent="hero").complete
    assert list(manifest(tmp_path / "out")["sensors"]) == ["fix"]


def test_the_weather_and_substitutes_are_chosen_as_on_the_command_line(sim, drive, tmp_path):
    found, swap = sim.world().weather, {"vehicle.tesla.model3": "vehicle.audi.a2"}
    with sim.play(drive, speed=0, weather={"wetness": 40}, substitutes=swap) as replay:
        assert (replay.info.weather.wetness, replay.info.weather.cloudiness) == (40, 5)
        assert [actor.blueprint for actor in sim.actors("vehicle.")] == ["vehicle.audi.a2"]
        with sim.attach(carlad.sensor("sensor.other.imu"), parent="hero") as rig:
            assert any("imu: a replay" in warning for warning in rig.warnings)
    for name, weather, sun in [("night", "ClearNight", -90), ("as-found", found, 45)]:
        done = sim.capture(drive, RIG, tmp_path / name, rate=1, weather=weather, substitutes=swap)
        assert manifest(tmp_path / name)["weather"]["sun_altitude_angle"] == sun
        assert done.substitutions[0].blueprint == "vehicle.audi.a2"
    with pytest.raises(carlad.InvalidRequest, match="no weather preset"):
        sim.play(drive, weather="Sunny")


def test_a_capture_is_complete_and_never_overwrites(sim, drive, tmp_path):
    out, counts = tmp_path / "dataset", []
    done = sim.capture(
        drive, RIG, out, parent="hero", rate=10, on_progress=lambda p: counts.append(p.frame_count)
    )
    assert done.complete and manifest(out)["complete"]
    assert len(list(out.rglob("*.png"))) == done.planned_frame_count == counts[-1] >= 20
    assert sum(file.stat().st_size for file in out.rglob("*") if file.is_file()) == done.size_bytes
    with pytest.raises(FileExistsError):
        sim.capture(drive, RIG, out, parent="hero")


def test_a_capture_never_changes_a_manifest_under_its_reader(sim, drive, tmp_path):
    out, readers = tmp_path / "dataset", {}

    def open_manifest(progress):
        if progress.frame_count == 3:
            readers[3] = (out / "manifest.json").open()

    sim.capture(drive, RIG, out, parent="hero", on_progress=open_manifest)
    with readers[3] as reader:
        assert json.load(reader)["frame_count"] == 3


def test_an_interrupted_capture_is_marked_so(sim, drive, tmp_path):
    def interrupt(progress):
        if progress.frame_count == 3:
            raise KeyboardInterrupt

    out = tmp_path / "dataset"
    with pytest.raises(KeyboardInterrupt):
        sim.capture(drive, RIG, out, parent="hero", on_progress=interrupt)
    assert not manifest(out)["complete"]
    assert len(list(out.rglob("*.png"))) == 3


def test_a_failed_write_goes_back_to_the_last_whole_frame(sim, drive, tmp_path):
    out, whole = tmp_path / "dataset", {}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN

    def fill_the_disk(progress):
        if progress.frame_count == 3:
            whole.update({file: file.read_bytes() for file in out.iterdir()})
            room = max(map(len, whole.values())) + 100
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))

    try:
        with pytest.raises(OSError, match="too large"):
            sim.capture(drive, RIG, out, parent="hero", format="mcap", on_progress=fill_the_disk)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {file: file.read_bytes() for file in out.iterdir()} == whole


def test_a_bag_has_the_live_names_of_a_rig_file(sim, drive, tmp_path):
    sensors = [{"type": "sensor.other.imu", "id": "imu"}]
    rig, out = tmp_path / "objects.json", tmp_path / "bag"
    rig.write_text(
        json.dumps({"objects": [{"type": "vehicle.*", "id": "ego", "sensors": sensors}]})
    )
    sim.capture(
        drive, [rig, *RIG], out, parent="hero", format="mcap", live_names=True, duration=0.2
    )
    listed = json.loads((out / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    topics = {it["topic_metadata"]["name"] for it in listed["topics_with_message_count"]}
    assert {"/carla/ego/imu", "/carla/ego/odometry", "/carla/ego/front/image"} < topics


def test_a_capture_with_labels_goes_on_where_it_was_interrupted(client, sim, drive, tmp_path):
    out, counts = tmp_path / "dataset", []
    options = {"parent": "hero", "rate": 10, "labels": True, "pictures": "jpeg", "png": "small"}

    def interrupt(progress):
        if progress.frame_count == 3:
            with pytest.raises(FileExistsError, match="another capture is writing"):
                sim.capture(drive, RIG, out, resume=True, **options)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sim.capture(drive, RIG, out, resume=True, on_progress=interrupt, **options)
    with client.launch(standin=True) as other:
        with pytest.raises(carlad.CarladError, match="another --rate"):
            other.capture(drive, RIG, out, resume=True, **{**options, "rate": 5})
        done = other.capture(drive, RIG, out, resume=True, on_progress=counts.append, **options)
    assert done.complete and counts[0].frame_count == 3
    assert len(list(out.rglob("*.jpg"))) == done.frame_count
    subprocess.run([support.CARLAD, "dataset", "check", out], check=True)
    (out / "frames.jsonl").unlink()
    with pytest.raises(carlad.CarladError, match="are gone"):
        sim.capture(drive, RIG, out, resume=True, **options)
