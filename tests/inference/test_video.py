import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from support import SAMPLES

from yolo3 import YOLO, Yolo3Error
from yolo3.datasets.results import read_results
from yolo3.inference.runs.processing import Processor
from yolo3.inference.runs.video import detect_video
from yolo3.io.video import VideoSource

FRAMES = 24


@pytest.fixture
def video():
    image = cv2.imread(str(SAMPLES / "coffee.jpg"))
    writer = cv2.VideoWriter("in.avi", cv2.VideoWriter.fourcc(*"MJPG"), 12.5, (160, 120))
    for number in range(FRAMES):
        writer.write(image[number * 9 :, number * 9 :][:120, :160].copy())
    writer.release()
    return Path("in.avi")


def played(path):
    source = VideoSource(path)
    return len(list(source.frames())), source.rate


def test_a_file_keeps_every_frame_and_its_rate(cli, toy, video):
    for _ in range(2):
        assert f"{FRAMES} frames" in cli("detect", "--model", toy, "--video", video).out
    assert played("result/video.mp4") == (FRAMES, 12.5)
    assert len(list(Path("result/detections").iterdir())) == FRAMES

    capture = cv2.VideoCapture(str(video))
    Image.fromarray([capture.read()[1] for _ in range(3)][-1][..., ::-1]).save("third.png")
    cli("detect", "--model", toy, "--images", "third.png", "--output", "still")
    assert Path("still/detections/third.txt").read_text() == Path("result/detections/000003.txt").read_text() != ""
    yolo = YOLO(toy, score=0.01)
    frames = list(yolo.detect_video(video))
    assert [frame.number for frame in frames] == list(range(FRAMES))
    assert np.array_equal(frames[2].found.boxes, yolo.detect("third.png").boxes)


def test_one_file_for_all_frames(cli, toy, video):
    cli("detect", "--model", toy, "--video", video, "--format", "coco", "--no-draw")
    assert read_results(Path("result")).table.images == [f"{number + 1:06}" for number in range(FRAMES)]
    assert not Path("result/video.mp4").exists()


def test_a_cut_file_leaves_valid_output(cli, toy, video):
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
    assert "cut short" in cli("detect", "--model", toy, "--video", video).err
    assert 0 < played("result/video.mp4")[0] == len(list(Path("result/detections").iterdir())) < FRAMES
    video.write_bytes(b"not a video")
    assert "cannot be opened" in cli("detect", "--model", toy, "--video", video, status=1).err


def test_ctrl_c_leaves_valid_output(toy, video):
    def interrupt(_):
        signal.raise_signal(signal.SIGINT) if not Path("result/detections/000002.txt").exists() else None
        return True

    run = detect_video(Processor(YOLO(toy)), VideoSource(video), Path("result"), interrupt)
    assert run.finished and run.stopped_early and 0 < played("result/video.mp4")[0] == run.frames < FRAMES

    assert detect_video(Processor(YOLO(toy)), VideoSource(video), Path("result")).frames == FRAMES
    with pytest.raises(Yolo3Error, match="earlier run in result is kept"):
        detect_video(Processor(YOLO(toy)), VideoSource(video), Path("result"), lambda _: False)
    assert played("result/video.mp4")[0] == FRAMES


class Camera:
    """Delivers a hundred frames a second, whether or not anyone is ready."""

    def __init__(self, *_):
        self.left = 60

    def read(self):
        time.sleep(0.01)
        self.left -= 1
        return self.left >= 0, np.zeros((48, 64, 3), np.uint8)

    def get(self, _):
        return -1

    def isOpened(self):
        return True

    def release(self):
        pass


def test_a_live_source_drops_frames_and_keeps_its_password(cli, toy, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(cv2, "VideoCapture", Camera)
        source = VideoSource("rtsp://me:secret@127.0.0.1/password=secret?token=secret")
    run = detect_video(Processor(YOLO(toy)), source, Path("result"), lambda _: time.sleep(0.1) or True)
    assert run.frames == played("result/video.mp4")[0] == 60 and run.dropped_frames > 30
    assert json.loads(Path("result/run.json").read_text())["source"] == "rtsp://127.0.0.1"
    said = cli("detect", "--model", toy, "--images", SAMPLES, status=1).err
    assert "recorded from rtsp://127.0.0.1" in said and Path("result/video.mp4").exists()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only X11 can lack a display")
@pytest.mark.parametrize("display", [False, True])
def test_show(toy, video, display):
    pytest.importorskip("tkinter")
    if display and not shutil.which("xvfb-run"):
        pytest.skip("xvfb-run is not on the PATH")
    command = [
        *["xvfb-run", "-a"] * display,
        sys.executable,
        "-m",
        "yolo3",
        "detect",
        "--model",
        toy,
        "--video",
        video,
        "--show",
    ]
    done = subprocess.run(command, env=os.environ | {"DISPLAY": ""}, capture_output=True, text=True)
    assert done.returncode == 0 and ("no display" in done.stderr) != display, done.stderr


def test_a_damaged_frame_does_not_shift_the_rest(video):
    data = bytearray(video.read_bytes())
    starts = [match.start() for match in re.finditer(b"\xff\xd8\xff", data)]
    data[starts[3] : starts[4] - 10] = bytes(starts[4] - 10 - starts[3])
    video.write_bytes(data)
    assert [number for number, _ in VideoSource(video).frames()] == [0, 1, 2, *range(4, FRAMES)]
