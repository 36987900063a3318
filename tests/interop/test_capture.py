"""Datasets, as readers that we did not write see them."""

import json
import queue
import subprocess
from collections import Counter, defaultdict

import carla
import cv2
import grpc
import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import support

SMALL = {"image_size_x": 160, "image_size_y": 90}
CAMERAS = ["rgb", "depth", "semantic_segmentation", "instance_segmentation", "normals"]
EVERY_SENSOR = [
    *(f"camera.{camera}" for camera in [*CAMERAS, "optical_flow", "dvs"]),
    *["lidar.ray_cast", "lidar.ray_cast_semantic"],
    *(f"other.{other}" for other in ["radar", "imu", "gnss", "obstacle", "collision"]),
]
POINT_FIELD_TYPES = {2: "u1", 4: "<u2", 6: "<u4", 7: "<f4", 8: "<f8"}
PLY_TYPES = {"uchar": "u1", "ushort": "<u2", "uint": "<u4", "float": "<f4", "double": "<f8"}


def write_rig(daemon, sensors):
    (daemon.folder / "rig.json").write_text(json.dumps({"parent": "hero", "sensors": sensors}))


def capture(recording, out, *options):
    return ["capture", "sim", str(recording), "--rig", "rig.json", "--out", out, *options]


def read_frames(path):
    """Each frame's messages by topic, in order of time."""
    frames = defaultdict(dict)
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        for _, channel, record, message in reader.iter_decoded_messages():
            frames[record.log_time][channel.topic] = message
    return dict(sorted(frames.items()))


def xyz(vector):
    return np.array([vector.x, vector.y, vector.z])


def matrix(translation, quaternion):
    sine = np.linalg.norm(xyz(quaternion))
    turn = xyz(quaternion) * 2 * np.arctan2(sine, quaternion.w) / (sine or 1)
    return np.block([[cv2.Rodrigues(turn)[0], xyz(translation)[:, None]], [np.eye(4)[3]]])


def to_map(tf, frame_id):
    if frame_id == "map":
        return np.eye(4)
    [link] = [link for link in tf.transforms if link.child_frame_id == frame_id]
    own = matrix(link.transform.translation, link.transform.rotation)
    return to_map(tf, link.header.frame_id) @ own


def points(cloud):
    fields = {it.name: (POINT_FIELD_TYPES[it.datatype], it.offset) for it in cloud.fields}
    assert np.dtype(fields).itemsize == cloud.point_step
    return np.frombuffer(cloud.data, np.dtype(fields), cloud.width)


def pixels(image):
    kind = "<f4" if image.encoding.startswith("32F") else "u1"
    return np.frombuffer(image.data, kind).reshape(image.height, image.width, -1)


def read_ply(path):
    header, data = path.read_bytes().split(b"end_header\n", 1)
    lines = [line.split() for line in header.decode().splitlines()]
    cloud = np.frombuffer(data, [(name, PLY_TYPES[kind]) for _, kind, name in lines[3:]])
    assert lines[2] == ["element", "vertex", str(len(cloud))]
    return cloud


@pytest.fixture
def drive(daemon, official):
    """Records two seconds in which the hero turns right, towards a parked car."""
    client = official(daemon.start_standin("sim")["endpoint"]["rpcPort"])
    world = client.get_world()
    found = world.get_settings()
    world.apply_settings(carla.WorldSettings(True, False, 0.1))
    model = world.get_blueprint_library().find("vehicle.audi.tt")
    world.spawn_actor(model, carla.Transform(carla.Location(14, 2, 0)))
    model.set_attribute("role_name", "hero")
    hero = world.spawn_actor(model, carla.Transform(carla.Location(0, 1, 0)))
    hero.apply_control(carla.VehicleControl(throttle=0.6, steer=0.1))
    client.start_recorder(str(daemon.folder / "drive.log"))
    for _ in range(21):
        world.tick()
    client.stop_recorder()
    world.apply_settings(found)
    return "drive.log"


