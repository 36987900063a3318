"""The KITTI export, read by KITTI's rules and by the reader in nuscenes-devkit."""

import cv2
import numpy as np
import pytest

KINDS = {"car": "Car", "pedestrian": "Pedestrian"}
# The camera measures in every second of a scene's 30 frames.
FRAMES = 15


@pytest.fixture(scope="module")
def kitti(captures, tmp_path_factory):
    return captures.export("kitti", tmp_path_factory.mktemp("kitti"))


def calibration(path):
    rows = map(str.split, path.read_text().splitlines())
    return {name.rstrip(":"): np.array(rest, float).reshape(3, -1) for name, *rest in rows}


def rows(path):
    return [line.split() for line in path.read_text().splitlines()]


def corners(height, width, length, x, y, z, turn):
    along, up, across = np.mgrid[-1:2:2, -1:1, -1:2:2].reshape(3, -1)
    own = np.array([along * length / 2, up * height, across * width / 2])
    return cv2.Rodrigues(np.array([0, turn, 0]))[0] @ own + [[x], [y], [z]]


def frames(captures, name):
    lines = [line for scene in ["early", "late"] for line in captures.lines(scene, name)[::2]]
    return [(f"{number:06}", line) for number, line in enumerate(lines)]


def test_the_calibration_projects_the_boxes_onto_their_labels(kitti, captures):
    compared = 0
    for number, labels in frames(captures, "labels"):
        matrices = calibration(kitti / f"training/calib/{number}.txt")
        ours = [it for it in labels["cameras"]["ahead"]["objects"] if it["class"] in KINDS]
        ours = [label for label in ours if label["pixels"]]
        for (kind, *row), label in zip(
            rows(kitti / f"training/label_2/{number}.txt"), ours, strict=True
        ):
            truncation, occlusion, alpha, *rest = map(float, row)
            flat, box = rest[:4], rest[4:]
            assert kind == KINDS[label["class"]]
            assert occlusion == (label["visible_share"] < 0.9) + (label["visible_share"] < 0.5)
            assert np.cos(alpha - box[6] + np.arctan2(box[3], box[5])) == pytest.approx(1)
            # KITTI's boxes have no pitch or roll of their own.
            assert flat == pytest.approx(label["projected_box"], abs=2)
            assert truncation == pytest.approx(label["truncation"], abs=0.03)
            if flat[0] > 0 and flat[1] > 0 and flat[2] < 400 and flat[3] < 226:
                pixels = matrices["P2"] @ np.vstack([corners(*box), np.ones(8)])
                pixels = pixels[:2] / pixels[2]
                assert flat == pytest.approx([*pixels.min(axis=1), *pixels.max(axis=1)], abs=0.02)
                compared += 1
    assert compared > 100


def test_ignored_regions_come_last_and_no_file_is_empty(captures, tmp_path):
    """OpenPCDet's converter needs both."""
    labels = captures.export("kitti", tmp_path, "--min-pixels=100") / "training/label_2"
    ignored = [[row[0] == "DontCare" for row in rows(path)] for path in labels.iterdir()]
    assert all(flags and flags == sorted(flags) for flags in ignored)
    assert any(len(set(flags)) == 2 for flags in ignored)


def test_another_reader_finds_our_lidar_points_in_the_boxes(kitti, captures):
    from nuscenes.utils.geometry_utils import points_in_box
    from nuscenes.utils.kitti import KittiDB

    reader, total, found = KittiDB(str(kitti), splits=("training",)), 0, 0
    for number, labels in frames(captures, "labels"):
        token = f"training_{number}"
        # It gives the boxes in the frame of nuScenes's lidar, whose x points right.
        ahead, left, up = reader.get_pointcloud(token, str(kitti)).points[:3]
        points = np.array([-left, ahead, up])
        counts = {label["track_id"]: label["points"] for label in labels["clouds"]["top"]}
        ours = [it for it in labels["cameras"]["ahead"]["objects"] if it["class"] in KINDS]
        ours = [counts.get(label["track_id"], 0) for label in ours if label["pixels"]]
        for box, count in zip(reader.get_boxes(token), ours, strict=True):
            # The points lie on the faces, and the box is upright to an ego that rolls by 2 degrees.
            box.wlh += 0.2
            inside = points_in_box(box, points).sum()
            assert inside >= count
            total, found = total + count, found + inside
    assert 500 < total <= found < 1.2 * total


def test_the_tracking_set_has_the_same_objects_and_the_egos_path(kitti, captures):
    sets = [(kitti / f"ImageSets/{name}.txt").read_text().split() for name in ["train", "val"]]
    assert sets == [[f"{n:06}" for n in range(first, first + FRAMES)] for first in (0, FRAMES)]
    tracking = kitti / "tracking/training"
    assert rows(tracking / "evaluate_tracking.seqmap.val") == [
        ["0001", "empty", "000000", "000015"]
    ]
    tracked, kinds = rows(tracking / "label_02/0001.txt"), {}
    for frame, number in enumerate(sets[1]):
        own = [row for row in tracked if row[0] == str(frame)]
        objects = rows(kitti / f"training/label_2/{number}.txt")
        assert [row[4:] for row in own] == [row[2:] for row in objects]
        assert all(kinds.setdefault(row[1], row[2]) == row[2] for row in own)
        for folder, other, end in [("image_02", "image_2", "png"), ("velodyne", "velodyne", "bin")]:
            path = tracking / f"{folder}/0001/{frame:06}.{end}"
            assert path.samefile(kitti / f"training/{other}/{number}.{end}")
    assert sorted(map(int, kinds)) == list(range(len(kinds))) and len(kinds) < len(tracked) / 3

    matrices = calibration(tracking / "calib/0001.txt")
    places = {}
    truths = captures.lines("late", "actors")[::2]
    for frame, (row, truth) in enumerate(
        zip(np.loadtxt(tracking / "oxts/0001.txt"), truths, strict=True)
    ):
        latitude, longitude, altitude, roll, pitch, yaw, _, _, forward = row[:9]
        east = np.radians(longitude) * 6378137
        north = np.log(np.tan(np.radians(90 + latitude) / 2)) * 6378137
        assert len(row) == 30 and forward == pytest.approx(truth["ego"]["speed"], rel=0.1)
        turns = [
            cv2.Rodrigues(axis * angle)[0]
            for axis, angle in zip(np.eye(3), [roll, pitch, yaw], strict=True)
        ]
        to_camera = [
            np.vstack([matrices[name], [0, 0, 0, 1]]) for name in ["Tr_velo_cam", "Tr_imu_velo"]
        ]
        centres = np.array([list(it["box"]["location"].values()) for it in truth["actors"]]) * [
            1,
            -1,
            1,
        ]
        for label in (label for label in tracked if label[0] == str(frame)):
            height, _, _, x, y, z = map(float, label[10:16])
            own = np.linalg.inv(to_camera[0] @ to_camera[1]) @ [x, y - height / 2, z, 1]
            gaps = np.linalg.norm(
                centres - turns[2] @ turns[1] @ turns[0] @ own[:3] - [east, north, altitude], axis=1
            )
            assert gaps.min() < 0.005
            actor = truth["actors"][gaps.argmin()]["track_id"]
            assert places.setdefault(label[1], actor) == actor
