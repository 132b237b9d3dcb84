"""Prints `unchanged` if using the library leaves the settings of Pillow and OpenCV alone."""

import os
import sys
import warnings

import cv2  # noqa: F401 (what its own import sets is not our doing)
from PIL import Image


def settings():
    ours = [each for each in warnings.filters if each[2] is Image.DecompressionBombWarning]
    return Image.MAX_IMAGE_PIXELS, ours, {name: value for name, value in os.environ.items() if "OPENCV" in name}


Image.new("L", (300, 200)).save("large.png")
Image.MAX_IMAGE_PIXELS = 1000
before = settings()
from yolo3 import YOLO, Yolo3Error  # noqa: E402 (the import is under test)

yolo = YOLO(sys.argv[1])
yolo.detect("large.png")
try:
    next(yolo.detect_video(sys.argv[1]))
except Yolo3Error:
    assert settings() == before
    print("unchanged")