def test_lidar_points_of_a_real_recording_land_on_the_same_vehicle_in_the_picture(
    daemon, real_recordings
):
    daemon.start_standin("sim")
    # Both are turned about every axis, so that no wrong sign can hide.
    camera = {
        "id": "camera",
        "blueprint": "sensor.camera.instance_segmentation",
        "pose": {"x": 1.8, "y": -0.6, "z": 2.0, "pitch": -6, "yaw": 12, "roll": 9},
        "attributes": {"image_size_x": 320, "image_size_y": 180, "fov": 70},
    }
    lidar = {
        "id": "lidar",
        "blueprint": "sensor.lidar.ray_cast_semantic",
        "pose": {"x": 0.5, "y": 0.4, "z": 2.2, "pitch": 4, "yaw": -50, "roll": -5},
        "attributes": {"range": 40, "rotation_frequency": 5, "points_per_second": 50000},
    }
    write_rig(daemon, [camera, lidar])
    recording = real_recordings / "v0.9.10-town01-two-vehicles.log"
    [progress] = daemon.cli(*capture(recording, "real.mcap", "--rate", "5"))

    frames = read_frames(daemon.folder / "real.mcap")
    assert progress["complete"]
    assert len(frames) == int(progress["plannedFrameCount"]) > 200
    assert set(np.diff(list(frames))) == {200_000_000}
    hits = []
    for frame in frames.values():
        tf, cloud = frame["/tf"], frame["/carla/lidar/points"]
        info, image = frame["/carla/camera/camera_info"], frame["/carla/camera/image"]
        labels = pixels(image).astype(int)
        seen = points(cloud)
        seen = seen[seen["object_id"] != 0]
        in_lidar = np.stack([seen["x"], seen["y"], seen["z"], np.ones(len(seen))])
        in_map = to_map(tf, cloud.header.frame_id) @ in_lidar
        in_camera = np.linalg.inv(to_map(tf, info.header.frame_id)) @ in_map
        u, v, depth = np.reshape(info.p, (3, 4)) @ in_camera
        assert (info.k[2], info.k[5]) == ((info.width - 1) / 2, (info.height - 1) / 2)
        # In ROS, whole numbers are the middles of pixels.
        u, v = np.rint(u / depth), np.rint(v / depth)
        inside = (depth > 2) & (u >= 0) & (u < info.width) & (v >= 0) & (v < info.height)
        inside &= seen["tag"] == 14
        label = labels[v[inside].astype(int), u[inside].astype(int)]
        hits.extend(label[:, 1] + 256 * label[:, 2] == seen["object_id"][inside])
    assert len(hits) > 1000
    assert np.mean(hits) > 0.95


