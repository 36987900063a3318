"""The peer of `capture --labels`: the same labels in NumPy, worked out only inside each 2D box."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Pixels = NDArray[np.uint8]

CORNERS = np.mgrid[-1:2:2, -1:2:2, -1:2:2].reshape(3, -1)
# Points throughout a box, whose share outside the view is its truncation.
GRID = np.mgrid[-0.9:1:0.2, -0.9:1:0.2, -0.9:1:0.2].reshape(3, -1)
DEPTH_WEIGHTS = np.array([65536, 256, 1], np.float32) * np.float32(1000 / (2**24 - 1))


@dataclass
class Box:
    track_id: int
    tag: int
    to_world: Floats
    extent: Floats


def label_picture(
    boxes: list[Box], to_camera: Floats, focal: float, depths: Pixels, instances: Pixels
) -> tuple[list[dict[str, Any]], NDArray[np.uint16]]:
    """The labels and the instance mask, from two pictures in BGRA."""
    height, width = depths.shape[:2]
    size = np.array([[width], [height]])
    labels: list[dict[str, Any]] = []
    mask = np.zeros((height, width), np.uint16)

    def project(points: Floats) -> Floats:
        return np.array([points[1], -points[2]]) * focal / np.maximum(points[0], 1e-3) + size / 2

    for box in boxes:
        pose = to_camera @ box.to_world
        turn, centre, extent = pose[:3, :3], pose[:3, 3:], box.extent[:, None]
        corners = turn @ (CORNERS * extent) + centre
        if corners[0].max() <= 0:
            continue
        flat = project(corners).clip(0, size)
        (left, top), (right, bottom) = (
            flat.min(axis=1).astype(int),
            np.ceil(flat.max(axis=1)).astype(int),
        )
        if left == right or top == bottom:
            continue
        window = np.s_[top:bottom, left:right]
        depth = depths[window][..., :3] @ DEPTH_WEIGHTS
        across = (np.arange(left, right, dtype=np.float32) + 0.5 - width / 2) / focal
        up = (height / 2 - 0.5 - np.arange(top, bottom, dtype=np.float32)[:, None]) / focal
        inside = instances[window][..., 2] == box.tag
        near, far = np.zeros_like(depth), np.full_like(depth, np.inf)
        origin = (-turn.T @ centre[:, 0]).tolist()
        for (a, b, c), start, half in zip(
            turn.T.tolist(), origin, box.extent.tolist(), strict=True
        ):
            step = a + b * across + c * up
            inside &= abs(start + step * depth) <= half + 0.1
            low, high = (-half - start) / step, (half - start) / step
            near, far = (
                np.maximum(near, np.minimum(low, high)),
                np.minimum(far, np.maximum(low, high)),
            )
        covered = near <= far
        if not covered.any():
            continue
        samples = project(turn @ (GRID * extent) + centre)
        columns, rows = (
            np.flatnonzero(inside.any(axis=0)) + left,
            np.flatnonzero(inside.any(axis=1)) + top,
        )
        mask[window][inside] = len(labels) + 1
        label = {
            "track_id": box.track_id,
            "pixels": int(inside.sum()),
            "visible_box": [int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1]
            if len(rows)
            else None,
            "projected_box": [*flat.min(axis=1), *flat.max(axis=1)],
            "visible_share": 1 - float((covered & (depth < near - 0.05)).sum() / covered.sum()),
            "truncation": 1 - float(((samples >= 0) & (samples <= size)).all(axis=0).mean()),
        }
        labels.append(label)
    return labels, mask


def label_cloud(boxes: list[Box], to_lidar: Floats, points: Floats) -> dict[int, int]:
    """The points in each box, which are looked for among those with an x near its own."""
    points = points[np.argsort(points[:, 0]), :3]
    xs, counts = points[:, 0].astype(float), {}
    for box in boxes:
        pose, reach = to_lidar @ box.to_world, np.linalg.norm(box.extent) + 0.01
        first, last = np.searchsorted(xs, [pose[0, 3] - reach, pose[0, 3] + reach])
        own = (points[first:last] - pose[:3, 3]) @ pose[:3, :3]
        counts[box.track_id] = int((abs(own) <= box.extent + 0.002).all(axis=1).sum())
    return counts
