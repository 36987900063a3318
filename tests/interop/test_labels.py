"""Labels of hidden and cut cars in each dialect, against rays that the test casts itself."""

import json

import cv2
import grpc
import numpy as np
import pytest

import support

WIDTH, HEIGHT, FOCAL = 480, 270, 240
EYE = np.array([0, 40, 0.9])
# Metres ahead of the camera and to its right, and the yaw.
CARS = {
    "half_hidden": (20, 0, 90),
    "blocker": (10, None, 90),
    "hidden": (30, 7, 90),
    "cut": (14, -14, 90),
    "beside": (0.5, 2.6, 0),
    "behind": (-10, 0, 0),
}


def record(daemon):
    from carlad.v1 import lease_pb2, lease_pb2_grpc, world_pb2, world_pb2_grpc

    with grpc.insecure_channel(daemon.address) as channel:
        leases = lease_pb2_grpc.LeaseServiceStub(channel)
        lease = leases.AcquireLease(lease_pb2.AcquireLeaseRequest(server="sim", ttl_seconds=3600))
        half_length = 0
        for role, (ahead, right, yaw) in CARS.items():
            # The blocker's end is on the camera's axis.
            y = EYE[1] + (half_length if right is None else right)
            request = world_pb2.SpawnActorRequest(
                lease=lease.name,
                blueprint=support.COMMON_CAR,
                attributes={"role_name": role},
                pose={"location": {"x": ahead, "y": y}, "rotation": {"yaw": yaw}},
            )
            car = world_pb2_grpc.WorldServiceStub(channel).SpawnActor(request)
            half_length = car.bounding_box.extent.x
        daemon.cli("recording", "record", "clip", "sim", "cars.log", "--duration=0.5")
        leases.ReleaseLease(lease_pb2.ReleaseLeaseRequest(name=lease.name))


def depths(box):
    """For each pixel, the depth at which its ray enters a box that is not pitched or rolled."""
    centre, extent = (np.array(list(box[key].values())) for key in ("location", "extent"))
    inward = cv2.Rodrigues(np.radians([0, 0, -box["rotation"]["yaw"]]))[0]
    rows, columns = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    rays = np.dstack([np.full(rows.shape, FOCAL), columns - WIDTH / 2, HEIGHT / 2 - rows]) / FOCAL
    start, steps = inward @ (EYE - centre), rays @ inward.T
    low, high = (-extent - start) / steps, (extent - start) / steps
    near, far = np.minimum(low, high).max(axis=2), np.maximum(low, high).min(axis=2)
    return np.where((near <= far) & (near > 0), near, np.inf)


def bounds(pixels):
    left, top, width, height = cv2.boundingRect(pixels.astype(np.uint8))
    return [left, top, left + width, top + height] if width else None


@pytest.mark.parametrize("dialect", ["0.9.15", "0.9.16", "0.10.0", "dev", "ue5-dev", "1.0"])
def test_hidden_and_cut_cars(daemon, stubs, dialect):
    daemon.start_standin("sim", "--dialect", dialect)
    record(daemon)
    camera = {
        "id": "eye",
        "blueprint": "sensor.camera.rgb",
        "pose": dict(zip("xyz", EYE, strict=True)),
        "attributes": {"image_size_x": WIDTH, "image_size_y": HEIGHT, "exposure_mode": "manual"},
    }
    (daemon.folder / "rig.json").write_text(json.dumps({"sensors": [camera]}))
    options = ["--rig=rig.json", "--out=out", "--labels", "--rate=100", "--duration=0.02"]
    daemon.cli("capture", "sim", "cars.log", *options)

    def last(name):
        return json.loads((daemon.folder / "out" / name).read_text().splitlines()[-1])

    seen, actors = last("labels.jsonl")["cameras"]["eye"], last("actors.jsonl")["actors"]
    roles = {actor["track_id"]: actor["role"] for actor in actors}
    labels = {roles[it["track_id"]]: it for it in seen["objects"] if it["class"] == "car"}
    assert labels.keys() == CARS.keys() - {"behind"}
    assert labels["half_hidden"]["visible_share"] == pytest.approx(0.5, abs=0.02)
    assert (labels["hidden"]["visible_share"], labels["hidden"]["pixels"]) == (0, 0)
    assert labels["cut"]["truncation"] == pytest.approx(0.5, abs=0.01)
    assert labels["cut"]["visible_share"] == 1 and labels["cut"]["visible_box"][0] == 0
    assert 0.8 < labels["beside"]["truncation"] < 1
    assert {labels[role]["truncation"] for role in ["blocker", "half_hidden", "hidden"]} == {0}

    mask = cv2.imread(str(daemon.folder / "out" / seen["mask"]), cv2.IMREAD_UNCHANGED)
    own = {actor["role"]: depths(actor["box"]) for actor in actors}
    nearest = np.min(list(own.values()), axis=0)
    for role, label in labels.items():
        whole = np.isfinite(own[role])
        visible = whole & (own[role] == nearest)
        assert label["projected_box"] == pytest.approx(bounds(whole), abs=1), role
        assert label["visible_box"] == bounds(visible), role
        assert label["visible_share"] == pytest.approx(visible.sum() / whole.sum(), abs=0.01), role
        assert label["pixels"] == pytest.approx(visible.sum(), abs=2), role
        if label["pixels"]:
            assert ((mask == label["mask_id"]) != visible).sum() <= 2, role
