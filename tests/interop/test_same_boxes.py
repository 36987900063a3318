"""A dataset's tags and the boxes of the map's objects, beside what the official client reads."""

import json

import carla
import pytest

import support

SCENERY = "[simulator]\narguments = ['--standin-scenery', '--standin-faulty-boxes']"
CLASSES = {
    "Car": "car",
    "Motorcycle": "motorcycle",
    "Dynamic": "prop",
    "TrafficLight": "traffic_light",
    "TrafficSigns": "traffic_sign",
}


@pytest.fixture
def captured(version, official):
    """The folder of a capture of a world without vehicles, and that world."""
    with support.daemon(SCENERY) as daemon:
        server = daemon.start_standin("sim", "--dialect", version)
        daemon.cli("recording", "record", "clip", "sim", "still.log", "--duration=0.5")
        (daemon.folder / "rig.toml").write_text("[[sensors]]\nblueprint = 'sensor.other.gnss'")
        daemon.cli("capture", "sim", "still.log", "--rig=rig.toml", "--out=out", "--rate=100")
        yield daemon.folder / "out", official(server["endpoint"]["rpcPort"]).get_world()


def numbers(box):
    parts = [[getattr(part, axis) for axis in "xyz"] for part in (box.location, box.extent)]
    return [round(number, 3) for number in (*parts[0], *parts[1], box.rotation.yaw)]


def test_tags_and_map_objects(captured, version):
    folder, world = captured
    tags = json.loads((folder / "manifest.json").read_text())["semantic_tags"]
    theirs = {tag: label.name for tag, label in carla.CityObjectLabel.values.items() if tag != 255}
    # UE5's ObjectLabel.h has a tag that its Python client does not name.
    assert dict(enumerate(tags)) == {**theirs, **({29: "Rock"} if version == "0.10.0" else {})}

    def ours(wanted):
        boxes = [item["box"] for item in objects if wanted(item)]
        rows = [
            [*b["location"].values(), *b["extent"].values(), b["rotation"]["yaw"]] for b in boxes
        ]
        return sorted([round(number, 3) for number in row] for row in rows)

    objects = json.loads((folder / "map_objects.jsonl").read_text())["objects"]
    for label, name in CLASSES.items():
        boxes = sorted(map(numbers, world.get_level_bbs(getattr(carla.CityObjectLabel, label))))
        assert boxes and boxes == ours(lambda item, name=name: item["class"] == name)
    world.wait_for_tick()
    lights = world.get_actors().filter("traffic.traffic_light")
    heads = [sorted(map(numbers, light.get_light_boxes())) for light in lights]
    assert heads and heads == [
        ours(lambda it, i=light.id: it.get("actor_id") == i) for light in lights
    ]
