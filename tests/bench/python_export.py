"""The peers of `dataset export`, which link pictures too: python_export.py FORMAT FOLDER OUT"""

import json
import math
import os
import sys
import uuid
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

Record = dict[str, Any]

KEY_STRIDE = 10


def lines(folder: Path, *names: str) -> Iterator[tuple[str, ...]]:
    return zip(*((folder / f"{name}.jsonl").open() for name in names), strict=True)


def coco(folder: Path, out: Path) -> None:
    import cv2
    from pycocotools import mask as masks

    images: list[Record] = []
    annotations: list[Record] = []
    for texts in lines(folder, "frames", "labels"):
        frame, labels = map(json.loads, texts)
        for camera, seen in labels["cameras"].items():
            name = f"{camera}.{frame['frame']:06}.png"
            os.link(folder / frame["sensors"][camera]["file"], out / name)
            mask = np.asfortranarray(cv2.imread(str(folder / seen["mask"]), cv2.IMREAD_UNCHANGED))
            height, width = mask.shape
            images.append(
                {"id": len(images) + 1, "file_name": name, "width": width, "height": height}
            )
            for label in filter(lambda it: it["pixels"], seen["objects"]):
                left, top, right, bottom = label["visible_box"]
                counts = masks.encode((mask == label["mask_id"]).view(np.uint8))["counts"]
                annotation = {
                    **label,
                    "id": len(annotations) + 1,
                    "image_id": len(images),
                    "bbox": [left, top, right - left, bottom - top],
                    "segmentation": {"size": [height, width], "counts": counts.decode()},
                }
                annotations.append(annotation)
    text = json.dumps({"images": images, "annotations": annotations})
    for name in ["annotations.json", "annotations_train.json"]:
        (out / name).write_text(text)


def placement(pose: Record) -> Record:
    angles = [math.radians(pose["rotation"][name]) / 2 for name in ["roll", "pitch", "yaw"]]
    (cr, sr), (cp, sp), (cy, sy) = (
        (math.cos(it), math.sin(it) * sign) for it, sign in zip(angles, [1, -1, -1], strict=True)
    )
    x, y, z = pose["location"].values()
    rotation = [
        cr * cp * cy + sr * sp * sy,
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
    ]
    return {"translation": [x, -y, z], "rotation": rotation}


def nuscenes(folder: Path, out: Path) -> None:
    """Only the tables that grow with the frames, for a rig of cameras and lidars."""
    tables: dict[str, list[Record]] = defaultdict(list)
    last: dict[object, Record] = {}

    def add(table: str, owner: object, record: Record) -> None:
        record.update(token=uuid.uuid4().hex, prev="", next="")
        if before := last.get(owner):
            before["next"], record["prev"] = record["token"], before["token"]
        last[owner] = record
        tables[table].append(record)

    for text, truth, labels in lines(folder, "frames", "actors", "labels"):
        frame = json.loads(text)
        stamp, is_key = round(frame["time"] * 1e6), frame["frame"] % KEY_STRIDE == 0
        if is_key:
            add("sample", None, {"timestamp": stamp})
            seen = json.loads(labels)
            points = {it["track_id"]: it["points"] for it in seen["clouds"]["top"]}
            shares: dict[int, float] = defaultdict(float)
            for label in (it for camera in seen["cameras"].values() for it in camera["objects"]):
                shares[label["track_id"]] += label["visible_share"] * (1 - label["truncation"])
            for actor in json.loads(truth)["actors"]:
                track, half = actor["track_id"], actor["box"]["extent"]
                record = {
                    **placement(actor["box"]),
                    "sample_token": last[None]["token"],
                    "instance_token": f"{track:032}",
                    "size": [2 * half[axis] for axis in "yxz"],
                    "visibility_token": str(1 + sum(shares[track] >= it for it in [0.4, 0.6, 0.8])),
                    "num_lidar_pts": points.get(track, 0),
                }
                add("sample_annotation", track, record)
        for sensor, entry in frame["sensors"].items():
            name = f"{sensor}__{stamp}"
            if counts := entry.get("channel_point_counts"):
                data = (folder / entry["file"]).read_bytes()
                cloud = np.frombuffer(data, "<f4", offset=data.index(b"end_header") + 11).reshape(
                    -1, 4
                )
                rings = np.repeat(np.arange(len(counts), dtype="<f4")[::-1], counts)
                columns = [cloud[:, 1], cloud[:, 0], cloud[:, 2], cloud[:, 3] * 255, rings]
                np.stack(columns, axis=1).tofile(out / name)
            else:
                os.link(folder / entry["file"], out / name)
            record = {"timestamp": stamp, "is_key_frame": is_key, "filename": name}
            add("sample_data", sensor, {**record, "sample_token": last[None]["token"]})
            tables["ego_pose"].append({**placement(entry["pose"]), "token": last[sensor]["token"]})
    for table, records in tables.items():
        (out / f"{table}.json").write_text(json.dumps(records))


if __name__ == "__main__":
    Path(sys.argv[3]).mkdir()
    {"coco": coco, "nuscenes": nuscenes}[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))
