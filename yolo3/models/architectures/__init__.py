"""The built-in architectures, for any number of classes. By default each has those of its published weights."""

from collections.abc import Callable
from functools import partial

from yolo3.models.architectures import early, yolov3, yolov4, yolov7
from yolo3.models.network import Network

# A backbone that several of them share is taken for the first one's.
ARCHITECTURES: dict[str, Callable[..., Network]] = {
    "yolov3": yolov3.yolov3,
    "yolov3-tiny": yolov3.yolov3_tiny,
    "yolov3-spp": partial(yolov3.yolov3, spp=True),
    "yolov4": yolov4.yolov4,
    "yolov4-tiny": yolov4.yolov4_tiny,
    "yolov7-tiny": yolov7.yolov7_tiny,
    "yolov2-tiny": early.yolov2_tiny,
    "yolov1-tiny": early.yolov1_tiny,
}