def test_every_sensor_has_the_same_values_in_both_formats(daemon, drive):
    own = {"other.obstacle": {"distance": 20}}
    sensors = [
        {
            "blueprint": f"sensor.{name}",
            "pose": {"x": 2.2, "z": 1.2},
            "attributes": SMALL if name.startswith("camera") else own.get(name, {}),
        }
        for name in EVERY_SENSOR
    ]
    write_rig(daemon, sensors)
    for out in ["folder", "all.mcap"]:
        daemon.cli(*capture(drive, out, "--rate", "10", "--start", "1.05", "--duration", "0.5"))
    folder = daemon.folder / "folder"
    first, *_, earlier, before, frame = read_frames(daemon.folder / "all.mcap").values()
    entries = json.loads((folder / "frames.jsonl").read_text().splitlines()[-1])["sensors"]

    def png(name):
        return cv2.imread(str(folder / entries[name]["file"]))[:, :, ::-1]

    def image(name):
        return pixels(frame[f"/carla/{name}/image"])

    for name in ["rgb", "normals"]:
        assert np.array_equal(png(name), image(name))
    for name in ["semantic_segmentation", "instance_segmentation"]:
        assert np.array_equal(png(name)[:, :, 0], image(name)[:, :, 0])
        assert 14 in image(name)
    metres = png("depth") @ [1, 256, 65536] * 1000 / (2**24 - 1)
    assert np.allclose(metres, image("depth")[:, :, 0])
    assert np.array_equal(np.load(folder / entries["optical_flow"]["file"]), image("optical_flow"))
    assert image("optical_flow").any()

    for name in ["ray_cast", "ray_cast_semantic", "radar"]:
        ply, ros = read_ply(folder / entries[name]["file"]), points(frame[f"/carla/{name}/points"])
        # Each capture begins its sweeps and its noise after a warm-up of its own.
        assert ply.dtype.names == ros.dtype.names
        assert np.isclose(ply["z"].min(), -1.2, atol=0.01)
        assert np.isclose(ros["z"].min(), -1.2, atol=0.01)
    events = read_ply(folder / "dvs/000004.ply")
    assert np.all((events["t"] > 1.44) & (events["t"] < 1.56) & (events["x"] < 160))
    assert len(events) > 0

    fix, imu = frame["/carla/gnss/fix"], frame["/carla/imu/imu"]
    assert fix.longitude == entries["gnss"]["longitude"] > 0
    assert before["/carla/obstacle/obstacle"].distance > 1
    # A right turn is clockwise: positive for CARLA, negative for ROS.
    yaws = [np.arctan2(*to_map(it["/tf"], "imu")[1::-1, 0]) for it in (earlier, frame)]
    turn = before["/carla/imu/imu"].angular_velocity.z
    assert turn == pytest.approx((yaws[1] - yaws[0]) / 0.2, abs=1e-3)
    assert imu.angular_velocity.z < 0 < entries["imu"]["angular_velocity"]["z"]
    assert imu.linear_acceleration.y < 0 < entries["imu"]["acceleration"]["y"]
    parked = frame["/carla/actors"].detections[0].bbox
    assert np.allclose(xyz(parked.center.position), [14, -2, 0.69], atol=0.01)
    assert np.allclose(xyz(parked.size), [4.18, 2, 1.38], atol=0.01)

    truth, objects = (
        json.loads(messages[topic].data)
        for messages, topic in [(frame, "/carla/ground_truth"), (first, "/carla/map_objects")]
    )
    assert [actor["class"] for actor in truth["actors"]] == ["car", "car"]
    assert truth["ego"]["throttle"] == pytest.approx(0.6) and len(objects["objects"]) == 6

    check_against_the_standard_types(daemon.folder / "all.mcap")


def check_against_the_standard_types(path, others=frozenset()):
    """rosbags has ROS's own definitions, which must read and rewrite our bytes unchanged."""
    standard, checked = get_typestore(Stores.ROS2_JAZZY), set()
    with Reader(path) as reader:
        for connection, _, data in reader.messages():
            kind = connection.msgtype
            if kind in standard.types:
                ours = get_types_from_msg(connection.msgdef.data, kind)
                assert all(ours[name][1] == standard.fielddefs[name][1] for name in ours)
                assert standard.serialize_cdr(standard.deserialize_cdr(data, kind), kind) == data
                checked.add(kind.split("/")[-1])
    assert (
        checked
        == {
            "Clock",
            "TFMessage",
            "Image",
            "CameraInfo",
            "PointCloud2",
            "Imu",
            "NavSatFix",
            "Odometry",
            "Float32",
            "String",
            "MarkerArray",
        }
        | others
    )


