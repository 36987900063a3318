"""The nuScenes export, as nuscenes-devkit reads, draws and scores it."""

import json

import matplotlib as mpl
import numpy as np
import pytest
from nuscenes import NuScenes
from nuscenes.eval.detection.config import config_factory
from nuscenes.eval.detection.evaluate import DetectionEval
from nuscenes.eval.detection.utils import category_to_detection_name
from nuscenes.utils.data_classes import LidarPointCloud, RadarPointCloud
from nuscenes.utils.geometry_utils import BoxVisibility, points_in_box, view_points
from PIL import Image

mpl.use("agg")

CAMERAS = {"CAM_FRONT": "ahead", "CAM_BACK": "rear"}
# At 10 Hz with cameras in every second frame, this is nearest to two key frames a second.
KEY_STRIDE = 6


@pytest.fixture(scope="module")
def nusc(captures, tmp_path_factory):
    out = captures.export("nuscenes", tmp_path_factory.mktemp("nuscenes"))
    return NuScenes("v1.0-carlad", str(out), verbose=False)


def chain(nusc, table, token):
    while token:
        record = nusc.get(table, token)
        yield record
        token = record["next"]


def key_frames(nusc, captures, name):
    """Each sample, with that frame's line of a file of ours."""
    for scene in nusc.scene:
        lines = captures.lines(scene["name"], name)[::KEY_STRIDE]
        yield from zip(chain(nusc, "sample", scene["first_sample_token"]), lines, strict=True)


def track(nusc, token):
    return nusc.get("instance", nusc.get("sample_annotation", token)["instance_token"])["track_id"]


def test_the_tables_are_joined(nusc):
    assert [(it["name"], it["nbr_samples"]) for it in nusc.scene] == [("early", 5), ("late", 5)]
    for table in nusc.table_names:
        tokens = [record["token"] for record in getattr(nusc, table)]
        assert tokens and len(set(tokens)) == len(tokens), table
    for table in ["sample", "sample_data", "sample_annotation"]:
        for record in filter(lambda it: it["next"], getattr(nusc, table)):
            assert nusc.get(table, record["next"])["prev"] == record["token"]
    for instance in nusc.instance:
        boxes = list(chain(nusc, "sample_annotation", instance["first_annotation_token"]))
        assert len(boxes) == instance["nbr_annotations"]
        assert boxes[-1]["token"] == instance["last_annotation_token"]
    lengths = {
        channel: len(list(chain(nusc, "sample_data", token)))
        for channel, token in nusc.sample[0]["data"].items()
    }
    assert lengths == {"LIDAR_TOP": 25, "RADAR_FRONT": 25, "CAM_FRONT": 13, "CAM_BACK": 13}
    stamps = [sample["timestamp"] for sample in nusc.sample]
    assert stamps == sorted(stamps)


@pytest.mark.parametrize(
    ("channel", "kind", "field", "ours"),
    [
        ("LIDAR_TOP", LidarPointCloud, "num_lidar_pts", "top"),
        ("RADAR_FRONT", RadarPointCloud, "num_radar_pts", "radar"),
    ],
)
def test_the_devkit_counts_the_same_points(nusc, captures, channel, kind, field, ours):
    total = 0
    for sample, labels in key_frames(nusc, captures, "labels"):
        path, boxes, _ = nusc.get_sample_data(sample["data"][channel])
        points = kind.from_file(path).points[:3]
        counts = {label["track_id"]: label["points"] for label in labels["clouds"][ours]}
        for box in boxes:
            count = points_in_box(box, points).sum()
            assert count == nusc.get("sample_annotation", box.token)[field]
            assert count == counts.get(track(nusc, box.token), 0)
            total += count
    assert total > 50


def test_the_devkit_projects_the_boxes_onto_our_labels(nusc, captures):
    compared = 0
    for sample, labels in key_frames(nusc, captures, "labels"):
        for channel, camera in CAMERAS.items():
            _, boxes, lens = nusc.get_sample_data(sample["data"][channel], BoxVisibility.ALL)
            ours = {it["track_id"]: it for it in labels["cameras"][camera]["objects"]}
            for box in boxes:
                corners = view_points(box.corners(), lens, normalize=True)[:2]
                label = ours[track(nusc, box.token)]
                theirs = [*corners.min(axis=1), *corners.max(axis=1)]
                assert label["projected_box"] == pytest.approx(theirs, abs=0.3)
                assert label["truncation"] == 0
                compared += 1
    assert compared > 100


