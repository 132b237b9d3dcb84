"""The library inside someone else's program: their workers, and their settings."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import SAMPLES

WORKERS = """
import multiprocessing, sys
from yolo3 import YOLO, Yolo3Error
method, model, engine, image = sys.argv[1:]
def inherited(path):
    return yolo.detect(path)
def made_anew(path):
    global yolo
    yolo = YOLO(model, score=0.1, engine=engine)
    return yolo.detect(path)
if __name__ == "__main__":
    yolo = YOLO(model, score=0.1, engine=engine)
    expected = yolo.detect(image).boxes.tolist()
    with multiprocessing.get_context(method).Pool(2) as pool:
        for function in [yolo.detect] + [inherited, made_anew] * (method == "fork"):
            try:
                print([found.boxes.tolist() for found in pool.map(function, [image] * 4)] == [expected] * 4 != [[]] * 4)
            except Yolo3Error as error:
                print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="fork is Linux's default")
@pytest.mark.parametrize(
    ("method", "model", "engine"),
    [
        ("spawn", "toy", "openvino"),
        ("forkserver", "starter", "openvino"),
        ("fork", "starter", "openvino"),
        ("fork", "toy", "keras"),
    ],
)
def test_workers_run_or_are_told_the_remedy(toy, method, model, engine):
    Path("workers.py").write_text(WORKERS)
    command = [sys.executable, "workers.py", method, toy if model == "toy" else model, engine, SAMPLES / "camera.jpg"]
    lines = subprocess.check_output(command, text=True, timeout=120).splitlines()
    assert len(lines) == (3 if method == "fork" else 1)
    assert all('get_context("spawn")' in line if engine == "keras" else line == "True" for line in lines), lines


SETTINGS = """
import os, sys, warnings
import cv2, numpy
from PIL import Image
def settings():
    ours = [each for each in warnings.filters if each[2] is Image.DecompressionBombWarning]
    return Image.MAX_IMAGE_PIXELS, ours, {name: value for name, value in os.environ.items() if "OPENCV" in name}
Image.new("L", (300, 200)).save("large.png")
Image.MAX_IMAGE_PIXELS = 1000
before = settings()
from yolo3 import YOLO, Yolo3Error
yolo = YOLO(sys.argv[1])
yolo.detect("large.png")
try:
    next(yolo.detect_video(sys.argv[1]))
except Yolo3Error:
    assert settings() == before
    print("unchanged")
"""


def test_the_hosts_settings_are_left_alone(toy):
    assert subprocess.check_output([sys.executable, "-c", SETTINGS, toy], text=True) == "unchanged\n"
