"""The COCO export as pycocotools reads and scores it, and the YOLO export beside it."""

import cv2
import numpy as np
import pytest
from pycocotools import mask as masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


@pytest.fixture(scope="module")
def folder(captures, tmp_path_factory):
    return captures.export("coco", tmp_path_factory.mktemp("coco"))


@pytest.fixture(scope="module")
def coco(folder):
    return COCO(folder / "annotations.json")


@pytest.mark.parametrize(("kind", "key"), [("bbox", "bbox"), ("segm", "segmentation")])
def test_the_labels_are_perfect_against_themselves(coco, kind, key):
    keys = ["image_id", "category_id", key]
    results = [{"score": 1, **{key: it[key] for key in keys}} for it in coco.anns.values()]
    evaluation = COCOeval(coco, coco.loadRes(results), kind)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert len(results) > 300 and evaluation.stats[[0, 8]] == pytest.approx([1, 1])


def test_each_mask_is_the_captures_and_has_its_box_and_area(coco, folder, captures):
    labels = {scene: captures.lines(scene, "labels") for scene in ["early", "late"]}
    assert len(coco.imgs) == 60
    for image in coco.imgs.values():
        picture = cv2.imread(str(folder / image["file_name"]))
        assert picture.shape == (image["height"], image["width"], 3)
        seen = labels[image["scene"]][image["frame"]]["cameras"][image["camera"]]
        mask = cv2.imread(
            str(captures.folder / image["scene"] / seen["mask"]), cv2.IMREAD_UNCHANGED
        )
        visible = [label for label in seen["objects"] if label["pixels"]]
        for annotation, label in zip(coco.imgToAnns[image["id"]], visible, strict=True):
            theirs = masks.encode(np.asfortranarray(mask == label["mask_id"]))
            assert annotation["segmentation"]["counts"] == theirs["counts"].decode()
            assert annotation["bbox"] == list(masks.toBbox(theirs))
            assert annotation["area"] == masks.area(theirs)
            assert coco.cats[annotation["category_id"]]["name"] == label["class"]


def test_the_splits_are_by_scene(coco, folder):
    train, val = (COCO(folder / f"annotations_{name}.json") for name in ["train", "val"])
    assert {**train.anns, **val.anns}.keys() == coco.anns.keys()
    assert [{it["scene"] for it in part.imgs.values()} for part in (train, val)] == [
        {"early"},
        {"late"},
    ]


def test_yolo_has_the_same_boxes(coco, captures, tmp_path):
    yolo = captures.export("yolo", tmp_path)
    names = "".join(f"  {number - 1}: {it['name']}\n" for number, it in coco.cats.items())
    assert (
        yolo / "data.yaml"
    ).read_text() == f"train: images/train\nval: images/val\nnames:\n{names}"
    for image in coco.imgs.values():
        assert (yolo / image["file_name"]).is_file()
        path = (yolo / image["file_name"].replace("images/", "labels/")).with_suffix(".txt")
        rows = np.array(path.read_text().split(), float).reshape(-1, 5)
        for (number, *box), annotation in zip(rows, coco.imgToAnns[image["id"]], strict=True):
            centre, size = np.reshape(box, (2, 2)) * [image["width"], image["height"]]
            assert number + 1 == annotation["category_id"]
            assert [*(centre - size / 2), *size] == pytest.approx(annotation["bbox"], abs=0.01)