def test_a_bag_has_odometry_markers_static_transforms_and_metadata(daemon, drive):
    write_rig(daemon, [{"id": "top", "blueprint": "sensor.other.imu", "pose": {"z": 2}}])
    daemon.cli(*capture(drive, "bag", "--format", "mcap", "--start", "1", "--duration", "0.5"))
    first, before, frame, after, *rest = read_frames(daemon.folder / "bag/dataset.mcap").values()

    [mount] = first["/tf_static"].transforms
    assert (mount.header.frame_id, mount.child_frame_id) == ("base_link", "top")
    odometry = frame["/carla/base_link/odometry"]
    pose, twist = odometry.pose.pose, odometry.twist.twist
    assert np.allclose(matrix(pose.position, pose.orientation), to_map(frame["/tf"], "base_link"))
    moved = to_map(after["/tf"], "base_link") - to_map(before["/tf"], "base_link")
    assert twist.linear.x == pytest.approx(np.linalg.norm(moved[:3, 3]) / 0.1, rel=0.05)
    assert twist.angular.z == pytest.approx(frame["/carla/top/imu"].angular_velocity.z)
    [parked], [own] = frame["/carla/markers"].markers, frame["/carla/base_link/marker"].markers
    assert (parked.type, parked.color.a > 0, own.color.g) == (1, True, 1)
    assert np.allclose(
        [xyz(parked.pose.position), xyz(parked.scale)], [[14, -2, 0.69], [4.18, 2, 1.38]], atol=0.01
    )

    # Given a folder, rosbags goes by metadata.yaml.
    with Reader(daemon.folder / "bag") as reader:
        counts = Counter(connection.topic for connection, _, _ in reader.messages())
        assert {it.topic: it.msgcount for it in reader.connections} == counts
        assert (reader.start_time, counts["/tf"], counts["/tf_static"]) == (
            1_050_000_000,
            4 + len(rest),
            1,
        )
        [offered] = reader.topics["/tf_static"].connections[0].ext.offered_qos_profiles
        assert offered.durability.name == "TRANSIENT_LOCAL"


def test_live_names_are_the_bridges_and_zstd_changes_no_message(daemon, drive, official):
    def entry(kind, name, **keys):
        return {"type": f"sensor.{kind}", "id": name, "spawn_point": {"x": 2.2, "z": 1.2}} | keys

    sensors = [
        entry("camera.rgb", "rgb_front", **SMALL),
        entry("camera.semantic_segmentation", "classes", **SMALL),
        entry("lidar.ray_cast", "lidar"),
        entry("other.imu", "imu"),
        entry("other.gnss", "gnss"),
        entry("other.obstacle", "obstacle", distance=20),
        entry("pseudo.odom", "odom"),
    ]
    ego = {"type": "vehicle.*", "id": "ego_vehicle", "sensors": sensors}
    (daemon.folder / "rig.json").write_text(json.dumps({"objects": [ego]}))
    options = ["--live-names", "--parent", "hero", "--start", "1", "--duration", "0.2"]
    daemon.cli(*capture(drive, "plain.mcap", *options))
    daemon.cli(*capture(drive, "small.mcap", *options, "--zstd"))

    plain, small = (daemon.folder / f"{name}.mcap" for name in ("plain", "small"))
    assert small.stat().st_size < plain.stat().st_size / 4
    check_against_the_standard_types(small, {"Range"})
    frame, same = (next(iter(read_frames(path).values())) for path in (small, plain))
    ends = ["lidar", "imu", "gnss", "obstacle", "odom", "speedometer", "marker"]
    ends += [
        f"{name}/{end}" for name in ("rgb_front", "classes") for end in ("image", "camera_info")
    ]
    of_world = {"/clock", "/tf", "/tf_static", "/carla/actors", "/carla/markers"}
    of_world |= {"/carla/ground_truth", "/carla/map_objects"}
    assert set(frame) == of_world | {f"/carla/ego_vehicle/{end}" for end in ends}
    image = frame["/carla/ego_vehicle/rgb_front/image"]
    assert (image.encoding, image.header.frame_id) == ("bgra8", "ego_vehicle/rgb_front")
    assert image.data == same["/carla/ego_vehicle/rgb_front/image"].data
    assert [link.child_frame_id for link in frame["/tf"].transforms] == ["ego_vehicle"]

    # The official client colours a picture of the same things alike.
    world = official(daemon.cli("server", "get", "sim")[0]["endpoint"]["rpcPort"]).get_world()
    library, pictures = world.get_blueprint_library(), queue.Queue()
    world.spawn_actor(library.find("vehicle.audi.tt"), carla.Transform(carla.Location(14, 2, 0)))
    model = library.find("sensor.camera.semantic_segmentation")
    camera = world.spawn_actor(model, carla.Transform(carla.Location(4, 1, 1.2)))
    camera.listen(pictures.put)
    picture = pictures.get(timeout=support.TIMEOUT)
    camera.stop()
    picture.convert(carla.ColorConverter.CityScapesPalette)
    ours = set(map(bytes, pixels(frame["/carla/ego_vehicle/classes/image"]).reshape(-1, 4)))
    assert len(ours) > 2
    assert ours <= set(map(bytes, np.frombuffer(picture.raw_data, "u1").reshape(-1, 4)))


