"""Rig files, which the daemon parses for the client."""

import json
import os
from pathlib import Path

import pytest

import carlad
import support

RIG = Path(os.environ["EXAMPLES"]) / "rig.toml"
GNSS = {"type": "sensor.other.gnss", "id": "fix", "spawn_point": {"x": 1, "y": 2, "z": 0}}


@pytest.fixture
def bridge_file(tmp_path):
    """As ros-bridge has it: two vehicles, and an entry that is no sensor of CARLA's."""
    vehicles = [
        {
            "type": "vehicle.*",
            "id": "ego",
            "sensors": [GNSS, {"type": "sensor.pseudo.tf", "id": "tf"}],
        },
        {"type": "vehicle.*", "id": "other", "sensors": [GNSS | {"id": "other-fix"}]},
    ]
    (tmp_path / "objects.json").write_text(json.dumps({"objects": vehicles}))
    return tmp_path / "objects.json"


def test_a_file_is_attached_beside_other_sensors(sim):
    car = sim.spawn(support.COMMON_CAR)
    rig = sim.attach(RIG, carlad.sensor("sensor.other.imu", "imu"), parent=car)
    assert list(rig.sensors) == ["front", "top", "imu"]
    assert sim.step()["front"].array.shape == (360, 640, 4)
    assert {actor.parent_id for actor in sim.actors("sensor.")} == {car.id}


def test_the_files_own_parent_holds_unless_another_is_given(sim):
    with pytest.raises(carlad.CarladError, match="hero"):
        sim.attach(str(RIG))
    hero = sim.spawn(support.COMMON_CAR, role_name="hero")
    sim.attach(str(RIG))
    assert {actor.parent_id for actor in sim.actors("sensor.")} == {hero.id}


def test_a_file_as_windows_saves_it_gives_the_same_rig(client, tmp_path):
    (tmp_path / "rig.txt").write_text(RIG.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert client.read_rig(tmp_path / "rig.txt") == client.read_rig(RIG)


def test_a_vehicle_and_the_axes_can_be_chosen(client, bridge_file):
    [mirrored] = client.read_rig(bridge_file, vehicle="ego").sensors
    [as_written] = client.read_rig(bridge_file, vehicle="ego", axes="carla").sensors
    assert (mirrored.id, mirrored.parent.role) == ("fix", "ego")
    assert (mirrored.pose.location.y, as_written.pose.location.y) == (-2, 2)
    with pytest.raises(ValueError, match="'left'"):
        client.read_rig(bridge_file, axes="left")


def test_what_is_left_out_is_a_warning_at_the_callers_line(sim, bridge_file):
    sim.spawn(support.COMMON_CAR, role_name="ego")
    with pytest.warns(RuntimeWarning, match="tf|sensors of other") as warned:
        assert list(sim.attach(bridge_file, parent="ego").sensors) == ["fix"]
    assert [warning.filename for warning in warned] == [__file__] * 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"[[sensors]\n", "line 1"), (b" " * (2 << 20), "MiB")],
    ids=["bad", "big"],
)
def test_a_file_that_cannot_be_used_is_named(client, tmp_path, content, cause):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(carlad.InvalidRequest, match=f"(?s)mine.toml.*{cause}"):
        client.read_rig(tmp_path / "mine.toml")
