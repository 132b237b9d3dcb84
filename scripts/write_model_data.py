"""Writes the cfgs and anchors in model_data/ from the architectures in the code."""

from yolo3.io.files import MODEL_DATA
from yolo3.models.anchors import format_anchors
from yolo3.models.architectures import ARCHITECTURES
from yolo3.models.architectures.yolov3 import COCO_ANCHORS, TINY_ANCHORS
from yolo3.models.darknet.cfg import format_cfg

if __name__ == "__main__":
    for name, build in ARCHITECTURES.items():
        (MODEL_DATA / f"{name}.cfg").write_text(format_cfg(build()))
    for name, anchors in {"yolo_anchors": COCO_ANCHORS, "tiny_yolo_anchors": TINY_ANCHORS}.items():
        (MODEL_DATA / f"{name}.txt").write_text(format_anchors(anchors) + "\n")