@pytest.mark.parametrize("out", ["part", "part.mcap"])
def test_a_full_disk_leaves_a_valid_part(daemon, drive, out):
    in_namespace = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=400k tmpfs small"
    (daemon.folder / "small").mkdir()
    if subprocess.run([*in_namespace, mount], cwd=daemon.folder).returncode != 0:
        pytest.skip("needs a mount namespace")
    write_rig(daemon, [{"blueprint": "sensor.camera.depth", "pose": {"z": 3}, "attributes": SMALL}])
    script = f'{mount} && "$@"; cp -r small/. .'
    command = daemon.command(*capture(drive, f"small/{out}", "--rate", "500"))
    ran = subprocess.run(
        [*in_namespace, script, "sh", *command], cwd=daemon.folder, capture_output=True, text=True
    )

    path = daemon.folder / out
    if path.is_dir():
        manifest = json.loads((path / "manifest.json").read_text())
        frames = [json.loads(line) for line in (path / "frames.jsonl").read_text().splitlines()]
        assert [cv2.imread(str(file)).shape for file in path.glob("depth/*")] == [
            (90, 160, 3)
        ] * len(frames)
    else:
        frames = read_frames(path)
        with path.open("rb") as file:
            [record] = make_reader(file).iter_metadata()
        manifest = json.loads(record.metadata["manifest"])
        with Reader(path) as reader:
            assert sum(1 for _ in reader.messages()) == sum(map(len, frames.values()))
    assert not manifest["complete"]
    assert manifest["frame_count"] == len(frames) > 2
    assert f"holds {len(frames)} of" in ran.stderr
    assert "No space left" in ran.stderr


def test_a_stock_client_writes_a_dataset_in_a_dozen_lines(daemon, drive, stubs, tmp_path):
    from carlad.v1 import sensor_pb2, sensor_pb2_grpc

    [recording] = daemon.cli("recording", "upload", drive)
    # One picture is over the 4 MiB that a stock client takes in a message.
    size = {"image_size_x": "1600", "image_size_y": "900"}
    request = sensor_pb2.CaptureRequest(
        server="sim",
        recording=recording["name"],
        rig={"sensors": [{"blueprint": "sensor.camera.rgb", "attributes": size}]},
        options={"format": "MCAP", "duration_seconds": 0.1},
    )
    with grpc.insecure_channel(daemon.address) as channel:
        writes = []
        for reply in sensor_pb2_grpc.SensorServiceStub(channel).Capture(request):
            if reply.HasField("write"):
                writes.append(reply.write)
                continue
            for write in [*writes, *reply.checkpoint.closing]:
                path = tmp_path / write.path
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("ab") as file:
                    file.truncate(write.offset)
                    file.write(write.data)
            writes.clear()
            frames = read_frames(tmp_path / "dataset.mcap")
            assert len(frames) == reply.checkpoint.progress.frame_count
    assert reply.checkpoint.progress.complete
    assert [frame["/carla/rgb/image"].width for frame in frames.values()] == [1600, 1600]
    assert reply.checkpoint.progress.size_bytes == sum(f.stat().st_size for f in tmp_path.iterdir())