def test_headings_and_velocities_fit_the_tracks(nusc, captures):
    compared = 0
    for sample, truth in key_frames(nusc, captures, "actors"):
        actors = {actor["track_id"]: actor for actor in truth["actors"]}
        for token in sample["anns"] if sample["prev"] and sample["next"] else []:
            box, actor = nusc.get_box(token), actors[track(nusc, token)]
            velocity = np.array([actor["velocity"]["x"], -actor["velocity"]["y"], 0])
            theirs = nusc.box_velocity(token)
            if box.name == "vehicle.car" and np.linalg.norm(velocity) > 3:
                assert np.linalg.norm(theirs - velocity) < 0.3 * np.linalg.norm(velocity)
                assert box.rotation_matrix[:, 0] @ theirs > 0.95 * np.linalg.norm(theirs)
                assert box.wlh[1] > 1.5 * box.wlh[0]
                compared += 1
    assert compared > 5


def test_sweeps_add_up_to_level_ground_and_radar_velocities_are_compensated(nusc):
    from pyquaternion import Quaternion

    sample = nusc.get("sample", nusc.scene[0]["last_sample_token"])
    cloud, ages = LidarPointCloud.from_file_multisweep(nusc, sample, "LIDAR_TOP", "LIDAR_TOP", 10)
    assert sorted(set(ages[0].round(3))) == pytest.approx(np.arange(10) / 10)
    data = nusc.get("sample_data", sample["data"]["LIDAR_TOP"])
    for table in ["calibrated_sensor", "ego_pose"]:
        record = nusc.get(table, data[f"{table}_token"])
        cloud.rotate(Quaternion(record["rotation"]).rotation_matrix)
        cloud.translate(np.array(record["translation"]))
    assert (abs(cloud.points[2]) < 0.001).mean() > 0.7 and cloud.points[2].min() > -0.001
    assert 200 < cloud.points[3].max() <= 255

    path = nusc.get_sample_data_path(nusc.sample[2]["data"]["RADAR_FRONT"])
    points = RadarPointCloud.from_file(path).points
    relative, compensated = np.hypot(*points[6:8]), np.hypot(*points[8:10])
    assert np.median(points[6]) < -3 and np.median(compensated) < 0.01 < np.median(relative)


def test_the_devkit_renders_it(nusc, tmp_path):
    sample = nusc.sample[2]
    token, lidar = sample["token"], sample["data"]["LIDAR_TOP"]
    nusc.render_sample(token, nsweeps=3, out_path=tmp_path / "sample.png", verbose=False)
    nusc.render_sample_data(lidar, nsweeps=5, out_path=tmp_path / "lidar.png", verbose=False)
    nusc.render_pointcloud_in_image(token, out_path=tmp_path / "points.png", verbose=False)
    for name in ["sample", "lidar", "points"]:
        assert len(Image.open(tmp_path / f"{name}.png").getcolors(1 << 24)) > 100


def test_the_detection_evaluation_scores_the_boxes_as_perfect(nusc, tmp_path):
    results = {}
    for sample in chain(nusc, "sample", nusc.scene[1]["first_sample_token"]):
        boxes = [nusc.get("sample_annotation", token) for token in sample["anns"]]
        results[sample["token"]] = [
            {
                **{key: box[key] for key in ["sample_token", "translation", "size", "rotation"]},
                "velocity": list(np.nan_to_num(nusc.box_velocity(box["token"])[:2])),
                "detection_name": category_to_detection_name(box["category_name"]),
                "detection_score": 1.0,
                "attribute_name": nusc.get("attribute", box["attribute_tokens"][0])["name"],
            }
            for box in boxes
            if box["num_lidar_pts"] + box["num_radar_pts"]
        ]
    path = tmp_path / "results.json"
    path.write_text(json.dumps({"meta": {}, "results": results}))
    config = config_factory("detection_cvpr_2019")
    metrics, _ = DetectionEval(nusc, config, path, "carlad_val", tmp_path, verbose=False).evaluate()
    for name in ["car", "pedestrian"]:
        assert metrics.mean_dist_aps[name] == pytest.approx(1)
